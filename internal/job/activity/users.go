package activity

import (
	"math"
	"slices"

	"github.com/gpuboard/gpuboard/internal/frame"
	"github.com/gpuboard/gpuboard/internal/gpu"
	"github.com/gpuboard/gpuboard/internal/host"
	"github.com/gpuboard/gpuboard/metric"
)

// Users are the processes that the driver lists on each GPU. In a container its PIDs
// are the host's, and then none of them is the job's.
type Users []gpuUsers

type gpuUsers struct {
	index     int
	processes []metric.Process
	usedByJob bool // now or earlier
	hasOthers bool // than one process of the job's
}

// UsersOf returns nil for a reading that has no list of processes.
func UsersOf(devices []metric.Device) (users Users) {
	for id, d := range gpu.All(devices) {
		if d.Processes != nil {
			others := len(d.Processes) > 1 || len(d.Processes) == 1 && d.Values.Get(metric.JobMemoryGiB) == 0
			users = append(users, gpuUsers{id.GPU, d.Processes, wasJobSeenOn(d), others})
		}
	}
	return users
}

// wasJobSeenOn leaves out a GPU that is only guessed to be the job's, which is no ground for
// ending a job. Such a GPU lacks the job's memory, though the driver gives each process's.
func wasJobSeenOn(d *metric.Device) bool {
	lacksSizes := slices.ContainsFunc(d.Processes, func(p metric.Process) bool { return math.IsNaN(p.MemoryGiB) })
	return d.UsedByJob && (d.Values.Has(metric.JobMemoryGiB) || lacksSizes)
}

func (users Users) knowJob() bool {
	return slices.ContainsFunc(users, func(g gpuUsers) bool { return g.usedByJob })
}

// Ranks returns the job's processes that are on a GPU.
func (users Users) Ranks(isJobs func(pid int) bool) map[int]Rank {
	ranks := map[int]Rank{}
	for _, g := range users {
		for _, p := range g.processes {
			if !g.usedByJob || !isJobs(p.PID) {
				continue
			}
			r := Rank{Number: frame.NoRank, GPU: g.index}
			if before, ok := ranks[p.PID]; ok && before != r {
				r.GPU = frame.AnyGPU
			}
			ranks[p.PID] = r
		}
	}
	return ranks
}

// MayBeShared is a cheap test that [Users.Shared] can return any GPU.
func (users Users) MayBeShared() bool {
	return slices.ContainsFunc(users, func(g gpuUsers) bool { return g.usedByJob && g.hasOthers })
}

// Shared returns the job's GPUs on which another process runs too.
func (users Users) Shared(isJobs func(pid int) bool) (indices []int) {
	for _, g := range users {
		if g.usedByJob && slices.ContainsFunc(g.processes, func(p metric.Process) bool { return !isJobs(p.PID) && lives(p) }) {
			indices = append(indices, g.index)
		}
	}
	return indices
}

func lives(p metric.Process) bool {
	_, ok := host.Find(p.PID)
	return ok
}

// AreOutside reports whether the GPUs' work may be done by processes that are not seen as
// the job's, as when its command only asks a daemon to start the trainer. Where the
// driver's PIDs mean nothing here, the job is believed if it seems to use a GPU itself.
func (users Users) AreOutside(seemsToUseGPU bool) bool {
	if users.knowJob() {
		return false
	}
	return slices.ContainsFunc(users, func(g gpuUsers) bool {
		return len(g.processes) > 0 && !seemsToUseGPU || slices.ContainsFunc(g.processes, lives)
	})
}

// Held returns those of the GPUs that the job may still hold.
func (users Users) Held(indices []int, isJobs func(pid int) bool) []int {
	return slices.DeleteFunc(slices.Clone(indices), func(index int) bool {
		if !slices.ContainsFunc(users, func(g gpuUsers) bool { return g.index == index }) {
			return false
		}
		return !slices.ContainsFunc(users, func(g gpuUsers) bool {
			return g.index == index && slices.ContainsFunc(g.processes, func(p metric.Process) bool { return isJobs(p.PID) || !lives(p) })
		})
	})
}
