// Package timeline holds what happened over a run of any length, in bounded memory.
package timeline

import (
	"iter"
	"slices"
)

// A Span is a stretch of a run, in seconds since its start.
type Span struct{ From, To float64 }

// Seconds returns its length.
func (s Span) Seconds() float64 { return s.To - s.From }

// Shift returns the span so many seconds later.
func (s Span) Shift(by float64) Span { return Span{s.From + by, s.To + by} }

// Overlap returns the time that two spans share. Its length is negative if they share none.
func (s Span) Overlap(other Span) Span { return Span{max(s.From, other.From), min(s.To, other.To)} }

// Overlaps reports whether two spans share any time.
func (s Span) Overlaps(other Span) bool { return s.Overlap(other).Seconds() > 0 }

// Union returns the shortest span that holds both. The zero Span adds nothing.
func (s Span) Union(other Span) Span {
	switch {
	case s == Span{}:
		return other
	case other == Span{}:
		return s
	}
	return Span{min(s.From, other.From), max(s.To, other.To)}
}

// Part returns the i-th of n equal parts.
func (s Span) Part(i, n int) Span {
	width := s.Seconds() / float64(n)
	return Span{s.From + float64(i)*width, s.From + float64(i+1)*width}
}

// A Cell sums up a stretch of time. Its zero value stands for no data.
type Cell[T any] interface{ Plus(T) T }

// A Line divides a run into cells of equal width. When it is full, its cells
// become twice as wide. Lines with one limit that reach one time have one width.
type Line[T Cell[T]] struct {
	Width float64 // in seconds
	Cells []T     // those after the last one with data may be missing
	limit int
}

// New returns a Line that never has more than so many cells.
func New[T Cell[T]](limit int) Line[T] { return Line[T]{Width: 1, limit: limit} }

// Clone returns a Line that shares no memory with l.
func (l Line[T]) Clone() Line[T] {
	l.Cells = slices.Clone(l.Cells)
	return l
}

// Reach widens the cells until there is room for the time up to t.
func (l *Line[T]) Reach(t float64) {
	for t > l.Width*float64(l.limit) {
		halved := l.Cells[:0]
		for i, cell := range l.Cells {
			if i%2 == 0 {
				halved = append(halved, cell)
			} else {
				halved[i/2] = halved[i/2].Plus(cell)
			}
		}
		l.Cells, l.Width = halved, 2*l.Width
	}
}

// CellWidth returns that of a Line with the given limit that reaches t.
func CellWidth(t float64, limit int) float64 {
	l := Line[Stat]{Width: 1, limit: limit}
	l.Reach(t)
	return l.Width
}

// Coarse returns the Line as it would be with a lower limit. Both limits must be powers of two.
func (l Line[T]) Coarse(limit int) Line[T] {
	if len(l.Cells) <= limit {
		return l
	}
	coarse := l.Clone()
	coarse.limit = limit
	coarse.Reach(l.Width * float64(len(l.Cells)))
	return coarse
}

// Add adds to each cell that a span touches. The function makes the addition for
// so many seconds of the span.
func (l *Line[T]) Add(s Span, addition func(seconds float64) T) {
	l.Reach(s.To)
	for l.Width*float64(len(l.Cells)) < s.To {
		if len(l.Cells) == cap(l.Cells) { // append would overshoot the limit
			l.Cells = append(make([]T, 0, min(2*len(l.Cells)+8, l.limit)), l.Cells...)
		}
		var empty T
		l.Cells = append(l.Cells, empty)
	}
	for i, seconds := range l.Within(s) {
		l.Cells[i] = l.Cells[i].Plus(addition(seconds))
	}
}

// Within yields the index of each cell that a span touches, and the seconds that they share.
func (l *Line[T]) Within(s Span) iter.Seq2[int, float64] {
	return func(yield func(int, float64) bool) {
		for i := int(max(s.From, 0) / l.Width); i < len(l.Cells) && float64(i)*l.Width < s.To; i++ {
			if seconds := min(s.To, float64(i+1)*l.Width) - max(s.From, float64(i)*l.Width); seconds > 0 && !yield(i, seconds) {
				return
			}
		}
	}
}
