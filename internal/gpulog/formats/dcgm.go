package formats

import (
	"slices"
	"strings"
	"sync"

	"github.com/gpuboard/gpuboard/internal/source/nvidia/smicsv"
	"github.com/gpuboard/gpuboard/metric"
)

var dcgm = &dialect{program: "DCGM", tidy: joinEntity, splitsNames: true}

// dcgmTitles gives a name with its unit for each of DCGM's fields, under the
// field's name, its tag and the short name that dcgmi prints. DCGM gives
// activity as a ratio.
var dcgmTitles = byTitle(map[string]string{
	"sm_active [fraction]":        "DCGM_FI_PROF_SM_ACTIVE sm_active SMACT",
	"sm_occupancy [fraction]":     "DCGM_FI_PROF_SM_OCCUPANCY sm_occupancy SMOCC",
	"tensor_active [fraction]":    "DCGM_FI_PROF_PIPE_TENSOR_ACTIVE tensor_active TENSO",
	"fp32_active [fraction]":      "DCGM_FI_PROF_PIPE_FP32_ACTIVE fp32_active FP32A",
	"memory_bandwidth [fraction]": "DCGM_FI_PROF_DRAM_ACTIVE dram_active DRAMA",
	"load [fraction]":             "DCGM_FI_PROF_GR_ENGINE_ACTIVE gr_engine_active GRACT",
	"pcie_rx [B/s]":               "DCGM_FI_PROF_PCIE_RX_BYTES PCIRX",
	"pcie_tx [B/s]":               "DCGM_FI_PROF_PCIE_TX_BYTES PCITX",
	"nvlink_rx [B/s]":             "DCGM_FI_PROF_NVLINK_RX_BYTES NVLRX",
	"nvlink_tx [B/s]":             "DCGM_FI_PROF_NVLINK_TX_BYTES NVLTX",
	"utilization.gpu [%]":         "DCGM_FI_DEV_GPU_UTIL GPUTL",
	"utilization.memory [%]":      "DCGM_FI_DEV_MEM_COPY_UTIL mem_copy_utilization MCUTL",
	"memory.used [MiB]":           "DCGM_FI_DEV_FB_USED fb_used FBUSD",
	"memory.free [MiB]":           "DCGM_FI_DEV_FB_FREE fb_free FBFRE",
	"memory.total [MiB]":          "DCGM_FI_DEV_FB_TOTAL fb_total FBTTL",
	"power.draw":                  "DCGM_FI_DEV_POWER_USAGE",
	"power.limit":                 "DCGM_FI_DEV_ENFORCED_POWER_LIMIT DCGM_FI_DEV_POWER_MGMT_LIMIT EPLMT PMLMT",
	"temperature.gpu":             "DCGM_FI_DEV_GPU_TEMP TMPTR",
	"clocks.sm":                   "DCGM_FI_DEV_SM_CLOCK SMCLK",
	"clocks.mem":                  "DCGM_FI_DEV_MEM_CLOCK MMCLK",
	"name":                        "DCGM_FI_DEV_NAME DVNAM",
})

// dcgmEntity heads the column in which dcgmi dmon prints "GPU 0".
const dcgmEntity = "Entity"

// gpmTitles does the same for nvidia-smi dmon --gpm-metrics, which gives percentages.
var gpmTitles = byTitle(map[string]string{
	"sm_active [%]":        "smutil",
	"sm_occupancy [%]":     "smocc",
	"tensor_active [%]":    "mmaact",
	"fp32_active [%]":      "fp32",
	"memory_bandwidth [%]": "dram",
	"load [%]":             "gract",
	"pcie_rx [MiB/s]":      "pcirx",
	"pcie_tx [MiB/s]":      "pcitx",
	"nvlink_rx [MiB/s]":    "nvlrx",
	"nvlink_tx [MiB/s]":    "nvltx",
})

// byTitle turns lists of titles into a table of names, by title in lower case. It is built at its first use.
func byTitle(titles map[string]string) func() map[string]string {
	return sync.OnceValue(func() map[string]string {
		names := map[string]string{}
		for name, list := range titles {
			for title := range strings.FieldsSeq(strings.ToLower(list)) {
				names[title] = name
			}
		}
		return names
	})
}

// translateActivity gives the columns of DCGM and of dmon's GPM their meaning, and
// reports whether they are DCGM's. The two share titles, such as SMOCC, but not
// units, so the header as a whole must tell whose they are.
func translateActivity(columns []smicsv.Column, isDmon bool) (isDCGM bool) {
	if !slices.ContainsFunc(columns, func(c smicsv.Column) bool { return c.Role == smicsv.Unknown || c.Role == smicsv.Unclear }) {
		return false
	}
	if strings.EqualFold(columns[0].Title, dcgmEntity) {
		columns[0].Role, isDCGM = smicsv.Index, true
	}
	for _, c := range columns {
		title := shortTitle(c)
		mayBeGPM := gpmTitles()[title] != "" && (isDmon || c.Title != strings.ToUpper(c.Title)) // dcgmi prints capitals
		if dcgmTitles()[title] != "" && !mayBeGPM {
			isDCGM = true
		}
		isDmon = isDmon || title == "smutil" || title == "mmaact"
	}
	switch {
	case isDCGM:
		rename(columns, dcgmTitles())
	case isDmon:
		rename(columns, gpmTitles())
	}
	return isDCGM
}

// rename looks each column up under its name in the table. The graphics engine's
// activity stands in for the load only where no column is the load itself.
func rename(columns []smicsv.Column, names map[string]string) {
	hasLoad := slices.ContainsFunc(columns, func(c smicsv.Column) bool {
		return c.Metric == metric.Load || strings.HasPrefix(names[shortTitle(c)], "utilization.gpu")
	})
	for i, c := range columns {
		if name := names[shortTitle(c)]; name != "" && (!hasLoad || !strings.HasPrefix(name, "load")) {
			columns[i] = smicsv.Lookup(name)
			columns[i].Title = c.Title
		}
	}
}

// joinEntity makes one cell of dcgmi's "GPU 0". The line of a MIG instance,
// "GPU-I 0", is no row.
func joinEntity(cells []string, delimiter byte) []string {
	if delimiter != aligned {
		return cells
	}
	if len(cells) > 1 && cells[0] == "GPU" {
		return cells[1:]
	}
	if len(cells) > 0 && strings.HasPrefix(cells[0], "GPU-") {
		return nil
	}
	return cells
}

// isDCGMUnits reports whether a line is the second of dcgmi's header.
func isDCGMUnits(text string) bool {
	first, _ := cutField(strings.TrimSpace(text))
	return strings.EqualFold(first, "ID")
}
