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
	var all [2 * len(c)]entry
	n := copy(all[:], c[:])
	for n > 0 && all[n-1].seconds == 0 {
		n--
	}
	for _, e := range other {
		if e.seconds == 0 {
			continue
		}
		i := slices.IndexFunc(all[:n], func(a entry) bool { return a.cause == e.cause && a.inPause == e.inPause })
		if i < 0 {
			i, n = n, n+1
		}
		e.seconds += all[i].seconds
		for ; i > 0 && all[i-1].seconds < e.seconds; i-- { // it moves up to its place
			all[i] = all[i-1]
		}
		all[i] = e
	}
	return cell(all[:len(c)])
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
	causes := t.records.causes(t.ambiguousSeconds)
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
	causes := t.records.causes(t.ambiguousSeconds)
	leaders := make([]*Cause, len(t.line.Cells))
	for i, c := range t.line.Cells {
		if e := c[0]; e.seconds > 0 && float64(e.seconds) >= least*t.line.Width && causes[e.cause].Samples >= minSamples {
			leaders[i] = causes[e.cause]
		}
	}
	return leaders
}
