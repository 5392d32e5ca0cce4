//go:build linux && cgo && !nonvml

package nvml

import (
	"time"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/gpuboard/gpuboard/metric"
)

var activityMetrics = [...]struct {
	id   nvml.GpmMetricId
	name metric.Name
}{
	{nvml.GPM_METRIC_SM_UTIL, metric.SMActivePercent},
	{nvml.GPM_METRIC_ANY_TENSOR_UTIL, metric.TensorActivePercent},
	{nvml.GPM_METRIC_FP32_UTIL, metric.FP32ActivePercent},
	{nvml.GPM_METRIC_DRAM_BW_UTIL, metric.MemoryBandwidthPercent},
	{nvml.GPM_METRIC_SM_OCCUPANCY, metric.SMOccupancyPercent},
	{nvml.GPM_METRIC_PCIE_RX_PER_SEC, metric.PCIeRxMiBps},
	{nvml.GPM_METRIC_PCIE_TX_PER_SEC, metric.PCIeTxMiBps},
	{nvml.GPM_METRIC_NVLINK_TOTAL_RX_PER_SEC, metric.NVLinkRxMiBps},
	{nvml.GPM_METRIC_NVLINK_TOTAL_TX_PER_SEC, metric.NVLinkTxMiBps},
}

// minWindow is a little over the 100 ms that GPM needs between two samples.
const minWindow = 110 * time.Millisecond

// An activity measures a device through GPM, over the whole time between two
// detail readings. Its methods do nothing on nil.
type activity struct {
	take         func(nvml.GpmSample) nvml.Return
	query        *gpmQuery // the library's
	older, newer nvml.GpmSample
	taken        time.Time // when the older sample was taken; zero before the first
	last         metric.Values
}

func newActivity(lib *library, gpu nvml.Device, take func(nvml.GpmSample) nvml.Return) *activity {
	support, _ := ask(lib, "nvmlGpmQueryDeviceSupport", gpu.GpmQueryDeviceSupport)
	if support.IsSupportedDevice == 0 || !lib.has("nvmlGpmSampleFree", "nvmlGpmSampleGet", "nvmlGpmMetricsGet") {
		return nil
	}
	a := &activity{take: take, query: lib.gpmQuery()}
	a.older, _ = ask(lib, "nvmlGpmSampleAlloc", nvml.GpmSampleAlloc)
	a.newer, _ = ask(lib, "nvmlGpmSampleAlloc", nvml.GpmSampleAlloc)
	if a.older == nil || a.newer == nil {
		a.free()
		return nil
	}
	return a
}

// read sets the activity since the last sample. If that was too recent for GPM,
// it repeats the values from then.
func (a *activity) read(v *metric.Values) {
	if a == nil {
		return
	}
	if time.Since(a.taken) >= minWindow {
		a.measure()
	}
	for name, value := range a.last.All() {
		v.Set(name, value)
	}
}

func (a *activity) measure() {
	a.last = metric.Values{}
	if a.take(a.newer) != nvml.SUCCESS {
		a.taken = time.Time{}
		return
	}
	if !a.taken.IsZero() {
		a.query.between(a.older, a.newer, &a.last)
	}
	a.older, a.newer, a.taken = a.newer, a.older, time.Now()
}

func (a *activity) free() {
	if a == nil {
		return
	}
	for _, sample := range []nvml.GpmSample{a.older, a.newer} {
		if sample != nil {
			_ = sample.Free()
		}
	}
}
