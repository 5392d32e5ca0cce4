package activity

// A role is what a process is to the job.
type role struct {
	rank        Rank // that it is, or descends from
	rankPID     int  // 0 for none
	leads       bool // what its main thread does is the job's own progress
	launches    bool // it is an ancestor of a rank
	mayDriveGPU bool
}

// A process is one of the job's, through a standstill.
type process struct {
	pid     int
	started uint64
	role
	usage
	earlier usage

	memories     map[int]*threadMemory
	flows        map[uint32]*flow
	hasRun       bool
	hasStacks    bool // they have been read in this standstill
	runsPrograms bool // it has been seen to wait for one
	isAwaited    bool // see markAwaited
	isCounted    bool // as a rank of the launch, by what its memory holds

	computes, busy, copies, networks leakyBucket
}

type threadMemory struct {
	reads, writes baseline
	hash          uint64 // of its Python stack, when that was last read
	triesLock     bool   // by that stack
	notifies      bool   // its code can end another thread's wait
}

// A flow is a connection through a standstill.
type flow struct {
	connection
	baseline baseline
	isOld    bool       // it was there at the first look
	grown    connection // since the look before
}

func (p *process) memoryOf(id int) *threadMemory {
	if p.memories == nil {
		p.memories = map[int]*threadMemory{}
	}
	if p.memories[id] == nil {
		p.memories[id] = new(threadMemory)
	}
	return p.memories[id]
}

// learnBaselines takes what each thread and connection did up to the standstill. A thread
// that has computed all along is a worker, and has no heartbeat.
func (p *process) learnBaselines(connections map[uint32]connection, paused float64) {
	for id, t := range p.threads {
		if id == exited || t.cpu < computing.perSecond*t.age+startUpSeconds {
			*p.memoryOf(id) = threadMemory{reads: newBaseline(t.read, t.age, paused), writes: newBaseline(t.written, t.age, paused)}
		}
	}
	p.flows = map[uint32]*flow{}
	for _, inode := range p.sockets {
		if c, ok := connections[inode]; ok {
			p.flows[inode] = &flow{connection: c, baseline: newBaseline(c.bytes, p.age, paused), isOld: true}
		}
	}
}

// startUpSeconds is the CPU time that an interpreter takes to start.
const startUpSeconds = 0.5

// measure follows the connections that no other process has been counted for.
func (p *process) measure(connections map[uint32]connection, counted map[uint32]bool) {
	earlier := p.flows
	p.flows = map[uint32]*flow{}
	for _, inode := range p.sockets {
		c, ok := connections[inode]
		if !ok || counted[inode] {
			continue
		}
		f := earlier[inode]
		if f == nil {
			f = new(flow)
		}
		f.grown, f.connection = connection{bytes: max(c.bytes-f.bytes, 0), segments: c.segments - f.segments}, c
		p.flows[inode], counted[inode] = f, true
	}
	p.hasRun = false
	for id := range p.threads {
		p.hasRun = p.hasRun || p.used(id) != counters{}
	}
	for id := range p.memories {
		if _, lives := p.threads[id]; !lives {
			delete(p.memories, id)
		}
	}
}

// used returns what a thread has used since the look before.
func (p *process) used(id int) counters {
	before, isKnown := p.earlier.threads[id]
	used := p.threads[id].minus(before.counters)
	if !isKnown && used.read < copying.depth {
		used.read = 0 // every program reads its libraries
	}
	return used
}

// isActive reports whether the process has done anything that its stacks could explain.
func (p *process) isActive(seconds float64) bool {
	for id, t := range p.threads {
		used := p.used(id)
		mayBeAwaited := p.rankPID == p.pid || p.rankPID != 0 && id == p.pid
		runs := t.state != asleep || used.cpu >= computing.perSecond*seconds
		movesBytes := used.written+used.dirtied > 0 || used.read >= pollBytes*seconds
		if runs || movesBytes || mayBeAwaited && used.sleeps > 0 {
			return true
		}
	}
	for _, f := range p.flows {
		if f.grown.bytes > 0 {
			return true
		}
	}
	return false
}
