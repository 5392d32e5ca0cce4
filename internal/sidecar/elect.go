package sidecar

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"sync/atomic"
	"time"

	"github.com/gpuboard/gpuboard/internal/gpu"
	"github.com/gpuboard/gpuboard/internal/host"
	"github.com/gpuboard/gpuboard/internal/job/ranks"
	"github.com/gpuboard/gpuboard/internal/source"
)

// A target is what this sidecar is to record.
type target struct {
	name        string
	description string // of what the job's tags cover
	isRank      bool   // of a launch, whose other ranks share the logdir
	isMonitor   bool   // whose other ranks may join at any time, and wait to be covered
	roots       []host.Root
	member      *ranks.Member // if it is one of several ranks on this host
}

// elect waits for this sidecar's turn, if it is one of several ranks. It reports false, once
// ctx has ended, if that never came. If the ranks cannot agree, each records, since a GPU
// recorded twice is better than one not recorded.
func (s *Sidecar) elect(ctx context.Context, job Job) (target, bool) {
	if job.Monitor != nil {
		return s.electMonitor(ctx, job.Monitor, job.Root)
	}
	t := target{name: s.Name}
	if job.PID == 0 {
		return t, true
	}
	t.description, t.roots = "the watched process, with its children", []host.Root{job.Root}
	if !job.Launched {
		return t, true
	}
	t.description = "the command, with its children"
	rank, ok := ranks.FromEnv(os.Getenv, job.Launcher)
	t.isRank = ok
	if job.Earlier.Crash != nil { // an election asks the driver
		t.name = cmp.Or(job.Earlier.Name, t.name)
		return t, true
	}
	if !ok || rank.Alone {
		return t, true
	}
	place := s.logdir
	if s.LogDir == "" { // the default holds each rank's own second
		place = s.cwd
	}
	member, err := ranks.Join(rank, place+" "+s.Name, s.identifyGPUs(ctx), job.Root)
	if member != nil {
		if ok, err = member.Await(ctx); !ok && err == nil {
			if member.IsHung() && s.KillHung {
				s.endJob(ctx, job)
			}
			<-ctx.Done()
			t.member = member
			return t, false
		}
	}
	if err != nil {
		s.Logger.Warn(fmt.Sprintf("cannot agree with the other ranks on who records, so this one does: %v", err))
	}
	if member == nil || err != nil {
		return t, true
	}
	t.description = "every rank of the launch that shares these GPUs on this host, with their children"
	return t.forGroup(member), true
}

// forGroup widens the target to all ranks that share the GPUs of the elected one. Where the
// host has several such groups, each is named after its lowest rank.
func (t target) forGroup(member *ranks.Member) target {
	if lowest, bound := member.Bound(); bound {
		t.name = fmt.Sprintf("%s-rank%d", t.name, lowest)
	}
	t.roots, t.member = member.Roots(), member
	return t
}

// identifyGPUs does not go by index, since under Slurm every rank may call its own GPU 0.
func (s *Sidecar) identifyGPUs(ctx context.Context) string {
	const slowStart = 30 * time.Second // many ranks start the driver at once
	gpus, _ := s.readGPUs(ctx, slowStart)
	id := ""
	for _, d := range gpu.All(gpus) {
		id += gpu.Key(d) + " "
	}
	if id == "" {
		return "unknown " + s.GPUs + " " + source.Settings()
	}
	return id
}

// watchRoots returns a function that gives the roots of the job, and does no I/O. They
// follow the ranks that come and go, until ctx ends.
func (t target) watchRoots(ctx context.Context, period time.Duration) func() []host.Root {
	var roots atomic.Pointer[[]host.Root]
	roots.Store(&t.roots)
	if t.isMonitor {
		period = min(period, SearchPeriod)
	}
	if t.member != nil {
		go every(ctx, period, func() {
			_ = t.member.Refresh() // the last list will do
			roots.Store(new(t.member.Roots()))
		})
	}
	return func() []host.Root { return *roots.Load() }
}
