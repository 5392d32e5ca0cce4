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
	weight  float64 // those, times the share of them that their own GPUs lost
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

// see takes a sample that has so many sightings of ranks, and has lost so many
// GPU-seconds. It reports whether any of them has a claim.
func (p *pool) see(s Sample, seen int, lost float64) (claimed bool) {
	all := GPU{Lost: lost / float64(len(s.GPUs)), Spins: !slices.ContainsFunc(s.GPUs, func(g GPU) bool { return !g.Spins })}
	gpuOf := func(sighting frame.Sighting) GPU {
		if i := slices.IndexFunc(s.GPUs, func(g GPU) bool { return g.Index == sighting.GPU }); i >= 0 {
			return s.GPUs[i]
		}
		return all
	}
	busy := 0
	for _, sighting := range s.Sightings {
		if c := (claim{spot: spotOf(sighting), spins: gpuOf(sighting).Spins}); !sighting.Worker && !c.waitsWhileStill() {
			busy += sighting.Count
		}
	}
	for _, sighting := range s.Sightings {
		own := gpuOf(sighting)
		loss := min(own.Lost/s.Seconds(), 1)
		if sighting.Worker || loss < leastLoss && !own.Spins {
			continue
		}
		c := p.claim(sighting, own.Spins)
		seconds := s.Seconds() * float64(len(s.GPUs)*sighting.Count) / float64(seen)
		c.samples, c.seconds, c.weight = c.samples+sighting.Count, c.seconds+seconds, c.weight+seconds*loss
		c.during, claimed = c.during.Union(s.Span), true
		if !c.waitsWhileStill() {
			c.heldUp += seconds * float64(seen) / float64(busy)
		}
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
