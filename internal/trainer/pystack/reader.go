// Package pystack reads the Python stacks of other processes: those of CPython
// 3.10 to 3.15, on Linux.
//
// It only reads, with process_vm_readv. It never stops, signals or attaches to a
// process. What it reads is untrusted: every length and depth is bounded, and a
// stack that does not hold together is dropped. Only file names, function names
// and line numbers leave the package, and paths are cut so that they name no home
// directory.
//
// Most kernels let only a process's ancestors read it. A [Reader] therefore takes
// a [Request] and gives a [Reply] that can both travel as JSON, and a [Roster]
// makes sense of the replies in whichever process needs them.
package pystack

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/gpuboard/gpuboard/internal/frame"
	"github.com/gpuboard/gpuboard/internal/trainer/pybars"
)

const (
	// timeout is how long Read waits. A read can hang on the lock of a process's
	// address space, or on a file system.
	timeout = time.Second
	// maxStuck is how many reads may hang before no more are begun.
	maxStuck = 8
	// forgetAfter is how long a process is remembered when nobody asks for it.
	forgetAfter = 5 * time.Minute
)

// A ReadFunc serves a request as [Reader.Read] does, perhaps in another process.
type ReadFunc = func(context.Context, Request) (Reply, error)

// ReplyTimeout is how long to wait for a ReadFunc. A Reader answers sooner, unless its process is stopped.
const ReplyTimeout = 2 * timeout

// A Request names the processes to read.
type Request struct {
	Identify []int `json:",omitempty"` // to say what they are, and read those that are Python
	Read     []int `json:",omitempty"` // to read, having been identified before
	Whole    []int `json:",omitempty"` // those of either list whose Calls are wanted
	Threads  []int `json:",omitempty"` // those of either list whose Threads are wanted
	World    []int `json:",omitempty"` // those of either list whose World is wanted
	Bars     []int `json:",omitempty"` // those of either list whose progress bars are wanted
}

// A Reply leaves out the processes that have ended, and the stacks that could not be read.
type Reply struct {
	Processes []Process     `json:",omitempty"`
	Stacks    []Stack       `json:",omitempty"`
	Notes     []string      `json:",omitempty"` // why stacks cannot be had; each comes once
	CPU       time.Duration // what the reply cost
}

// NoRank is the rank of a process whose environment gives none.
const NoRank = -1

// A Process is what a PID is, whether Python or not.
type Process struct {
	PID, Parent     int
	Started         uint64 // in clock ticks since boot
	Python          bool   // and its stacks can be read
	Rank, LocalRank int
	Devices         string `json:",omitempty"` // its CUDA_VISIBLE_DEVICES, or AMD's equivalent
}

// A Role is what a stack shows a process to be.
type Role uint8

// Most processes have no role, and among those are the ranks.
const (
	NoRole   Role = iota
	Worker        // of a DataLoader
	Launcher      // starts ranks, as torchrun does
	Helper        // neither trains nor starts anything that does
)

// A Stack is where a process stands: its thread that trains, or else the main one. In
// backward, the calls of PyTorch's own thread go on from there.
type Stack struct {
	PID   int
	Place frame.Place
	Path  frame.Path `json:",omitzero"`
	Op    frame.Op
	Role  Role   `json:",omitempty"`
	Hash  uint64 // of all its calls; equal stacks have the same in any process
	// Calls has the innermost first. A zero Call stands for the middle of a long stack.
	Calls   []frame.Call `json:",omitempty"`
	Threads []Thread     `json:",omitempty"` // each that runs Python now, the oldest first
	World   int          `json:",omitempty"` // the number of ranks in its launch

	Bars *pybars.Reading `json:",omitempty"`
}

// A Thread is where one thread of a process stands.
type Thread struct {
	ID    int // its name in /proc/PID/task, which for the main thread is the PID; 0 if that is not known
	Place frame.Place
	Hash  uint64       // 0 if its stack changed too fast to be read
	Calls []frame.Call `json:",omitempty"`
	// Locks says that its innermost function takes a file lock, or names a lock's file. It comes with Calls.
	Locks bool `json:",omitempty"`
	// Notifies says that it may end another thread's wait for a result: it belongs to a pool, an
	// event loop or multiprocessing, or its functions name a way to do so. It comes with Calls.
	Notifies bool `json:",omitempty"`
}

// A Reader reads stacks. Its zero value is ready, and it needs no closing.
type Reader struct {
	symbols  cache[symbols]      // by device and inode
	loaded   cache[*interpreter] // by PID and image
	files    cache[*file]        // by the name in the code
	cells    cache[[]uint32]     // by notebook and version
	memories sync.Pool           // of *memory

	mu        sync.Mutex
	processes map[int]*process
	sweptAt   time.Time
	running   int // the goroutines that serve a request, or hang in one
	access    access
	cwd       string
	notes     []string
	notesSent int
}

// access is what the kernel has answered so far.
type access uint8

const (
	untried access = iota
	granted        // for some process, so a refusal concerns only the one refused
	denied         // from the start; refusals go to the kernel's log, so no more are provoked
)

// Read serves a request. It returns within about a second, with what it has by
// then, and it does not panic.
func (r *Reader) Read(request Request) Reply {
	before := cpuTime()
	var reply Reply
	if !supported {
		r.fail(new(process), errNotLinux)
	} else if r.begin() {
		reply = r.await(request)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	reply.Notes, r.notesSent = slices.Clone(r.notes[r.notesSent:]), len(r.notes)
	reply.CPU = cpuTime() - before
	return reply
}

func (r *Reader) begin() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if now := time.Now(); now.Sub(r.sweptAt) > forgetAfter {
		maps.DeleteFunc(r.processes, func(_ int, p *process) bool { return now.Sub(p.askedAt) > forgetAfter })
		r.sweptAt = now
	}
	if r.running >= maxStuck {
		return false
	}
	r.running++
	return true
}

// await does the reading on a goroutine that it can leave behind.
func (r *Reader) await(request Request) Reply {
	var (
		mu    sync.Mutex // guards reply
		reply Reply
		done  = make(chan struct{})
	)
	deadline := time.Now().Add(timeout)
	go func() {
		defer close(done)
		m, ok := r.memories.Get().(*memory)
		if !ok {
			m = new(memory)
		}
		for i, pid := range slices.Concat(request.Read, request.Identify) {
			if time.Now().After(deadline) {
				break
			}
			processes, stacks := r.visit(pid, m, i >= len(request.Read), request)
			mu.Lock()
			reply.Processes, reply.Stacks = append(reply.Processes, processes...), append(reply.Stacks, stacks...)
			mu.Unlock()
		}
		r.memories.Put(m)
		r.mu.Lock()
		r.running--
		r.mu.Unlock()
	}()
	select {
	case <-done:
	case <-time.After(timeout):
	}
	mu.Lock()
	defer mu.Unlock()
	return Reply{Processes: slices.Clip(reply.Processes), Stacks: slices.Clip(reply.Stacks)}
}

// visit returns at most one process and one stack. It passes over a process in
// which an earlier read still hangs.
func (r *Reader) visit(pid int, m *memory, identify bool, request Request) (processes []Process, stacks []Stack) {
	p := r.process(pid)
	if p == nil || !p.busy.TryLock() {
		return nil, nil
	}
	defer p.busy.Unlock()
	defer func() {
		// The job's supervisor must outlive any fault in here, or in debug/elf.
		if recover() != nil {
			r.fail(p, errUnreadable)
		}
	}()
	if identify || p.image == "" {
		if !r.identify(p, m) {
			r.forget(pid)
			return nil, nil
		}
		processes = []Process{p.Process}
	}
	if p.python == nil {
		return processes, nil
	}
	calls, err := r.mainStack(p, m)
	if err != nil || len(calls) == 0 {
		r.fail(p, err)
		return processes, nil
	}
	r.mu.Lock()
	r.access = granted
	r.mu.Unlock()
	whole := slices.Contains(request.Whole, pid)
	v := r.trainingThread(p, m, threadStack{p.thread, calls})
	stack := p.summarize(m, v, whole)
	p.packageUse.observe(v.calls, stack.Op)
	if slices.Contains(request.Threads, pid) {
		stack.Threads = r.allThreads(p, m, whole)
	}
	if slices.Contains(request.World, pid) {
		stack.World = r.worldSize(p, m)
	}
	if slices.Contains(request.Bars, pid) {
		stack.Bars = p.progressBars(m)
	}
	return processes, []Stack{stack}
}

// process returns what is remembered of a PID, or nil if nothing may be read.
func (r *Reader) process(pid int) *process {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.access == denied {
		return nil
	}
	if r.processes == nil {
		r.processes = map[int]*process{}
	}
	p := r.processes[pid]
	if p == nil {
		p = &process{Process: Process{PID: pid}}
		r.processes[pid] = p
	}
	p.askedAt = time.Now()
	return p
}

func (r *Reader) forget(pid int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.processes, pid)
}

// fail gives a process up, with a note, if the error is one that lasts.
func (r *Reader) fail(p *process, err error) {
	text := noteFor(err)
	if text == "" {
		return
	}
	p.python, p.Python, p.failed = nil, false, true
	r.mu.Lock()
	defer r.mu.Unlock()
	if _, refused := errors.AsType[refusal](err); refused && r.access == untried {
		r.access = denied
	}
	if !slices.Contains(r.notes, text) {
		r.notes = append(r.notes, text)
	}
}

// workingDirectory returns that of the first Python process, so that a file keeps
// one name though ranks change directory.
func (r *Reader) workingDirectory(cwd string) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.cwd == "" {
		r.cwd = cwd
	}
	return r.cwd
}
