package recording

import (
	"math"

	"github.com/gpuboard/gpuboard/internal/analysis"
)

// Status says how the job stands at the latest sample. It does not wait for the analysis.
func (r *Recording) Status() analysis.Status {
	if r.analyst.failure() != nil {
		return unknownStatus
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.status
}

// Rename gives the run the name that it got on disk.
func (r *Recording) Rename(name string) {
	r.analyst.start(func(run *analysis.Run) { run.Name = name })
}

// Report reports on the frames so far. It has no run before the first sample, nor
// once the analysis has stopped.
func (r *Recording) Report() analysis.Report {
	return ask(r.analyst, analysis.New(), func(run *analysis.Run) analysis.Report {
		if !run.HasData() {
			return analysis.New()
		}
		report := analysis.New(run)
		report.Runs[0].Timeline = report.Runs[0].Timeline.Clone()
		report.Jobs[0].Starts[0].Runs[0] = report.Runs[0]
		return report
	})
}

// Tell returns what a function makes of the report so far. A panic in it is handled
// as one in the analysis is, after which the answer is zero.
func Tell[T any](r *Recording, tell func(analysis.Report) T) T {
	var zero T
	report := r.Report()
	return ask(r.analyst, zero, func(*analysis.Run) T { return tell(report) })
}

// Urgent returns the findings that should wake someone.
func (r *Recording) Urgent() []analysis.Finding { return ask(r.analyst, nil, (*analysis.Run).Urgent) }

// Stall describes a job that is starting or stalled. It has no Kind once the analysis has stopped.
func (r *Recording) Stall() analysis.Finding {
	return ask(r.analyst, analysis.Finding{}, (*analysis.Run).Stall)
}

// Progress says what the job has done so far.
func (r *Recording) Progress() analysis.Progress {
	return ask(r.analyst, analysis.Progress{SecondsPerStep: math.NaN()}, (*analysis.Run).Progress)
}
