package declared

import (
	"crypto/rand"
	"path/filepath"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/gpuboard/gpuboard/internal/job/ledger"
)

const (
	// maxStopped is how many stopped monitors are kept, so that they learn where their run has moved.
	maxStopped = 16
	// stepsPerPeriod bounds the steps that are passed on for each sample, which needs only the next.
	stepsPerPeriod = 16
	// fatalWithin is how soon an exception ends a job, if it does. A sweep catches one and goes on.
	fatalWithin = time.Minute
)

// A Config says which monitors a Watch follows, and who is told of them.
type Config struct {
	Covers func(Monitor) bool // whether the recording is that monitor's too
	Period time.Duration      // between two samples
	Step   func(at time.Time, step int64)
	Run    func() Run // the recording, whose Dir is empty while it has none
}

// A Watch follows the monitors of one job. It is safe for concurrent use.
type Watch struct {
	Config
	id string // of the Run

	mu        sync.Mutex
	monitors  []*followed
	counter   *followed // the one whose steps are taken
	lastStep  time.Time
	hasStacks bool // one has been read of a program that has a monitor
}

type followed struct {
	Monitor
	buffer  Buffer
	isOwn   bool
	stopped time.Time // zero while it runs
	serial  int64     // of the last step that was read
	told    Run
	phase   string // when it was last sampled without a stack
}

// NewWatch returns a Watch that follows nobody yet.
func NewWatch(c Config) *Watch { return &Watch{Config: c, id: rand.Text()} }

// AddOwn follows a monitor that this process serves, which takes no ledger. The caller closes the Buffer.
func (w *Watch) AddOwn(m Monitor, b Buffer) {
	w.mu.Lock()
	defer w.mu.Unlock()
	m.File = filepath.Base(b.Name())
	w.monitors = append(w.monitors, &followed{Monitor: m, buffer: b, isOwn: true})
}

// Search learns of the monitors that have started or stopped. Only one goroutine may call it.
func (w *Watch) Search(now time.Time) {
	announced := ledger.Read[Monitor](ledgerName)
	for _, m := range announced {
		if !w.follows(m) && w.Covers(m) {
			w.add(m)
		}
	}

	w.mu.Lock()
	defer w.mu.Unlock()
	stopped := 0
	for i, f := range slices.Backward(w.monitors) {
		if f.isOwn || slices.Contains(announced, f.Monitor) {
			continue
		}
		if f.stopped.IsZero() {
			f.stopped = now
		}
		stopped++
		if stopped > maxStopped {
			_ = f.buffer.Close()
			w.monitors = slices.Delete(w.monitors, i, i+1)
		}
	}
}

func (w *Watch) follows(m Monitor) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.ContainsFunc(w.monitors, func(f *followed) bool { return f.File == m.File })
}

func (w *Watch) add(m Monitor) {
	if buffer, err := m.open(); err == nil {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.monitors = append(w.monitors, &followed{Monitor: m, buffer: buffer})
	}
}

// Poll passes on the new steps, and tells the monitors where their recording is.
func (w *Watch) Poll() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.monitors) == 0 {
		return
	}
	run := w.Run()
	run.ID = w.id
	for _, f := range w.monitors {
		if len(run.Dir) > 0 && !reflect.DeepEqual(run, f.told) {
			f.buffer.setRun(run)
			f.told = run
		}
	}
	// Every rank may count the same steps, so one is followed for as long as it runs.
	if w.counter != nil {
		w.passSteps(w.counter)
		if w.counter.stopped.IsZero() {
			return
		}
		w.counter = nil
	}
	for _, f := range w.monitors {
		if w.passSteps(f) {
			w.counter = f
			return
		}
	}
}

// passSteps reports whether the monitor had new ones. Of a quick series it passes on a few:
// among them the last, and those on both sides of a pause or of a step back.
func (w *Watch) passSteps(f *followed) bool {
	gap := w.Period / stepsPerPeriod
	steps := f.buffer.stepsAfter(f.serial)
	if len(steps) > 0 {
		f.serial = steps[len(steps)-1].serial
	}
	if f != w.counter { // its predecessor has covered that time
		steps = slices.DeleteFunc(steps, func(s step) bool { return s.time.Before(w.lastStep) })
	}
	isBreak := func(before, after step) bool { return after.step < before.step || after.time.Sub(before.time) >= gap }
	for i, s := range steps {
		isFirst, isLast := i == 0 && f != w.counter, i == len(steps)-1
		bordersBreak := !isLast && isBreak(s, steps[i+1]) || i > 0 && isBreak(steps[i-1], s)
		if isFirst || isLast || bordersBreak || s.time.Sub(w.lastStep) >= gap {
			w.Step(s.time, s.step)
			w.lastStep = s.time
		}
	}
	return len(steps) > 0
}

// Exceptions returns those that may have ended the job, if it has just failed. That of
// this process's own monitor comes first.
func (w *Watch) Exceptions(now time.Time) (found []Exception) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, f := range w.monitors {
		if e, ok := f.buffer.Exception(); ok && (f.stopped.IsZero() || now.Sub(f.stopped) < fatalWithin) {
			if slices.ContainsFunc(w.monitors, func(other *followed) bool { return other.Rank != f.Rank }) {
				e.Rank = new(f.Rank)
			}
			found = append(found, e)
		}
	}
	return found
}

// Close lets go of the other processes' monitors.
func (w *Watch) Close() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, f := range w.monitors {
		if !f.isOwn {
			_ = f.buffer.Close()
		}
	}
	w.monitors, w.counter = nil, nil
}
