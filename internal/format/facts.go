package format

import (
	"time"

	"github.com/gpuboard/gpuboard/internal/frame"
	"github.com/gpuboard/gpuboard/metric"
	"github.com/gpuboard/gpuboard/tfevents"
)

const (
	// Version is that of the files that this code writes.
	Version = 1
	// Plugin is the plugin name of every fact. TensorBoard ignores it.
	Plugin = "gpuboard"
	// FactPrefix opens the tag of a fact, which ends in the fact's key.
	FactPrefix = "gpuboard/facts/"
)

// A Fact is what tools need and no chart shows, stored as a text in JSON. It has
// one of its fields set. Keys may be added, and none is ever renamed or removed.
type Fact struct {
	Start   *start   `json:"start,omitempty"`
	Devices []device `json:"devices,omitempty"`
	JobGPUs []string `json:"job_gpus,omitempty"`
	Trainer *trainer `json:"trainer,omitempty"`
	// PowerW has a number for each of the Devices, which is 0 where unknown.
	PowerW []float64 `json:"power_w,omitempty"`
	// MemoryBusy goes with PowerW, and has a percentage for each, or unknownPercent.
	MemoryBusy []byte    `json:"memory_busy,omitempty"`
	Step       *int64    `json:"step,omitempty"` // one that this file's by_step charts lack
	Places     []place   `json:"places,omitempty"`
	Signs      []byte    `json:"signs,omitempty"`
	Activity   *activity `json:"activity,omitempty"`
	Event      *event    `json:"event,omitempty"`
	Outcome    *outcome  `json:"outcome,omitempty"`
	End        bool      `json:"end,omitempty"`
	Loss       string    `json:"loss,omitempty"` // at the event's step; a text, since JSON has no NaN
}

const unknownPercent = 255

type start struct {
	Format           int       `json:"format"`
	IntervalSeconds  float64   `json:"interval_seconds,omitempty"`
	Job              string    `json:"job,omitempty"`
	Simulated        bool      `json:"simulated,omitempty"`
	Name             string    `json:"name,omitempty"`
	HangAfterSeconds float64   `json:"hang_after_seconds,omitempty"`
	SegmentSeconds   float64   `json:"segment_seconds,omitempty"`
	Averaged         bool      `json:"averaged,omitempty"`
	Launched         time.Time `json:"launched,omitzero"`
	GPUsInferred     bool      `json:"gpus_inferred,omitempty"`
	Undated          bool      `json:"undated,omitempty"`
}

type device struct {
	ID                string  `json:"id"` // the first part of its tags
	UUID              string  `json:"uuid,omitempty"`
	Name              string  `json:"name,omitempty"`
	MemoryTotalGiB    float64 `json:"memory_total_gib,omitempty"`
	MemoryReservedGiB float64 `json:"memory_reserved_gib,omitempty"`
	PowerLimitW       float64 `json:"power_limit_w,omitempty"`
	LoadSticks        bool    `json:"load_sticks,omitempty"`
	Board             string  `json:"board,omitempty"`
}

type trainer struct {
	Source   string `json:"source"`
	Name     string `json:"name,omitempty"`
	PerEpoch bool   `json:"per_epoch,omitempty"`
}

type event struct {
	Kind    metric.EventKind `json:"kind"`
	GPUs    []int            `json:"gpus,omitempty"`
	Message string           `json:"message"`
	Ended   bool             `json:"ended,omitempty"`
}

type outcome struct {
	Exited      bool   `json:"exited,omitempty"`
	ExitCode    int    `json:"exit_code,omitempty"`
	Signal      string `json:"signal,omitempty"`
	OutOfMemory bool   `json:"out_of_memory,omitempty"`
	EndedAsHung bool   `json:"ended_as_hung,omitempty"`
	Vanished    bool   `json:"vanished,omitempty"`

	Failure *frame.Failure `json:"failure,omitempty"`
}

// IsRecorded reports whether an event is one of a recording's that holds facts.
func IsRecorded(e tfevents.Event) bool { return len(e.Texts) > 0 && e.Texts[0].Plugin == Plugin }
