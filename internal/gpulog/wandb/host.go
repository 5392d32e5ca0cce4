package wandb

import (
	"encoding/json"
	"math"
	"strings"
	"time"

	"github.com/gpuboard/gpuboard/internal/stats"
	"github.com/gpuboard/gpuboard/metric"
)

// A hostSample holds the host's readings at one time. A value is NaN where there is none.
type hostSample struct {
	time                      time.Time
	cpuPercent, memoryPercent float64 // of the machine
	// These are of the process that logs.
	processCPUPercent, processMiB float64
	// These are running totals.
	diskReadMiB, receivedBytes, sentBytes float64
}

// A hostRecord gathers a hostSample from the items of a record.
type hostRecord struct {
	hostSample
	hasItems bool
	cores    stats.Mean
	disks    map[string]float64 // the MiB read, by device
}

func newHostRecord() hostRecord {
	n := math.NaN()
	return hostRecord{hostSample: hostSample{time.Time{}, n, n, n, n, n, n, n}}
}

func (h *hostRecord) add(key, text []byte) {
	if string(key) == "network" { // up to version 0.12
		var bytes struct{ Recv, Sent *float64 }
		if json.Unmarshal(text, &bytes) == nil && bytes.Recv != nil && bytes.Sent != nil {
			h.receivedBytes, h.sentBytes = *bytes.Recv, *bytes.Sent
		}
		return
	}
	value, ok := number(text)
	if !ok {
		return
	}
	switch name := string(key); {
	case name == "cpu":
		h.processCPUPercent = value
	case strings.HasPrefix(name, "cpu.") && strings.HasSuffix(name, ".cpu_percent"):
		h.cores.Add(value)
	case name == "memory", name == "memory_percent":
		h.memoryPercent = value
	case name == "proc.memory.rssMB":
		h.processMiB = value
	case name == "network.recv":
		h.receivedBytes = value
	case name == "network.sent":
		h.sentBytes = value
	case strings.HasPrefix(name, "disk.") && strings.HasSuffix(name, ".in"):
		if h.disks == nil {
			h.disks = map[string]float64{}
		}
		h.disks[strings.TrimSuffix(string(key), ".in")] = value
	default:
		return
	}
	h.hasItems = true
}

func (h *hostRecord) sample(at time.Time) (hostSample, bool) {
	h.time, h.cpuPercent = at, h.cores.Value()
	if len(h.disks) > 0 {
		h.diskReadMiB = 0
	}
	for device, mib := range h.disks {
		if !h.repeatsAnother(device) {
			h.diskReadMiB += mib
		}
	}
	return h.hostSample, h.hasItems
}

// repeatsAnother reports whether a device is a partition or a volume, whose reads a listed disk counts too.
func (h *hostRecord) repeatsAnother(device string) bool {
	isVolume := func(name string) bool {
		return strings.HasPrefix(name, "disk.dm-") || strings.HasPrefix(name, "disk.md")
	}
	disk := strings.TrimSuffix(strings.TrimRight(device, "0123456789"), "p")
	for other := range h.disks {
		if other != device && (other == disk || isVolume(device) && !isVolume(other)) {
			return true
		}
	}
	return false
}

// values returns the metrics of a sample, given the one before it, which may be nil,
// and the number of CPUs, which may be 0.
func (h *hostSample) values(before *hostSample, cpus float64) (v metric.Values) {
	const mib, mibPerGiB = 1 << 20, 1024
	v.Set(metric.CPUPercent, h.cpuPercent)
	v.Set(metric.MemoryPercent, h.memoryPercent)
	v.Set(metric.MemoryGiB, h.processMiB/mibPerGiB)
	if cpus > 0 {
		v.Set(metric.CPUCores, h.processCPUPercent/100*cpus)
	}
	if before == nil {
		return v
	}
	rate := func(name metric.Name, growth float64) {
		if growth >= 0 { // a counter that was reset leaves a gap
			v.Set(name, growth/h.time.Sub(before.time).Seconds())
		}
	}
	rate(metric.DiskReadMiBps, h.diskReadMiB-before.diskReadMiB)
	rate(metric.NetRxMiBps, (h.receivedBytes-before.receivedBytes)/mib)
	rate(metric.NetTxMiBps, (h.sentBytes-before.sentBytes)/mib)
	return v
}
