package picture

import (
	"iter"
	"time"

	"github.com/gpuboard/gpuboard/internal/analysis"
	"github.com/gpuboard/gpuboard/internal/analysis/timeline"
)

// An Axis is the time for which a job ran. Its starts follow each other directly,
// since the time between them may be far longer than they are.
type Axis struct {
	Starts  []Start
	Seconds float64 // at least 1
	Columns int
}

// A Start is where one of a job's starts lies on the axis.
type Start struct {
	timeline.Span
	Began time.Time
}

// NewAxis returns that of a job.
func NewAxis(j analysis.Job, columns int) Axis {
	a := Axis{Columns: max(columns, 1)}
	for _, each := range j.Starts {
		s := Start{Span: timeline.Span{From: a.Seconds}}
		for i, run := range each.Runs {
			if i == 0 || run.Start.Before(s.Began) {
				s.Began = run.Start
			}
		}
		for _, run := range each.Runs {
			s.To = max(s.To, s.From+run.Start.Sub(s.Began).Seconds()+float64(run.Seconds))
		}
		a.Starts, a.Seconds = append(a.Starts, s), s.To
	}
	a.Seconds = max(a.Seconds, 1)
	return a
}

// StartAt returns the last start that had begun by a time, or else the first.
func (a Axis) StartAt(t time.Time) Start {
	i := len(a.Starts) - 1
	for i > 0 && t.Before(a.Starts[i].Began) {
		i--
	}
	return a.Starts[i]
}

// Offset returns the seconds from the axis's beginning to a time at which the job ran.
func (a Axis) Offset(t time.Time) float64 {
	s := a.StartAt(t)
	return s.From + t.Sub(s.Began).Seconds()
}

// Width returns the seconds of one column.
func (a Axis) Width() float64 { return a.Seconds / float64(a.Columns) }

// Column returns the column that holds so many seconds from the start, or the nearest.
func (a Axis) Column(seconds float64) int {
	return int(min(max(seconds/a.Width(), 0), float64(a.Columns-1)))
}

// An overlap says which share of a run's cell lies in a column.
type overlap struct {
	cell, column int
	share        float64
}

func (a Axis) overlaps(run *analysis.Summary, width float64, cells int) iter.Seq[overlap] {
	return func(yield func(overlap) bool) {
		offset, whole := a.Offset(run.Start), timeline.Span{To: a.Seconds}
		for i := range cells {
			cell := timeline.Span{From: float64(i) * width, To: min(float64(i+1)*width, float64(run.Seconds))}.Shift(offset)
			for column := a.Column(cell.From); column <= a.Column(cell.To); column++ {
				shared := cell.Overlap(whole.Part(column, a.Columns)).Seconds()
				if shared > 0 && !yield(overlap{i, column, shared / cell.Seconds()}) {
					return
				}
			}
		}
	}
}
