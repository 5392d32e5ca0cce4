package picture

import (
	"cmp"
	"math"
	"slices"

	"github.com/gpuboard/gpuboard/internal/analysis"
	"github.com/gpuboard/gpuboard/internal/analysis/timeline"
)

// A Metric is one of the series that a timeline has.
type Metric int

// The metrics. Memory is in percent only where a GPU's total is unknown.
const (
	Load Metric = iota
	PowerW
	MemoryGiB
	MemoryPercent
	HostCPU
	Loss
)

// A Curve is a metric from left to right. It has a point for each reading if those are
// few, and otherwise for each column that has any.
type Curve struct{ Points []Point }

// A Point has the mean of one GPU or node, and the extremes of any.
type Point struct {
	At float64 // on the axis
	timeline.Stat
	AfterGap bool // nothing is known of the time since the point before, so no line joins them
}

// A source is one GPU's or one node's series of a metric, in one run.
type source struct {
	timeline.Series
	run   *analysis.Summary
	scale float64
}

// Curve returns a metric, of which there may be no points.
func (p Picture) Curve(metric Metric) Curve {
	sources := slices.DeleteFunc(p.sources(metric), func(s source) bool { return len(s.Cells) == 0 })
	var c Curve
	if hasReadings(sources) {
		c.Points = p.readings(sources)
	} else {
		c.Points = p.columns(sources)
	}
	if metric == Loss { // which is logged now and then, and stands for no time
		p.markHoles(c.Points)
	}
	return c
}

func (p Picture) sources(metric Metric) (all []source) {
	for i := range p.runs {
		run := &p.runs[i]
		add := func(s timeline.Series, scale float64) { all = append(all, source{s, run, scale}) }
		switch metric {
		case HostCPU:
			add(run.Timeline.CPU, 1)
		case Loss:
			add(run.Timeline.Loss, 1)
		}
		for _, row := range slices.Concat(run.Timeline.Rows, run.Timeline.Instances) {
			switch inPercent := math.IsNaN(row.GiBPerUnit); {
			case metric == Load:
				add(row.Load, 1)
			case metric == PowerW:
				add(row.PowerW, 1)
			case metric == MemoryGiB && !inPercent:
				add(row.Memory, row.GiBPerUnit)
			case metric == MemoryPercent && inPercent:
				add(row.Memory, 1)
			}
		}
	}
	return all
}

// hasReadings requires one machine: several are read at different moments, and a line would zigzag between them.
func hasReadings(sources []source) bool {
	return !slices.ContainsFunc(sources, func(s source) bool { return s.Readings == nil || s.run.Machine != sources[0].run.Machine })
}

func (p Picture) readings(sources []source) (points []Point) {
	const rounding = 1e-3
	var all []timeline.Reading
	for _, s := range sources {
		for _, r := range s.Readings {
			all = append(all, timeline.Reading{Span: r.Shift(p.Offset(s.run.Start)), Value: r.Value * s.scale})
		}
	}
	slices.SortStableFunc(all, func(a, b timeline.Reading) int { return cmp.Compare(a.To, b.To) })
	for i, r := range all {
		if i == 0 || r.To > all[i-1].To {
			points = append(points, Point{At: r.To, AfterGap: i > 0 && r.From > all[i-1].To+rounding})
		}
		last := &points[len(points)-1]
		last.Stat = last.Plus(statOf(r.Value))
	}
	return points
}

func statOf(value float64) timeline.Stat {
	v := float32(value)
	return timeline.Stat{Sum: v, Seconds: 1, Min: v, Max: v}
}

func (p Picture) columns(sources []source) []Point {
	stats := make([]timeline.Stat, p.Columns)
	for _, s := range sources {
		for o := range p.overlaps(s.run, s.Width, len(s.Cells)) {
			c, scale, share := s.Cells[o.cell], float32(s.scale), float32(o.share)
			stats[o.column] = stats[o.column].Plus(timeline.Stat{Sum: c.Sum * scale * share, Seconds: c.Seconds * share, Min: c.Min * scale, Max: c.Max * scale})
		}
	}
	return p.pointsOf(stats)
}

func (a Axis) pointsOf(columns []timeline.Stat) (points []Point) {
	for i, s := range columns {
		if s.Seconds > 0 {
			points = append(points, Point{(float64(i) + 0.5) * a.Width(), s, len(points) > 0 && columns[i-1].Seconds == 0})
		}
	}
	return points
}

// Place makes a curve of values that a trainer logged, each at the end of its span. It leaves out
// those that are no finite number.
func (p Picture) Place(values []timeline.Reading) Curve {
	values = slices.DeleteFunc(values, func(r timeline.Reading) bool { return math.IsNaN(r.Value) || math.Abs(r.Value) > math.MaxFloat32 })
	slices.SortStableFunc(values, func(a, b timeline.Reading) int { return cmp.Compare(a.To, b.To) })
	var c Curve
	if len(values) <= p.Columns {
		for _, r := range values {
			c.Points = append(c.Points, Point{At: r.To, Stat: statOf(r.Value)})
		}
	} else {
		stats := make([]timeline.Stat, p.Columns)
		for _, r := range values {
			stats[p.Column(r.To)] = stats[p.Column(r.To)].Plus(statOf(r.Value))
		}
		c.Points = p.pointsOf(stats)
	}
	p.markHoles(c.Points)
	return c
}

// markHoles parts a trainer's points only where the job was started again, or nothing was recorded.
func (p Picture) markHoles(points []Point) {
	isRecorded := make([]bool, p.Columns)
	for _, metric := range []Metric{Load, MemoryGiB, MemoryPercent, HostCPU} {
		for _, point := range p.columns(p.sources(metric)) {
			isRecorded[p.Column(point.At)] = true
		}
		if !slices.Contains(isRecorded, false) {
			break
		}
	}
	for i := 1; i < len(points); i++ {
		from, to := points[i-1].At, points[i].At
		isRestart := slices.ContainsFunc(p.Starts[1:], func(s Start) bool { return from < s.From && s.From <= to })
		points[i].AfterGap = isRestart || slices.Contains(isRecorded[p.Column(from):p.Column(to)], false)
	}
}
