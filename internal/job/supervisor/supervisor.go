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

const (
	// closeLimit is how long the helper has to finish, from the job's end. It does not
	// outlive the supervisor.
	closeLimit = 2900 * time.Millisecond
	// lastWarningLimit is how long a full stderr may then hold up the exit.
	lastWarningLimit = 50 * time.Millisecond
	// spareThreads covers the calls in which the supervisor can block at one time.
	spareThreads = 6
)

// restartPauses has the pause before each new start of a recorder that has died.
var restartPauses = []time.Duration{100 * time.Millisecond, time.Second, 3 * time.Second, 10 * time.Second, time.Minute}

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
	Warn       func(error) // it may block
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
	logDir []byte

	chores    sync.WaitGroup // what the exit waits for, up to closeLimit
	exitDelay atomic.Int64   // a longer limit, as a time.Duration, if the helper has asked for one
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
	s.chores.Go(s.keepHelper)
	if <-s.decided; s.startErr != nil {
		return 0, s.startErr
	}
	s.outcome, status = s.awaitOutcome()
	close(s.ended)
	if !s.awaitChores() && s.Records {
		within(lastWarningLimit, func() { s.warn(errors.New("the recorder did not finish in time, so the recording may lack its end")) })
	}
	s.command.Close()
	if !s.outcome.EndedAsHung {
		s.command.Follow()
	}
	return status, nil
}

func (s *supervisor) warn(err error) { launch.WriteFreely(func() { s.Warn(err) }) }

// awaitChores reports whether they were done in time.
func (s *supervisor) awaitChores() bool {
	return within(closeLimit, s.chores.Wait) || within(time.Duration(s.exitDelay.Load())-closeLimit, s.chores.Wait)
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

// keepHelper runs the helper, and again if it dies while the job needs it.
func (s *supervisor) keepHelper() {
	warned := false
	for restarts := 0; ; restarts++ {
		failure := s.runHelper()
		if !isClosed(s.decided) {
			s.passGate(failure)
		}
		if failure == nil || s.startErr != nil || !s.Records {
			return
		}
		// A signal for the job can hit a helper that has not set its handlers yet.
		// That is no fault, and the job still gets its recording.
		crashed := !launch.IsForJob(failure.signal)
		if crashed && !warned {
			warned = true
			s.chores.Go(func() {
				s.warn(fmt.Errorf("recording failed (%w); the job is not affected, and while it runs, recording starts again up to %d times", failure, len(restartPauses)))
			})
		}
		if restarts == len(restartPauses) {
			return
		}
		if crashed {
			select {
			case <-time.After(restartPauses[restarts]):
			case <-s.ended:
				return
			}
		}
	}
}

// passGate decides on the start, for a helper that has ended without asking for it.
func (s *supervisor) passGate(failure *helperFailure) {
	switch {
	case failure == nil:
		s.refuse(errors.New("the command was not started"))
	case failure.isRefusal():
		s.refuse(&Refusal{failure.status})
	case s.Gate == HardGate:
		s.refuse(fmt.Errorf(`the process that reads the GPUs failed (%w), so the command was not started; "gpuboard info" shows more`, failure))
	default:
		s.start(Start{})
	}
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
