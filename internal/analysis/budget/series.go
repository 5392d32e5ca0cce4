package budget

import (
	"math"
	"slices"
)

// A Reading is what a sample has of one GPU. What is unknown is NaN.
type Reading struct {
	Load, MemoryBusy, SMActive float64 // percent
	MemoryGiB, PowerW          float64
	Gauges                     Gauges
	TensorsActive              bool
	Slowed                     bool // by the power cap, heat or hardware, which explains a low power
}

// NoReading is that of a GPU which a sample lacks.
var NoReading = Reading{Load: math.NaN(), MemoryBusy: math.NaN(), SMActive: math.NaN(), MemoryGiB: math.NaN(), PowerW: math.NaN()}

// A series holds the readings of a machine's GPUs.
type series struct {
	times    []float64         // in seconds since the start
	readings [][]packedReading // by GPU, one for each time
}

// dropFirst forgets the oldest n samples.
func (s *series) dropFirst(n int) {
	s.times = slices.Delete(s.times, 0, n)
	for i, readings := range s.readings {
		s.readings[i] = slices.Delete(readings, 0, n)
	}
}

// A packedReading is a Reading in fixed point. Each number is stored plus one, so that
// the zero value is NoReading.
type packedReading struct {
	load, memory, power   uint16
	memoryBusy, smActive  uint8
	gauges                Gauges
	tensorsActive, slowed bool
}

// The steps to a unit.
const loadSteps, percentSteps, gibSteps, wattSteps = 100, 2, 64, 10

func pack(r Reading) packedReading {
	return packedReading{
		load: toFixed[uint16](r.Load, loadSteps), memory: toFixed[uint16](r.MemoryGiB, gibSteps), power: toFixed[uint16](r.PowerW, wattSteps),
		memoryBusy: toFixed[uint8](r.MemoryBusy, percentSteps), smActive: toFixed[uint8](r.SMActive, percentSteps),
		gauges: r.Gauges, tensorsActive: r.TensorsActive, slowed: r.Slowed,
	}
}

func (p packedReading) unpack() Reading {
	return Reading{
		Load: fromFixed(p.load, loadSteps), MemoryGiB: fromFixed(p.memory, gibSteps), PowerW: fromFixed(p.power, wattSteps),
		MemoryBusy: fromFixed(p.memoryBusy, percentSteps), SMActive: fromFixed(p.smActive, percentSteps),
		Gauges: p.gauges, TensorsActive: p.tensorsActive, Slowed: p.slowed,
	}
}

func toFixed[T uint8 | uint16](value, steps float64) T {
	if !isKnown(value) || value < 0 {
		return 0
	}
	return T(min(value*steps+1.5, float64(^T(0))))
}

func fromFixed[T uint8 | uint16](stored T, steps float64) float64 {
	if stored == 0 {
		return math.NaN()
	}
	return float64(stored-1) / steps
}

func isKnown(value float64) bool { return !math.IsNaN(value) }
