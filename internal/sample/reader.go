package sample

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/gpuboard/gpuboard/internal/gpu"
	"github.com/gpuboard/gpuboard/metric"
)

// How long a reading may make no progress before it counts as hung. A caller's
// source reports none, and may need seconds for its first reading.
const (
	firstTimeout  = 10 * time.Second
	minTimeout    = 2 * time.Second
	maxTimeout    = 30 * time.Second
	timeoutFactor = 3 // times as long as the reading before
)

var (
	errPanic   = errors.New("panicked")
	errBlocked = errors.New("the source blocked: a reading did not come in time")
)

// A reading is the outcome of one tick.
type reading struct {
	snapshot metric.Snapshot
	err      error
	at       time.Time
	detail   bool
	pending  bool // the source has not answered yet, so nothing is known of the GPUs
}

// A readerState says what the source is doing.
type readerState int

const (
	idle   readerState = iota
	asked              // a reading is under way
	behind             // that reading was still under way at a later tick
)

// A reader makes the calls to the source, on one goroutine. No driver call can
// be cancelled, so one that hangs holds that goroutine and its thread, and no more.
// Every method but run belongs to the loop.
type reader struct {
	requests, results chan reading
	done              chan struct{}

	state      readerState
	progress   *gpu.Progress          // of the latest request
	request    reading                // the latest
	timeout    map[bool]time.Duration // for detail readings, and for the others
	detailTook time.Duration          // the last detail reading that came in time
	answered   bool                   // at least once
	fault      error                  // the first panic or hang
}

func newReader() *reader {
	return &reader{
		requests: make(chan reading, 1), results: make(chan reading, 1), done: make(chan struct{}),
		progress: new(gpu.Progress), timeout: map[bool]time.Duration{true: firstTimeout, false: firstTimeout},
	}
}

func (r *reader) run(ctx context.Context, source Source) {
	defer close(r.done)
	if source.Close != nil {
		defer source.Close()
	}
	for request := range r.requests {
		request.err = catchPanic("the source", func() (err error) {
			request.snapshot, err = source.Read(ctx, gpu.Request{Quick: !request.detail, Progress: r.progress})
			return err
		})
		r.results <- request
	}
}

// catchPanic turns a panic in a caller's code into an error.
func catchPanic(name string, f func() error) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("%s %w: %v", name, errPanic, p)
		}
	}()
	if err = f(); err != nil {
		_ = err.Error() // a nil pointer in an error panics here, and not later
	}
	return err
}

// ask starts a reading, and reports false if one is still under way.
func (r *reader) ask(now time.Time, detail bool) bool {
	if r.state != idle {
		r.state = behind
		return false
	}
	r.state, r.request = asked, reading{at: now, detail: detail}
	r.progress.Begin(now)
	r.requests <- r.request
	return true
}

// overdue reports whether the reading under way counts as hung.
func (r *reader) overdue(now time.Time) bool {
	return r.progress.Stall(now) > r.timeout[r.request.detail]
}

// finish takes a result. A source that is always slow gets a longer timeout, which
// halves with each reading once it has become quick.
func (r *reader) finish(result reading) reading {
	now := time.Now()
	took := now.Sub(r.request.at)
	if errors.Is(result.err, errPanic) {
		r.fault = cmp.Or(r.fault, result.err)
	}
	if r.state == behind {
		result.at = now // keep the samples in order
	}
	if r.state == behind && r.overdue(now) {
		result.err, r.fault = errHung, cmp.Or(r.fault, errBlocked)
	} else if result.detail {
		r.detailTook = took
	}
	r.state, r.answered = idle, true
	r.timeout[result.detail] = min(max(timeoutFactor*took, r.timeout[result.detail]/2, minTimeout), maxTimeout)
	return result
}

// stop tells the goroutine to end, and returns the source's first fault. It is
// no fault to cut short a source that is only as slow as it always was.
func (r *reader) stop() error {
	close(r.requests)
	if r.state != idle && time.Since(r.request.at) > timeoutFactor*r.detailTook {
		return cmp.Or(r.fault, errBlocked)
	}
	return r.fault
}
