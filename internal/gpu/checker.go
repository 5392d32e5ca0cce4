package gpu

import (
	"cmp"
	"fmt"
	"math"
	"time"

	"github.com/gpuboard/gpuboard/metric"
)

const (
	// energyFactor bounds a GPU's mean draw between two readings of its energy,
	// as a multiple of its limit or its highest draw.
	energyFactor = 2

	// A reading of power stands for the time since the one before, up to the longer of these.
	coveredHole      = 10 * time.Second
	coveredIntervals = 3

	secondsPerHour = 3600
)

// A Checker completes the readings of one recording or import. Beyond
// [Complete], it judges each against those before it, and remembers what the
// user has been told. The zero value is ready to use.
type Checker struct {
	histories map[ID]*history
	told      map[metric.Name]bool
}

// A history is what a Checker remembers of one device.
type history struct {
	at       time.Time     // of the last reading
	interval time.Duration // between the last two
	// The highest values so far, or 0. Most readings lack the limit, and the draw
	// lags behind a limit that is lowered.
	powerLimit, power float64

	energy, throttled, powerCapped meter
	ecc, xids                      errorCount
}

// Check completes a reading that was taken at the given time. It returns the
// values that were rejected, here or by the source, and leaves only a real fault
// in d.Err. A counter that passes never falls, and counts on from its first
// origin when the driver's starts again.
func (c *Checker) Check(id ID, d *metric.Device, at time.Time) []Impossible {
	h := c.histories[id]
	if h == nil {
		if c.histories == nil {
			c.histories = map[ID]*history{}
		}
		h = &history{at: at}
		c.histories[id] = h
	}
	k := check{values: &d.Values, dropped: complete(d, h.powerLimit)}
	h.observe(&d.Values, at)
	watts := cmp.Or(energyFactor*max(h.powerLimit, h.power), descriptions[metric.PowerW].Range.Max)
	k.meter(metric.EnergyWh, &h.energy, at, watts/secondsPerHour)
	k.meter(metric.ThrottledSeconds, &h.throttled, at, 1)
	k.meter(metric.PowerCappedSeconds, &h.powerCapped, at, 1)
	k.errorCount(metric.ECCErrors, &h.ecc)
	k.errorCount(metric.XidErrors, &h.xids)
	return k.dropped
}

// observe takes what a reading says of power.
func (h *history) observe(v *metric.Values, at time.Time) {
	elapsed := max(at.Sub(h.at), 0)
	covered := min(elapsed, max(coveredHole, coveredIntervals*h.interval))
	h.at, h.interval = at, elapsed
	if limit := v.Get(metric.PowerLimitW); limit > h.powerLimit {
		h.powerLimit = limit
	}
	if watts := v.Get(metric.PowerW); watts > 0 {
		h.power = max(h.power, watts)
		h.energy.estimate += watts * covered.Hours()
	}
}

func (c *check) meter(name metric.Name, m *meter, at time.Time, maxPerSecond float64) {
	reading := c.values.Get(name)
	if math.IsNaN(reading) {
		return
	}
	if value, ok := m.take(reading, at, maxPerSecond); ok {
		c.values.Set(name, value)
	} else {
		c.drop(name, m.why())
	}
}

func (c *check) errorCount(name metric.Name, e *errorCount) {
	reading := c.values.Get(name)
	if math.IsNaN(reading) {
		return
	}
	count, why := e.take(reading)
	if why != "" {
		c.drop(name, why)
	}
	c.values.Set(name, count) // what was counted before a rejected reading still holds
}

// CheckHost leaves out the values of the host and the job that are outside
// their ranges, and returns them.
func CheckHost(v *metric.Values) []Impossible {
	host := check{values: v}
	host.ranges()
	return host.dropped
}

// Notes returns a sentence for each metric that is rejected for the first time.
func (c *Checker) Notes(dropped []Impossible) (notes []string) {
	for _, value := range dropped {
		if value.Why == "" || c.told[value.Name] {
			continue
		}
		if c.told == nil {
			c.told = map[metric.Name]bool{}
		}
		c.told[value.Name] = true
		notes = append(notes, fmt.Sprintf("impossible values of %s are left out (%s)", value.Name, value.Why))
	}
	return notes
}
