package declared

import (
	"cmp"
	"context"
	"slices"

	"github.com/gpuboard/gpuboard/internal/frame"
	"github.com/gpuboard/gpuboard/internal/trainer/pystack"
)

// WithPhases returns a function that reads as the given one does, and gives each stack the
// phase that its program has declared. A collective keeps its own, since the time that a
// rank spends there is lost by another.
func (w *Watch) WithPhases(read pystack.ReadFunc) pystack.ReadFunc {
	if read == nil {
		return nil
	}
	return func(ctx context.Context, request pystack.Request) (pystack.Reply, error) {
		before := w.phases()
		reply, err := read(ctx, request)
		after := w.phases()
		for i := range reply.Stacks {
			stack := &reply.Stacks[i]
			w.noteStack(stack.PID)
			// If the phase has changed meanwhile, the stack could be of either.
			if phase := before[stack.PID]; phase != "" && phase == after[stack.PID] && stack.Place.Phase != frame.PhaseCollective {
				stack.Place.Phase = phase
			}
		}
		return reply, err
	}
}

// phases returns the current ones, by the PID of the program.
func (w *Watch) phases() map[int]string {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.monitors) == 0 {
		return nil
	}
	phases := map[int]string{}
	for _, f := range w.monitors {
		if f.stopped.IsZero() {
			phases[f.Program] = cmp.Or(f.buffer.phase(), phases[f.Program])
		}
	}
	return phases
}

func (w *Watch) noteStack(pid int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, f := range w.monitors {
		w.hasStacks = w.hasStacks || f.Program == pid
	}
}

// LacksStacks reports whether a program declares phases, and none has had its stack read.
func (w *Watch) LacksStacks() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return !w.hasStacks && slices.ContainsFunc(w.monitors, (*followed).declaresPhases)
}

func (f *followed) declaresPhases() bool { return f.stopped.IsZero() && f.buffer.hasPhases() }

// PhasesAlone stands in for the stacks where none can be read. It returns one sighting for
// each program that declares phases.
func (w *Watch) PhasesAlone() (signs frame.Signs) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, f := range w.monitors {
		if !f.declaresPhases() {
			continue
		}
		phase := cmp.Or(f.buffer.phase(), frame.PhaseOther)
		signs.Sightings = append(signs.Sightings, frame.Sighting{
			Rank: f.Rank, GPU: frame.AnyGPU, Place: frame.Place{Phase: phase}, Count: 1, Moved: phase != f.phase,
		})
		f.phase = phase
	}
	return signs
}
