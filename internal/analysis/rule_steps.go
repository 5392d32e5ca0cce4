package analysis

import (
	"github.com/gpuboard/gpuboard/internal/analysis/budget"
	"github.com/gpuboard/gpuboard/internal/analysis/cause"
	"github.com/gpuboard/gpuboard/internal/stats"
)

const (
	// Steps are slow at slowRatio times the median of those before, and slowMeanRatio times their mean.
	slowRatio, slowMeanRatio = 1.4, 1.25
	// The steps are looked at in up to stepParts parts, of fewestIntervals at least,
	// so that a pause in one interval moves no part's median.
	stepParts, fewestIntervals = 24, 3
)

// A pace is the typical step of a stretch of training.
type pace struct {
	StepInterval
	typical float64
}

// slowdown finds steps that take much longer than they did.
func slowdown(n *runReport) []Finding {
	if n.steps == nil {
		return nil
	}
	paces := pacesOf(n.steps.Intervals)
	var found SlowSteps
	var during, earlier StepInterval
	for i := 1; i < len(paces); i++ {
		before, end := medianPace(paces[:i]), i
		earlier = earlier.plus(paces[i-1].StepInterval)
		var slow StepInterval
		for ; end < len(paces) && paces[end].typical >= slowRatio*before; end++ {
			slow = slow.plus(paces[end].StepInterval)
		}
		// Where quick and slow steps take turns, a median can jump, and the mean does not.
		isSlow := end-i >= 2 && slow.PerStep() >= slowMeanRatio*earlier.PerStep()
		hasBaseline := i >= fewestIntervals && earlier.Took >= JudgeSeconds
		if isSlow && hasBaseline && slow.Took > during.Took {
			found, during = SlowSteps{Before: before, After: medianPace(paces[i:end]), FromStep: paces[i-1].Last, GoesOn: end == len(paces)}, slow
		}
	}
	if during.Took < 2*budget.LongSeconds || during.Took < smallShare*(paces[len(paces)-1].To-paces[0].From) {
		return nil
	}
	// The extra time lies in gaps or waiting as far as those have grown, and otherwise in work that got slower.
	var claims []claim
	for _, g := range n.budgeted {
		b, extra := g.in(during.Span), during.Steps*(min(found.After, during.PerStep())-found.Before)
		for _, part := range []budget.Part{budget.Gaps, budget.Waiting, budget.Paused, budget.Working} {
			seconds := min(extra, b[part])
			claims, extra = append(claims, claim{gpu: g, part: part, seconds: seconds}), extra-seconds
		}
	}
	found.Host = n.hostCause(during.Span)
	return []Finding{n.finding(n.budgeted, during.Span, found, claims).withCause(cause.OutOfPauses).urgentIf(found.GoesOn)}
}

func pacesOf(intervals []StepInterval) (paces []pace) {
	parts := min(stepParts, len(intervals)/fewestIntervals)
	for i := range parts {
		var p pace
		var each []float64
		for _, interval := range intervals[i*len(intervals)/parts : (i+1)*len(intervals)/parts] {
			p.StepInterval, each = p.plus(interval), append(each, interval.PerStep())
		}
		p.typical = stats.Median(each)
		paces = append(paces, p)
	}
	return paces
}

func medianPace(paces []pace) float64 {
	var each []float64
	for _, p := range paces {
		each = append(each, p.typical)
	}
	return stats.Median(each)
}
