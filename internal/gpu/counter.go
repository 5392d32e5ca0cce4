package gpu

import (
	"fmt"
	"time"
)

const (
	// counterLag is how old a counter's reading may be. Drivers update theirs several times a second.
	counterLag = time.Second
	// A counter must grow by this share of its estimate at least. The estimate
	// rests on samples, which can all fall on bursts.
	minShareOfEstimate = 0.25
	// stuckAfter is how long a counter must stand still before the user is told.
	stuckAfter = 5 * time.Second

	// maxErrorBurst is the most new errors that one reading may add.
	maxErrorBurst = 100
	// errorReadings is how many readings must show any other change of an error count.
	errorReadings = 3
)

// A meter follows a counter that grows at a bounded rate, such as energy. It
// rejects a reading that does not follow from the last one that it accepted, so
// a dip or a spike does no harm. Two readings in a row that follow from each
// other show that the counter has a new origin, as after a reset or a wrap.
type meter struct {
	estimate           float64 // the growth that other readings imply, from any origin
	accepted, rejected point   // each is zero where there is none
	offset             float64 // what the changes of origin have taken from the counter
}

// A point is one reading of a meter.
type point struct {
	at                time.Time
	reading, estimate float64
}

// follows reports whether the counter can have gone from an earlier point to m.
func (m point) follows(earlier point, maxPerSecond float64) bool {
	if earlier.at.IsZero() {
		return false
	}
	least := minShareOfEstimate * (m.estimate - earlier.estimate)
	most := maxPerSecond * (max(m.at.Sub(earlier.at), 0) + counterLag).Seconds()
	growth := m.reading - earlier.reading
	return least <= growth && growth <= most
}

// take returns a reading as counted from the first origin, or false if it is rejected.
func (m *meter) take(reading float64, at time.Time, maxPerSecond float64) (float64, bool) {
	now := point{at, reading, m.estimate}
	switch {
	case m.accepted.at.IsZero(), now.follows(m.accepted, maxPerSecond):
	case now.follows(m.rejected, maxPerSecond):
		m.offset += m.accepted.reading + (m.rejected.estimate - m.accepted.estimate) - m.rejected.reading
	default:
		m.rejected = now
		return 0, false
	}
	m.accepted, m.rejected = now, point{}
	return reading + m.offset, true
}

// why describes the reading that was just rejected. It returns "" if a healthy
// counter can give it, by lagging or between samples that fell on bursts.
func (m *meter) why() string {
	growth, took := m.rejected.reading-m.accepted.reading, m.rejected.at.Sub(m.accepted.at)
	switch {
	case growth < 0:
		return fmt.Sprintf("the counter fell from %.6g to %.6g", m.accepted.reading, m.rejected.reading)
	case growth > m.rejected.estimate-m.accepted.estimate:
		return fmt.Sprintf("the counter rose by %.6g in %v", growth, took.Round(time.Millisecond))
	case growth == 0 && took >= stuckAfter:
		return "the counter stands still while the GPU draws power"
	}
	return ""
}

// An errorCount follows a counter of errors, against which nothing else can be
// checked. A false alarm costs more than a miss, so a count that falls and comes
// back to where it was is no new error, however long that takes.
type errorCount struct {
	started    bool
	accepted   float64 // the last reading that was accepted
	count      float64 // from the first origin
	rejected   float64 // the last reading, if it was rejected
	rejections int     // how many readings in a row agree with that one
}

// take returns the count from the first origin, and why the reading was rejected if it was.
func (c *errorCount) take(reading float64) (count float64, why string) {
	growth := reading - c.accepted
	if c.started && (growth < 0 || growth > maxErrorBurst) {
		if !c.confirms(reading) {
			return c.count, fmt.Sprintf("the counter went from %.0f to %.0f", c.accepted, reading)
		}
		if growth < 0 {
			growth = reading // it has started again from zero
		}
	}
	*c = errorCount{started: true, accepted: reading, count: c.count + growth}
	return c.count, ""
}

// confirms takes a suspect reading, and reports whether the counter has
// stayed at its new level or counted on from there. Zero confirms nothing, since
// it is also what a driver gives when it fails to read.
func (c *errorCount) confirms(reading float64) bool {
	onSameSide := (reading < c.accepted) == (c.rejected < c.accepted)
	agrees := c.rejections > 0 && reading >= c.rejected && onSameSide
	countsOn := agrees && reading > c.rejected
	if !agrees {
		c.rejections = 0
	}
	c.rejected, c.rejections = reading, c.rejections+1
	return reading > 0 && (countsOn || c.rejections >= errorReadings)
}
