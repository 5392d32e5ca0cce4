package life

import (
	"slices"

	"github.com/gpuboard/gpuboard/internal/frame"
)

const (
	// A job may stand still unseenWorkFactor times as long in work that cannot be seen.
	unseenWorkFactor = 10
	// Samples this many seconds apart can miss every short step between long saves.
	coarseInterval = 5
	// A trainer flushes its steps within so many seconds.
	flushWithin = 130
)

// A Doubt is why a job in which nothing is seen to move is not called hung.
type Doubt uint8

// The doubts, of which the first that holds is given.
const (
	NoDoubt      Doubt = iota
	NeverTrained       // and no GPU spins, as in any slow start
	Unreadable         // some of its processes are
	OtherNodes         // may be at work
	PeersMove          // ranks on other nodes make progress
	SlowDisk           // a thread waits for a disk, which shows no progress until it is done
	KeepsWaking        // for what may be work that no counter shows
)

// isQuiet reports whether nothing on this node has made progress for as long as a hang takes.
func (w *Watch) isQuiet() bool {
	limit := w.limit()
	if w.quietFor() < limit { // as at nearly every sample
		return false
	}
	if w.waitsForDisk() || !w.progress.look.Looked && w.ranks.mayTakeLong() {
		limit *= unseenWorkFactor
	}
	return w.quietFor() >= limit
}

func (w *Watch) waitsForDisk() bool {
	return slices.ContainsFunc(w.progress.look.Actions, func(a frame.Action) bool { return a.Kind == frame.WaitsForDisk })
}

func (w *Watch) isHung() bool {
	if !w.isQuiet() || !w.holdsGPU() || w.doubt() != NoDoubt {
		return false
	}
	if w.progress.look.Looked {
		return true
	}
	// Without the processes, only a job that has shown how it works can be seen to stop.
	if !w.now.Trained {
		return false
	}
	if w.ranks.haveStacks() {
		return true
	}
	if w.progress.idleLoad.Value() > lightLoad {
		return false
	}
	return w.now.Covers < coarseInterval-0.1 || w.anyGPU(func(g GPU) bool { return g.LowPower })
}

// holdsGPU is false for a job that is done with its GPUs. Without a known job, idle GPUs prove no hang.
func (w *Watch) holdsGPU() bool {
	return w.anyGPU(func(g GPU) bool {
		if g.State == Spins {
			return !g.Freed
		}
		return w.HasJob && !g.Freed && w.hasWorked(g)
	})
}

func (w *Watch) hasWorked(g GPU) bool { return g.HasWorked || slices.Contains(w.trainedOn, g.ID.GPU) }

func (w *Watch) doubt() Doubt {
	look := w.progress.look
	switch {
	case look.Peers == frame.PeersMove:
		return PeersMove
	case !w.now.Trained && !w.anyGPU(func(g GPU) bool { return g.State == Spins && !w.isShared(g) }):
		return NeverTrained
	case look.Looked && !w.isWatched(), w.progress.partialAt > max(0, w.now.At-w.limit()):
		return Unreadable
	case look.Peers == frame.PeersUnseen:
		return OtherNodes
	case w.waitsForDisk() && !w.isQuiet():
		return SlowDisk
	case w.progress.wokeAt > max(0, w.now.At-w.limit()):
		return KeepsWaking
	}
	return NoDoubt
}

// isSafeToKill reports whether the evidence for a hang is enough to end the job.
func (w *Watch) isSafeToKill() bool {
	if !w.isWatched() {
		return false
	}
	// Without stacks, a tiny model can look like a spin until its steps are flushed.
	mayTrain := !w.ranks.haveStacks() && w.progress.busyWaitAt > w.now.At-w.limit()
	return !mayTrain || !w.MayHoldBack || w.quietFor() >= flushWithin
}

// stallNeedsAlert is false where no alert is wanted: for a machine or a job that is done
// with its GPUs, and for a job that will be called hung unless it moves.
func (w *Watch) stallNeedsAlert() bool {
	if !w.HasJob || w.now.Trained && !w.holdsGPU() {
		return false
	}
	// A job that hangs may yet flush its logs, and its nodes take a while to agree.
	settle, sinceProgress := w.limit()/2, w.now.At-max(w.progress.at, w.workedUntil)
	if w.progress.at >= w.workedUntil+settle && sinceProgress < settle {
		return true
	}
	return w.doubt() != NoDoubt && sinceProgress >= w.limit()+settle
}

func (w *Watch) anyGPU(test func(GPU) bool) bool { return slices.ContainsFunc(w.now.GPUs, test) }
