package life

import (
	"slices"

	"github.com/gpuboard/gpuboard/internal/frame"
	"github.com/gpuboard/gpuboard/internal/stats"
)

const (
	// A load above lightLoad percent on a GPU that counts as idle is work all the same,
	// and so is busyMemory percent of memory traffic on one that spins.
	lightLoad, busyMemory = 3, 10
	// lookValidFor is the seconds for which a look at the job's processes speaks for them.
	lookValidFor = 30
)

// progress is what the job has done since its GPUs last worked.
type progress struct {
	at           float64       // the latest progress on this node
	latest       *frame.Action // what that was, if the processes told
	timerResetAt float64       // when the job last could not have worked, or was not seen

	look       frame.Activity // the latest, with Looked unset if there has been none
	lookedAt   float64
	partialAt  float64    // when some of the job last could not be read
	wokeAt     float64    // when it last did something that may or may not be work
	movedAt    float64    // when a rank's stack last changed
	busyWaitAt float64    // when CPU time was last taken for a wait
	gone       []int      // ranks
	idleLoad   stats.Mean // the highest among the idle GPUs
}

func (p *progress) restart() { p.latest, p.gone, p.idleLoad = nil, nil, stats.Mean{} }

// observe takes what the job's processes have shown.
func (w *Watch) observe(s Sample) {
	p := &w.progress
	if s.Activity.Looked {
		p.look, p.lookedAt = s.Activity, s.At
	}
	if s.Activity.Partial {
		p.partialAt = s.At
	}
	if w.ranks == nil {
		w.ranks = ranks{}
	}
	moved, advanced := w.ranks.observe(s)
	p.gone = append(p.gone, w.ranks.dropGone(s)...)
	if moved {
		p.movedAt = s.At
	}
	// A loop that polls changes its stack too. Only its CPU time and bytes tell it from work.
	if advanced || moved && !p.look.Looked {
		p.at, p.latest = s.At, nil
	}
	actions := slices.Clone(s.Activity.Actions)
	slices.SortStableFunc(actions, frame.Action.Compare)
	for _, a := range slices.Backward(actions) {
		switch {
		case w.isProgress(a):
			p.at, p.latest = s.At, &a
		case a.Kind == frame.Busy:
			p.busyWaitAt = s.At
		case a.Kind == frame.Wakes && !w.onlyWaits(a):
			p.wokeAt = s.At
		}
	}
	if r, ok := w.ranks.waitingFor(frame.AtPrompt, frame.BetweenCells); ok {
		p.at, p.latest = s.At, &frame.Action{Kind: frame.WaitsForPerson, Rank: r.Rank, Wait: r.Place.Wait, Call: r.Place.Call}
	}
	if p.at == s.At && p.latest != nil && isPausedByUser(*p.latest) {
		p.timerResetAt = s.At
	}
}

func isPausedByUser(a frame.Action) bool {
	return a.Kind == frame.Stopped || a.Wait == frame.BetweenCells
}

// isProgress reports whether an action could end the job's wait.
func (w *Watch) isProgress(a frame.Action) bool {
	switch a.Kind {
	case frame.WaitsForDisk:
		return false // but see unseenWorkFactor
	case frame.Wakes:
		return false // but it is a doubt
	case frame.Trickles:
		return a.Wait != frame.ForPeers // where it polls a store
	case frame.Busy, frame.TricklesAside:
		return !w.waitsForPeers(a)
	}
	return true
}

// onlyWaits reports whether the rank of an action is in a wait that wakes by itself, and whose end is watched.
func (w *Watch) onlyWaits(a frame.Action) bool {
	return a.Wait == frame.ForGPU || a.Wait == frame.ForWorkers || w.waitsForPeers(a)
}

// waitsForPeers reports whether the rank of an action does. Such a rank burns a core in
// CUDA's wait, and another in NCCL's proxy.
func (w *Watch) waitsForPeers(a frame.Action) bool {
	if a.Wait == frame.ForPeers {
		return true
	}
	mayDrive := a.Kind == frame.Busy && a.Wait != frame.ForGPU // as one long call into a library does
	var spins, others int
	for _, g := range w.now.GPUs {
		switch {
		case a.GPU != frame.AnyGPU && a.GPU != g.ID.GPU:
		case g.isSuspect && mayDrive:
			return false
		case g.State == Spins, g.isSuspect:
			spins++
		default:
			others++
		}
	}
	// With a GPU that does not spin, this may be the rank that the others wait for.
	return spins > 0 && (others == 0 || a.Wait == frame.ForGPU)
}

// watchLoad takes work that is too light to count as such for progress.
func (w *Watch) watchLoad() {
	p, idleLoad := &w.progress, 0.0
	for _, g := range w.now.GPUs {
		switch {
		case w.isShared(g):
		case g.State == Idles:
			idleLoad = stats.Max(idleLoad, g.Load)
		case g.State == Spins && g.MemoryBusy >= busyMemory:
			p.at, p.latest = w.now.At, nil
		}
	}
	p.idleLoad.Weigh(idleLoad, w.now.Covers)
	if idleLoad > lightLoad && p.idleLoad.Value() > lightLoad {
		p.at, p.latest = w.now.At, nil
	}
}

// isWatched reports whether the job's processes have been read of late.
func (w *Watch) isWatched() bool {
	return w.progress.look.Looked && w.now.At-w.progress.lookedAt <= max(lookValidFor, 3*w.now.Covers)
}

// quietFor returns the seconds for which the job is known to have made no progress.
func (w *Watch) quietFor() float64 {
	p, until := &w.progress, w.now.At
	if p.look.Looked {
		until = min(until, p.lookedAt)
	}
	return until - max(w.workedUntil, w.steppedAt, p.at, p.timerResetAt, p.partialAt, p.wokeAt)
}

// moves reports whether the job has made progress on this node, in the time that a hang takes.
func (w *Watch) moves() bool {
	return w.progress.at > max(w.workedUntil, w.now.At-w.limit())
}
