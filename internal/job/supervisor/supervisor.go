// Package supervisor keeps the job apart from everything that can crash.
//
// The supervisor is the process that the user started. It is the job's parent,
// passes on its signals, adopts its orphans and exits with its status. It never
// loads a driver. That is left to the helper, a second copy of the program, which
// waits for GPUs and records. The helper asks the supervisor for what only a parent
// can know or do; requests.go lists that.
package supervisor

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gpuboard/gpuboard/internal/frame"
	"github.com/gpuboard/gpuboard/internal/host"
	"github.com/gpuboard/gpuboard/internal/job/launch"
	"github.com/gpuboard/gpuboard/internal/trainer/output"
	"github.com/gpuboard/gpuboard/internal/trainer/pystack"
)

// closeLimit is the one deadline of the shutdown: how long the helper has to finish, from
// the job's end. It is there for a helper that is stuck, so the time that one computes or
// waits for a CPU does not count.
var closeLimit = 2900 * time.Millisecond

const (
	// busyLimit ends the wait for a helper that never stops computing.
	busyLimit, closePoll = 20 * time.Second, 50 * time.Millisecond
	// lastWarningLimit is how long a full stderr may then hold up the exit.
	lastWarningLimit = 50 * time.Millisecond
	// spareThreads covers the calls in which the supervisor can block at one time.
	spareThreads = 6
)

// ErrUnfinished is wrapped by the warning that no helper has ended the recording.
var ErrUnfinished = errors.New("the recording may lack its end")

// A Gate says what the command's start waits for.
type Gate int

const (
	// NoGate starts the command first, and the helper after it.
	NoGate Gate = iota
	// SoftGate waits until the helper asks for the start, refuses it, or crashes.
	SoftGate
	// HardGate starts the command only if the helper asks for that.
	HardGate
)

// A Config says what to supervise.
type Config struct {
	Command    []string
	HelperArgs []string // what [Connect] returns in the helper
	Gate       Gate
	Records    bool        // the helper is needed until the job ends, and is restarted
	Warn       func(error) // it may block; it is needed only with Records
}

// A Refusal means that the helper has ruled out the start, and has told the user why.
type Refusal struct{ Status int }

func (r *Refusal) Error() string {
	return fmt.Sprintf("the command was not started (status %d)", r.Status)
}

type supervisor struct {
	Config

	decision sync.Once
	decided  chan struct{} // closed once the fields of this group are set
	startErr error
	command  *launch.Job
	job      Job
	oom      host.OOMCounter

	endRequests chan time.Duration // with the grace period
	helperOOMs  atomic.Int32       // of oom's kills, those that hit a helper and not the job
	ended       chan struct{}      // closed once the outcome is set
	outcome     frame.Outcome

	stacks        pystack.Reader
	hasReadStacks atomic.Bool

	mu     sync.Mutex
	helper *launch.Child // the latest
	memo   Memo
	deaths int    // of helpers
	crash  string // why no helper may load the driver any more

	background sync.WaitGroup // what the exit waits for, up to closeLimit
	exitDelay  atomic.Int64   // a longer limit, as a time.Duration, if the helper has asked for one
}

// Run runs the command, and returns the status to exit with. An error means that
// the command was never started. A process can call Run only once, and must exit
// when it returns.
func Run(c Config) (status int, err error) {
	s := &supervisor{Config: c, decided: make(chan struct{}), endRequests: make(chan time.Duration), ended: make(chan struct{})}
	reserveThreads()
	if s.Gate == NoGate {
		if s.start(Start{}); s.startErr != nil {
			return 0, s.startErr
		}
	}
	s.background.Go(s.keepHelper)
	if <-s.decided; s.startErr != nil {
		return 0, s.startErr
	}
	s.outcome, status = s.awaitOutcome()
	close(s.ended)
	if !s.awaitBackground() && s.Records {
		within(lastWarningLimit, func() { s.warn(fmt.Errorf("the recorder did not finish in time, so %w", ErrUnfinished)) })
	}
	s.command.Close()
	if !s.outcome.EndedAsHung {
		s.command.Follow()
	}
	return status, nil
}

func (s *supervisor) warn(err error) { launch.WriteFreely(func() { s.Warn(err) }) }

// awaitBackground reports whether that work was done in time.
func (s *supervisor) awaitBackground() bool {
	done := make(chan struct{})
	go func() {
		s.background.Wait()
		close(done)
	}()
	began, poll := time.Now(), time.Tick(closePoll)
	for stuck := time.Duration(0); stuck < max(closeLimit, time.Duration(s.exitDelay.Load())) && time.Since(began) < busyLimit; {
		select {
		case <-done:
			return true
		case <-poll:
		}
		if !host.Runnable(s.helperPID()) {
			stuck += closePoll
		}
	}
	return false
}

// helperPID returns 0 if none could be started.
func (s *supervisor) helperPID() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.helper == nil {
		return 0
	}
	return s.helper.PID()
}

// reserveThreads starts the threads that the supervisor will need. Go's runtime
// keeps idle ones, but dies if it cannot get another, as it could not once the job
// has used up "ulimit -u".
func reserveThreads() {
	var locked sync.WaitGroup
	locked.Add(spareThreads)
	for range spareThreads {
		go func() {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			locked.Done()
			locked.Wait()
		}()
	}
	locked.Wait()
}

// start starts the command. Only the first call of start or refuse counts.
func (s *supervisor) start(start Start) {
	s.decision.Do(func() {
		defer close(s.decided)
		s.job, s.oom = Job{Start: start, Began: time.Now(), Launcher: os.Getppid(), Streams: output.Streams()}, host.NewOOMCounter()
		if s.command, s.startErr = launch.Start(s.Command, start.Env); s.startErr == nil {
			s.job.Root = host.SupervisedRoot(os.Getpid(), s.command.PID())
		}
	})
}

func (s *supervisor) refuse(err error) {
	s.decision.Do(func() {
		s.startErr = err
		close(s.decided)
	})
}

// within calls f, and reports whether it returned in time.
func within(limit time.Duration, f func()) bool {
	done := make(chan struct{})
	go func() {
		defer close(done)
		f()
	}()
	select {
	case <-done:
		return true
	case <-time.After(limit):
		return false
	}
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
