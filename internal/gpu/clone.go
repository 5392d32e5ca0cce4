package gpu

import (
	"slices"

	"github.com/gpuboard/gpuboard/metric"
)

// CloneReading returns a copy of what a source has filled in, which the source may use again.
func CloneReading(s metric.Snapshot) metric.Snapshot {
	s.Devices, s.Notes, s.Warnings = Clone(s.Devices), slices.Clone(s.Notes), slices.Clone(s.Warnings)
	return s
}

// Clone returns a copy of the GPUs that shares no slice with them.
func Clone(gpus []metric.Device) []metric.Device {
	gpus = slices.Clone(gpus)
	for i := range gpus {
		d := &gpus[i]
		d.Instances, d.Processes, d.Xids = Clone(d.Instances), slices.Clone(d.Processes), slices.Clone(d.Xids)
	}
	return gpus
}
