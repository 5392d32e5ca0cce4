package sampler

import (
	"bytes"
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/gpuboard/gpuboard/internal/analysis"
	"github.com/gpuboard/gpuboard/internal/analysis/life"
	"github.com/gpuboard/gpuboard/internal/frame"
	"github.com/gpuboard/gpuboard/internal/trainer/pystack"
	"github.com/gpuboard/gpuboard/metric"
)

var (
	healthy = analysis.Status{}
	losing  = analysis.Status{Losing: true}
	still   = analysis.Status{Losing: true, Life: life.Status{State: life.Stalled}}
)

// A fakeProcess is a Python process.
type fakeProcess struct {
	pystack.Process
	stack pystack.Stack
}

// A fakeJob is a job, its reader and its recording, on synctest's clock.
type fakeJob struct {
	*Sampler

	mu        sync.Mutex
	processes map[int]*fakeProcess
	status    analysis.Status
	stackCost time.Duration
	onRead    func(pystack.Request, *pystack.Reply) error

	window
	log bytes.Buffer
}

// A window is what happened during one call of watch.
type window struct {
	frame.Signs
	cpu        time.Duration
	lastSeen   map[int]time.Time
	longestGap time.Duration // between two sightings of one rank
}

// newJob starts to sample a launcher, whose PID is 1. Its ranks have 1000, 2000
// and so on, and their workers the PIDs after those.
func newJob(t *testing.T, ranks, workers int) *fakeJob {
	j := &fakeJob{processes: map[int]*fakeProcess{}, stackCost: 50 * time.Microsecond}
	j.lastSeen = map[int]time.Time{}
	j.start(1, 0, pystack.NoRank).stack.Role = pystack.Launcher
	for rank := range ranks {
		pid := 1000 * (rank + 1)
		j.start(pid, 1, rank)
		for worker := range workers {
			j.start(pid+1+worker, pid, rank).stack.Role = pystack.Worker
		}
	}
	c := Config{Job: j, Read: j.read, Observe: j.observe, Logger: slog.New(slog.NewTextHandler(&j.log, nil))}
	c.Status = func() (status analysis.Status) {
		j.with(func() { status = j.status })
		return status
	}
	j.Sampler = New(c)
	go j.Run(t.Context())
	return j
}

func (j *fakeJob) start(pid, parent, rank int) *fakeProcess {
	j.processes[pid] = &fakeProcess{
		Process: pystack.Process{PID: pid, Parent: parent, Started: uint64(pid), Python: true, Rank: rank, LocalRank: rank},
		stack:   pystack.Stack{PID: pid, Hash: 1, Place: frame.Place{Call: frame.Call{Line: pid}}},
	}
	return j.processes[pid]
}

func (j *fakeJob) with(f func()) {
	j.mu.Lock()
	defer j.mu.Unlock()
	f()
}

// watch lets a sample come each second, for a time.
func (j *fakeJob) watch(status analysis.Status, length time.Duration) (w window) {
	j.with(func() { j.status, j.window = status, window{lastSeen: map[int]time.Time{}} })
	for range length / time.Second {
		j.Add(&frame.Frame{Reading: &metric.Snapshot{Devices: []metric.Device{{Index: 0}, {Index: 1}}}})
		time.Sleep(time.Second)
	}
	j.with(func() { w, j.window = j.window, window{lastSeen: map[int]time.Time{}} })
	return w
}

// counts returns how often each rank was seen, or else its workers.
func (w window) counts(workers bool) (byRank map[int]int, total int) {
	byRank = map[int]int{}
	for _, s := range w.Sightings {
		if s.Worker == workers {
			byRank[s.Rank], total = byRank[s.Rank]+s.Count, total+s.Count
		}
	}
	return byRank, total
}

func (j *fakeJob) observe(signs frame.Signs) {
	j.with(func() {
		j.Merge(signs)
		for _, s := range signs.Sightings {
			if last, ok := j.lastSeen[s.Rank]; ok {
				j.longestGap = max(j.longestGap, time.Since(last))
			}
			j.lastSeen[s.Rank] = time.Now()
		}
	})
}

func (j *fakeJob) read(_ context.Context, request pystack.Request) (reply pystack.Reply, err error) {
	j.with(func() {
		for i, pid := range slices.Concat(request.Read, request.Identify) {
			p := j.processes[pid]
			if p == nil {
				continue
			}
			if i >= len(request.Read) {
				reply.Processes = append(reply.Processes, p.Process)
			}
			stack := p.stack
			if slices.Contains(request.Whole, pid) {
				stack.Calls = []frame.Call{stack.Place.Call}
			}
			reply.Stacks, reply.CPU = append(reply.Stacks, stack), reply.CPU+j.stackCost
		}
		j.cpu += reply.CPU + requestCost
		if j.onRead != nil {
			err = j.onRead(request, &reply)
		}
	})
	return reply, err
}

func (j *fakeJob) Processes() (pids []int) {
	j.with(func() { pids = slices.Sorted(maps.Keys(j.processes)) })
	return pids
}
