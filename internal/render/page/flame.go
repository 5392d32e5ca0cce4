package page

import (
	"cmp"
	"fmt"
	"slices"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"github.com/gpuboard/gpuboard/internal/analysis"
	"github.com/gpuboard/gpuboard/internal/analysis/cause"
	"github.com/gpuboard/gpuboard/internal/frame"
	"github.com/gpuboard/gpuboard/internal/render"
)

// A flame graph has at most so many boxes, and none for less than this share of the time.
const maxBoxes, minBoxShare = 150, 0.005

// A box is a line of code, as reached through the boxes above it.
type box struct {
	call      frame.Call
	isLibrary bool
	time      cause.Time
	callees   []*box
}

// flameGraph draws a job's profile, with the outermost calls on top. It returns nil for a job without one.
func flameGraph(j analysis.Job) g.Node {
	if render.ProfileTable(j, true) == nil {
		return nil
	}
	var root box
	for _, s := range j.Profile.Stacks() {
		b := &root
		b.add(s.Time)
		for _, c := range shownCalls(s) {
			b = b.callee(c)
			b.add(s.Time)
		}
	}
	seconds := root.seconds(nil)
	slices.SortFunc(seconds, func(a, b float64) int { return cmp.Compare(b, a) })
	least := minBoxShare * root.time.Seconds
	if len(seconds) > maxBoxes {
		least = max(least, seconds[maxBoxes])
	}
	key := func(class, text string) g.Node { return g.Group{h.Span(h.I(h.Class(class)), g.Text(text)), space} }
	return h.Div(h.Class("flame"),
		h.P(h.Class("flame-key"), key("flame-lost", "GPU time lost"), key("flame-waits", "waiting for the GPU"),
			g.Textf("Each box is a line, below its caller, and as wide as its share of %d stacks. Choose one to zoom in, and again to zoom out.", root.time.Samples)),
		flame{total: root.time.Seconds, least: least}.row(&root),
		h.P(h.Class("flame-text"), h.Aria("live", "polite")),
	)
}

// shownCalls keeps the last of each series of libraries' calls. A stack without calls shows its phase.
func shownCalls(s cause.Stack) (calls []frame.PathCall) {
	for i, c := range s.Calls {
		if !c.Library || i == len(s.Calls)-1 || !s.Calls[i+1].Library {
			calls = append(calls, c)
		}
	}
	if len(calls) == 0 {
		return []frame.PathCall{{Call: frame.Call{Function: s.Phase}}}
	}
	return calls
}

func (b *box) add(t cause.Time) { b.time = b.time.Plus(t) }

func (b *box) callee(c frame.PathCall) *box {
	if c.Library {
		c.Line = 0
	}
	i := slices.IndexFunc(b.callees, func(inner *box) bool { return inner.call == c.Call })
	if i < 0 {
		i, b.callees = len(b.callees), append(b.callees, &box{call: c.Call, isLibrary: c.Library})
	}
	return b.callees[i]
}

// seconds appends the time of each box below this one.
func (b *box) seconds(all []float64) []float64 {
	for _, inner := range b.callees {
		all = inner.seconds(append(all, inner.time.Seconds))
	}
	return all
}

// A flame holds what the boxes of one graph are measured against, in seconds.
type flame struct {
	total float64
	least float64 // a box with no more than this is left out
}

// row draws the callees of a box side by side, or returns nil if none is large enough.
func (f flame) row(caller *box) g.Node {
	var boxes g.Group
	for _, b := range caller.callees {
		t := b.time
		if t.Seconds <= f.least {
			continue
		}
		shares := fmt.Sprintf("--lost:%.1f%%;--waits:%.1f%%", 100*min(t.Lost/t.Seconds, 1), 100*t.Waiting/t.Seconds)
		label, title := f.describe(b)
		boxes = append(boxes, h.Div(h.Style(fmt.Sprintf("width:%.1f%%", 100*t.Seconds/caller.time.Seconds)),
			h.Button(g.If(b.isLibrary, h.Class("flame-library")), h.Style(shares), h.Title(title), g.Text(label)),
			f.row(b),
		))
	}
	return g.If(boxes != nil, h.Div(h.Class("flame-row"), boxes))
}

func (f flame) describe(b *box) (label, title string) {
	t, c := b.time, b.call
	label, title = c.Function, c.Function
	switch {
	case b.isLibrary:
		title += " in " + c.File
	case c.File != "":
		label, title = fmt.Sprintf("%s:%d", c.Function, c.Line), c.String()
	}
	title += fmt.Sprintf(": %.1f%% of training time", 100*t.Seconds/f.total)
	if t.Lost > f.least {
		title += fmt.Sprintf(", and %.1f%% was lost here", 100*t.Lost/f.total)
	}
	if t.Waiting > f.least {
		title += fmt.Sprintf("; for %.1f%% it waited for the GPU", 100*t.Waiting/f.total)
	}
	return label, title
}
