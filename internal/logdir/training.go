package logdir

import (
	"time"

	"github.com/gpuboard/gpuboard/internal/frame"
	"github.com/gpuboard/gpuboard/internal/gpu"
	"github.com/gpuboard/gpuboard/metric"
)

// Before a trainer makes its logdir, it may use its GPUs to load a model or to find a
// batch size, and may count steps of other work. Seldom does it do both for long.
const (
	workWithSteps    = time.Minute     // of work on the GPUs, if steps come too
	workWithoutSteps = 5 * time.Minute // of that work alone
)

// training tells when a job has plainly begun to train, and so is past its look at the logdir.
type training struct {
	sampled  time.Time
	worked   time.Duration
	hasSteps bool
	seenIdle map[gpu.ID]bool
}

// hasBegun takes each frame. Where no load can be read, as under MIG, all time from the
// first step counts as work.
func (t *training) hasBegun(f *frame.Frame) bool {
	t.hasSteps = t.hasSteps || len(f.Steps) > 0
	if f.Reading == nil {
		return false
	}
	works, isKnown := t.jobWorks(f.Reading.Devices)
	if !isKnown {
		works = t.hasSteps
	}
	if works && !t.sampled.IsZero() {
		t.worked += min(f.Time.Sub(t.sampled), workWithSteps) // a longer gap may be a suspend
	}
	t.sampled = f.Time
	return t.worked >= workWithoutSteps || t.hasSteps && t.worked >= workWithSteps
}

// jobWorks leaves out a GPU that other processes have kept busy all along. Their PIDs
// alone do not tell, since in a container those of the job look like others'.
func (t *training) jobWorks(devices []metric.Device) (works, isKnown bool) {
	if t.seenIdle == nil {
		t.seenIdle = map[gpu.ID]bool{}
	}
	for id, d := range gpu.All(devices) {
		if !d.Values.Has(metric.Load) {
			continue
		}
		isKnown = true
		if d.Values.Get(metric.Load) < gpu.IdleBelow {
			t.seenIdle[id] = true
		} else if d.UsedByJob || t.seenIdle[id] {
			works = true
		}
	}
	return works, isKnown
}
