package analysis

import (
	"cmp"
	"slices"
	"strings"

	"github.com/gpuboard/gpuboard/internal/analysis/budget"
	"github.com/gpuboard/gpuboard/internal/analysis/timeline"
	"github.com/gpuboard/gpuboard/internal/frame"
	"github.com/gpuboard/gpuboard/internal/gpu"
	"github.com/gpuboard/gpuboard/internal/stats"
	"github.com/gpuboard/gpuboard/metric"
)

// maxFaults bounds those that are kept for one GPU.
const maxFaults = 4

type fault struct {
	at float64
	GPUFault
}

// note keeps an event that tells of a fault, or of a hole in the recording.
func (r *Run) note(e metric.Event) {
	found := fault{r.seconds, GPUFault{Message: strings.TrimPrefix(e.Message, gpu.Phrase(e.GPUs)+": ")}}
	switch {
	case e.Kind == metric.EventHang && !e.Ended:
		r.driverFault = cmp.Or(r.driverFault, &found)
	case e.Kind == frame.EventRecorderGaveUp:
		r.notes = []string{e.Message}
	}
	isFault := !e.Ended && (e.Kind == metric.EventXid || e.Kind == metric.EventGPULost)
	for _, index := range e.GPUs {
		g := r.device(gpu.ID{GPU: index, MIG: gpu.Whole})
		g.xidTold = g.xidTold || e.Kind == metric.EventXid || strings.HasPrefix(found.Message, "Xid ")
		if isFault && len(g.faults) < maxFaults && !slices.ContainsFunc(g.faults, func(f fault) bool { return f.GPUFault == found.GPUFault }) {
			g.faults = append(g.faults, found)
		}
	}
}

// hung finds a recording that ends in a hang. One that the job came out of was a pause.
func hung(n *runReport) []Finding {
	h, ok := n.life.FinalHang(n.Name, n.end)
	if !ok {
		return nil
	}
	claims := claimPauses(n.budgeted, func(p *budget.Pause) bool { return p.Overlaps(h.Span) })
	gpus := filter(n.budgeted, func(g *gpuReport) bool {
		return len(claims) == 0 || slices.ContainsFunc(claims, func(c claim) bool { return c.gpu == g })
	})
	return []Finding{n.finding(gpus, h.Span, h, claims).urgentIf(true)}
}

// faults finds Xid errors, uncorrected ECC errors, lost GPUs and a driver that stopped
// answering, in a run of any length.
func faults(n *runReport) (found []Finding) {
	add := func(gpus []*gpuReport, at float64, evidence Faults) {
		found = append(found, n.finding(gpus, Span{From: at, To: at}, evidence, nil).urgentIf(true))
	}
	rest := filter(n.all, func(g *gpuReport) bool { return len(g.allFaults()) > 0 })
	for len(rest) > 0 {
		evidence := rest[0].faultEvidence()
		isAlike := func(g *gpuReport) bool { return slices.Equal(g.faultEvidence(), evidence) }
		add(filter(rest, isAlike), rest[0].allFaults()[0].at, evidence)
		rest = slices.DeleteFunc(rest, isAlike)
	}
	if f := n.driverFault; f != nil {
		add(n.budgeted, f.at, Faults{f.GPUFault})
	}
	return found
}

// allFaults adds the errors that only the counters tell of, and orders all by time.
func (g *device) allFaults() []fault {
	faults := slices.Clone(g.faults)
	if g.xids.value > 0 && !g.xidTold {
		faults = append(faults, fault{g.xids.From, GPUFault{Xids: int(g.xids.value)}})
	}
	if g.ecc.value > 0 {
		faults = append(faults, fault{g.ecc.From, GPUFault{ECC: int(g.ecc.value)}})
	}
	slices.SortStableFunc(faults, func(a, b fault) int { return cmp.Compare(a.at, b.at) })
	return faults
}

func (g *device) faultEvidence() (evidence Faults) {
	for _, f := range g.allFaults() {
		evidence = append(evidence, f.GPUFault)
	}
	return evidence
}

// nodesLost finds nodes whose recording ends in the midst of their work, while their peers go on.
func nodesLost(s *start) (found []Finding) {
	longest := 0.0
	for _, each := range s.nodes {
		longest = max(longest, each.secondsPastStartup())
	}
	for _, each := range s.nodes {
		n := each.last()
		outlived := s.ended.Sub(n.ended()).Seconds()
		if n.outcome.State != CutOff { // one that saw as much of the training as its peers only has another clock
			outlived = min(outlived, longest-each.secondsPastStartup())
		}
		hadFinished := n.outcome.isSuccess() || !slices.ContainsFunc(n.budgeted, func(g *gpuReport) bool { return g.hasTrained() && !g.Last.IsTail })
		if n.outcome.State == Running || hadFinished || outlived < recently+3*n.interval()+n.start.Segment.Seconds() {
			continue
		}
		found = append(found, n.finding(n.budgeted, Span{From: n.seconds, To: n.seconds}, Outlived{outlived}, nil).urgentIf(true))
	}
	return found
}

// secondsPastStartup returns for how long the node's GPUs were read since its training began.
func (n *node) secondsPastStartup() (total float64) {
	for _, r := range n.runs {
		total += stats.Max(mean(r.budgeted, func(g *gpuReport) float64 { return g.Known() - g.Budget[budget.Startup] }), 0)
	}
	return total
}

// interval returns the seconds between samples. An imported log states none, so its mean stands in.
func (n *runReport) interval() float64 {
	return cmp.Or(n.start.Interval.Seconds(), mean(n.budgeted, func(g *gpuReport) float64 { return g.Known() / float64(g.samples) }))
}

// Throttling counts from this share of training, and from throttledSeconds: a moment of it is normal.
const throttledSeconds, throttledShare = 10, 0.02

// throttled finds clocks slowed by heat or hardware. The power cap is not among the causes.
func throttled(n *runReport) []Finding {
	hasLoad := func(g *gpuReport) bool { return g.loadMean.Weight > 0 } // which it has not under MIG
	gpus := filter(n.covered, func(g *gpuReport) bool {
		if !hasLoad(g) {
			return g.isLongEnough() && g.throttled.value >= max(throttledSeconds, throttledShare*g.seen.Seconds())
		}
		return g.isTraining() && g.throttledAtWork >= max(throttledSeconds, throttledShare*g.Training.Seconds())
	})
	if len(gpus) == 0 {
		return nil
	}
	var claims []claim
	for _, g := range gpus {
		if hasLoad(g) {
			claims = append(claims, claim{gpu: g, part: budget.Working, seconds: g.throttledAtWork * g.speedLost()})
		} else {
			claims = append(claims, claim{gpu: g, part: budget.Unknown, seconds: g.throttled.value * g.speedLost()})
		}
	}
	g := highest(gpus, func(g *gpuReport) float64 { return g.throttled.value })
	f := n.finding(gpus, g.throttled.Span, Throttling{g.throttled.value, g.temperature}, claims)
	return []Finding{f.urgentIf(n.goesOn(f.During) && g.throttled.value >= budget.LongSeconds)}
}

// speedLost estimates the share of its speed that a GPU lost while it was throttled.
func (g *device) speedLost() float64 {
	const withoutClocks = 0.25
	throttled := stats.Median(timeline.Parts(g.throttled.Span, 5, g.clock.Mean))
	if lost := 1 - throttled/g.clock.Highest(g.seen); lost > 0.01 {
		return lost
	}
	return withoutClocks
}
