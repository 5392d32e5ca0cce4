package monitor

import (
	"errors"
	"io"
	"time"

	"github.com/gpuboard/gpuboard/internal/analysis"
	"github.com/gpuboard/gpuboard/internal/analysis/budget"
	"github.com/gpuboard/gpuboard/internal/analysis/cause"
	"github.com/gpuboard/gpuboard/internal/recording"
	"github.com/gpuboard/gpuboard/internal/render"
)

// A Report says where a job's GPU time went. It has the numbers, and in JSON
// the keys, that "gpuboard report" gives. What is unknown is zero.
type Report struct {
	Name     string    `json:"name"`
	Start    time.Time `json:"start"`
	Seconds  float64   `json:"seconds"`
	Budget   Budget    `json:"budget"`
	EnergyWh float64   `json:"energy_wh,omitzero"`
	Steps    Steps     `json:"steps,omitzero"`
	Causes   []Cause   `json:"causes"`   // the costliest first
	Findings []Finding `json:"findings"` // the most urgent first, and then the costliest
	// TooLittleWork says that an empty list of findings proves nothing.
	TooLittleWork bool `json:"too_little_work,omitempty"`
	// LoadOnly says that there were no power readings, so that waiting counts as working.
	LoadOnly bool `json:"load_only,omitempty"`

	text string
}

// String gives the report as "gpuboard report" prints it into a log.
func (r Report) String() string { return r.text }

// A Budget gives every second of every GPU to one part. The parts add up to GPUSeconds.
type Budget struct {
	GPUSeconds float64 `json:"gpu_seconds"`
	Working    float64 `json:"working"` // computing: load times time, outside the other parts
	Gaps       float64 `json:"gaps"`    // in training, between kernels
	Waiting    float64 `json:"waiting"` // at full load without work, as when spinning for a peer
	Paused     float64 `json:"paused"`  // idle for 10 s or more between stretches of work
	Startup    float64 `json:"startup"` // before training began
	Tail       float64 `json:"tail"`    // after the last work
	Unused     float64 `json:"unused"`  // of a GPU that never trained
	Unknown    float64 `json:"unknown"` // without a reading
}

// Steps sums up what [GpuMonitor.SetStep] was told.
type Steps struct {
	First              int64   `json:"first"`
	Last               int64   `json:"last"`
	SecondsPerStep     float64 `json:"seconds_per_step,omitzero"`      // the median
	MeanSecondsPerStep float64 `json:"mean_seconds_per_step,omitzero"` // pauses included
	JoulesPerStep      float64 `json:"joules_per_step,omitzero"`
}

// A Cause is a phase, as of [GpuMonitor.SetPhase], and an estimate of the GPU time that it lost.
type Cause struct {
	Phase      string  `json:"phase"`
	GPUSeconds float64 `json:"gpu_seconds"`
}

// A Finding is one cause of lost GPU time, or one risk.
type Finding struct {
	Kind           string    `json:"kind"` // such as [KindStarved] or [KindHung]
	GPUs           []int     `json:"gpus"`
	Start          time.Time `json:"start"`
	LostGPUSeconds float64   `json:"lost_gpu_seconds,omitzero"`
	Message        string    `json:"message"` // the evidence, and what to try; its wording may change
}

// Report reports on the samples so far. It may be called at any time, and after Stop.
// It reads no file. Before the first sample it is zero.
func (m *GpuMonitor) Report() Report {
	rec := m.recording.Load()
	if rec == nil {
		return Report{}
	}
	return recording.Tell(rec, func(all analysis.Report) Report {
		if len(all.Jobs) == 0 {
			return Report{}
		}
		return newReport(all.Jobs[0])
	})
}

// Load reports on each job that was recorded or imported under a logdir, with the one that lost
// most first. If a file is damaged it returns an error, and the reports on what could be read.
func Load(logdir string) (reports []Report, err error) {
	var damage []error
	all, err := recording.Load(logdir, func(err error) {
		if !errors.Is(err, io.ErrUnexpectedEOF) { // as a file that is being written may end
			damage = append(damage, err)
		}
	}, nil)
	for _, j := range all.Jobs {
		reports = append(reports, newReport(j))
	}
	return reports, errors.Join(append(damage, err)...)
}

func newReport(j analysis.Job) Report {
	b := j.Budget
	r := Report{
		Name: j.Name, Start: j.Start, Seconds: float64(j.Seconds), EnergyWh: known(j.EnergyWh),
		Budget: Budget{
			b.Total(), b[budget.Working], b[budget.Gaps], b[budget.Waiting], b[budget.Paused],
			b[budget.Startup], b[budget.Tail], b[budget.Unused], b[budget.Unknown],
		},
		Causes: causesOf(j.Causes), Findings: []Finding{}, TooLittleWork: true, text: render.Text(j.Report(), render.Style{}),
	}
	for _, run := range j.Summaries() {
		r.TooLittleWork = r.TooLittleWork && (run.TooLittleWork || run.TooShort)
		r.LoadOnly = r.LoadOnly || run.LoadOnly
	}
	if s := j.Steps; s != nil {
		r.Steps = Steps{s.First, s.Last, known(s.SecondsPerStep), known(s.MeanSecondsPerStep), known(s.JoulesPerStep)}
	}
	for _, f := range j.Findings {
		r.Findings = append(r.Findings, newFinding(f))
	}
	return r
}

func newFinding(f analysis.Finding) Finding {
	return Finding{f.Kind, f.GPUs, f.Start, known(f.LostSeconds), render.Message(f)}
}

func causesOf(all []cause.Cause) []Cause {
	causes := []Cause{}
	for _, c := range all {
		causes = append(causes, Cause{c.Phase, c.Seconds})
	}
	return causes
}

func known(n analysis.Number) float64 {
	if n.IsZero() {
		return 0
	}
	return float64(n)
}
