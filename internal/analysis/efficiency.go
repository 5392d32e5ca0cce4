package analysis

import (
	"github.com/gpuboard/gpuboard/internal/analysis/budget"
	"github.com/gpuboard/gpuboard/internal/stats"
)

// An Efficiency says how hard GPUs worked: its figures are means over their working time, in percent.
type Efficiency struct {
	Power      Number `json:"power_percent,omitzero"` // of its limit
	MemoryBusy Number `json:"memory_busy_percent,omitzero"`
	SMs        Number `json:"sm_active_percent,omitzero"`
	Tensor     Number `json:"tensor_active_percent,omitzero"`
	FP32       Number `json:"fp32_active_percent,omitzero"`
	Bandwidth  Number `json:"memory_bandwidth_percent,omitzero"`
	Occupancy  Number `json:"sm_occupancy_percent,omitzero"`

	Bound Bound `json:"-"`
}

// A Bound is what seems to limit the speed of GPUs while they work.
type Bound int

// The bounds.
const (
	BoundUnknown Bound = iota // for want of readings
	BoundByNoOne
	BoundByTensorCores
	BoundByBandwidth
	BoundByFP32
	BoundBySmallKernels
)

// No real trace backs these yet, so they are wide.
const (
	// busyTensor is the activity, in percent, of a well-tuned training step, whose other kernels use no tensor cores.
	busyTensor = 40
	// Kernels that keep under smallKernels of the SMs active, for the time in which any runs, do not fill the GPU.
	smallKernels = 0.5
)

// An efficiencySum pools the working time of GPUs.
type efficiencySum struct {
	load, power, memoryBusy stats.Mean
	gauges                  [budget.NumGauges]stats.Mean
	fp32OnlySeconds         float64
}

// add takes a GPU, whose power limit is 0 if unknown.
func (s *efficiencySum) add(effort *budget.Effort, e *budget.Efficiency, limitW float64) {
	pool := func(into *stats.Mean, m stats.Mean, scale float64) {
		into.Sum, into.Weight = into.Sum+scale*m.Sum, into.Weight+m.Weight
	}
	pool(&s.load, effort.Load.Mean, 1)
	pool(&s.memoryBusy, effort.MemoryBusy.Mean, 1)
	if limitW > 0 {
		pool(&s.power, effort.PowerW.Mean, 100/limitW)
	}
	for gauge := range budget.NumGauges {
		pool(&s.gauges[gauge], e.Mean(gauge), 1)
	}
	s.fp32OnlySeconds += e.FP32OnlySeconds()
}

// result returns nil where no GPU worked, or only load was read.
func (s *efficiencySum) result() *Efficiency {
	if s.power.Weight+s.memoryBusy.Weight == 0 && s.gauges == [budget.NumGauges]stats.Mean{} {
		return nil
	}
	gauge := func(g budget.Gauge) Number { return Number(s.gauges[g].Value()) }
	e := &Efficiency{
		Power: Number(s.power.Value()), MemoryBusy: Number(s.memoryBusy.Value()), SMs: gauge(budget.SMs), Tensor: gauge(budget.Tensor),
		FP32: gauge(budget.FP32), Bandwidth: gauge(budget.Bandwidth), Occupancy: gauge(budget.Occupancy),
	}
	e.Bound = e.bound(s.load.Value(), s.fp32OnlySeconds > s.load.Weight/2)
	return e
}

func (e *Efficiency) bound(load float64, isMostlyFP32 bool) Bound {
	switch {
	case e.Bandwidth >= budget.FullBandwidth:
		return BoundByBandwidth
	case e.Tensor >= busyTensor:
		return BoundByTensorCores
	case isMostlyFP32:
		return BoundByFP32
	case float64(e.SMs) < smallKernels*load:
		return BoundBySmallKernels
	case (e.SMs + e.Tensor + e.Bandwidth).IsZero():
		return BoundUnknown
	}
	return BoundByNoOne
}
