package life

import (
	"slices"

	"github.com/gpuboard/gpuboard/internal/frame"
)

// This file tells whether the load on a GPU is the job's work, where readings alone cannot.

const (
	// A GPU that spins shows spinLoad percent at least, spinMemory percent of memory traffic
	// at most, and spinPower of its power limit at most. Hung ones have drawn 14 to 25%.
	spinLoad, spinMemory, spinPower = 90, 1, 0.4
	// A job that keeps a GPU at work with a tiny model shows that within so many seconds.
	drivesWithin = 5
)

func (g GPU) maySpin() bool {
	return g.Load >= spinLoad && g.MemoryBusy <= spinMemory && g.PowerShare <= spinPower
}

// suspectSpins finds a spin that has no earlier work to stand out against, as in the
// first collective. A tiny model gives the same readings, but its process moves.
func (w *Watch) suspectSpins() {
	p := &w.progress
	isStill := p.look.Looked && w.now.At-max(p.at, p.movedAt, w.steppedAt) >= drivesWithin
	for i := range w.now.GPUs {
		g := &w.now.GPUs[i]
		g.isSuspect = g.State == Works && g.maySpin()
		if g.isSuspect && isStill {
			g.State = Spins
		}
	}
}

// worksForJob leaves out a neighbour's work. The driver does not say whose the load
// on a shared GPU is, so it is the job's unless its stacks show that it gives none.
func (w *Watch) worksForJob(g GPU) bool {
	if g.State != Works {
		return false
	}
	return !w.isShared(g) || w.mayDriveGPU()
}

func (w *Watch) isShared(g GPU) bool {
	return w.isWatched() && slices.Contains(w.progress.look.Shared, g.ID.GPU)
}

// mayDriveGPU is false if every rank has stood on one line for long, none of them
// waits for its GPU, and nothing computes or moves bytes.
func (w *Watch) mayDriveGPU() bool {
	p := &w.progress
	if _, waits := w.ranks.waitingFor(frame.ForGPU); waits || !w.ranks.haveStacks() {
		return true
	}
	return w.now.At-max(p.at, p.movedAt, p.busyWaitAt, w.steppedAt) < min(lookValidFor, w.limit())
}
