package steps

import (
	"math"
	"slices"
	"time"

	"github.com/gpuboard/gpuboard/internal/frame"
)

// maxMarks bounds the marks that a source keeps. The older ones are thinned.
const maxMarks = 1024

// A mark says that a step had been reached at a time.
type mark struct {
	time time.Time
	step int64
	loss loss
}

// A loss is the trainer's. NaN is one of its values, so it cannot stand for an unknown one.
type loss struct {
	value float64
	known bool
}

func (l loss) isFinite() bool { return !math.IsNaN(l.value) && !math.IsInf(l.value, 0) }

// A track is what one possible source of steps has given.
type track struct {
	source     frame.Trainer
	precedence precedence
	file       *textSource // that it is read from, if any

	history     []mark
	passedOn    int // how much of the history has been passed on, or skipped
	first, last mark
	marks       int
	busyMarks   int // those that came while the GPUs were not idle
	hasLoss     bool
}

func (t *track) add(m mark, idle bool) {
	if t.marks > 0 && m.step == t.last.step {
		return
	}
	if t.marks == 0 {
		t.first = m
	}
	t.last, t.hasLoss = m, t.hasLoss || m.loss.known
	t.marks++
	if !idle {
		t.busyMarks++
	}
	if len(t.history) == maxMarks {
		for i := range maxMarks / 2 {
			t.history[i] = t.history[2*i]
		}
		t.history, t.passedOn = t.history[:maxMarks/2], (t.passedOn+1)/2
	}
	t.history = append(t.history, m)
}

// next returns the first mark that has not been passed on, unless it is later than until.
func (t *track) next(until time.Time) (m mark, ok bool) {
	if t.passedOn == len(t.history) || t.history[t.passedOn].time.After(until) {
		return m, false
	}
	t.passedOn++
	return t.history[t.passedOn-1], true
}

func (t *track) hasMoved() bool { return t.marks >= 2 }

// mayTrain reports whether the track could be that of training: it has a loss, or
// the GPUs were busy for a quarter of it, as even a starved job's are.
func (t *track) mayTrain() bool { return t.hasLoss || 4*t.busyMarks >= t.marks }

// readsOutput reports whether the track comes from the job's standard output or error.
func (t *track) readsOutput() bool { return t.file != nil && t.file.output != nil }

func (t *track) span() time.Duration { return t.last.time.Sub(t.first.time) }

func (t *track) overlaps(other *track) bool {
	return !t.first.time.After(other.last.time) && !other.first.time.After(t.last.time)
}

// countsLike reports whether two tracks count alike: at the latest time that both
// cover, this one's step lies between two of the other's. Those must be close
// enough to tell a count of batches from one of steps that take two batches.
func (t *track) countsLike(other *track) bool {
	for _, m := range slices.Backward(t.history) {
		if m.time.After(other.last.time) {
			continue
		}
		i, _ := slices.BinarySearchFunc(other.history, m.time, func(m mark, at time.Time) int { return m.time.Compare(at) })
		if i == 0 || i == len(other.history) {
			return false
		}
		before, after := other.history[i-1].step, other.history[i].step
		return before-1 <= m.step && m.step <= after+1 && after+1 < 2*(before-1) // either may count from 0
	}
	return false
}
