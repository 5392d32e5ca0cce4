package cause

import (
	"slices"

	"github.com/gpuboard/gpuboard/internal/analysis/timeline"
	"github.com/gpuboard/gpuboard/internal/frame"
)

// A pool gathers samples of one kind, until it has enough sightings to share their lost time.
type pool struct {
	timeline.Span
	lost, lostInSight float64 // GPU-seconds: in all samples, and in those with sightings
	claims            []claim
	spun              float64 // of lostInSight, in which GPUs waited for their peers
	sightings         int
	firstRank         int
	hasPeers          bool // more than one rank was seen
}

func (p *pool) isFull() bool {
	enough := poolSightings
	if len(p.claims) > 0 && p.claims[0].op != frame.UnknownOp {
		enough = loopSightings
	}
	return p.sightings >= enough || p.Seconds() >= poolSeconds
}

// A claim is the presence of ranks at one spot.
type claim struct {
	spot
	spins bool // their GPUs did

	during  timeline.Span
	samples int
	seconds float64 // GPU-seconds that they spent there
	weight  float64 // those, times the share of them for which their own GPUs idled
	blocks  float64 // the GPU-seconds for which peers waited meanwhile, shared by weight
	heldUp  float64 // GPU-seconds of the ranks that stood there, and of those that waited meanwhile

	given    float64
	isStill  bool // it was given time in which no GPU worked at all
	doubtful bool // other lines may just as well have lost what it was given
	after    Line // the wait that had emptied the GPU's queue, if that is known
}

// forPeers reports whether the ranks waited for others, which are then the cause.
func (c *claim) forPeers() bool { return c.spins || c.place.Wait == frame.ForPeers }

// waitsWhileStill reports whether ranks that stood here were no cause of a standstill.
// With the queue empty, a copy waits for nothing.
func (c *claim) waitsWhileStill() bool {
	return c.forPeers() || c.place.Wait == frame.ForGPU && c.op != frame.Copy
}

// see takes a sample that has so many sightings of ranks. It reports whether any of them has a claim.
func (p *pool) see(s Sample, seen int) (claimed bool) {
	gpus := float64(len(s.GPUs))
	all, waited := GPU{Spins: true}, 0.0 // for a rank whose GPU is not known
	for _, g := range s.GPUs {
		spun := max(g.Lost-g.idleShare(s)*s.Seconds(), 0)
		all.Lost, all.Spun, all.Spins = all.Lost+g.Lost/gpus, all.Spun+spun/gpus, all.Spins && g.Spins
		waited += spun
	}
	gpuOf := func(sighting frame.Sighting) GPU {
		if i := slices.IndexFunc(s.GPUs, func(g GPU) bool { return g.Index == sighting.GPU }); i >= 0 {
			return s.GPUs[i]
		}
		return all
	}
	secondsOf := func(sighting frame.Sighting) float64 {
		return s.Seconds() * gpus * float64(sighting.Count) / float64(seen)
	}
	holdsUp := func(g GPU) bool { return g.Spun <= all.Spun } // it is not among those that waited most
	var busy, busyWeight float64                              // of the ranks that did not wait
	for _, sighting := range s.Sightings {
		own := gpuOf(sighting)
		switch c, weight := (claim{spot: spotOf(sighting), spins: own.spinsThrough(s)}), secondsOf(sighting)*own.idleShare(s); {
		case sighting.Worker:
		case c.forPeers():
			waited += weight
		case !c.waitsWhileStill():
			if busy += float64(sighting.Count); holdsUp(own) {
				busyWeight += weight
			}
		}
	}
	for _, sighting := range s.Sightings {
		own := gpuOf(sighting)
		if sighting.Worker || own.Lost < leastLoss*s.Seconds() && !own.Spins {
			continue
		}
		c, seconds := p.claim(sighting, own.spinsThrough(s)), secondsOf(sighting)
		weight := seconds * own.idleShare(s)
		c.samples, c.seconds, c.weight = c.samples+sighting.Count, c.seconds+seconds, c.weight+weight
		c.during, claimed = c.during.Union(s.Span), true
		if c.waitsWhileStill() {
			continue
		}
		if c.heldUp += seconds * float64(seen) / busy; weight > 0 && holdsUp(own) {
			c.blocks += waited * weight / busyWeight
		}
	}
	if claimed {
		p.spun += all.Spun * gpus
	}
	return claimed
}

func (p *pool) claim(s frame.Sighting, spins bool) *claim {
	if p.sightings == 0 {
		p.firstRank = s.Rank
	}
	p.sightings, p.hasPeers = p.sightings+s.Count, p.hasPeers || s.Rank != p.firstRank
	at := spotOf(s)
	for i := range p.claims {
		if c := &p.claims[i]; c.path == at.path && c.spot == at && c.spins == spins {
			return c
		}
	}
	p.claims = append(p.claims, claim{spot: at, spins: spins})
	return &p.claims[len(p.claims)-1]
}

// shareStandstill shares the time in which no GPU worked among the ranks that were not
// waiting. Where all waited for peers, their cause lies on another node or in the network.
// One that waits for an idle GPU shows only that the load lags, and gets nothing.
func (p *pool) shareStandstill() {
	const hardly = 0.02 // a standstill's first and last sample see a little of something else
	var busy, heldUp, waiting float64
	for _, c := range p.claims {
		if c.waitsWhileStill() {
			waiting += c.seconds
		} else {
			busy, heldUp = busy+c.seconds, heldUp+c.heldUp
		}
	}
	allWait := busy <= hardly*waiting
	for i := range p.claims {
		switch c := &p.claims[i]; {
		case allWait && c.forPeers():
			c.given = p.lost * c.seconds / waiting
		case !allWait && !c.waitsWhileStill():
			c.given, c.isStill = p.lost*c.heldUp/heldUp, true
		}
	}
}

// key returns the cause that the claim counts for.
func (c *claim) key() key {
	k := keyOf(c.place)
	if c.forPeers() && c.given > 0 { // all of the ranks waited
		k.phase = frame.PhaseCollective
	}
	return k
}
