package recording

import (
	"errors"
	"fmt"
	"sync"

	"github.com/gpuboard/gpuboard/internal/analysis"
)

// maxBacklog is how many tasks may wait before the analysis is taken as stuck.
const maxBacklog = 1000

var errStuck = errors.New("it does not answer")

// An analyst runs tasks on a Run, one after another, and off its callers' goroutines.
// After a panic it runs no more: a bug in the analysis must not end a program that trains.
type analyst struct {
	run    *analysis.Run
	inline bool          // tasks run on the caller's goroutine, as suits a log that is imported
	broken chan struct{} // closed once err is set

	mu      sync.Mutex
	last    chan struct{} // closed once the latest task is over
	backlog int
	err     error
}

func newAnalyst(run *analysis.Run, inline bool) *analyst {
	a := &analyst{run: run, inline: inline, broken: make(chan struct{}), last: make(chan struct{})}
	close(a.last)
	return a
}

// start queues a task, and returns a channel that is closed once that is over.
func (a *analyst) start(task func(*analysis.Run)) <-chan struct{} {
	a.mu.Lock()
	if a.backlog == maxBacklog {
		a.failLocked(errStuck)
	}
	if a.err != nil {
		a.mu.Unlock()
		return a.broken
	}
	previous, done := a.last, make(chan struct{})
	a.last = done
	a.backlog++
	a.mu.Unlock()

	if a.inline {
		a.perform(task, previous, done)
	} else {
		go a.perform(task, previous, done)
	}
	return done
}

func (a *analyst) perform(task func(*analysis.Run), previous <-chan struct{}, done chan<- struct{}) {
	defer close(done)
	defer func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.backlog--
		if bug := recover(); bug != nil {
			a.failLocked(fmt.Errorf("%v", bug))
		}
	}()
	<-previous
	if a.failure() == nil {
		task(a.run)
	}
}

func (a *analyst) failLocked(err error) {
	if a.err == nil {
		a.err = err
		close(a.broken)
	}
}

// failure returns why the analysis has stopped, or nil.
func (a *analyst) failure() error {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.err
}

// ask waits for the answer to a question, which is the fallback if the analysis has stopped.
func ask[T any](a *analyst, fallback T, question func(*analysis.Run) T) T {
	answer := make(chan T, 1)
	select {
	case <-a.start(func(run *analysis.Run) { answer <- question(run) }):
	case <-a.broken:
	}
	select {
	case value := <-answer:
		return value
	default:
		return fallback
	}
}
