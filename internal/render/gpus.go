package render

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/gpuboard/gpuboard/internal/analysis"
	"github.com/gpuboard/gpuboard/internal/analysis/budget"
	"github.com/gpuboard/gpuboard/internal/plain"
	"github.com/gpuboard/gpuboard/internal/stats"
)

// GPUTable gives a row for each GPU of one run, or an overview of several runs. It has a header.
func GPUTable(runs []analysis.Summary) [][]string {
	if blocks := gpuBlocks(runs, Style{Brief: len(runs) > 1}); len(blocks) > 0 {
		return blocks[len(blocks)-1].table
	}
	return nil
}

// gpuBlocks lists each run's GPUs, or gives an overview if that would not fit a screen.
func gpuBlocks(runs []analysis.Summary, style Style) (blocks []block) {
	if !hasGPUs(runs) || style.cramped {
		return nil
	}
	rows := 0
	for _, s := range runs {
		rows += len(s.GPUs) + 3
	}
	if len(runs) > 1 && (rows > maxRows || style.Brief) && !style.All {
		return overview(runs)
	}
	for _, s := range runs {
		if len(runs) > 1 {
			blocks = append(blocks, block{text: fmt.Sprintf("Run %s: %s%s.", runLabel(s), plain.Duration(float64(s.Seconds)), onGPUs(s)), detached: true})
		}
		table := [][]string{header("GPU")}
		for _, g := range s.GPUs {
			table = append(table, gpuRow(g, g.ID.Label()))
		}
		if style.Brief && len(s.GPUs) > briefGPUs {
			table = [][]string{header("GPU"), gpuRow(total(inBudget(s)), "all")}
		}
		if len(s.GPUs) > 0 {
			blocks = append(blocks, block{table: table, detached: len(runs) == 1})
		}
	}
	blocks[0].heading = "GPUs"
	return blocks
}

func header(first string) []string {
	return []string{first, "working", "load", "idle", "peak memory", "headroom", "energy", "top temp"}
}

func gpuRow(g analysis.GPU, label string) []string {
	working, idle, memory := "-", "-", plain.Number("%.1f GiB", float64(g.MemoryPeakGiB))
	if g.InBudget && g.Budget.Known() > 0 {
		working = fmt.Sprintf("%.0f%%", g.Budget.Percent(budget.Working))
	}
	if !g.IdleSeconds.IsZero() {
		idle = plain.Duration(float64(g.IdleSeconds))
	}
	if g.MemoryPeakGiB.IsZero() {
		memory = plain.Number("%.0f%%", float64(g.MemoryPeakPercent))
	}
	return []string{
		label, working, plain.Number("%.0f%%", float64(g.LoadMean)), idle, memory, plain.Number("%.1f GiB", float64(g.MemoryHeadroomGiB)),
		energy(float64(g.EnergyWh)), plain.Number("%.0f °C", float64(g.TemperatureMaxC)),
	}
}

// overview gives totals, and the runs that did least.
func overview(runs []analysis.Summary) []block {
	type row struct {
		name string
		analysis.GPU
	}
	var rows []row
	var all []analysis.GPU
	for _, s := range runs {
		covered := inBudget(s)
		rows, all = append(rows, row{runLabel(s), total(covered)}), append(all, covered...)
	}
	slices.SortStableFunc(rows, func(a, b row) int {
		return cmp.Compare(a.Budget.Percent(budget.Working), b.Budget.Percent(budget.Working))
	})
	table := [][]string{header("run"), gpuRow(total(all), "all")}
	for _, row := range rows[:min(len(rows), maxRunRows)] {
		table = append(table, gpuRow(row.GPU, row.name))
	}
	return []block{{text: "Totals, then the runs that worked least. --all lists every GPU.", detached: true}, {table: table}}
}

func inBudget(s analysis.Summary) []analysis.GPU {
	return slices.DeleteFunc(slices.Clone(s.GPUs), func(g analysis.GPU) bool { return !g.InBudget })
}

// total takes means of load and idle time, extremes of memory and heat, and the sums of the rest.
func total(gpus []analysis.GPU) analysis.GPU {
	var load, idle stats.Mean
	t := analysis.GPU{InBudget: true}
	peak, percent, headroom, temperature := math.NaN(), math.NaN(), math.NaN(), math.NaN()
	for _, g := range gpus {
		load.Add(float64(g.LoadMean))
		idle.Add(float64(g.IdleSeconds))
		t.Budget, t.EnergyWh = t.Budget.Plus(g.Budget), t.EnergyWh+g.EnergyWh
		peak, percent = stats.Max(peak, float64(g.MemoryPeakGiB)), stats.Max(percent, float64(g.MemoryPeakPercent))
		headroom, temperature = stats.Min(headroom, float64(g.MemoryHeadroomGiB)), stats.Max(temperature, float64(g.TemperatureMaxC))
	}
	t.LoadMean, t.IdleSeconds = analysis.Number(load.Value()), analysis.Number(idle.Value())
	t.MemoryPeakGiB, t.MemoryPeakPercent = analysis.Number(peak), analysis.Number(percent)
	t.MemoryHeadroomGiB, t.TemperatureMaxC = analysis.Number(headroom), analysis.Number(temperature)
	return t
}
