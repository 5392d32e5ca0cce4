//go:build !linux || !cgo || nonvml

package nvml

import (
	"context"

	"github.com/gpuboard/gpuboard/internal/gpu"
	"github.com/gpuboard/gpuboard/internal/source/nvidia"
	"github.com/gpuboard/gpuboard/metric"
)

// Built says whether this build can use NVML.
const Built = false

// A Session stands in for the one that needs Linux and cgo.
type Session struct{}

// Read always fails.
func (*Session) Read(context.Context, gpu.Request) (metric.Snapshot, error) {
	return metric.Snapshot{}, &nvidia.Error{Code: nvidia.NotInstalled, Text: "NVML: not in this build"}
}

// Open reports false.
func (*Session) Open() bool { return false }

// Close does nothing.
func (*Session) Close() {}
