package budget

import (
	"slices"

	"github.com/gpuboard/gpuboard/internal/stats"
	"github.com/gpuboard/gpuboard/metric"
)

// A Gauge is one measure of how busy a part of a GPU is, in percent.
type Gauge int

// The gauges.
const (
	SMs Gauge = iota
	Tensor
	FP32
	Bandwidth
	Occupancy
	NumGauges
)

var gaugeMetrics = [NumGauges]metric.Name{
	SMs: metric.SMActivePercent, Tensor: metric.TensorActivePercent, FP32: metric.FP32ActivePercent,
	Bandwidth: metric.MemoryBandwidthPercent, Occupancy: metric.SMOccupancyPercent,
}

// What the gauges show. No real trace backs these yet, so they are wide.
const (
	// busyFP32 is far more than the norms, activations and optimizer of a mixed-precision step take.
	busyFP32 = 30
	// idleTensor is too little to matter, though tensor cores are up to 15 times as fast as the FP32 pipe.
	idleTensor = 3
	// FullBandwidth is about what kernels that only move data reach, with the gaps between them.
	FullBandwidth = 70
)

// Gauges are those that came with one sample, in fixed point. The zero value has none.
type Gauges [NumGauges]uint8

// Set ignores a metric that is no gauge.
func (g *Gauges) Set(name metric.Name, percent float64) {
	if i := slices.Index(gaugeMetrics[:], name); i >= 0 {
		g[i] = toFixed[uint8](percent, percentSteps)
	}
}

func (g Gauges) get(gauge Gauge) float64 { return fromFixed(g[gauge], percentSteps) }

// An Efficiency sums up a GPU's gauges over its working time.
//
// In a live recording a gauge is a mean since the detail sample before, and that window
// may reach into a pause. Such windows count only where they hold most of the work.
type Efficiency struct {
	whole, partial gaugeMeans

	seconds, working float64 // of the open window
	hasSpun          bool
}

type gaugeMeans struct {
	gauges   [NumGauges]stats.Mean
	fp32Only float64 // seconds
}

func (e *Efficiency) add(g Gauges, seconds float64, state State, isLive bool) {
	if !isLive {
		e.seconds, e.working, e.hasSpun = 0, 0, false
	}
	e.seconds, e.hasSpun = e.seconds+seconds, e.hasSpun || state == Spins
	if state == Works {
		e.working += seconds
	}
	if g == (Gauges{}) {
		return
	}
	switch {
	case e.working == 0, e.hasSpun: // a spin keeps some SMs active
	case e.working == e.seconds:
		e.whole.add(g, 1, e.working)
	default: // an idle GPU shows no activity, so all of it fell into the working time
		e.partial.add(g, e.seconds/e.working, e.working)
	}
	e.seconds, e.working, e.hasSpun = 0, 0, false
}

func (m *gaugeMeans) add(g Gauges, scale, seconds float64) {
	percent := func(gauge Gauge) float64 { return min(scale*g.get(gauge), 100) }
	for gauge := range NumGauges {
		if isKnown(percent(gauge)) {
			m.gauges[gauge].Weigh(percent(gauge), seconds)
		}
	}
	// Faster arithmetic does not help kernels that wait for memory.
	isMemoryBound := percent(Bandwidth) >= FullBandwidth
	if percent(FP32) >= busyFP32 && percent(Tensor) <= idleTensor && !isMemoryBound {
		m.fp32Only += seconds
	}
}

// Mean returns that of a gauge, weighted by seconds.
func (e *Efficiency) Mean(gauge Gauge) stats.Mean {
	whole, partial := e.whole.gauges[gauge], e.partial.gauges[gauge]
	if whole.Weight >= partial.Weight {
		return whole
	}
	return stats.Mean{Sum: whole.Sum + partial.Sum, Weight: whole.Weight + partial.Weight}
}

// FP32OnlySeconds returns the working time in which the FP32 pipe was busy beside idle tensor cores.
func (e *Efficiency) FP32OnlySeconds() float64 { return e.whole.fp32Only + e.partial.fp32Only }
