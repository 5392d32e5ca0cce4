package monitor

import (
	"context"
	"time"

	"github.com/gpuboard/gpuboard/internal/analysis"
	"github.com/gpuboard/gpuboard/internal/frame"
	"github.com/gpuboard/gpuboard/internal/job/alert"
	"github.com/gpuboard/gpuboard/internal/recording"
	"github.com/gpuboard/gpuboard/internal/sample"
)

// The kinds of [Finding]. Later versions may add others.
const (
	KindGPUFault          = analysis.Fault
	KindHung              = analysis.Hung
	KindJobFailed         = analysis.JobFailed
	KindLossNaN           = analysis.LossNaN
	KindRestarts          = analysis.Restarted
	KindNodeLost          = analysis.NodeLost
	KindUnusedGPU         = analysis.Unused
	KindSlowStart         = analysis.SlowStart
	KindStall             = analysis.Stall
	KindPauses            = analysis.Pauses
	KindThrottled         = analysis.Throttled
	KindImbalance         = analysis.Imbalance
	KindStarved           = analysis.Starved
	KindSlowdown          = analysis.Slowdown
	KindLowSMActivity     = analysis.LowSMActivity
	KindLowEfficiency     = analysis.LowEfficiency
	KindTensorCoresUnused = analysis.TensorsUnused
	KindMemoryGrowth      = analysis.MemoryGrowth
	KindMemoryNearFull    = analysis.MemoryNearFull
)

// alerts returns the receiver that calls [Config.OnAlert].
func alerts(rec *recording.Recording, onAlert func(Finding)) sample.Receiver {
	var episodes alert.Episodes
	var checkedAt time.Time
	return sample.Receiver{Name: "OnAlert", Write: func(_ context.Context, f *frame.Frame) error {
		if len(f.Events) == 0 && f.End == nil && f.Time.Sub(checkedAt) < alert.Period {
			return nil
		}
		checkedAt = f.Time
		urgent := rec.Urgent()
		if rec.Status().Life.IsLong {
			urgent = append(urgent, rec.Stall())
		}
		for _, found := range urgent {
			if episodes.IsNews(found.Episodes()...) {
				onAlert(newFinding(found))
			}
		}
		return nil
	}}
}
