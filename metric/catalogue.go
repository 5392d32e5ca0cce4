// Package metric holds the catalogue of everything that gpuboard measures, and
// the types that carry a reading from a source to its sinks.
//
// A metric's name is the last part of its TensorBoard tag, and its unit is the
// same everywhere and never changes. Later versions may add metrics.
package metric

import (
	"math"
	"slices"
)

// A Name identifies a metric within its [Scope].
type Name string

// The metrics of one GPU. [All] describes them.
const (
	Load                Name = "load"
	MemoryUtilization   Name = "memory_utilization"
	MemoryUsedGiB       Name = "memory_used_gib"
	MemoryBusyPercent   Name = "memory_busy_percent"
	PowerW              Name = "power_w"
	EnergyWh            Name = "energy_wh"
	TemperatureC        Name = "temperature_c"
	ClockSMMHz          Name = "clock_sm_mhz"
	ClockMemoryMHz      Name = "clock_memory_mhz"
	FanPercent          Name = "fan_percent"
	SMActivePercent     Name = "sm_active_percent"
	TensorActivePercent Name = "tensor_active_percent"
	PCIeRxMiBps         Name = "pcie_rx_mibps"
	PCIeTxMiBps         Name = "pcie_tx_mibps"
	NVLinkRxMiBps       Name = "nvlink_rx_mibps"
	NVLinkTxMiBps       Name = "nvlink_tx_mibps"
	JobMemoryGiB        Name = "job_memory_gib"
	ThrottledSeconds    Name = "throttled_seconds"
	PowerCappedSeconds  Name = "power_capped_seconds"
	ECCErrors           Name = "ecc_errors"
	XidErrors           Name = "xid_errors"
	MemoryTotalGiB      Name = "memory_total_gib"
	MemoryFreeGiB       Name = "memory_free_gib"
	PowerLimitW         Name = "power_limit_w"
	Throttled           Name = "throttled"
	PowerCapped         Name = "power_capped"

	FP32ActivePercent      Name = "fp32_active_percent"
	MemoryBandwidthPercent Name = "memory_bandwidth_percent"
	SMOccupancyPercent     Name = "sm_occupancy_percent"
)

// The metrics of the host and the job, found in [Snapshot.Host].
const (
	CPUPercent    Name = "cpu_percent"
	IOWaitPercent Name = "iowait_percent"
	MemoryPercent Name = "memory_percent"
	ShmPercent    Name = "shm_percent"
	DiskReadMiBps Name = "disk_read_mibps"
	NetRxMiBps    Name = "net_rx_mibps"
	NetTxMiBps    Name = "net_tx_mibps"
	RDMARxMiBps   Name = "rdma_rx_mibps"
	RDMATxMiBps   Name = "rdma_tx_mibps"
	CPUCores      Name = "cpu_cores"
	MemoryGiB     Name = "memory_gib"
)

// The metrics that are computed from several readings. A monitor puts them in
// [Snapshot.Node] and [Snapshot.Steps].
const (
	LoadMean             Name = "load_mean"
	LoadMin              Name = "load_min"
	MemoryUtilizationMax Name = "memory_utilization_max"
	MemoryPeakGiB        Name = "memory_peak_gib"
	IdleSeconds          Name = "idle_seconds"
	SecondsPerStep       Name = "seconds_per_step"
	JoulesPerStep        Name = "joules_per_step"
	WorkingPercent       Name = "working_percent"
)

// A Scope says what a metric describes. Its text is the first part of the tag.
type Scope string

// The scopes.
const (
	ScopeDevice Scope = "GPU_<i>" // one GPU or MIG instance; <i> stands for its index
	ScopeNode   Scope = "GPU"     // the job's GPUs on one machine
	ScopeHost   Scope = "host"
	ScopeJob    Scope = "job"
	ScopeStep   Scope = "by_step" // the job's GPUs, on the trainer's step axis
)

// A Cadence says when a metric is written.
type Cadence string

// The cadences.
const (
	EverySample   Cadence = "every_sample"
	OnDetail      Cadence = "detail"     // on detail samples
	OnceAboveZero Cadence = "above_zero" // on detail samples, from its first value above 0
	OnStep        Cadence = "step"       // on the trainer's steps
	Uncharted     Cadence = "uncharted"
)

// A Merge says how the samples since a metric was last written become one point.
type Merge string

// The ways to merge.
const (
	Mean Merge = "mean"
	Max  Merge = "max"
	// Total marks a running total. A reading may count from any origin, and
	// start again; the chart shows the growth since recording began.
	Total Merge = "total"
)

// A Range holds the values that a metric can have, both ends included. A value
// outside it is left out of a reading. Later versions may widen a range.
type Range struct{ Min, Max float64 }

// The ranges that several metrics share. Every upper end lies well above what
// today's hardware reaches, so that a real extreme stays.
var (
	nonNegative = Range{0, math.Inf(1)}
	percent     = Range{0, 100}
	gpuMemory   = Range{0, 4096}
	pcie        = Range{0, 500_000}
	nvlink      = Range{0, 5_000_000}
	errorCount  = Range{0, 1_000_000_000}
)

// A Description is one row of the catalogue.
type Description struct {
	Scope   Scope
	Name    Name
	Unit    string
	Range   Range
	Cadence Cadence
	Merge   Merge // empty where samples are never merged
	Help    string
}

// All returns the catalogue.
func All() []Description { return slices.Concat(readings[:], computed[:]) }

// readings are the metrics that a source or the host gives.
var readings = [...]Description{
	{ScopeDevice, Load, "%", percent, EverySample, Mean, "Share of time in which any kernel ran."},
	{ScopeDevice, MemoryUtilization, "%", percent, EverySample, Max, "Share of memory in use."},
	{ScopeDevice, MemoryUsedGiB, "GiB", gpuMemory, OnDetail, Max, "Memory in use, as nvidia-smi shows it."},
	{ScopeDevice, MemoryBusyPercent, "%", percent, OnDetail, Mean, "Share of time in which memory was read or written."},
	{ScopeDevice, PowerW, "W", Range{0, 5000}, OnDetail, Mean, "Power draw."},
	{ScopeDevice, EnergyWh, "Wh", nonNegative, OnDetail, Total, "Energy used, from the driver's counter or else from power."},
	{ScopeDevice, TemperatureC, "°C", Range{0, 125}, OnDetail, Max, "Core temperature."},
	{ScopeDevice, ClockSMMHz, "MHz", Range{0, 6000}, OnDetail, Mean, "Clock of the multiprocessors."},
	{ScopeDevice, ClockMemoryMHz, "MHz", Range{0, 30_000}, OnDetail, Mean, "Clock of the memory."},
	{ScopeDevice, FanPercent, "%", Range{0, 200}, OnDetail, Mean, "Fan speed that the driver asks for."},
	{ScopeDevice, SMActivePercent, "%", percent, OnDetail, Mean, "Share of multiprocessors at work."},
	{ScopeDevice, TensorActivePercent, "%", percent, OnDetail, Mean, "Share of time in which tensor cores worked."},
	{ScopeDevice, FP32ActivePercent, "%", percent, OnDetail, Mean, "Share of time in which the FP32 pipe, outside the tensor cores, worked."},
	{ScopeDevice, MemoryBandwidthPercent, "%", percent, OnDetail, Mean, "Memory traffic, as a share of the most that the GPU can move."},
	{ScopeDevice, SMOccupancyPercent, "%", percent, OnDetail, Mean, "Warps on the multiprocessors, as a share of the most that they can hold."},
	{ScopeDevice, PCIeRxMiBps, "MiB/s", pcie, OnDetail, Mean, "PCIe traffic to the GPU."},
	{ScopeDevice, PCIeTxMiBps, "MiB/s", pcie, OnDetail, Mean, "PCIe traffic from the GPU."},
	{ScopeDevice, NVLinkRxMiBps, "MiB/s", nvlink, OnDetail, Mean, "NVLink traffic to the GPU."},
	{ScopeDevice, NVLinkTxMiBps, "MiB/s", nvlink, OnDetail, Mean, "NVLink traffic from the GPU."},
	{ScopeDevice, JobMemoryGiB, "GiB", gpuMemory, OnDetail, Max, "GPU memory held by the job's processes."},
	{ScopeDevice, ThrottledSeconds, "s", nonNegative, OnceAboveZero, Total, "Time in which heat or hardware slowed the clocks."},
	{ScopeDevice, PowerCappedSeconds, "s", nonNegative, OnceAboveZero, Total, "Time at the power limit, which is normal at full load."},
	{ScopeDevice, ECCErrors, "count", errorCount, OnceAboveZero, Total, "Uncorrected memory errors."},
	{ScopeDevice, XidErrors, "count", errorCount, OnceAboveZero, Total, "Xid errors raised by the driver."},
	{ScopeDevice, MemoryTotalGiB, "GiB", gpuMemory, Uncharted, "", "Installed memory."},
	{ScopeDevice, MemoryFreeGiB, "GiB", gpuMemory, Uncharted, "", "Memory that can still be allocated."},
	{ScopeDevice, PowerLimitW, "W", Range{1, 5000}, Uncharted, "", "Power limit in force."},
	{ScopeDevice, Throttled, "0 or 1", Range{0, 1}, Uncharted, "", "Whether heat or hardware slows the clocks now."},
	{ScopeDevice, PowerCapped, "0 or 1", Range{0, 1}, Uncharted, "", "Whether the power limit slows the clocks now."},

	{ScopeHost, CPUPercent, "%", nonNegative, OnDetail, Mean, "CPU use, as a share of what the job may use."},
	{ScopeHost, IOWaitPercent, "%", percent, OnDetail, Mean, "Share of time in which the job's CPUs waited for I/O."},
	{ScopeHost, MemoryPercent, "%", percent, OnDetail, Max, "Memory use, as a share of what the job may use."},
	{ScopeHost, ShmPercent, "%", percent, OnDetail, Max, "Share of /dev/shm in use, where data loaders pass batches."},
	{ScopeHost, DiskReadMiBps, "MiB/s", nonNegative, OnDetail, Mean, "Reads from local disks."},
	{ScopeHost, NetRxMiBps, "MiB/s", nonNegative, OnDetail, Mean, "Network traffic received, without RDMA."},
	{ScopeHost, NetTxMiBps, "MiB/s", nonNegative, OnDetail, Mean, "Network traffic sent, without RDMA."},
	{ScopeHost, RDMARxMiBps, "MiB/s", nonNegative, OnDetail, Mean, "Traffic received by the machine's InfiniBand and RoCE ports."},
	{ScopeHost, RDMATxMiBps, "MiB/s", nonNegative, OnDetail, Mean, "Traffic sent by the machine's InfiniBand and RoCE ports."},
	{ScopeJob, CPUCores, "cores", nonNegative, OnDetail, Mean, "CPU use of the job's processes on this host."},
	{ScopeJob, MemoryGiB, "GiB", nonNegative, OnDetail, Max, "Resident memory of the job's processes on this host, summed."},
}

var computed = [...]Description{
	{ScopeNode, LoadMean, "%", percent, EverySample, "", "Mean load of the GPUs."},
	{ScopeNode, LoadMin, "%", percent, EverySample, "", "Load of the least busy GPU."},
	{ScopeNode, MemoryUtilizationMax, "%", percent, EverySample, "", "Share of memory in use on the fullest GPU."},
	{ScopeNode, PowerW, "W", nonNegative, EverySample, "", "Power draw of the GPUs together."},
	{ScopeNode, MemoryPeakGiB, "GiB", gpuMemory, EverySample, "", "The most memory that any one GPU has held so far."},
	{ScopeNode, IdleSeconds, "s", nonNegative, EverySample, "", "Time below 5% load so far, as a mean over the GPUs."},
	{ScopeNode, WorkingPercent, "%", percent, EverySample, "", "Mean load of the GPUs, with waiting for a peer taken out: an estimate."},

	{ScopeStep, LoadMean, "%", percent, OnStep, Mean, "Mean load of the GPUs since the point before."},
	{ScopeStep, LoadMin, "%", percent, OnStep, "", "Lowest load of any GPU since the point before."},
	{ScopeStep, MemoryPeakGiB, "GiB", gpuMemory, OnStep, Max, "The most memory that any one GPU held since the point before."},
	{ScopeStep, SecondsPerStep, "s", nonNegative, OnStep, Mean, "Wall time for one step."},
	{ScopeStep, JoulesPerStep, "J", nonNegative, OnStep, Mean, "Energy of the GPUs for one step: mean power times its wall time."},
	{ScopeStep, WorkingPercent, "%", percent, OnStep, Mean, "Mean load since the point before, with waiting for a peer taken out: an estimate."},
}
