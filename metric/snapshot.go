package metric

import "time"

// A Snapshot is one reading of a machine. A source need only fill in Devices.
type Snapshot struct {
	Devices       []Device
	Source        string // "nvml", "smi" or "amd", or what another source calls itself
	DriverVersion string
	CUDAVersion   string // the newest that the driver can run

	// Notes are standing facts, such as why a metric cannot be had.
	// A monitor passes each on once.
	Notes []string
	// Warnings are troubles that hold at this reading. A monitor says when
	// each starts and ends, and knows them by their text.
	Warnings []string

	Time   time.Time // a monitor sets this field and the rest, whatever a source puts in them
	Detail bool      // whether the costlier metrics were read too
	Host   Values    // of the host and the job, on detail samples
	Events []Event   // what happened since the snapshot before
	Node   Values    // the metrics of [ScopeNode]
	Steps  []Step    // the points on the step axis that were finished since the snapshot before
}

// A Step is a point on the trainer's step axis. It sums up the samples since the
// point before.
type Step struct {
	Time   time.Time // when the trainer reached the step
	Step   int64
	Values Values // the metrics of [ScopeStep]
}

// A Device is the reading of one GPU or MIG instance. What is unknown is left
// at its zero value.
type Device struct {
	Index      int // as nvidia-smi or rocm-smi shows it; for a MIG instance, within its GPU
	UUID, Name string
	Values     Values
	// Totals holds each running [Total] as its chart shows it: the growth since
	// recording began. A monitor sets it on detail samples.
	Totals Values

	// Err says why values that the device should have are missing. A device
	// with an error and no values is lost.
	Err error

	Instances []Device  // the MIG instances
	Processes []Process // nil where they were not read; empty where there are none
	Xids      []int     // the codes of Xid errors since the reading before
	UsedByJob bool      // set by a monitor once it takes the GPU for the job's

	ComputeCapability string // such as "9.0"
	ComputeMode       string // such as "Default" or "Exclusive_Process"
	Cores             int
	Multiprocessors   int
	InstanceID        string // of a MIG instance: "<GPU instance>/<compute instance>"; of one of several GPUs on a Board, its number there

	// Board is the PCI address of an AMD card, such as "0000:0a:00.0". Its dies or
	// partitions are GPUs of their own, and the first has the power and energy of all.
	Board string
	// Ordinal is an AMD GPU's number in ROCm, whose order is not that of Index.
	Ordinal int
	// LoadSticks says that this model can show full load while it is idle.
	LoadSticks bool
}

// A Process is a user of a GPU.
type Process struct {
	PID       int     // as the driver gives it: in a container, often the host's
	MemoryGiB float64 // NaN where the driver does not tell
}

// An Event is something that a monitor tells the user.
type Event struct {
	Kind    EventKind
	GPUs    []int // the indices concerned; none for the whole machine
	Message string
	Ended   bool // the trouble that an earlier Event announced is over
}

// An EventKind classifies an [Event]. Later versions may add kinds.
type EventKind string

// The kinds of event. All but EventNote are warnings.
const (
	EventNote      EventKind = "note"
	EventWarning   EventKind = "warning"     // from a source, such as a fall-back on nvidia-smi
	EventNoGPU     EventKind = "no_gpu"      // no GPU can be read
	EventHang      EventKind = "driver_hang" // the source does not answer
	EventGPULost   EventKind = "gpu_lost"
	EventMetricGap EventKind = "metric_gap" // a metric that worked has stopped
	EventXid       EventKind = "xid"
	EventECC       EventKind = "ecc"
	EventJobHung   EventKind = "job_hung" // no GPU has worked, and no step has come, for minutes
	EventSink      EventKind = "sink"     // the log directory or a sink fails or blocks
)
