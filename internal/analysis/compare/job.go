package compare

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/gpuboard/gpuboard/internal/analysis"
	"github.com/gpuboard/gpuboard/internal/analysis/budget"
	"github.com/gpuboard/gpuboard/internal/analysis/cause"
	"github.com/gpuboard/gpuboard/internal/frame"
	"github.com/gpuboard/gpuboard/internal/stats"
)

var unknown = analysis.Number(math.NaN())

// A Job is one side of a comparison.
type Job struct {
	Name string `json:"name"`
	Change
	Basis Basis   `json:"-"`
	Time  float64 `json:"-"` // the seconds that are compared, or NaN

	Steps              int64           `json:"steps"` // that were measured
	StepSize           float64         `json:"step_size"`
	Source             string          `json:"source,omitempty"`               // of the steps
	SecondsPerStep     analysis.Number `json:"seconds_per_step,omitzero"`      // the median
	MeanSecondsPerStep analysis.Number `json:"mean_seconds_per_step,omitzero"` // pauses included
	JoulesPerStep      analysis.Number `json:"joules_per_step,omitzero"`
	StartupSeconds     analysis.Number `json:"startup_seconds,omitzero"` // with the slow first steps
	TrainingSeconds    analysis.Number `json:"training_seconds,omitzero"`

	Seconds        analysis.Number      `json:"seconds"`
	EnergyWh       analysis.Number      `json:"energy_wh,omitzero"`
	WorkingPercent analysis.Number      `json:"working_percent,omitzero"`
	MemoryPeakGiB  analysis.Number      `json:"memory_peak_gib,omitzero"`
	Efficiency     *analysis.Efficiency `json:"efficiency,omitempty"`
	Budget         budget.Budget        `json:"budget"`
	GPUs           []Model              `json:"gpus"`

	// Starts counts the times that it was started, whose steps and times are pooled.
	Starts    int              `json:"starts"`
	Outcome   analysis.Outcome `json:"outcome"` // of its last start
	Failed    bool             `json:"failed,omitempty"`
	Simulated bool             `json:"simulated,omitempty"`
	Earlier   int              `json:"-"` // as in its Input

	pace          pace
	sampleSeconds float64 // the time between two samples, added up over its starts
	// These are the budgets of its measured steps, of its training, and of Time.
	inSteps, inTraining, inTime budget.Budget
	causes                      []cause.Cause
	profile                     profile
}

// A Model counts the GPUs of one name, which is empty where it is not known.
type Model struct {
	Name  string `json:"name,omitempty"`
	Count int    `json:"count"`
}

func newJob(in Input) Job {
	of := in.Report.Jobs[0]
	runs := of.Summaries()
	j := Job{
		Name: in.Name, StepSize: cmp.Or(in.StepSize, 1), Earlier: in.Earlier, Starts: len(of.Starts), SecondsPerStep: unknown,
		Seconds: of.Seconds, Budget: of.Budget, EnergyWh: of.EnergyWh, WorkingPercent: analysis.Number(of.Budget.Percent(budget.Working)),
		MemoryPeakGiB: analysis.Number(memoryPeak(runs)), causes: of.Causes, profile: profileOf(of), Efficiency: of.Efficiency,
		GPUs:    models(slices.MaxFunc(of.Starts, func(a, b analysis.Start) int { return cmp.Compare(a.Seconds, b.Seconds) })),
		Outcome: of.Outcome, Failed: of.Outcome.State == analysis.Failed || of.Outcome.State == analysis.Killed,
		Simulated: slices.ContainsFunc(runs, func(s analysis.Summary) bool { return s.Simulated }),
	}
	if of.Steps != nil {
		j.Source, j.SecondsPerStep = of.Steps.Source, of.Steps.SecondsPerStep
	}
	var intervals []interval
	var joules float64
	for _, each := range of.Starts {
		s := newStart(each)
		if each.Steps != nil && each.Steps.Trainer.Unit() == j.Unit() { // a short start may have shown only its epochs
			intervals, joules, j.inSteps = append(intervals, s.intervals...), joules+s.joules(), j.inSteps.Plus(s.budgetOf(s.stepping))
		}
		j.StartupSeconds += analysis.Number(s.startupSeconds())
		j.TrainingSeconds += analysis.Number(s.training.Seconds())
		j.inTraining, j.sampleSeconds = j.inTraining.Plus(s.budgetOf(s.training)), j.sampleSeconds+s.sampleSeconds()
	}
	if j.TrainingSeconds == 0 {
		j.TrainingSeconds = unknown
	}
	j.pace = measure(intervals)
	j.Steps, j.MeanSecondsPerStep = j.pace.steps, analysis.Number(j.pace.seconds)
	j.JoulesPerStep = analysis.Number(joules / float64(j.Steps))
	return j
}

func (j *Job) setBasis(b Basis) {
	j.Basis = b
	switch b {
	case BySteps:
		j.Time, j.inTime = j.pace.seconds/j.StepSize, j.inSteps
	case ByTraining:
		j.Time, j.inTime = float64(j.TrainingSeconds), j.inTraining
	case ByWholeRun:
		j.Time, j.inTime = float64(j.Seconds), j.Budget
	}
	j.inTime[budget.Unused] = 0 // a GPU that never trained takes no share of the job's time
}

// HasFinished reports whether the job came to its end. One that only a log shows counts as such.
func (j Job) HasFinished() bool { return j.Outcome.State == analysis.Finished }

// CanCompare reports whether the job has a time to compare: that of enough steps, or of all its work.
func (j Job) CanCompare() bool {
	if j.Basis != BySteps {
		return j.HasFinished() && j.Time > 0
	}
	return j.pace.intervals >= minIntervals && (j.Steps >= minSteps || j.Source == frame.FromEpochs)
}

// Unit returns the word for what the job's steps count.
func (j Job) Unit() string { return frame.Trainer{Source: j.Source}.Unit() }

// HasLikeGPUs reports whether two jobs had as many GPUs, of the same models as far as those are known.
func (j Job) HasLikeGPUs(other Job) bool {
	count := func(models []Model) (n int, named bool) {
		for _, m := range models {
			n += m.Count
		}
		return n, !slices.ContainsFunc(models, func(m Model) bool { return m.Name == "" })
	}
	n, named := count(j.GPUs)
	m, otherNamed := count(other.GPUs)
	return n == m && (!named || !otherNamed || slices.Equal(j.GPUs, other.GPUs))
}

func memoryPeak(runs []analysis.Summary) float64 {
	peak := math.NaN()
	for _, s := range runs {
		for _, g := range s.GPUs {
			if g.InBudget {
				peak = stats.Max(peak, float64(g.MemoryPeakGiB))
			}
		}
	}
	return peak
}

// models counts a GPU once, also where a second recorder has taken over from the first.
func models(s analysis.Start) []Model {
	counts, seen := map[string]int{}, map[string]bool{}
	for _, run := range s.Runs {
		for _, g := range run.GPUs {
			if g.InBudget && (g.UUID == "" || !seen[g.UUID]) {
				counts[g.Name]++
				seen[g.UUID] = true
			}
		}
	}
	all := []Model{}
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		all = append(all, Model{name, counts[name]})
	}
	return all
}
