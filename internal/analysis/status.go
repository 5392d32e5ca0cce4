package analysis

import (
	"math"
	"slices"
	"time"

	"github.com/gpuboard/gpuboard/internal/analysis/budget"
	"github.com/gpuboard/gpuboard/internal/analysis/cause"
	"github.com/gpuboard/gpuboard/internal/analysis/life"
	"github.com/gpuboard/gpuboard/internal/frame"
	"github.com/gpuboard/gpuboard/internal/stats"
)

// healthyLoad is the working percent from which little is left to explain.
const healthyLoad = 85

// A Status is how a run stands at its latest sample.
type Status struct {
	// WorkingPercent is the mean load of the covered GPUs, as far as it was work. It may be NaN.
	WorkingPercent float64
	Losing         bool // enough GPU time is being lost that its cause is worth a closer look
	Life           life.Status
	HungFor        float64 // seconds, in the latest hang
}

// IsHung reports whether the job is.
func (s Status) IsHung() bool { return s.Life.State == life.Hung }

// IsStill reports whether no GPU works in a job that has trained, so that it may be hung.
func (s Status) IsStill() bool { return s.IsHung() || s.Life.State == life.Stalled }

// Status is cheap, unlike a report.
func (r *Run) Status() Status { return r.status }

var lifeStates = [...]life.GPUState{budget.Unread: life.Unknown, budget.Works: life.Works, budget.Idles: life.Idles, budget.Spins: life.Spins}

// watch passes the first verdicts on the latest sample to those who cannot wait for hindsight.
func (r *Run) watch(f *frame.Frame) {
	lived := life.Sample{At: r.seconds, GPUs: r.buffers.life[:0], Trained: r.budget.HasTrained(), Sightings: f.Signs.Sightings, Activity: f.Activity}
	lost := cause.Sample{GPUs: r.buffers.cause[:0], Begun: r.budget.HasBegun(), Sightings: f.Signs.Sightings}
	var working stats.Mean
	isLosing := false
	for _, g := range r.devices {
		m := &g.moment
		if !g.inBudget.Covered || m.State == budget.Unread {
			continue
		}
		working.Add(m.Work)
		lived.Covers = m.Seconds
		lived.GPUs = append(lived.GPUs, life.GPU{
			ID: g.ID, State: lifeStates[m.State], Load: m.Load, MemoryBusy: m.MemoryBusy, PowerShare: m.PowerW / g.PowerLimitW,
			HasWorked: m.HasWorked, Freed: m.IsReleased, LowPower: m.IsCool,
		})
		isTheJobs := m.HasWorked || r.jobKnown // or else it is just a GPU of the machine
		isLosing = isLosing || m.Work < healthyLoad && (isTheJobs || !lost.Begun)
		if isTheJobs {
			lost.GPUs = append(lost.GPUs, cause.GPU{Index: g.ID.GPU, Lost: m.Lost(), Spun: m.Spun(), Idle: m.State == budget.Idles, Spins: m.State == budget.Spins})
		}
	}
	r.buffers.life, r.buffers.cause = lived.GPUs, lost.GPUs
	r.life.Add(lived)
	if len(lived.GPUs) > 0 {
		lost.Span = Span{From: r.seconds - lived.Covers, To: r.seconds}
		r.causes.Add(lost)
		r.status.Losing = isLosing
	}

	r.status.WorkingPercent, r.status.Life = working.Value(), r.life.Status()
	if h, ok := r.life.Hang(); ok {
		r.status.HungFor = h.Seconds()
	}
}

// Urgent returns the findings that should wake someone, as the run stands. It applies all the rules.
func (r *Run) Urgent() []Finding {
	if !r.HasData() {
		return nil
	}
	findings := groupJobs([]*runReport{newRunReport(r, time.Time{})})[0].judge()
	return slices.DeleteFunc(findings, func(f Finding) bool { return !f.IsUrgent })
}

// Stall describes a job that is starting or stalled, as it stands.
func (r *Run) Stall() Finding {
	s := r.life.Stall()
	f := Finding{Kind: Stall, Run: r.Name, GPUs: []int{}, Start: r.time(s.From), During: s.Span, LostSeconds: Number(math.NaN()), Evidence: s, Undated: r.start.Undated}
	for _, g := range r.sortedDevices() {
		if g.inBudget.Covered {
			f.GPUs, f.Subject = append(f.GPUs, g.ID.GPU), append(f.Subject, g.ID)
		}
	}
	return f
}

// Progress is what a job that goes on has done so far.
type Progress struct {
	// Budget takes idleness at its end as a pause or as start-up. A later sample can
	// move time from one part to another.
	Budget budget.Budget
	Losses []frame.Loss
	Life   life.Status

	HasSteps       bool
	Step           int64
	SecondsPerStep float64 // of late; NaN until there are two steps
}

// Progress is cheaper than a report.
func (r *Run) Progress() Progress {
	p := Progress{
		Budget: r.budget.SoFar(), Losses: r.Losses(), Life: r.status.Life,
		HasSteps: r.steps.marks > 0, Step: r.steps.last, SecondsPerStep: math.NaN(),
	}
	if n := len(r.steps.intervals); n > 0 {
		p.SecondsPerStep = r.steps.intervals[n-1].PerStep()
	}
	return p
}

// Losses returns the GPU time that each phase has lost so far, which only ever grows.
func (r *Run) Losses() []frame.Loss { return r.causes.ByPhase() }
