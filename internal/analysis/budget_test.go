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

func (s *second) in(from, to int) bool { return s.t > from && s.t <= to }

func TestEveryPart(t *testing.T) {
	p := scene{length: 600, each: func(s *second) {
		switch {
		case s.t <= 50, s.t > 580, s.in(300, 305):
			s.all(idles)
		case s.in(100, 130):
			s.oneIdles(0)
		}
		s.gpus[3], s.skipped = empty, s.in(400, 459)
	}}.play()
	r := analysis.New(p.Run)
	const hole = 59
	const trained = 600 - 50 - 20 - 5 - 30 - hole
	const unusedStartup = 50 * (600.0 - hole) / 600 // a hole is spread over the idleness around it
	hasBudget(t, r, budget.Budget{3 * trained * 0.9, 3 * (trained*0.1 + 5), 2 * 30, 30, 3*50 + unusedStartup, 3 * 20, 600 - hole - unusedStartup, 4 * hole})
	logtest.Equal(t, "working percent before and in the wait", []float64{p.working[99], p.working[110]}, []float64{67.5, 0})

	var stored map[string]float64
	text, err := json.Marshal(r.Budget)
	logtest.Must(t, err)
	logtest.Must(t, json.Unmarshal(text, &stored))
	logtest.Equal(t, "in JSON", []float64{stored["gpu_seconds"], stored["waiting"], float64(len(stored))}, []float64{2400, 60, 9})

	var drawn budget.Budget
	for _, row := range r.Runs[0].Timeline.Rows {
		for _, cell := range row.Parts.Cells {
			for part, seconds := range cell {
				drawn[part] += float64(seconds)
			}
		}
	}
	hasBudget(t, r, drawn)
}

func TestWhatIsWaiting(t *testing.T) {
	pause := func(r reading, more func(*second)) func(*second) {
		return func(s *second) {
			if s.in(100, 160) {
				s.all(r)
				more(s)
			}
		}
	}
	nothing := func(*second) {}
	for name, tt := range map[string]struct {
		scene
		seconds float64
	}{
		"all spin, for another node":           {scene{each: pause(spins, nothing)}, 240},
		"two seconds":                          {scene{each: func(s *second) { when(s.in(100, 102), &s.gpus[0], spins) }}, 0},
		"half the working power":               {scene{each: pause(reading{100, 275, 40}, nothing)}, 0},
		"power that moves":                     {scene{each: pause(spins, func(s *second) { s.all(reading{100, 150 + float64(s.t*7%5*10), 40}) })}, 0},
		"one odd reading in a long wait":       {scene{each: pause(spins, func(s *second) { when(s.t == 150, &s.gpus[0].watts, 170) })}, 240},
		"a power cap, until its counter tells": {scene{each: pause(spins, func(s *second) { s.values[metric.PowerCapped] = 1 })}, 4 * 9},
		"no power readings":                    {scene{each: func(s *second) { s.all(reading{100, math.NaN(), 40}); when(s.in(100, 160), &s.gpus[0].load, 0) }}, 0},
		"a starved job's peers":                {scene{each: func(s *second) { s.all(reading{40, 300, 40}); pause(spins, nothing)(s) }}, 240},
		"rank 0 validates alone":               {scene{each: pause(idles, func(s *second) { s.gpus[0] = reading{100, 500, 40} })}, 0},
		"an idle peer, and no known level":     {scene{each: func(s *second) { s.oneIdles(2) }}, 900},
		"an idle GPU of another job":           {scene{noJob: true, each: func(s *second) { s.all(spins); s.gpus[2] = reading{0, 130, 2} }}, 0},
		"dies that share a power sensor": {scene{each: func(s *second) { s.oneIdles(1); s.gpus[1].watts, s.gpus[2], s.gpus[3] = math.NaN(), empty, empty }, device: func(d *metric.Device) {
			when(d.Index < 2, &d.Board, "a")
			when(d.Index < 2, &d.InstanceID, "die")
		}}, 0},
		"while steps keep their pace": {scene{each: func(s *second) { s.step = int64(s.t); pause(spins, nothing)(s) }}, 240},
		"a save after every step": {scene{each: func(s *second) {
			if s.step = int64(1 + s.t/20); s.t%20 >= 5 {
				s.oneIdles(0)
			}
		}}, 3 * 15 * 15},
	} {
		tt.length = 300
		near(t, name, tt.report().Budget[budget.Waiting], tt.seconds, tt.seconds/50)
	}
}

func TestSMsTellWithoutPower(t *testing.T) {
	r := scene{length: 400, each: func(s *second) {
		s.all(reading{100, math.NaN(), 40})
		s.values[metric.SMActivePercent], s.values[metric.TensorActivePercent] = 80, 50
		if s.in(100, 200) {
			s.values[metric.SMActivePercent], s.values[metric.TensorActivePercent] = 6, 0
		}
	}}.report()
	near(t, "waiting", r.Budget[budget.Waiting], 400, 8)
	logtest.Equal(t, "load only", r.Runs[0].LoadOnly, false)
}

// The first release stored each GPU's power as a mean over ten samples, and only their sum for each.
func TestOldRecordingsShowWaiting(t *testing.T) {
	forget := func(f *frame.Frame) {
		for i := range f.GPUs {
			f.GPUs[i].PowerW = math.NaN()
		}
	}
	saves := scene{length: 600, edit: forget, each: func(s *second) {
		if s.t%100 > 75 {
			s.oneIdles(0)
		}
	}}
	near(t, "waiting", saves.report().Budget[budget.Waiting], 3*24*6, 40)
	alone := scene{length: 600, edit: forget, each: func(s *second) {
		if s.t%100 > 75 {
			s.all(idles)
			s.gpus[0] = reading{100, 500, 40}
		}
	}}
	near(t, "waiting of a rank that works alone", alone.report().Budget[budget.Waiting], 0, 0)
}

// Where the sum of an old recording's power has left that of the GPUs' means, those are stale.
func TestStaleMeansOfPowerAreNotUsed(t *testing.T) {
	for share, want := range map[float64]bool{1.027: true, 1.033: false} {
		r := scene{length: 300, each: func(s *second) { s.oneIdles(0) }, edit: func(f *frame.Frame) {
			for i := range f.GPUs {
				f.GPUs[i].PowerW = math.NaN()
			}
			f.Node = frame.Points{{Name: metric.PowerW, Value: share * f.Node.Get(metric.PowerW)}}
		}}.report()
		logtest.Equal(t, fmt.Sprint("waiting at ", share), r.Budget[budget.Waiting] > 0, want)
	}
}

func TestLoadThatSticks(t *testing.T) {
	c := scene{length: 300, device: func(d *metric.Device) { d.LoadSticks = true }, each: func(s *second) {
		s.values[metric.PowerLimitW] = 700
		if s.t <= 100 {
			s.all(reading{100, 90, 40})
		}
	}}
	near(t, "start-up", c.report().Budget[budget.Startup], 400, 0)
	logtest.Equal(t, "it is said to", c.report().Runs[0].LoadSticks, true)
}

func TestJobsInARow(t *testing.T) {
	c := scene{length: 900, noJob: true, each: func(s *second) {
		switch {
		case s.in(200, 400), s.t > 800:
			s.all(reading{float64(s.t % 23), 70, 0.3}) // a desktop
		case s.in(400, 450):
			s.all(idles)
		}
	}}
	hasBudget(t, c.report(), budget.Budget{budget.Working: 4 * 550 * 0.9, budget.Gaps: 4 * 55, budget.Unused: 4 * 250, budget.Tail: 4 * 100})
	logtest.Equal(t, "findings", kinds(c.report()), "")
}

func TestACrashAndRestartNamesEveryGPU(t *testing.T) {
	for name, noJob := range map[string]bool{"of a job": false, "of a machine": true} {
		r := scene{length: 900, noJob: noJob, each: func(s *second) {
			if s.in(300, 500) {
				s.all(empty)
				s.gpus[1] = idles
			}
		}}.report()
		logtest.Equal(t, name, kinds(r), "stall[0 1 2 3]")
		near(t, "its cost", float64(r.Findings[0].LostSeconds), 800, 0.01)
	}
}

func TestAnotherTenantsWorkIsNotTheJobsTraining(t *testing.T) {
	now := 0
	r := scene{length: 300, device: func(d *metric.Device) { d.UsedByJob = d.Index == 0 && now > 40 }, each: func(s *second) {
		now = s.t
		when(s.t <= 100, &s.gpus[0], empty)
		when(s.in(50, 53), &s.gpus[0], works)
	}}.report()
	hasBudget(t, r, budget.Budget{budget.Working: 180, budget.Gaps: 20, budget.Startup: 100})
}

func TestAFewPercentIsTrainingOnlyThroughout(t *testing.T) {
	light := reading{3, 135, 40}
	r := scene{length: 600, each: func(s *second) { s.all(light) }}.report()
	hasBudget(t, r, budget.Budget{budget.Working: 72, budget.Gaps: 2328})
	logtest.Equal(t, "findings", kinds(r), "starved[0 1 2 3]")

	r = scene{length: 600, each: func(s *second) {
		if s.t <= 400 {
			s.all(light)
		}
	}}.report()
	near(t, "start-up before real work", r.Budget[budget.Startup], 1600, 0.01)
}

func TestSecondsOfWorkOverMinutes(t *testing.T) {
	r := scene{length: 600, each: func(s *second) {
		for i := range s.gpus {
			s.gpus[i] = idles
			when(s.t%(40+20*(i%2)) == 5, &s.gpus[i], reading{30, 140, 40})
		}
	}}.report()
	logtest.Equal(t, "findings", kinds(r), "starved[0 1 2 3]")
	logtest.Equal(t, "too little work", r.Runs[0].TooLittleWork, false)
}

func TestStepsAndExpense(t *testing.T) {
	step := int64(100)
	run := scene{length: 1000, trainer: frame.FromEvents, end: &frame.Outcome{Exited: true}, each: func(s *second) {
		if s.t%100 > 80 {
			s.all(reading{0, 50, 40})
			return
		}
		s.all(reading{100, 500, 40})
		step += 4
		s.step = step
	}}.play().Run
	r := analysis.Options{Price: new(2.0), CO2: new(400.0)}.Report(run)
	s := r.Runs[0].Steps
	logtest.Equal(t, "steps", []any{s.First, s.Last, s.SecondsPerStep, s.Source, r.Runs[0].Trainer}, []any{int64(104), step, analysis.Number(0.25), "events", "version_0"})
	near(t, "the mean step", float64(s.MeanSecondsPerStep), 1000.0/3240, 1e-6)
	near(t, "joules a step", float64(s.JoulesPerStep), 4*(810*500+190*50)/3240.0, 0.01)
	near(t, "cost", float64(r.Cost), 2*4000/3600.0, 1e-6)
	near(t, "carbon", float64(r.CO2Kg), 0.4*4*(810*500+190*50)/3.6e6, 1e-6)
	says(t, r, "Finished with status 0", "Steps 104 to 3,344, from version_0: typically 0.250 s a step, 0.309 s on average, and 512 J",
		"Cost 2.22, of which 19% was lost; 0.184 kg of CO2, of which 2% was lost")
}

func TestBatchesThatAResumedLoopSkipsAreNoSteps(t *testing.T) {
	step := int64(0)
	r := scene{length: 300, trainer: frame.FromTqdm, each: func(s *second) {
		if s.all(reading{100, 500, 40}); s.t < 30 {
			s.all(reading{0, 50, 40})
		}
		if step += 4; s.t <= 30 {
			step += 996
		}
		s.step = step
	}}.report()
	s := r.Runs[0].Steps
	logtest.Equal(t, "steps", []any{s.Last-s.First < 4*300, s.SecondsPerStep, s.MeanSecondsPerStep}, []any{true, analysis.Number(0.25), analysis.Number(0.25)})
	logtest.Equal(t, "findings", kinds(r), "")
}

func TestSlowdown(t *testing.T) {
	for name, tt := range map[string]struct {
		slow func(t int) bool
		want string
	}{
		"to the end":       {func(t int) bool { return t > 600 }, "slowdown[0 1 2 3]"},
		"for a while":      {func(t int) bool { return t > 300 && t < 600 }, "slowdown[0 1 2 3]"},
		"a moment":         {func(t int) bool { return t > 600 && t < 660 }, ""},
		"a slow warm-up":   {func(t int) bool { return t < 300 }, ""},
		"turns of a cycle": {func(t int) bool { return t%70 < 35 }, ""},
	} {
		step := int64(1)
		r := scene{length: 1000, each: func(s *second) {
			if step += 10; tt.slow(s.t) {
				step -= 5
			}
			s.step = step
		}}.report()
		logtest.Equal(t, name, kinds(r), tt.want)
		if name == "to the end" {
			near(t, "its cost", float64(r.Findings[0].LostSeconds), 4*200, 10)
			logtest.Equal(t, "urgent", r.Findings[0].IsUrgent, true)
			says(t, r, "a step took 0.200 s, against 0.100 s")
		}
	}
}

func TestOutcomes(t *testing.T) {
	for _, tt := range []struct {
		end                  *frame.Outcome
		later                time.Duration
		state, kinds, saying string
	}{
		{nil, 30 * time.Second, "running", "", "Still running"},
		{nil, time.Hour, "cut_off", "", "Cut off"},
		{&frame.Outcome{}, 0, "finished", "", "No findings"},
		{&frame.Outcome{Exited: true, ExitCode: 3}, 0, "failed", "job_failed[0 1 2 3]", "Failed with status 3"},
		{&frame.Outcome{Signal: "SIGSEGV"}, 0, "killed", "job_failed[0 1 2 3]", "Killed by SIGSEGV"},
		{&frame.Outcome{Signal: "SIGKILL", OutOfMemory: true}, 0, "killed", "job_failed[0 1 2 3]", "Killed for host memory"},
		{&frame.Outcome{Exited: true, ExitCode: 137, OutOfMemory: true}, 0, "killed", "job_failed[0 1 2 3]", "Killed for host memory"},
		{&frame.Outcome{Exited: true, ExitCode: 1, OutOfMemory: true}, 0, "failed", "job_failed[0 1 2 3]", "a process in its cgroup was killed"},
		{&frame.Outcome{Signal: "SIGINT"}, 0, "killed", "", "Killed by SIGINT"},
	} {
		run := scene{length: 100, end: tt.end, each: func(*second) {}}.play().Run
		r := analysis.Options{Now: time.Unix(1.7e9+100, 0).Add(tt.later)}.Report(run)
		logtest.Equal(t, tt.saying, []string{r.Runs[0].Outcome.State, kinds(r)}, []string{tt.state, tt.kinds})
		says(t, r, tt.saying)
	}
}
