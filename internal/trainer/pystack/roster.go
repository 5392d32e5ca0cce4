package pystack

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/gpuboard/gpuboard/internal/frame"
)

// A young process is identified often, since it may be about to run another
// program or take up its role. The old ones take turns.
const (
	minRecheck        = 500 * time.Millisecond
	recheckPerProcess = time.Second
	maxIdentify       = 16 // in one request
)

// A Rank is a process that trains.
type Rank struct {
	Process
	Number  int   // the launcher's, or else by age
	Workers []int // the PIDs of its DataLoaders' workers, the oldest first
}

// A Roster tells which of a job's processes are its ranks. Its zero value is ready.
type Roster struct {
	pids    []int // as last given to Due
	members map[int]*member
}

type member struct {
	Process
	found, due      time.Time
	role            Role       // by its last stack
	wait            frame.Wait // likewise
	evidence        evidence   // the strongest so far
	waitsForCluster bool       // it has been seen to wait for a cluster's tasks
	number          int        // as a rank, so that it is kept when others come and go
}

// evidence says how surely a process trains.
type evidence uint8

const (
	noEvidence   evidence = iota
	seenWaiting           // for a GPU, which a thread that was preempted can seem to do
	seenTraining          // in a loader, a model or a collective
	listedOnGPU           // by the driver
)

func evidenceIn(s Stack) evidence {
	switch {
	case s.Place.Phase == data, s.Place.Wait == frame.ForPeers, s.Op.Launches():
		return seenTraining
	case s.Place.Wait == frame.ForGPU:
		return seenWaiting
	}
	return noEvidence
}

func (m *member) trains() bool { return m.evidence > noEvidence }

// Due takes the job's processes, and returns those that are to be identified now.
func (r *Roster) Due(now time.Time, pids []int) []int {
	if !slices.Equal(pids, r.pids) {
		r.setMembers(now, pids)
	}
	var due []int
	for pid, m := range r.members {
		if !m.due.After(now) {
			due = append(due, pid)
		}
	}
	slices.SortFunc(due, func(a, b int) int { return cmp.Or(r.members[a].due.Compare(r.members[b].due), a-b) })
	return due[:min(len(due), maxIdentify)]
}

// setMembers adds the processes that are new, and forgets those that have ended.
func (r *Roster) setMembers(now time.Time, pids []int) {
	members := make(map[int]*member, len(pids))
	for _, pid := range pids {
		members[pid] = r.members[pid]
		if members[pid] == nil {
			members[pid] = &member{Process: Process{PID: pid}, found: now, number: NoRank}
		}
	}
	r.pids, r.members = slices.Clone(pids), members
}

// Update takes in the reply to a request.
func (r *Roster) Update(now time.Time, request Request, reply Reply) {
	for _, pid := range request.Identify {
		if m := r.members[pid]; m != nil {
			m.Python = false // unless the reply has it
			oneTurn := recheckPerProcess * time.Duration(len(r.members))
			m.due = now.Add(max(minRecheck, min(now.Sub(m.found)/2, oneTurn)))
		}
	}
	for _, p := range reply.Processes {
		if m := r.members[p.PID]; m != nil {
			if m.Started != p.Started {
				*m = member{found: now, due: now.Add(minRecheck), number: NoRank}
			}
			m.Process = p
		}
	}
	unread := slices.Clone(request.Read)
	for _, s := range reply.Stacks {
		unread = slices.DeleteFunc(unread, func(pid int) bool { return pid == s.PID })
		if m := r.members[s.PID]; m != nil {
			m.role, m.wait = s.Role, s.Place.Wait
			m.evidence = max(m.evidence, evidenceIn(s))
			m.waitsForCluster = m.waitsForCluster || m.wait == frame.ForRemote
		}
	}
	for _, pid := range unread { // it may have ended, or run another program
		if m := r.members[pid]; m != nil && m.due.Sub(now) > minRecheck {
			m.due = now.Add(minRecheck)
		}
	}
}

// Ranks returns the ranks in order. It takes the processes that the driver lists
// on the job's GPUs, which in a container may be none.
func (r *Roster) Ranks(onGPU []int) []Rank {
	pythons := slices.DeleteFunc(slices.Collect(maps.Values(r.members)), func(m *member) bool { return !m.Python })
	slices.SortFunc(pythons, func(a, b *member) int { return cmp.Or(cmp.Compare(a.Started, b.Started), a.PID-b.PID) })
	gpusKnown := false
	for _, m := range pythons {
		if slices.Contains(onGPU, m.PID) {
			m.evidence, gpusKnown = listedOnGPU, true
		}
	}
	launchers := map[*member]bool{}
	for _, m := range pythons {
		if parent := r.ancestor(m, isPython); parent != nil && parent.launches(m) {
			launchers[parent] = true
		}
	}
	var ranks []*member
	workers := map[*member][]int{}
	for _, m := range pythons { // parents first
		owner := r.ancestor(m, func(a *member) bool { return slices.Contains(ranks, a) })
		switch {
		case m.role == Worker:
			workers[owner] = append(workers[owner], m.PID)
		case m.role != NoRole, launchers[m], isDriver(m):
		case r.isRank(m, owner, slices.Contains(onGPU, m.PID), gpusKnown):
			ranks = append(ranks, m)
		}
	}
	assignNumbers(ranks)
	list := make([]Rank, len(ranks))
	for i, m := range ranks {
		list[i] = Rank{m.Process, m.number, workers[m]}
	}
	slices.SortFunc(list, func(a, b Rank) int { return a.Number - b.Number })
	return list
}

// isRank judges a process that has no other role. The owner is the nearest rank among its ancestors, or nil.
func (r *Roster) isRank(m, owner *member, isOnGPU, gpusKnown bool) bool {
	switch {
	case isOnGPU:
		return true
	case r.ancestor(m, isDriver) != nil && (gpusKnown || !m.trains()):
		return false // Ray's cluster has many processes without a GPU
	case owner != nil:
		// Lightning's rank 0 starts the others. Any other child inherits its parent's rank.
		return m.Rank != NoRank && m.Rank != max(owner.Rank, 0)
	case m.trains(), m.Rank > 0:
		return true
	}
	runsBesideTrainer := gpusKnown && r.ancestor(m, isPython) == nil
	return !runsBesideTrainer
}

// HasDriver reports whether a process that does not train itself has a cluster run its tasks.
func (r *Roster) HasDriver() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(r.members)), isDriver)
}

func isDriver(m *member) bool { return m.waitsForCluster && !m.trains() }
func isPython(m *member) bool { return m.Python }

// launches reports whether m is a launcher of the user's own, going by one of its
// children: it waits for the child, or has made it rank 0.
func (m *member) launches(child *member) bool {
	if child.role != NoRole && child.role != Launcher {
		return false
	}
	if m.trains() && m.evidence >= child.evidence {
		return false
	}
	return m.wait == frame.ForChild || child.Rank == 0 && m.Rank == NoRank
}

// ancestor returns the nearest one that matches, or nil.
func (r *Roster) ancestor(m *member, matches func(*member) bool) *member {
	for range r.members { // reused PIDs could form a cycle
		if m = r.members[m.Parent]; m == nil || matches(m) {
			return m
		}
	}
	return nil
}

// assignNumbers gives each rank its launcher's number, or else the one that it had, or
// else the lowest that is free.
func assignNumbers(ranks []*member) {
	taken := map[int]bool{NoRank: true}
	assign := func(wanted func(*member) int) {
		ranks = slices.DeleteFunc(slices.Clone(ranks), func(m *member) bool {
			n := wanted(m)
			if taken[n] {
				return false
			}
			m.number, taken[n] = n, true
			return true
		})
	}
	assign(func(m *member) int { return m.Rank })
	assign(func(m *member) int { return m.number })
	assign(func(*member) int {
		n := 0
		for taken[n] {
			n++
		}
		return n
	})
}
