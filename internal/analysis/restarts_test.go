package analysis_test

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/gpuboard/gpuboard/internal/analysis"
	"github.com/gpuboard/gpuboard/internal/frame"
	"github.com/gpuboard/gpuboard/internal/gpu"
	"github.com/gpuboard/gpuboard/internal/testutil/logtest"
	"github.com/gpuboard/gpuboard/metric"
)

// An attempt is one node of one start. It has two GPUs, starts up for 30 s, and then takes a step each second.
type attempt struct {
	node     string
	at       int   // seconds after the job began
	from, to int64 // it does the steps after one, up to the other
	logs     func(step int64) (label int64, isLogged bool)
	loss     func(step int64) float64
	trainer  frame.Trainer
	load     float64
	slowFrom int64          // the steps after this one take two seconds
	saves    bool           // a checkpoint of 8 s, after each 50 steps
	end      *frame.Outcome // by default, it fails
}

func (a attempt) run() *analysis.Run {
	name, axis := cmp.Or(a.node, "node"), frame.NewAxis()
	builder := frame.NewBuilder(frame.Start{Interval: time.Second, Job: "test", Name: name}, axis)
	run, now := analysis.NewRun(fmt.Sprint("gpu/", name, a.at), 1), time.Unix(1.7e9+int64(a.at), 0)
	a.trainer.Source = cmp.Or(a.trainer.Source, frame.FromEvents)
	sample := func(load float64, phase string) {
		s := &metric.Snapshot{Time: now}
		for i := range 2 {
			d := logtest.GPU(i, map[metric.Name]float64{metric.Load: load, metric.PowerW: 100 + 5*load, metric.MemoryUsedGiB: 40, metric.MemoryTotalGiB: 80})
			d.UsedByJob = true
			gpu.Complete(&d)
			s.Devices = append(s.Devices, d)
		}
		f := builder.Sample(s)
		f.Trainer, f.Signs.Sightings = &a.trainer, []frame.Sighting{{Place: frame.Place{Phase: phase}, Count: 1}}
		run.Add(f)
		builder.Finish(f, load)
		now = now.Add(time.Second)
	}
	for i := range 31 {
		if i == 10 && a.trainer.IsBar() {
			axis.Mark(now, 0)
		}
		sample(0, frame.PhaseCheckpoint)
	}
	for step := a.from + 1; step <= a.to; step++ {
		label, isLogged := step, true
		if a.logs != nil {
			label, isLogged = a.logs(step)
		}
		if isLogged && a.loss != nil {
			axis.SetLoss(a.loss(step))
		}
		if isLogged {
			axis.Mark(now, label)
		}
		sample(cmp.Or(a.load, 100), frame.PhaseOther)
		if a.slowFrom > 0 && step > a.slowFrom {
			sample(100, frame.PhaseOther)
		}
		for i := 0; a.saves && step%50 == 0 && step < a.to && i < 8; i++ {
			sample(0, frame.PhaseCheckpoint)
		}
	}
	run.Add(builder.End(*cmp.Or(a.end, &frame.Outcome{Exited: true, ExitCode: 1})))
	return run
}

var succeeds = &frame.Outcome{Exited: true}

func jobOf(t *testing.T, attempts ...attempt) analysis.Job {
	t.Helper()
	var runs []*analysis.Run
	for _, a := range attempts {
		runs = append(runs, a.run())
	}
	jobs := analysis.New(runs...).Jobs
	if len(jobs) != 1 {
		t.Fatalf("there are %d jobs", len(jobs))
	}
	return jobs[0]
}

func findingOf(j analysis.Job, kind string) *analysis.Finding {
	if i := slices.IndexFunc(j.Findings, func(f analysis.Finding) bool { return f.Kind == kind }); i >= 0 {
		return &j.Findings[i]
	}
	return nil
}

func TestAJobThatReached250AndResumedFrom150Redid100(t *testing.T) {
	for name, a := range map[string]attempt{
		"each step":          {},
		"counted from 0":     {logs: func(step int64) (int64, bool) { return step - 1, true }},
		"each tenth":         {logs: func(step int64) (int64, bool) { return step, step%10 == 0 }},
		"each 50th from 0":   {logs: func(step int64) (int64, bool) { return step - 1, step%50 == 1 || step == 250 }},
		"as Lightning logs":  {logs: func(step int64) (int64, bool) { return step - 1, step%50 == 0 }},
		"a bar that leaps":   {trainer: frame.Trainer{Source: frame.FromTqdm}},
		"with much idleness": {load: 30},
	} {
		t.Run(name, func(t *testing.T) {
			first, second := a, a
			first.to, second.at, second.from, second.to, second.end = 250, 400, 150, 400, succeeds
			j := jobOf(t, first, second)
			if r := j.Restarts; r.RedoneSteps == nil || *r.RedoneSteps != 100 || r.DownSeconds != 120 {
				t.Fatalf("the restarts are %+v, with %d steps", r, *cmp.Or(r.RedoneSteps, new(int64)))
			}
			near(t, "the GPU time", float64(j.Restarts.RedoneGPUSeconds), 200, 4)
			// The gaps of a starved job are charged to that finding.
			near(t, "the cost", float64(findingOf(j, analysis.Restarted).LostSeconds), 2*cmp.Or(a.load, 100), 4)
		})
	}
}

func TestWhichStepsWereRedone(t *testing.T) {
	perEpoch := frame.Trainer{Source: frame.FromTqdm, PerEpoch: true}
	for name, c := range map[string]struct {
		attempts  []attempt
		redone    int64 // -1 for unknown
		isFinding bool
	}{
		"a clean resume":         {[]attempt{{to: 250}, {at: 400, from: 250, to: 400}}, 0, false},
		"under a hundredth":      {[]attempt{{to: 250}, {at: 400, from: 246, to: 400}}, 4, false},
		"over a hundredth":       {[]attempt{{to: 250}, {at: 400, from: 244, to: 400}}, 6, true},
		"from scratch":           {[]attempt{{to: 250}, {at: 400, to: 400}}, 250, true},
		"twice from one save":    {[]attempt{{to: 250}, {at: 400, from: 150, to: 200}, {at: 600, from: 150, to: 300}}, 150, true},
		"a start without steps":  {[]attempt{{to: 250}, {at: 300}, {at: 400, from: 150, to: 300}}, 100, true},
		"counted within epochs":  {[]attempt{{to: 250, trainer: perEpoch}, {at: 400, to: 400, trainer: perEpoch}}, -1, false},
		"counted in other units": {[]attempt{{to: 250}, {at: 400, to: 100, trainer: frame.Trainer{Source: frame.FromEpochs}}}, -1, false},
	} {
		j := jobOf(t, c.attempts...)
		if got := *cmp.Or(j.Restarts.RedoneSteps, new(int64(-1))); got != c.redone || (findingOf(j, analysis.Restarted) != nil) != c.isFinding {
			t.Errorf("%s: %d steps were redone, and the findings are %v", name, got, j.Findings)
		}
	}
	if r := jobOf(t, attempt{to: 100}).Restarts; r != nil {
		t.Errorf("one start has the restarts %+v", r)
	}
}

func TestSlowStepsThatWereRedoneAreChargedOnce(t *testing.T) {
	j := jobOf(t, attempt{to: 600}, attempt{at: 700, from: 300, to: 600, slowFrom: 450, end: succeeds})
	slow, redone := findingOf(j, analysis.Slowdown).LostSeconds, findingOf(j, analysis.Restarted).LostSeconds
	near(t, "the slow steps", float64(slow), 2*150, 30)
	near(t, "both", float64(slow+redone), 2*450, 6)
}

func TestEveryNodeRedoesTheSteps(t *testing.T) {
	silent := func(int64) (int64, bool) { return 0, false }
	j := jobOf(t, attempt{to: 250}, attempt{node: "peer", to: 250, logs: silent},
		attempt{at: 400, from: 150, to: 400}, attempt{node: "peer", at: 400, from: 150, to: 400, logs: silent})
	near(t, "the GPU time", float64(j.Restarts.RedoneGPUSeconds), 400, 8)
	near(t, "the cost", float64(findingOf(j, analysis.Restarted).LostSeconds), 400, 8)
}

func TestACheckpointIntervalTakesACostAndAFailure(t *testing.T) {
	timedOut := &frame.Outcome{Signal: "SIGTERM", Failure: &frame.Failure{Cause: frame.CauseScheduler, Reason: frame.ReasonTimeLimit}}
	for name, c := range map[string]struct {
		saves bool
		end   *frame.Outcome
		want  float64
	}{
		"both":         {true, nil, math.Sqrt(2 * 8 * 624)},
		"no cost":      {false, nil, 0},
		"a time limit": {true, timedOut, 0},
	} {
		j := jobOf(t, attempt{to: 250, saves: c.saves, end: c.end}, attempt{at: 400, from: 150, to: 400, saves: c.saves, end: succeeds})
		near(t, name, findingOf(j, analysis.Restarted).Evidence.(analysis.RedoneWork).Advice.IntervalSeconds, c.want, 0.5)
	}
}
