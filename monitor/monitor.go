// Package monitor records a program's GPUs for TensorBoard, beside its loss.
//
//	m := monitor.New(monitor.Config{LogDir: "runs/exp1"})
//	if err := m.Start(ctx); err != nil {
//		return err
//	}
//	defer m.Stop()
//	m.SetStep(step) // wherever the loss is logged
//	fmt.Print(m.Report()) // where the GPU time went
//
// No fault of the driver, the disk or a caller's Source or Sink stops or blocks
// the program. What cannot be read is left out, never written as 0, and the
// Logger is told why. The exception is a crash inside the driver's library,
// which ends the process; the source [SMI] keeps that library out of it.
//
// [Load] reports on a logdir, [Read] gives a single reading, and [Wait] waits for free GPU memory.
//
// # Building
//
// NVML is used on Linux with cgo, unless the build tag "nonvml" is set; every
// other build runs nvidia-smi. A program that links NVML support must bind
// lazily: it cannot be linked statically or with "-z now".
package monitor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gpuboard/gpuboard/internal/frame"
	"github.com/gpuboard/gpuboard/internal/host"
	"github.com/gpuboard/gpuboard/internal/logdir"
	"github.com/gpuboard/gpuboard/internal/recording"
	"github.com/gpuboard/gpuboard/internal/sample"
	"github.com/gpuboard/gpuboard/internal/source"
)

// A GpuMonitor samples GPUs in the background, from Start to Stop. It runs
// once, and its methods are safe for concurrent use.
type GpuMonitor struct {
	config    Config
	axis      *frame.Axis
	phases    phases
	recording atomic.Pointer[recording.Recording] // nil until Start
	job       atomic.Pointer[[]int]               // nil for the calling program

	starting sync.Mutex                         // Stop does without it, since Start may hang on the disk
	stop     atomic.Pointer[context.CancelFunc] // nil until Start
	done     chan struct{}
	err      error // set before done is closed
}

// New returns a monitor. Nothing happens until Start.
func New(config Config) *GpuMonitor {
	return &GpuMonitor{config: config, axis: frame.NewAxis(), done: make(chan struct{})}
}

// Start begins sampling, with the first sample at once. It opens the file, and
// fails for a bad Config or a LogDir that cannot be written. After that nothing
// waits for the disk. It never waits for the driver, whose troubles go to the
// Logger. The end of ctx ends the recording.
func (m *GpuMonitor) Start(ctx context.Context) error {
	m.starting.Lock()
	defer m.starting.Unlock()
	if m.stop.Load() != nil {
		return errors.New("monitor: a GpuMonitor runs only once; make another with New")
	}
	loop, err := m.prepare()
	if err != nil {
		return fmt.Errorf("monitor: %w", err)
	}
	ctx, stop := context.WithCancel(ctx)
	m.stop.Store(&stop)
	m.recording.Store(loop.Recording)
	go func() {
		defer close(m.done)
		loop.Run(ctx)
		m.err = loop.Close(frame.Outcome{}).Faults
	}()
	return nil
}

func (m *GpuMonitor) prepare() (*sample.Loop, error) {
	c := m.config
	c.Interval, c.DetailEvery = cmp.Or(c.Interval, time.Second), cmp.Or(c.DetailEvery, 10)
	c.Logger = cmp.Or(c.Logger, slog.Default())
	switch {
	case c.Interval < 10*time.Millisecond:
		return nil, fmt.Errorf("the interval is %v, and must be 10ms at least", c.Interval)
	case c.DetailEvery < 0:
		return nil, fmt.Errorf("DetailEvery is %d, and must not be negative", c.DetailEvery)
	case c.HangAfter < 0:
		return nil, fmt.Errorf("HangAfter is %v, and must not be negative", c.HangAfter)
	case c.LogDir != "" && c.Writer != nil:
		return nil, errors.New("give either a LogDir or a Writer, not both")
	case c.LogDir == "" && c.Writer == nil && len(c.Sinks) == 0:
		return nil, errors.New("there is nowhere to write: give a LogDir, a Writer or a Sink")
	case slices.Contains(c.Sinks, nil):
		return nil, fmt.Errorf("the sink Sinks[%d] is nil", slices.Index(c.Sinks, nil))
	}
	selection, err := source.Select(c.GPUs)
	if err != nil {
		return nil, err
	}
	src, err := openSource(c.Source)
	if err != nil {
		return nil, err
	}
	name, err := logdir.Name(c.Name)
	if err != nil && (c.LogDir != "" || c.Writer != nil) {
		return nil, err
	}
	file, err := c.openFile(name)
	if err != nil {
		return nil, err
	}
	start := frame.Start{Interval: c.Interval, HangAfter: c.HangAfter, Name: name}
	if len(m.pids()) > 0 {
		start.Job = "the program that ran the monitor, or the processes that it named, with their children"
	}
	rec, all := recording.New(logdir.RunName(name), start, m.axis), receivers(c.Sinks)
	all = append(all, m.watchActivity(rec))
	if c.OnAlert != nil {
		all = append(all, alerts(rec, c.OnAlert))
	}
	return sample.New(sample.Config{
		Interval: c.Interval, DetailEvery: c.DetailEvery, Source: src, Selection: selection,
		Signs:     m.phases.signs,
		Roots:     func() []host.Root { return host.Roots(m.pids()) },
		Recording: rec, File: file, Receivers: all, Logger: c.Logger,
	}), nil
}

// openFile returns nil if there are only Sinks to write to.
func (c Config) openFile(name string) (*logdir.Writer, error) {
	var file *logdir.Writer
	switch {
	case c.Writer != nil:
		file = logdir.Into(c.Writer)
	case c.LogDir != "":
		root, err := logdir.Abs(c.LogDir)
		if err != nil {
			return nil, err
		}
		file = logdir.NewWriter(logdir.Options{LogDir: root, Name: name, Spool: true})
	default:
		return nil, nil
	}
	return file, file.Open()
}

// receivers gives the caller's Sinks the samples among the frames.
func receivers(sinks []Sink) (all []sample.Receiver) {
	for i, sink := range sinks {
		name := fmt.Sprintf("the sink %T in Sinks[%d]", sink, i)
		stringer, named := sink.(fmt.Stringer)
		if named {
			name = fmt.Sprint(stringer) // which outlives a panic in String
		}
		all = append(all, sample.Receiver{Name: name, Write: func(ctx context.Context, f *frame.Frame) (err error) {
			if f.Reading != nil {
				err = sink.Write(ctx, f.Snapshot())
			}
			if err != nil && !named {
				_ = err.Error() // a nil pointer in an error panics here, where Errorf would hide it
				err = fmt.Errorf("%s: %w", name, err)
			}
			return err
		}})
	}
	return all
}

// SetStep tells the monitor that training has reached a step. Call it where the
// loss is logged, and the by_step charts will line up with that. It never waits
// for I/O and does not allocate.
//
// If steps go back, as on a resume from a checkpoint, the by_step charts go on
// in a fresh directory. In a caller's Writer they pause until the steps catch up.
func (m *GpuMonitor) SetStep(step int64) { m.axis.Mark(time.Now(), step) }

// SetJob names the processes that, with their descendants, make up the job: for
// the job/ charts, and to tell its GPUs from those of others. Until it is called,
// the job is the calling program. With no PIDs there is no job.
func (m *GpuMonitor) SetJob(pids ...int) { m.job.Store(new(slices.Clone(pids))) }

func (m *GpuMonitor) pids() []int {
	if pids := m.job.Load(); pids != nil {
		return *pids
	}
	return []int{os.Getpid()}
}

// Stop takes a last sample and closes what the monitor opened. It returns
// within 2 s whatever is stuck, and may be called twice. Before Start it does
// nothing.
//
// The error joins the first write error, the first failure of each Sink, a
// panic or hang of the Source, and a GPU in Config.GPUs that is not there.
func (m *GpuMonitor) Stop() error {
	stop := m.stop.Load()
	if stop == nil {
		return nil
	}
	(*stop)()
	<-m.done
	return m.err
}
