//go:build linux && cgo && !nonvml

package nvml

import (
	"math"
	"slices"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/gpuboard/gpuboard/internal/gpu"
	"github.com/gpuboard/gpuboard/metric"
)

// A probe is one question to the driver, in the versions that drivers know it by.
type probe struct {
	detailOnly bool // the call is slow, or its answer seldom changes
	instances  bool // a MIG instance has an answer of its own
	ofModule   bool // where the GPU shares a module with a CPU, the answer is for both
	versions   []call
}

type call struct {
	symbol string
	read   func(nvml.Device, *metric.Values) nvml.Return
}

// availableProbes lists the calls behind each metric, less those that the
// driver lacks. The PCIe throughput call is not among them: it blocks for 20 ms.
func availableProbes(lib *library) []probe {
	quick := func(versions ...call) probe { return probe{versions: versions} }
	slow := func(versions ...call) probe { return probe{detailOnly: true, versions: versions} }
	probes := []probe{
		quick(call{"nvmlDeviceGetUtilizationRates", utilization}),
		{instances: true, versions: []call{{"nvmlDeviceGetMemoryInfo_v2", memoryV2}, {"nvmlDeviceGetMemoryInfo", memoryV1}}},
		quick(call{"nvmlDeviceGetPowerUsage", number(metric.PowerW, 1000, nvml.Device.GetPowerUsage)}),
		quick(call{"nvmlDeviceGetTemperature", number(metric.TemperatureC, 1, temperature)},
			call{"nvmlDeviceGetTemperatureV", number(metric.TemperatureC, 1, temperatureV)}),
		quick(call{"nvmlDeviceGetClockInfo", number(metric.ClockSMMHz, 1, clock(nvml.CLOCK_SM))}),
		quick(call{"nvmlDeviceGetClockInfo", number(metric.ClockMemoryMHz, 1, clock(nvml.CLOCK_MEM))}),
		quick(call{"nvmlDeviceGetCurrentClocksEventReasons", reasons(nvml.Device.GetCurrentClocksEventReasons)},
			call{"nvmlDeviceGetCurrentClocksThrottleReasons", reasons(nvml.Device.GetCurrentClocksThrottleReasons)}),
		slow(call{"nvmlDeviceGetFanSpeed", number(metric.FanPercent, 1, nvml.Device.GetFanSpeed)}),
		slow(call{"nvmlDeviceGetEnforcedPowerLimit", number(metric.PowerLimitW, 1000, nvml.Device.GetEnforcedPowerLimit)}),
		{detailOnly: true, ofModule: true, versions: []call{{"nvmlDeviceGetTotalEnergyConsumption", number(metric.EnergyWh, 3.6e6, nvml.Device.GetTotalEnergyConsumption)}}},
		slow(call{"nvmlDeviceGetTotalEccErrors", number(metric.ECCErrors, 1, uncorrected)}),
	}
	for i := range probes {
		probes[i].versions = slices.DeleteFunc(probes[i].versions, func(c call) bool { return !lib.has(c.symbol) })
	}
	return probes
}

func (p *probe) appliesTo(d *device, detail bool) bool {
	switch {
	case p.detailOnly && !detail:
		return false
	case d.isInstance:
		return p.instances
	}
	return !d.onModule || !p.ofModule
}

func (p *probe) read(handle nvml.Device, v *metric.Values) nvml.Return {
	for _, c := range p.versions {
		if ret := c.read(handle, v); !outdated(ret) {
			return ret
		}
	}
	return nvml.ERROR_NOT_SUPPORTED
}

// number reads a metric that is the driver's figure over a divisor.
func number[T uint32 | uint64](name metric.Name, divisor float64, get func(nvml.Device) (T, nvml.Return)) func(nvml.Device, *metric.Values) nvml.Return {
	return func(d nvml.Device, v *metric.Values) nvml.Return {
		n, ret := get(d)
		if ret == nvml.SUCCESS && n != ^T(0) { // all ones means "not available"
			v.Set(name, float64(n)/divisor)
		}
		return ret
	}
}

func utilization(d nvml.Device, v *metric.Values) nvml.Return {
	u, ret := d.GetUtilizationRates()
	if ret == nvml.SUCCESS {
		v.Set(metric.Load, float64(u.Gpu))
		v.Set(metric.MemoryBusyPercent, float64(u.Memory))
	}
	return ret
}

// memoryV2 leaves the driver's reserve out of what is used, as nvidia-smi has
// since that call came.
func memoryV2(d nvml.Device, v *metric.Values) nvml.Return {
	m, ret := d.GetMemoryInfo_v2()
	return setMemory(v, m.Used, m.Free, m.Total, ret)
}

func memoryV1(d nvml.Device, v *metric.Values) nvml.Return {
	m, ret := d.GetMemoryInfo()
	return setMemory(v, m.Used, m.Free, m.Total, ret)
}

func setMemory(v *metric.Values, used, free, total uint64, ret nvml.Return) nvml.Return {
	if ret == nvml.SUCCESS {
		v.Set(metric.MemoryUsedGiB, gib(used))
		v.Set(metric.MemoryFreeGiB, gib(free))
		v.Set(metric.MemoryTotalGiB, gib(total))
	}
	return ret
}

// gib rounds up to whole MiB, as nvidia-smi does.
func gib(bytes uint64) float64 {
	if bytes == math.MaxUint64 {
		return math.NaN()
	}
	return math.Ceil(float64(bytes)/(1<<20)) / 1024
}

func temperature(d nvml.Device) (uint32, nvml.Return) { return d.GetTemperature(nvml.TEMPERATURE_GPU) }

func temperatureV(d nvml.Device) (uint32, nvml.Return) {
	t, ret := d.GetTemperatureV().V1()
	return uint32(max(t.Temperature, -1)), ret
}

func clock(kind nvml.ClockType) func(nvml.Device) (uint32, nvml.Return) {
	return func(d nvml.Device) (uint32, nvml.Return) { return d.GetClockInfo(kind) }
}

func uncorrected(d nvml.Device) (uint64, nvml.Return) {
	return d.GetTotalEccErrors(nvml.MEMORY_ERROR_TYPE_UNCORRECTED, nvml.VOLATILE_ECC)
}

func reasons(get func(nvml.Device) (uint64, nvml.Return)) func(nvml.Device, *metric.Values) nvml.Return {
	return func(d nvml.Device, v *metric.Values) nvml.Return {
		mask, ret := get(d)
		if ret == nvml.SUCCESS {
			gpu.SetReasons(v, mask)
		}
		return ret
	}
}
