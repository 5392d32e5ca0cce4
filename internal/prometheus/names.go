// Package prometheus shows a recording to Prometheus: over HTTP, or in a file for
// node_exporter's textfile collector. It receives frames, and never calls the driver.
package prometheus

import (
	"cmp"
	"strings"

	"github.com/gpuboard/gpuboard/metric"
)

// A Family is one metric, as Prometheus knows it.
type Family struct {
	Name, Type, Help string
}

const gauge, counter = "gauge", "counter"

// A baseUnit converts from a unit of the catalogue.
type baseUnit struct {
	suffix string // of the catalogue's names
	name   string
	scale  float64
}

var baseUnits = map[string]baseUnit{
	"%":     {"_percent", "_ratio", 0.01},
	"GiB":   {"_gib", "_bytes", 1 << 30},
	"MiB/s": {"_mibps", "_bytes_per_second", 1 << 20},
	"W":     {"_w", "_watts", 1},
	"Wh":    {"_wh", "_joules", 3600},
	"°C":    {"_c", "_celsius", 1},
	"MHz":   {"_mhz", "_hertz", 1e6},
}

var scopeNames = map[metric.Scope]string{metric.ScopeDevice: "gpu", metric.ScopeNode: "node", metric.ScopeStep: "step"}

// Prometheus wants the unit last, which these names have first.
var reworded = map[metric.Name]string{metric.SecondsPerStep: "duration_seconds", metric.JoulesPerStep: "energy_joules"}

// familyOf names a metric of the catalogue, and gives the factor to its base unit.
func familyOf(d metric.Description) (f Family, scale float64) {
	unit := baseUnits[d.Unit]
	name := cmp.Or(reworded[d.Name], strings.TrimSuffix(string(d.Name), unit.suffix)+unit.name)
	f = Family{"gpuboard_" + cmp.Or(scopeNames[d.Scope], string(d.Scope)) + "_" + name, gauge, d.Help}
	if d.Merge == metric.Total {
		f.Name, f.Type = f.Name+"_total", counter
	}
	return f, cmp.Or(unit.scale, 1)
}

// The metrics that the catalogue lacks.
var (
	sampleTime = Family{"gpuboard_sample_timestamp_seconds", gauge, "When the latest sample was taken."}
	gpuInfo    = Family{"gpuboard_gpu_info", gauge, "A GPU's identity; always 1."}
	gpuUp      = Family{"gpuboard_gpu_up", gauge, "1 while the GPU can be read, and 0 while it is lost or its driver does not answer."}
	step       = Family{"gpuboard_job_step", gauge, "The trainer's latest step."}
	hung       = Family{"gpuboard_job_hung", gauge, "1 while the job is hung, and otherwise 0."}
	stalled    = Family{"gpuboard_job_stalled", gauge, "1 while the job has long been starting or stalled, and otherwise 0."}
	gpuSeconds = Family{"gpuboard_job_gpu_seconds_total", counter, "GPU time, by the part of the budget that it went to."}
	lost       = Family{"gpuboard_job_lost_gpu_seconds_total", counter, "Lost GPU time, by the phase that the job was in: an estimate."}
)

// Families lists every metric that may be served.
func Families() []Family {
	families := []Family{sampleTime, gpuInfo, gpuUp, step, hung, stalled, gpuSeconds, lost}
	for _, d := range metric.All() {
		f, _ := familyOf(d)
		families = append(families, f)
	}
	return families
}
