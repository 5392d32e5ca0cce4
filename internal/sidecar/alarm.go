package sidecar

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/gpuboard/gpuboard/internal/analysis"
	"github.com/gpuboard/gpuboard/internal/frame"
	"github.com/gpuboard/gpuboard/internal/job/alert"
	"github.com/gpuboard/gpuboard/internal/job/ranks"
	"github.com/gpuboard/gpuboard/internal/render"
)

// lastAlertsLimit is how long the exit may wait for alerts, from the job's end. It
// covers the closing of the recording, and the killing of a command that is late.
const lastAlertsLimit = alert.LastLimit + 4*time.Second

// AlarmOptions say when a job is hung, and what to do about that and other troubles.
type AlarmOptions struct {
	HangAfter time.Duration // zero for the analysis to choose
	OnAlert   string        // a command for the shell
	KillHung  bool
}

// An alarm sends findings to the --on-alert command. A nil alarm sends nothing.
type alarm struct {
	sender *alert.Sender
	member *ranks.Member // if other ranks may tell of the same failure
}

func (s *Sidecar) newAlarm(t target) *alarm {
	if s.OnAlert == "" {
		return nil
	}
	return &alarm{alert.NewSender(s.OnAlert, s.Logger), t.member}
}

// watch tells of all but a hang, which cannot wait for the next look, until ctx ends.
func (a *alarm) watch(ctx context.Context, urgent func() []analysis.Finding) {
	if a != nil {
		go every(ctx, alert.Period, func() {
			a.sendNews(urgent(), func(kind string) bool { return kind != analysis.Hung && kind != analysis.JobFailed })
		})
	}
}

func (a *alarm) sendNews(findings []analysis.Finding, wanted func(kind string) bool) {
	for _, f := range findings {
		if wanted(f.Kind) && a.sender.IsNews(f.Episodes()...) {
			a.send(f)
		}
	}
}

// send returns a channel that is closed once the command has ended.
func (a *alarm) send(f analysis.Finding) <-chan struct{} {
	message := render.Message(f)
	line, _ := json.Marshal(render.Finding{Finding: f, Message: message}) // it leaves out unknown numbers, so it cannot fail
	return a.sender.Send(alert.Alert{Kind: f.Kind, Message: message, JSON: line})
}

// finish tells of what still matters once the job has ended. The function that it
// returns waits for the alerts under way.
func (a *alarm) finish(job Job, urgent func() []analysis.Finding) (wait func()) {
	if a == nil {
		return func() {}
	}
	a.sendNews(urgent(), func(kind string) bool {
		if kind == analysis.JobFailed {
			return a.member == nil || a.member.IsFirstToFail()
		}
		return kind == analysis.Fault || kind == analysis.LossNaN
	})
	if a.sender.IsBusy() && job.DelayExit != nil {
		go job.DelayExit(context.Background(), lastAlertsLimit) //nolint:errcheck // it fails only with the supervisor gone
	}
	return a.sender.Close
}

// failureOfRank finds the failure of a rank that another rank has recorded. One that
// was sent SIGTERM is left out, since a launcher ends the others so after the first fails.
func (s *Sidecar) failureOfRank(name string, job Job) []analysis.Finding {
	const shellStatusOfSIGTERM = 143
	end := job.Outcome()
	if slices.Contains([]frame.Outcome{{Signal: "SIGTERM"}, {Exited: true, ExitCode: shellStatusOfSIGTERM}}, end) {
		return nil
	}
	return analysis.Failure(name, end, s.began, time.Now())
}
