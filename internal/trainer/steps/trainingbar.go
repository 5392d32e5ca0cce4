package steps

import (
	"cmp"
	"slices"
	"time"
)

const (
	// The source that is followed weighs this many times more, so that the choice does not swing.
	chosenWeight = 2
	// A bar is of no use if more than one of its passes in so many may have followed an unseen one.
	passesPerUncertain = 10
)

// A barSet holds the bars that could be the training's.
type barSet []*bar

// trainingBar returns the bar that most likely counts the training, or nil. It
// counts steps, unless only epochs can be followed. It reorders the set.
func trainingBar(all barSet, followed *track) *bar {
	all = slices.DeleteFunc(all, func(b *bar) bool { return !b.hasMoved() || !b.namedTraining && !b.mayTrain() })
	for _, b := range all {
		if !b.nested && all.overlaps(b, func(inner *bar) bool { return inner.nested && inner.missesPasses() }) {
			b.setToEpochs()
		}
	}
	all = slices.DeleteFunc(all, (*bar).missesPasses)
	if len(all) == 0 {
		return nil
	}
	all = avoiding(all, all.wasRestarted)
	all = avoiding(all, all.countsEpochs)
	all = avoiding(all, func(b *bar) bool { return !b.namedTraining })
	all = avoiding(all, all.interruptsAnother)
	weight := func(b *bar) time.Duration {
		if &b.track == followed {
			return chosenWeight * b.active
		}
		return b.active
	}
	return slices.MaxFunc(all, func(a, b *bar) int { return cmp.Compare(weight(a), weight(b)) })
}

// missesPasses reports whether the passes are so short that whole ones go unseen.
func (b *bar) missesPasses() bool {
	return b.uncertainPasses > 1 && passesPerUncertain*b.uncertainPasses > b.passes
}

// overlaps reports whether another bar that matches ran at the same time as b.
func (all barSet) overlaps(b *bar, matches func(other *bar) bool) bool {
	return slices.ContainsFunc(all, func(other *bar) bool { return other != b && other.overlaps(&b.track) && matches(other) })
}

// wasRestarted reports whether a new process has taken up the same loop, as under an elastic launcher.
func (all barSet) wasRestarted(b *bar) bool {
	return slices.ContainsFunc(all, func(later *bar) bool {
		isSameLoop := later.pid != b.pid && later.total == b.total
		return isSameLoop && later.first.time.After(b.last.time) && later.span() >= settleWait
	})
}

// countsEpochs reports whether a bar says so, or another makes a whole pass for each of its steps.
func (all barSet) countsEpochs(b *bar) bool {
	return b.precedence == byEpochs || all.overlaps(b, func(inner *bar) bool {
		return inner.passes >= 2 && int64(inner.passes) >= b.last.step-b.first.step
	})
}

// interruptsAnother reports whether a bar runs inside another, as Transformers' evaluation does, which has no name.
func (all barSet) interruptsAnother(b *bar) bool {
	return b.nested && all.overlaps(b, func(outer *bar) bool { return !outer.nested })
}
