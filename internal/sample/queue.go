package sample

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/gpuboard/gpuboard/internal/frame"
	"github.com/gpuboard/gpuboard/metric"
)

const (
	queueLength  = 512
	writeTimeout = 5 * time.Second // after which a write counts as blocked
)

var errWriteBlocked = errors.New("is blocked: a write does not return")

// A Receiver takes every frame, in order, on a goroutine of its own.
type Receiver struct {
	Name  string // for messages
	Write func(context.Context, *frame.Frame) error
	Close func() error // may be nil
}

// A queue feeds one receiver, so that it can harm no other.
type queue struct {
	Receiver
	frames chan *frame.Frame
	done   chan struct{}
	ended  chan struct{} // closed once the frame with the outcome has been written

	unsent  *frame.Frame // what the dropped frames leave for the next that fits
	dropped int

	mu          sync.Mutex
	writing     time.Time // when the write in progress began
	first, last error
	unreported  error // so that a failure between two calls of trouble is not missed
}

func newQueue(r Receiver) *queue {
	return &queue{Receiver: r, frames: make(chan *frame.Frame, queueLength), done: make(chan struct{}), ended: make(chan struct{})}
}

func (q *queue) run(ctx context.Context) {
	defer close(q.done)
	for f := range q.frames {
		if ctx.Err() == nil {
			q.call(func() error { return q.Write(ctx, f) })
		}
		if f.End != nil {
			close(q.ended)
		}
	}
	if q.Close != nil {
		q.call(q.Close)
	}
}

func (q *queue) call(f func() error) {
	q.mu.Lock()
	q.writing = time.Now()
	q.mu.Unlock()
	err := catchPanic(q.Name, f)
	q.mu.Lock()
	defer q.mu.Unlock()
	q.writing, q.last = time.Time{}, err
	q.first, q.unreported = cmp.Or(q.first, err), cmp.Or(q.unreported, err)
}

func (q *queue) offer(f *frame.Frame) {
	if q.unsent != nil {
		f = f.After(q.unsent)
	}
	select {
	case q.frames <- f:
		q.unsent = nil
	default:
		q.unsent = f
		q.dropped++
	}
}

// trouble returns what is wrong with the receiver now, or has been since the last call.
func (q *queue) trouble(now time.Time) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	isStuck := !q.writing.IsZero() && now.Sub(q.writing) > writeTimeout
	if isStuck || len(q.frames) == queueLength {
		return q.blocked()
	}
	err := cmp.Or(q.unreported, q.last)
	q.unreported = nil
	return err
}

func (q *queue) blocked() error { return fmt.Errorf("%s %w", q.Name, errWriteBlocked) }

// flush waits, up to a limit, until the receiver has the outcome.
func (q *queue) flush(limit time.Duration) {
	select {
	case <-q.ended:
	case <-time.After(limit):
	}
}

// wait lets the receiver finish until ctx ends. It returns the first failure, and
// why the receiver lacks some frames in the end.
func (q *queue) wait(ctx context.Context) (first, incomplete error) {
	var late error
	select {
	case <-q.done:
	case <-ctx.Done():
		select {
		case <-q.done:
		default:
			late = q.blocked()
		}
	}
	if late == nil && q.dropped > 0 {
		late = fmt.Errorf("%s was blocked, and missed %d samples", q.Name, q.dropped)
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	return cmp.Or(q.first, late), cmp.Or(late, q.last)
}

// logEvents tells the Logger of a frame's events. It has a queue of its own, so
// that a Logger that blocks, as on a full pipe, holds up nothing else.
func (l *Loop) logEvents(ctx context.Context, f *frame.Frame) error {
	for _, e := range f.Events {
		level, attrs := slog.LevelWarn, []slog.Attr{slog.String("kind", string(e.Kind))}
		if e.Ended {
			attrs = append(attrs, slog.Bool("ended", true))
		}
		if e.Ended || e.Kind == metric.EventNote {
			level = slog.LevelInfo
		}
		l.Logger.LogAttrs(ctx, level, e.Message, attrs...)
	}
	return nil
}
