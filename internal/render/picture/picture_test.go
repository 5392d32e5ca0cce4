package picture_test

import (
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/gpuboard/gpuboard/internal/analysis"
	"github.com/gpuboard/gpuboard/internal/analysis/budget"
	"github.com/gpuboard/gpuboard/internal/analysis/cause"
	"github.com/gpuboard/gpuboard/internal/analysis/timeline"
	"github.com/gpuboard/gpuboard/internal/frame"
	"github.com/gpuboard/gpuboard/internal/gpu"
	"github.com/gpuboard/gpuboard/internal/render/picture"
)

const week = 7 * 86400

var began = time.Unix(1.7e9, 0)

// node returns a run of 8 GPUs and 64 cells at most, which work but for what lose moves to other parts.
func node(number int, seconds float64, lose func(gpu int, at timeline.Span) (budget.Part, float64)) analysis.Summary {
	s := analysis.Summary{Name: fmt.Sprint("gpu/node", number), Start: began, Seconds: analysis.Number(seconds)}
	for i := range 8 {
		row := analysis.Row{ID: gpu.ID{GPU: i, MIG: gpu.Whole}, Parts: timeline.New[budget.Cell](64), Load: timeline.NewSeries(64), PowerW: timeline.NewSeries(64)}
		for j := range 64 {
			at := timeline.Span{To: seconds}.Part(j, 64)
			part, lost := lose(i, at)
			row.Load.Set(at, 100*(1-lost/at.Seconds()))
			row.Parts.Add(at, func(length float64) (c budget.Cell) {
				c[part] = float32(length * lost / at.Seconds())
				c[budget.Working] += float32(length * (1 - lost/at.Seconds()))
				return c
			})
		}
		g := analysis.GPU{ID: row.ID, InBudget: true, TemperatureMaxC: analysis.Number(62 + (number+3*i)%12), ClockMHz: 1980 - 15*float64((number+i)%5)}
		for _, cell := range row.Parts.Cells {
			for part, seconds := range cell {
				g.Budget[part] += float64(seconds)
			}
		}
		s.GPUs = append(s.GPUs, g)
		s.Timeline.Rows, s.Timeline.Width = append(s.Timeline.Rows, row), row.Parts.Width
	}
	return s
}

// job has the runs side by side.
func job(runs ...analysis.Summary) analysis.Job {
	return analysis.Job{Starts: analysis.Starts{{Runs: runs}}}
}

func healthy(int, timeline.Span) (budget.Part, float64) { return budget.Working, 0 }

// saving has the given GPU stand idle a fifth of the time, and the others wait.
func saving(saver int) func(int, timeline.Span) (budget.Part, float64) {
	return func(gpu int, at timeline.Span) (budget.Part, float64) {
		if gpu == saver {
			return budget.Paused, at.Seconds() / 5
		}
		return budget.Waiting, at.Seconds() / 5
	}
}

func labels(p picture.Picture) (list []string) {
	for _, row := range p.Rows {
		list = append(list, row.Label)
	}
	return list
}

func TestRows(t *testing.T) {
	cluster := func(nodes int, lose func(node int) func(int, timeline.Span) (budget.Part, float64)) (runs []analysis.Summary) {
		for i := range nodes {
			runs = append(runs, node(i, week, lose(i)))
		}
		return runs
	}
	allHealthy := func(int) func(int, timeline.Span) (budget.Part, float64) { return healthy }
	rankZero := func(node int) func(int, timeline.Span) (budget.Part, float64) { return saving(-node) }
	localRankZero := func(int) func(int, timeline.Span) (budget.Part, float64) { return saving(0) }
	for name, test := range map[string]struct {
		runs    []analysis.Summary
		maxRows int
		want    []string
	}{
		"room for all":    {cluster(1, rankZero), 8, []string{"GPU 0", "GPU 1", "GPU 2", "GPU 3", "GPU 4", "GPU 5", "GPU 6", "GPU 7"}},
		"one node":        {cluster(1, rankZero), 4, []string{"GPU 0", "GPUs 1-7"}},
		"two nodes":       {cluster(2, rankZero), 8, []string{"node0 GPU 0", "node0 GPUs 1-7", "node1"}},
		"many nodes":      {cluster(64, rankZero), 8, []string{"node0 GPU 0", "511 other GPUs"}},
		"none odd":        {cluster(64, allHealthy), 8, []string{"64 nodes"}},
		"too many odd":    {cluster(64, localRankZero), 4, []string{"node0 GPU 0", "node1 GPU 0", "62 more GPUs", "448 other GPUs"}},
		"without any GPU": {[]analysis.Summary{{Start: began}}, 8, nil},
	} {
		if got := labels(picture.New(job(test.runs...), 60, test.maxRows)); !slices.Equal(got, test.want) {
			t.Errorf("%s: rows %q, want %q", name, got, test.want)
		}
	}
}

func TestWaitingShowsInColumnsWiderThanItsPeriod(t *testing.T) {
	p := picture.New(job(node(0, week, saving(0))), 60, 8)
	for i := range p.Columns {
		if saver, peer := p.Rows[0].Columns[i].Stack(10), p.Rows[1].Columns[i].Stack(10); saver[budget.Paused] != 2 || peer[budget.Waiting] != 2 || peer[budget.Working] != 8 {
			t.Fatalf("column %d: slots %v and %v, want 2 of 10 paused and waiting", i, saver, peer)
		}
	}
}

func TestShortStallOnOneNodeSurvives(t *testing.T) {
	runs := []analysis.Summary{}
	for i := range 32 {
		runs = append(runs, node(i, week, func(_ int, at timeline.Span) (budget.Part, float64) {
			if i == 7 && at.From == 0 {
				return budget.Paused, 20
			}
			return healthy(0, at)
		}))
	}
	p := picture.New(job(runs...), 30, 8)
	if row := p.Rows[0]; row.Label != "node7" || row.Reason != "paused 20s against 0s" || row.Columns[0].Stack(8)[budget.Paused] != 1 || row.Columns[1].Stack(8)[budget.Working] != 8 {
		t.Errorf("rows %q, the first with columns %v", labels(p), row.Columns[:2])
	}
	if load := p.Curve(picture.Load).Points[0]; load.Min >= 100 || load.Max != 100 || load.Mean() <= float64(load.Min) {
		t.Errorf("the load in the stall's column is %+v", load)
	}
}

func TestThinningKeepsEverySecond(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var runs []analysis.Summary
		var want, got float64
		for i := range rapid.IntRange(1, 6).Draw(t, "nodes") {
			s := node(i, rapid.Float64Range(1, week).Draw(t, "seconds"), saving(rapid.IntRange(-1, 7).Draw(t, "saver")))
			s.Start = began.Add(time.Duration(rapid.IntRange(0, 1000).Draw(t, "delay")) * time.Second)
			runs, want = append(runs, s), want+8*float64(s.Seconds)
		}
		maxRows, slots := rapid.IntRange(3, 50).Draw(t, "rows"), rapid.IntRange(1, 20).Draw(t, "slots")
		p := picture.New(job(runs...), rapid.IntRange(1, 300).Draw(t, "columns"), maxRows)
		for _, row := range p.Rows {
			for _, c := range row.Columns {
				got += budget.Budget(c).Total() * float64(len(row.Devices))
				given := 0
				for _, n := range c.Stack(slots) {
					given += n
				}
				if given != slots && !c.IsEmpty() {
					t.Fatalf("%v got %d of %d slots", c, given, slots)
				}
			}
		}
		if math.Abs(got-want) > 1e-4*want || len(p.Rows) > maxRows {
			t.Fatalf("%d rows hold %v GPU-seconds, want %v", len(p.Rows), got, want)
		}
	})
}

func TestANodeStandsOutByItsSensors(t *testing.T) {
	for name, test := range map[string]struct {
		change func(*analysis.GPU, *analysis.Row)
		reason string
	}{
		"hot and slow":    {func(g *analysis.GPU, _ *analysis.Row) { g.TemperatureMaxC, g.ClockMHz = 88, 1200 }, "88 °C against 68, 1200 MHz against 1950"},
		"a little warm":   {func(g *analysis.GPU, _ *analysis.Row) { g.TemperatureMaxC = 80 }, ""},
		"slow":            {func(g *analysis.GPU, _ *analysis.Row) { g.ClockMHz = 1740 }, "1740 MHz against 1950"},
		"a little slow":   {func(g *analysis.GPU, _ *analysis.Row) { g.ClockMHz = 1770 }, ""},
		"another model":   {func(g *analysis.GPU, _ *analysis.Row) { g.Name, g.ClockMHz = "older", 1200 }, ""},
		"a fault":         {func(g *analysis.GPU, _ *analysis.Row) { g.Faults = 1 }, "1 fault"},
		"little power":    {func(_ *analysis.GPU, r *analysis.Row) { r.PowerW = steady(500) }, "500 W against 600"},
		"some less power": {func(_ *analysis.GPU, r *analysis.Row) { r.PowerW = steady(520) }, ""},
	} {
		var runs []analysis.Summary
		for i := range 64 {
			runs = append(runs, node(i, week, healthy))
			for k := range 8 {
				if runs[i].Timeline.Rows[k].PowerW = steady(600); i == 40 {
					test.change(&runs[i].GPUs[k], &runs[i].Timeline.Rows[k])
				}
			}
		}
		first := picture.Groups(job(runs...), 8)[0]
		if first.Reason != test.reason || (first.Label == "node40") != (test.reason != "") {
			t.Errorf("%s: the first row is %q, for %q", name, first.Label, first.Reason)
		}
	}
}

func steady(value float64) timeline.Series {
	s := timeline.NewSeries(64)
	s.Set(timeline.Span{To: week}, value)
	return s
}

func TestWhatEveryNodeHasHidesNoHotNode(t *testing.T) {
	var runs []analysis.Summary
	for i := range 64 {
		runs = append(runs, node(i, week, saving(0)))
	}
	runs[63].GPUs[5].TemperatureMaxC = 90
	if got, want := labels(picture.New(job(runs...), 60, 3)), []string{"node63 GPU 5", "64 more GPUs", "447 other GPUs"}; !slices.Equal(got, want) {
		t.Errorf("rows %q, want %q", got, want)
	}
}

func TestStartsShareTheirGPUsAndLeaveOutTheTimeBetween(t *testing.T) {
	first, second := node(0, 128, healthy), node(0, 64, saving(0))
	first.Machine, second.Machine, second.Name, second.Start = "node0", "node0", "gpu/node0.2", began.Add(week*time.Second)
	p := picture.New(analysis.Job{Starts: analysis.Starts{{Runs: []analysis.Summary{first}}, {Runs: []analysis.Summary{second}}}}, 3, 8)
	if len(p.Rows) != 8 || p.Seconds != 192 || p.Rows[0].Columns[1][budget.Working] != 64 || p.Rows[0].Columns[2].Stack(5)[budget.Paused] != 1 {
		t.Errorf("rows %q over %v s, the first with %v", labels(p), p.Seconds, p.Rows[0].Columns)
	}
	if m := p.Marks([]analysis.Finding{{Run: second.Name, During: timeline.Span{From: 1, To: 5}}})[0]; m.From != 129 {
		t.Errorf("a finding of the second start lies at %v", m.Span)
	}
	loss := p.Place([]timeline.Reading{{Span: timeline.Span{To: 10}}, {Span: timeline.Span{To: 120}}, {Span: timeline.Span{To: 140}}}).Points
	if loss[1].AfterGap || !loss[2].AfterGap {
		t.Errorf("the loss is to break at the second start only: %v", loss)
	}
}

func TestMarksAndCausesLieOnTheJobsAxis(t *testing.T) {
	early, late := node(0, 64, healthy), node(1, 32, healthy)
	late.Start = began.Add(32 * time.Second)
	save, wait := &cause.Cause{Phase: frame.PhaseCheckpoint}, &cause.Cause{Phase: frame.PhaseCollective}
	early.Timeline.Causes = slices.Repeat([]*cause.Cause{wait}, 48)
	late.Timeline.Causes = []*cause.Cause{save}
	p := picture.New(job(early, late), 4, 16)
	if got := p.Causes(); !slices.Equal(got, []*cause.Cause{wait, wait, save, nil}) {
		t.Errorf("causes %v", got)
	}
	got := p.Marks([]analysis.Finding{{Kind: analysis.Stall, Run: late.Name, During: timeline.Span{From: 1, To: 5}}})
	if want := []picture.Mark{{Number: 1, Label: "1. stall", Span: timeline.Span{From: 33, To: 37}}}; !slices.Equal(got, want) {
		t.Errorf("marks %v, want %v", got, want)
	}
}

func TestTicks(t *testing.T) {
	for seconds, want := range map[float64]string{
		1:        "[{0 0s} {59 1s}]",
		100:      "[{0 0s} {18 30s} {36 1m} {54 1m30s}]",
		7000:     "[{0 0s} {15 30m} {30 1h} {46 1h30m}]",
		4 * week: "[{0 0s} {17 8d} {34 16d} {51 24d}]",
	} {
		if got := fmt.Sprint(picture.Axis{Seconds: seconds, Columns: 60}.Ticks(10)); got != want {
			t.Errorf("%v s: %s, want %s", seconds, got, want)
		}
	}
}
