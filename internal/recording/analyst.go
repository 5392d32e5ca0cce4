package recording

import (
	"errors"
	"fmt"
	"slices"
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

	mu        sync.Mutex
	queued    sync.Cond
	queue     []task
	isWorking bool
	// While a recording goes on, the goroutine waits for the next task: a new one for each
	// sample would have to grow its stack again. Afterwards it ends with the queue.
	waits bool
	err   error
}

type task struct {
	do   func(*analysis.Run)
	done chan struct{}
}

func newAnalyst(run *analysis.Run, inline bool) *analyst {
	a := &analyst{run: run, inline: inline, broken: make(chan struct{}), waits: !inline}
	a.queued.L = &a.mu
	return a
}

// start queues a task, and returns a channel that is closed once that is over.
func (a *analyst) start(do func(*analysis.Run)) <-chan struct{} {
	a.mu.Lock()
	if len(a.queue) == maxBacklog {
		a.failLocked(errStuck)
	}
	if a.err != nil {
		a.mu.Unlock()
		return a.broken
	}
	t, wasWorking := task{do, make(chan struct{})}, a.isWorking
	a.queue, a.isWorking = append(a.queue, t), true
	a.mu.Unlock()

	switch {
	case wasWorking:
		a.queued.Signal()
	case a.inline:
		a.work()
	default:
		go a.work()
	}
	return t.done
}

// release lets the goroutine end whenever it has nothing to do.
func (a *analyst) release() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.waits = false
	a.queued.Signal()
}

func (a *analyst) work() {
	for t, ok := a.next(); ok; t, ok = a.next() {
		a.perform(t)
	}
}

func (a *analyst) next() (t task, ok bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for len(a.queue) == 0 && a.waits {
		a.queued.Wait()
	}
	if len(a.queue) == 0 {
		a.isWorking = false
		return task{}, false
	}
	t = a.queue[0]
	a.queue = slices.Delete(a.queue, 0, 1)
	return t, true
}

func (a *analyst) perform(t task) {
	defer close(t.done)
	defer func() {
		if bug := recover(); bug != nil {
			a.mu.Lock()
			defer a.mu.Unlock()
			a.failLocked(fmt.Errorf("%v", bug))
		}
	}()
	if a.failure() == nil {
		t.do(a.run)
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
