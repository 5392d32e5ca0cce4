package analysis

import (
	"github.com/gpuboard/gpuboard/internal/analysis/life"
	"github.com/gpuboard/gpuboard/internal/gpu"
)

// The types in this file are the evidence of findings. Load is in percent.

// A HostCause is what the host's metrics show for the time of a finding. Each
// field is zero unless it is high enough to be the likely cause.
type HostCause struct{ CPUPercent, IOWaitPercent float64 }

// A Hang is the evidence that a job is hung.
type Hang = life.Hang

// A Rank says where one of a hung job's ranks stands.
type Rank = life.Rank

// Outlived says for how many seconds a node's peers went on after its recording ended.
type Outlived struct{ Seconds float64 }

// Faults lists what went wrong with a GPU, in order.
type Faults []GPUFault

// A GPUFault is an event that was recorded, or a count of errors that had none.
type GPUFault struct {
	Message   string
	Xids, ECC int
}

// NeverUsed says that GPUs did nothing.
type NeverUsed struct {
	Load        float64
	All         bool // the GPUs of the run
	HoldsMemory bool // so a model is loaded
}

// LongStartup says that training began late, in a run of so many seconds.
type LongStartup struct {
	RunSeconds float64
	Host       HostCause
}

// A Holdup says which GPUs mostly stood idle in some pauses, which spun, and which of
// their peers worked meanwhile.
type Holdup struct{ Idle, Waiting, Working []gpu.ID }

// Stalls are long pauses. The finding's span is that of the longest.
type Stalls struct {
	Holdup
	Count                        int
	LongestSeconds, TotalSeconds float64
	UsualLoad                    float64
	Host                         HostCause
}

// ShortPauses add up to Percent of training.
type ShortPauses struct {
	Holdup
	Count   int     // 0 where the samples are too sparse to tell
	Seconds float64 // on average, or NaN then
	Percent float64
}

// IdleToEnd says that busy GPUs went idle for good.
type IdleToEnd struct {
	Seconds, UsualLoad float64
	GivenBack          []gpu.ID
	Succeeded          bool // the job is known to have
}

// SlowSteps says that the typical step went from Before to After seconds.
type SlowSteps struct {
	Before, After float64
	FromStep      int64
	GoesOn        bool // to the last step
	Host          HostCause
}

// Throttling says that heat or hardware slowed the clocks.
type Throttling struct{ Seconds, TemperatureC float64 }

// A Deviation is a way to stand apart from one's peers.
type Deviation int

// The deviations, in the order in which they are tried.
const (
	LagsInLoad Deviation = iota
	LagsInClock
	LeadsInLoad
)

// Apart says that GPUs, or a node, differ from their peers.
type Apart struct {
	Deviation  Deviation
	Own, Peers float64
	IsNode     bool
	Host       HostCause
}

// LateRanks says that ranks waited within their steps, for Percent of training.
type LateRanks struct {
	Percent float64
	Late    []gpu.ID // those that they waited for; none if they took turns
	Host    HostCause
}

// A Straggler has more work in each step than its peers, which do Percent less at the same load.
type Straggler struct {
	Waiting []gpu.ID
	Percent float64
}

// LittleWork is full load at a small share of the power limit, with hardly any memory traffic.
type LittleWork struct{ Load, PowerPercent, MemoryBusy float64 }

// LowLoad is load that is low, or saws, all through training.
type LowLoad struct {
	Load          float64
	Seconds       float64 // of training, which in a recording of several jobs are few of the finding's span
	DipsPerMinute float64 // to below [budget.DipTo]; NaN where load does not saw
	Host          HostCause
}

// A Slump is one long stretch of low load.
type Slump struct {
	Load, UsualLoad float64
	Host            HostCause
}

// FewSMs says that kernels ran all the time, on a small part of the GPU.
type FewSMs struct{ Load, SMPercent float64 }

// RisingMemory is a steady rise, in GiB or, where the total is unknown, in percent.
type RisingMemory struct {
	From, To      float64
	InPercent     bool
	SecondsToFull float64
}

// LittleHeadroom says that memory came near to full.
type LittleHeadroom struct{ PeakPercent, HeadroomGiB float64 }

// NaNLoss is the evidence for a loss that turned NaN or infinite, and stayed so.
type NaNLoss struct {
	Unit        string // "step" or "epoch"
	First, Last int64  // at which it was seen so
	IsInfinite  bool   // at first
	GPUSeconds  float64
}

// RedoneWork is the evidence for steps that were done twice.
type RedoneWork struct {
	Restarts
	Advice CheckpointAdvice
}

// IdleTensorCores says that GPUs did their arithmetic in the FP32 pipe. The figures are in percent.
type IdleTensorCores struct {
	FP32, Tensor float64
	FP16Only     bool // their tensor cores take neither BF16 nor TF32
}
