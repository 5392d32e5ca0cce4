package analysis

import (
	"cmp"
	"math"
	"slices"

	"github.com/gpuboard/gpuboard/internal/analysis/budget"
	"github.com/gpuboard/gpuboard/internal/analysis/cause"
	"github.com/gpuboard/gpuboard/internal/gpu"
)

const (
	// Lost time is worth a finding from largeShare of the time that it is part of. Waiting is
	// from smallShare, since load hides it, and it is seldom needed.
	largeShare, smallShare = 0.2, 0.1
	// Idleness of over slowSeconds is more than a start-up or a last save should take.
	slowSeconds = 180
	// A GPU that the job did not use is another tenant's if it mostly holds so many GiB.
	tenantGiB = 1
)

// unused finds GPUs that never trained. Unlike the other rules on load, it looks
// beyond the job's GPUs, but leaves those whose memory shows another tenant.
func unused(n *runReport) []Finding {
	mixesModels := slices.ContainsFunc(n.all, func(g *gpuReport) bool {
		return g.ID.MIG == gpu.Whole && g.Name != "" && g.Name != n.all[0].Name
	})
	gpus := filter(n.all, func(g *gpuReport) bool {
		switch {
		case g.hasTrained(), g.Budget[budget.Unused] == 0:
			return false
		case !g.isLongEnough(), g.Known() < max(JudgeSeconds, n.seconds/2): // too little of it was seen
			return false
		case n.isCovered(g.device):
			return true
		}
		// An imported log has every GPU of the machine, whichever the job could see. So may a recording of mixed models.
		isVisible := n.start.Interval > 0 && !mixesModels
		return isVisible && !g.hasTenant()
	})
	if len(gpus) == 0 {
		return nil
	}
	evidence := NeverUsed{
		Load: mean(gpus, func(g *gpuReport) float64 { return g.loadMean.Value() }), All: len(gpus) == len(n.all),
	}
	if gib := mean(gpus, func(g *gpuReport) float64 { return g.memoryMean()(g.seen) * g.gibPerUnit(nominalGiB) }); gib >= tenantGiB {
		evidence.HoldsMemory = true
	}
	return []Finding{n.finding(gpus, gpus[0].seen, evidence, claimAll(gpus, budget.Unused))}
}

// hasTenant reports whether the GPU is known to hold a job's memory for most of the time.
func (g *gpuReport) hasTenant() bool {
	isHeld := func(memory float64) bool { return memory*g.gibPerUnit(nominalGiB) >= tenantGiB }
	return share(tenths(g.seen, g.memoryMean()), isHeld) >= 0.5
}

// slowStart finds a job that took long to begin training. A live recording of a
// machine may have been started long before the job, so it is not judged.
func slowStart(n *runReport) []Finding {
	gpus := filter(n.budgeted, (*gpuReport).hasTrained)
	watchesMachine := !n.hasJob() && n.start.Interval > 0
	if len(gpus) == 0 || n.jobs > 1 || watchesMachine {
		return nil
	}
	// The job has begun with its first GPU. The budget leaves out the time without readings.
	startup := min(n.training.From, mean(gpus, func(g *gpuReport) float64 { return g.Budget[budget.Startup] }))
	if startup < max(slowSeconds, largeShare*n.seconds) {
		return nil
	}
	during := Span{To: n.training.From}
	return []Finding{n.finding(gpus, during, LongStartup{n.seconds, n.hostCause(during)}, claimAll(gpus, budget.Startup)).withCause(cause.AllLoss)}
}

// stalls finds each long pause, the longest first, with every GPU that it held up.
func stalls(n *runReport) (found []Finding) {
	rest := claimPauses(filter(n.budgeted, (*gpuReport).isLongEnough), func(*budget.Pause) bool { return true })
	length := func(c claim) float64 { return c.pause.Lost() / float64(c.pause.Count) }
	slices.SortStableFunc(rest, func(a, b claim) int { return cmp.Compare(length(b), length(a)) })
	for {
		i := slices.IndexFunc(rest, func(c claim) bool { return c.pause.IsLong() && !c.pause.IsTail })
		if i < 0 {
			return found
		}
		longest := rest[i].pause
		isDuring := func(c claim) bool {
			return c.pause == longest || c.pause.Overlap(longest.Span).Seconds() >= max(longest.Seconds(), c.pause.Seconds())/2
		}
		claims := slices.DeleteFunc(slices.Clone(rest), func(c claim) bool { return !isDuring(c) })
		gpus := filter(n.budgeted, func(g *gpuReport) bool { return slices.ContainsFunc(claims, func(c claim) bool { return c.gpu == g }) })
		rest = slices.DeleteFunc(rest, isDuring)
		if n.goesOnWithout(gpus, longest.Span) {
			continue
		}
		evidence := Stalls{
			Holdup: n.holdup(claims, longest.Span), Count: longest.Count, LongestSeconds: longest.Lost() / float64(longest.Count), TotalSeconds: longest.Lost(),
			UsualLoad: usualLoad(gpus), Host: n.hostCause(longest.Span),
		}
		found = append(found, n.finding(gpus, longest.Span, evidence, claims).withCause(cause.AllLoss))
	}
}

// goesOnWithout reports whether the job kept its pace on its other GPUs while these did little.
func (n *runReport) goesOnWithout(gpus []*gpuReport, during Span) bool {
	return len(gpus) < len(n.budgeted) && n.steps != nil && n.steps.keepPaceIn(during)
}

// holdup says what each GPU mostly did in the claimed pauses, and which peers worked meanwhile.
func (n *runReport) holdup(claims []claim, during Span) (h Holdup) {
	var waiting, others []*gpuReport
	for _, g := range n.budgeted {
		var all budget.Pause
		for _, c := range claims {
			if c.gpu == g {
				all = all.Plus(*c.pause)
			}
		}
		switch {
		case all.Count == 0:
			others = append(others, g)
		case all.Waiting > all.Idle:
			waiting = append(waiting, g)
		default:
			h.Idle = append(h.Idle, g.ID)
		}
	}
	h.Waiting = ids(waiting)
	h.Working = ids(filter(others, func(g *gpuReport) bool {
		return len(waiting) > 0 && n.arePeers(g, waiting[0]) && g.Training.Overlap(during).Seconds() >= during.Seconds()/2
	}))
	return h
}

// Idleness at the end is a last save if it is under saveShare of the run, and not slow.
const saveShare = 0.02

// idleToEnd finds GPUs that went idle for good.
func idleToEnd(n *runReport) []Finding {
	gaveBack := func(g *gpuReport) bool { // other than by the job's exit
		return g.Last.Freed && (!n.hasJob() || n.seconds-g.memoryChangedAt > recently)
	}
	othersGoOn := n.jobKnown && slices.ContainsFunc(n.budgeted, func(g *gpuReport) bool { return g.Active > 0 && !gaveBack(g) })
	gpus := filter(n.budgeted, func(g *gpuReport) bool {
		idle, holdsMemory := g.Last.Lost(), g.memory().now > 0
		switch {
		case !g.isLongEnough() || !g.Last.IsTail || !g.Last.IsLong():
			return false
		case gaveBack(g): // which otherwise only shows that the job has ended
			return othersGoOn && idle >= max(slowSeconds, largeShare*n.seconds)
		case !n.hasJob() && !holdsMemory:
			return false
		}
		return idle >= slowSeconds || g.Active >= budget.SettledSeconds && idle >= saveShare*n.seconds
	})
	if len(gpus) == 0 {
		return nil
	}
	last := highest(gpus, func(g *gpuReport) float64 { return g.Last.Lost() }).Last
	evidence := IdleToEnd{last.Lost(), usualLoad(gpus), ids(filter(gpus, gaveBack)), n.outcome.isSuccess()}
	claims := claimPauses(gpus, func(p *budget.Pause) bool { return p.IsTail })
	return []Finding{n.finding(gpus, last.Span, evidence, claims).withCause(cause.AllLoss)}
}

// pauses finds short pauses that add up.
func pauses(n *runReport) (found []Finding) {
	for _, group := range n.peerGroups(filter(n.budgeted, func(g *gpuReport) bool { return g.isLongEnough() && g.hasTrained() })) {
		most := highest(group, func(g *gpuReport) float64 { return g.shortPauses().Lost() }).shortPauses()
		seconds := sum(group, func(g *gpuReport) float64 { return g.Training.Seconds() })
		lost := sum(group, func(g *gpuReport) float64 { return g.shortPauses().Lost() })
		waited := sum(group, func(g *gpuReport) float64 { return g.shortPauses().Waiting })
		addsUp := waited >= smallShare*seconds || lost >= largeShare*seconds && most.Count > 1
		if !addsUp || trainingOf(group).Seconds() < JudgeSeconds {
			continue
		}
		gpus := filter(group, func(g *gpuReport) bool { return g.shortPauses().Lost() >= most.Lost()/4 })
		var claims []claim
		for _, g := range gpus {
			claims = append(claims, claim{gpu: g, pause: new(g.shortPauses())})
		}
		evidence := ShortPauses{Holdup: n.holdup(claims, most.Span), Count: most.Count, Seconds: most.Lost() / float64(most.Count), Percent: 100 * lost / seconds}
		if !slices.ContainsFunc(gpus, (*gpuReport).AreRestsTimed) {
			evidence.Count, evidence.Seconds = 0, math.NaN()
		}
		found = append(found, n.finding(gpus, most.Span, evidence, claims).withCause(cause.InPauses))
	}
	return found
}

// shortPauses returns all of them as one.
func (g *gpuReport) shortPauses() budget.Pause {
	if g.Last.Count > 0 && !g.Last.IsTail && !g.Last.IsLong() {
		return g.Short.Plus(g.Last)
	}
	return g.Short
}
