package activity

import (
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/gpuboard/gpuboard/internal/frame"
	"github.com/gpuboard/gpuboard/internal/trainer/pystack"
)

const futureFile = "concurrent/futures/_base.py"

// lockName matches the name of a lock's file, or of code that takes one, but not "block" or "clock".
var lockName = regexp.MustCompile(`(?i)(^|[^a-z]|file|^f|porta)lock(s|f|file|er)?($|[^a-z])|file_baton`)

// wakes reports whether a thread that the rank depends on has woken, for something else than to try
// a lock. What is stuck never wakes. What does may be at work that no counter shows, such as a request
// whose connection is closed by the next look, a read from a Unix socket, or the removal of a file.
func (p *process) wakes(t thread, own, rank pystack.Stack) bool {
	if t.used.sleeps == 0 || t.isLogger || p.triesLock(t) {
		return false
	}
	mayGiveResult := awaitsResult(rank.Calls) && p.memoryOf(t.id).notifies
	switch {
	case p.isAwaited: // no stack says more
		return t.id == p.pid
	case p.rankPID == 0:
		return false
	case p.pid != p.rankPID:
		return t.id == p.pid && own.Role == pystack.NoRole && (rank.Place.Wait == frame.ForChild || mayGiveResult)
	case !t.isPython, joins(t.place): // it wakes to see whether the other thread is done
		return false
	case t.leads, mayGiveResult:
		return true
	}
	return joins(rank.Place) && !hasCallIn(rank.Calls, futureFile) // a join does not say whom it is for
}

func (p *process) triesLock(t thread) bool { return p.wantsLock || p.memoryOf(t.id).triesLock }

// markAwaited finds the processes whose waking counts where no stack can be read: each
// leader, and the child that it waits for. A shell waits for the one that it started last.
//
// A shell's loop wakes for each short program that it runs, if only sleep. That counts
// only if it may have made a request, which is so if anything here has opened a connection.
func markAwaited(list []*process, stacks map[int]pystack.Stack, hasConnected bool) {
	youngestChild, awaited := map[int]*process{}, map[*process]bool{}
	for _, p := range list {
		youngestChild[p.parent] = p
	}
	for _, p := range list {
		p.hasStacks = p.hasStacks || len(stacks[p.pid].Threads) > 0
		waitsForChild := p.threads[p.pid].waitsForChild
		p.runsPrograms = p.runsPrograms || waitsForChild
		isSelf := p.pid == os.Getpid() // a Go program, whose threads wake for its monitor
		isAwaited := awaited[p] || p.leads && !p.hasStacks && !isSelf
		if isAwaited && waitsForChild {
			awaited[youngestChild[p.pid]] = true
		}
		isOfLoop := p.runsPrograms || p.earlier.threads == nil
		p.isAwaited = isAwaited && (hasConnected || !isOfLoop)
	}
}

// joins reports whether a thread waits for the end of another, or of the work in a queue.
func joins(p frame.Place) bool {
	return p.Wait == frame.ForThread || p.Wait == frame.NoWait && p.In == "join"
}

// awaitsResult reports whether a thread waits for what another thread or a child hands it: for a
// Future, an Event or a queue, in an event loop, or through multiprocessing.
func awaitsResult(calls []frame.Call) bool {
	if len(calls) == 0 {
		return false
	}
	file := calls[0].File
	return file == "threading.py" || file == "selectors.py" || strings.HasPrefix(file, "multiprocessing/")
}

func hasCallIn(calls []frame.Call, file string) bool {
	return slices.ContainsFunc(calls, func(c frame.Call) bool { return c.File == file })
}

// triesLock reports whether the user's innermost call, or one inside it, takes a lock or is named after one.
func triesLock(t pystack.Thread) bool {
	if t.Locks {
		return true
	}
	for _, c := range t.Calls {
		if c == t.Place.Call {
			return lockName.MatchString(path.Base(c.File)) || lockName.MatchString(c.Function)
		}
		if lockName.MatchString(c.File) || lockName.MatchString(c.Function) {
			return true
		}
	}
	return false
}
