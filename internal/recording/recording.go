// Package recording is the one place where a recording is assembled: it makes
// each snapshot into a frame, and analyses that. Live monitors, import and demo
// all go through it, and [Load] feeds the same analysis from disk.
package recording

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/gpuboard/gpuboard/internal/analysis"
	"github.com/gpuboard/gpuboard/internal/frame"
	"github.com/gpuboard/gpuboard/internal/render"
	"github.com/gpuboard/gpuboard/internal/render/picture"
	"github.com/gpuboard/gpuboard/metric"
)

// The picture in TensorBoard is renewed when a live recording has
// grown by a quarter, within these bounds. That takes under 1 MB a day.
const renewShare, renewAtLeast, renewAtMost = 4, 30 * time.Second, 30 * time.Minute

// A Recording makes the frames of one recording. It does no I/O, so its report
// is whole whatever happens to the disk. It is safe for concurrent use.
type Recording struct {
	mu             sync.Mutex
	builder        *frame.Builder
	run            *analysis.Run
	isLive         bool
	began, renewAt time.Time

	// These go with the next frame.
	trainer  *frame.Trainer
	signs    frame.Signs
	activity frame.Activity
	stacks   []frame.Stack
}

// New returns a Recording whose steps are those that the axis is told of. The
// name is that of its run in TensorBoard.
func New(name string, start frame.Start, axis *frame.Axis) *Recording {
	return &Recording{builder: frame.NewBuilder(start, axis), run: analysis.NewRun(name, 1), isLive: start.Interval > 0}
}

// Sample returns the frame for a snapshot, which it refers to.
func (r *Recording) Sample(s *metric.Snapshot) *frame.Frame {
	r.mu.Lock()
	defer r.mu.Unlock()
	wasHung := r.run.Status().Hung
	f := r.analyse(r.builder.Sample(s))
	status := r.run.Status()
	r.builder.Finish(f, status.WorkingPercent)
	if s.Detail {
		f.Losses = r.run.Losses()
	}
	if status.Hung != wasHung {
		f.Events = append(slices.Clip(f.Events), r.hangEvent(status))
	}
	if r.isLive && f.IsSample() && (r.isRenewalDue(f.Time) || status.Hung != wasHung) {
		f.Picture = picture.PNG(analysis.New(r.run))
	}
	return f
}

func (r *Recording) isRenewalDue(now time.Time) bool {
	if now.Before(r.renewAt) {
		return false
	}
	r.began = cmp.Or(r.began, now)
	r.renewAt = now.Add(min(max(now.Sub(r.began)/renewShare, renewAtLeast), renewAtMost))
	return now != r.began
}

// hangEvent tells that the job is hung, or that it has moved again.
func (r *Recording) hangEvent(status analysis.Status) metric.Event {
	if !status.Hung {
		return metric.Event{Kind: metric.EventJobHung, Message: render.Recovered(status.HungFor), Ended: true}
	}
	findings := analysis.New(r.run).Findings
	hung := slices.IndexFunc(findings, func(f analysis.Finding) bool { return f.Kind == analysis.Hung })
	return metric.Event{Kind: metric.EventJobHung, Message: render.Message(findings[hung])}
}

// End returns the frame that closes the recording, with the report in it.
func (r *Recording) End(outcome frame.Outcome) *frame.Frame {
	r.mu.Lock()
	defer r.mu.Unlock()
	f := r.analyse(r.builder.End(outcome))
	if r.run.HasData() {
		if f.Losses = r.run.Losses(); len(f.Losses) > 0 {
			f.Tick++ // the last sample may have points on these charts too
		}
		report := analysis.New(r.run)
		f.Report, f.Picture = render.Markdown(report), picture.PNG(report)
	}
	return f
}

func (r *Recording) analyse(f *frame.Frame) *frame.Frame {
	f.Trainer, f.Stacks, r.trainer, r.stacks = r.trainer, r.stacks, nil, nil
	if f.IsSample() {
		f.Signs, r.signs = r.signs, frame.Signs{}
		f.Activity, r.activity = r.activity, frame.Activity{}
	}
	r.run.Add(f)
	return f
}

// SetTrainer says where the steps come from.
func (r *Recording) SetTrainer(t frame.Trainer) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.trainer = &t
}

// Observe adds what the job's processes have shown to the next sample.
func (r *Recording) Observe(s frame.Signs) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.signs.Merge(s)
}

// ObserveActivity adds what the job's threads and children have done to the next sample.
func (r *Recording) ObserveActivity(a frame.Activity) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.activity.Merge(a)
}

// SaveStacks puts the ranks' whole stacks into the next frame.
func (r *Recording) SaveStacks(stacks []frame.Stack) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.stacks = stacks
}

// Status says how the job stands at the latest sample.
func (r *Recording) Status() analysis.Status {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.run.Status()
}

// Rename gives the run the name that it got on disk.
func (r *Recording) Rename(name string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.run.Name = name
}

// Report reports on the frames so far. Before the first sample it has no run.
func (r *Recording) Report() analysis.Report {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.run.HasData() {
		return analysis.New()
	}
	report := analysis.New(r.run)
	report.Runs[0].Timeline = report.Runs[0].Timeline.Clone()
	return report
}

// Urgent returns the findings that should wake someone. It costs as much as a report.
func (r *Recording) Urgent() []analysis.Finding {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.run.HasData() {
		return nil
	}
	return slices.DeleteFunc(analysis.New(r.run).Findings, func(f analysis.Finding) bool { return !f.IsUrgent() })
}

// Progress says what the job has done so far.
func (r *Recording) Progress() analysis.Progress {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.run.Progress()
}
