package analysis

import (
	"math"
	"slices"

	"github.com/gpuboard/gpuboard/internal/analysis/budget"
	"github.com/gpuboard/gpuboard/internal/analysis/cause"
)

// lateRanks finds ranks that wait within their steps, for a peer whose kernels come late.
func lateRanks(n *runReport) (found []Finding) {
	for _, group := range n.peerGroups(filter(n.budgeted, (*gpuReport).isTraining)) {
		waited := func(g *gpuReport) float64 { return g.InStep }
		seconds := sum(group, func(g *gpuReport) float64 { return g.Training.Seconds() })
		if sum(group, waited) < smallShare*seconds {
			continue
		}
		// A rank that hardly ever waits is the one that the others wait for.
		isLate := func(g *gpuReport) bool { return g.InStep < mean(group, waited)/4 }
		evidence := LateRanks{Percent: 100 * sum(group, waited) / seconds, Late: ids(filter(group, isLate)), Host: n.hostCause(trainingOf(group))}
		claims := append(claimEach(group, budget.Waiting, waited), claimAll(group, budget.Gaps)...)
		found = append(found, n.finding(group, trainingOf(group), evidence, claims).withCause(cause.OutOfPauses))
	}
	return found
}

// peersDiffer is more than the power and the traffic of healthy ranks differ by, as a share.
const peersDiffer = 0.1

// straggler finds a rank with more work in each step than its peers, which spin meanwhile.
// All have the same load, but the others show less traffic and less power for it.
func straggler(n *runReport) (found []Finding) {
	for _, group := range n.peerGroups(filter(n.budgeted, (*gpuReport).isTraining)) {
		slowest := highest(group, func(g *gpuReport) float64 { return g.Effort.MemoryBusy.Value() / g.Effort.Load.Value() })
		others := filter(group, func(g *gpuReport) bool { return g != slowest })
		least := peersDiffer
		if len(others) == 1 { // two may well be the stages of a pipeline
			least *= 2
		}
		deficit := func(g *gpuReport) float64 { return g.deficit(slowest) }
		waiting := filter(others, func(g *gpuReport) bool { return deficit(g) > least })
		if len(waiting) == 0 || len(waiting) < len(others) || !areRanksOf(slowest, others) {
			continue
		}
		evidence := Straggler{Waiting: ids(others), Percent: 100 * mean(others, deficit)}
		claims := claimEach(others, budget.Working, func(g *gpuReport) float64 { return g.Budget[budget.Working] * deficit(g) })
		f := n.finding([]*gpuReport{slowest}, trainingOf(group), evidence, claims)
		f.heldUp = others
		found = append(found, f)
	}
	return found
}

// areRanksOf tells the ranks that wait for a GPU from other jobs beside it. Ranks train
// at the same time, and those that wait all do the same work.
func areRanksOf(slowest *gpuReport, others []*gpuReport) bool {
	return !slices.ContainsFunc(others, func(g *gpuReport) bool {
		return g.Training.Overlap(slowest.Training).Seconds() < throughout*g.Training.Union(slowest.Training).Seconds() ||
			slices.ContainsFunc(others, func(peer *gpuReport) bool { return g.deficit(peer) > peersDiffer })
	})
}

// deficit returns the share by which a GPU does less for its load than another of its model, by
// traffic or by power, whichever differs less. It is 0 within the noise, and NaN unless both were read.
func (g *gpuReport) deficit(other *gpuReport) float64 {
	own, theirs := &g.Effort, &other.Effort
	if g.Name != other.Name || own.Load.Value() < (1-peersDiffer)*theirs.Load.Value() { // waiting adds load
		return 0
	}
	by := func(own, theirs budget.Spread) float64 {
		deficit := 1 - own.Value()/theirs.Value()
		if deficit < budget.Sigmas*math.Hypot(own.StandardError(), theirs.StandardError()) {
			return 0
		}
		return deficit
	}
	return min(by(own.MemoryBusy, theirs.MemoryBusy), by(own.PowerW, theirs.PowerW))
}
