//go:build linux && cgo

package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gpuboard/gpuboard/internal/frame"
	"github.com/gpuboard/gpuboard/internal/logdir"
	"github.com/gpuboard/gpuboard/internal/recording"
	"github.com/gpuboard/gpuboard/internal/testutil/logtest"
	"github.com/gpuboard/gpuboard/metric"
	"github.com/gpuboard/gpuboard/tfevents"
)

// A training is a made-up job on one GPU for each node. After its start-up,
// each step computes for 0.5 s and waits for its data.
type training struct {
	loading  float64 // seconds for a step
	compile  float64 // seconds between step 0 and the training
	startUp  int     // seconds
	nodes    int
	model    string
	seconds  int
	hour     int // at which it starts
	exitCode int
	noSteps  bool
	inEpochs bool
	isCutOff bool
	noWork   bool
}

func (m *machine) train(dir string, tr training) {
	const computing = 0.5
	startUp := cmp.Or(tr.startUp, 20)
	began := time.Date(2025, 3, 1, tr.hour, 0, 0, 0, time.UTC)
	at := func(seconds float64) time.Time { return began.Add(time.Duration(seconds * float64(time.Second))) }
	trainer, err := tfevents.Create(m.Path(dir))
	must(m, err)
	for node := range cmp.Or(tr.nodes, 1) {
		name := fmt.Sprint("node", node)
		file, axis := logdir.NewWriter(logdir.Options{LogDir: m.Path(dir), Name: name}), frame.NewAxis()
		must(m, file.Open())
		rec := recording.New(logdir.RunName(file.Dir()), frame.Start{Interval: time.Second, Job: "the job", Name: name}, axis)
		rec.SetTrainer(frame.Trainer{Source: frame.FromEvents, Name: dir})
		if tr.inEpochs {
			rec.SetTrainer(frame.Trainer{Source: frame.FromEpochs})
		}
		step, next := int64(0), float64(startUp)
		for second := range cmp.Or(tr.seconds, 400) {
			load, place := 0.0, frame.Place{Phase: frame.PhaseImport, Call: frame.Call{File: "train.py", Line: 1, Function: "<module>"}}
			if second > startUp && !tr.noWork {
				load = math.Round(100 * computing / (computing + tr.loading))
				place = frame.Place{Phase: frame.PhaseData, Call: frame.Call{File: "train.py", Line: 61, Function: "main"}}
			}
			d := logtest.GPU(0, map[metric.Name]float64{metric.Load: load, metric.PowerW: 100 + 4*load, metric.MemoryUsedGiB: 30, metric.MemoryTotalGiB: 80})
			d.Name, d.UUID, d.UsedByJob = cmp.Or(tr.model, "H100"), name, true
			sightings := []frame.Sighting{{Place: place, Count: 1, Moved: true}}
			if load > 0 { // the host waits for the GPU while that computes
				waits := frame.Place{Wait: frame.ForGPU, Call: frame.Call{File: "train.py", Line: 70, Function: "main"}}
				sightings = []frame.Sighting{{Place: place, Count: 100 - int(load), Moved: true}, {Place: waits, Count: int(load), Moved: true}}
			}
			rec.Observe(frame.Signs{Sightings: slices.DeleteFunc(sightings, func(s frame.Sighting) bool { return s.Count == 0 })})
			must(m, file.Write(rec.Sample(&metric.Snapshot{Time: at(float64(second)), Detail: second%10 == 0, Source: "nvml", Devices: []metric.Device{d}})))
			for ; next <= float64(second) && node == 0 && !tr.noSteps; step, next = step+1, next+computing+tr.loading {
				axis.Mark(at(next), step)
				must(m, trainer.Write(tfevents.Event{WallTime: at(next), Step: step, Scalars: []tfevents.Scalar{{Tag: "loss", Value: 1000 / float64(step+1)}}}))
				if step == 0 {
					next += tr.compile
				}
			}
		}
		if !tr.isCutOff {
			must(m, file.Write(rec.End(frame.Outcome{Exited: true, ExitCode: tr.exitCode})))
		}
		must(m, file.Close())
	}
	must(m, trainer.Close())
}

// ends runs gpuboard, which must end with the status.
func (m *machine) ends(status int, line string, args ...string) *process {
	m.Helper()
	p := m.command(line, args...).start()
	p.exits(status)
	return p
}

func (p *process) printed(texts ...string) {
	p.m.Helper()
	for _, text := range texts {
		if !strings.Contains(p.stdout.String(), text) {
			p.m.Errorf("the output lacks %q:\n%s", text, &p.stdout)
		}
	}
}

// compared returns a key of each job, rounded if it is a number.
func (m *machine) compared(args, key string) string {
	m.Helper()
	var c struct{ Jobs []map[string]any }
	must(m, json.Unmarshal([]byte(m.ends(0, "compare --json "+args).stdout.String()), &c))
	var values []string
	for _, job := range c.Jobs {
		if number, ok := job[key].(float64); ok {
			job[key] = math.Round(number) + 0
		}
		values = append(values, fmt.Sprint(job[key]))
	}
	return strings.Join(values, " ")
}

func TestAComparison(t *testing.T) {
	m := newMachine(t)
	m.train("before", training{loading: 0.3})
	m.train("again", training{loading: 0.3, compile: 30})
	m.train("after", training{loading: 0.02})
	logtest.Golden(t, "testdata/compare.txt", m.ends(0, "compare before again after --tag loss").stdout.String())
	for key, want := range map[string]string{
		"name": "before again after", "verdict": "same same faster", "change_percent": "0 0 -35", "joules_per_step": "282 282 252",
		"startup_seconds": "20 51 20", "working_percent": "60 60 91", "memory_peak_gib": "30 30 30",
	} {
		logtest.Equal(t, key, m.compared("before again after", key), want)
	}
	m.ends(0, "compare after before").printed("before is slower, and takes 1.54 times as long as after: 0.800 s a step against 0.520 s.")
	m.ends(0, "compare before again again again again after").printed("\nafter ")
	m.ends(1, "compare before after --tag los").said(1, `include ["loss"]`)
}

func TestStepSizes(t *testing.T) {
	m := newMachine(t)
	m.train("small", training{})
	m.train("large", training{loading: 0.25})
	logtest.Equal(t, "changes", m.compared("small large", "change_percent"), "0 50")
	logtest.Equal(t, "changes for an item", m.compared("small large --step-size 32,64", "change_percent"), "0 -25")
	m.ends(0, "compare small large --step-size 32,64 --tag loss").printed("at step 758", "at step 379")
	for _, bad := range []string{"32", "32,0", "32,nan", "32,", "1,2,3"} {
		m.ends(2, "compare small large --step-size", bad)
	}
}

func TestUnlikeJobs(t *testing.T) {
	m := newMachine(t)
	m.train("one", training{})
	m.train("two", training{nodes: 2})
	m.train("other", training{model: "A100", exitCode: 1})
	m.train("requeued", training{exitCode: 1})
	m.train("requeued", training{hour: 1})
	m.train("reused", training{loading: 0.5})
	m.train("reused", training{hour: 1})
	logtest.Equal(t, "joules", m.compared("one two requeued", "joules_per_step"), "250 500 250")
	logtest.Equal(t, "verdicts", m.compared("one two requeued reused", "verdict"), "same same same same")
	logtest.Equal(t, "steps", m.compared("one requeued reused", "steps"), "758 1516 758")
	m.ends(0, "compare one two other requeued reused").printed(
		"one had 1 × H100, and two had 2 × H100", "and other had 1 × A100", "other failed", "requeued was started 2 times", "reused holds 2 jobs")
	m.ends(0, "compare one two --json").said(1, "warning: the GPUs differ")
}

func TestAComparisonWithoutSteps(t *testing.T) {
	m := newMachine(t)
	m.train("a", training{loading: 0.5, noSteps: true})
	m.train("b", training{seconds: 200})
	m.ends(0, "compare a b").printed(
		"Cannot tell whether b is faster: a has no steps. Its whole run took 3m19s against 6m39s", "90% of their time against 47%", "--same-work", "GPUs: gaps")
	logtest.Equal(t, "verdicts", m.compared("a b", "verdict"), "unknown unknown")
	logtest.Equal(t, "changes", m.compared("a b", "change_percent"), "<nil> <nil>")
	m.ends(3, "compare a b --fail-slower 50").said(1, "could not be judged: a has no steps")
}

func TestTheSameWork(t *testing.T) {
	m := newMachine(t)
	m.train("slow", training{loading: 1.65, seconds: 881, noSteps: true})
	m.train("fast", training{seconds: 221, noSteps: true})
	m.train("crashed", training{seconds: 100, noSteps: true, exitCode: 1})
	m.train("idle", training{seconds: 111, noSteps: true, noWork: true})
	m.ends(0, "compare slow fast --same-work --fail-slower 0").printed(
		"fast is 4.3 times as fast as slow: 3m20s of training against 14m20s. Gaps between kernels went from 11m02s to 0 s")
	logtest.Equal(t, "verdicts", m.compared("slow slow fast crashed --same-work", "verdict"), "same same faster unknown")
	m.ends(0, "compare crashed fast --same-work").printed("Cannot tell whether fast is faster: crashed has not done all its work.")
	m.ends(0, "compare fast idle --same-work").printed("idle is 2.0 times as fast as fast: 1m50s in all against 3m40s.")
	m.train("late", training{seconds: 300, noSteps: true, startUp: 200})
	m.ends(0, "compare fast late --same-work").printed("late is 2.0 times as fast", "the whole runs say otherwise: fast took 3m40s and late took 4m59s")
	m.ends(3, "compare fast slow --same-work --fail-slower 100").said(1, "takes 4.3 times as long")
	m.ends(2, "compare slow fast --same-work --step-size 1,2")
}

func TestFewerAndSlowerStepsPointToTheSameWork(t *testing.T) {
	m := newMachine(t)
	m.train("small", training{})
	m.train("large", training{loading: 0.25, seconds: 305})
	m.ends(0, "compare small large").printed("large is slower", "small took 758 steps and large took 378;", "give --same-work")
	m.ends(0, "compare small large --same-work").printed("large is 1.33 times as fast")
}

func TestEpochsCompareOnlyWithEpochs(t *testing.T) {
	m := newMachine(t)
	m.train("before", training{loading: 59.5, inEpochs: true})
	m.train("after", training{loading: 19.5, inEpochs: true})
	m.train("steps", training{})
	m.ends(0, "compare before after").printed("after is 3.0 times as fast as before: 20.0 s an epoch against 60.0 s.")
	m.ends(0, "compare before steps").printed("before counts epochs, and steps counts steps")
}

func TestAJobThatDidNotFinishIsNamedFirst(t *testing.T) {
	m := newMachine(t)
	m.train("good", training{})
	for dir, c := range map[string]struct {
		training
		ending string
	}{
		"crashed": {training{loading: 0.5, exitCode: 1}, "crashed failed with status 1"},
		"lost":    {training{loading: 0.5, isCutOff: true}, "lost was cut off"},
	} {
		m.train(dir, c.training)
		for _, form := range []string{"", "--markdown"} {
			if out := m.ends(0, "compare "+form, dir, "good").stdout.String(); !strings.HasPrefix(out, "The baseline "+c.ending) {
				t.Errorf("it does not begin with the baseline's end:\n%s", out)
			}
		}
		m.ends(0, "compare --json", dir, "good").printed(`"The baseline `+c.ending, "2.0 times as fast")
		m.ends(3, "compare --fail-slower 500 good", dir).said(1, "is not passed: "+c.ending)
		m.ends(3, "compare --fail-slower 500", dir, "good").said(1, "could not be judged: the baseline "+c.ending)
	}
}

func TestNamesStayTextInMarkdown(t *testing.T) {
	m := newMachine(t)
	m.train("a", training{})
	m.train("# [b](c)|<i>~", training{model: "`x`"})
	out := m.ends(0, "compare --markdown a", "# [b](c)|<i>~").stdout.String()
	if strings.ContainsAny(out, "[<`~") || strings.Contains(out, "\n#") || !strings.HasPrefix(out, "| job | a | ") {
		t.Errorf("the names are not text:\n%s", out)
	}
}

func TestGates(t *testing.T) {
	m := newMachine(t)
	m.train("good", training{loading: 0.02})
	m.train("starved", training{loading: 1.5})
	m.train("short", training{seconds: 40})
	m.train("failed", training{seconds: 40, exitCode: 1})
	m.train("stepless", training{noSteps: true})
	for line, reason := range map[string]string{
		"compare starved good --fail-slower 0":        "",
		"compare good good --fail-slower 0":           "",
		"compare good starved --fail-slower 300%":     "",
		"compare good good starved --fail-slower 5":   "--fail-slower 5 is not passed: starved is slower, and takes 3.8 times as long as good",
		"report good --fail-on any --min-working 90":  "",
		"report good --min-working 95 --json":         "--min-working 95 is not passed: the GPUs worked for 91.",
		"report starved --fail-on hung,stall":         "",
		"report starved --fail-on hung,starved":       "--fail-on hung,starved is not passed: the report has starved",
		"report starved --fail-on any --markdown":     "is not passed",
		"report short --fail-on any":                  "could not be judged: the run is too short",
		"report short --min-working 0":                "could not be judged",
		"report short --fail-on job_failed,gpu_fault": "",
		"report failed --min-working 0":               "--min-working 0 is not passed: the job failed",
		"report failed --fail-on job_failed":          "is not passed",
		"report stepless --fail-on slowdown":          "could not be judged: the recording has no steps",
	} {
		if reason == "" {
			m.ends(0, line).printed("working")
		} else {
			p := m.ends(3, line)
			p.said(1, reason)
			p.printed("working")
		}
	}
	for _, line := range []string{
		"report good --fail-on stalls", "report good --fail-on=", "report good --min-working 101", "report good --min-working nan",
		"report good --json --markdown", "compare good good --fail-slower -1", "compare good",
	} {
		m.ends(2, line)
	}
}
