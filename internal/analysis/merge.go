package analysis

import (
	"cmp"
	"slices"

	"github.com/gpuboard/gpuboard/internal/stats"
)

// merge makes one finding of the stalls of the same GPUs, and of what hit the nodes of a job alike.
func merge(resolved []*Finding) (merged []Finding) {
	findings := mergeStalls(resolved)
	slices.SortStableFunc(findings, func(a, b Finding) int { return cmp.Or(b.blame()-a.blame(), byCost(a, b)) })
	byKind := map[kindIn][]int{}
	for _, f := range findings {
		key := kindIn{f.Kind, f.run.partOf}
		if at := slices.IndexFunc(byKind[key], func(i int) bool { return merged[i].isLike(f) }); at >= 0 {
			merged[byKind[key][at]].absorb(f)
			continue
		}
		if isNodesOwn := slices.Contains([]string{Fault, Throttled, Imbalance}, f.Kind); !isNodesOwn {
			byKind[key] = append(byKind[key], len(merged))
		}
		merged = append(merged, f)
	}
	for i := range merged {
		merged[i].run, merged[i].gpus, merged[i].heldUp, merged[i].claims = nil, nil, nil, nil
	}
	slices.SortStableFunc(merged, byCost)
	return merged
}

// mergeStalls adds each stall to a longer one on the same GPUs. It also names every finding's GPUs.
func mergeStalls(resolved []*Finding) (findings []Finding) {
	longest := map[*runReport][]int{}
	for _, f := range resolved {
		f.GPUs, f.Subject = []int{}, ids(f.gpus)
		for _, g := range f.gpus {
			f.GPUs = slices.Compact(append(f.GPUs, g.ID.GPU))
		}
		stall, isStall := f.Evidence.(Stalls)
		at := slices.IndexFunc(longest[f.run], func(i int) bool {
			return isStall && !slices.ContainsFunc(f.gpus, func(g *gpuReport) bool { return !slices.Contains(findings[i].gpus, g) })
		})
		if at >= 0 {
			first := &findings[longest[f.run][at]]
			all := first.Evidence.(Stalls)
			all.Count, all.TotalSeconds = all.Count+stall.Count, all.TotalSeconds+stall.TotalSeconds
			first.Evidence, first.LostSeconds = all, first.LostSeconds+f.LostSeconds
			continue
		}
		if isStall {
			longest[f.run] = append(longest[f.run], len(findings))
		}
		findings = append(findings, *f)
	}
	return findings
}

// blame is higher for the node that the others waited for, which leads a merged finding.
func (f Finding) blame() int {
	var held Holdup
	switch e := f.Evidence.(type) {
	case Hang:
		if groups := e.Groups(); len(groups) > 0 && !groups[0][0].Waits() {
			return 2
		}
		held.Idle = e.Idle
	case Outcome:
		return int(e.Failure.Precedence())
	case Stalls:
		held = e.Holdup
	case ShortPauses:
		held = e.Holdup
	}
	return min(len(held.Idle)+len(held.Working), 1)
}

func (f *Finding) isLike(other Finding) bool {
	switch {
	case f.run == other.run, len(f.OtherRuns) > 0 && f.OtherRuns[len(f.OtherRuns)-1] == other.Run:
		return false
	case f.Kind == JobFailed:
		return true
	case f.Kind == NodeLost:
		return f.Start.Sub(other.Start).Abs().Seconds() <= together
	case f.Kind != Hung && !slices.Equal(f.GPUs, other.GPUs):
		return false
	}
	return f.Kind == MemoryNearFull || f.During.Overlaps(other.During.Shift(other.run.lag(f.run)))
}

func (f *Finding) absorb(other Finding) {
	f.OtherRuns, f.Cause = append(f.OtherRuns, other.Run), cmp.Or(f.Cause, other.Cause)
	f.WorkSeconds += other.WorkSeconds
	if !other.LostSeconds.IsZero() {
		f.LostSeconds = Number(stats.Max(float64(f.LostSeconds), 0)) + other.LostSeconds
	}
	if hang, ok := f.Evidence.(Hang); ok {
		f.Evidence = hang.Join(other.Evidence.(Hang))
	}
}
