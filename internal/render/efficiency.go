package render

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/gpuboard/gpuboard/internal/analysis"
)

// gauges lists the figures of an efficiency, in the order in which they are shown.
var gauges = []struct {
	label, phrase string
	value         func(*analysis.Efficiency) analysis.Number
}{
	{"power, of its limit", "%.0f%% of the power limit", func(e *analysis.Efficiency) analysis.Number { return e.Power }},
	{"memory busy", "memory busy %.0f%%", func(e *analysis.Efficiency) analysis.Number { return e.MemoryBusy }},
	{"SMs active", "SMs %.0f%%", func(e *analysis.Efficiency) analysis.Number { return e.SMs }},
	{"tensor cores", "tensor cores %.0f%%", func(e *analysis.Efficiency) analysis.Number { return e.Tensor }},
	{"FP32 pipe", "FP32 %.0f%%", func(e *analysis.Efficiency) analysis.Number { return e.FP32 }},
	{"memory bandwidth", "memory bandwidth %.0f%%", func(e *analysis.Efficiency) analysis.Number { return e.Bandwidth }},
	{"occupancy", "occupancy %.0f%%", func(e *analysis.Efficiency) analysis.Number { return e.Occupancy }},
}

var bounds = map[analysis.Bound]string{
	analysis.BoundUnknown:        "These readings cannot tell what bounds the GPUs",
	analysis.BoundByNoOne:        "No one part of the GPUs stands out as their bound",
	analysis.BoundByTensorCores:  "The tensor cores seem to bound the GPUs",
	analysis.BoundByBandwidth:    "Memory bandwidth seems to bound the GPUs",
	analysis.BoundByFP32:         "FP32 arithmetic seems to bound the GPUs",
	analysis.BoundBySmallKernels: "The kernels seem too small to fill the GPUs",
}

// Efficiency says how hard GPUs worked, and what seems to bound them. It returns "" for nil.
func Efficiency(e *analysis.Efficiency) string {
	if e == nil {
		return ""
	}
	shown := *e
	if !e.Bandwidth.IsZero() { // which says the same better
		shown.MemoryBusy = analysis.Number(math.NaN())
	}
	var phrases []string
	for _, g := range gauges {
		if value := g.value(&shown); !value.IsZero() {
			phrases = append(phrases, fmt.Sprintf(g.phrase, value))
		}
	}
	return fmt.Sprintf("While working: %s. %s.", strings.Join(phrases, ", "), bounds[e.Bound])
}

// efficiencyRows returns a row for each figure that any of the jobs has, with a cell for each.
func efficiencyRows[J any](jobs []J, of func(J) *analysis.Efficiency) (rows [][]string) {
	for _, g := range gauges {
		row, isKnown := []string{"working: " + g.label}, false
		for _, j := range jobs {
			if e := of(j); e == nil || g.value(e).IsZero() {
				row = append(row, "-")
			} else {
				row, isKnown = append(row, fmt.Sprintf("%.0f%%", g.value(e))), true
			}
		}
		if isKnown {
			rows = append(rows, row)
		}
	}
	return rows
}

func idleTensorCoresWords(e analysis.IdleTensorCores) (fact, advice string) {
	fact = fmt.Sprintf("the FP32 pipe was %.0f%% active while working, and the tensor cores %.0f%%", e.FP32, e.Tensor)
	advice = `Try BF16 with torch.autocast, or TF32 with torch.set_float32_matmul_precision("high")`
	if e.FP16Only {
		advice = "These GPUs have neither BF16 nor TF32: try FP16 with torch.autocast and a GradScaler"
	}
	return fact, advice + `, and let "gpuboard compare" say whether it helps`
}

const sharedCaveat = "A GPU was shared with other processes, or split by MIG: its energy, cost and carbon are the whole card's, and not the job's alone."

func hasSharedGPU(s analysis.Summary) bool {
	return slices.ContainsFunc(s.GPUs, func(g analysis.GPU) bool { return g.Shared })
}
