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
	// One that was at its work before stays within this factor, and warms by less than that.
	steadyGrowth = 1.05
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

// A use sums up how one GPU was used.
type use struct {
	index   int
	worked  bool
	memory  float64 // the median
	touched bool    // its memory changed
	// started says that it took memory and warmed up as the run began, and
	// underWay that it was at work then and stayed as it was.
	started, underWay bool
	// emptied says that it worked at some time, and stood empty at another while the job took steps.
	emptied bool
}

// findOwnership finds the job's GPUs. W&B records every GPU that it can see, and at most
// names those of one rank. So any other GPU that worked counts as a further rank's, unless
// there is evidence against it. The GPUs in own are known to be the job's, and those in
// foreign to be another job's.
func (r *run) findOwnership(m *machine, own, foreign []int) ownership {
	allocation := r.env.allocation(m.indices())
	var possible []use
	for _, index := range m.indices() {
		isForeign := slices.Contains(foreign, index) || allocation != nil && !slices.Contains(allocation, index)
		if !isForeign || slices.Contains(own, index) {
			possible = append(possible, m.useOf(index, r.history.steps()))
		}
	}
	isOwn := func(u use) bool { return slices.Contains(own, u.index) }
	used := narrow(possible, func(u use) bool { return isOwn(u) || u.worked || u.touched })
	used = narrow(used, func(u use) bool { return isOwn(u) || u.worked })

	witnesses := narrow(used, isOwn)
	chosen := used
	if slices.ContainsFunc(witnesses, func(u use) bool { return u.started && !u.emptied }) {
		chosen = narrow(chosen, func(u use) bool { return isOwn(u) || !u.underWay })
	}
	chosen = narrow(chosen, func(u use) bool { return isOwn(u) || !u.emptied })
	if len(own) > 0 {
		chosen = narrow(chosen, func(u use) bool { return isOwn(u) || slices.ContainsFunc(witnesses, u.resembles) })
	}

	var o ownership
	for _, u := range possible {
		wasted := allocation != nil && !u.worked && u.memory <= emptyMemory // the job held it, and left it unused
		if slices.ContainsFunc(chosen, func(c use) bool { return c.index == u.index }) || wasted {
			o.gpus = append(o.gpus, u.index)
			o.inferred = o.inferred || !isOwn(u) && !wasted
		}
	}
	if len(possible) == 1 || allocation != nil && len(chosen) == len(used) {
		o.inferred = false
	}
	return o
}

// narrow returns the uses that pass a test, or all if none does.
func narrow(uses []use, keep func(use) bool) []use {
	if !slices.ContainsFunc(uses, keep) {
		return uses
	}
	return slices.DeleteFunc(slices.Clone(uses), func(u use) bool { return !keep(u) })
}

func (u use) resembles(rank use) bool {
	return u.memory <= rankSpread*rank.memory && rank.memory <= rankSpread*u.memory
}

func (m *machine) useOf(index int, steps []point) use {
	u := use{index: index, memory: math.NaN()}
	loads := series(m.samples, index, of(load))
	u.worked = slices.ContainsFunc(loads, func(load float64) bool { return load >= gpu.IdleBelow })
	memory := series(m.samples, index, of(memoryPercent))
	if len(memory) == 0 {
		return u
	}
	least, most := slices.Min(memory), slices.Max(memory)
	u.memory, u.touched = stats.Median(memory), most-least > emptyMemory

	first, later := atStart(memory)
	cold, warm := atStart(series(m.samples, index, of(temperature)))
	u.started = later > startGrowth*first && warm-cold >= startWarming
	u.underWay = u.worked && loads[0] >= gpu.IdleBelow && later < steadyGrowth*first && warm-cold < startWarming

	training := series(m.whileTraining(steps), index, of(memoryPercent))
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
