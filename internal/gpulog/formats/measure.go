package formats

import (
	"strings"

	"github.com/gpuboard/gpuboard/internal/gpulog/row"
	"github.com/gpuboard/gpuboard/internal/source/nvidia/smicsv"
)

// newRow returns a row of nvidia-smi's that names no GPU.
func newRow(f *row.Format, l row.Line) row.Row {
	r := row.Row{Format: f, Program: "nvidia-smi", Line: l.Number}
	r.Index = smicsv.NoIndex
	return r
}

// A measure reads one metric, with or without its unit.
type measure struct{ column smicsv.Column }

func measureOf(field string) *measure { return &measure{smicsv.Lookup(field)} }

var (
	measureLoad        = measureOf("utilization.gpu")
	measureFan         = measureOf("fan.speed")
	measureTemperature = measureOf("temperature.gpu")
	measurePower       = measureOf("power.draw")
	measurePowerLimit  = measureOf("enforced.power.limit")
	measureUsed        = measureOf("memory.used")
	measureTotal       = measureOf("memory.total")
	measureECC         = measureOf("ecc.errors.uncorrected.volatile.total")
)

// set leaves the metric absent where the text is no number, such as N/A, ERR! or ??.
func (m *measure) set(r *row.Row, text string) {
	r.Values.Set(m.column.Metric, m.column.Number(strings.TrimSpace(text), false))
}
