package analysis

import (
	"math"
	"slices"

	"github.com/gpuboard/gpuboard/internal/analysis/budget"
	"github.com/gpuboard/gpuboard/internal/stats"
)

// A clock this share below its peers' is set or held lower. Boost and the power cap move it by less.
const clockApart = 0.15

// A member is what is compared: one GPU, or the GPUs of one node.
type member struct {
	run  *runReport
	gpus []*gpuReport
}

// A deviation says how to find one way to stand apart.
type deviation struct {
	Deviation
	measure func(*gpuReport, Span) float64
	apart   func(own, peers float64) bool
}

func clockIn(g *gpuReport, s Span) float64 { return g.clock.Mean(s) }

var deviations = []deviation{
	{LagsInLoad, (*gpuReport).loadIn, func(own, peers float64) bool { return own <= peers-budget.LoadApart }},
	{LagsInClock, clockIn, func(own, peers float64) bool { return own <= peers*(1-clockApart) }},
	{LeadsInLoad, (*gpuReport).loadIn, func(own, peers float64) bool { return own >= peers+budget.LoadApart }},
}

// nodesApart compares the nodes of a job.
func nodesApart(s *start) []Finding {
	var members []member
	for _, n := range s.runs {
		if gpus := filter(n.covered, (*gpuReport).isTraining); len(gpus) > 0 {
			members = append(members, member{n, gpus})
		}
	}
	return findOutliers(members, true)
}

// gpusApart compares the GPUs of a node. Where it was only inferred that they are one
// job's, a difference more likely shows that they are not.
func gpusApart(n *runReport) (found []Finding) {
	if n.start.GPUsInferred {
		return nil
	}
	for _, group := range n.peerGroups(filter(n.covered, (*gpuReport).isTraining)) {
		var members []member
		for _, g := range group {
			members = append(members, member{n, []*gpuReport{g}})
		}
		found = append(found, findOutliers(members, false)...)
	}
	return found
}

// An outlier is what stands apart on one node.
type outlier struct {
	member
	own, peers stats.Mean
}

// findOutliers finds the members that stand apart from the others throughout training.
func findOutliers(members []member, areNodes bool) (found []Finding) {
	if len(members) < 2 {
		return nil
	}
	for _, d := range deviations {
		t := newTable(members, d)
		var outliers []*outlier
		for i, m := range members {
			own, peers, ok := t.deviates(i, d)
			if !ok || !t.isToBlame(i, d.Deviation) {
				continue
			}
			if len(outliers) == 0 || areNodes {
				outliers = append(outliers, &outlier{member: member{run: m.run}})
			}
			o := outliers[len(outliers)-1]
			o.gpus = append(o.gpus, m.gpus...)
			o.own.Add(own)
			o.peers.Add(peers)
		}
		for _, o := range outliers {
			found = append(found, o.finding(d.Deviation, members, areNodes))
		}
	}
	return found
}

func (o *outlier) finding(d Deviation, members []member, isNode bool) Finding {
	own, peers, during := o.own.Value(), o.peers.Value(), trainingOf(o.gpus)
	evidence := Apart{Deviation: d, Own: own, Peers: peers, IsNode: isNode}
	// A GPU is charged the gaps that it has beyond those of one at the higher load.
	gapsBelow := func(gpus []*gpuReport, load float64) []claim {
		return claimEach(gpus, budget.Gaps, func(g *gpuReport) float64 { return g.trainedSeconds() * (load - g.Load()) / 100 })
	}
	if d == LagsInLoad {
		evidence.Host = o.run.hostCause(during)
		return o.run.finding(o.gpus, during, evidence, gapsBelow(o.gpus, peers))
	}
	f, load := o.run.finding(o.gpus, during, evidence, nil), usualLoad(o.gpus)
	for _, m := range members { // the others wait for it, which explains their low load
		if usualLoad(m.gpus) <= load-budget.LoadApart {
			f.heldUp = append(f.heldUp, m.gpus...)
		}
	}
	f.claims = gapsBelow(f.heldUp, load)
	if d == LagsInClock {
		f.claims = append(f.claims, claimEach(o.gpus, budget.Working, func(g *gpuReport) float64 { return g.Budget[budget.Working] * (1 - own/peers) })...)
	}
	return f
}

// A table has a measure of each member in each tenth of their training.
type table struct {
	values     [][]float64 // by member
	groups     []string    // of each member; clocks are compared within a model
	sorted     map[string]*[10][]float64
	means      []float64 // the usual load of each member
	medianLoad float64
}

func newTable(members []member, d deviation) *table {
	var all Span // on the axis of the first
	for _, m := range members {
		all = all.Union(trainingOf(m.gpus).Shift(m.run.lag(members[0].run)))
	}
	t := &table{sorted: map[string]*[10][]float64{}}
	for _, m := range members {
		values := tenths(all.Shift(members[0].run.lag(m.run)), func(s Span) float64 {
			return mean(m.gpus, func(g *gpuReport) float64 { return d.measure(g, s.Overlap(g.Training)) })
		})
		group := ""
		if d.Deviation == LagsInClock {
			group = m.gpus[0].Name
		}
		if t.sorted[group] == nil {
			t.sorted[group] = new([10][]float64)
		}
		for part, value := range values {
			if !math.IsNaN(value) {
				t.sorted[group][part] = append(t.sorted[group][part], value)
			}
		}
		t.values, t.groups, t.means = append(t.values, values), append(t.groups, group), append(t.means, usualLoad(m.gpus))
	}
	t.medianLoad = stats.Median(t.means)
	for _, parts := range t.sorted {
		for _, values := range parts {
			slices.Sort(values)
		}
	}
	return t
}

// deviates returns a member's mean and its peers', and whether they stay apart.
func (t *table) deviates(member int, d deviation) (own, peers float64, ok bool) {
	var ownMean, peersMean stats.Mean
	apart := 0.0
	for part, value := range t.values[member] {
		sorted := t.sorted[t.groups[member]][part]
		if math.IsNaN(value) || len(sorted) < 2 {
			continue
		}
		median := medianWithout(sorted, value)
		ownMean.Add(value)
		peersMean.Add(median)
		if d.apart(value, median) {
			apart++
		}
	}
	return ownMean.Value(), peersMean.Value(), ownMean.Weight >= 5 && apart >= throughout*ownMean.Weight
}

// medianWithout returns the median of sorted values, but for one of them.
func medianWithout(sorted []float64, value float64) float64 {
	skipped, _ := slices.BinarySearch(sorted, value)
	at := func(i int) float64 {
		if i >= skipped {
			i++
		}
		return sorted[i]
	}
	n := len(sorted) - 1
	return (at(n/2) + at((n-1)/2)) / 2
}

// isToBlame reports whether the loads fit a member that stands apart being the cause.
func (t *table) isToBlame(member int, d Deviation) bool {
	switch d {
	case LeadsInLoad:
		return t.othersKeepPace(member)
	case LagsInClock: // a slow clock adds load, while a GPU with little to do lowers its own clock
		return t.means[member] >= (1-peersDiffer)*t.medianLoad
	}
	return true
}

// othersKeepPace reports whether a member has several peers, all at one level. Only then
// does it lead by being above them; otherwise it is they that lag.
func (t *table) othersKeepPace(member int) bool {
	others := slices.Delete(slices.Clone(t.means), member, member+1)
	return len(others) >= 2 && slices.Max(others)-slices.Min(others) < budget.LoadApart
}
