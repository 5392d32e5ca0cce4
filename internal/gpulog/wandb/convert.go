package wandb

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/gpuboard/gpuboard/internal/gpu"
	"github.com/gpuboard/gpuboard/internal/stats"
	"github.com/gpuboard/gpuboard/metric"
)

// metrics gives the metric of each gauge that is one as it stands.
var metrics = [numGauges]metric.Name{
	load: metric.Load, memoryBusy: metric.MemoryBusyPercent, memoryPercent: metric.MemoryUtilization,
	temperature: metric.TemperatureC, powerWatts: metric.PowerW, powerLimit: metric.PowerLimitW,
	smClock: metric.ClockSMMHz, memoryClock: metric.ClockMemoryMHz, fanSpeed: metric.FanPercent, eccErrors: metric.ECCErrors,
	smActive: metric.SMActivePercent, smOccupancy: metric.SMOccupancyPercent, tensorActive: metric.TensorActivePercent,
	fp32Active: metric.FP32ActivePercent, dramActive: metric.MemoryBandwidthPercent,
}

// A converter makes the snapshots of one machine, in order.
type converter struct {
	gpus     map[int]convertedGPU
	cpus     float64
	host     []hostSample // those still to come
	lastHost *hostSample
	checker  gpu.Checker
}

// A convertedGPU holds what is the same in each of a GPU's readings.
type convertedGPU struct {
	metric.Device
	totalBytes, limitWatts float64 // NaN where unknown
	isApple                bool
}

func newConverter(r *run, m *machine, owned ownership) *converter {
	c := &converter{gpus: map[int]convertedGPU{}, cpus: r.env.cpus, host: m.host}
	for index, facts := range m.gpus {
		model := r.env.modelOf(index)
		g := convertedGPU{
			Device:     metric.Device{Index: index, Name: gpu.CleanName(cmp.Or(facts.name, model.name)), UsedByJob: slices.Contains(owned.gpus, index)},
			totalBytes: m.whole(index, memoryBytes, memoryPercent), limitWatts: math.Round(m.whole(index, powerWatts, powerPercent)),
			isApple: facts.isApple,
		}
		if math.IsNaN(g.totalBytes) && model.bytes > 0 {
			g.totalBytes = model.bytes
		}
		c.gpus[index] = g
	}
	return c
}

// whole works out what 100% of an amount is, or returns NaN.
func (m *machine) whole(index int, amount, percent gauge) float64 {
	return stats.Median(series(m.samples, index, func(r *reading) float64 {
		if r.get(amount) > 0 && r.get(percent) > 0 {
			return 100 * r.get(amount) / r.get(percent)
		}
		return math.NaN()
	}))
}

// snapshot converts the first of the samples that are still to come.
func (c *converter) snapshot(samples []sample) *metric.Snapshot {
	s := &samples[0]
	out := &metric.Snapshot{Time: s.time, Source: "a W&B run", Detail: true, Devices: make([]metric.Device, len(s.readings))}
	for i := range s.readings {
		d := &out.Devices[i]
		*d = c.gpus[s.readings[i].index].device(&s.readings[i])
		for _, note := range c.checker.Notes(c.checker.Check(gpu.ID{GPU: d.Index, MIG: gpu.Whole}, d, s.time)) {
			out.Events = append(out.Events, metric.Event{Kind: metric.EventNote, GPUs: []int{d.Index}, Message: note})
		}
	}
	reach := sameSample
	if len(samples) > 1 {
		reach = samples[1].time.Sub(s.time) / 2
	}
	out.Host = c.hostUntil(s.time.Add(reach))
	return out
}

// hostUntil returns the host's latest values up to a time, unless it has returned them before.
func (c *converter) hostUntil(t time.Time) (v metric.Values) {
	before := c.lastHost
	for ; len(c.host) > 0 && !c.host[0].time.After(t); c.host = c.host[1:] {
		c.lastHost = &c.host[0]
	}
	if c.lastHost != before {
		v = c.lastHost.values(before, c.cpus)
		gpu.CheckHost(&v)
	}
	return v
}

func (g convertedGPU) device(r *reading) metric.Device {
	const mib, gib = 1 << 20, 1 << 30
	d := g.Device
	for gauge, name := range metrics {
		if name != "" {
			d.Values.Set(name, float64(r.values[gauge]))
		}
	}
	used := r.get(memoryBytes)
	if math.IsNaN(used) {
		used = r.get(memoryPercent) / 100 * g.totalBytes
	}
	d.Values.Set(metric.MemoryUsedGiB, used/gib)
	d.Values.Set(metric.MemoryTotalGiB, math.Round(g.totalBytes/mib)*mib/gib)
	if !d.Values.Has(metric.PowerLimitW) {
		d.Values.Set(metric.PowerLimitW, g.limitWatts)
	}
	if g.isApple { // its power is erratic, and often 0
		d.Values.Set(metric.PowerW, math.NaN())
		d.Values.Set(metric.PowerLimitW, math.NaN())
	}
	return d
}
