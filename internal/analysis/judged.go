package analysis

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/gpuboard/gpuboard/internal/analysis/budget"
	"github.com/gpuboard/gpuboard/internal/analysis/cause"
	"github.com/gpuboard/gpuboard/internal/analysis/timeline"
	"github.com/gpuboard/gpuboard/internal/gpu"
	"github.com/gpuboard/gpuboard/internal/stats"
)

// The least of a GPU's data on which its load is judged.
const (
	JudgeSeconds = budget.LongSeconds
	JudgeSamples = 20
)

// A runReport is a Run with its time divided, which is what the rules read.
type runReport struct {
	*Run
	partOf   *start
	all      []*gpuReport
	covered  []*gpuReport // the job's, or all where those are not known
	budgeted []*gpuReport // the same, but each GPU once, and not again for each MIG instance
	metered  []*gpuReport // the same, but each power sensor once
	budget   budget.Budget
	jobs     int // that have trained in it
	training Span
	causes   *cause.Tally
	outcome  Outcome
	steps    *Steps // nil without any
}

// A gpuReport is a device with its account.
type gpuReport struct {
	*device
	*budget.Account
	run    *runReport
	parts  timeline.Line[budget.Cell] // in ruleCells
	pauses []*budget.Pause            // the long ones and the last
}

func newRunReport(r *Run, now time.Time) *runReport {
	n := &runReport{Run: r, causes: r.causes.Flushed(), outcome: r.outcome(now)}
	accounts, jobs := r.budget.Accounts(r.seconds)
	for _, d := range r.sortedDevices() {
		a := &accounts[d.number]
		g := &gpuReport{device: d, Account: a, run: n, parts: a.Timeline.Coarse(ruleCells)}
		for i := range a.Long {
			g.pauses = append(g.pauses, &a.Long[i])
		}
		if a.Last.Count > 0 {
			g.pauses = append(g.pauses, &a.Last)
		}
		n.all = append(n.all, g)
		if d.inBudget.Covered {
			n.budgeted, n.budget, n.training = append(n.budgeted, g), n.budget.Plus(a.Budget), n.training.Union(a.Training)
		}
	}
	n.covered = filter(n.all, func(g *gpuReport) bool { return r.isCovered(g.device) })
	n.metered = filter(n.budgeted, func(g *gpuReport) bool { return !g.isMetered() })
	n.jobs, n.steps = jobs, n.stepSummary()
	return n
}

func (r *Run) sortedDevices() []*device {
	return slices.SortedFunc(slices.Values(r.devices), func(a, b *device) int { return a.ID.Compare(b.ID) })
}

func (n *runReport) ended() time.Time { return n.time(n.seconds) }

// lag returns the seconds by which n began after another run.
func (n *runReport) lag(other *runReport) float64 { return n.began.Sub(other.began).Seconds() }

// peerGroups returns the GPUs in groups that seem to be the ranks of one job. On a shared
// machine, other people's jobs are told apart by their memory.
func (n *runReport) peerGroups(gpus []*gpuReport) (groups [][]*gpuReport) {
	for _, g := range gpus {
		i := slices.IndexFunc(groups, func(group []*gpuReport) bool { return n.arePeers(g, group[0]) })
		if i < 0 {
			i, groups = len(groups), append(groups, nil)
		}
		groups[i] = append(groups[i], g)
	}
	return groups
}

func (n *runReport) arePeers(a, b *gpuReport) bool {
	own, theirs := a.memory().peak, b.memory().peak
	return n.jobKnown || math.IsNaN(own+theirs) || budget.AreAlike(own, theirs)
}

func (g *gpuReport) isLongEnough() bool {
	return g.seen.Seconds() >= JudgeSeconds && g.samples >= JudgeSamples
}

func (g *gpuReport) hasTrained() bool { return g.Training != Span{} }

// trainedSeconds leaves out pauses and waiting.
func (g *gpuReport) trainedSeconds() float64 { return g.Budget[budget.Working] + g.Budget[budget.Gaps] }

// isTraining reports whether enough of training was seen to judge its load.
func (g *gpuReport) isTraining() bool {
	span := g.Training.Seconds()
	return g.isLongEnough() && span >= JudgeSeconds && g.trainedSeconds() >= min(JudgeSeconds, span/2)
}

// in returns the budget of a span.
func (g *gpuReport) in(s Span) budget.Budget { return budget.In(&g.parts, s) }

// loadIn returns the load of a span, without pauses and waiting.
func (g *gpuReport) loadIn(s Span) float64 { return g.in(s).Load() }

func filter(gpus []*gpuReport, keep func(*gpuReport) bool) []*gpuReport {
	return slices.DeleteFunc(slices.Clone(gpus), func(g *gpuReport) bool { return !keep(g) })
}

// mean is over the GPUs for which the value is known.
func mean(gpus []*gpuReport, value func(*gpuReport) float64) float64 {
	var m stats.Mean
	for _, g := range gpus {
		m.Add(value(g))
	}
	return m.Value()
}

// sum is NaN if any value is.
func sum(gpus []*gpuReport, value func(*gpuReport) float64) (total float64) {
	for _, g := range gpus {
		total += value(g)
	}
	return total
}

// highest returns the GPU with the largest value.
func highest(gpus []*gpuReport, value func(*gpuReport) float64) *gpuReport {
	return slices.MaxFunc(gpus, func(a, b *gpuReport) int { return cmp.Compare(value(a), value(b)) })
}

// trainingOf returns the time in which any of the GPUs trained.
func trainingOf(gpus []*gpuReport) (s Span) {
	for _, g := range gpus {
		s = s.Union(g.Training)
	}
	return s
}

func usualLoad(gpus []*gpuReport) float64 {
	return mean(gpus, func(g *gpuReport) float64 { return g.Load() })
}

func ids(gpus []*gpuReport) (list []gpu.ID) {
	for _, g := range gpus {
		list = append(list, g.ID)
	}
	return list
}

// share returns how many of the known values pass a test, as a share of them.
func share(values []float64, test func(float64) bool) float64 {
	var passed stats.Mean
	for _, v := range values {
		if test(v) {
			passed.Add(1)
		} else if !math.IsNaN(v) {
			passed.Add(0)
		}
	}
	return passed.Value()
}
