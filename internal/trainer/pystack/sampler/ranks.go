package sampler

import (
	"math/rand/v2"
	"slices"
	"time"

	"github.com/gpuboard/gpuboard/internal/frame"
	"github.com/gpuboard/gpuboard/internal/trainer/pystack"
)

// A round reads at most so many ranks, and so many of their workers.
const maxBatch, maxWorkers = 8, 2

// choose returns the ranks whose turn it is, and one worker each for some of
// those that have lately waited for theirs.
func (s *Sampler) choose(now time.Time) (batch []*rank, workers map[*rank]int) {
	var waiting []*rank
	for range min(len(s.ranks), maxBatch) {
		s.next %= len(s.ranks)
		r := s.ranks[s.next]
		batch, s.next = append(batch, r), s.next+1
		if s.pace.isFast && len(r.Workers) > 0 && now.Sub(r.waitedAt) < workersFor {
			waiting = append(waiting, r)
		}
	}
	workers = map[*rank]int{}
	for _, i := range rand.Perm(len(waiting))[:min(len(waiting), maxWorkers)] {
		r := waiting[i]
		workers[r] = r.loaders.next(r.Workers)
	}
	return batch, workers
}

// report passes on what was seen of a batch. A worker counts only while its rank
// waits for it.
func (s *Sampler) report(now time.Time, stacks map[int]pystack.Stack, batch []*rank, workers map[*rank]int) {
	var signs frame.Signs
	addSighting := func(r *rank, stack pystack.Stack) {
		seen := frame.Sighting{
			Rank: r.Number, GPU: r.gpu, Worker: stack.PID != r.PID,
			Place: stack.Place, Count: 1, Moved: s.lastHash[stack.PID] != stack.Hash,
		}
		if !seen.Worker {
			seen.Path, seen.Op = s.paths.admit(stack.Path), r.opAt(stack)
		}
		if !seen.Worker && stack.Place.Wait == frame.ForWorkers {
			seen.Workers = r.loaders.count(r.Workers, stack.Place)
		}
		signs.Sightings = append(signs.Sightings, seen)
		s.lastHash[stack.PID] = stack.Hash
	}
	for _, r := range batch {
		stack, ok := stacks[r.PID]
		if !ok || stack.Role != pystack.NoRole { // a launcher looks like a rank until it launches
			continue
		}
		addSighting(r, stack)
		r.waitsForPerson = stack.Place.Wait == frame.AtPrompt || stack.Place.Wait == frame.BetweenCells
		if stack.Place.Wait != frame.ForWorkers {
			continue
		}
		r.waitedAt = now
		if worker, ok := stacks[workers[r]]; ok {
			addSighting(r, worker)
			r.loaders.observe(worker, stack.Place)
		}
	}
	if len(signs.Sightings) > 0 {
		s.Observe(signs)
	}
}

// opAt tells a long stay at a line of host code from many short ones.
func (r *rank) opAt(stack pystack.Stack) frame.Op {
	before := r.hostAt
	r.hostAt = frame.Call{}
	if stack.Op != frame.Host {
		return stack.Op
	}
	r.hostAt = stack.Place.Call
	if r.hostAt == before && before.File != "" {
		return frame.StillHost
	}
	return frame.Host
}

// updateRanks asks the roster anew, and keeps what was seen of the ranks that stay.
func (s *Sampler) updateRanks() {
	gpus := *s.gpus.Load()
	found, before := s.roster.Ranks(gpus.pids()), s.ranks
	s.ranks = make([]*rank, len(found))
	for i, f := range found {
		r := new(rank)
		if j := slices.IndexFunc(before, func(old *rank) bool { return old.PID == f.PID }); j >= 0 {
			r = before[j]
		}
		r.Rank, r.gpu = f, gpus.drivenBy(f, found)
		s.ranks[i] = r
	}
	if s.remote.isDue(time.Now(), len(found) == 0 && s.roster.HasDriver()) {
		s.Logger.Info(noteOnRay)
	}
}

func pidsOf(ranks []*rank) []int {
	pids := make([]int, len(ranks))
	for i, r := range ranks {
		pids[i] = r.PID
	}
	return pids
}

// maxPaths bounds the distinct paths of a recording, each of which takes room on disk.
const maxPaths = 8192

// A pathSet holds the paths that have been reported, and those that lead to them.
type pathSet map[frame.Path]bool

// admit returns a path, or as much of it as is known once the set is full.
func (known *pathSet) admit(path frame.Path) frame.Path {
	if *known == nil {
		*known = pathSet{{}: true}
	}
	isFull, start := len(*known) >= maxPaths, path
	for ; !(*known)[start]; start, _ = start.Split() {
		if !isFull {
			(*known)[start] = true
		}
	}
	if isFull {
		return start
	}
	return path
}

const (
	noteOnRay = "no Python stacks: the job's work runs in Ray's workers, and none that trains was seen among its processes; " +
		`start the cluster within the job, or run "ray start --block" under gpuboard on each node`
	// remoteAfter gives the workers of a cluster within the job the time to start.
	remoteAfter = time.Minute
)

// A remoteNote says when to tell the user that the job's workers are out of sight.
type remoteNote struct {
	since  time.Time
	isTold bool
}

func (n *remoteNote) isDue(now time.Time, holds bool) bool {
	if !holds || n.since.IsZero() {
		n.since = now
	}
	isDue := !n.isTold && now.Sub(n.since) >= remoteAfter
	n.isTold = n.isTold || isDue
	return isDue
}
