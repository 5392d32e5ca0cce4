package cause

import (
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
	role  role

	during  timeline.Span
	samples int
	seconds float64 // GPU-seconds that they spent there
	weight  float64 // those, times the share of them for which their own GPUs idled
	blocks  float64 // the GPU-seconds for which peers waited meanwhile, shared by weight
	heldUp  float64 // GPU-seconds of the ranks that stood there, and of those that waited meanwhile

	given     float64
	isStill   bool // it was given time in which no GPU worked at all
	ambiguous bool // other lines may just as well have lost what it was given
	after     Line // the wait that had emptied the GPU's queue, if that is known
}

// A role is what a rank does about lost time.
type role uint8

const (
	runs          role = iota // it may be the cause
	waitsForGPU               // so it is no cause of a standstill
	waitsForPeers             // which are then the cause
)

func roleOf(wait frame.Wait, op frame.Op, spins bool) role {
	switch {
	case spins, wait == frame.ForPeers:
		return waitsForPeers
	case wait == frame.ForGPU && op != frame.Copy: // with the queue empty, a copy waits for nothing
		return waitsForGPU
	}
	return runs
}

// A gpuLoss is what the sightings of a rank need to know of its GPU.
type gpuLoss struct {
	index     int
	idleShare float64
	spins     bool // for all of the sample
	hasLoss   bool // more than a full queue leaves
	holdsUp   bool // it is not among those that waited most
}

// gpuLosses has one for each GPU of a sample, and last their mean, for a rank whose GPU is not known.
type gpuLosses []gpuLoss

// appendLosses also returns the GPU-seconds that were lost under load, and their mean.
func appendLosses(losses gpuLosses, s *Sample) (_ gpuLosses, spun, meanSpun float64) {
	gpus, seconds := float64(len(s.GPUs)), s.Seconds()
	mean := GPU{Spins: true}
	for _, g := range s.GPUs {
		own := max(g.Lost-g.idleShare(seconds)*seconds, 0)
		mean.Lost, mean.Spun, mean.Spins = mean.Lost+g.Lost/gpus, mean.Spun+own/gpus, mean.Spins && g.Spins
		spun += own
	}
	lossOf := func(g GPU) gpuLoss {
		return gpuLoss{g.Index, g.idleShare(seconds), g.spinsThrough(seconds), g.Lost >= leastLoss*seconds || g.Spins, g.Spun <= mean.Spun}
	}
	for _, g := range s.GPUs {
		losses = append(losses, lossOf(g))
	}
	return append(losses, lossOf(mean)), spun, mean.Spun
}

func (l gpuLosses) of(index int) *gpuLoss {
	i := 0
	for i < len(l)-1 && l[i].index != index {
		i++
	}
	return &l[i]
}

// see takes a sample that has so many sightings of ranks. It reports whether any of them has a claim.
func (p *pool) see(s *Sample, seen int) (claimed bool) {
	var buffer [17]gpuLoss
	losses, waited, meanSpun := appendLosses(buffer[:0], s)
	gpus := float64(len(s.GPUs))
	secondsOf := func(sighting *frame.Sighting) float64 {
		return s.Seconds() * gpus * float64(sighting.Count) / float64(seen)
	}
	var running, runningWeight float64
	for sighting := range s.ranks() {
		own := losses.of(sighting.GPU)
		weight := secondsOf(sighting) * own.idleShare
		switch roleOf(sighting.Place.Wait, sighting.Op, own.spins) {
		case waitsForPeers:
			waited += weight
		case runs:
			running += float64(sighting.Count)
			if own.holdsUp {
				runningWeight += weight
			}
		}
	}
	for sighting := range s.ranks() {
		own := losses.of(sighting.GPU)
		if !own.hasLoss {
			continue
		}
		c, seconds := p.claim(sighting, own.spins), secondsOf(sighting)
		weight := seconds * own.idleShare
		c.samples, c.seconds, c.weight = c.samples+sighting.Count, c.seconds+seconds, c.weight+weight
		c.during, claimed = c.during.Union(s.Span), true
		if c.role != runs {
			continue
		}
		c.heldUp += seconds * float64(seen) / running
		if weight > 0 && own.holdsUp {
			c.blocks += waited * weight / runningWeight
		}
	}
	if claimed {
		p.spun += meanSpun * gpus
	}
	return claimed
}

// claim counts a sighting, and returns its claim, which it adds if need be.
func (p *pool) claim(s *frame.Sighting, spins bool) *claim {
	if p.sightings == 0 {
		p.firstRank = s.Rank
	}
	p.sightings, p.hasPeers = p.sightings+s.Count, p.hasPeers || s.Rank != p.firstRank
	for i := range p.claims {
		if c := &p.claims[i]; c.isOf(s) && c.spins == spins {
			return c
		}
	}
	p.claims = append(p.claims, claim{spot: spotOf(s), spins: spins, role: roleOf(s.Place.Wait, s.Op, spins)})
	return &p.claims[len(p.claims)-1]
}

// shareStandstill shares the time in which no GPU worked among the ranks that were not
// waiting. Where all waited for peers, their cause lies on another node or in the network.
// One that waits for an idle GPU shows only that the load lags, and gets nothing.
func (p *pool) shareStandstill() {
	const hardly = 0.02 // a standstill's first and last sample see a little of something else
	var busy, heldUp, waiting float64
	for _, c := range p.claims {
		if c.role != runs {
			waiting += c.seconds
		} else {
			busy, heldUp = busy+c.seconds, heldUp+c.heldUp
		}
	}
	allWait := busy <= hardly*waiting
	for i := range p.claims {
		switch c := &p.claims[i]; {
		case allWait && c.role == waitsForPeers:
			c.given = p.lost * c.seconds / waiting
		case !allWait && c.role == runs:
			c.given, c.isStill = p.lost*c.heldUp/heldUp, true
		}
	}
}

// key returns the cause that the claim counts for.
func (c *claim) key() key {
	k := keyOf(c.place)
	if c.role == waitsForPeers && c.given > 0 { // all of the ranks waited
		k.phase = frame.PhaseCollective
	}
	return k
}
