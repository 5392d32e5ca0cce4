package analysis

import (
	"math"
	"slices"

	"github.com/gpuboard/gpuboard/internal/analysis/budget"
)

// Restarts is what it cost to start a job again.
type Restarts struct {
	// RedoneSteps is nil where the starts' steps cannot be compared.
	RedoneSteps      *int64 `json:"redone_steps,omitempty"`
	RedoneGPUSeconds Number `json:"redone_gpu_seconds,omitzero"`
	DownSeconds      Number `json:"down_seconds"`

	Count int    `json:"-"`
	Unit  string `json:"-"` // "step" or "epoch"
}

// A redo is the time in which a start did steps that an earlier one had done.
type redo struct {
	run    *runReport
	during Span
	wastedWork
}

// restarts returns nil for a job with one start.
func (j *job) restarts() (r *Restarts, redone []redo) {
	if len(j.starts) < 2 {
		return nil, nil
	}
	r = &Restarts{Count: len(j.starts) - 1, RedoneGPUSeconds: Number(math.NaN())}
	for i, s := range j.starts[1:] {
		r.DownSeconds += Number(s.began.Sub(j.starts[i].ended).Seconds())
	}
	trained := slices.DeleteFunc(slices.Clone(j.starts), func(s *start) bool { return s.steps() == nil })
	if !haveOneCounter(trained) {
		return r, nil
	}
	first := trained[0].steps()
	r.RedoneSteps, r.Unit = new(int64), first.Trainer.Unit()
	if slices.ContainsFunc(j.runs(), func(n *runReport) bool { return len(n.budgeted) > 0 }) {
		r.RedoneGPUSeconds = 0
	}
	reached := first.Last
	for _, s := range trained[1:] {
		last := s.steps().Last
		if from, to := s.resumedFrom(first), min(reached, last); from < to {
			d := s.redo(from, to)
			*r.RedoneSteps += to - from
			r.RedoneGPUSeconds, redone = r.RedoneGPUSeconds+Number(d.gpuSeconds), append(redone, d)
		}
		reached = max(reached, last)
	}
	return r, redone
}

// haveOneCounter reports whether there are starts to compare, whose steps all count the same thing.
func haveOneCounter(starts []*start) bool {
	return len(starts) > 1 && !slices.ContainsFunc(starts, func(s *start) bool {
		t := s.steps().Trainer
		return t.PerEpoch || t.Source != starts[0].steps().Trainer.Source
	})
}

// firstStepper returns the first run that has steps, or nil.
func (s *start) firstStepper() *runReport {
	for _, n := range s.runs {
		if n.steps != nil {
			return n
		}
	}
	return nil
}

// resumedFrom returns the last step that a start did not have to do. It takes the steps of the job's first start.
func (s *start) resumedFrom(original *Steps) int64 {
	n := s.firstStepper()
	if !n.steps.Trainer.IsBar() { // a step is logged once it, and those since the last, are done
		return n.steps.First - loggingPeriod(original)
	}
	// A bar may begin at 0, and leap to the checkpoint. What training had no time for was not done.
	const leap = 3
	resumed, typical := n.steps.First, float64(n.steps.SecondsPerStep)
	for _, i := range n.steps.Intervals[:min(len(n.steps.Intervals), settledIntervals)] {
		possible := max(i.To-n.training.From, 0) / typical
		if float64(i.Last-resumed) > leap*(possible+1) {
			resumed = i.Last - int64(math.Round(possible))
		}
	}
	return resumed
}

// loggingPeriod returns how many steps a trainer takes for each that it logs. Steps
// between two samples are merged, so the intervals alone can overstate that.
func loggingPeriod(s *Steps) int64 {
	if s.First <= 1 || len(s.Intervals) < settledIntervals { // one that logs its very first step does so at each start
		return 1
	}
	var period int64
	for _, i := range s.Intervals {
		for steps := int64(i.Steps); steps > 0; {
			period, steps = steps, period%steps
		}
	}
	if s.First+1 < period { // not just First, since Lightning logs its first 50 steps as step 49
		return s.First
	}
	return max(period, 1)
}

// redo finds the time of the steps after one and up to another.
func (s *start) redo(from, to int64) redo {
	n := s.firstStepper()
	during := Span{From: max(s.secondsAtStep(from, n), 0), To: s.secondsAtStep(to, n)}
	if d := s.divergedRun(); d != nil { // from there on, that has the blame
		during.To = min(during.To, d.loss.since+d.lag(n))
	}
	during.To = max(during.To, during.From)
	return redo{n, during, s.trainingIn(n, during)}
}

// secondsAtStep returns when the start reached a step, on the axis of one of its runs. It is 0 where that is unknown.
func (s *start) secondsAtStep(step int64, axis *runReport) float64 {
	for _, n := range s.runs {
		if n.steps == nil {
			continue
		}
		for _, i := range n.steps.Intervals {
			if i.Last >= step {
				return i.To - float64(i.Last-step)*i.PerStep() + n.lag(axis)
			}
		}
	}
	return 0
}

// wastedWork is training whose result was of no use.
type wastedWork struct {
	gpus       []*gpuReport
	gpuSeconds float64
	claims     []claim // to its work and its gaps: pauses have their own findings
}

// trainingIn returns what all of a start's GPUs did in a span of one of its runs.
func (s *start) trainingIn(axis *runReport, during Span) (w wastedWork) {
	for _, n := range s.runs {
		for _, g := range n.budgeted {
			own := during.Shift(axis.lag(n))
			seconds := g.unstalledIn(own)
			if seconds == 0 {
				continue
			}
			w.gpus, w.gpuSeconds = append(w.gpus, g), w.gpuSeconds+seconds
			for _, part := range []budget.Part{budget.Working, budget.Gaps} {
				w.claims = append(w.claims, claim{gpu: g, part: part, seconds: g.Budget[part] * seconds / g.unstalledIn(g.Training), allOf: own})
			}
		}
	}
	return w
}

// unstalledIn returns the seconds of training in a span, less the long pauses.
// The timeline's cells would not do: in a run of days, each is hours wide.
func (g *gpuReport) unstalledIn(s Span) float64 {
	s = s.Overlap(g.Training)
	seconds := s.Seconds()
	for _, p := range g.pauses {
		if p.IsLong() && p.Overlaps(s) {
			seconds -= p.Lost() * p.Overlap(s).Seconds() / p.Seconds()
		}
	}
	return max(seconds, 0)
}
