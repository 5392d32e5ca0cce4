package supervisor

import (
	"errors"
	"fmt"
	"time"

	"github.com/gpuboard/gpuboard/internal/job/launch"
)

// restartPauses has the pause before each new start of a recorder that has died.
var restartPauses = []time.Duration{100 * time.Millisecond, time.Second, 3 * time.Second, 10 * time.Second, time.Minute}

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
		s.mu.Lock()
		s.deaths++
		s.mu.Unlock()
		// A signal for the job can hit a helper that has not set its handlers yet.
		// That is no fault, and the job still gets its recording.
		crashed := !launch.IsForJob(failure.signal)
		if crashed && !warned {
			warned = true
			s.background.Go(func() {
				s.warn(fmt.Errorf("recording failed (%w); the job is not affected, and while it runs, recording starts again up to %d times", failure, len(restartPauses)))
			})
		}
		if restarts == len(restartPauses) {
			s.runLastHelper(fmt.Sprintf("the recorder failed %d times (%v), so the GPUs are left unread from then on", restarts+1, failure))
			return
		}
		if crashed && !s.pause(restartPauses[restarts]) {
			s.runLastHelper(fmt.Sprintf("the recorder failed (%v), and the job ended before it was started again", failure))
			return
		}
	}
}

// pause reports false if the job ends first.
func (s *supervisor) pause(d time.Duration) bool {
	select {
	case <-time.After(d):
		return !isClosed(s.ended)
	case <-s.ended:
		return false
	}
}

// runLastHelper runs one that keeps away from the driver, which is the likely cause of
// the crashes. It still delivers what the others have left, and records the outcome.
func (s *supervisor) runLastHelper(why string) {
	s.mu.Lock()
	s.crash = why
	s.mu.Unlock()
	if failure := s.runHelper(); failure != nil {
		s.warn(fmt.Errorf("recording has stopped for good (%w), so %w", failure, ErrUnfinished))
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
