package page

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gpuboard/gpuboard/internal/analysis"
	"github.com/gpuboard/gpuboard/internal/analysis/budget"
	"github.com/gpuboard/gpuboard/internal/analysis/timeline"
	"github.com/gpuboard/gpuboard/internal/plain"
	"github.com/gpuboard/gpuboard/internal/render"
	"github.com/gpuboard/gpuboard/internal/render/picture"
)

const (
	// A job has maxColumns columns at most, and all jobs together columnsInAll.
	maxColumns, columnsInAll = 1024, 4096
	maxRows                  = 16
	// A row's height is shared out in so many slots.
	slots = 16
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

// data is what page.js draws. Each list that is not said to be otherwise has an entry for each column.
type data struct {
	Parts      []string `json:"parts"` // their names
	Jobs       []chart  `json:"jobs"`
	SideBySide bool     `json:"sideBySide"`
}

type chart struct {
	Start   float64  `json:"start"` // in Unix seconds, as if the local time were UTC
	Seconds float64  `json:"seconds"`
	Columns int      `json:"columns"`
	Slots   int      `json:"slots"`
	Rows    []row    `json:"rows"` // for each GPU, or group of them
	Marks   []mark   `json:"marks"`
	Steps   []number `json:"steps"`
	Causes  []int    `json:"causes"` // indices into Places
	Places  []string `json:"places"` // of which the first is empty
	Plots   []plot   `json:"plots"`
}

type row struct {
	Label   string     `json:"label"`
	Columns [][][3]int `json:"columns"` // for each part that it has: the part, its slots and its percent
}

type mark struct {
	Number int     `json:"number"`
	Label  string  `json:"label"`
	From   float64 `json:"from"`
	To     float64 `json:"to"`
}

type plot struct {
	Title string   `json:"title"`
	Unit  string   `json:"unit"` // none for the trainer's own
	Mean  []number `json:"mean"`
	Min   []number `json:"min"`
	Max   []number `json:"max"`
}

// A number is null in JSON where it is unknown.
type number float64

func (n number) MarshalJSON() ([]byte, error) {
	f := float64(n)
	switch {
	case math.IsNaN(f), math.IsInf(f, 0):
		return []byte("null"), nil
	case f == math.Trunc(f):
		return strconv.AppendFloat(nil, f, 'g', -1, 64), nil
	}
	return strconv.AppendFloat(nil, f, 'g', 4, 64), nil
}

// newPicture has no more columns than the runs' timelines have cells.
func newPicture(j analysis.Job, among int) picture.Picture {
	runs := j.Summaries()
	width := slices.MinFunc(runs, func(a, b analysis.Summary) int { return int(a.Timeline.Width - b.Timeline.Width) }).Timeline.Width
	return picture.New(j, int(min(math.Ceil(picture.NewAxis(j, 1).Seconds/width), float64(min(maxColumns, columnsInAll/among)))), maxRows)
}

func newChart(p picture.Picture, runs []analysis.Summary, marks []picture.Mark, loss func([]analysis.Summary) Series) chart {
	_, zone := p.Starts[0].Began.Zone()
	c := chart{Start: float64(p.Starts[0].Began.UnixMilli())/1000 + float64(zone), Seconds: p.Seconds, Columns: p.Columns, Slots: slots, Marks: []mark{}, Places: []string{""}}
	for _, r := range p.Rows {
		c.Rows = append(c.Rows, newRow(r))
	}
	for _, m := range marks {
		c.Marks = append(c.Marks, mark{m.Number, m.Label, m.From, m.To})
	}
	for _, cause := range p.Causes() {
		place := ""
		if cause != nil {
			place = strings.TrimSuffix(cause.Phase+", "+render.Where(*cause), ", ")
		}
		if !slices.Contains(c.Places, place) {
			c.Places = append(c.Places, place)
		}
		c.Causes = append(c.Causes, slices.Index(c.Places, place))
	}
	intervals := stepIntervals(p.Axis, runs)
	c.Steps = stepsByColumn(p.Axis, intervals)
	c.addPlot("Load", "%", byColumn(p, picture.Load))
	c.addPlot("Power", "W", byColumn(p, picture.PowerW))
	c.addPlot("Memory", "GiB", byColumn(p, picture.MemoryGiB))
	if loss != nil {
		series := loss(runs)
		c.addPlot(plain.Line(series.Tag), "", place(series.Points, p.Axis, intervals))
	}
	return c
}

func byColumn(p picture.Picture, m picture.Metric) []timeline.Stat {
	stats := make([]timeline.Stat, p.Columns)
	for _, point := range p.Curve(m).Points {
		stats[p.Column(point.At)] = stats[p.Column(point.At)].Plus(point.Stat)
	}
	return stats
}

func newRow(r picture.Row) row {
	const longestLabel = 24
	out := row{Label: picture.Shorten(plain.Line(r.Label), longestLabel)}
	for _, column := range r.Columns {
		parts := [][3]int{}
		for part, n := range column.Stack(slots) {
			if column[part] > 0 {
				parts = append(parts, [3]int{part, n, int(math.Round(budget.Budget(column).Percent(budget.Part(part))))})
			}
		}
		out.Columns = append(out.Columns, parts)
	}
	return out
}

// addPlot leaves out one that has no values.
func (c *chart) addPlot(title, unit string, stats []timeline.Stat) {
	if !slices.ContainsFunc(stats, func(s timeline.Stat) bool { return s.Seconds > 0 }) {
		return
	}
	p := plot{Title: title, Unit: unit}
	for _, s := range stats {
		if s.Seconds == 0 {
			s.Min, s.Max = float32(math.NaN()), float32(math.NaN())
		}
		p.Mean, p.Min, p.Max = append(p.Mean, number(s.Mean())), append(p.Min, number(s.Min)), append(p.Max, number(s.Max))
	}
	c.Plots = append(c.Plots, p)
}

// stepIntervals returns those of the run that has most, on the axis.
func stepIntervals(a picture.Axis, runs []analysis.Summary) (intervals []analysis.StepInterval) {
	for _, s := range runs {
		if s.Steps != nil && len(s.Steps.Intervals) > len(intervals) {
			intervals = slices.Clone(s.Steps.Intervals)
			for i := range intervals {
				intervals[i].Span = intervals[i].Shift(a.Offset(s.Start))
			}
		}
	}
	return intervals
}

// stepsByColumn gives the last step that the trainer had reported by the end of each column.
func stepsByColumn(a picture.Axis, intervals []analysis.StepInterval) []number {
	steps := slices.Repeat([]number{number(math.NaN())}, a.Columns)
	for _, i := range intervals {
		for column := a.Column(i.To); column < a.Columns; column++ {
			steps[column] = number(i.Last)
		}
	}
	return steps
}

// place sums up the points of each column. Those from before or after the recording are left out.
func place(points []Point, a picture.Axis, intervals []analysis.StepInterval) []timeline.Stat {
	stats := make([]timeline.Stat, a.Columns)
	for _, p := range points {
		at := a.Offset(p.Time)
		if p.Time.IsZero() {
			for len(intervals) > 0 && intervals[0].Last < p.Step {
				intervals = intervals[1:]
			}
			if len(intervals) == 0 || float64(intervals[0].Last-p.Step) > intervals[0].Steps {
				continue
			}
			at = intervals[0].To - float64(intervals[0].Last-p.Step)*intervals[0].PerStep()
		}
		if value := float32(p.Value); at >= 0 && at <= a.Seconds && !math.IsNaN(p.Value) {
			stats[a.Column(at)] = stats[a.Column(at)].Plus(timeline.Stat{Sum: value, Seconds: 1, Min: value, Max: value})
		}
	}
	return stats
}
