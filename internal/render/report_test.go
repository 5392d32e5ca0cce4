package render_test

import (
	"fmt"
	"maps"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/gpuboard/gpuboard/internal/analysis"
	"github.com/gpuboard/gpuboard/internal/frame"
	"github.com/gpuboard/gpuboard/internal/plain"
	"github.com/gpuboard/gpuboard/internal/render"
	"github.com/gpuboard/gpuboard/internal/testutil/logtest"
	"github.com/gpuboard/gpuboard/metric"
)

// A plainRun is 200 s on two GPUs, whose load and temperature are steady.
type plainRun struct {
	name    string
	delay   time.Duration
	undated bool
	load    float64 // or NaN
	celsius float64
	more    map[metric.Name]float64
	end     frame.Outcome
}

func (p plainRun) record() *analysis.Run {
	machine, _, _ := strings.Cut(p.name[strings.LastIndex(p.name, "/")+1:], ".")
	run := analysis.NewRun(p.name, 1)
	builder := frame.NewBuilder(frame.Start{Name: machine, Job: "a command", Interval: time.Second, Undated: p.undated}, frame.NewAxis())
	values := map[metric.Name]float64{metric.TemperatureC: max(p.celsius, 60), metric.PowerW: 400}
	if !math.IsNaN(p.load) {
		values[metric.Load] = p.load
	}
	maps.Copy(values, p.more)
	for second := range 201 {
		at := time.Unix(1.7e9+int64(second), 0).UTC().Add(p.delay)
		f := builder.Sample(&metric.Snapshot{Time: at, Detail: true, Devices: []metric.Device{logtest.GPU(0, values), logtest.GPU(1, values)}})
		run.Add(f)
		builder.Finish(f, math.NaN())
	}
	run.Add(&frame.Frame{End: &p.end})
	return run
}

func textOf(style render.Style, runs ...plainRun) string {
	var recorded []*analysis.Run
	for _, run := range runs {
		recorded = append(recorded, run.record())
	}
	return render.Text(analysis.New(recorded...), style)
}

func hasInOrder(t *testing.T, text string, parts ...string) {
	t.Helper()
	rest := text
	for _, part := range parts {
		_, after, ok := strings.Cut(rest, part)
		if !ok {
			t.Fatalf("%q is missing or out of order:\n%s", part, text)
		}
		rest = after
	}
}

func lacks(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Errorf("%q is in:\n%s", part, text)
		}
	}
}

func TestTheFirstScreenHasTheAnswer(t *testing.T) {
	lines := strings.SplitAfter(render.Text(demoReport(t), render.Style{Width: 80}), "\n")
	hasInOrder(t, strings.Join(lines[:24], ""), "Finished with status 0", "working", "1. pauses", "train.py:88", "Save less often", "2. stall", "3. memory_growth", ".detach()")
}

func TestAHealthyEndIsThreeLines(t *testing.T) {
	text := textOf(render.Style{Brief: true}, plainRun{name: "gpu/a", load: 95, end: frame.Outcome{Exited: true}})
	hasInOrder(t, text, "Finished with status 0 after 3m20s. 95% of 7 GPU-minutes was work.\n", "Run gpu/a on 2 GPUs", "\nWorking 95%, gaps 5%. No findings.\n")
	logtest.Equal(t, "lines", strings.Count(text, "\n"), 3)
}

func TestAFailureLeadsAndIsSaidOnce(t *testing.T) {
	failure := &frame.Failure{Cause: frame.CauseSharedMemory, File: "train.py", Line: 9}
	text := textOf(render.Style{}, plainRun{name: "gpu/a", load: 95, end: frame.Outcome{Exited: true, ExitCode: 1, Failure: failure}})
	first, rest, _ := strings.Cut(text, "\n")
	hasInOrder(t, first, "Failed with status 1 after 3m20s: out of shared memory, at train.py:9.")
	hasInOrder(t, rest, "1. job_failed", "--shm-size")
	lacks(t, rest, "train.py:9")
}

func TestALogWithoutDatesHasNoClock(t *testing.T) {
	text := textOf(render.Style{}, plainRun{name: "gpu/a", undated: true, load: 30})
	hasInOrder(t, text, "without dates", "1. starved", "from 0s in")
	lacks(t, text, "2023", ":13:")
}

func TestWithoutLoadThereIsNoBudget(t *testing.T) {
	text := textOf(render.Style{}, plainRun{name: "gpu/a", load: math.NaN()})
	hasInOrder(t, text, "gave no load readings", "top temp")
	lacks(t, text, "working", "idle", " - ")
}

func TestAResumedJobListsEachGPUOnce(t *testing.T) {
	text := textOf(render.Style{}, plainRun{name: "gpu/a", load: 95, end: frame.Outcome{Signal: "SIGTERM"}},
		plainRun{name: "gpu/a.2", delay: 24 * time.Hour, load: 85, end: frame.Outcome{Exited: true}})
	hasInOrder(t, text, "after 6m40s", "started 2 times on 2 GPUs", "|start 1", "|start 2", "\n0    90%      90%", "\n1    90%      90%")
	logtest.Equal(t, "rows", []int{strings.Count(text, "\nGPU 0 "), strings.Count(text, "\n0 ")}, []int{1, 1})
}

func TestAHotNodeHasItsRowAndItsReason(t *testing.T) {
	var nodes []plainRun
	for i := range 20 {
		nodes = append(nodes, plainRun{name: fmt.Sprint("gpu/node", i), load: 95})
	}
	nodes[7].celsius = 88
	hasInOrder(t, textOf(render.Style{}, nodes...), "\nnode7 ", "^ 88 °C against 60\n38 other GPUs ", "top temp\nnode7 ", "88 °C\n38 other GPUs ")
}

func TestAmongManyJobsOnlyAFailureWithACauseIsListed(t *testing.T) {
	failed := frame.Outcome{Exited: true, ExitCode: 1}
	explained := frame.Outcome{Exited: true, ExitCode: 1, Failure: &frame.Failure{Cause: frame.CauseDiskFull}}
	text := textOf(render.Style{}, plainRun{name: "a/gpu/n", load: 95, end: failed}, plainRun{name: "b/gpu/n", load: 95, end: failed},
		plainRun{name: "c/gpu/n", load: 95, end: explained}, plainRun{name: "d/gpu/n", load: 30})
	hasInOrder(t, text, "4 jobs", "1. job_failed in c/gpu/n", "a full disk", "2. starved in d/gpu/n")
}

func TestEachJobsFindingsStandWithIt(t *testing.T) {
	text := textOf(render.Style{}, plainRun{name: "good/gpu/a", load: 95}, plainRun{name: "slow/gpu/a", load: 30})
	hasInOrder(t, text, "2 jobs", "Run slow/gpu/a", "1. starved", "Run good/gpu/a", "No findings")
}

func TestNamesInWideCharactersKeepTheColumnsAndTheWidth(t *testing.T) {
	runs := []plainRun{{name: "模型/gpu/甲", load: 30}, {name: "模型/gpu/node", load: 30}, {name: "abcd/gpu/n", load: 95}}
	hasInOrder(t, textOf(render.Style{}, runs...), "\njob   date", "\n模型  2023", "\nabcd  2023", "\n甲 GPU 0   .", "\nnode GPU 0 .")
	for line := range strings.Lines(textOf(render.Style{Width: 40}, plainRun{name: "gpu/" + strings.Repeat("模", 30), load: 30})) {
		if plain.Width(strings.TrimSuffix(line, "\n")) > 40 {
			t.Errorf("%q is too wide", line)
		}
	}
}
