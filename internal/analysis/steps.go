package analysis

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/gpuboard/gpuboard/internal/analysis/budget"
	"github.com/gpuboard/gpuboard/internal/frame"
)

const (
	// A trainer is well into its steps after so many intervals.
	settledIntervals = 3
	// Steps whose times lie within this ratio count as equally long, for the typical step.
	likeRatio = 1.01
	// A batch that is only skipped takes less than this share of a step's time.
	skipShare = 0.5
	// maxIntervals bounds those that are kept.
	maxIntervals = 1024
)

// Steps sums up a run's steps, from when training began.
type Steps struct {
	First              int64  `json:"first"`
	Last               int64  `json:"last"`
	SecondsPerStep     Number `json:"seconds_per_step,omitzero"`      // the median
	MeanSecondsPerStep Number `json:"mean_seconds_per_step,omitzero"` // pauses included
	JoulesPerStep      Number `json:"joules_per_step,omitzero"`
	Source             string `json:"source"` // as in [frame.Trainer]

	// Intervals are in order. In a long run each stands for several.
	// Those of a job or a start are the ones of its longest run.
	Intervals []StepInterval `json:"-"`
	Trainer   frame.Trainer  `json:"-"`

	seconds, count float64 // of the intervals
}

// followedBy returns the steps of two runs, one after the other. Either may be nil.
func (s *Steps) followedBy(later *Steps) *Steps {
	if s == nil || later == nil {
		return cmp.Or(s, later)
	}
	both := *s
	if later.seconds > s.seconds {
		both = *later
	}
	both.First, both.Last, both.seconds, both.count = s.First, later.Last, s.seconds+later.seconds, s.count+later.count
	if s.count > 0 && later.count > 0 {
		both.MeanSecondsPerStep = Number(both.seconds / both.count)
		both.JoulesPerStep = (s.JoulesPerStep*Number(s.count) + later.JoulesPerStep*Number(later.count)) / Number(both.count)
	}
	return &both
}

// span returns the time from the first step to the last.
func (s *Steps) span() (all Span) {
	for _, i := range s.Intervals {
		all = all.Union(i.Span)
	}
	return all
}

// takenIn returns how many steps lie in a span, or 0 if too few were reported in it to tell.
func (s *Steps) takenIn(span Span) (steps float64) {
	const enough = 10 // so that those at its ends, which it may cut, are a small part
	reports := 0
	for _, i := range s.Intervals {
		if i.Overlaps(span) {
			steps, reports = steps+i.Steps*i.Overlap(span).Seconds()/i.Seconds(), reports+1
		}
	}
	if reports < enough {
		return 0
	}
	return steps
}

// at returns the step that was reached at a time within their span, and the length of the
// interval in which that is interpolated.
func (s *Steps) at(t float64) (step, within float64) {
	i := s.Intervals[slices.IndexFunc(s.Intervals, func(i StepInterval) bool { return i.To >= t })]
	return float64(i.Last) - i.Steps*(i.To-t)/i.Seconds(), i.Seconds()
}

// keepPaceIn reports whether steps were seen to come at their usual pace through most of a span.
func (s *Steps) keepPaceIn(span Span) bool {
	seconds := 0.0
	for _, i := range s.Intervals {
		isWithin := i.From >= span.From && i.To <= span.To
		if isWithin && i.PerStep() < slowRatio*float64(s.SecondsPerStep) {
			seconds += i.Took
		}
	}
	return seconds > span.Seconds()/2
}

// A StepInterval is the time from one of the trainer's reports of a step to another.
type StepInterval struct {
	Span
	Took  float64 // seconds; less than the span if the counter went back within it
	Steps float64 // how many were taken
	Last  int64   // the step at its end
}

// PerStep returns the mean time of the interval's steps.
func (i StepInterval) PerStep() float64 { return i.Took / i.Steps }

func (i StepInterval) plus(later StepInterval) StepInterval {
	return StepInterval{i.Union(later.Span), i.Took + later.Took, i.Steps + later.Steps, later.Last}
}

// steps gathers a trainer's steps.
type steps struct {
	marks       int
	first, last int64
	lastAt      float64
	isOpen      bool // the next step ends an interval

	intervals []StepInterval
	// Each of the intervals stands for 2^doublings reports, and the last has inLast so far.
	doublings, inLast int
	byLength          map[int]StepInterval // the sums of those whose steps were equally long
}

// step takes the news that the trainer reached a step.
func (r *Run) step(s frame.Step, at float64) {
	r.loss.add(s, at, r.trainer)
	r.life.Step(s.Step, min(at, r.seconds))
	r.steps.mark(s.Step, at)
	if len(r.steps.intervals) >= settledIntervals {
		r.budget.TakesSteps()
	}
}

// interrupt says that the next step does not follow on the last.
func (s *steps) interrupt() { s.isOpen = false }

// mark ends an interval, unless the step goes back.
func (s *steps) mark(step int64, at float64) {
	s.marks++
	if s.marks == 1 {
		s.first, s.byLength = step, map[int]StepInterval{}
	}
	i := StepInterval{Span{From: s.lastAt, To: at}, at - s.lastAt, float64(step) - float64(s.last), step}
	follows := s.isOpen && i.Steps > 0 && i.Took > 0
	s.last, s.lastAt, s.isOpen = step, at, true
	if follows {
		s.append(i)
	}
}

func (s *steps) append(i StepInterval) {
	length := int(math.Floor(math.Log(i.PerStep()) / math.Log(likeRatio)))
	s.byLength[length] = s.byLength[length].plus(i)
	if n := len(s.intervals); n > 0 && s.inLast < 1<<s.doublings {
		s.intervals[n-1] = s.intervals[n-1].plus(i)
		s.inLast++
		return
	}
	if len(s.intervals) == maxIntervals {
		for k := range maxIntervals / 2 {
			s.intervals[k] = s.intervals[2*k].plus(s.intervals[2*k+1])
		}
		s.intervals = s.intervals[:maxIntervals/2]
		s.doublings++
	}
	s.intervals, s.inLast = append(s.intervals, i), 1
}

// withoutSkipped leaves out the batches that a resumed loop raced through before the GPUs
// began to work, which its bar counts like any other.
func (s *steps) withoutSkipped(training Span) *steps {
	n := slices.IndexFunc(s.intervals, func(i StepInterval) bool { return i.To > training.From })
	if n <= 0 {
		return s
	}
	later := total(s.intervals[(n+len(s.intervals))/2:])
	isSkipped := func(i StepInterval) bool { return i.PerStep() < skipShare*later.PerStep() }
	if !isSkipped(total(s.intervals[:n])) {
		return s
	}
	end := n // the race may go on into the first sample of work
	for end < len(s.intervals)-1 && isSkipped(s.intervals[end]) {
		end++
	}
	rest := &steps{first: s.intervals[end-1].Last, last: s.last, byLength: map[int]StepInterval{}}
	for _, i := range s.intervals[end:] {
		rest.append(i)
	}
	return rest
}

func total(intervals []StepInterval) (all StepInterval) {
	for _, i := range intervals {
		all = all.plus(i)
	}
	return all
}

// typical returns the median time of a step, or NaN.
func (s *steps) typical() float64 {
	lengths, half := slices.Sorted(maps.Keys(s.byLength)), 0.0
	for _, length := range lengths {
		half += s.byLength[length].Steps / 2
	}
	for _, length := range lengths {
		half -= s.byLength[length].Steps
		if half <= 0 {
			return s.byLength[length].PerStep()
		}
	}
	return math.NaN()
}

// stepSummary returns nil for a run without steps.
func (n *runReport) stepSummary() *Steps {
	if n.Run.steps.marks == 0 {
		return nil
	}
	seen := n.Run.steps.withoutSkipped(n.training)
	s := &Steps{
		First: seen.first, Last: seen.last, SecondsPerStep: Number(seen.typical()), Source: cmp.Or(n.trainer.Source, frame.FromProgram),
		Intervals: slices.Clone(seen.intervals), Trainer: n.trainer,
	}
	// A trainer may report a step before it compiles. Otherwise its first step and
	// the first sample of work come within moments of each other.
	if len(s.Intervals) > 1 && s.Intervals[0].From < n.training.From-together && s.Intervals[0].To >= n.training.From {
		s.Intervals = s.Intervals[1:]
	}
	all, recorded := total(s.Intervals), StepInterval{}
	for _, i := range s.Intervals {
		if !slices.ContainsFunc(n.budgeted, func(g *gpuReport) bool { return g.HasHoleIn(i.Span) }) {
			recorded = recorded.plus(i)
		}
	}
	if 2*recorded.Steps > all.Steps { // a suspend or a jump of the clock is no slow step
		all = recorded
	}
	s.seconds, s.count = all.Took, all.Steps
	s.MeanSecondsPerStep, s.JoulesPerStep = Number(all.PerStep()), Number(n.trainingWatts()*recorded.PerStep())
	return s
}

// trainingWatts returns what the GPUs drew together while the job trained, pauses included, or NaN.
func (n *runReport) trainingWatts() float64 {
	if len(n.budgeted) == 0 {
		return math.NaN()
	}
	return sum(n.metered, func(g *gpuReport) float64 {
		if !g.hasTrained() {
			return g.energyWh() * 3600 / g.Known()
		}
		joules := g.Joules[budget.Working] + g.Joules[budget.Gaps] + g.Joules[budget.Waiting] + g.Joules[budget.Paused]
		if math.IsNaN(joules) { // a reading or two were missing
			return g.energyWh() * 3600 / g.Known()
		}
		return joules / (g.trainedSeconds() + g.Budget[budget.Waiting] + g.Budget[budget.Paused])
	})
}
