package activity

import (
	"math"
	"os"
	"slices"
	"strings"

	"github.com/gpuboard/gpuboard/internal/frame"
	"github.com/gpuboard/gpuboard/internal/trainer/pystack"
)

const (
	// A loop that polls runs for some microseconds between two sleeps, and work for
	// longer than pollSeconds. The CPU time of such a loop counts for pollWeight of itself.
	pollSeconds, pollWeight = 0.0005, 0.1
	// CUDA's wait never sleeps. A thread that does so often a second, and for most of its time, is in no such wait.
	sleepsPerSecond = 4
)

// loggers are the Python packages and the programs that only report on a job.
var loggers = []string{
	"wandb", "mlflow", "comet_ml", "neptune", "clearml", "aim", "swanlab", "sentry_sdk", "tensorboardX", "codecarbon", "tqdm", "rich",
	"wandb-core", "wandb-xpu", "gpu_stats", "tensorboard", "nvidia-smi", "rocm-smi", "tee", "gpuboard", "gpuboard-helper",
}

// A thread is what one look has found of it.
type thread struct {
	threadUsage
	id       int
	used     counters
	was      state
	place    frame.Place
	calls    []frame.Call
	isPython bool
	hasMoved bool // its stack has
	leads    bool
	isLogger bool
}

func (p *process) thread(id int, stack pystack.Stack) thread {
	t := thread{threadUsage: p.threads[id], id: id, used: p.used(id), was: p.earlier.threads[id].state, leads: p.leads && id == p.pid}
	if i := slices.IndexFunc(stack.Threads, func(python pystack.Thread) bool { return python.ID == id }); i >= 0 && id != exited {
		python, memory := stack.Threads[i], p.memoryOf(id)
		t.place, t.calls, t.isPython = python.Place, python.Calls, true
		t.hasMoved = python.Hash == 0 || memory.hash != 0 && memory.hash != python.Hash
		t.leads = t.leads || p.leads && python.Hash == stack.Hash // it trains
		memory.hash = python.Hash
		memory.triesLock = triesLock(python) || python.Hash == 0 && memory.triesLock
		memory.notifies = python.Notifies || python.Hash == 0 && memory.notifies
	}
	if t.state == runnable && p.pid == os.Getpid() {
		t.state = asleep // or the thread that looks would always seem to run
	}
	library, _, _ := strings.Cut(t.place.File, "/")
	t.isLogger = !t.leads && (slices.Contains(loggers, library) || p.isLogger())
	return t
}

func (p *process) isLogger() bool { return !p.leads && slices.Contains(loggers, p.name) }

// A total sums up one kind of action, and keeps the line of the thread that does most of it.
type total struct {
	amount, weighed, most float64
	call                  frame.Call
}

func (s *total) add(t thread, amount, weighed float64) {
	s.amount, s.weighed = s.amount+amount, s.weighed+weighed
	if weighed > s.most {
		s.most, s.call = weighed, t.place.Call
	}
}

// actions returns what the process has done in the seconds since the look before.
func (p *process) actions(stack, rank pystack.Stack, seconds float64) (actions []frame.Action) {
	var computes, busy, copies total
	threads := make([]thread, 0, len(p.threads))
	for id := range p.threads {
		t := p.thread(id, stack)
		threads = append(threads, t)
		if p.mayWaitForGPU(t, seconds) {
			busy.add(t, t.used.cpu, t.workSeconds(seconds))
		} else {
			computes.add(t, t.used.cpu, t.workSeconds(seconds))
		}
		copies.add(t, t.bytes(), t.bytes())
		if kind, ok := p.waitOf(t); ok {
			actions = append(actions, frame.Action{Kind: kind, Call: t.place.Call})
		}
		if p.trickles(t, seconds) {
			actions = append(actions, trickle(t, t.bytes()/seconds))
		}
		if p.wakes(t, stack, rank) {
			actions = append(actions, frame.Action{Kind: frame.Wakes, Call: t.place.Call})
		}
	}
	if p.computes.overflows(computing, computes.weighed, seconds) {
		actions = append(actions, frame.Action{Kind: frame.Computes, Call: computes.call, Cores: computes.amount / seconds})
	}
	if p.busy.overflows(computing, busy.weighed, seconds) {
		actions = append(actions, frame.Action{Kind: frame.Busy, Call: busy.call, Cores: busy.amount / seconds})
	}
	if p.copies.overflows(copying, copies.amount, seconds) {
		actions = append(actions, frame.Action{Kind: frame.Transfers, Call: copies.call, BytesPerSecond: copies.amount / seconds})
	}
	if a, ok := p.traffic(threads, seconds); ok {
		actions = append(actions, a)
	}
	return actions
}

// workSeconds returns the CPU time that counts as work.
func (t thread) workSeconds(seconds float64) float64 {
	switch {
	case t.id == exited, t.isLogger, t.used.cpu < pollSeconds*t.used.sleeps:
		return pollWeight * t.used.cpu
	case t.state == runnable && t.was == runnable && t.used.sleeps == 0:
		return seconds // it would run all the time, if the machine let it
	}
	return t.used.cpu
}

func (t thread) bytes() float64 {
	if t.used.written > 0 { // a line of a log dirties a whole page
		return t.used.read + t.used.written
	}
	return t.used.read + t.used.dirtied
}

// mayWaitForGPU reports whether a thread's CPU time may be that of a wait for the GPU or a peer.
func (p *process) mayWaitForGPU(t thread, seconds float64) bool {
	switch {
	case !p.mayDriveGPU, t.id == exited:
		return false
	case t.place.Wait == frame.ForGPU, t.place.Wait == frame.ForPeers:
		return true
	case t.used.sleeps >= sleepsPerSecond*seconds && t.used.cpu < seconds/2:
		return false
	}
	return !t.isPython || t.leads && !t.hasMoved
}

func (p *process) waitOf(t thread) (frame.ActionKind, bool) {
	switch {
	case t.state == stopped && p.mayDriveGPU:
		return frame.Stopped, true
	case t.state == onPerson, t.place.Wait == frame.AtPrompt:
		return frame.WaitsForPerson, true
	case t.isInLongTransfer() && !t.isLogger:
		return frame.Transfers, true
	case t.state == onDisk:
		return frame.WaitsForDisk, true
	}
	return "", false
}

// isInLongTransfer reports whether a thread advances in one long call, whose bytes count only once it returns.
func (t thread) isInLongTransfer() bool {
	isBlockedOnIO := t.state == onDisk || t.state == onPipe
	return isBlockedOnIO && t.was == t.state && t.used.sleeps > 0
}

// attribute says whose an action is, and rounds its figures for the disk.
func (p *process) attribute(a frame.Action, stacks map[int]pystack.Stack) frame.Action {
	a.Rank, a.GPU, a.Wait = p.rank.Number, p.rank.GPU, stacks[p.rankPID].Place.Wait
	if p.rankPID != p.pid || a.Rank == frame.NoRank {
		a.Process = p.name
	}
	a.Cores, a.BytesPerSecond = math.Round(100*a.Cores)/100, math.Ceil(a.BytesPerSecond)
	return a
}
