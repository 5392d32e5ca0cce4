package render

import (
	"fmt"
	"math"
	"slices"

	"github.com/gpuboard/gpuboard/internal/analysis"
	"github.com/gpuboard/gpuboard/internal/analysis/budget"
	"github.com/gpuboard/gpuboard/internal/gpu"
	"github.com/gpuboard/gpuboard/internal/plain"
	"github.com/gpuboard/gpuboard/internal/render/picture"
	"github.com/gpuboard/gpuboard/internal/stats"
)

// A job with more GPUs than maxGPURows gets a row for each group, of which there are maxGroups at most.
const maxGPURows, maxGroups = 20, 10

// GPUTable gives a row for each of a job's GPUs, or for each of the timeline's groups if they are too many
// and not all are asked for. It has a header, and no column that is empty. It is nil for no GPU.
func GPUTable(j analysis.Job, all bool) [][]string {
	devices := picture.Devices(j)
	if len(devices) == 0 {
		return nil
	}
	table := [][]string{{"GPU", "working", "load", "idle", "peak memory", "headroom", "energy", "top temp"}}
	if len(devices) > maxGPURows && !all {
		for _, g := range picture.Groups(j, maxGroups) {
			table = append(table, gpuRow(g.Label, g.Devices))
		}
		return withoutEmptyColumns(table)
	}
	hasNodes := len(picture.ByNode(devices)) > 1
	for _, d := range devices {
		label := d.ID.Label()
		if hasNodes {
			label = d.Node + " " + label
		}
		if isOwn := slices.ContainsFunc(d.Uses, func(u picture.Use) bool { return u.InBudget || u.UsedByJob }); !isOwn && d.ID.MIG == gpu.Whole {
			label += " (not the job's)"
		}
		table = append(table, gpuRow(label, []*picture.Device{d}))
	}
	return withoutEmptyColumns(table)
}

// gpuRow takes the means of load and idle time, the extremes of memory and heat, and the sum of energy.
func gpuRow(label string, devices []*picture.Device) []string {
	var b budget.Budget
	var load stats.Mean
	var idle, wh float64
	peak, percent, headroom, temperature := math.NaN(), math.NaN(), math.NaN(), math.NaN()
	for _, d := range devices {
		for _, u := range d.Uses {
			if u.InBudget {
				b = b.Plus(u.Budget)
			}
			if !u.LoadMean.IsZero() {
				load.Merge(stats.Mean{Sum: float64(u.LoadMean) * float64(u.Samples), Weight: float64(u.Samples)})
			}
			idle, wh = idle+float64(u.IdleSeconds)/float64(len(devices)), wh+float64(u.EnergyWh)
			peak, percent = stats.Max(peak, float64(u.MemoryPeakGiB)), stats.Max(percent, float64(u.MemoryPeakPercent))
			headroom, temperature = stats.Min(headroom, float64(u.MemoryHeadroomGiB)), stats.Max(temperature, float64(u.TemperatureMaxC))
		}
	}
	working, idleTime, memory := "-", "-", plain.Number("%.1f GiB", peak)
	if b.Known() > 0 {
		working = fmt.Sprintf("%.0f%%", b.Percent(budget.Working))
	}
	if !math.IsNaN(idle) {
		idleTime = plain.Duration(idle)
	}
	if math.IsNaN(peak) {
		memory = plain.Number("%.0f%%", percent)
	}
	return []string{
		label, working, plain.Number("%.0f%%", load.Value()), idleTime, memory, plain.Number("%.1f GiB", headroom),
		energy(wh), plain.Number("%.0f °C", temperature),
	}
}

// withoutEmptyColumns returns nil if only the labels are left.
func withoutEmptyColumns(table [][]string) [][]string {
	for column := len(table[0]) - 1; column > 0; column-- {
		if !slices.ContainsFunc(table[1:], func(row []string) bool { return row[column] != "-" }) {
			for i := range table {
				table[i] = slices.Delete(table[i], column, column+1)
			}
		}
	}
	if len(table[0]) == 1 {
		return nil
	}
	return table
}
