package sidecar

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/gpuboard/gpuboard/internal/analysis"
	"github.com/gpuboard/gpuboard/internal/analysis/life"
	"github.com/gpuboard/gpuboard/internal/frame"
	"github.com/gpuboard/gpuboard/internal/host"
	"github.com/gpuboard/gpuboard/internal/job/alert"
	"github.com/gpuboard/gpuboard/internal/job/peers"
	"github.com/gpuboard/gpuboard/internal/job/ranks"
	"github.com/gpuboard/gpuboard/internal/logdir"
	"github.com/gpuboard/gpuboard/internal/recording"
	"github.com/gpuboard/gpuboard/internal/render"
	"github.com/gpuboard/gpuboard/internal/sample"
)

const (
	// stacksLimit is how long the reading of a hung job's stacks may take.
	stacksLimit = 5 * time.Second
	// saveLimit is how long the disk may then hold up the job's end, beyond the next
	// sample. A disk that does not answer may be what the job hangs on.
	saveLimit = 30 * time.Second
	// confirmFor is how long a job must stay hung, once the user has been told, before it is ended.
	confirmFor = 5 * time.Second
	// killGrace lies between SIGTERM and SIGKILL, as it does in Slurm and Kubernetes.
	killGrace = 30 * time.Second
)

// A hangHandler acts on each hang that the recording finds: it saves the ranks'
// stacks, tells the user, and ends the job if it was asked to. It tells of long stalls too.
type hangHandler struct {
	*Sidecar
	job       Job
	member    *ranks.Member // may be nil
	roots     func() []host.Root
	rec       *recording.Recording
	file      *logdir.Writer // may be nil
	alarm     *alarm
	urgent    func() []analysis.Finding
	processes processWatch

	board   peers.Board
	sampled chan struct{} // has a value if there has been a sample since it was last taken
}

// start handles hangs until ctx ends, and returns the receiver through which it learns of samples.
func (h *hangHandler) start(ctx context.Context) sample.Receiver {
	h.sampled = make(chan struct{}, 1)
	watch := &standstillWatch{hangHandler: h, samples: make(chan struct{}, 1)}
	if h.job.PID != 0 {
		go watch.run(ctx)
	}
	go h.run(ctx)
	return sample.Receiver{Name: "watching for a hang", Write: func(_ context.Context, f *frame.Frame) error {
		watch.add(f)
		notify(h.sampled)
		return nil
	}}
}

func (h *hangHandler) run(ctx context.Context) {
	var isTold, isStallTold, isDoubtTold bool
	for receive(ctx, h.sampled) {
		switch status := h.rec.Status().Life; {
		case status.State == life.Alive:
			isTold, isStallTold, isDoubtTold = false, false, false
		case status.State != life.Hung:
			isTold = false
			isNews := !isStallTold || !status.Moves && !isDoubtTold
			if status.IsLong && isNews {
				isStallTold, isDoubtTold = true, isDoubtTold || !status.Moves
				h.tellOfStall(status.Moves)
			}
		case !isTold:
			isTold = h.tell(ctx)
		case h.KillHung && h.job.End != nil && h.confirm(ctx):
			h.end(ctx)
			return
		}
	}
}

// tellOfStall alerts once for stalls that recur with progress, such as evaluations. One
// without any may be a hang, so each is told, and on stderr too.
func (h *hangHandler) tellOfStall(moves bool) {
	f := h.rec.Stall()
	if h.alarm != nil && (!moves || h.alarm.sender.IsNews(analysis.Stall)) {
		h.alarm.send(f)
	}
	if !moves {
		go h.Logger.Warn(render.Message(f)) // stderr may be full
	}
}

// tell saves the stacks and sends the alert, and waits for both if the job is to be ended.
// It reports false if the report has no hang yet, or none any more.
func (h *hangHandler) tell(ctx context.Context) bool {
	findings := h.urgent()
	i := slices.IndexFunc(findings, func(f analysis.Finding) bool { return f.Kind == analysis.Hung })
	if i < 0 {
		return false
	}
	reading, cancel := context.WithTimeout(ctx, stacksLimit)
	defer cancel()
	h.rec.SaveStacks(h.processes.Stacks(reading))

	var pending []<-chan struct{}
	if h.file != nil {
		pending = append(pending, h.file.SaveThrough(time.Now()))
	}
	if h.alarm != nil {
		pending = append(pending, h.alarm.send(findings[i]))
	}
	if !h.KillHung || h.job.End == nil {
		return true
	}
	saving, cancel := context.WithTimeout(ctx, h.Interval+max(saveLimit, alert.Limit))
	defer cancel()
	for _, done := range pending {
		receive(saving, done)
	}
	return true
}

// confirm reports whether every sample, for a while, has evidence that is enough to end the job.
func (h *hangHandler) confirm(ctx context.Context) bool {
	for since := time.Now(); h.rec.Status().Life.MayEnd; {
		isLast := time.Since(since) >= confirmFor
		select {
		case <-h.sampled: // that one may be from before a Ctrl-Z or a suspend
		default:
		}
		if !receive(ctx, h.sampled) {
			return false
		}
		if isLast {
			return h.rec.Status().Life.MayEnd
		}
	}
	return false
}

func (h *hangHandler) end(ctx context.Context) {
	h.rec.ObserveActivity(frame.Activity{Ending: true})
	until(time.Now().Add(stacksLimit), h.board.End)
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
