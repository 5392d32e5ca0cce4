package analysis_test

import (
	"encoding/json"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gpuboard/gpuboard/internal/analysis"
	"github.com/gpuboard/gpuboard/internal/frame"
	"github.com/gpuboard/gpuboard/internal/gpu"
	"github.com/gpuboard/gpuboard/internal/render"
	"github.com/gpuboard/gpuboard/internal/testutil/logtest"
	"github.com/gpuboard/gpuboard/metric"
)

// pipes are the activity of a GPU's parts, in percent.
type pipes struct{ sms, tensor, fp32, bandwidth float64 }

var (
	inBF16 = pipes{90, 50, 6, 40}
	inFP32 = pipes{92, 0, 65, 30}
)

// A gpmJob has one GPU for ten minutes. As with the driver, its activity comes
// with every tenth sample, and is a mean over the time since the one before.
type gpmJob struct {
	name     string
	after    int               // seconds by which it begins late
	imported bool              // each sample has the activity of its moment
	at       func(t int) pipes // zero while it is idle
	edit     func(*metric.Device)
}

func always(p pipes) func(int) pipes { return func(int) pipes { return p } }

func (j gpmJob) run() *analysis.Run {
	start, every := frame.Start{Interval: time.Second, Job: "test"}, 10
	if j.imported {
		start, every = frame.Start{}, 1
	}
	builder, run := frame.NewBuilder(start, frame.NewAxis()), analysis.NewRun(j.name+"gpu/node", 1)
	for t := range 601 {
		values := map[metric.Name]float64{metric.Load: 98, metric.PowerW: 560, metric.PowerLimitW: 700, metric.MemoryBusyPercent: 45, metric.MemoryUsedGiB: 40, metric.MemoryTotalGiB: 80}
		if j.at(t) == (pipes{}) {
			values[metric.Load], values[metric.PowerW], values[metric.MemoryBusyPercent] = 0, 120, 0
		}
		for back := 0; t%every == 0 && t > 0 && back < every; back++ {
			p := j.at(t - back)
			values[metric.SMActivePercent] += p.sms / float64(every)
			values[metric.TensorActivePercent] += p.tensor / float64(every)
			values[metric.FP32ActivePercent] += p.fp32 / float64(every)
			values[metric.MemoryBandwidthPercent] += p.bandwidth / float64(every)
		}
		d := logtest.GPU(0, values)
		if d.UsedByJob = !j.imported; j.edit != nil {
			j.edit(&d)
		}
		gpu.Complete(&d)
		run.Add(builder.Sample(&metric.Snapshot{Time: time.Unix(1.7e9+int64(j.after+t), 0), Detail: t%every == 0, Devices: []metric.Device{d}}))
	}
	run.Add(builder.End(frame.Outcome{}))
	return run
}

func TestEfficiencyIsOfWorkingTime(t *testing.T) {
	const want = `{"power_percent":80,"memory_busy_percent":45,"sm_active_percent":90,"tensor_active_percent":50,"fp32_active_percent":6,"memory_bandwidth_percent":40}`
	for _, period := range []int{600, 74, 10} { // the last leaves no window without idleness
		for _, imported := range []bool{false, true} {
			r := analysis.New(gpmJob{imported: imported, at: func(t int) pipes {
				if t%period >= period/2 {
					return pipes{}
				}
				return inBF16
			}}.run())
			for _, e := range []*analysis.Efficiency{r.Jobs[0].Efficiency, r.Runs[0].Efficiency} {
				if got, _ := json.Marshal(e); string(got) != want {
					t.Errorf("idle for half of each %d s, imported %v: %s", period, imported, got)
				}
			}
		}
	}
	logtest.Equal(t, "that of an idle GPU", analysis.New(gpmJob{at: always(pipes{})}.run()).Jobs[0].Efficiency == nil, true)
}

func TestWhatBoundsTheGPUs(t *testing.T) {
	unread := math.NaN()
	for p, want := range map[pipes]string{
		inBF16:                           "While working: 80% of the power limit, SMs 90%, tensor cores 50%, FP32 6%, memory bandwidth 40%. The tensor cores seem",
		inFP32:                           "FP32 arithmetic seems",
		{90, 40, 6, 69}:                  "The tensor cores seem",
		{90, 40, 6, 70}:                  "Memory bandwidth seems",
		{49, 39, 6, 20}:                  "No one part",
		{48, 10, 6, 20}:                  "too small to fill",
		{unread, unread, unread, unread}: "While working: 80% of the power limit, memory busy 45%. These readings cannot tell",
	} {
		if got := render.Efficiency(analysis.New(gpmJob{at: always(p)}.run()).Jobs[0].Efficiency); !strings.Contains(got, want) {
			t.Errorf("%v gives %q, want %q", p, got, want)
		}
	}
}

func TestTensorCoresUnused(t *testing.T) {
	inFP32Until := func(end int) func(int) pipes {
		return func(t int) pipes { return map[bool]pipes{true: inFP32, false: inBF16}[t <= end] }
	}
	for _, tt := range []struct {
		what   string
		at     func(int) pipes
		model  string
		advice string // empty for no finding
	}{
		{"FP32", always(inFP32), "NVIDIA H100", "BF16"},
		{"FP32 on Volta", always(inFP32), "Tesla V100-SXM2-32GB", "try FP16"},
		{"no tensor cores", always(inFP32), "Tesla P100-PCIE-16GB", ""},
		{"no reading of them", always(pipes{92, math.NaN(), 65, 30}), "", ""},
		{"BF16", always(inBF16), "", ""},
		{"at the thresholds", always(pipes{92, 3, 30, 69}), "", "TF32"},
		{"less FP32", always(pipes{92, 3, 29, 69}), "", ""},
		{"more tensor activity", always(pipes{92, 4, 30, 69}), "", ""},
		{"bound by memory", always(pipes{92, 0, 35, 70}), "", ""},
		{"most of the time", inFP32Until(320), "", "BF16"},
		{"less than half of it", inFP32Until(280), "", ""},
	} {
		for _, imported := range []bool{false, true} {
			r := analysis.New(gpmJob{imported: imported, at: tt.at, edit: func(d *metric.Device) { d.Name = tt.model }}.run())
			if tt.advice == "" {
				logtest.Equal(t, tt.what, len(r.Findings), 0)
				continue
			}
			if len(r.Findings) != 1 || r.Findings[0].Kind != "tensor_cores_unused" || !r.Findings[0].LostSeconds.IsZero() {
				t.Fatalf("%s gives %+v", tt.what, r.Findings)
			}
			if got := render.Message(r.Findings[0]); !strings.Contains(got, tt.advice) {
				t.Errorf("%s gives %q", tt.what, got)
			}
		}
	}
}

func TestASharedCardCountsOnce(t *testing.T) {
	holding := func(gib float64) func(*metric.Device) {
		return func(d *metric.Device) { d.UUID = "GPU-1"; d.Values.Set(metric.JobMemoryGiB, gib) }
	}
	for what, tt := range map[string]struct {
		edit  func(*metric.Device)
		cards float64 // how many times ten minutes count, of two jobs that overlap by half
	}{
		"alone on cards that give one UUID": {holding(39.5), 2},
		"beside other processes":            {holding(39), 1.5},
		"split by MIG": {func(d *metric.Device) {
			d.UUID, d.Instances = "GPU-1", []metric.Device{logtest.GPU(0, map[metric.Name]float64{metric.MemoryUsedGiB: 10})}
			d.Instances[0].UsedByJob = true
		}, 1.5},
	} {
		r := analysis.Options{Price: new(6.0), CO2: new(1000.0)}.Report(
			gpmJob{name: "a/", at: always(inBF16), edit: tt.edit}.run(), gpmJob{name: "b/", after: 300, at: always(inBF16), edit: tt.edit}.run())
		const wh = 560.0 / 6
		for figure, pair := range map[string][2]float64{
			"a job's energy": {float64(r.Jobs[0].EnergyWh), wh}, "energy": {float64(r.EnergyWh), tt.cards * wh},
			"cost": {float64(r.Cost), tt.cards}, "carbon": {float64(r.CO2Kg), tt.cards * wh / 1000},
		} {
			if math.IsNaN(pair[0]) || math.Abs(pair[0]/pair[1]-1) > 0.01 {
				t.Errorf("%s: %s is %v, want %v", what, figure, pair[0], pair[1])
			}
		}
		isSaid := slices.ContainsFunc(render.JobsCaveats(r), func(text string) bool { return strings.Contains(text, "whole card's") })
		logtest.Equal(t, what, isSaid, tt.cards < 2)
	}
}
