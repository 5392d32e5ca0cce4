package analysis_test

import (
	"encoding/json"
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/gpuboard/gpuboard/internal/analysis"
	"github.com/gpuboard/gpuboard/internal/analysis/budget"
	"github.com/gpuboard/gpuboard/internal/frame"
	"github.com/gpuboard/gpuboard/internal/testutil/logtest"
	"github.com/gpuboard/gpuboard/metric"
)

var succeeded, failed = &frame.Outcome{Exited: true}, &frame.Outcome{Exited: true, ExitCode: 1}

// stepsFrom takes a step a second.
func stepsFrom(first int64) func(*second) { return func(s *second) { s.step = first + int64(s.t) } }

// together reports on scenes long after their end.
func together(scenes ...scene) analysis.Report {
	var runs []*analysis.Run
	for _, c := range scenes {
		runs = append(runs, c.play().Run)
	}
	return analysis.Options{Now: time.Unix(1.8e9, 0)}.Report(runs...)
}

func shapes(r analysis.Report) (all []string) {
	for _, j := range r.Jobs {
		all = append(all, fmt.Sprintf("%d runs, %d starts, %d GPUs, %.0f s, %s", len(j.Runs), len(j.Starts), j.GPUs, j.Seconds, j.Outcome.State))
	}
	return all
}

func TestWhatIsOneJob(t *testing.T) {
	first := func(end *frame.Outcome) scene { return scene{name: "a", length: 200, end: end, each: stepsFrom(1)} }
	next := func(delay int, step int64, launched int) scene {
		return scene{name: "a", run: "gpu/a.2", delay: delay, launched: launched, length: 100, end: succeeded, each: stepsFrom(step)}
	}
	elsewhere := next(0, 1, 0)
	elsewhere.name, elsewhere.run = "b", ""
	atPace := func(pace float64, source string) scene {
		c := elsewhere
		c.trainer, c.each = source, func(s *second) { s.step = 1 + int64(pace*float64(s.t)) }
		return c
	}
	otherLogdir := next(300, 150, 0)
	otherLogdir.run = "other/gpu/a"
	const resumed, alone, short = "2 runs, 2 starts, 4 GPUs, 300 s, finished", "1 runs, 1 starts, 4 GPUs, 200 s, finished", "1 runs, 1 starts, 4 GPUs, 100 s, finished"
	for name, tt := range map[string]struct {
		a, b scene
		want []string
	}{
		"resumed after a failure":             {first(failed), next(300, 150, 0), []string{resumed}},
		"resumed after a clean stop":          {first(succeeded), next(300, 150, 0), []string{resumed}},
		"from an early checkpoint":            {first(succeeded), next(300, 45, 0), []string{resumed}},
		"the next, whose steps are seen late": {first(succeeded), next(300, 38, 0), []string{alone, short}},
		"resumed after the machine was lost":  {first(nil), next(217, 150, 0), []string{resumed}},
		"launched again at once":              {first(nil), next(203, 150, 202), []string{resumed}},
		"a recorder that took over":           {first(nil), next(215, 215, 0), []string{"2 runs, 1 starts, 4 GPUs, 315 s, finished"}},
		"one that took long to":               {first(nil), next(260, 260, -1), []string{"2 runs, 1 starts, 4 GPUs, 360 s, finished"}},
		"two nodes":                           {first(succeeded), elsewhere, []string{"2 runs, 1 starts, 8 GPUs, 200 s, finished"}},
		"a sweep, side by side":               {first(succeeded), next(10, 1, 0), []string{alone, short}},
		"a sweep, each under its own name":    {first(succeeded), atPace(0.7, ""), []string{alone, short}},
		"a node that reports late":            {first(succeeded), atPace(0.8, ""), []string{"2 runs, 1 starts, 8 GPUs, 200 s, finished"}},
		"one that counts something else":      {first(succeeded), atPace(4, frame.FromTqdm), []string{"2 runs, 1 starts, 8 GPUs, 200 s, finished"}},
		"a sweep, in a row":                   {first(succeeded), next(300, 1, 0), []string{alone, short}},
		"two logdirs":                         {first(succeeded), otherLogdir, []string{alone, short}},
	} {
		r := together(tt.a, tt.b)
		logtest.Equal(t, name, shapes(r), tt.want)
		logtest.Equal(t, name+" has failed", finds(analysis.JobFailed)(r), false)
	}
}

func TestASweepAtOnePaceIsToldFromTheNodesOfAJob(t *testing.T) {
	run := func(name string, delay, rank int, source, log string) scene {
		return scene{name: name, delay: delay, length: 300, end: succeeded, trainer: source, each: func(s *second) {
			s.step = int64(1 + s.t)
			s.see(rank, at(frame.PhaseOther, 1, "main"), 1)
		}, edit: func(f *frame.Frame) {
			if f.Trainer != nil {
				f.Trainer.Name = log
			}
		}}
	}
	for name, tt := range map[string]struct {
		source      string
		delay, rank int
		log         string
		jobs        int
	}{
		"each has a rank 0 and a log":        {frame.FromEvents, 0, 0, "other", 2},
		"nodes that each have a log":         {frame.FromEvents, 0, 4, "other", 1},
		"nodes whose ranks are not known":    {frame.FromEvents, 0, 0, "log", 1},
		"nodes that each have their output":  {frame.FromText, 0, 0, "other", 1},
		"at the same steps much later":       {frame.FromTqdm, 70, 0, "log", 2},
		"a node whose clock is a little off": {frame.FromTqdm, 50, 0, "log", 1},
		"a node whose output is buffered":    {frame.FromText, 70, 0, "log", 1},
	} {
		r := together(run("a", 0, 0, tt.source, "log"), run("b", tt.delay, tt.rank, tt.source, tt.log))
		logtest.Equal(t, name, len(r.Jobs), tt.jobs)
	}
}

func TestAStartThatReachedNoCheckpointIsResumed(t *testing.T) {
	start := func(run string, delay int, step int64) scene {
		return scene{name: "a", run: run, delay: delay, length: 100, end: succeeded, each: stepsFrom(step)}
	}
	r := together(start("gpu/a", 0, 1), start("gpu/a.2", 200, 100), start("gpu/a.3", 400, 100))
	logtest.Equal(t, "jobs", shapes(r), []string{"3 runs, 3 starts, 4 GPUs, 300 s, finished"})
}

func TestTheJobsOfASweepDoNotMix(t *testing.T) {
	r := together(
		scene{name: "a", length: 300, end: succeeded, each: stepsFrom(1)},
		scene{name: "a", run: "gpu/a.2", length: 300, end: failed, each: func(s *second) { s.all(reading{30, 300, 40}); s.step = 1 + int64(s.t/4) }})
	slow, quick := r.Jobs[0], r.Jobs[1]
	logtest.Equal(t, "names", []string{slow.Name, quick.Name}, []string{"gpu/a.2", "gpu/a"})
	logtest.Equal(t, "findings", []string{kinds(slow.Report()), kinds(quick.Report())}, []string{"job_failed[0 1 2 3] starved[0 1 2 3]", ""})
	logtest.Equal(t, "steps", []analysis.Number{slow.Steps.SecondsPerStep, quick.Steps.SecondsPerStep}, []analysis.Number{4, 1})
	near(t, "the lost time of both", float64(slow.LostSeconds+quick.LostSeconds), 1200*(0.7+0.1), 0.01)
}

func TestALostNode(t *testing.T) {
	peer := scene{name: "a", length: 600, end: failed, each: func(s *second) {
		if s.t > 300 {
			s.all(spins)
		}
	}}
	for name, tt := range map[string]struct {
		length int
		end    *frame.Outcome
		isLost bool
	}{
		"cut off":             {300, nil, true},
		"with its peers":      {560, nil, false},
		"done with its share": {300, succeeded, false},
	} {
		r := together(peer, scene{name: "b", length: tt.length, end: tt.end, each: func(*second) {}})
		logtest.Equal(t, name, finds(analysis.NodeLost)(r), tt.isLost)
		if tt.isLost {
			logtest.Equal(t, "the first finding", []string{r.Findings[0].Kind, r.Findings[0].Run}, []string{analysis.NodeLost, "gpu/b"})
		}
	}
}

func TestNoNodeIsLostToAClock(t *testing.T) {
	imported := func(name string, delay, length, interval int, each func(*second)) scene {
		return scene{name: name, delay: delay, length: length, interval: interval, noJob: true, end: &frame.Outcome{}, each: each, edit: func(f *frame.Frame) {
			if f.Start != nil {
				f.Start.Interval = 0
			}
		}}
	}
	trains := func(*second) {}
	for name, tt := range map[string]struct {
		peer     scene
		interval int
		isLost   bool
	}{
		"a peer that goes on":     {imported("b", 0, 3900, 10, trains), 10, true},
		"whose clock is ahead":    {imported("b", 300, 3600, 10, trains), 10, false},
		"whose clock jumps":       {imported("b", 0, 3900, 10, func(s *second) { s.skipped = s.in(1000, 1300) }), 10, false},
		"that has another sample": {imported("b", 0, 3720, 120, trains), 120, false},
	} {
		logtest.Equal(t, name, finds(analysis.NodeLost)(together(imported("a", 0, 3600, tt.interval, trains), tt.peer)), tt.isLost)
	}
}

func TestNothingReachesAcrossAGap(t *testing.T) {
	r := scene{length: 4000, end: succeeded, each: func(s *second) {
		s.skipped = s.in(200, 3800) // a suspend, or a clock that jumps
		when(!s.skipped, &s.step, int64(1+s.t-3600*min(s.t/3800, 1)))
		s.values[metric.EnergyWh] = 550 * float64(s.t) / 3600
	}}.report()
	logtest.Equal(t, "findings", kinds(r), "")
	near(t, "unknown", r.Budget[budget.Unknown], 4*3600, 0.01)
	near(t, "energy", float64(r.EnergyWh), 4*550*400/3600.0, 1)
	near(t, "the mean step", float64(r.Jobs[0].Steps.MeanSecondsPerStep), 1, 0.001)
	near(t, "joules a step", float64(r.Jobs[0].Steps.JoulesPerStep), 4*550, 1)
}

func TestEnergyIsAbsentWithoutPower(t *testing.T) {
	r := scene{length: 100, each: func(s *second) { s.step, s.gpus[2].watts = int64(1+s.t), math.NaN() }}.report()
	logtest.Equal(t, "absent", []bool{r.EnergyWh.IsZero(), r.Jobs[0].Steps.JoulesPerStep.IsZero(), r.Runs[0].GPUs[0].EnergyWh.IsZero()}, []bool{true, true, false})
	says(t, scene{length: 10, each: func(s *second) { s.all(reading{0, 4.5, 0}) }}.report(), "12.5 mWh")
}

func TestARunIsJudgedAlikeInAnyCompany(t *testing.T) {
	c := scene{length: 3000, end: succeeded, each: func(s *second) {
		if s.all(reading{90 - 70*float64(min(s.t/1500, 1)*min(2200/(s.t+1), 1)), 550, 30 + float64(s.t)/200}); s.t%300 > 230 {
			s.oneIdles(1)
		}
		s.step = int64(1 + s.t)
	}}
	var reports []string
	for _, c.among = range []int{1, 512} {
		r := c.report()
		text, err := json.Marshal(r)
		logtest.Must(t, err)
		reports = append(reports, string(text))
		logtest.Equal(t, "findings", kinds(r), "stall[0 1 2 3] memory_growth[0 1 2 3]")
	}
	logtest.Equal(t, "among 512", reports[1], reports[0])
}
