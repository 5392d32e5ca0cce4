package pystack

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/gpuboard/gpuboard/internal/frame"
)

const (
	// Every thread is looked at once in so many reads, and more often until one is seen to use the GPU.
	surveyEvery, eagerSurveyEvery = 8, 2
	// maxSurveyed bounds the work for a process with a large pool of threads.
	maxSurveyed = 64
	// fading is what is left of a vote after a survey, so that training can move to another thread.
	fading = 0.98
)

// The votes for the thread that trains. Each sign outweighs the next, which other threads
// show too: a transform can be a Module, and a logger can wait for the loss.
const learnsVote, launchesVote, waitsVote, movesVote = 400, 20, 1, 0.01

// sureVotes is more than movement alone can add up to.
const sureVotes = movesVote / (1 - fading)

// A follower knows which thread of a process trains.
type follower struct {
	reads   int
	leader  uint64 // its state, or 0 for the main thread
	threads map[uint64]*threadVotes
	// autograd has the threads that run backward for a device, as found among the listed ones.
	autograd, listed []uint64
}

type threadVotes struct {
	votes float64
	hash  uint64
}

// A view is the stack of one thread.
type view struct {
	thread uint64
	calls  []*call
}

// follow takes the main thread, and returns the one that trains.
func (r *Reader) follow(p *process, m *memory, main view) view {
	f, s := &p.follower, describe(main.calls, nil)
	if s.Role != NoRole {
		return main
	}
	leader := f.threads[cmp.Or(f.leader, main.thread)]
	isUnsure := leader == nil || leader.votes < sureVotes
	f.reads++
	isDue := f.reads%surveyEvery == 0 || isUnsure && (f.reads%eagerSurveyEvery == 0 || s.Place.Wait == frame.ForThread)
	if !isDue && f.leader == 0 && !isInBackward(main.calls) {
		return main
	}
	states := p.threadStates(m) // a state that is not listed has been freed
	if len(states) < 2 {
		f.leader = 0
		return main
	}
	if isDue {
		r.survey(p, m, states, s.Place.Wait == frame.ForThread)
	}
	v := main
	if slices.Contains(states, f.leader) {
		if calls, _ := r.callsOf(p, m, f.leader); len(calls) > 0 {
			v = view{f.leader, calls}
		}
	}
	if isInBackward(v.calls) {
		for _, thread := range p.autogradThreads(m, states) {
			if calls, _ := r.callsOf(p, m, thread); len(calls) > 0 {
				return view{thread, append(calls, v.calls...)}
			}
		}
	}
	return v
}

// survey lets each thread's stack vote, and picks the leader.
func (r *Reader) survey(p *process, m *memory, states []uint64, mainWaits bool) {
	f, main := &p.follower, states[0]
	if f.threads == nil {
		f.threads = map[uint64]*threadVotes{}
	}
	maps.DeleteFunc(f.threads, func(state uint64, _ *threadVotes) bool { return !slices.Contains(states, state) })
	best, autograd := main, p.autogradThreads(m, states)
	for _, state := range states[:min(len(states), maxSurveyed)] {
		if slices.Contains(autograd, state) {
			continue
		}
		if f.threads[state] == nil {
			f.threads[state] = new(threadVotes)
		}
		t := f.threads[state]
		t.votes *= fading
		if calls, _ := r.callsOf(p, m, state); len(calls) > 0 {
			s := describe(calls, nil)
			hasMoved := t.hash != 0 && t.hash != s.Hash && s.Place.File != ""
			t.votes, t.hash = t.votes+voteFor(calls, s.Op, p.possibleWait(m, calls), mainWaits && hasMoved), s.Hash
		}
		if t.votes > f.threads[best].votes {
			best = state
		}
	}
	if f.leader = best; best == main {
		f.leader = 0
	}
}

// voteFor counts mere movement only while the main thread waits for another.
func voteFor(calls []*call, op, wait frame.Op, movesForMain bool) float64 {
	switch {
	case op.Launches() && slices.ContainsFunc(calls, (*call).learns):
		return learnsVote
	case op.Launches():
		return launchesVote
	case wait == frame.BriefSync, wait == frame.Copy, wait == frame.Sync && slices.ContainsFunc(calls, (*call).waits):
		return waitsVote
	case movesForMain:
		return movesVote
	}
	return 0
}

// isInBackward reports whether a thread has handed over to PyTorch's engine.
func isInBackward(calls []*call) bool {
	return strings.HasPrefix(calls[0].file.module, "torch/autograd/") && slices.ContainsFunc(calls, (*call).learns)
}

// autogradThreads goes by the names that PyTorch gives them.
func (p *process) autogradThreads(m *memory, states []uint64) []uint64 {
	f := &p.follower
	if !slices.Equal(states, f.listed) {
		f.listed, f.autograd = states, nil
		for i, id := range p.threadIDs(m, states) {
			if strings.HasPrefix(procText(p.PID, "task/"+strconv.Itoa(id)+"/comm"), "pt_autograd") {
				f.autograd = append(f.autograd, states[i])
			}
		}
	}
	return f.autograd
}
