package amd

import (
	"errors"
	"slices"
	"sync/atomic"
	"time"
)

// How long a batch of tasks may take. Together these stay well below the time
// after which a monitor calls the whole driver hung.
const (
	serialTimeout   = 150 * time.Millisecond // while one goroutine does them all
	parallelTimeout = 450 * time.Millisecond // once each has its own
)

var errHung = errors.New("it does not answer")

// A task is a read that may never return, since it waits for the card's
// firmware. A task that is stuck holds one thread, and is not started again.
type task struct {
	work    func()
	running atomic.Bool
	// late says that the last batch went on without the task. What work writes
	// must then not be touched.
	late bool
}

// A batch runs tasks so that one that hangs holds up no other.
type batch struct {
	tasks []*task
	stuck []*task // those that were late, until they are seen to have ended
}

func (b *batch) add(t *task) {
	t.late = t.running.Load()
	if !t.late {
		b.tasks = append(b.tasks, t)
	}
}

// run returns when the tasks that were added have ended or are marked as late.
func (b *batch) run() {
	tasks := b.tasks
	if len(tasks) == 0 {
		return
	}
	b.tasks = make([]*task, 0, len(tasks))
	for _, t := range tasks {
		t.running.Store(true)
	}
	var started, ended atomic.Int64
	done := make(chan struct{})
	worker := func() {
		for i := started.Add(1); i <= int64(len(tasks)); i = started.Add(1) {
			tasks[i-1].work()
			tasks[i-1].running.Store(false)
			if ended.Add(1) == int64(len(tasks)) {
				close(done)
			}
		}
	}
	go worker()
	if closedWithin(done, serialTimeout) {
		return
	}
	for range int64(len(tasks)) - started.Load() {
		go worker()
	}
	closedWithin(done, parallelTimeout)
	b.forgetEnded()
	for _, t := range tasks {
		t.late = t.running.Load()
		if t.late {
			b.stuck = append(b.stuck, t)
		}
	}
}

// anyStuck reports whether a task of an earlier batch is still running.
func (b *batch) anyStuck() bool {
	b.forgetEnded()
	return len(b.stuck) > 0
}

func (b *batch) forgetEnded() {
	b.stuck = slices.DeleteFunc(b.stuck, func(t *task) bool { return !t.running.Load() })
}

func closedWithin(done <-chan struct{}, limit time.Duration) bool {
	timer := time.NewTimer(limit)
	defer timer.Stop()
	select {
	case <-done:
		return true
	case <-timer.C:
		return false
	}
}
