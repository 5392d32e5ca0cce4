package compare

import (
	"iter"
	"math"
	"slices"

	"github.com/gpuboard/gpuboard/internal/analysis"
	"github.com/gpuboard/gpuboard/internal/analysis/budget"
)

// A start is what one start of a job has done after its start-up. Its spans are
// in seconds since its first run began, and are zero where there is none.
type start struct {
	runs      []analysis.Summary
	training  analysis.Span // from the first work on any node to the last
	stepping  analysis.Span // of the intervals
	intervals []interval
	warmsUp   bool // slow first steps were left out
}

// newStart takes the steps from one node, since all follow the same trainer.
func newStart(of analysis.Start) start {
	s := start{runs: of.Runs}
	for _, run := range s.runs {
		if run.Training != (analysis.Span{}) {
			s.training = s.training.Union(run.Training.Shift(s.lag(run)))
		}
	}
	leader := withSteps(s.runs)
	if leader == nil {
		return s
	}
	all := leader.Steps.Intervals
	if i := slices.IndexFunc(all, func(in analysis.StepInterval) bool { return in.To > leader.Training.From }); i > 0 {
		all = all[i:] // what was counted on idle GPUs was no training
	}
	for _, in := range all {
		s.intervals = append(s.intervals, interval{in.Took, int64(in.Steps)})
	}
	slow := warmUp(s.intervals)
	s.intervals, s.warmsUp = s.intervals[slow:], slow > 0
	if len(s.intervals) > 0 {
		s.stepping = all[slow].Union(all[len(all)-1].Span).Shift(s.lag(*leader))
	}
	return s
}

// withSteps returns the run that has followed the trainer for longest, or nil.
func withSteps(runs []analysis.Summary) (best *analysis.Summary) {
	most := -1.0
	for i, s := range runs {
		if s.Steps == nil {
			continue
		}
		seconds := 0.0
		for _, in := range s.Steps.Intervals {
			seconds += in.Took
		}
		if seconds > most {
			best, most = &runs[i], seconds
		}
	}
	return best
}

// lag returns how long after the first run another began.
func (s start) lag(run analysis.Summary) float64 { return run.Start.Sub(s.runs[0].Start).Seconds() }

func (s start) startupSeconds() float64 {
	switch {
	case s.warmsUp:
		return s.stepping.From
	case s.training == analysis.Span{}:
		return math.NaN()
	}
	return max(s.training.From, 0)
}

// sampleSeconds returns the time between two samples, on the node that took the fewest.
func (s start) sampleSeconds() (longest float64) {
	for _, run := range s.runs {
		samples := 0
		for _, g := range run.GPUs {
			samples = max(samples, g.Samples)
		}
		if samples > 1 {
			longest = max(longest, float64(run.Seconds)/float64(samples-1))
		}
	}
	return longest
}

// rows yields the timeline of each GPU, with the part of a span that its run has recorded, in that run's time.
func (s start) rows(span analysis.Span) iter.Seq2[*analysis.Row, analysis.Span] {
	return func(yield func(*analysis.Row, analysis.Span) bool) {
		for _, run := range s.runs {
			own := span.Shift(-s.lag(run)).Overlap(analysis.Span{To: float64(run.Seconds)})
			for i := range run.Timeline.Rows {
				if own.Seconds() > 0 && !yield(&run.Timeline.Rows[i], own) {
					return
				}
			}
		}
	}
}

func (s start) budgetOf(span analysis.Span) (b budget.Budget) {
	for row, own := range s.rows(span) {
		b = b.Plus(budget.In(&row.Parts, own))
	}
	return b
}

// joules returns what all nodes drew in the intervals, or NaN if any GPU's power is unknown.
func (s start) joules() float64 {
	if len(s.intervals) == 0 {
		return 0
	}
	total, gpus := 0.0, 0
	for row, own := range s.rows(s.stepping) {
		total, gpus = total+row.PowerW.Mean(own)*own.Seconds(), gpus+1
	}
	if gpus == 0 {
		return math.NaN()
	}
	return total * sum(s.intervals).seconds / s.stepping.Seconds()
}
