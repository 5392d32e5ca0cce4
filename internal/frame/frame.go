// Package frame makes the one value that every receiver gets: a sample with all
// that follows from it. Its numbers are rounded as an event file holds them, so
// that a report comes out the same live and from disk.
package frame

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/gpuboard/gpuboard/internal/gpu"
	"github.com/gpuboard/gpuboard/metric"
)

// A Frame is one moment of a recording. Most are samples. Receivers share a
// Frame, so none may change it.
type Frame struct {
	Time time.Time
	// Tick is the place on the time axis: whole seconds since the start, but
	// above that of the sample before.
	Tick int64

	Facts
	GPUs       []GPU
	Node, Host Points // Host has the job's metrics too
	Steps      []Step
	Signs      Signs
	Activity   Activity
	Events     []metric.Event
	End        *Outcome // in the last frame of a recording that was closed

	// The rest is for people and for a caller's Sinks, and is not read back from disk.

	Reading *metric.Snapshot // from which a sample was made
	Report  string           // in Markdown
	Picture []byte           // the timeline as a PNG, now and then
	Losses  []Loss           // in a detail sample
	Stacks  []Stack          // of every rank, when the job is found hung
}

// Facts hold until a later frame replaces them. Each is nil where it has not changed.
type Facts struct {
	Start   *Start
	Devices []Device // in order
	JobGPUs []gpu.ID // those that the job has used so far
	Trainer *Trainer
	Driver  *Driver // for people only
}

// Update replaces the facts that have changed.
func (f *Facts) Update(later Facts) {
	f.Start, f.Trainer, f.Driver = cmp.Or(later.Start, f.Start), cmp.Or(later.Trainer, f.Trainer), cmp.Or(later.Driver, f.Driver)
	if later.Devices != nil {
		f.Devices = later.Devices
	}
	if later.JobGPUs != nil {
		f.JobGPUs = later.JobGPUs
	}
}

// Start describes a recording, in its first frame.
type Start struct {
	Interval  time.Duration // between samples; zero in an imported log
	Job       string        // in words, what the job's metrics cover; empty for no job
	HangAfter time.Duration // as the user gave it, or zero
	Segment   time.Duration // how long a frame may take to reach the disk; only a recording that is read back knows
	Launched  time.Time     // when the job was, which is the same for each of its recorders; may be zero
	Averaged  bool          // each reading is a mean since the sample before, and not that of a moment
	// GPUsInferred says that an imported log did not name the job's GPUs, so they were told from their readings.
	GPUsInferred bool
	Undated      bool // an imported log had no dates, so only the time between its samples is real
	Simulated    bool
	Name         string // of the machine, as given: without the number of a second start
}

// A Device describes a GPU or a MIG instance. What is unknown is zero.
type Device struct {
	ID                gpu.ID
	UUID, Name        string
	MemoryTotalGiB    float64
	MemoryReservedGiB float64
	PowerLimitW       float64 // the highest so far
	// LoadSticks says that this model can show full load while it is idle, so that
	// a full load alone does not show that it works.
	LoadSticks bool
	// Board is the same for GPUs that share a power sensor, and otherwise empty.
	// The first of them has the power of all, and the others have none.
	Board string
}

// A Driver says how the GPUs are read.
type Driver struct{ Source, Version, CUDAVersion string }

// A Trainer says where the steps come from.
type Trainer struct {
	Source string // the kind, such as "events"
	Name   string // of the run or the file
	// PerEpoch says that the trainer counts within each epoch, or not at all. The steps
	// are then added up from where this recording began, and are not the trainer's own.
	PerEpoch bool
}

// An Outcome says how the job ended. It is zero where that is not known.
type Outcome struct {
	Exited      bool // by itself, with ExitCode
	ExitCode    int
	Signal      string // that killed it, such as "SIGKILL"
	OutOfMemory bool   // the kernel killed one of its processes for host memory
	EndedAsHung bool   // by gpuboard, as the user had asked
	Vanished    bool   // it ended without closing its monitor, and how is not known

	Failure *Failure // why, if it failed and more is known than that
}

// A GPU is what a sample has of a GPU or a MIG instance.
type GPU struct {
	ID     gpu.ID
	Points Points
	// These are the readings of this very sample, where a point is a mean since the
	// detail sample before. Each is NaN where unknown, as in older recordings.
	PowerW, MemoryBusy float64
}

// A Step says that the trainer reached a step. It has no Points if no sample
// belongs to it, as none does to the first step and to one that goes back.
type Step struct {
	Time   time.Time
	Step   int64
	Points Points
	// Loss is the trainer's latest since the step before. It may be NaN or infinite.
	Loss    float64
	HasLoss bool
}

// A Point is one point of a chart. A NaN marks where its series stops.
type Point struct {
	Name  metric.Name
	Value float64
}

// Points are those of one GPU, or of one scope, that are due at a sample.
type Points []Point

// Get returns the named value, or NaN.
func (points Points) Get(name metric.Name) float64 {
	for _, p := range points {
		if p.Name == name {
			return p.Value
		}
	}
	return math.NaN()
}

// IsSample reports whether the frame has any reading.
func (f *Frame) IsSample() bool { return len(f.GPUs)+len(f.Host) > 0 }

// After returns a copy of f that also has the facts, events, steps and stacks of
// an earlier frame, which a receiver had no room for.
func (f *Frame) After(dropped *Frame) *Frame {
	const maxEvents, maxSteps = 512, 512
	merged := *f
	merged.Facts = dropped.Facts
	merged.Update(f.Facts)
	merged.Events = slices.Concat(dropped.Events[:min(len(dropped.Events), maxEvents)], f.Events)
	merged.Steps = slices.Concat(dropped.Steps[:min(len(dropped.Steps), maxSteps)], f.Steps)
	if f.Stacks == nil {
		merged.Stacks = dropped.Stacks
	}
	return &merged
}
