package sidecar

import (
	"cmp"
	"context"
	"math"
	"slices"
	"sync/atomic"
	"time"

	"github.com/gpuboard/gpuboard/internal/analysis/life"
	"github.com/gpuboard/gpuboard/internal/frame"
	"github.com/gpuboard/gpuboard/internal/job/activity"
	"github.com/gpuboard/gpuboard/internal/job/peers"
	"github.com/gpuboard/gpuboard/internal/trainer/pystack"
)

const (
	// The job's processes get looksPerHang looks in the time that a hang takes, at a period within these bounds.
	looksPerHang                 = 15
	minLookPeriod, maxLookPeriod = 200 * time.Millisecond, 5 * time.Second
	// Each thread adds to the period, up to slowestLook, so that looks take under a hundredth of a core.
	lookEach, slowestLook = 5 * time.Millisecond, 20 * time.Second
	// A pause of fewer periods gets no look.
	firstLookAfter = 2
)

// A standstillWatch tells the recording what the job's processes do while no GPU works
// for them. While one does, it reads nothing.
type standstillWatch struct {
	*hangHandler
	samples chan struct{}
	users   atomic.Pointer[activity.Users] // at the latest sample that listed any
	movedAt atomic.Pointer[time.Time]      // when a rank was last seen to drive its GPU; nil without stacks

	// Only run uses the rest.
	observer  *activity.Observer
	trainedOn []int   // before this recorder began
	paused    float64 // seconds, since a GPU first worked
	threads   int
}

// add takes each frame, and does not block.
func (w *standstillWatch) add(f *frame.Frame) {
	if f.Reading == nil {
		return
	}
	if users := activity.UsersOf(f.Reading.Devices); users != nil {
		w.users.Store(&users)
	}
	if slices.ContainsFunc(f.Signs.Sightings, func(s frame.Sighting) bool { return s.Moved || s.Place.Wait == frame.ForGPU }) {
		w.movedAt.Store(new(time.Now()))
	}
	notify(w.samples)
}

func (w *standstillWatch) run(ctx context.Context) {
	w.observer, w.paused = activity.New(w.job.PID), math.Inf(1)
	defer w.board.Withdraw()
	w.rec.ObserveActivity(frame.Activity{Looked: true}) // from now on, a hang takes a look
	recall, isRemembered := true, false
	var lookedAt time.Time
	for sampledAt := time.Now(); receive(ctx, w.samples); sampledAt = time.Now() {
		status := w.rec.Status().Life
		if status.State != life.Alive {
			w.paused += time.Since(sampledAt).Seconds()
		} else if math.IsInf(w.paused, 1) && w.trainedOn == nil {
			w.paused = 0
		}
		if status.Trained && status.State == life.Alive && !isRemembered {
			activity.RememberTraining(w.roots(), w.rec.Stall().GPUs)
			w.observer.CountRanks(w.describeJob(ctx)) // while none has died
			isRemembered = true
		}
		switch {
		case !w.isDue(status):
			w.observer.Rest()
			w.board.Withdraw()
		case time.Since(lookedAt) >= max(w.period(), min(lookEach*time.Duration(w.threads), slowestLook))*9/10: // samples are not quite on time
			if recall && !status.Trained {
				w.trainedOn = activity.RecallTraining(w.roots())
			}
			recall, lookedAt = false, time.Now()
			w.look(ctx, status)
		}
	}
}

func (w *standstillWatch) period() time.Duration {
	return min(max(cmp.Or(w.HangAfter/looksPerHang, maxLookPeriod), minLookPeriod), maxLookPeriod)
}

// isDue reports whether the GPUs have been still for a while, or may be at work for a neighbour alone.
func (w *standstillWatch) isDue(status life.Status) bool {
	wait := firstLookAfter * w.period()
	if status.State == life.Hung || status.StillFor >= wait.Seconds() {
		return true
	}
	movedAt := w.movedAt.Load()
	return movedAt != nil && time.Since(*movedAt) > max(wait, 5*time.Second) && w.gpuUsers().MayBeShared()
}

func (w *standstillWatch) gpuUsers() activity.Users {
	return *cmp.Or(w.users.Load(), new(activity.Users))
}

func (w *standstillWatch) describeJob(ctx context.Context) activity.Job {
	job := activity.Job{
		Processes: w.processes.list.all(), Paused: w.paused,
		Read: func(r pystack.Request) map[int]pystack.Stack { return w.processes.Ask(ctx, r) },
	}
	job.Ranks = w.gpuUsers().Ranks(job.Has)
	for _, r := range w.processes.Ranks(ctx) {
		job.Ranks[r.PID] = activity.Rank{Number: r.Number, GPU: r.GPU}
	}
	return job
}

func (w *standstillWatch) look(ctx context.Context, status life.Status) {
	job, users := w.describeJob(ctx), w.gpuUsers()
	look, ok := w.observer.Look(time.Now(), job)
	if !ok {
		return
	}
	w.threads = look.Threads
	w.rec.ObserveActivity(frame.Activity{
		Looked: true, Actions: look.Actions, Peers: w.askPeers(look.World, status),
		Partial: look.Partial || users.AreOutside(look.OpensGPU || status.Trained),
		Shared:  users.Shared(job.Has), Trained: users.Held(w.trainedOn, job.Has),
	})
}

// askPeers exchanges notes with the recorders of the job's other ranks, once it looks like a hang here.
func (w *standstillWatch) askPeers(world activity.World, status life.Status) frame.Peers {
	if !world.IsLarger() {
		return frame.NoPeers
	}
	canPost := w.file != nil && w.file.Dir() != "" && world.Size > 0
	hasNews := status.Quiet || w.board.HasNote()
	if !canPost || !hasNews {
		return frame.PeersUnseen
	}
	note := peers.Note{Launch: world.Launch, World: world.Size, Ranks: world.Here, Quiet: status.Quiet}
	w.board.Post(w.file.Dir(), note)
	return w.board.Read(w.file.Dir(), note)
}
