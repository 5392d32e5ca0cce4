package budget

import (
	"math"

	"github.com/gpuboard/gpuboard/internal/stats"
)

// A baseline is what a GPU has shown of itself under one job. Single readings are judged against it.
type baseline struct {
	load, power, smActive, memoryBusy peak
	loadAtPower                       float64 // when power was at its peak
	idlePowerW                        float64 // the least while a job held its memory, or 0

	coolQuiet, hotQuiet int // readings at full load with no memory traffic
	flat, moving        int // comparisons of a low power at full load with the one before
	lastLowW            float64
}

// A peak is the highest value that was held for two of three readings, which no spike is.
type peak struct{ value, previous, beforeThat float64 }

// add reports whether the peak rose.
func (p *peak) add(value float64) bool {
	if !isKnown(value) {
		return false
	}
	median := max(min(p.beforeThat, p.previous), min(max(p.beforeThat, p.previous), value))
	rose := median > p.value
	p.value, p.previous, p.beforeThat = max(p.value, median), value, p.previous
	return rose
}

func (b *baseline) add(g *gpuState, limitW float64) {
	b.load.add(g.Load)
	b.smActive.add(g.SMActive)
	if b.power.add(g.PowerW) {
		b.loadAtPower = max(g.Load, g.earlier.Load)
	}
	if g.PowerW > 0 && !g.isEmpty() && (b.idlePowerW == 0 || g.PowerW < b.idlePowerW) {
		b.idlePowerW = g.PowerW
	}
	b.memoryBusy.add(g.MemoryBusy)
	if g.Load < FullLoad {
		return
	}
	if g.MemoryBusy == 0 && b.isHot(g.PowerW, limitW) {
		b.hotQuiet++
	} else if g.MemoryBusy == 0 {
		b.coolQuiet++
	}
	if g.isFresh && b.isLow(g.PowerW/nearPower) { // the lowest readings alone of a lighter phase would seem flat
		b.compareLow(g.PowerW)
	}
}

func (b *baseline) compareLow(watts float64) {
	switch {
	case b.lastLowW == 0:
	case math.Abs(watts/b.lastLowW-1) <= flatPower:
		b.flat++
	default:
		b.moving++
	}
	b.lastLowW = watts
}

// hasTraffic reports whether the job's work moves data. One reading may be of a model being loaded.
func (b *baseline) hasTraffic() bool { return b.memoryBusy.value >= Traffic }

// isLow reports whether a power at full load is far below the GPU's working power. A starved
// GPU draws that only while its kernels run, and is taken to draw the given power in between.
func (b *baseline) isLow(watts float64) bool {
	working := watts + (b.power.value-watts)*100/stats.Max(b.loadAtPower, DipTo)
	return watts <= LowPower*working
}

// isHot and isCool are both false where power is unknown. Without a limit, the peak stands in for it.
func (b *baseline) isHot(watts, limitW float64) bool {
	return watts > CoolPower*max(limitW, b.power.value)
}

func (b *baseline) isCool(watts, limitW float64) bool {
	return watts <= CoolPower*max(limitW, b.power.value)
}

// isFlatWhenLow reports whether the GPU's low power is that of a spin. In a lighter phase of
// work, as in reinforcement learning, it moves.
func (b *baseline) isFlatWhenLow() bool {
	return float64(b.flat-b.moving) > (Sigmas-1)*math.Sqrt(float64(b.flat+b.moving))
}

// idleUpTo returns the load up to which the GPU is idle. A job that holds its memory and
// never gets beyond a few percent is training at those.
func (b *baseline) idleUpTo(g *gpuState) float64 {
	if g.MemoryGiB >= heldGiB {
		return idleShare * b.load.value
	}
	return idleShare * 100
}
