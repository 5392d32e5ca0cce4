package wandb

import (
	"math"
	"slices"

	"github.com/gpuboard/gpuboard/internal/gpu"
	"github.com/gpuboard/gpuboard/internal/stats"
)

// What tells a job's GPUs from its neighbours'. Memory is in percent of the GPU's.
const (
	// startSamples is how many samples after the first show how a GPU stood once the run was under way.
	startSamples = 8
	// A GPU that starts to train takes this factor more memory, and gets this much warmer, in °C.
	startGrowth, startWarming = 1.15, 4
	// One that the run does not affect stays within this factor, and warms by less than startWarming.
	steadyGrowth = 1.05
	// ownWarming shows the start on a GPU that is known to be the job's, even if the first sample
	// already has nearly all of its memory. A rank in another slot warms by half of this at least.
	ownWarming = 2 * startWarming
	// emptyMemory is the most that the driver and a desktop hold.
	emptyMemory = 2.5
	// rankSpread is the factor within which the ranks of one job hold memory. Rank 0 may hold a second copy of the model.
	rankSpread = 2
)

// An ownership says which of a machine's GPUs were the job's.
type ownership struct {
	gpus     []int
	inferred bool // from how they were used, since the file does not say
}

// A usage sums up how one GPU was used.
type usage struct {
	index   int
	worked  bool
	memory  float64 // the median
	touched bool    // its memory changed
	warming float64 // as the run began

	started    bool // it took memory and warmed up as the run began
	underWay   bool // it was at work at the first sample, and stayed as it was for the next few
	unaffected bool // it did not warm up then, and took no more memory for most of the run
	emptied    bool // its memory changed, and it stood empty at a time when the job took steps
}

// findOwnership finds the job's GPUs. W&B records every GPU that it can see, and at most
// names those of one rank. So any other GPU that worked counts as a further rank's, unless
// there is evidence against it. The GPUs in own are known to be the job's, and those in
// foreign to be another job's.
func (r *run) findOwnership(m *machine, own, foreign []int) ownership {
	allocation := r.env.allocation(m.indices())
	var possible []usage
	for _, index := range m.indices() {
		isForeign := slices.Contains(foreign, index) || allocation != nil && !slices.Contains(allocation, index)
		if !isForeign || slices.Contains(own, index) {
			possible = append(possible, m.usageOf(index, r.history.steps()))
		}
	}
	isOwn := func(u usage) bool { return slices.Contains(own, u.index) }
	showsUse := func(u usage) bool { return isOwn(u) || u.worked || u.touched }
	used := narrow(possible, showsUse)
	used = narrow(used, func(u usage) bool { return isOwn(u) || u.worked })

	chosen := withoutNeighbours(used, isOwn)
	if allocation == nil && !slices.ContainsFunc(possible, showsUse) {
		chosen = chosen[:min(len(chosen), 1)] // a job that never used a GPU is charged the one that it would have taken
	}

	var o ownership
	for _, u := range possible {
		wasted := allocation != nil && !u.worked && u.memory <= emptyMemory // the job held it, and left it unused
		if slices.ContainsFunc(chosen, func(c usage) bool { return c.index == u.index }) || wasted {
			o.gpus = append(o.gpus, u.index)
			o.inferred = o.inferred || !isOwn(u) && !wasted
		}
	}
	if len(possible) == 1 || allocation != nil && len(chosen) == len(used) {
		o.inferred = false
	}
	return o
}

// withoutNeighbours drops the GPUs that did not behave like the job's ranks. It compares
// with those that are known to be the job's, or with all if none is.
func withoutNeighbours(used []usage, isOwn func(usage) bool) []usage {
	references, chosen := narrow(used, isOwn), used
	drop := func(isNeighbour func(usage) bool) {
		chosen = narrow(chosen, func(u usage) bool { return isOwn(u) || !isNeighbour(u) })
	}
	if slices.ContainsFunc(references, func(u usage) bool { return u.started && !u.emptied }) {
		drop(func(u usage) bool { return u.underWay })
	}
	drop(func(u usage) bool { return u.emptied })
	if !slices.ContainsFunc(used, isOwn) {
		return chosen
	}
	if slices.ContainsFunc(references, func(u usage) bool { return u.warming >= ownWarming }) { // ranks start together
		drop(func(u usage) bool { return u.unaffected })
	}
	drop(func(u usage) bool { return !slices.ContainsFunc(references, u.resembles) })
	return chosen
}

// narrow returns the usages that pass a test, or all if none does.
func narrow(usages []usage, keep func(usage) bool) []usage {
	if !slices.ContainsFunc(usages, keep) {
		return usages
	}
	return slices.DeleteFunc(slices.Clone(usages), func(u usage) bool { return !keep(u) })
}

func (u usage) resembles(rank usage) bool {
	return u.memory <= rankSpread*rank.memory && rank.memory <= rankSpread*u.memory
}

func (m *machine) usageOf(index int, steps []point) usage {
	u := usage{index: index, memory: math.NaN()}
	loads := series(m.samples, index, valueOf(load))
	u.worked = slices.ContainsFunc(loads, func(load float64) bool { return load >= gpu.IdleBelow })
	memory := series(m.samples, index, valueOf(memoryPercent))
	if len(memory) == 0 {
		return u
	}
	least, most := slices.Min(memory), slices.Max(memory)
	u.memory, u.touched = stats.Median(memory), most-least > emptyMemory

	first, later := atStart(memory)
	cold, warm := atStart(series(m.samples, index, valueOf(temperature)))
	u.warming = warm - cold
	u.started = later > startGrowth*first && u.warming >= startWarming
	isSteady := later < steadyGrowth*first && u.warming < startWarming
	u.underWay = isSteady && u.worked && loads[0] >= gpu.IdleBelow
	u.unaffected = isSteady && u.memory < steadyGrowth*first

	training := series(m.whileTraining(steps), index, valueOf(memoryPercent))
	u.emptied = u.touched && len(training) > 0 && slices.Min(training) <= emptyMemory
	return u
}

// atStart returns a series' first value, and its level soon after. Both are NaN if it is too short to tell.
func atStart(values []float64) (first, later float64) {
	if len(values) < 2 {
		return math.NaN(), math.NaN()
	}
	return values[0], stats.Median(values[1:min(len(values), 1+startSamples)])
}

// whileTraining returns the samples between the second step and the last but one.
// The first and the last row may be logged while the job holds no GPU.
func (m *machine) whileTraining(steps []point) []sample {
	if len(steps) < 4 {
		return nil
	}
	from, to := m.sampleAt(steps[1].time), m.sampleAt(steps[len(steps)-2].time)
	// A sample that is a mean reaches back to the one before it.
	return m.samples[min(from+1, to):to]
}

// withProcess returns the GPUs that the file says its own process has used.
func (m *machine) withProcess() []int {
	return slices.DeleteFunc(m.indices(), func(index int) bool { return !m.gpus[index].hasProcess })
}
