package analysis

import (
	"math"
	"slices"

	"github.com/gpuboard/gpuboard/internal/analysis/budget"
	"github.com/gpuboard/gpuboard/internal/frame"
)

// This file tells the jobs of a sweep from the nodes of one job. Runs at one time are nodes
// unless something shows otherwise, and nodes take each step together.

// The clocks of a cluster agree within so many seconds.
const clocksApart = 60

// hasOtherStepsThan reports whether a run follows another trainer than the start does.
func (s *start) hasOtherStepsThan(r *runReport) bool {
	n := s.firstStepper()
	if n == nil || r.steps == nil || r.steps.Source != n.steps.Source {
		return false
	}
	return areOutOfStep(r, n) || r.leadsItsOwnLog() && n.leadsItsOwnLog() && r.trainer.Name != n.trainer.Name
}

// areOutOfStep reports whether two runs took far more or fewer steps in the same time,
// or came to the same step at times too far apart for their clocks to explain.
func areOutOfStep(a, b *runReport) bool {
	both := a.steps.span().Overlap(b.steps.span().Shift(b.lag(a)))
	own, theirs := a.steps.takenIn(both), b.steps.takenIn(both.Shift(a.lag(b)))
	switch {
	case both.Seconds() < together || own == 0 || theirs == 0:
		return false
	case !budget.AreAlike(own, theirs):
		return true
	case !a.hasTimedSteps() || !b.hasTimedSteps():
		return false
	}
	middle := (both.From + both.To) / 2
	stepA, withinA := a.steps.at(middle)
	stepB, withinB := b.steps.at(middle + a.lag(b))
	secondsApart := math.Abs(stepA-stepB) * both.Seconds() / own
	return secondsApart > clocksApart+withinA+withinB
}

// hasTimedSteps reports whether the run has the trainer's own numbers, each with the time at
// which it was reached. A line of text may have waited in a buffer.
func (n *runReport) hasTimedSteps() bool {
	return !n.trainer.PerEpoch && (n.trainer.Source == frame.FromEvents || !n.trainer.MayHoldBack())
}

// leadsItsOwnLog reports whether the run has a rank 0, of which a job has one, and its steps from a logger's file.
func (n *runReport) leadsItsOwnLog() bool {
	isLogged := slices.Contains([]string{frame.FromEvents, frame.FromCSV, frame.FromJSONLines}, n.trainer.Source)
	return isLogged && slices.ContainsFunc(n.lastSeen.Ranks(), func(s frame.LastSeen) bool { return s.Rank == 0 })
}
