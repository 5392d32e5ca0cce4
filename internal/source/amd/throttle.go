package amd

import (
	"math"
	"time"

	"github.com/gpuboard/gpuboard/internal/gpu"
	"github.com/gpuboard/gpuboard/metric"
)

// The bits of a table's limits.
const (
	powerBits   = 0xff<<0 | 0xff<<16 // power, and current
	heatBits    = 0xffff << 32
	hotspotBit  = 1 << 36
	hotspotFrom = 95 // °C; Radeons set the bit when cool, and slow down at 100 or 110
)

// setLimits says what limits the clocks now. Nothing limits an idle GPU,
// whatever its bits say.
func setLimits(v *metric.Values, t table) {
	limits := t.limits
	if math.IsNaN(t.hotspot) || t.hotspot < hotspotFrom {
		limits &^= hotspotBit
	}
	if t.load < gpu.IdleBelow {
		limits = 0
	}
	v.Set(metric.Throttled, float64(min(limits&heatBits, 1)))
	v.Set(metric.PowerCapped, float64(min(limits&powerBits, 1)))
}

// A limitClock turns the firmware's counts of ticks into seconds.
type limitClock struct {
	last              table
	at                time.Time
	throttled, capped float64
}

// advance adds the time since the table before, and sets the totals.
func (c *limitClock) advance(v *metric.Values, t table, now time.Time) {
	// Unsigned differences are right across a counter's wrap. After a reset of
	// the card, the count of ticks seems to have gone more than half way round.
	if ticks := t.ticks - c.last.ticks; c.last.hasTicks && ticks > 0 && ticks < 1<<31 {
		seconds := func(limit int) float64 {
			return now.Sub(c.at).Seconds() * min(float64(t.limited[limit]-c.last.limited[limit])/float64(ticks), 1)
		}
		// Limits of heat tend to hold together, so the longest counts and not their sum.
		c.throttled += max(seconds(limitProchot), seconds(limitSocketHeat), seconds(limitRegulatorHeat), seconds(limitMemoryHeat))
		c.capped += seconds(limitPower)
	}
	c.last, c.at = t, now
	v.Set(metric.ThrottledSeconds, c.throttled)
	v.Set(metric.PowerCappedSeconds, c.capped)
}
