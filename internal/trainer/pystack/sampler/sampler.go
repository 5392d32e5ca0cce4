// Package sampler watches where the Python ranks of a job stand, and gives that as [frame.Signs].
// It looks more often while GPU time is being lost, within a budget of CPU time.
package sampler

import (
	"context"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"github.com/gpuboard/gpuboard/internal/analysis"
	"github.com/gpuboard/gpuboard/internal/frame"
	"github.com/gpuboard/gpuboard/internal/trainer/pystack"
)

const (
	// replyLimit is how long a reply may take. A reader answers within a second,
	// unless its process is stopped.
	replyLimit = 2 * time.Second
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
	Job Job
	// Read serves a request, as a [pystack.Reader] does. With nil, no stack is read.
	Read    func(context.Context, pystack.Request) (pystack.Reply, error)
	Status  func() analysis.Status
	Observe func(frame.Signs)
	Logger  *slog.Logger
}

// A Sampler watches one job. It is safe for concurrent use.
type Sampler struct {
	Config
	gpus      atomic.Pointer[devices]
	wasLosing bool          // only Add uses it
	hurry     chan struct{} // has a value if time has begun to be lost

	turn   chan struct{} // has a value while a round or Stacks is under way; it guards the rest
	roster pystack.Roster
	ranks  []*rank
	next   int // the index of the rank whose turn it is
	pids   []int
	listed time.Time
	seen   map[int]uint64 // the hash of each process's latest stack
	pace   pace
	paths  pathSet
	remote remoteNote
}

type rank struct {
	pystack.Rank
	gpu     int
	waited  time.Time // when it was last seen to wait for its workers
	loaders loaders
	hostAt  frame.Call // the line at which it was last seen, if that ran host code
	rests   bool       // it was last seen to wait for a person
}

// New returns a Sampler. Nothing happens until Run.
func New(c Config) *Sampler {
	s := &Sampler{Config: c, hurry: make(chan struct{}, 1), turn: make(chan struct{}, 1), seen: map[int]uint64{}}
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
		case s.hurry <- struct{}{}:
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
		case <-s.hurry:
			if s.pace.isFast { // an extra round would be in step with the samples
				continue
			}
		case <-timer.C:
		}
		if s.takeTurn(ctx) {
			timer.Reset(s.round(ctx))
			<-s.turn
		}
	}
}

func (s *Sampler) takeTurn(ctx context.Context) bool {
	select {
	case s.turn <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}

// round reads the ranks whose turn it is, and returns the time until the next round.
func (s *Sampler) round(ctx context.Context) time.Duration {
	now := time.Now()
	s.pace.adjust(now, s.Status(), len(s.ranks) > 0 && !slices.ContainsFunc(s.ranks, func(r *rank) bool { return !r.rests }))
	if now.Sub(s.listed) >= s.pace.listPeriod(len(s.pids)) {
		s.list(now)
	}
	batch, workers := s.choose(now)
	request := pystack.Request{Identify: s.roster.Due(now, s.pids)}
	for _, r := range batch {
		request.Read = append(request.Read, r.PID)
	}
	for _, r := range batch {
		if pid, ok := workers[r]; ok {
			request.Read = append(request.Read, pid)
		}
	}
	if len(request.Identify)+len(request.Read) > 0 {
		stacks := s.ask(ctx, request)
		s.report(now, stacks, batch, workers)
	}
	if len(request.Identify) > 0 || s.listed.Equal(now) {
		s.updateRanks()
	}
	return s.pace.delay(len(s.ranks), len(batch), len(request.Read))
}

// list finds the job's processes, and forgets those that have ended.
func (s *Sampler) list(now time.Time) {
	s.pids, s.listed = s.Job.Processes(), now
	s.pace.spend(min(time.Since(now), maxListCost))
	for pid := range s.seen {
		if !slices.Contains(s.pids, pid) {
			delete(s.seen, pid)
		}
	}
}

// ask returns the stacks of a reply by PID, or none if it does not come.
func (s *Sampler) ask(ctx context.Context, request pystack.Request) map[int]pystack.Stack {
	ctx, cancel := context.WithTimeout(ctx, replyLimit)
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
	if s.Read == nil || !s.takeTurn(ctx) {
		return nil
	}
	defer func() { <-s.turn }()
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
