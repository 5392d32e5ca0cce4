package sidecar

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/gpuboard/gpuboard/internal/analysis"
	"github.com/gpuboard/gpuboard/internal/frame"
	"github.com/gpuboard/gpuboard/internal/host"
	"github.com/gpuboard/gpuboard/internal/job/alert"
	"github.com/gpuboard/gpuboard/internal/job/ranks"
	"github.com/gpuboard/gpuboard/internal/logdir"
	"github.com/gpuboard/gpuboard/internal/recording"
	"github.com/gpuboard/gpuboard/internal/sample"
	"github.com/gpuboard/gpuboard/metric"
)

const (
	// stacksLimit is how long the reading of a hung job's stacks may take.
	stacksLimit = 5 * time.Second
	// saveLimit is how long the disk may then hold up the job's end, beyond the next
	// sample. A disk that does not answer may be what the job hangs on.
	saveLimit = 30 * time.Second
	// confirmFor is how long a job must stay hung before it is ended. It gives a short
	// --hang-after the time to see that the job writes.
	confirmFor = 5 * time.Second
	// killGrace lies between SIGTERM and SIGKILL, as it does in Slurm and Kubernetes.
	killGrace = 30 * time.Second
)

// A hangHandler acts on each hang that the recording finds: it saves the ranks'
// stacks, tells the user, and ends the job if it was asked to.
type hangHandler struct {
	*Sidecar
	job    Job
	member *ranks.Member // may be nil
	roots  func() []host.Root
	rec    *recording.Recording
	file   *logdir.Writer // may be nil
	alarm  *alarm
	urgent func() []analysis.Finding
	stacks func(context.Context) []frame.Stack

	processes processWatch

	found, sampled chan struct{} // each has a value if that has happened since it was last taken
}

// start handles hangs until ctx ends, and returns the receiver through which it learns of them.
func (h *hangHandler) start(ctx context.Context) sample.Receiver {
	if h.stacks == nil {
		h.stacks = h.processes.Stacks
	}
	h.found, h.sampled = make(chan struct{}, 1), make(chan struct{}, 1)
	go func() {
		for receive(ctx, h.found) {
			if h.handle(ctx) {
				h.end(ctx)
				return
			}
		}
	}()
	return sample.Receiver{Name: "watching for a hang", Write: func(_ context.Context, f *frame.Frame) error {
		if slices.ContainsFunc(f.Events, func(e metric.Event) bool { return e.Kind == metric.EventJobHung && !e.Ended }) {
			notify(h.found)
		}
		notify(h.sampled)
		return nil
	}}
}

// handle reports whether the job is to be ended.
func (h *hangHandler) handle(ctx context.Context) bool {
	findings := h.urgent()
	i := slices.IndexFunc(findings, func(f analysis.Finding) bool { return f.Kind == analysis.Hung })
	if i < 0 { // the job has moved again already
		return false
	}
	reading, cancel := context.WithTimeout(ctx, stacksLimit)
	defer cancel()
	h.rec.SaveStacks(h.stacks(reading))

	var pending []<-chan struct{}
	if h.file != nil {
		pending = append(pending, h.file.SaveThrough(time.Now()))
	}
	if h.alarm != nil {
		pending = append(pending, h.alarm.send(findings[i]))
	}
	if !h.KillHung || h.job.End == nil {
		return false
	}
	saving, cancel := context.WithTimeout(ctx, h.Interval+max(saveLimit, alert.Limit))
	defer cancel()
	for _, done := range pending {
		receive(saving, done)
	}
	return h.confirm(ctx, len(findings[i].Evidence.(analysis.Hang).Ranks) > 0)
}

// confirm waits until the evidence is enough to end the job, and reports false if the
// job moves first. One that is only probably hung must not have written a byte of late.
func (h *hangHandler) confirm(ctx context.Context, hasStacks bool) bool {
	var tree host.Tree
	written := func() uint64 { return host.Written(tree.Processes(h.roots())) }
	for before := written(); sleep(ctx, confirmFor); {
		select {
		case <-h.sampled: // that one may be from before a Ctrl-Z or a suspend
		default:
		}
		if !receive(ctx, h.sampled) {
			break
		}
		status, after := h.rec.Status(), written()
		if !status.Hung || len(h.found) > 0 { // a later hang gets stacks and an alert of its own
			break
		}
		hasReading := !math.IsNaN(status.WorkingPercent)
		if status.MayEnd && hasReading && (hasStacks || after == before) {
			return true
		}
		before = after
	}
	return false
}

func (h *hangHandler) end(ctx context.Context) {
	if h.member != nil {
		_ = h.member.MarkHung() // failing that, their launcher may end the other ranks
	}
	h.endJob(ctx, h.job)
}

// endJob ends the command of this sidecar.
func (s *Sidecar) endJob(ctx context.Context, job Job) {
	const sayLimit = 200 * time.Millisecond // a full stderr may be what the job hangs on
	until(time.Now().Add(sayLimit), func() {
		s.Logger.Warn(fmt.Sprintf("ending the hung job, as --kill-hung asks: SIGTERM now, and SIGKILL in %v", killGrace))
	})
	_ = job.End(ctx, killGrace) // it fails only for a job that has ended
}

func notify(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// receive reports false if ctx ends first.
func receive[T any](ctx context.Context, c <-chan T) bool {
	select {
	case <-c:
		return true
	case <-ctx.Done():
		return false
	}
}

func sleep(ctx context.Context, d time.Duration) bool { return receive(ctx, time.After(d)) }
