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
	// voteDecay is what is left of a vote after a survey, so that training can move to another thread.
	voteDecay = 0.98
)

// The votes for the thread that trains. Each sign outweighs the next, which other threads
// show too: a transform can be a Module, a logger can wait for the loss, and a heartbeat moves.
const learnsVote, launchesVote, waitsVote, movesVote = 400, 20, 1, 0.01

// sureVotes is more than movement alone can add up to.
const sureVotes = movesVote / (1 - voteDecay)

// A threadChoice knows which thread of a process trains.
type threadChoice struct {
	reads   int
	trainer uint64 // its state, or 0 for the main thread
	threads map[uint64]*threadVotes
	// autograd has the threads that run backward for a device, as found among the listed ones.
	autograd, listed []uint64
}

type threadVotes struct {
	forGPU, forMoving float64
	hash              uint64
}

func (t *threadVotes) total() float64 { return t.forGPU + t.forMoving }

// A threadStack is the stack of one thread.
type threadStack struct {
	thread uint64
	calls  []*call
}

// trainingThread takes the main thread, and returns the one that trains.
func (r *Reader) trainingThread(p *process, m *memory, main threadStack) threadStack {
	c, s := &p.choice, describe(main.calls, nil)
	if s.Role != NoRole {
		return main
	}
	trainer := c.threads[cmp.Or(c.trainer, main.thread)]
	isUnsure := trainer == nil || trainer.forGPU < sureVotes
	c.reads++
	isDue := c.reads%surveyEvery == 0 || isUnsure && (c.reads%eagerSurveyEvery == 0 || s.Place.Wait == frame.ForThread)
	if !isDue && c.trainer == 0 && !isInBackward(main.calls) {
		return main
	}
	states := p.threadStates(m) // a state that is not listed has been freed
	if len(states) < 2 {
		c.trainer = 0
		return main
	}
	if isDue {
		r.survey(p, m, states, awaitedBy(main.calls, s.Place.Wait))
	}
	v := main
	if slices.Contains(states, c.trainer) {
		if calls, _ := r.callsOf(p, m, c.trainer); len(calls) > 0 {
			v = threadStack{c.trainer, calls}
		}
	}
	if isInBackward(v.calls) {
		for _, thread := range p.autogradThreads(m, states) {
			if calls, _ := r.callsOf(p, m, thread); len(calls) > 0 {
				return threadStack{thread, append(calls, v.calls...)}
			}
		}
	}
	return v
}

// awaitedBy returns a test of whether the main thread may wait for the thread with the given stack.
func awaitedBy(main []*call, wait frame.Wait) func([]*call) bool {
	awaitsFuture := slices.ContainsFunc(main, func(c *call) bool { return c.file.module == "concurrent/futures/_base.py" })
	return func(calls []*call) bool {
		return wait == frame.ForThread && (!awaitsFuture || slices.ContainsFunc(calls, (*call).runsTasks))
	}
}

// survey lets each thread's stack vote, and picks the one that trains. A thread's movement
// counts only for as long as it may be awaited.
func (r *Reader) survey(p *process, m *memory, states []uint64, mayBeAwaited func([]*call) bool) {
	c, main := &p.choice, states[0]
	if c.threads == nil {
		c.threads = map[uint64]*threadVotes{}
	}
	maps.DeleteFunc(c.threads, func(state uint64, _ *threadVotes) bool { return !slices.Contains(states, state) })
	best, autograd := main, p.autogradThreads(m, states)
	for _, state := range states[:min(len(states), maxSurveyed)] {
		if slices.Contains(autograd, state) {
			continue
		}
		if c.threads[state] == nil {
			c.threads[state] = new(threadVotes)
		}
		t := c.threads[state]
		t.forGPU, t.forMoving = t.forGPU*voteDecay, t.forMoving*voteDecay
		if calls, _ := r.callsOf(p, m, state); len(calls) > 0 {
			s := describe(calls, nil)
			t.forGPU += voteFor(calls, s.Op, p.possibleWait(m, calls))
			if !mayBeAwaited(calls) {
				t.forMoving = 0
			} else if t.hash != 0 && t.hash != s.Hash && s.Place.File != "" {
				t.forMoving += movesVote
			}
			t.hash = s.Hash
		}
		if t.total() > c.threads[best].total() {
			best = state
		}
	}
	c.trainer = best
	if best == main {
		c.trainer = 0
	}
}

// voteFor weighs what a stack shows of the use of a GPU.
func voteFor(calls []*call, op, wait frame.Op) float64 {
	switch {
	case op.Launches() && slices.ContainsFunc(calls, (*call).learns):
		return learnsVote
	case op.Launches():
		return launchesVote
	case wait == frame.BriefSync, wait == frame.Copy, wait == frame.Sync && slices.ContainsFunc(calls, (*call).waits):
		return waitsVote
	}
	return 0
}

// isInBackward reports whether a thread has handed over to PyTorch's engine.
func isInBackward(calls []*call) bool {
	return strings.HasPrefix(calls[0].file.module, "torch/autograd/") && slices.ContainsFunc(calls, (*call).learns)
}

// autogradThreads goes by the names that PyTorch gives them.
func (p *process) autogradThreads(m *memory, states []uint64) []uint64 {
	c := &p.choice
	if !slices.Equal(states, c.listed) {
		c.listed, c.autograd = states, nil
		for i, id := range p.threadIDs(m, states) {
			if strings.HasPrefix(procText(p.PID, "task/"+strconv.Itoa(id)+"/comm"), "pt_autograd") {
				c.autograd = append(c.autograd, states[i])
			}
		}
	}
	return c.autograd
}
