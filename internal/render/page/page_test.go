package page

import (
	"encoding/json"
	"fmt"
	"math"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/gpuboard/gpuboard/internal/analysis"
	"github.com/gpuboard/gpuboard/internal/analysis/budget"
	"github.com/gpuboard/gpuboard/internal/frame"
	"github.com/gpuboard/gpuboard/internal/testutil/logtest"
	"github.com/gpuboard/gpuboard/metric"
)

var began = time.Unix(1.7e9, 0)

// record gives a live run of one GPU, which takes ten steps a second at a loss of 2.
// A NaN leaves out the GPU, and a load below 0 the whole sample.
func record(name string, seconds int, load func(second int) float64) *analysis.Run {
	run, axis := analysis.NewRun(name, 1), frame.NewAxis()
	builder := frame.NewBuilder(frame.Start{Interval: time.Second}, axis)
	for second := range seconds + 1 {
		if load(second) < 0 {
			continue
		}
		s := &metric.Snapshot{Time: began.Add(time.Duration(second) * time.Second), Detail: true}
		if s.Host.Set(metric.CPUPercent, 5); !math.IsNaN(load(second)) {
			s.Devices = []metric.Device{logtest.GPU(0, map[metric.Name]float64{metric.Load: load(second)})}
		}
		axis.Mark(s.Time, int64(10*second))
		f := builder.Sample(s)
		for i := range f.Steps {
			f.Steps[i].Loss, f.Steps[i].HasLoss = 2, true
		}
		run.Add(f)
		builder.Finish(f, math.NaN())
	}
	return run
}

func busy(int) float64 { return 90 }

type drawn struct {
	Rows  []row
	Steps []*float64
	Plots []struct {
		Title          string
		At             []float64
		Mean, Min, Max []*float64
	}
}

// write returns a page, and the chart of each of its jobs.
func write(t *testing.T, in Input) (page string, charts []drawn) {
	t.Helper()
	var b strings.Builder
	logtest.Must(t, Report(&b, in))
	for _, match := range regexp.MustCompile(`<script type="application/json">(.*)\n</script>`).FindAllStringSubmatch(b.String(), -1) {
		var d drawn
		logtest.Must(t, json.Unmarshal([]byte(match[1]), &d))
		charts = append(charts, d)
	}
	return b.String(), charts
}

func TestAPageSaysWhatItLacks(t *testing.T) {
	for want, run := range map[string]*analysis.Run{
		"This page was made at 2023-11-14 22:13:20 UTC": record("a", 100, busy),
		"load is taken at its":                          record("a", 100, busy),
		"Warning: a file is damaged.":                   record("a", 100, busy),
		"too short to judge":                            record("a", 0, busy),
		"No GPU was read":                               record("a", 100, func(int) float64 { return math.NaN() }),
	} {
		r := analysis.New(run)
		r.Warnings = []string{"a file is damaged"}
		if page, charts := write(t, Input{Report: r, Read: began.UTC()}); !strings.Contains(page, want) || len(charts) != 1 {
			t.Errorf("the page lacks %q, or its chart", want)
		}
	}
}

func TestEachOfManyJobsHasItsViewOnOneScale(t *testing.T) {
	var sweep []*analysis.Run
	for i := range 40 {
		sweep = append(sweep, record(fmt.Sprint(i, "/gpu/node"), 5, busy))
	}
	page, charts := write(t, Input{Report: analysis.New(sweep...)})
	logtest.Equal(t, "charts, links and scales", []int{len(charts), strings.Count(page, `href="#job-`), strings.Count(page, `"tops"`)}, []int{40, 40, 1})
}

func TestNamesStayText(t *testing.T) {
	const odd = `</script><img src=x>`
	loss := func(analysis.Start) Series {
		return Series{odd, []Point{{Value: math.Inf(1), Time: began}, {Value: 1, Time: began}}}
	}
	r := analysis.New(record(odd, 100, busy), record("a/"+odd, 100, busy))
	r.Warnings = []string{odd}
	page, charts := write(t, Input{Name: odd, Report: r, Loss: loss})
	logtest.Equal(t, "elements", []int{strings.Count(page, "<img"), strings.Count(page, "</script>")}, []int{0, 5})
	logtest.Equal(t, "the chart's title", charts[0].Plots[0].Title, odd)
}

func TestFewSamplesArePointsAndAHoleIsAGap(t *testing.T) {
	_, charts := write(t, Input{Report: analysis.New(record("a", 100, func(second int) float64 {
		return map[bool]float64{true: float64(second), false: -1}[second <= 2 || second >= 99]
	}))})
	var got []string
	for _, p := range charts[0].Plots[:2] {
		text := p.Title + ":"
		for i, at := range p.At {
			if p.Mean[i] == nil {
				text += " gap"
			} else {
				text += fmt.Sprintf(" %v=%v", at, *p.Mean[i])
			}
		}
		got = append(got, text)
	}
	logtest.Equal(t, "points", got, []string{"loss: 0=2 1=2 2=2 gap 99=2 100=2", "GPU load: 0=0 1=1 2=2 gap 99=99 100=100"})
}

func TestThinningKeepsAShortStallAndAPeak(t *testing.T) {
	const stallAt, width = 20000, 64
	run := record("a", 1000*width, func(second int) float64 {
		return map[bool]float64{false: 90}[second > stallAt && second <= stallAt+12]
	})
	loss := func(analysis.Start) (s Series) {
		for step := int64(10); step < 10*1000*width; step += 100 {
			s.Points = append(s.Points, Point{Step: step, Value: map[bool]float64{true: 9, false: 1}[step == 10*stallAt+10]})
		}
		return Series{"loss", append(s.Points, Point{Step: math.MaxInt64, Value: 5})}
	}
	_, charts := write(t, Input{Report: analysis.New(run), Loss: loss})
	job, column := charts[0], stallAt/width
	logtest.Equal(t, "the pause", job.Rows[0].Columns[column][2], [3]int{int(budget.Paused), 3, 19})
	logtest.Equal(t, "the highest loss, and the least load", []float64{*job.Plots[0].Max[column], *job.Plots[1].Min[column]}, []float64{9, 0})
	if step := *job.Steps[column]; math.Abs(step-10*stallAt) > 10*width {
		t.Errorf("the step is %v", step)
	}
}
