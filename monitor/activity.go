package monitor

import (
	"cmp"
	"context"
	"os"
	"slices"
	"time"

	"github.com/gpuboard/gpuboard/internal/frame"
	"github.com/gpuboard/gpuboard/internal/host"
	"github.com/gpuboard/gpuboard/internal/job/activity"
	"github.com/gpuboard/gpuboard/internal/recording"
	"github.com/gpuboard/gpuboard/internal/sample"
)

// A job whose GPUs are still gets looksPerHang looks in the time that a hang takes, and one in maxLookPeriod at least.
const looksPerHang, maxLookPeriod = 8, 10 * time.Second

// watchActivity returns the receiver that keeps a job from being called hung while it computes or moves data.
func (m *GpuMonitor) watchActivity(rec *recording.Recording) sample.Receiver {
	witness := activity.New(os.Getpid())
	lookPeriod := min(cmp.Or(m.config.HangAfter/looksPerHang, maxLookPeriod), maxLookPeriod)
	var tree host.Tree
	var lookedAt time.Time
	return sample.Receiver{Name: "watching for a hang", Write: func(_ context.Context, f *frame.Frame) error {
		pids := m.pids()
		if len(pids) == 0 || rec.Status().Life.StillFor < lookPeriod.Seconds() {
			witness.Rest()
			return nil
		}
		if f.Time.Sub(lookedAt) < lookPeriod {
			return nil
		}
		lookedAt = f.Time
		if look, ok := witness.Look(f.Time, activity.Job{Processes: tree.Processes(host.Roots(pids))}); ok {
			// The monitor's own few bytes are the program's too, on any of its threads.
			isSlight := func(a frame.Action) bool { return a.Kind == frame.Trickles || a.Kind == frame.TricklesAside }
			rec.ObserveActivity(frame.Activity{Actions: slices.DeleteFunc(look.Actions, isSlight)})
		}
		return nil
	}}
}
