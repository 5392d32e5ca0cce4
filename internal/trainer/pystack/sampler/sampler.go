// Package sampler watches where the Python ranks of a job stand, and gives that as [frame.Signs].
// It looks more often while GPU time is being lost, within a budget of CPU time.
package sampler

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/gpuboard/gpuboard/internal/analysis"
	"github.com/gpuboard/gpuboard/internal/frame"
	"github.com/gpuboard/gpuboard/internal/trainer/pystack"
)

const (
	// workersFor is how long a rank's workers are read after it last waited for them.
	workersFor = 30 * time.Second
	// wholeAttempts is how often Stacks asks for a stack that was torn.
	wholeAttempts = 3
)

// A Job lists the job's processes. Its call may block.
type Job interface {
	Processes() []int // the living ones
}

// A Config sets up a Sampler.
type Config struct {
	Job     Job
	Read    pystack.ReadFunc // with nil, no stack is read
	Status  func() analysis.Status
	Observe func(frame.Signs)
	Logger  *slog.Logger
}

// A Sampler watches one job. It is safe for concurrent use.
type Sampler struct {
	Config
	gpus      atomic.Pointer[devices]
	wasLosing bool          // only Add uses it
	lossBegan chan struct{} // has a value if time has begun to be lost

	lock     chan struct{} // a mutex that a context can give up on; it guards the rest
	roster   pystack.Roster
	ranks    []*rank
	next     int // the index of the rank whose turn it is
	pids     []int
	listedAt time.Time
	lastHash map[int]uint64 // the hash of each process's latest stack
	pace     pace
	paths    pathSet
	remote   remoteNote
}

type rank struct {
	pystack.Rank
	gpu            int
	waitedAt       time.Time // when it was last seen to wait for its workers
	loaders        loaders
	hostAt         frame.Call // the line at which it was last seen, if that ran host code
	waitsForPerson bool       // at its last stack
}

// New returns a Sampler. Nothing happens until Run.
func New(c Config) *Sampler {
	s := &Sampler{Config: c, lossBegan: make(chan struct{}, 1), lock: make(chan struct{}, 1), lastHash: map[int]uint64{}}
	s.gpus.Store(new(devices))
	return s
}

// Add takes each frame of the recording, after the analysis has. It does not
// block, and only one goroutine may call it.
func (s *Sampler) Add(f *frame.Frame) {
	if f.Reading == nil {
		return
	}
	if gpus := devices(f.Reading.Devices); gpus.hasProcesses() || len(gpus) > 0 && !s.gpus.Load().hasProcesses() {
		s.gpus.Store(&gpus)
	}
	isLosing := s.Status().Losing
	if isLosing && !s.wasLosing {
		select {
		case s.lossBegan <- struct{}{}:
		default:
		}
	}
	s.wasLosing = isLosing
}

// Run samples until ctx ends.
func (s *Sampler) Run(ctx context.Context) {
	if s.Read == nil {
		return
	}
	for timer := time.NewTimer(firstRound); ; {
		select {
		case <-ctx.Done():
			return
		case <-s.lossBegan:
			if s.pace.isFast { // an extra round would be in step with the samples
				continue
			}
		case <-timer.C:
		}
		if s.acquire(ctx) {
			timer.Reset(s.round(ctx))
			<-s.lock
		}
	}
}

func (s *Sampler) acquire(ctx context.Context) bool {
	select {
	case s.lock <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}

// round reads the ranks whose turn it is, and returns the time until the next round.
func (s *Sampler) round(ctx context.Context) time.Duration {
	now := time.Now()
	anyIsActive := slices.ContainsFunc(s.ranks, func(r *rank) bool { return !r.waitsForPerson })
	s.pace.adjust(now, s.Status(), len(s.ranks), anyIsActive)
	if now.Sub(s.listedAt) >= s.pace.listPeriod(len(s.pids)) {
		s.list(now)
	}
	batch, workers := s.choose(now)
	request := pystack.Request{Identify: s.roster.Due(now, s.pids), Read: pidsOf(batch)}
	for _, r := range batch {
		if pid, ok := workers[r]; ok {
			request.Read = append(request.Read, pid)
		}
	}
	if len(request.Identify)+len(request.Read) > 0 {
		stacks := s.ask(ctx, request)
		s.report(now, stacks, batch, workers)
	}
	if len(request.Identify) > 0 || s.listedAt.Equal(now) {
		s.updateRanks()
	}
	return s.pace.delay(len(s.ranks), len(batch), len(request.Read))
}

// list finds the job's processes, and forgets those that have ended.
func (s *Sampler) list(now time.Time) {
	s.pids, s.listedAt = s.Job.Processes(), now
	s.pace.spend(min(time.Since(now), maxListCost))
	maps.DeleteFunc(s.lastHash, func(pid int, _ uint64) bool { return !slices.Contains(s.pids, pid) })
}

// ask returns the stacks of a reply by PID, or none if it does not come.
func (s *Sampler) ask(ctx context.Context, request pystack.Request) map[int]pystack.Stack {
	ctx, cancel := context.WithTimeout(ctx, pystack.ReplyTimeout)
	defer cancel()
	reply, err := s.Read(ctx, request)
	s.pace.spend(requestCost + reply.CPU)
	if err != nil {
		return nil
	}
	for _, note := range reply.Notes {
		s.Logger.Info(note)
	}
	s.roster.Update(time.Now(), request, reply)
	stacks := make(map[int]pystack.Stack, len(reply.Stacks))
	for _, stack := range reply.Stacks {
		stacks[stack.PID] = stack
	}
	return stacks
}

// Stacks returns the whole stack of every rank that can be read now, in order.
func (s *Sampler) Stacks(ctx context.Context) []frame.Stack {
	if s.Read == nil || !s.acquire(ctx) {
		return nil
	}
	defer func() { <-s.lock }()
	var whole []frame.Stack
	missing := slices.Clone(s.ranks)
	for i := 0; i < wholeAttempts && len(missing) > 0 && ctx.Err() == nil; i++ {
		pids := pidsOf(missing)
		stacks := s.ask(ctx, pystack.Request{Read: pids, Whole: pids})
		missing = slices.DeleteFunc(missing, func(r *rank) bool {
			stack, ok := stacks[r.PID]
			if ok {
				whole = append(whole, frame.Stack{Rank: r.Number, Calls: stack.Calls})
			}
			return ok
		})
	}
	slices.SortFunc(whole, func(a, b frame.Stack) int { return a.Rank - b.Rank })
	return whole
}
