package analysis

import (
	"math"

	"github.com/gpuboard/gpuboard/internal/analysis/budget"
	"github.com/gpuboard/gpuboard/internal/analysis/timeline"
	"github.com/gpuboard/gpuboard/internal/gpu"
)

const (
	// Memory must grow by this many percent of the total: an allocator's own steps are smaller.
	growthPercent = 2
	// Memory is near full with less headroom than this, in percent of the total.
	headroomPercent = 5
	// A rise is levelling off if its last third has under this share of its first.
	levellingShare = 0.6
	// Someone should be told of memory that is full in so many seconds.
	fullSoon = 3600
)

// A growth is a steady rise, in the unit of the GPU's memory series.
type growth struct {
	Span
	first, last, perSecond float64
}

// growth looks at the time after warm-up and, for a leak that starts
// late, at the last half and quarter of that.
func (g *gpuReport) growth() (growth, bool) {
	s := g.Training
	if g.Active < budget.SettledSeconds {
		s = g.seen
	}
	s.From += max(budget.LongSeconds, largeShare*s.Seconds()) // an allocator warms up
	least := float64(growthPercent)
	if g.memory() == &g.gib {
		least *= nominalGiB / 100.0
	}
	for _, n := range []int{1, 2, 4} {
		late := s.Part(n-1, n)
		found, steady := g.rise(late, float64(n)*least)
		// One tooth of a saw rises steadily too, but no higher than those before it.
		before := new(g.memory().Coarse(ruleCells)).Highest(Span{From: s.From, To: late.Part(0, 2).To})
		if steady && found.last-before >= (found.last-found.first)/4 {
			return found, true
		}
	}
	return growth{}, false
}

// rise looks at sixths of a span. A leak rises from each to the next, bar one,
// and is not levelling off towards the last.
func (g *device) rise(s Span, least float64) (found growth, steady bool) {
	const parts = 6
	means := timeline.Parts(s, parts, g.memoryMean())
	total := means[parts-1] - means[0]
	usual, rises := total/(parts-1), 0
	for i := 1; i < parts; i++ {
		if means[i]-means[i-1] >= usual/4 {
			rises++
		}
	}
	recent := (means[parts-1] - means[parts-3]) / (2 * s.Seconds() / parts)
	// The means lie half a part within the span.
	found = growth{s, means[0] - usual/2, min(means[parts-1]+recent*s.Seconds()/parts/2, g.memory().peak), recent}
	slows := means[parts-1]-means[parts-3] < levellingShare*(means[2]-means[0])
	goesOn := recent > 0 && means[parts-1]-means[parts-2] >= usual/2 && !slows
	isLarge := s.Seconds() >= slowSeconds && total >= least
	return found, isLarge && rises >= parts-2 && goesOn
}

// memoryMean measures memory in the unit of its series.
func (g *device) memoryMean() func(Span) float64 { return new(g.memory().Coarse(ruleCells)).Mean }

// isFlatSinceFreed reports whether memory was given back, and has hardly grown since.
func (g *device) isFlatSinceFreed(found growth) bool {
	since := Span{From: g.memoryChangedAt, To: found.To}
	means := timeline.Parts(since, 3, g.memoryMean()) // the first holds a job's own warm-up
	return since.From > 0 && since.Seconds() >= budget.LongSeconds && means[2]-means[1] < found.perSecond*since.Seconds()/3/4
}

// memoryGrowth finds memory that keeps rising after warm-up.
func memoryGrowth(n *runReport) []Finding {
	gpus := filter(n.covered, func(g *gpuReport) bool {
		found, ok := g.growth()
		jobsInARow := !n.hasJob() && g.isFlatSinceFreed(found)
		return ok && !jobsInARow && !n.isSplit(g.device)
	})
	if len(gpus) == 0 {
		return nil
	}
	g := highest(gpus, func(g *gpuReport) float64 { found, _ := g.growth(); return -g.secondsToFull(found) })
	found, _ := g.growth()
	evidence := RisingMemory{found.first, found.last, g.memory() == &g.percent, g.secondsToFull(found)}
	if evidence.InPercent && g.MemoryTotalGiB > 0 {
		scale := g.MemoryTotalGiB / 100
		evidence.From, evidence.To, evidence.InPercent = found.first*scale, found.last*scale, false
	}
	return []Finding{n.finding(gpus, found.Span, evidence, nil).urgentIf(n.goesOn(found.Span) && evidence.SecondsToFull <= fullSoon)}
}

func (g *device) secondsToFull(found growth) float64 {
	return max(g.usablePercent()-found.last, 0) / found.perSecond
}

// usablePercent is the share of memory that the driver does not keep for itself.
func (g *device) usablePercent() float64 {
	switch {
	case g.memory() != &g.percent:
		return math.NaN()
	case g.MemoryTotalGiB > 0:
		return 100 * (1 - g.MemoryReservedGiB/g.MemoryTotalGiB)
	}
	return 100
}

// isSplit reports whether a GPU's memory is judged through its MIG instances.
func (r *Run) isSplit(g *device) bool {
	for id, other := range r.byID {
		if g.ID.MIG == gpu.Whole && id.GPU == g.ID.GPU && other != g && other.samples > 0 {
			return true
		}
	}
	return false
}

// memoryNearFull finds little headroom, in a run of any length.
func memoryNearFull(n *runReport) []Finding {
	gpus := filter(n.covered, func(g *gpuReport) bool {
		// A few samples of a machine, far apart, tell neither whose the memory was nor that it still is.
		isSparse := !n.hasJob() && g.samples < JudgeSamples && g.seen.Seconds() >= JudgeSeconds
		return g.usablePercent()-g.percent.peak < headroomPercent && !n.isSplit(g.device) && !isSparse
	})
	if len(gpus) == 0 {
		return nil
	}
	g := highest(gpus, func(g *gpuReport) float64 { return g.percent.peak })
	return []Finding{n.finding(gpus, Span{From: g.percent.peakAt, To: g.percent.peakAt}, LittleHeadroom{g.percent.peak, g.headroomGiB()}, nil)}
}
