package budget

import (
	"math"

	"github.com/gpuboard/gpuboard/internal/stats"
)

// An Effort sums up a GPU's readings while it worked.
type Effort struct {
	Load, MemoryBusy, SMActive, PowerW Spread
}

func (e *Effort) add(g *gpuState) {
	e.Load.add(g.Load, g.seconds)
	e.MemoryBusy.add(g.MemoryBusy, g.seconds)
	e.SMActive.add(g.SMActive, g.seconds)
	e.PowerW.add(g.PowerW, g.seconds)
}

// HasOnlyLoad reports whether there was no reading to check load against.
func (e *Effort) HasOnlyLoad() bool {
	return e.PowerW.Weight+e.SMActive.Weight == 0 && e.MemoryBusy.Sum == 0
}

// A Spread is a mean over time, and how well it is known.
type Spread struct {
	stats.Mean
	squares  float64
	readings float64 // that are independent of each other
}

func (s *Spread) add(value, seconds float64) {
	if isKnown(value) {
		s.Weigh(value, seconds)
		s.squares, s.readings = s.squares+value*value*seconds, s.readings+min(seconds/SensorSeconds, 1)
	}
}

// StandardError is that of the mean, as a share of it.
func (s Spread) StandardError() float64 {
	mean := s.Value()
	return math.Sqrt(max(s.squares/s.Weight-mean*mean, 0)/s.readings) / mean
}
