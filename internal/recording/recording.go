// Package recording is the one place where a recording is assembled: it makes
// each snapshot into a frame, and has that analysed. Live monitors, import and demo
// all go through it, and [Load] feeds the same analysis from disk.
package recording

import (
	"cmp"
	"fmt"
	"math"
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

// verdictLimit is how long a sample waits for its working percent, which takes microseconds.
const verdictLimit = 500 * time.Millisecond

// A Recording makes the frames of one recording. It does no I/O, so its report is whole
// whatever happens to the disk. Its methods are safe for concurrent use, but Sample, End
// and Closing must be called one after another.
type Recording struct {
	builder  *frame.Builder
	analyst  *analyst
	interval time.Duration // zero for a log that is imported

	began, renewAt time.Time
	wasLate        bool // the latest verdict
	verdictTimer   *time.Timer
	hasLosses      bool
	failureTold    bool
	end            *frame.Frame

	mu     sync.Mutex
	status analysis.Status
	next   additions
}

// additions go with the next frame.
type additions struct {
	trainer  *frame.Trainer
	signs    frame.Signs
	activity frame.Activity
	stacks   []frame.Stack

	// These are what the analysis offers.
	events  []metric.Event
	losses  []frame.Loss
	picture []byte
}

// New returns a Recording, which holds a goroutine until End. Its steps are those that
// the axis is told of. The name is that of its run in TensorBoard.
func New(name string, start frame.Start, axis *frame.Axis) *Recording {
	inline := start.Interval == 0 || start.Simulated
	return &Recording{
		builder: frame.NewBuilder(start, axis), analyst: newAnalyst(analysis.NewRun(name, 1), inline), interval: start.Interval,
		verdictTimer: time.NewTimer(verdictLimit), status: unknownStatus,
	}
}

var unknownStatus = analysis.Status{WorkingPercent: math.NaN()}

// Sample returns the frame for a snapshot, which it refers to.
func (r *Recording) Sample(s *metric.Snapshot) *frame.Frame {
	f := r.builder.Sample(s)
	r.addObservations(f)
	own, isDetail := *f, s.Detail // the analysis may still read these when f has changed
	working := math.NaN()
	if r.await(r.analyst.start(func(run *analysis.Run) { r.analyse(run, &own, isDetail) })) {
		working = r.Status().WorkingPercent
	}
	r.builder.Finish(f, working)
	if r.interval > 0 && f.IsSample() && r.isRenewalDue(f.Time) {
		r.analyst.start(r.draw)
	}
	r.addOffers(f)
	return f
}

// await reports whether a verdict came in time. After one that did not, it waits too
// briefly to hold up the next sample.
func (r *Recording) await(verdict <-chan struct{}) bool {
	limit := verdictLimit
	if r.wasLate {
		limit = min(limit, r.interval/2)
	}
	r.verdictTimer.Reset(limit)
	defer r.verdictTimer.Stop()
	select {
	case <-verdict:
		r.wasLate = false
	case <-r.verdictTimer.C:
		r.wasLate = true
	}
	return !r.wasLate
}

// analyse is the analyst's task for a sample.
func (r *Recording) analyse(run *analysis.Run, f *frame.Frame, isDetail bool) {
	wasHung := run.Status().IsHung()
	run.Add(f)
	status := run.Status()
	var events []metric.Event
	if status.IsHung() != wasHung {
		events = hangEvents(run)
		r.draw(run)
	}
	var losses []frame.Loss
	if isDetail {
		losses = run.Losses()
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.status, r.next.events, r.next.losses = status, append(r.next.events, events...), losses
}

// hangEvents tell that the job is hung, or that it has moved again.
func hangEvents(run *analysis.Run) (events []metric.Event) {
	if status := run.Status(); !status.IsHung() {
		return []metric.Event{{Kind: metric.EventJobHung, Message: render.Recovered(status.HungFor), Ended: true}}
	}
	for _, f := range analysis.New(run).Findings {
		if f.Kind == analysis.Hung {
			events = append(events, metric.Event{Kind: metric.EventJobHung, Message: render.Message(f)})
		}
	}
	return events
}

// draw is the analyst's task for the picture.
func (r *Recording) draw(run *analysis.Run) {
	if r.interval == 0 {
		return
	}
	png := picture.PNG(analysis.New(run))
	r.mu.Lock()
	defer r.mu.Unlock()
	r.next.picture = png
}

func (r *Recording) isRenewalDue(now time.Time) bool {
	if now.Before(r.renewAt) {
		return false
	}
	r.began = cmp.Or(r.began, now)
	r.renewAt = now.Add(min(max(now.Sub(r.began)/renewShare, renewAtLeast), renewAtMost))
	return now != r.began
}

func (r *Recording) addObservations(f *frame.Frame) {
	r.mu.Lock()
	defer r.mu.Unlock()
	n := &r.next
	f.Trainer, f.Stacks, n.trainer, n.stacks = n.trainer, n.stacks, nil, nil
	if f.IsSample() {
		f.Signs, f.Activity, n.signs, n.activity = n.signs, n.activity, frame.Signs{}, frame.Activity{}
	}
}

func (r *Recording) addOffers(f *frame.Frame) {
	r.mu.Lock()
	defer r.mu.Unlock()
	n := &r.next
	if err := r.analyst.failure(); err != nil && !r.failureTold {
		message := fmt.Sprintf("the live analysis has stopped through a bug in gpuboard, and the recording goes on: %v", err)
		n.events, r.failureTold = append(n.events, metric.Event{Kind: metric.EventWarning, Message: message}), true
	}
	f.Events, f.Losses, f.Picture = append(slices.Clip(f.Events), n.events...), n.losses, n.picture
	n.events, n.losses, n.picture = nil, nil, nil
	r.hasLosses = r.hasLosses || len(f.Losses) > 0
}

// End returns the frame that ends the recording, at once.
func (r *Recording) End(outcome frame.Outcome) *frame.Frame {
	f := r.builder.End(outcome)
	r.addObservations(f)
	if r.hasLosses {
		f.Tick++ // for the closing frame, since the last sample may have points on those charts too
	}
	r.end = f
	r.analyst.start(func(run *analysis.Run) { run.Add(f) })
	r.analyst.release()
	return f
}

// Closing returns the frame that follows End's, with the report and the picture.
func (r *Recording) Closing() *frame.Frame {
	f := frame.Frame{Time: r.end.Time, Tick: r.end.Tick}
	r.addOffers(&f)
	return new(ask(r.analyst, f, func(run *analysis.Run) frame.Frame {
		whole := f
		if run.HasData() {
			report := analysis.New(run)
			whole.Losses, whole.Report, whole.Picture = run.Losses(), render.Markdown(report), picture.PNG(report)
		}
		return whole
	}))
}

// SetTrainer says where the steps come from.
func (r *Recording) SetTrainer(t frame.Trainer) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.next.trainer = &t
}

// Observe adds what the job's processes have shown to the next sample.
func (r *Recording) Observe(s frame.Signs) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.next.signs.Merge(s)
}

// ObserveActivity adds what the job's threads and children have done to the next sample.
func (r *Recording) ObserveActivity(a frame.Activity) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.next.activity.Merge(a)
}

// SaveStacks puts the ranks' whole stacks into the next frame.
func (r *Recording) SaveStacks(stacks []frame.Stack) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.next.stacks = stacks
}
