package page

import (
	"math"
	"slices"
	"time"

	"github.com/gpuboard/gpuboard/internal/analysis"
	"github.com/gpuboard/gpuboard/internal/analysis/timeline"
	"github.com/gpuboard/gpuboard/internal/render/picture"
)

// A Series is one of the trainer's own.
type Series struct {
	Tag    string
	Points []Point
}

// A Point is placed by its Time, or by its Step if that is zero.
type Point struct {
	Step  int64
	Value float64
	Time  time.Time
}

// lossCurve prefers the trainer's own files, which have the loss's name and every value of it.
// Without them it takes the loss that was recorded with the steps.
func lossCurve(p picture.Picture, j analysis.Job, read func(analysis.Start) Series) (title string, c picture.Curve) {
	if read == nil {
		return "loss", p.Curve(picture.Loss)
	}
	var values []timeline.Reading
	for i, s := range j.Starts {
		series := read(s)
		if own := place(series.Points, p.Starts[i], stepIntervals(p.Axis, s)); own != nil {
			title, values = series.Tag, append(values, own...)
		}
	}
	if c = p.Place(values); len(c.Points) > 0 {
		return title, c
	}
	return "loss", p.Curve(picture.Loss)
}

// place leaves out the points from before and after a start, which are another's.
func place(points []Point, s picture.Start, intervals []analysis.StepInterval) (values []timeline.Reading) {
	for _, p := range points {
		at := s.From + p.Time.Sub(s.Began).Seconds()
		if p.Time.IsZero() {
			for len(intervals) > 0 && intervals[0].Last < p.Step {
				intervals = intervals[1:]
			}
			if len(intervals) == 0 || float64(intervals[0].Last-p.Step) > intervals[0].Steps {
				continue
			}
			at = intervals[0].To - float64(intervals[0].Last-p.Step)*intervals[0].PerStep()
		}
		if at >= s.From && at <= s.To {
			values = append(values, timeline.Reading{Span: timeline.Span{From: at, To: at}, Value: p.Value})
		}
	}
	return values
}

// stepIntervals returns those of a start, on the axis. They come from the runs of the node that has most.
func stepIntervals(a picture.Axis, s analysis.Start) (most []analysis.StepInterval) {
	byMachine := map[string][]analysis.StepInterval{}
	for _, run := range s.Runs {
		if run.Steps == nil {
			continue
		}
		own := byMachine[run.Machine]
		for _, i := range run.Steps.Intervals {
			i.Span = i.Shift(a.Offset(run.Start))
			own = append(own, i)
		}
		byMachine[run.Machine] = own
		if len(own) > len(most) {
			most = own
		}
	}
	return most
}

// stepsByColumn gives the last step that the trainer had reported by the end of each column.
func stepsByColumn(a picture.Axis, j analysis.Job) []number {
	steps := slices.Repeat([]number{number(math.NaN())}, a.Columns)
	fill := func(from float64, step number) {
		for column := a.Column(from); column < a.Columns; column++ {
			steps[column] = step
		}
	}
	for i, s := range j.Starts {
		fill(a.Starts[i].From, number(math.NaN()))
		for _, interval := range stepIntervals(a, s) {
			fill(interval.To, number(interval.Last))
		}
	}
	return steps
}
