package analysis

import (
	"time"

	"github.com/gpuboard/gpuboard/internal/frame"
)

// The states of a run.
const (
	Running  = "running"
	Finished = "finished"
	Failed   = "failed"
	Killed   = "killed"
	CutOff   = "cut_off" // the recording stops without an end, as when the machine is lost
)

// A recording without an end is taken as running while its last sample is younger
// than this, and three intervals.
const liveWithin = time.Minute

// A shell reports that a signal killed its command by this status, plus the signal's number.
const shellSignal, sigint, sigkill = 128, 2, 9

// An Outcome says how a run ended.
type Outcome struct {
	State       string `json:"state"`
	ExitCode    *int   `json:"exit_code,omitempty"`
	Signal      string `json:"signal,omitempty"`
	OutOfMemory bool   `json:"out_of_memory,omitempty"` // the kernel killed a process of the job for host memory
	EndedAsHung bool   `json:"ended_as_hung,omitempty"` // by gpuboard, as the user had asked

	Failure *frame.Failure `json:"failure,omitempty"` // why it died, where that is known
}

func (r *Run) outcome(now time.Time) Outcome {
	e := r.end
	switch {
	case e == nil && (now.IsZero() || r.isFreshAt(now)):
		return Outcome{State: Running}
	case e == nil || e.Vanished:
		return Outcome{State: CutOff}
	}
	o := Outcome{State: Finished, Signal: e.Signal, OutOfMemory: e.OutOfMemory, EndedAsHung: e.EndedAsHung, Failure: e.Failure}
	if e.Exited {
		o.ExitCode = new(e.ExitCode)
	}
	killedForMemory := e.OutOfMemory && e.ExitCode == shellSignal+sigkill
	if e.Signal != "" || e.EndedAsHung || killedForMemory {
		o.State = Killed
	} else if e.ExitCode != 0 || e.Failure != nil { // an exception can end a monitor, and leave no status
		o.State = Failed
	}
	return o
}

// isFreshAt reports whether a live recording's next sample may yet come.
func (r *Run) isFreshAt(now time.Time) bool {
	return r.start.Interval > 0 && now.Sub(r.at) < liveWithin+3*r.start.Interval+r.start.Segment
}

func (o Outcome) isSuccess() bool { return o.State == Finished && o.ExitCode != nil }

// isFailure leaves out Ctrl-C, which whoever pressed it knows of, and a job that was ended as
// hung, which has that finding.
func (o Outcome) isFailure() bool {
	switch {
	case o.EndedAsHung, o.Signal == "SIGINT", o.Failure.IsCtrlC():
		return false
	case o.ExitCode != nil && *o.ExitCode == shellSignal+sigint:
		return false
	}
	return o.State == Failed || o.State == Killed
}

// jobFailed finds a job whose last start failed or was killed.
func jobFailed(j *job) (found []Finding) {
	for _, each := range j.lastStart().nodes {
		if n := each.last(); n.outcome.isFailure() {
			found = append(found, n.finding(n.budgeted, Span{From: n.seconds, To: n.seconds}, n.outcome, nil).urgentIf(true))
		}
	}
	return found
}

// Failure returns the finding, if there is one, for the end of a command that has no
// samples of its own: a rank that another rank records.
func Failure(name string, end frame.Outcome, began, ended time.Time) []Finding {
	r := NewRun(name, 1)
	r.began, r.seconds, r.end = began, ended.Sub(began).Seconds(), &end
	return New(r).Findings
}
