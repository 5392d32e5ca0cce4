// Package compare says whether a change to a job has helped. It works from
// reports, and knows no file and no words. docs/compare.md gives the method.
package compare

import (
	"cmp"
	"math"
	"slices"

	"github.com/gpuboard/gpuboard/internal/analysis"
)

// An Input is one job.
type Input struct {
	Name     string
	Report   analysis.Report    // on that job alone
	Earlier  int                // how many other jobs its logdir holds
	StepSize float64            // the work in a step, in any unit that the jobs share; 0 means 1
	Series   map[string][]Point // the trainer's own, by tag, each in the order of its steps
}

// NewInput takes the job that began last from the report on a logdir, which must have one.
func NewInput(name string, r analysis.Report) Input {
	latest := slices.MaxFunc(r.Jobs, func(a, b analysis.Job) int { return a.Start.Compare(b.Start) })
	return Input{Name: name, Report: latest.Report(), Earlier: len(r.Jobs) - 1, Series: map[string][]Point{}}
}

// A Point is a point of a trainer's series.
type Point struct {
	Step  int64           `json:"step"`
	Value analysis.Number `json:"value,omitzero"`
}

// Options say how to compare.
type Options struct {
	SameWork bool     // the jobs did the same work, however many steps they took for it
	Tags     []string // of the trainer's series to show
}

// A Basis is the time by which jobs are compared.
type Basis string

// The bases.
const (
	BySteps    Basis = "steps"    // the time for a step, or for an item of one
	ByTraining Basis = "training" // from the first work of the GPUs to the last
	ByWholeRun Basis = "run"      // for the same work, where no training shows on a job's GPUs
)

// A Comparison sets jobs against the first, which is the baseline.
type Comparison struct {
	Basis   Basis   `json:"basis"`
	Jobs    []Job   `json:"jobs"`
	Changes []Share `json:"changes"` // the largest first
	Moved   []Loss  `json:"moved"`   // what moved most, first
	Tags    []Tag   `json:"tags,omitempty"`
}

// A Tag is a trainer's series, where the job that did the least work left it.
type Tag struct {
	Name   string   `json:"tag"`
	Points []*Point `json:"points"` // for each job; nil where it has none so early
}

// New compares one job or more.
func New(inputs []Input, o Options) Comparison {
	c := Comparison{Basis: BySteps}
	for _, in := range inputs {
		c.Jobs = append(c.Jobs, newJob(in))
	}
	if o.SameWork {
		c.Basis = ByTraining
		if slices.ContainsFunc(c.Jobs, func(j Job) bool { return j.HasFinished() && j.TrainingSeconds.IsZero() }) {
			c.Basis = ByWholeRun
		}
	}
	baseline := &c.Jobs[0]
	for i := range c.Jobs {
		j := &c.Jobs[i]
		j.setBasis(c.Basis)
		j.Change = change(baseline, j)
	}
	if !baseline.Percent.IsZero() {
		baseline.Change = Change{Percent: 0, NoisePercent: unknown, Verdict: Same}
	}
	c.Changes, c.Moved = changes(c.Jobs), moved(c.Jobs)
	for _, name := range o.Tags {
		c.Tags = append(c.Tags, tagAtLeastWork(name, inputs, c.Jobs))
	}
	return c
}

func change(baseline, job *Job) Change {
	switch {
	case !baseline.CanCompare() || !job.CanCompare():
		return noChange
	case job.Basis != BySteps:
		// A total has no spread to go by. Each end of it is known to within a sample.
		return newChange(job.Time/baseline.Time, baseline.sampleSeconds/baseline.Time+job.sampleSeconds/job.Time)
	case job.Unit() != baseline.Unit():
		return noChange
	}
	return changeOfPace(baseline.pace, job.pace, job.StepSize/baseline.StepSize)
}

// IsContradicted reports whether a job's total time says the opposite of its verdict: it
// is slower for a step and yet done sooner, or trains faster and yet is done later.
func (c Comparison) IsContradicted(j Job) bool {
	baseline := c.Jobs[0]
	if !baseline.HasFinished() || !j.HasFinished() || j.StepSize != baseline.StepSize {
		return false
	}
	total := newChange(float64(j.Seconds/baseline.Seconds), 0).Verdict
	if c.Basis == BySteps {
		total = newChange(float64(j.TrainingSeconds/baseline.TrainingSeconds), 0).Verdict
	}
	return j.Verdict == Faster && total == Slower || j.Verdict == Slower && total == Faster
}

func tagAtLeastWork(name string, inputs []Input, jobs []Job) Tag {
	least := math.Inf(1)
	for i, in := range inputs {
		if points := in.Series[name]; len(points) > 0 {
			least = min(least, float64(points[len(points)-1].Step)*jobs[i].StepSize)
		}
	}
	t := Tag{Name: name, Points: make([]*Point, len(inputs))}
	for i, in := range inputs {
		points := in.Series[name]
		n, exact := slices.BinarySearchFunc(points, least, func(p Point, work float64) int {
			return cmp.Compare(float64(p.Step)*jobs[i].StepSize, work)
		})
		if exact {
			t.Points[i] = &points[n]
		} else if n > 0 {
			t.Points[i] = &points[n-1]
		}
	}
	return t
}
