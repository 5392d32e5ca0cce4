package analysis

import (
	"slices"

	"github.com/gpuboard/gpuboard/internal/analysis/budget"
	"github.com/gpuboard/gpuboard/internal/gpu"
)

// tensorCoresUnused finds a busy FP32 pipe beside idle tensor cores, for most of the working
// time. How much faster the job could be is unknown, so it has no cost.
func tensorCoresUnused(n *runReport) []Finding {
	gpus := filter(n.covered, func(g *gpuReport) bool {
		isMostlyFP32 := g.Efficiency.FP32OnlySeconds() > g.Effort.Load.Weight/2
		return g.isTraining() && isMostlyFP32 && gpu.TensorCoresOf(g.Name) != gpu.NoTensorCores
	})
	if len(gpus) == 0 {
		return nil
	}
	meanOf := func(gauge budget.Gauge) float64 {
		return mean(gpus, func(g *gpuReport) float64 { return g.Efficiency.Mean(gauge).Value() })
	}
	fp16Only := slices.ContainsFunc(gpus, func(g *gpuReport) bool { return gpu.TensorCoresOf(g.Name) == gpu.FP16Only })
	return []Finding{n.finding(gpus, trainingOf(gpus), IdleTensorCores{meanOf(budget.FP32), meanOf(budget.Tensor), fp16Only}, nil)}
}
