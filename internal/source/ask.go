package source

import (
	"context"
	"fmt"
	"time"

	"github.com/gpuboard/gpuboard/internal/gpu"
	"github.com/gpuboard/gpuboard/internal/source/nvidia"
	"github.com/gpuboard/gpuboard/metric"
)

// Patience is how long a command that has nothing else to do waits for a
// driver that makes no progress.
const Patience = 6 * time.Second

// A ReadFunc takes one reading, as a [gpu.Reader] does.
type ReadFunc func(context.Context, gpu.Request) (metric.Snapshot, error)

// Simple returns the ReadFunc of a source that needs no request, and may use its snapshot again.
func Simple(read func() (metric.Snapshot, error)) ReadFunc {
	return func(context.Context, gpu.Request) (metric.Snapshot, error) {
		snapshot, err := read()
		return gpu.CloneReading(snapshot), err
	}
}

// Ask takes one reading outside a monitor, and makes its devices [gpu.Complete].
//
// It returns when ctx ends, or when the source has made no [gpu.Progress] for
// the limit, if there is one. The call to read may then go on, so the caller
// must not ask again, or stuck calls would pile up.
func Ask(ctx context.Context, limit time.Duration, read ReadFunc) (metric.Snapshot, error) {
	type result struct {
		snapshot metric.Snapshot
		err      error
	}
	began, progress := time.Now(), new(gpu.Progress)
	progress.Begin(began)
	done := make(chan result, 1)
	go func() {
		defer func() {
			if p := recover(); p != nil {
				done <- result{err: fmt.Errorf("the source panicked: %v", p)}
			}
		}()
		snapshot, err := read(ctx, gpu.Request{Progress: progress})
		gpu.CompleteAll(snapshot.Devices)
		done <- result{snapshot, err}
	}()
	for {
		var check <-chan time.Time
		if limit > 0 {
			left := limit - progress.Stall(time.Now())
			if left <= 0 {
				text := fmt.Sprintf("no reading in %v", time.Since(began).Round(time.Second))
				return metric.Snapshot{}, nvidia.Explain(root(), &nvidia.Error{Code: nvidia.Timeout, Text: text})
			}
			check = time.After(min(left, limit)) // a later step may have no allowance
		}
		select {
		case r := <-done:
			return r.snapshot, r.err
		case <-ctx.Done():
			return metric.Snapshot{}, context.Cause(ctx)
		case <-check:
		}
	}
}
