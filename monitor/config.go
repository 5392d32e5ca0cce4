package monitor

import (
	"context"
	"log/slog"
	"time"

	"github.com/gpuboard/gpuboard/metric"
	"github.com/gpuboard/gpuboard/tfevents"
)

// A Config sets up a [GpuMonitor]. A zero field means the default, but there
// must be somewhere to write: a LogDir, a Writer or a Sink.
type Config struct {
	// LogDir is the directory that TensorBoard is shown. Each start takes a
	// fresh one within it: gpu/<Name>, then gpu/<Name>.2, and so on.
	LogDir string
	// Name tells this machine from others in LogDir. The default is its host name.
	Name string
	// Writer takes the place of LogDir, to log into the trainer's own file.
	// The monitor does not close it.
	Writer *tfevents.Writer

	// Interval is the time between samples: 1 s by default, and 10 ms at least.
	Interval time.Duration
	// DetailEvery is the number of samples from one detail sample to the next,
	// 10 by default. The first and the last are detail samples too.
	DetailEvery int

	// GPUs is "all", or a list of indices and UUIDs such as "0,1". The default
	// is the GPUs that CUDA_VISIBLE_DEVICES shows, whatever the Source. Those that
	// have a Board are AMD's, which ROCR_VISIBLE_DEVICES and HIP_VISIBLE_DEVICES
	// select too. Naming one that is not there gives a warning, and an error from Stop.
	//
	// CUDA numbers mixed models in an order of its own. Where that leaves the variable's
	// indices ambiguous, all GPUs are read, and the report covers those that the job uses.
	GPUs string

	// HangAfter is how long the job must make no progress to count as hung. The default
	// is 3 minutes, or three times its longest pause so far if that is more.
	HangAfter time.Duration
	// OnAlert is told of each finding that should wake someone, such as a hang or a
	// fault of a GPU, once when it begins. It is called as a [Sink] is.
	OnAlert func(Finding)

	// Source is [Auto] by default.
	Source Source
	// Sinks are further receivers of each snapshot.
	Sinks []Sink
	// Logger hears of each trouble when it starts and when it ends. The default
	// is [slog.Default].
	Logger *slog.Logger
}

// A Source reads GPUs.
//
// A monitor makes one call at a time, and copies what it gets. A call that blocks
// or panics costs only its samples. Read may return both data and an error. Its
// context ends when the monitor stops.
type Source interface {
	Read(context.Context) (metric.Snapshot, error)
}

// A Sink receives every snapshot, in order, on a goroutine of its own.
//
// A snapshot has no Devices while there is no GPU, or while a slow Source has yet
// to answer. It has what the charts have: running totals, the node's values, and
// the points on the step axis. A Sink may keep a snapshot, but not change it.
//
// An error or a panic is logged, and the next snapshot comes all the same. While
// Write blocks, up to 512 snapshots wait, and further ones are dropped. Its
// context ends when Stop gives up on it. Messages call a Sink by its String
// method, if it has one.
type Sink interface {
	Write(context.Context, metric.Snapshot) error
}
