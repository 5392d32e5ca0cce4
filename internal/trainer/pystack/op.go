package pystack

import (
	"slices"
	"time"

	"github.com/gpuboard/gpuboard/internal/frame"
)

// A thread waits only if so many more reads, this far apart, find it at the same
// instruction. One read after a longer time would miss short waits, and would find a
// fast loop at the same instruction again.
const rereads, rereadAfter = 2, 100 * time.Microsecond

// maxRereadTime is how long the reads may take before a wait can well have ended meanwhile,
// as on a machine whose cores are all busy.
const maxRereadTime = 2 * time.Millisecond

// opByMarkers returns what a thread does when it does not wait, by the markers on its stack.
func opByMarkers(calls []*call, phase string) frame.Op {
	switch phase {
	case data, checkpoint, compile, frame.PhaseImport: // a transform can be a Module too
		return frame.Host
	}
	for _, c := range calls {
		if c.marker != nil && (c.marker.Op.Launches() || c.marker.Op == frame.Host) {
			return c.marker.Op
		}
	}
	return frame.Host
}

// possibleWait returns how a thread waits if it stands still, or frame.Host.
func (p *process) possibleWait(m *memory, calls []*call) frame.Op {
	if slices.ContainsFunc(calls, (*call).loadsSample) {
		return frame.Host
	}
	if i := slices.IndexFunc(calls, func(c *call) bool { return c.marker != nil || c.file.origin == fromUser }); i >= 0 {
		if marker := calls[i].marker; marker != nil && marker.Op.Waits() {
			return marker.Op
		}
	}
	top := calls[0]
	if top.file.origin == fromPython {
		return frame.Host
	}
	if top.wait == frame.UnknownOp {
		m.reset(p.space)
		op := p.python.waitAt(m, top.at)
		if m.err != nil {
			return frame.Host
		}
		top.wait = op
	}
	return top.wait
}

// staysAt reports whether a thread stays at a possible wait. Where the reads come too late
// to tell, a call of a tensor's method is taken at its word.
func (p *process) staysAt(m *memory, v threadStack, wait frame.Op) bool {
	var room [64]position
	began := time.Now()
	for range rereads {
		nap(rereadAfter)
		m.reset(p.space)
		if now := p.python.walk(m, v.thread, room[:0]); m.err != nil || len(now) == 0 || now[0] != v.calls[0].at {
			return time.Since(began) > maxRereadTime && (wait == frame.BriefSync || wait == frame.Copy)
		}
	}
	return true
}

// applyWait completes a stack, given its possible wait and whether its thread stood still there.
func (s *Stack) applyWait(wait frame.Op, stayed bool) {
	switch {
	case wait == frame.Host:
	case stayed && wait == frame.BriefSync:
		s.Op = frame.Sync
	case stayed, wait == frame.BriefSync:
		s.Op = wait
	}
	if (s.Op == frame.Sync || s.Op == frame.Copy) && s.Place.Wait == frame.NoWait {
		s.Place.Wait = frame.ForGPU
	}
}
