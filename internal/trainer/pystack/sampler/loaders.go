package sampler

import (
	"maps"
	"slices"

	"github.com/gpuboard/gpuboard/internal/frame"
	"github.com/gpuboard/gpuboard/internal/trainer/pystack"
)

// A worker that was idle at so many looks belongs to another loader than the one that is waited for.
const idleLooks = 2

// loaders tells a rank's DataLoaders apart. While the rank waits for one, its workers
// are busy, and those of the others are not.
type loaders struct {
	turn    int
	workers map[int]*worker // by PID
}

type worker struct {
	looks  int
	serves map[frame.Place]bool // where the rank has waited while this worker was busy
}

// next returns the worker whose turn it is to be read, and forgets those that have ended.
func (l *loaders) next(pids []int) int {
	maps.DeleteFunc(l.workers, func(pid int, _ *worker) bool { return !slices.Contains(pids, pid) })
	l.turn++
	return pids[l.turn%len(pids)]
}

// observe takes a worker that was read while its rank waited at a place.
func (l *loaders) observe(s pystack.Stack, waitsAt frame.Place) {
	if l.workers == nil {
		l.workers = map[int]*worker{}
	}
	w := l.workers[s.PID]
	if w == nil {
		w = &worker{serves: map[frame.Place]bool{}}
		l.workers[s.PID] = w
	}
	w.looks++
	if s.Place.Phase == frame.PhaseData {
		w.serves[waitsAt] = true
	}
}

// count returns how many workers the loader has that is waited for at a place, or 0
// until enough is known of them all.
func (l *loaders) count(pids []int, waitsAt frame.Place) (n int) {
	for _, pid := range pids {
		switch w := l.workers[pid]; {
		case w != nil && w.serves[waitsAt]:
			n++
		case w == nil || w.looks < idleLooks:
			return 0
		}
	}
	return n
}
