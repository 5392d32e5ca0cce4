package analysis

import (
	"math"
	"slices"

	"github.com/gpuboard/gpuboard/internal/analysis/budget"
	"github.com/gpuboard/gpuboard/internal/analysis/cause"
	"github.com/gpuboard/gpuboard/internal/analysis/timeline"
	"github.com/gpuboard/gpuboard/internal/stats"
)

const (
	// What holds in this share of the tenths of training holds throughout, and is no one event.
	throughout = 0.8
	// Load saws with so many dips a minute. Fewer are the ends of epochs.
	sawDips = 2
	// With so many stalls and low load in between, sparse samples show the waves in which input
	// comes, and no single events.
	habitualStalls = 20
)

// tenths returns a measure of each tenth of a span.
func tenths(s Span, measure func(Span) float64) []float64 { return timeline.Parts(s, 10, measure) }

// nearlyIdle finds a job that hardly works. Its short pauses and its gaps are one trouble,
// and all GPUs that hold its memory have it.
func nearlyIdle(n *runReport) []Finding {
	trained := filter(n.budgeted, func(g *gpuReport) bool { return g.isLongEnough() && g.hasTrained() })
	var b budget.Budget
	var stalls budget.Pause
	for _, g := range trained {
		b = b.Plus(g.Budget)
		for _, p := range g.pauses {
			if p.IsLong() && !p.IsTail {
				stalls = stalls.Plus(*p)
			}
		}
	}
	idlesByHabit := stalls.Count >= habitualStalls*len(trained) && b[budget.Paused] > b[budget.Working]+b[budget.Gaps] && n.interval() > budget.SparseSeconds
	if !idlesByHabit { // a stall is a trouble of its own
		b[budget.Paused] -= stalls.Idle
	}
	seconds := b[budget.Working] + b[budget.Gaps] + b[budget.Paused]
	hardlyWorks := (idlesByHabit || b[budget.Working] < smallShare*seconds) && b.Load() < budget.LowLoad
	if !hardlyWorks || b[budget.Waiting] > 0 || seconds < JudgeSeconds*float64(len(trained)) {
		return nil
	}
	gpus := filter(n.budgeted, func(g *gpuReport) bool {
		return g.hasTrained() || n.arePeers(g, trained[0]) && g.loadMean.Value() > 0
	})
	evidence := LowLoad{Load: 100 * b[budget.Working] / seconds, Seconds: seconds / float64(len(trained)), DipsPerMinute: math.NaN(), Host: n.hostCause(n.training)}
	claims := append(claimAll(trained, budget.Gaps, budget.Paused), claimAll(filter(gpus, func(g *gpuReport) bool { return !g.hasTrained() }), budget.Unused)...)
	return []Finding{n.finding(gpus, n.training, evidence, claims).withCause(cause.AllLoss)}
}

// starved finds load that is low, or saws, all through training.
func starved(n *runReport) []Finding {
	training := filter(n.covered, (*gpuReport).isTraining)
	starving := filter(training, (*gpuReport).starves)
	// Ranks at about the same load share one verdict, also where they straddle a threshold.
	gpus := filter(training, func(g *gpuReport) bool {
		isLike := func(peer *gpuReport) bool {
			return n.arePeers(g, peer) && math.Abs(g.Load()-peer.Load()) < budget.LoadApart
		}
		return 2*len(filter(starving, isLike)) >= max(len(filter(training, isLike)), 1)
	})
	if len(gpus) == 0 {
		return nil
	}
	during := trainingOf(gpus)
	evidence := LowLoad{
		Load: usualLoad(gpus), Seconds: mean(gpus, (*gpuReport).trainedSeconds),
		DipsPerMinute: mean(filter(gpus, (*gpuReport).saws), (*gpuReport).dipsPerMinute), Host: n.hostCause(during),
	}
	return []Finding{n.finding(gpus, during, evidence, claimAll(gpus, budget.Gaps)).withCause(cause.OutOfPauses)}
}

// starves leaves out a GPU whose gaps are as nothing beside its pauses.
func (g *gpuReport) starves() bool {
	return (g.isLow() || g.saws()) && g.Budget[budget.Gaps] >= smallShare*(g.trainedSeconds()+g.Budget[budget.Paused]+g.Budget[budget.Waiting])
}

func (g *gpuReport) isLow() bool {
	isLow := func(load float64) bool { return load < budget.LowLoad }
	return isLow(g.Load()) && share(tenths(g.Training, g.loadIn), isLow) > 0.5
}

func (g *gpuReport) dipsPerMinute() float64 { return float64(g.Dips) / (g.trainedSeconds() / 60) }

func (g *gpuReport) saws() bool {
	return g.dipsPerMinute() >= sawDips && g.LowSeconds >= largeShare*g.trainedSeconds()
}

// slump finds one long stretch of low load, too busy to be a stall.
func slump(n *runReport) []Finding {
	gpus := filter(n.covered, func(g *gpuReport) bool {
		if !g.isTraining() {
			return false
		}
		s, usual := g.longestSlump()
		jobChanged := !n.hasJob() && (n.jobs > 1 || g.memoryChangedAt >= s.From && g.memoryChangedAt < g.Training.To)
		return s.Seconds() >= max(slowSeconds, smallShare*g.Training.Seconds()) && usual >= budget.LowLoad && !jobChanged
	})
	if len(gpus) == 0 {
		return nil
	}
	s, usual := highest(gpus, func(g *gpuReport) float64 { s, _ := g.longestSlump(); return s.Seconds() }).longestSlump()
	if n.goesOnWithout(gpus, s) {
		return nil
	}
	var claims []claim
	for _, part := range []budget.Part{budget.Paused, budget.Gaps} { // its load often hovers about that of idleness
		claims = append(claims, claimEach(gpus, part, func(g *gpuReport) float64 { return g.in(s)[part] })...)
	}
	evidence := Slump{mean(gpus, func(g *gpuReport) float64 { return stats.Median(tenths(s, g.meanLoad())) }), usual, n.hostCause(s)}
	return []Finding{n.finding(gpus, s, evidence, claims).withCause(cause.AllLoss)}
}

// meanLoad measures load as the driver gave it, with pauses and waiting.
func (g *device) meanLoad() func(Span) float64 { return new(g.load.Coarse(ruleCells)).Mean }

// longestSlump also returns the mean load of the rest of training. Low load
// before any high load is start-up.
func (g *gpuReport) longestSlump() (longest Span, usual float64) {
	const parts = 40
	var rest stats.Mean
	from, wasHigh := g.Training.From, false
	for i, load := range timeline.Parts(g.Training, parts, g.meanLoad()) {
		part := g.Training.Part(i, parts)
		wasHigh = wasHigh || load >= budget.LowLoad
		switch {
		case !wasHigh:
			from = part.To
		case load >= budget.DipTo || math.IsNaN(load):
			rest.Add(load)
			from = part.To
		case part.To-from > longest.Seconds():
			longest = Span{From: from, To: part.To}
		}
	}
	return longest, rest.Value()
}

// The host is a likely cause from these shares, in percent.
const cpuAtLimit, muchIOWait = 90, 10

// hostCause looks at the host during a span. What the host shows just as much while
// the job trains at other times does not explain it.
func (n *runReport) hostCause(during Span) HostCause {
	explains := func(s *series, least float64) bool {
		isHigh := func(value float64) bool { return value >= least }
		others := slices.Concat(
			timeline.Parts(Span{From: n.training.From, To: during.From}, 5, s.Mean),
			timeline.Parts(Span{From: during.To, To: n.training.To}, 5, s.Mean))
		isAlways := n.training.Seconds()-max(n.training.Overlap(during).Seconds(), 0) >= JudgeSeconds && share(others, isHigh) >= throughout
		return during.Seconds() >= s.Width && share(timeline.Parts(during, 5, s.Mean), isHigh) >= throughout && !isAlways
	}
	switch {
	case explains(&n.cpu, cpuAtLimit):
		return HostCause{CPUPercent: n.cpu.Mean(during)}
	case explains(&n.ioWait, muchIOWait):
		return HostCause{IOWaitPercent: n.ioWait.Mean(during)}
	}
	return HostCause{}
}

// Under fewSMs percent, kernels leave most of the GPU empty.
const fewSMs = 25

// isLoaded reports whether a GPU nearly always has a kernel running while it trains.
func (g *gpuReport) isLoaded() bool { return g.isTraining() && g.Load() >= healthyLoad }

// lowSMActivity finds GPUs that always have a kernel running, but a small one.
func lowSMActivity(n *runReport) []Finding {
	smActive := func(g *gpuReport) float64 { return g.Effort.SMActive.Value() }
	gpus := filter(n.covered, func(g *gpuReport) bool { return g.isLoaded() && smActive(g) < fewSMs })
	if len(gpus) == 0 {
		return nil
	}
	claims := claimEach(gpus, budget.Working, func(g *gpuReport) float64 { return g.Budget[budget.Working] * (1 - smActive(g)/g.Load()) })
	return []Finding{n.finding(gpus, trainingOf(gpus), FewSMs{usualLoad(gpus), mean(gpus, smActive)}, claims)}
}

// lowEfficiency finds full load that neither moves data nor draws power. With no better
// time to compare it with, it cannot be called waiting, and so has no cost.
func lowEfficiency(n *runReport) []Finding {
	memoryBusy := func(g *gpuReport) float64 { return g.Effort.MemoryBusy.Value() }
	powerShare := func(g *gpuReport) float64 { return g.Effort.PowerW.Value() / g.PowerLimitW }
	gpus := filter(n.covered, func(g *gpuReport) bool {
		isQuiet := memoryBusy(g) <= budget.QuietMemory && powerShare(g) <= budget.CoolPower
		isFaint := memoryBusy(g) < budget.Traffic/2 && powerShare(g) <= budget.LowPower
		return g.isLoaded() && (isQuiet || isFaint)
	})
	if len(gpus) == 0 {
		return nil
	}
	return []Finding{n.finding(gpus, trainingOf(gpus), LittleWork{usualLoad(gpus), 100 * mean(gpus, powerShare), mean(gpus, memoryBusy)}, nil)}
}
