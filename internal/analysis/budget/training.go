package budget

import "github.com/gpuboard/gpuboard/internal/stats"

const (
	// A pause of startupPause seconds on all GPUs, before training has settled, makes all before it start-up.
	startupPause = 15
	// Too little activity to settle is training after all if it comes in spreadBursts bursts
	// over twice LongSeconds: a start-up does not repeat itself.
	spreadBursts = 5
)

// A stage is how far a job has come.
type stage int

const (
	notBegun stage = iota
	warming        // it has been active, but that may yet turn out to be start-up
	settled
)

// training finds when a job begins to train, which it does on all of its GPUs together.
type training struct {
	stage       stage
	first, last float64 // of this job's activity
	began       float64 // the latest burst of it, until it has settled
	active      float64 // seconds
	bursts      int

	peakGiB, roseAt float64

	ended int // jobs before this one, in a recording that follows no job
}

// followTraining takes the verdicts on the sample in hand.
func (c *classifier) followTraining(at float64) {
	var gib stats.Mean
	var seconds float64
	var isActive bool
	for i, v := range c.verdicts {
		g := &c.states[i]
		g.hasWorked = g.hasWorked || v.state == Works || v.state == Spins || v.isAwaited
		if !c.gpus[i].Covered {
			continue
		}
		gib.Add(g.MemoryGiB)
		if v.state == Works || v.state == Spins {
			isActive, seconds = true, max(seconds, g.seconds)
		}
	}
	t := &c.training
	if gib.Value() >= t.peakGiB+heldGiB {
		t.peakGiB, t.roseAt = gib.Value(), at
	}
	switch {
	case isActive:
		t.observe(at-seconds, at)
	case t.stage != notBegun && !c.HasJob && !c.isHeld():
		*t = training{ended: t.ended + 1}
		for i := range c.states {
			c.states[i].hasWorked = false
		}
	}
	if t.stage == warming && c.stepsFrom > 0 && at >= c.stepsFrom {
		t.stage = settled
	}
}

// isHeld reports whether a GPU that has worked keeps a job's memory. A crumb beside what
// another has given back is the driver's own.
func (c *classifier) isHeld() bool {
	released := 0.0
	for i := range c.states {
		if m := &c.states[i].memory; m.isReleased {
			released = max(released, m.held)
		}
	}
	for i := range c.states {
		g := &c.states[i]
		if c.gpus[i].Covered && g.hasWorked && !g.memory.isReleased && g.memory.held >= blipShare*released {
			return true
		}
	}
	return false
}

// observe takes a time in which the job was active.
func (t *training) observe(from, to float64) {
	switch {
	case t.stage == settled:
		return
	case t.stage == notBegun:
		t.stage, t.first, t.began, t.bursts = warming, from, from, 1
	case from-t.last >= startupPause:
		t.began = from
		t.bursts++
	}
	t.last, t.active = to, t.active+to-from
	needed := float64(SettledSeconds)
	if isLoading := t.roseAt > 0 && to-t.roseAt < startupPause; isLoading {
		needed = LongSeconds
	}
	if t.isSpread() && to-t.began < pauseSeconds { // one more burst does not make those before it start-up
		if t.active >= LongSeconds {
			t.stage, t.began = settled, t.first
		}
	} else if t.active >= needed {
		t.stage = settled
	}
}

// isSpread reports whether a job does a few seconds of work over minutes.
func (t *training) isSpread() bool {
	return t.stage == warming && t.bursts >= spreadBursts && t.last-max(t.first, t.roseAt) >= 2*LongSeconds
}

// beginning returns when the job began to train, as far as is known.
func (t *training) beginning() float64 {
	if t.isSpread() {
		return t.first
	}
	return t.began
}
