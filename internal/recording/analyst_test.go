package recording

import (
	"math"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gpuboard/gpuboard/internal/analysis"
	"github.com/gpuboard/gpuboard/internal/frame"
	"github.com/gpuboard/gpuboard/metric"
)

// sampleFor returns how many of so many samples have their load and their working percent, and what they said.
func sampleFor(r *Recording, samples int) (loads, verdicts int, said string) {
	tick := time.Tick(time.Second)
	for range samples {
		d := metric.Device{}
		d.Values.Set(metric.Load, 90)
		f := r.Sample(&metric.Snapshot{Time: time.Now(), Devices: []metric.Device{d}})
		if f.GPUs[0].Points.Get(metric.Load) == 90 {
			loads++
		}
		if !math.IsNaN(f.Node.Get(metric.WorkingPercent)) {
			verdicts++
		}
		for _, e := range f.Events {
			said += e.Message + "\n"
		}
		<-tick
	}
	return loads, verdicts, said
}

func TestRecordingOutlivesTheAnalysis(t *testing.T) {
	for cause, bug := range map[string]func(release chan struct{}){
		"index out of range": func(chan struct{}) { panic("index out of range") },
		errStuck.Error():     func(release chan struct{}) { <-release },
	} {
		synctest.Test(t, func(t *testing.T) {
			r, release := New("gpu/node", frame.Start{Interval: time.Second}, frame.NewAxis()), make(chan struct{})
			defer close(release)
			if _, verdicts, _ := sampleFor(r, 5); verdicts != 5 {
				t.Fatalf("%d verdicts before the bug", verdicts)
			}
			r.analyst.start(func(*analysis.Run) { bug(release) })
			const samples = maxBacklog + 10
			began := time.Now()
			loads, verdicts, said := sampleFor(r, samples)
			if delay := time.Since(began) - samples*time.Second; loads != samples || verdicts > 0 || delay > 0 {
				t.Errorf("%s: %d loads and %d verdicts, %v late", cause, loads, verdicts, delay)
			}
			if strings.Count(said, "\n") != 1 || !strings.Contains(said, cause) {
				t.Errorf("%s: it said %q", cause, said)
			}
			if r.End(frame.Outcome{}).End == nil || r.Closing().Report != "" || len(r.Report().Runs) > 0 {
				t.Errorf("%s: it has no end, or a report", cause)
			}
		})
	}
}
