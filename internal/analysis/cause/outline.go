package cause

import (
	"cmp"
	"slices"
)

// A line that has this share of the time is the loop's caller, and not a part of a step.
const trunkShare = 0.9

// A Part is one of the things that a step is made of: a line of the training loop,
// with all that it calls.
type Part struct {
	Phase  string
	Line   Line
	Callee string // the user's function in which the line spends its time, if there is one
	Time
	Percent float64 // of training time
}

// Outline divides the time at the outermost level at which the program does more than
// one thing. The largest part comes first.
func (p Profile) Outline() []Part {
	stacks := p.Stacks()
	total := totalOf(stacks).Seconds
	var parts []Part
	for depth := 0; len(stacks) > 0; depth++ {
		lineAt := func(s Stack) Line {
			if lines := s.own(); len(lines) > 0 {
				return lines[min(depth, len(lines)-1)]
			}
			return Line{}
		}
		byLine := groupBy(stacks, lineAt)
		stacks = nil
		for _, group := range byLine {
			goesDeeper := slices.ContainsFunc(group, func(s Stack) bool { return len(s.own()) > depth+1 })
			if goesDeeper && totalOf(group).Seconds >= trunkShare*total {
				stacks = group
				continue
			}
			for _, inPhase := range groupBy(group, func(s Stack) string { return s.Phase }) {
				t := totalOf(inPhase)
				parts = append(parts, Part{inPhase[0].Phase, lineAt(inPhase[0]), calleeOf(inPhase, depth), t, 100 * t.Seconds / total})
			}
		}
	}
	slices.SortStableFunc(parts, func(a, b Part) int { return cmp.Compare(b.Seconds, a.Seconds) })
	return parts
}

// calleeOf returns the user's function that nearly all of the stacks call at a depth, or "".
func calleeOf(stacks []Stack, depth int) string {
	callee := func(s Stack) string {
		if lines := s.own(); len(lines) > depth+1 {
			return lines[depth+1].Function
		}
		return ""
	}
	if top := groupBy(stacks, callee)[0]; totalOf(top).Seconds >= trunkShare*totalOf(stacks).Seconds {
		return callee(top[0])
	}
	return ""
}
