package budget

import (
	"math"
	"slices"
)

// A State is what a GPU does at one sample.
type State uint8

// The states.
const (
	Unread State = iota
	Works
	Idles
	Spins // at full load, while it waits for a peer
)

// A verdict is what one reading shows.
type verdict struct {
	state     State
	work      float64 // percent: its load, less what of that was waiting
	isAwaited bool    // a peer spins for it
}

// A classifier judges the samples of a machine, in order.
type classifier struct {
	*machine
	states   []gpuState
	verdicts []verdict // of the sample in hand
	training training
}

// A machine is what all classifiers of a recording share.
type machine struct {
	Recording
	gpus      []*GPU
	baselines []baseline
	jobKnown  bool // Covered marks the job's own GPUs
}

func (c classifier) clone() classifier {
	c.states, c.verdicts = slices.Clone(c.states), slices.Clone(c.verdicts)
	return c
}

// advance takes the n-th sample of a series.
func (c *classifier) advance(s *series, n int) {
	for i := range c.states {
		c.states[i].advance(s.times[n], c.Interval, s.readings[i][n].unpack())
	}
}

// judge gives the verdicts on the sample in hand, and follows the job's training.
func (c *classifier) judge(at float64) {
	lowestLoad := math.Inf(1)
	for i := range c.states {
		c.verdicts[i] = verdict{}
		if c.states[i].isRead() {
			lowestLoad = min(lowestLoad, c.states[i].Load)
		}
	}
	for i := range c.states {
		g, v := &c.states[i], &c.verdicts[i]
		if !g.isRead() {
			continue
		}
		v.state, v.work = Works, g.Load
		leadsPeers := g.Load >= lowestLoad+LoadApart
		switch {
		case c.isIdle(i):
			v.state = Idles
		case leadsPeers && c.spinsBesideIdlePeer(i), c.spinsByItself(i):
			v.state, v.work = Spins, 0
		case leadsPeers:
			v.work = c.workByPeers(i)
		}
	}
	for i := range c.verdicts {
		if v := &c.verdicts[i]; v.isAwaited { // whatever its own top load is
			v.state = Idles
		}
	}
	c.followTraining(at)
}

func (c *classifier) isIdle(i int) bool {
	g, b := &c.states[i], &c.baselines[i]
	switch {
	case g.Load < leastLoad, g.Load <= b.idleUpTo(g):
		return true
	case g.memory.isReleased && !c.HasJob: // light load after a job is a desktop's
		return true
	}
	// The copies of a checkpoint show as load, but neither as traffic nor as power.
	return g.Load < FullLoad && g.MemoryBusy == 0 && b.hasTraffic() && g.PowerW <= LowPower*b.power.value
}

// spinsByItself looks for a contrast with the job's own work.
func (c *classifier) spinsByItself(i int) bool {
	g, b := &c.states[i], &c.baselines[i]
	switch {
	case g.Load < FullLoad, g.MemoryBusy >= Traffic:
		return false
	case c.isQuiet(i) && c.jobHasTraffic(i):
		return true
	case g.Slowed:
		return false
	case b.isLow(g.PowerW) && b.isFlatWhenLow():
		return true
	}
	if b.smActive.value <= stillSMs { // a tiny model shows no more at work
		return false
	}
	smsAreStill := g.SMActive <= min(stillSMs, LowPower*b.smActive.value) && !g.TensorsActive
	return smsAreStill && !b.isHot(g.PowerW, c.gpus[i].LimitW)
}

// isQuiet reports whether a GPU moves no data, and not because its work stays in the cache.
func (c *classifier) isQuiet(i int) bool {
	g, b, limitW := &c.states[i], &c.baselines[i], c.gpus[i].LimitW
	if g.MemoryBusy <= QuietMemory && b.isCool(g.PowerW, limitW) {
		return true
	}
	// Power trails the other readings, so it vouches for the quiet ones as a set, unless it stays up.
	staysHot := g.earlier.MemoryBusy == 0 && b.isHot(g.PowerW, limitW) && g.PowerW >= (1-flatPower)*g.earlier.PowerW
	return g.MemoryBusy == 0 && b.coolQuiet > b.hotQuiet && !staysHot
}

func (c *classifier) jobHasTraffic(i int) bool {
	for peer := range c.states {
		if c.baselines[peer].hasTraffic() && (peer == i || c.arePeers(i, peer)) {
			return true
		}
	}
	return false
}

// arePeers reports whether two GPUs seem to be ranks of one job.
func (c *classifier) arePeers(i, other int) bool {
	a, b := c.gpus[i], c.gpus[other]
	areOfOneJob := a.Covered && b.Covered && a.Model == b.Model
	if i == other || !areOfOneJob || !c.states[other].isRead() {
		return false
	}
	own, theirs := c.states[i].MemoryGiB, c.states[other].MemoryGiB
	if !isKnown(own + theirs) {
		return c.jobKnown
	}
	return theirs >= heldGiB && AreAlike(own, theirs)
}

// AreAlike reports whether two amounts differ no more than those of a job's ranks do.
func AreAlike(a, b float64) bool { return math.Abs(a-b) <= Alike*max(a, b) }

// drawsLike reports whether a GPU draws little more than a peer, by a sensor of its own.
func (c *classifier) drawsLike(i, peer int) bool {
	board := c.gpus[i].Board
	return c.states[i].PowerW <= nearPower*c.states[peer].PowerW && (board == "" || board != c.gpus[peer].Board)
}

// spinsBesideIdlePeer looks for a contrast with a peer, and marks those that are waited for.
func (c *classifier) spinsBesideIdlePeer(i int) (spins bool) {
	g, b, limitW := &c.states[i], &c.baselines[i], c.gpus[i].LimitW
	isHot := limitW > 0 && b.isHot(g.PowerW, limitW)
	if g.Load < FullLoad || g.MemoryBusy >= Traffic || isHot {
		return false
	}
	isCool := b.isCool(g.PowerW, 0)
	isQuiet := g.MemoryBusy <= QuietMemory && b.isCool(g.PowerW, limitW)
	for peer := range c.states {
		p := &c.states[peer]
		if p.Load > idleShare*100 || !c.arePeers(i, peer) {
			continue
		}
		// A peer that was only caught between two kernels has its working power too.
		isResting := isCool || p.earlier.Load <= idleShare*100
		if isQuiet || isResting && c.drawsLike(i, peer) {
			spins, c.verdicts[peer].isAwaited = true, true
		}
	}
	return spins
}

// workByPeers returns how much of a GPU's load was work. A peer that moves as much data
// at as much power does the same work, so load far beyond the peer's was waiting for it.
func (c *classifier) workByPeers(i int) float64 {
	g := &c.states[i]
	work := g.Load
	for peer := range c.states {
		p := &c.states[peer]
		movesAsMuch := p.MemoryBusy > 0 && (1-Alike)*g.MemoryBusy <= p.MemoryBusy
		if g.Load >= p.Load+LoadApart && movesAsMuch && c.drawsLike(i, peer) && c.arePeers(i, peer) {
			work = min(work, p.Load*max(g.MemoryBusy/p.MemoryBusy, 1))
		}
	}
	return work
}
