package page

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/gpuboard/gpuboard/internal/analysis"
	"github.com/gpuboard/gpuboard/internal/analysis/cause"
	"github.com/gpuboard/gpuboard/internal/frame"
	"github.com/gpuboard/gpuboard/internal/render"
)

// A flame graph has at most so many boxes, and none for less than this share of the time.
const maxBoxes, leastBox = 150, 0.005

// A flame is a job's profile as a flame graph, with the outermost calls on top.
type flame struct {
	Boxes   []*box
	Samples int
}

// A box is a line of code, as reached through the boxes above it.
type box struct {
	Label, Text string
	Library     bool
	// These are percentages: of the caller's box, and then of this one.
	Width, LostPercent, WaitingPercent percentage
	Boxes                              []*box

	call frame.Call
	time cause.Time
}

// A percentage prints with one decimal.
type percentage float64

func (n percentage) String() string { return fmt.Sprintf("%.1f", float64(n)) }

// newFlame returns nil for a job without a profile.
func newFlame(j analysis.Job) *flame {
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
	least := leastBox * root.time.Seconds
	if len(seconds) > maxBoxes {
		least = max(least, seconds[maxBoxes])
	}
	root.finish(root.time.Seconds, least)
	return &flame{root.Boxes, root.time.Samples}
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
	i := slices.IndexFunc(b.Boxes, func(inner *box) bool { return inner.call == c.Call })
	if i < 0 {
		i, b.Boxes = len(b.Boxes), append(b.Boxes, &box{call: c.Call, Library: c.Library})
	}
	return b.Boxes[i]
}

// seconds appends the time of each box below this one.
func (b *box) seconds(all []float64) []float64 {
	for _, inner := range b.Boxes {
		all = inner.seconds(append(all, inner.time.Seconds))
	}
	return all
}

// finish drops the boxes below this one that have no more than the least time, and describes the others.
func (b *box) finish(total, least float64) {
	b.Boxes = slices.DeleteFunc(b.Boxes, func(inner *box) bool { return inner.time.Seconds <= least })
	for _, inner := range b.Boxes {
		t, c := inner.time, inner.call
		inner.Width = percentage(100 * t.Seconds / b.time.Seconds)
		inner.LostPercent, inner.WaitingPercent = percentage(100*min(t.Lost/t.Seconds, 1)), percentage(100*t.Waiting/t.Seconds)
		switch inner.Label, inner.Text = c.Function, c.Function; {
		case inner.Library:
			inner.Text += " in " + c.File
		case c.File != "":
			inner.Label, inner.Text = fmt.Sprintf("%s:%d", c.Function, c.Line), c.String()
		}
		inner.Text += fmt.Sprintf(": %.1f%% of training time", 100*t.Seconds/total)
		if t.Lost > least {
			inner.Text += fmt.Sprintf(", and %.1f%% was lost here", 100*t.Lost/total)
		}
		if t.Waiting > least {
			inner.Text += fmt.Sprintf("; for %.1f%% it waited for the GPU", 100*t.Waiting/total)
		}
		inner.finish(total, least)
	}
}
