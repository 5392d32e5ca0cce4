package analysis_test

import (
	"math"
	"testing"
	"time"

	"github.com/gpuboard/gpuboard/internal/analysis"
	"github.com/gpuboard/gpuboard/internal/format"
	"github.com/gpuboard/gpuboard/internal/frame"
	"github.com/gpuboard/gpuboard/internal/testutil/logtest"
	"github.com/gpuboard/gpuboard/metric"
	"github.com/gpuboard/gpuboard/tfevents"
)

func TestHyraxsLogOfARecordedGPUCountsOnce(t *testing.T) {
	began := time.Unix(1.7e9, 0)
	recorded := analysis.NewRun("runs/gpu/node", 2)
	builder := frame.NewBuilder(frame.Start{Name: "node", Interval: time.Second}, frame.NewAxis())
	for second := range 300 {
		gpu := logtest.GPU(0, map[metric.Name]float64{metric.Load: 90, metric.MemoryUtilization: 50})
		f := builder.Sample(&metric.Snapshot{Time: began.Add(time.Duration(second) * time.Second), Detail: true, Devices: []metric.Device{gpu}})
		recorded.Add(f)
		builder.Finish(f, math.NaN())
	}
	for _, tt := range []struct {
		what         string
		delay        time.Duration
		load, memory float64
		runs         int
	}{
		{"the same GPU", 20 * time.Second, 85, 51, 1},
		{"other memory", 20 * time.Second, 90, 53, 2},
		{"another load", 20 * time.Second, 75, 50, 2},
		{"a job that outlasts the recording", 2 * time.Minute, 90, 50, 2},
	} {
		hyrax := analysis.NewRun("results/train", 2)
		decoder := format.NewDecoder(hyrax.Add)
		for second := range int64(270) {
			decoder.Add(tfevents.Event{WallTime: time.Unix(began.Unix()+second, 0).Add(tt.delay), Step: second, Scalars: []tfevents.Scalar{
				{Tag: "GPU_0/load", Value: tt.load}, {Tag: "GPU_0/memory_utilization", Value: tt.memory}, {Tag: "GPU_1/load", Value: 0},
			}})
		}
		decoder.Close()
		r := analysis.New(recorded, hyrax)
		logtest.Equal(t, tt.what, []any{len(r.Runs), r.Runs[0].Name}, []any{tt.runs, recorded.Name})
	}
}
