package analysis

import (
	"cmp"
	"slices"

	"github.com/gpuboard/gpuboard/internal/frame"
	"github.com/gpuboard/gpuboard/internal/stats"
)

// Steps that were redone are worth a finding from this share of the job's time. Less is
// what even well-placed checkpoints lose.
const redoneShare = 0.01

// redoneWork finds the steps that a job lost to its restarts. A job that resumes where it stopped has none.
func redoneWork(j *job) []Finding {
	r, redone := j.restarts()
	var all wastedWork
	var seconds float64
	for _, d := range redone {
		all.gpus, all.claims, seconds = append(all.gpus, d.gpus...), append(all.claims, d.claims...), seconds+d.during.Seconds()
	}
	if seconds == 0 || seconds < redoneShare*j.seconds() {
		return nil
	}
	longest := slices.MaxFunc(redone, func(a, b redo) int { return cmp.Compare(a.during.Seconds(), b.during.Seconds()) })
	f := longest.run.finding(longest.run.budgeted, longest.during, RedoneWork{*r, j.adviseCheckpoints()}, all.claims)
	f.heldUp = all.gpus
	return []Finding{f}
}

// seconds leaves out the time between the starts.
func (j *job) seconds() (total float64) {
	for _, s := range j.starts {
		total += s.ended.Sub(s.began).Seconds()
	}
	return total
}

func (j *job) adviseCheckpoints() CheckpointAdvice {
	var cost stats.Mean
	for _, n := range j.runs() {
		cost.Merge(n.checkpoints.seconds)
	}
	failures := 0
	for _, s := range j.starts {
		if s.steps() != nil && s.outcome().endedByChance() { // one that never trained had nothing to lose
			failures++
		}
	}
	return adviseCheckpoints(cost.Value(), j.seconds(), failures)
}

// endedByChance reports whether a start ended in a way that nobody could have planned for.
func (o Outcome) endedByChance() bool {
	if o.Failure != nil && o.Failure.Reason == frame.ReasonTimeLimit {
		return false
	}
	return o.isFailure() || o.EndedAsHung || o.State == CutOff
}
