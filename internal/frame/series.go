package frame

import (
	"math"
	"slices"

	"github.com/gpuboard/gpuboard/metric"
)

// A series is one metric of one GPU, the node or the host. It merges the
// samples that have come since its last point.
type series struct {
	*metric.Description
	merged  float64
	samples int
	total   total
	running bool // its last point was a number
}

func (s *series) add(value float64) {
	switch {
	case s.Merge == metric.Total:
		s.total.count(value)
	case s.samples == 0, s.Merge == metric.Max && value > s.merged:
		s.merged = value
	case s.Merge == metric.Mean:
		s.merged += (value - s.merged) / float64(s.samples+1)
	}
	s.samples++
}

// flush appends the series' point, if it has one. A series that has stopped
// gets a single NaN, since TensorBoard would draw a line over a plain hole, and
// a row of NaNs as a plateau.
func (s *series) flush(out Points) Points {
	value, has := s.merged, s.samples > 0
	if s.Merge == metric.Total {
		value = s.total.value()
		has = has && (value > 0 || s.Cadence != metric.OnceAboveZero)
	}
	switch {
	case has:
		out = append(out, Point{s.Name, float64(float32(value))})
	case s.running && s.Scope != metric.ScopeJob: // a job's end is no fault
		out = append(out, Point{s.Name, math.NaN()})
	}
	s.samples, s.running = 0, has
	return out
}

// A group holds the series of one GPU, or of the given scopes.
type group struct {
	byName map[metric.Name]*series // those that have a chart
	used   []*series               // those that have had a value, in that order
	// recent has the names that were last looked up, which most likely come in that order again.
	recent []named
	next   int
}

type named struct {
	name   metric.Name
	series *series // nil if it has no chart
}

var catalogue = metric.All()

func newGroup(scopes ...metric.Scope) group {
	g := group{byName: map[metric.Name]*series{}}
	for i, d := range catalogue {
		if slices.Contains(scopes, d.Scope) && d.Cadence != metric.Uncharted {
			g.byName[d.Name] = &series{Description: &catalogue[i]}
		}
	}
	return g
}

// use returns the series that is to take a value, or nil if there is no value
// or no such series.
func (g *group) use(name metric.Name, value float64) *series {
	if math.IsNaN(value) {
		return nil
	}
	s := g.lookup(name)
	if s != nil && !s.running && !slices.Contains(g.used, s) {
		g.used = append(g.used, s)
	}
	return s
}

func (g *group) lookup(name metric.Name) *series {
	if g.next == len(g.recent) {
		g.recent = append(g.recent, named{})
	}
	n := &g.recent[g.next]
	if n.name != name {
		*n = named{name, g.byName[name]}
	}
	g.next++
	return n.series
}

func (g *group) set(name metric.Name, value float64) {
	if s := g.use(name, value); s != nil {
		s.add(value)
	}
}

// add takes a reading that stands for the given time.
func (g *group) add(v *metric.Values, seconds float64) {
	g.next = 0
	for _, in := range integrals {
		rate := v.Get(in.rate)
		if s := g.use(in.total, rate); s != nil {
			s.total.integrate(rate * in.perSecond * seconds)
			s.samples++
		}
	}
	for name, value := range v.All() {
		g.set(name, value)
	}
}

// skipHole keeps the energy from counting what was drawn in a hole, whose time is unknown.
func (g *group) skipHole() { g.byName[metric.EnergyWh].total.hasCounter = false }

// flush returns the points of the series that are due. It cuts them from the block.
func (g *group) flush(block *pointBlock, due func(*series) bool) Points {
	var buffer [64]Point // as many as Values can hold
	points := buffer[:0]
	for _, s := range g.used {
		if due(s) {
			points = s.flush(points)
		}
	}
	g.next = 0
	return block.clone(points)
}

// A pointBlock is memory for the points of many GPUs and frames, so as to allocate seldom.
type pointBlock Points

func (b *pointBlock) clone(points Points) Points {
	const blockSize = 256
	n := len(points)
	if n == 0 {
		return nil
	}
	if n > len(*b) {
		*b = make(pointBlock, blockSize)
	}
	clone := Points((*b)[:n:n])
	*b = (*b)[n:]
	copy(clone, points)
	return clone
}

// The ways for a series to be due.

func always(*series) bool          { return true }
func onEverySample(s *series) bool { return s.Cadence == metric.EverySample }
func ifSampled(s *series) bool     { return s.samples > 0 }
