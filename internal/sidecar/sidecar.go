// Package sidecar records beside another process, for "run" and "record". To the
// sampling loop it adds what only an outsider needs: following the trainer's event
// files, sharing the work among ranks, and the closing report.
package sidecar

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"time"

	"github.com/gpuboard/gpuboard/internal/analysis"
	"github.com/gpuboard/gpuboard/internal/frame"
	"github.com/gpuboard/gpuboard/internal/host"
	"github.com/gpuboard/gpuboard/internal/logdir"
	"github.com/gpuboard/gpuboard/internal/recording"
	"github.com/gpuboard/gpuboard/internal/sample"
	"github.com/gpuboard/gpuboard/internal/source"
	"github.com/gpuboard/gpuboard/internal/trainer/output"
	"github.com/gpuboard/gpuboard/internal/trainer/pystack"
	"github.com/gpuboard/gpuboard/metric"
)

const (
	// followedBy is when the last look at the trainer's files is given up, from the job's
	// end, so that a directory that hangs does not keep the outcome from being written.
	followedBy = 1800 * time.Millisecond
	// outcomeTimeout is how long the report waits for the outcome to be written.
	outcomeTimeout = time.Second
	// closeLimit is the deadline for what is left to write once the report is made, for a
	// recorder that has no supervisor to set one.
	closeLimit = 3 * time.Second
)

// DefaultParent holds the logdirs that the user has not named.
const DefaultParent = "runs"

// Options are the flags that "run" and "record" share.
type Options struct {
	LogDir, Name, GPUs string
	StepOptions
	AlarmOptions
	PrometheusOptions
	Interval    time.Duration
	DetailEvery int
	Segment     time.Duration
	Stacks      StackMode
	Source      *source.Driver
	Logger      *slog.Logger
	Began       time.Time // when the command was started; by default, now
}

// A Sidecar makes one recording.
type Sidecar struct {
	Options
	began     time.Time
	cwd       string // taken at the start, since asking for it can hang with the disk
	logdir    string // absolute
	unusable  error  // why there is no such path
	selection source.Selection
}

// New checks the options, but leaves the logdir to [Sidecar.CheckLogDir]. It writes
// nothing, and does not touch the driver.
func New(o Options) (s *Sidecar, err error) {
	s = &Sidecar{Options: o, began: cmp.Or(o.Began, time.Now())}
	s.cwd, _ = os.Getwd() // without it, paths are printed in full
	if s.Name, err = logdir.Name(o.Name); err != nil {
		return nil, err
	}
	s.logdir, s.unusable = logdir.Abs(cmp.Or(o.LogDir, filepath.Join(DefaultParent, s.began.Format("20060102-150405"))))
	if s.selection, err = source.Select(o.GPUs); err != nil {
		return nil, err
	}
	return s, nil
}

// Frugal tunes the Go runtime for a process that does nothing but record.
func Frugal() {
	runtime.GOMAXPROCS(1)               // so that handing a sample to another goroutine wakes no thread
	debug.SetGCPercent(40)              // or garbage would be a quarter of the resident memory
	debug.SetMemoryLimit(math.MaxInt64) // GOMEMLIMIT is meant for the job
}

// CheckGPUs waits for the driver, and fails unless the selected GPUs are there.
func (s *Sidecar) CheckGPUs(ctx context.Context) error {
	_, err := s.readGPUs(ctx, source.Patience)
	return err
}

func (s *Sidecar) readGPUs(ctx context.Context, limit time.Duration) ([]metric.Device, error) {
	snapshot, err := source.Ask(ctx, limit, s.Source.Read)
	if err != nil {
		return nil, err
	}
	return s.selection.Usable(snapshot.Devices)
}

// CheckLogDir fails if nothing could be recorded. It creates nothing.
func (s *Sidecar) CheckLogDir() error {
	if s.unusable != nil {
		return s.unusable
	}
	return logdir.Probe(s.logdir)
}

// A Job is what a Sidecar records beside.
type Job struct {
	host.Root                 // its PID is 0 for none
	Launched  bool            // by gpuboard
	Launcher  int             // the PID of the process that started gpuboard
	Streams   []output.Stream // that it was given, if Launched
	Monitor   *Monitor        // if the job has asked for the recording, through the Python API

	// Outcome, if set, says how the job ended. It is called once Record's context has.
	Outcome func() frame.Outcome
	// ReadStacks reads Python stacks, one call at a time. It is nil with no PID.
	ReadStacks pystack.ReadFunc
	// End sends SIGTERM to the job's processes, and SIGKILL to those that outlast the
	// grace period. It returns once that has begun. It is nil unless Launched.
	End func(ctx context.Context, grace time.Duration) error
	// DelayExit lets gpuboard outlast the job by up to the limit. It is nil unless Launched.
	DelayExit func(ctx context.Context, limit time.Duration) error

	// Reported, if set, gets the closing report as soon as there is one, while the logdir
	// may still be taking it. It must not block.
	Reported func(analysis.Report)

	Earlier Earlier
	// Share, if set, is told what a later recorder gets as Earlier.
	Share func(ctx context.Context, name, logDir string) error
}

// A Result is what a recording leaves to say.
type Result struct {
	Report analysis.Report
	View   View
	Err    error // why some of it is not on disk
}

// Record records until ctx ends, and then writes the last samples, the outcome and the
// report, in that order. The result is nil if another rank did the recording. Call
// awaitAlerts before the exit: it waits for those that are under way, for some seconds at most.
func (s *Sidecar) Record(ctx context.Context, job Job) (result *Result, awaitAlerts func()) {
	t, ok := s.elect(ctx, job)
	alarm := s.newAlarm(t)
	if !ok {
		return nil, alarm.finish(job, func() []analysis.Finding { return s.failureOfRank(logdir.RunName(t.name), job) })
	}
	file, axis := s.newWriter(ctx, job, t), frame.NewAxis()
	rec := recording.New(logdir.RunName(t.name), s.start(job, t), axis)
	roots := t.watchRoots(ctx, s.pollPeriod())
	trainer := s.newTrainer(job, t, axis, rec)
	monitors := s.watchMonitors(ctx, job.Monitor, job.Launched, roots, trainer, rec, file)
	defer monitors.finish()
	job.ReadStacks = monitors.WithPhases(trainer.readStacks)
	processes := s.watchProcesses(ctx, job, roots, rec)
	urgent := func() []analysis.Finding {
		if file != nil && file.Dir() != "" {
			rec.Rename(logdir.RunName(file.Dir()))
		}
		return rec.Urgent()
	}
	alarm.watch(ctx, urgent)
	hangs := hangHandler{Sidecar: s, job: job, member: t.member, roots: roots, rec: rec, file: file, alarm: alarm, urgent: urgent, processes: processes}
	receivers := append(s.exportToPrometheus(t.name, rec), processes.receiver(), hangs.start(ctx))
	failures := s.newFailureWatch(ctx, roots, processes.Ranks)
	loop := sample.New(sample.Config{
		Interval: s.Interval, DetailEvery: s.DetailEvery, Source: s.source(job), Selection: s.selection,
		Roots: roots, Observe: failures.observe, Recording: rec, File: file, Receivers: receivers, Logger: s.Logger,
	})
	go every(ctx, s.pollPeriod(), func() { trainer.poll(false) })
	ended := make(chan time.Time, 1)
	context.AfterFunc(ctx, func() { ended <- time.Now() })

	loop.Run(ctx)
	end := <-ended
	monitors.Poll()
	until(end.Add(followedBy), trainer.finish)
	var outcome frame.Outcome
	if job.Outcome != nil {
		outcome = job.Outcome()
		outcome.Failure = failures.explain(outcome, trainer.outputs(), end.Add(explainedBy))
		outcome.Failure = monitors.explain(outcome, failures)
	}
	loop.End(outcome, outcomeTimeout)
	awaitAlerts = alarm.finish(job, urgent)
	result = &Result{Report: s.closingReport(job, t, rec, file)}
	if job.Reported != nil {
		job.Reported(result.Report)
	}
	result.Err = awaitWriting(job, loop)
	if file == nil {
		result.Err = errors.New("nothing was written, since the logdir cannot be used")
	} else {
		result.View = s.view(trainer, file.Dir())
	}
	return result, awaitAlerts
}

// awaitWriting returns why the recording is incomplete. The other faults were logged as they came.
func awaitWriting(job Job, loop *sample.Loop) error {
	ctx := context.Background()
	if !job.Launched {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, closeLimit)
		defer cancel()
	}
	return loop.Wait(ctx).Incomplete
}

func (s *Sidecar) start(job Job, t target) frame.Start {
	start := frame.Start{Interval: s.Interval, Job: t.description, HangAfter: s.HangAfter, Name: t.name}
	if job.Launched {
		start.Launched = s.began
	} else if watched, ok := host.Find(job.PID); ok && job.Monitor == nil { // a program may monitor one job after another
		start.Launched = watched.StartTime()
	}
	return start
}

// pollPeriod is that of the detail samples, within bounds.
func (s *Sidecar) pollPeriod() time.Duration {
	return min(max(s.Interval*time.Duration(s.DetailEvery), 250*time.Millisecond), 10*time.Second)
}

// every calls f now and after each period, until ctx ends.
func every(ctx context.Context, period time.Duration, f func()) {
	for tick := time.Tick(period); ctx.Err() == nil; {
		f()
		select {
		case <-tick:
		case <-ctx.Done():
		}
	}
}

// until stops waiting for a call that is stuck in the kernel.
func until(deadline time.Time, f func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		f()
	}()
	select {
	case <-done:
	case <-time.After(time.Until(deadline)):
	}
}
