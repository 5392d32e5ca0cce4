package page

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/gpuboard/gpuboard/internal/analysis"
	"github.com/gpuboard/gpuboard/internal/analysis/budget"
	"github.com/gpuboard/gpuboard/internal/plain"
	"github.com/gpuboard/gpuboard/internal/render"
	"github.com/gpuboard/gpuboard/internal/render/picture"
)

const (
	// The jobs of a page share columnsInAll, and each gets minColumns to maxColumns.
	minColumns, maxColumns, columnsInAll = 64, 1024, 16 * 1024
	maxRows                              = 20
	// A row's height is shared out in so many slots.
	slots = 16
)

// A chart is what the scripts draw of a job. Times are seconds on the picture's axis.
type chart struct {
	Seconds float64  `json:"seconds"`
	Starts  []start  `json:"starts"`
	Columns int      `json:"columns"`
	Slots   int      `json:"slots"`
	Rows    []row    `json:"rows"` // none without a budget
	Marks   []mark   `json:"marks"`
	Steps   []number `json:"steps"`  // for each column
	Causes  []int    `json:"causes"` // for each column, an index into Places
	Places  []string `json:"places"` // of which the first is empty
	Plots   []plot   `json:"plots"`
}

// shared is what the charts of all jobs have in common.
type shared struct {
	Parts []string          `json:"parts"` // the names of the budget's
	Tops  map[string]number `json:"tops"`  // the highest value in each unit, so that equal heights mean equal values
}

func newShared(sections []section) shared {
	all := shared{Tops: map[string]number{"%": 100}}
	for p := range budget.NumParts {
		all.Parts = append(all.Parts, p.String())
	}
	for _, s := range sections {
		if s.chart == nil {
			continue
		}
		for _, p := range s.chart.Plots {
			if p.Unit != "" {
				all.Tops[p.Unit] = max(all.Tops[p.Unit], p.top)
			}
		}
	}
	return all
}

type start struct {
	At    float64 `json:"at"`
	Clock float64 `json:"clock,omitempty"` // in Unix seconds, as if the local time were UTC; none for a log without dates
}

type row struct {
	Label   string     `json:"label"`
	Reason  string     `json:"reason,omitempty"`
	Columns [][][3]int `json:"columns"` // for each part that it has: the part, its slots and its percent
}

type mark struct {
	Label string  `json:"label"`
	From  float64 `json:"from"`
	To    float64 `json:"to"`
}

// A plot's lists have an entry for each point. One without values stands in each gap.
type plot struct {
	Title string    `json:"title"`
	Unit  string    `json:"unit"` // none for the loss
	At    []float64 `json:"at"`
	Mean  []number  `json:"mean"`
	Min   []number  `json:"min,omitempty"` // with Max, where they are not the mean
	Max   []number  `json:"max,omitempty"`

	top number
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
	return strconv.AppendFloat(nil, f, 'g', 5, 64), nil
}

var plotted = []struct {
	title, unit string
	metric      picture.Metric
}{
	{"GPU load", "%", picture.Load},
	{"GPU power", "W", picture.PowerW},
	{"GPU memory", "GiB", picture.MemoryGiB},
	{"GPU memory", "%", picture.MemoryPercent},
	{"Host CPU", "%", picture.HostCPU},
}

// newChart returns nil where nothing was read that it could show.
func newChart(j analysis.Job, loss func(analysis.Start) Series, jobs int) *chart {
	p := picture.New(j, columns(j, jobs), maxRows)
	c := &chart{Seconds: p.Seconds, Columns: p.Columns, Slots: slots, Rows: []row{}, Marks: []mark{}, Steps: stepsByColumn(p.Axis, j)}
	title, curve := lossCurve(p, j, loss)
	c.addPlot(plain.Line(title), "", curve)
	for _, each := range plotted {
		c.addPlot(each.title, each.unit, p.Curve(each.metric))
	}
	if c.Plots == nil {
		return nil
	}
	for _, s := range p.Starts {
		c.Starts = append(c.Starts, newStart(s, j.Undated))
	}
	if render.HasBudget(j) {
		for _, r := range p.Rows {
			c.Rows = append(c.Rows, newRow(r))
		}
	}
	for _, m := range p.Marks(j.Findings[:min(len(j.Findings), maxFindings)]) {
		c.Marks = append(c.Marks, mark{m.Label, m.From, m.To})
	}
	c.addCauses(p)
	return c
}

// columns returns no more than the job's timelines have cells.
func columns(j analysis.Job, jobs int) int {
	width := math.Inf(1)
	for _, s := range j.Summaries() {
		width = min(width, s.Timeline.Width)
	}
	cells := int(math.Ceil(picture.NewAxis(j, 1).Seconds / width))
	return min(cells, maxColumns, max(columnsInAll/jobs, minColumns))
}

func newStart(s picture.Start, isUndated bool) start {
	if isUndated {
		return start{At: s.From}
	}
	_, zone := s.Began.Zone()
	return start{s.From, float64(s.Began.UnixMilli())/1000 + float64(zone)}
}

func newRow(r picture.Row) row {
	out := row{Label: plain.Line(r.Label), Reason: r.Reason}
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

func (c *chart) addCauses(p picture.Picture) {
	c.Places = []string{""}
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
}

// addPlot leaves out a curve without points.
func (c *chart) addPlot(title, unit string, curve picture.Curve) {
	if len(curve.Points) == 0 {
		return
	}
	p := plot{Title: title, Unit: unit}
	add := func(at, mean, low, high float64) {
		p.At = append(p.At, math.Round(1000*at)/1000)
		p.Mean, p.Min, p.Max = append(p.Mean, number(mean)), append(p.Min, number(low)), append(p.Max, number(high))
	}
	for i, point := range curve.Points {
		if point.AfterGap {
			add((curve.Points[i-1].At+point.At)/2, math.NaN(), math.NaN(), math.NaN())
		}
		add(point.At, point.Mean(), float64(point.Min), float64(point.Max))
		p.top = max(p.top, number(point.Max))
	}
	if !slices.ContainsFunc(curve.Points, func(point picture.Point) bool { return point.Min < point.Max }) {
		p.Min, p.Max = nil, nil
	}
	c.Plots = append(c.Plots, p)
}
