package sidecar

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/gpuboard/gpuboard/internal/analysis"
	"github.com/gpuboard/gpuboard/internal/frame"
	"github.com/gpuboard/gpuboard/internal/job/alert"
	"github.com/gpuboard/gpuboard/internal/job/ranks"
	"github.com/gpuboard/gpuboard/internal/render"
)

const (
	// alertPeriod is the time between two looks for what should wake someone. Each
	// takes a report, which costs more than a sample.
	alertPeriod = 10 * time.Second
	// lastAlertsLimit is how long the exit may wait for alerts, from the job's end. It
	// covers the closing of the recording, and the killing of a command that is late.
	lastAlertsLimit = alert.LastLimit + 4*time.Second
)

// AlarmOptions say when a job is hung, and what to do about that and other troubles.
type AlarmOptions struct {
	HangAfter time.Duration // zero for the analysis to choose
	OnAlert   string        // a command for the shell
	KillHung  bool
	// Notify, if set, gets each alert that OnAlert would, on a goroutine of its own.
	// It may block or panic. The recording's end waits a few seconds for it at most.
	Notify func(render.Finding)
}

// An alarm sends findings to the --on-alert command and to Notify. A nil alarm sends nothing.
type alarm struct {
	sender *alert.Sender
	notify func(render.Finding)
	member *ranks.Member // if other ranks may tell of the same failure
}

func (s *Sidecar) newAlarm(t target) *alarm {
	if s.OnAlert == "" && s.Notify == nil {
		return nil
	}
	return &alarm{alert.NewSender(s.OnAlert, s.Logger), s.Notify, t.member}
}

// watch tells of all but a hang, which cannot wait for the next look, until ctx ends.
func (a *alarm) watch(ctx context.Context, urgent func() []analysis.Finding) {
	if a != nil {
		go every(ctx, alertPeriod, func() {
			a.sendNews(urgent(), func(kind string) bool { return kind != analysis.Hung && kind != analysis.JobFailed })
		})
	}
}

func (a *alarm) sendNews(findings []analysis.Finding, wanted func(kind string) bool) {
	for _, f := range findings {
		if wanted(f.Kind) && a.sender.IsNews(episodes(f)...) {
			a.send(f)
		}
	}
}

// episodes names what a finding tells of. Each further fault of a GPU is an episode,
// while a lasting trouble is one however many GPUs it spreads to.
func episodes(f analysis.Finding) (names []string) {
	faults, ok := f.Evidence.(analysis.Faults)
	if !ok {
		return []string{f.Kind}
	}
	for _, index := range f.GPUs {
		names = append(names, fmt.Sprint(f.Kind, " ", index, " ", len(faults)))
	}
	return names
}

// send returns a channel that is closed once the command has ended.
func (a *alarm) send(f analysis.Finding) <-chan struct{} {
	told := render.Finding{Finding: f, Message: render.Message(f)}
	line, _ := json.Marshal(told) // it leaves out unknown numbers, so it cannot fail
	news := alert.Alert{Kind: f.Kind, Message: told.Message, JSON: line}
	if a.notify != nil {
		news.Call = func() { a.notify(told) }
	}
	return a.sender.Send(news)
}

// finish tells of what still matters once the job has ended. The function that it
// returns waits for the alerts under way.
func (a *alarm) finish(job Job, urgent func() []analysis.Finding) (wait func()) {
	if a == nil {
		return func() {}
	}
	a.sendNews(urgent(), func(kind string) bool {
		return kind == analysis.Fault || kind == analysis.JobFailed && (a.member == nil || a.member.IsFirstToFail())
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
