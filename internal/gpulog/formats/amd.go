package formats

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gpuboard/gpuboard/internal/gpulog/row"
	"github.com/gpuboard/gpuboard/internal/source/nvidia/smicsv"
	"github.com/gpuboard/gpuboard/metric"
)

var amdSMI = &dialect{program: "rocm-smi or amd-smi", tidy: unwrapClocks}

// amdTitles gives nvidia-smi's name for each title that only AMD's programs print.
var amdTitles = map[string]string{
	// rocm-smi --csv
	"gpu use (%)":                               "utilization.gpu [%]",
	"gpu memory allocated (vram%)":              "memory.full [%]",
	"gpu memory read/write activity (%)":        "utilization.memory [%]",
	"vram total memory (b)":                     "memory.total [bytes]",
	"vram total used memory (b)":                "memory.used [bytes]",
	"temperature (sensor edge) (c)":             "temperature.gpu",
	"temperature (sensor junction) (c)":         "temperature.gpu",
	"average graphics package power (w)":        "power.draw",
	"current socket graphics package power (w)": "power.draw",
	"max graphics package power (w)":            "power.limit",
	"sclk clock speed:":                         "clocks.sm",
	"mclk clock speed:":                         "clocks.mem",
	"card series":                               "name",
	"pci bus":                                   "pci.bus_id",

	// amd-smi metric --csv, and amd-smi monitor --csv
	"gfx_activity":         "utilization.gpu [%]",
	"gfx_usage":            "utilization.gpu [%]",
	"gfx":                  "utilization.gpu [%]",
	"umc_activity":         "utilization.memory [%]",
	"current_socket_power": "power.draw",
	"average_socket_power": "power.draw",
	"gfx_clk":              "clocks.sm",
	"gfx_clock":            "clocks.sm",
	"gfx_0_clk":            "clocks.sm",
	"mem_clk":              "clocks.mem",
	"mem_0_clk":            "clocks.mem",
	"edge":                 "temperature.gpu",
	"hotspot":              "temperature.gpu",
}

// besideAMDTitles holds the titles whose meaning is plain only in a header that
// has one of amdTitles. An empty name leaves the column out.
var besideAMDTitles = map[string]string{
	"gpu id":       "", // the model's PCI id
	"device id":    "",
	"max_power":    "power.limit",
	"vram_percent": "memory.full [%]",
	"mem":          "", // a temperature, but see translateAMD
}

// translateAMD gives AMD's columns their meaning, and reports whether there are any.
func translateAMD(columns []smicsv.Column) bool {
	if len(columns) < 2 || !slices.ContainsFunc(columns, func(c smicsv.Column) bool { return amdTitles[shortTitle(c)] != "" }) {
		return false
	}
	// People give the name gfx_activity to rocm-smi's counter too, beside the load.
	hasLoad := slices.ContainsFunc(columns, func(c smicsv.Column) bool { return c.Metric == metric.Load })
	monitor := slices.ContainsFunc(columns, func(c smicsv.Column) bool { return strings.EqualFold(c.Title, "gfx") })
	for i, c := range columns {
		title := strings.ToLower(c.Title)
		name, ok := amdTitles[title]
		if !ok {
			name, ok = besideAMDTitles[title]
		}
		switch {
		case !ok, title == "gfx_activity" && hasLoad:
			continue
		case title == "gpu id" && !strings.EqualFold(columns[0].Title, "device"): // only rocm-smi's is no index
			continue
		case title == "mem" && monitor:
			name = "utilization.memory [%]"
		}
		columns[i] = smicsv.Lookup(name)
		columns[i].Title = c.Title
	}
	return true
}

// unwrapClocks takes rocm-smi's clocks, such as (1300Mhz), out of their brackets.
func unwrapClocks(cells []string, _ byte) []string {
	for i, cell := range cells {
		if strings.HasSuffix(cell, "hz)") {
			cells[i] = strings.Trim(cell, "()")
		}
	}
	return cells
}

var cardName = row.LazyRegexp(`(?i)^card\d+$`)

// findCards takes a column whose first cell is one of rocm-smi's names, such as
// card0, for the index, whatever its title.
func (l *layout) findCards(cells []string) {
	i := slices.IndexFunc(cells, cardName().MatchString)
	if i < 0 {
		return
	}
	l.dialect = amdSMI
	if !l.has(smicsv.Index) {
		l.columns[i].Role = smicsv.Index
	}
}

// checkPartition refuses the rows that amd-smi prints for each part of a divided
// GPU. They share the GPU's index, and would be taken for its samples.
func (l *layout) checkPartition(at row.Line, cells []string) error {
	for i := range l.columns {
		if l.columns[i].Title == "xcp" && smicsv.Float(cells[i]) > 0 {
			return fmt.Errorf("line %d is of partition %.8s of a GPU, and partitions are not read; import each one's rows without the column xcp, with a --name of its own", at.Number, cells[i])
		}
	}
	return nil
}
