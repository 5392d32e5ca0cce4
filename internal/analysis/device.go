package analysis

import (
	"cmp"
	"math"

	"github.com/gpuboard/gpuboard/internal/analysis/budget"
	"github.com/gpuboard/gpuboard/internal/analysis/timeline"
	"github.com/gpuboard/gpuboard/internal/frame"
	"github.com/gpuboard/gpuboard/internal/gpu"
	"github.com/gpuboard/gpuboard/internal/stats"
	"github.com/gpuboard/gpuboard/metric"
)

const (
	// Memory in percent of an unknown total is taken as that of a card of nominalGiB,
	// to tell whether a job holds any.
	nominalGiB = 24
	// On a card whose load can stick at full, under stuckPower of its power limit is idleness.
	stuckPower = 0.25
)

// A device is what a Run has gathered of a GPU or a MIG instance.
type device struct {
	frame.Device
	number    int // in the budget
	inBudget  budget.GPU
	usedByJob bool
	sharing   sharing
	meteredBy *device // whose power includes its own, or nil
	seen      Span
	samples   int
	// Memory and energy come with the same samples, unless one cannot be read.
	memoryPoints, energyPoints int

	reading budget.Reading // of the sample in hand
	moment  budget.Moment  // the first verdict on that
	held    heldPoints

	loadMean            stats.Mean // by samples
	idleSeconds         float64
	memoryChangedAt     float64 // when it was last given back, or taken again
	load, power, clock  series  // the clock only while it works
	percent, gib        memory
	energy, temperature float64

	throttled, capped counter
	activeSeconds     float64 // since the last point of throttled
	throttledAtWork   float64
	ecc, xids         counter
	faults            []fault
	xidTold           bool // an event has told of an Xid, so the counter adds nothing
}

// heldPoints come with detail samples, and stand until the next, which may say that they have stopped.
type heldPoints struct{ powerW, smActive, tensorActive, clockMHz float64 }

// An instant is the time of a sample.
type instant struct {
	at       float64 // seconds into the run
	interval float64 // between samples, or 0
}

// A series spreads each point over the time since the one before.
type series struct {
	timeline.Series
	pace frame.Pace
	last float64
}

type memory struct {
	series
	now, peak, peakAt float64
}

// A counter is a running total, with the time in which it grew.
type counter struct {
	Span
	value   float64
	growing bool // at its latest point
}

func newSeries(cells int) series { return series{Series: timeline.NewSeries(cells)} }

func newDevice(id gpu.ID, cells int) *device {
	nan, s := math.NaN(), newSeries(cells)
	return &device{
		Device: frame.Device{ID: id}, reading: budget.NoReading, held: heldPoints{nan, nan, nan, nan},
		load: s, power: s, clock: newSeries(ruleCells), percent: memory{s, nan, nan, 0}, gib: memory{s, nan, nan, 0},
		energy: nan, temperature: nan,
	}
}

func (g *device) take(now instant, sample frame.GPU) {
	g.reading.PowerW, g.reading.MemoryBusy = sample.PowerW, sample.MemoryBusy
	g.sharing.take(sample.Points)
	isRead := false
	for _, p := range sample.Points {
		g.hold(p)
		if !math.IsNaN(p.Value) {
			g.gather(now, p)
			isRead = true
		}
	}
	if !isRead {
		return
	}
	if g.samples == 0 {
		g.seen.From = now.at
	}
	g.seen.To, g.samples = now.at, g.samples+1
}

func (g *device) hold(p frame.Point) {
	switch p.Name {
	case metric.SMActivePercent:
		g.held.smActive = p.Value
	case metric.TensorActivePercent:
		g.held.tensorActive = p.Value
	case metric.PowerW:
		g.held.powerW = p.Value
	case metric.ClockSMMHz:
		g.held.clockMHz = p.Value
	}
}

func (g *device) gather(now instant, p frame.Point) {
	switch t, value := now.at, p.Value; p.Name {
	case metric.Load:
		g.reading.Load = value
		g.loadMean.Add(value)
		if seconds := g.load.take(now, value); value < gpu.IdleBelow {
			g.idleSeconds += seconds
		} else {
			g.activeSeconds += seconds
		}
	case metric.MemoryBusyPercent:
		if math.IsNaN(g.reading.MemoryBusy) { // as in the recordings of earlier releases
			g.reading.MemoryBusy = value
		}
	case metric.MemoryUtilization:
		g.percent.note(now, value)
		g.percent.take(now, value)
	case metric.MemoryUsedGiB:
		g.memoryPoints++
		g.gib.note(now, value)
		if g.memory() == &g.gib { // or the series in percent serves
			g.gib.take(now, value)
		}
	case metric.PowerW:
		if math.IsNaN(g.reading.PowerW) { // or completeReading has a finer value
			g.power.take(now, value)
		}
	case metric.EnergyWh:
		g.energy, g.energyPoints = stats.Max(g.energy, value), g.energyPoints+1
	case metric.TemperatureC:
		g.temperature = stats.Max(g.temperature, value)
	case metric.ThrottledSeconds:
		// Some GPUs raise a thermal flag whenever they are idle.
		g.throttledAtWork += max(min(value-g.throttled.value, g.activeSeconds), 0)
		g.activeSeconds = 0
		g.throttled.take(t, value)
		g.throttled.From = max(min(g.throttled.From, t-value), 0)
	case metric.PowerCappedSeconds:
		g.capped.take(t, value)
	case metric.ECCErrors:
		g.ecc.take(t, value)
	case metric.XidErrors:
		g.xids.take(t, value)
	default:
		g.reading.Gauges.Set(p.Name, value)
	}
}

// completeReading returns what the budget is to see of the sample in hand.
func (g *device) completeReading(now instant) budget.Reading {
	if now.at > g.power.last || now.at == 0 {
		g.power.take(now, g.reading.PowerW)
	}
	r, meter := g.reading, cmp.Or(g.meteredBy, g)
	r.MemoryGiB = g.memory().now * g.gibPerUnit(nominalGiB)
	r.SMActive, r.TensorsActive = g.held.smActive, g.held.tensorActive >= 1
	// The counters come with detail samples, and so tell of a cap only when it has lasted.
	r.Slowed = g.throttled.growing || g.capped.growing
	r.PowerW = meter.reading.PowerW
	if r.PowerW < 1 { // no GPU that runs draws so little
		r.PowerW = math.NaN()
	}
	if g.LoadSticks && r.Load >= budget.FullLoad && r.PowerW < stuckPower*meter.PowerLimitW {
		r.Load = 0
	}
	return r
}

// judged takes the first verdict on the sample in hand.
func (g *device) judged(now instant, m budget.Moment) {
	g.moment, g.memoryChangedAt = m, m.MemoryChangedAt
	if m.State == budget.Works || g.loadMean.Weight == 0 { // the clock falls when a GPU is idle
		g.clock.Set(Span{From: now.at - cmp.Or(m.Seconds, now.interval), To: now.at}, g.held.clockMHz)
	}
}

// isMetered reports whether the GPU's power is part of that of another in the budget.
func (g *device) isMetered() bool { return g.meteredBy != nil && g.meteredBy.inBudget.Covered }

// estimatePower gives each GPU a power for the sample in hand, where a recording
// has only their sum, and each one's mean now and then. While the sum is that of the
// means, those hold. Otherwise the busy GPUs are taken to draw all of it, which is too
// much, and so never makes one seem to wait.
func (r *Run) estimatePower(sumW float64) {
	const within = 0.03
	isBusy := func(g *device) bool { return g.inBudget.Covered && g.reading.Load >= budget.DipTo }
	var means, busy float64
	for _, g := range r.devices {
		if g.inBudget.Covered {
			means += g.held.powerW
		}
		if isBusy(g) {
			busy++
		}
	}
	for _, g := range r.devices {
		if g.inBudget.Covered && math.Abs(sumW/means-1) <= within {
			g.reading.PowerW = g.held.powerW
		} else if isBusy(g) {
			g.reading.PowerW = sumW / busy
		}
	}
}

// memory returns the series of every sample, in percent, or else the one in GiB.
func (g *device) memory() *memory {
	if math.IsNaN(g.percent.peak) {
		return &g.gib
	}
	return &g.percent
}

// gibPerUnit turns the memory series into GiB, with a total to assume where that is unknown.
func (g *device) gibPerUnit(assumedGiB float64) float64 {
	if g.memory() == &g.gib {
		return 1
	}
	return cmp.Or(g.MemoryTotalGiB, assumedGiB) / 100
}

// take returns the seconds that the value stands for.
func (s *series) take(now instant, value float64) (seconds float64) {
	if math.IsNaN(value) {
		return 0
	}
	seconds = s.pace.Covers(now.at-s.last, now.interval)
	s.Set(Span{From: now.at - seconds, To: now.at}, value)
	s.last = now.at
	return seconds
}

func (m *memory) note(now instant, value float64) {
	m.now = value
	if value > m.peak || math.IsNaN(m.peak) {
		m.peak, m.peakAt = value, now.at
	}
}

func (c *counter) take(t, value float64) {
	c.growing = value > c.value
	if !c.growing {
		return
	}
	if c.value == 0 {
		c.From = t
	}
	c.To, c.value = t, value
}
