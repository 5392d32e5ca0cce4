// Package smi reads GPUs by running nvidia-smi. It needs no cgo, and a crash in
// the driver's library ends only that child process.
//
// [GetGPUInfo] gives load and memory, in the units of Python's
// hyrax.gpu_monitor. A [Source] gives every metric that nvidia-smi has.
package smi

import (
	"context"
	"errors"
	"math"
	"strings"

	"github.com/gpuboard/gpuboard/internal/gpu"
	"github.com/gpuboard/gpuboard/internal/source/nvidia/nvsmi"
	"github.com/gpuboard/gpuboard/internal/source/nvidia/smicsv"
	"github.com/gpuboard/gpuboard/metric"
)

// A GPU holds the load and memory of one GPU. What is unknown is NaN.
type GPU struct {
	ID          int     // the index that nvidia-smi shows
	Load        float64 // from 0 to 1
	MemoryTotal float64 // MiB
	MemoryUsed  float64 // MiB
}

// MemoryUtil returns the share of memory in use, from 0 to 1, or NaN without a total.
func (g GPU) MemoryUtil() float64 {
	if g.MemoryTotal <= 0 {
		return math.NaN()
	}
	return g.MemoryUsed / g.MemoryTotal
}

// GetGPUInfo returns the machine's GPUs, whatever CUDA_VISIBLE_DEVICES says. It
// leaves out any that nvidia-smi cannot open, and fails only if that is all.
func GetGPUInfo(ctx context.Context) ([]GPU, error) {
	s := nvsmi.Session{Fields: []string{"index", "utilization.gpu", "memory.total", "memory.used"}}
	snapshot, err := s.Read(ctx, gpu.Request{Quick: true})
	gpu.CompleteAll(snapshot.Devices)
	var gpus []GPU
	for _, d := range snapshot.Devices {
		if !errors.Is(d.Err, nvsmi.ErrNoHandle) {
			gpus = append(gpus, GPU{
				ID:          d.Index,
				Load:        d.Values.Get(metric.Load) / 100,
				MemoryTotal: d.Values.Get(metric.MemoryTotalGiB) * 1024,
				MemoryUsed:  d.Values.Get(metric.MemoryUsedGiB) * 1024,
			})
		}
	}
	if len(gpus) == 0 {
		return nil, err
	}
	return gpus, nil
}

// SafeFloatCast parses a cell of nvidia-smi's CSV. It returns NaN for "[N/A]",
// "" and anything else that is not a decimal number, and never an infinity.
func SafeFloatCast(s string) float64 { return smicsv.Float(strings.TrimSpace(s)) }
