package cause

import (
	"cmp"
	"slices"

	"github.com/gpuboard/gpuboard/internal/analysis/timeline"
)

// A cause leads in a span if it has this share of the time that was attributed there.
const leadingShare = 0.3

// A cell holds the costliest causes of one cell of the timeline, the costliest first.
type cell [4]entry

type entry struct {
	seconds float32
	cause   uint16
	inPause bool
}

func (c cell) Plus(other cell) cell {
	var buffer [2 * len(c)]entry
	all := buffer[:0]
	for _, e := range slices.Concat(c[:], other[:]) {
		if i := slices.IndexFunc(all, func(a entry) bool { return a.cause == e.cause && a.inPause == e.inPause }); i >= 0 {
			all[i].seconds += e.seconds
		} else if e.seconds > 0 {
			all = append(all, e)
		}
	}
	slices.SortStableFunc(all, func(a, b entry) int { return cmp.Compare(b.seconds, a.seconds) })
	return cell(buffer[:len(c)])
}

// A Scope selects lost time.
type Scope int

// The scopes.
const (
	AllLoss     Scope = iota
	InPauses          // in which no GPU worked
	OutOfPauses       // between kernels, and in short standstills
)

// Leading returns the cause that lost most in a span, or nil if none stands out.
// Its Seconds and Samples are those of the whole run.
func (t *Tally) Leading(s timeline.Span, scope Scope) *Cause {
	causes := t.records.causes(t.doubtfulSeconds)
	seconds, total := map[*Cause]float64{}, 0.0
	for i, overlap := range t.line.Within(s) {
		for _, e := range t.line.Cells[i] {
			if e.seconds > 0 && (scope == AllLoss || e.inPause == (scope == InPauses)) {
				seconds[causes[e.cause]] += float64(e.seconds) * overlap
				total += float64(e.seconds) * overlap
			}
		}
	}
	if total == 0 {
		return nil
	}
	leader := slices.MaxFunc(causes, func(a, b *Cause) int { return cmp.Compare(seconds[a], seconds[b]) })
	if seconds[leader] < leadingShare*total || leader.Samples < minSamples {
		return nil
	}
	return leader
}

// Timeline returns, for each cell of a timeline that reaches the given time, the cause
// that lost most in it, or nil. A cause is left out of a cell in which it lost less
// than the given share of one GPU.
func (t *Tally) Timeline(end, least float64) []*Cause {
	t.line.Reach(end)
	causes := t.records.causes(t.doubtfulSeconds)
	leaders := make([]*Cause, len(t.line.Cells))
	for i, c := range t.line.Cells {
		if e := c[0]; e.seconds > 0 && float64(e.seconds) >= least*t.line.Width && causes[e.cause].Samples >= minSamples {
			leaders[i] = causes[e.cause]
		}
	}
	return leaders
}
