package pystack

import (
	"cmp"
	"hash/fnv"
	"slices"
	"strings"

	"github.com/gpuboard/gpuboard/internal/frame"
)

// A long stack keeps its innermost and its outermost calls.
const (
	innerCalls = 40
	outerCalls = 20
)

// A call is a frame of a stack, with what is known of it.
type call struct {
	frame.Call
	file   *file
	marker *Marker
	hash   uint64
	at     position
	wait   frame.Op // what its instruction can wait for, once that has been read
}

func newCall(f *file, line int, function string) *call {
	c := &call{Call: frame.Call{File: f.name, Line: line, Function: function}, file: f, marker: markerOf(f.module, function)}
	h := fnv.New64a()
	h.Write([]byte(c.String()))
	c.hash = h.Sum64()
	return c
}

// startsProcess reports whether the calls outside this one are a copy, left by a
// fork, of the parent's.
func (c *call) startsProcess() bool {
	return c.Function == "_bootstrap" && c.file.module == "multiprocessing/process.py"
}

// runsTasks reports whether the call runs work for others, and hands them the results.
func (c *call) runsTasks() bool {
	switch c.file.module {
	case "concurrent/futures/thread.py", "multiprocessing/pool.py", "multiprocessing/process.py", "asyncio/base_events.py":
		return true
	}
	return false
}

// loadsSample reports whether the calls inside this one are a dataset's, which has no GPU.
func (c *call) loadsSample() bool {
	return c.marker != nil && c.marker.Phase == data && c.marker.Op == frame.Host
}

// learns reports whether the call is backward or an optimizer's step.
func (c *call) learns() bool {
	return c.marker != nil && (strings.HasPrefix(c.file.module, "torch/autograd/") || strings.HasPrefix(c.file.module, "torch/optim/"))
}

func (c *call) waits() bool { return c.marker != nil && c.marker.Op.Waits() }

// isStage reports whether the call is a part of a training loop, such as loading, a model or saving.
func (c *call) isStage() bool {
	if c.marker == nil {
		return false
	}
	return c.marker.Op != frame.UnknownOp || c.marker.Phase != "" && c.marker.Phase != frame.PhaseImport
}

// resumesLoop reports whether the call is a stage that holds further stages: a validation, or a wrapper of the user's step.
func (c *call) resumesLoop() bool {
	if c.marker == nil {
		return false
	}
	return c.marker.Phase == validation || c.marker.Phase == "" && c.marker.Op == frame.Host
}

// describe sums up a stack, whose innermost call comes first. It takes the installed
// packages that count as the user's.
func describe(calls []*call, packages []string) Stack {
	var s Stack
	for _, c := range slices.Backward(calls) {
		s.Hash = s.Hash*31 + c.hash
		if c.marker == nil {
			continue
		}
		s.Role = cmp.Or(c.marker.Role, s.Role)
		// A script may do all of its work while it is imported.
		if s.Place.Phase == "" || s.Place.Phase == frame.PhaseImport {
			s.Place.Phase = cmp.Or(c.marker.Phase, s.Place.Phase)
		}
	}
	s.Place.Phase = cmp.Or(s.Place.Phase, frame.PhaseOther)

	s.Op = opByMarkers(calls, s.Place.Phase)

	inside := calls
	if i := slices.IndexFunc(calls, ownCalls(calls, packages)); i >= 0 {
		s.Place.Call, inside = calls[i].Call, calls[:i]
		if i > 0 {
			s.Place.In = calls[i-1].Function
		}
	}
	if i := slices.IndexFunc(inside, func(c *call) bool { return c.marker != nil }); i >= 0 {
		s.Place.In, s.Place.Wait = calls[i].Function, calls[i].marker.Wait
	}
	return s
}

// pathOf keeps the user's calls, the call that the innermost of them made, and those
// that tell where in a framework's loop the thread is.
func pathOf(calls []*call, packages []string, op frame.Op) (path frame.Path) {
	isOwn := ownCalls(calls, packages)
	callee, inLoop := slices.IndexFunc(calls, isOwn)-1, true
	for i, c := range slices.Backward(calls) {
		own := isOwn(c)
		isStage, resumesLoop := c.isStage(), c.resumesLoop()
		showsLoop := resumesLoop || inLoop && (isStage || loopPackages[topOf(c.file.module)])
		isShown := own || i == callee || showsLoop
		if isShown && path.Len() < frame.MaxPathCalls {
			next := frame.PathCall{Call: c.Call, Library: !own}
			if own && i > 0 || i == 0 && op.Waits() {
				next.Offset = max(c.at.offset, 0) + 1
			}
			path = path.With(next)
		}
		if isStage { // the order within a stage is of no interest, unless it runs the user's step
			inLoop = resumesLoop
		}
	}
	return path
}

// abridged returns the calls of a stack as they leave this package.
func abridged(calls []*call) []frame.Call {
	list := make([]frame.Call, len(calls))
	for i, c := range calls {
		list[i] = c.Call
	}
	if len(list) > innerCalls+outerCalls+1 {
		list = slices.Replace(list, innerCalls, len(list)-outerCalls, frame.Call{})
	}
	return list
}
