package budget

import "github.com/gpuboard/gpuboard/internal/frame"

// A GPU is what stays the same of a GPU from sample to sample. Its caller keeps it current.
type GPU struct {
	Model   string
	Board   string  // the same for GPUs that share a power sensor, and otherwise empty
	LimitW  float64 // 0 if unknown
	Covered bool    // it is one of the job's, or the job's are not known
}

// A gpuState is one GPU at the sample in hand, with what its earlier readings tell.
type gpuState struct {
	Reading
	seconds float64 // that the reading stands for
	hole    float64 // seconds before those, for which there is none
	readAt  float64
	pace    frame.Pace

	// Sensors need a second to show a change, so readings are compared that far apart.
	earlier, marked Reading
	markedAt        float64
	isFresh         bool // the reading in hand is the marked one

	memory    memory
	hasWorked bool // for this job
}

func newGPUState() gpuState {
	return gpuState{Reading: NoReading, earlier: NoReading, marked: NoReading}
}

// advance takes the reading at a time, in a recording with the given interval.
func (g *gpuState) advance(at, interval float64, r Reading) {
	g.Reading = r
	if !g.isRead() {
		return
	}
	gap := at - g.readAt
	g.seconds = g.pace.Covers(gap, interval)
	g.hole, g.readAt = gap-g.seconds, at
	const jitter = 0.05
	g.isFresh = at-g.markedAt >= SensorSeconds-jitter || !isKnown(g.marked.Load)
	if g.isFresh {
		g.earlier, g.marked, g.markedAt = g.marked, r, at
	}
	g.memory.observe(at, r)
}

func (g *gpuState) isRead() bool { return isKnown(g.Load) }

// isEmpty reports whether the GPU is known to hold no job's memory.
func (g *gpuState) isEmpty() bool { return g.MemoryGiB < heldGiB }

// memory follows whether a job holds a GPU's memory.
type memory struct {
	held       float64 // GiB, while it worked
	isReleased bool
	floor      float64 // the least since then
	changedAt  float64 // when it was last released or taken again
}

// desktopGiB is the most memory that a desktop or a forgotten context holds.
const desktopGiB = 2

func (m *memory) observe(at float64, r Reading) {
	gib := r.MemoryGiB
	switch {
	case !isKnown(gib):
	case m.isReleased:
		m.floor = min(m.floor, gib)
		if gib >= m.floor+heldGiB || r.Load >= LowLoad && m.changedAt < at {
			*m = memory{held: gib, changedAt: at}
		}
	case m.held-gib >= heldGiB && gib < max(Alike*m.held, min(m.held/2, desktopGiB)):
		m.isReleased, m.floor, m.changedAt = true, gib, at
	case r.Load >= LowLoad:
		m.held = gib
	case r.Load > 0:
		m.held = max(m.held, gib)
	}
}
