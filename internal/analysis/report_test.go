package analysis_test

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/gpuboard/gpuboard/internal/analysis"
	"github.com/gpuboard/gpuboard/internal/recording"
	"github.com/gpuboard/gpuboard/internal/render"
	"github.com/gpuboard/gpuboard/internal/testutil/logtest"
	"github.com/gpuboard/gpuboard/tfevents"
)

func write(t *testing.T, dir string, events func(func(tfevents.Event))) (path string) {
	w, err := tfevents.Create(dir)
	logtest.Must(t, err)
	events(func(e tfevents.Event) { logtest.Must(t, w.Write(e)) })
	logtest.Must(t, w.Close())
	return w.Name()
}

func load(t *testing.T, dir string) (r analysis.Report, warnings []error) {
	r, err := recording.Load(dir, func(err error) { warnings = append(warnings, err) }, nil)
	logtest.Must(t, err)
	return r, warnings
}

func TestSummary(t *testing.T) {
	dir := t.TempDir()
	write(t, dir, story{length: 101, gpu: 2, change: func(m *moment) {
		m.load = []float64{80, math.NaN()}[m.gpu]
		when(m.gpu == 0 && m.within(50, 60), &m.load, 0)
	}}.events)
	r, _ := load(t, dir)
	got, err := json.Marshal(r.Runs[0].GPUs)
	logtest.Must(t, err)
	const memory, heat = `"memory_peak_gib":40,"memory_peak_percent":50,"memory_headroom_gib":39.5,`, `"temperature_max_c":70}`
	logtest.Equal(t, "GPUs", string(got),
		`[{"index":0,"name":"Test GPU","uuid":"GPU-0","used_by_job":true,"samples":101,"load_mean":72.07921,"idle_seconds":10,`+memory+`"energy_wh":8.777778,`+heat+
			`,{"index":1,"name":"Test GPU","uuid":"GPU-1","used_by_job":true,"samples":101,`+memory+heat+"]")
}

// hyrax writes an Event for each scalar, among the trainer's own.
func TestHyrax(t *testing.T) {
	dir := t.TempDir()
	write(t, dir, func(add func(tfevents.Event)) {
		for i := range int64(300) {
			for _, s := range []tfevents.Scalar{{Tag: "GPU_0/load", Value: 30}, {Tag: "GPU_0/memory_utilization", Value: 50}, {Tag: "training/loss"}} {
				add(tfevents.Event{WallTime: time.Unix(1.7e9+i, 0), Step: i, Scalars: []tfevents.Scalar{s}})
			}
		}
	})
	r, _ := load(t, dir)
	g := r.Runs[0].GPUs[0]
	logtest.Equal(t, "summary", []float64{float64(g.Samples), float64(g.LoadMean), float64(g.MemoryPeakPercent), float64(g.MemoryPeakGiB)}, []float64{300, 30, 50, math.NaN()})
	logtest.Equal(t, "findings", kinds(r), "starved[0]")
}

func TestADamagedFile(t *testing.T) {
	dir := t.TempDir()
	path := write(t, dir, node("a", nil).events)
	data, err := os.ReadFile(path)
	logtest.Must(t, err)
	data[len(data)/2]++
	logtest.Must(t, os.WriteFile(path, data, 0o666))
	r, warnings := load(t, dir)
	if n := r.Runs[0].GPUs[0].Samples; len(warnings) != 1 || n < 550 || n > 600 {
		t.Fatalf("%d samples, and the warnings %v", n, warnings)
	}
	logtest.Fails(t, warnings[0], "is damaged")
}

func TestManyNodesFitOneScreen(t *testing.T) {
	t.Parallel()
	var runs []*analysis.Run
	for i := range 64 {
		runs = append(runs, story{name: fmt.Sprint("gpu/node", i), delay: i % 3, length: 400, gpu: 8, change: func(m *moment) {
			when(m.within(100, 170), &m.load, 0)
			when(i == 17, &m.load, m.load/2)
			m.faulty = i == 40 && m.gpu == 5 && m.t == 350
		}}.run())
	}
	r := analysis.New(runs...)
	text := render.Text(r, render.Style{Width: 100})
	for line := range strings.Lines(text) {
		if utf8.RuneCountInString(line) > 101 {
			t.Errorf("too wide: %s", line)
		}
	}
	for _, want := range []string{"64 runs with 512 GPUs", "gpu_fault in gpu/node40", "imbalance in gpu/node17", "63 other runs"} {
		if !strings.Contains(strings.Join(strings.Fields(text), " "), want) || len(r.Findings) != 3 || strings.Count(text, "\n") > 45 {
			t.Fatalf("want %q on 45 lines:\n%s", want, text)
		}
	}
	logtest.Equal(t, "rows with --all", strings.Count(render.Text(r, render.Style{All: true}), "70 °C"), 512)
}

func TestNamesStayText(t *testing.T) {
	r := analysis.New(story{name: "\x1b[2J<b>|*", length: 1, gpu: 1}.run())
	if text, markdown := render.Text(r, render.Style{}), render.Markdown(r); strings.Contains(text, "\x1b") || strings.Contains(markdown, "<b>") || !strings.Contains(text, "<b>|*") {
		t.Errorf("%q\n%q", text, markdown)
	}
}
