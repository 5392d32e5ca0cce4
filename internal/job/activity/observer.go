// Package activity tells what a job's threads and children do while its GPUs do not
// work: which of them compute, move bytes, or wait for a person or a disk.
//
// It leaves out what goes on in a hung job too: loops that poll, and heartbeats.
// Whether a busy thread only waits for a GPU is for the analysis to say, which knows the GPUs.
package activity

import (
	"maps"
	"slices"
	"time"

	"github.com/gpuboard/gpuboard/internal/frame"
	"github.com/gpuboard/gpuboard/internal/host"
	"github.com/gpuboard/gpuboard/internal/trainer/pystack"
)

const (
	// maxStacks bounds the processes whose Python threads one look reads.
	maxStacks = 32
	// maxDepth bounds a climb through parents, which reused PIDs could make endless.
	maxDepth = 64
)

// A Job is what is known of the job at one look.
type Job struct {
	Processes []host.Process // parents first
	// Ranks has, by PID, the Python ranks and the other processes that the driver lists on a GPU.
	Ranks map[int]Rank
	// Paused is the seconds for which no GPU has worked since one first did, or
	// infinite if that is not known.
	Paused float64
	// Read returns the stacks of those of the processes that run Python, by PID. It may be nil.
	Read func(pystack.Request) map[int]pystack.Stack
}

// Has reports whether a process is one of the job's.
func (j Job) Has(pid int) bool {
	return slices.ContainsFunc(j.Processes, func(p host.Process) bool { return p.PID == pid })
}

// A Rank is a process that drives a GPU.
type Rank struct {
	Number int // or frame.NoRank
	GPU    int // or frame.AnyGPU
}

// A Look is what the job has done since the look before.
type Look struct {
	Actions  []frame.Action
	Partial  bool // a process has run whose bytes cannot be counted
	OpensGPU bool // a process has a GPU's device open
	World    World
	Threads  int // that were looked at, which the cost follows
}

// An Observer watches one job. It is not safe for concurrent use.
type Observer struct {
	system      system
	processes   map[int]*process // nil before the first look of a standstill
	at          time.Time
	opened      float64 // connections, up to then
	rankCounter rankCounter
}

// New returns an Observer for the job that has the given first process.
func New(root int) *Observer { return &Observer{system: newSystem(root)} }

// Rest ends a standstill.
func (o *Observer) Rest() { o.processes = nil }

// CountRanks learns which ranks run here, so that one that dies is not taken for a remote one.
func (o *Observer) CountRanks(job Job) {
	o.Rest()
	o.read(job)
	o.Rest()
}

// Look reads the job. The first look of a standstill has nothing to compare with, and reports false.
func (o *Observer) Look(now time.Time, job Job) (look Look, ok bool) {
	isFirst, seconds := o.processes == nil, now.Sub(o.at).Seconds()
	o.at = now
	list := o.read(job)
	connections, hasConnections := o.readConnections(list)
	opened, isCounted := o.system.connectionsOpened()
	hasConnected := !isCounted || opened != o.opened
	o.opened = opened
	if isFirst {
		for _, p := range list {
			p.learnBaselines(connections, job.Paused)
		}
		return Look{}, false
	}
	o.rankCounter.IsConnected = false
	counted := map[uint32]bool{} // a child inherits its parent's sockets
	for _, p := range list {
		p.measure(connections, counted)
		hidesBytes := p.unreadable || len(p.sockets) > 0 && !hasConnections
		look.Partial = look.Partial || p.hasRun && hidesBytes
		look.OpensGPU, look.Threads = look.OpensGPU || p.opensGPU, look.Threads+len(p.threads)
		isConnected := slices.ContainsFunc(p.sockets, func(inode uint32) bool { return connections[inode].mayBePeer })
		o.rankCounter.IsConnected = o.rankCounter.IsConnected || isConnected && p.mayDriveGPU
	}
	stacks := readStacks(list, job, seconds)
	markAwaited(list, stacks, hasConnected)
	for _, p := range list {
		for _, a := range p.actions(stacks[p.pid], stacks[p.rankPID], seconds) {
			look.Actions = append(look.Actions, p.attribute(a, stacks))
		}
	}
	look.Actions, look.World = condense(look.Actions), o.rankCounter.World
	return look, true
}

// read brings the processes up to date, and returns those that live, parents first.
func (o *Observer) read(job Job) (list []*process) {
	earlier := o.processes
	o.processes = make(map[int]*process, len(job.Processes))
	for _, running := range job.Processes {
		p := earlier[running.PID]
		if p == nil || p.started != running.Started {
			p = &process{pid: running.PID, started: running.Started}
		}
		u, ok := o.system.usage(p.pid, p.usage)
		if !ok {
			continue
		}
		p.earlier, p.usage = p.usage, u
		o.processes[p.pid], list = p, append(list, p)
	}
	o.assignRoles(list, job)
	for _, p := range list {
		if p.name != p.earlier.name { // it is new, or runs another program
			o.rankCounter.count(o.system.environment(p.pid), func(variable string) bool { return o.system.environment(o.rootOf(p).pid)(variable) == "" })
		}
	}
	o.askRanks(list, job)
	return list
}

func (o *Observer) readConnections(list []*process) (byInode map[uint32]connection, ok bool) {
	var inodes []uint32
	for _, p := range list {
		inodes = append(inodes, p.sockets...)
	}
	if len(inodes) == 0 {
		return nil, true
	}
	return o.system.connections(inodes)
}

// askRanks reads the size of the launch from each rank's memory, once. /proc shows neither
// the variables that a script has set, nor any after setproctitle.
func (o *Observer) askRanks(list []*process, job Job) {
	var pids []int
	for _, p := range list {
		if p.rankPID == p.pid && p.rank.Number != frame.NoRank && !p.isCounted {
			pids = append(pids, p.pid)
		}
	}
	if len(pids) == 0 || job.Read == nil {
		return
	}
	for pid, stack := range job.Read(pystack.Request{Read: pids, World: pids}) {
		p := o.processes[pid]
		o.rankCounter.add(stack.World, p.rank.Number, 0)
		p.isCounted = true
	}
}

// assignRoles tells the ranks from their launchers and their children. Where no rank is
// known, any process may drive a GPU, and the roots lead.
func (o *Observer) assignRoles(list []*process, job Job) {
	ranks := maps.Clone(job.Ranks)
	maps.DeleteFunc(ranks, func(pid int, _ Rank) bool { return o.processes[pid] == nil })
	for _, p := range list {
		rank, isRank := ranks[p.pid]
		parent := o.processes[p.parent]
		p.role = role{leads: isRank, mayDriveGPU: isRank}
		if len(ranks) == 0 {
			p.role = role{leads: parent == nil, mayDriveGPU: true}
		}
		switch {
		case isRank:
			p.rank, p.rankPID = rank, p.pid
		case parent != nil && parent.rankPID != 0:
			p.rank, p.rankPID = parent.rank, parent.rankPID
		default:
			p.rank = Rank{Number: frame.NoRank, GPU: frame.AnyGPU}
		}
	}
	for _, p := range slices.Backward(list) {
		parent, headsRank := o.processes[p.parent], p.leads || p.launches
		if headsRank && parent != nil && !parent.leads {
			parent.launches = true
		}
	}
}

func (o *Observer) rootOf(p *process) *process {
	for depth := 0; depth < maxDepth && o.processes[p.parent] != nil; depth++ {
		p = o.processes[p.parent]
	}
	return p
}

// readStacks reads only where a stack can change the verdict, and for the ranks first.
func readStacks(list []*process, job Job, seconds float64) map[int]pystack.Stack {
	var ranks, others []int
	for _, p := range list {
		if !p.isActive(seconds) {
			continue
		}
		if p.rankPID != 0 && !slices.Contains(ranks, p.rankPID) {
			ranks = append(ranks, p.rankPID)
		}
		if p.rankPID != p.pid {
			others = append(others, p.pid)
		}
	}
	pids := slices.Concat(ranks, others)
	if pids = pids[:min(len(pids), maxStacks)]; len(pids) == 0 || job.Read == nil {
		return nil
	}
	return job.Read(pystack.Request{Read: pids, Threads: pids, Whole: pids})
}

// condense keeps the weightiest action of each kind for each rank.
func condense(actions []frame.Action) (kept []frame.Action) {
	slices.SortStableFunc(actions, frame.Action.Compare)
	seen := map[frame.Action]bool{}
	for _, a := range actions {
		if key := (frame.Action{Kind: a.Kind, Rank: a.Rank, GPU: a.GPU, Wait: a.Wait}); !seen[key] {
			seen[key], kept = true, append(kept, a)
		}
	}
	return kept
}
