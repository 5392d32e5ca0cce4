package timeline

import (
	"math"

	"github.com/gpuboard/gpuboard/internal/stats"
)

// A Stat sums up the values of a metric over some time. It keeps their extremes,
// so that a short stall or peak outlives the widening of its cell.
type Stat struct{ Sum, Seconds, Min, Max float32 }

// Plus returns the Stat of both times together.
func (s Stat) Plus(other Stat) Stat {
	switch {
	case s.Seconds == 0:
		return other
	case other.Seconds == 0:
		return s
	}
	return Stat{s.Sum + other.Sum, s.Seconds + other.Seconds, min(s.Min, other.Min), max(s.Max, other.Max)}
}

// Mean is NaN where there were no values.
func (s Stat) Mean() float64 { return float64(s.Sum) / float64(s.Seconds) }

// A Series is one metric over a run.
type Series struct {
	Line[Stat]
	// Readings are the values as they were set, while they are few. Then they are nil.
	Readings []Reading
}

// A Reading is a value that was read at the end of the span that it stands for.
type Reading struct {
	Span
	Value float64
}

// A Series keeps one reading for so many cells of its limit.
const cellsPerReading = 8

// NewSeries returns a Series that never has more than so many cells.
func NewSeries(limit int) Series { return Series{Line: New[Stat](limit)} }

// Coarse is [Line.Coarse].
func (l Series) Coarse(limit int) Series { return Series{Line: l.Line.Coarse(limit)} }

// Set gives the metric a value, or NaN for none, over a span.
func (l *Series) Set(s Span, value float64) {
	const instant = 1e-3 // the length of a first sample, which stands for no time
	if math.IsNaN(value) {
		return
	}
	hasRoom := l.Readings != nil && len(l.Readings) < l.limit/cellsPerReading
	if len(l.Cells) == 0 || hasRoom {
		l.Readings = append(l.Readings, Reading{s, value})
	} else {
		l.Readings = nil
	}
	s.To = max(s.To, s.From+instant)
	l.Add(s, func(seconds float64) Stat {
		return Stat{float32(value * seconds), float32(seconds), float32(value), float32(value)}
	})
}

// Mean is NaN where a span has no values.
func (l *Series) Mean(s Span) float64 {
	var m stats.Mean
	for i, seconds := range l.Within(s) {
		m.Merge(stats.Mean{Sum: float64(l.Cells[i].Sum) * seconds, Weight: float64(l.Cells[i].Seconds) * seconds})
	}
	return m.Value()
}

// Parts returns a measure of each of n equal parts of a span.
func Parts(s Span, n int, measure func(Span) float64) []float64 {
	values := make([]float64, n)
	for i := range values {
		values[i] = measure(s.Part(i, n))
	}
	return values
}

// Highest returns the largest mean of any cell that a span touches, or 0.
func (l *Series) Highest(s Span) (highest float64) {
	for i := range l.Within(s) {
		highest = stats.Max(highest, l.Cells[i].Mean())
	}
	return highest
}
