package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/gpuboard/gpuboard/internal/analysis"
	"github.com/gpuboard/gpuboard/internal/plain"
	"github.com/gpuboard/gpuboard/internal/prometheus"
	"github.com/gpuboard/gpuboard/internal/render"
	"github.com/gpuboard/gpuboard/internal/sidecar"
	"github.com/gpuboard/gpuboard/internal/source"
	"github.com/gpuboard/gpuboard/internal/trainer/steps"
)

// recordFlags are those that run and record share.
type recordFlags struct {
	sidecar.Options
	source        sourceFlag
	stepPattern   string
	strict, quiet bool
}

func (r *recordFlags) add(cmd *cobra.Command) {
	withEnvironment(cmd, func(f *pflag.FlagSet) {
		f.Var((*filePath)(&r.LogDir), "logdir", "`directory` for TensorBoard, best the trainer's own (default runs/<date>-<time>)")
		durationVar(f, &r.Interval, "interval", time.Second, "time between samples, 10ms at least")
		f.IntVar(&r.DetailEvery, "detail-every", 10, "write the detail metrics every `N` samples")
		f.StringVar(&r.GPUs, "gpus", "", "all, or a `list` of indices and UUIDs (default: those that CUDA or ROCm shows)")
		f.StringVar(&r.Name, "name", "", "name of this machine's run (default: the host name)")
		f.StringArrayVar(&r.Follow, "follow", nil, "`path` of the trainer's logs: a directory, or a text, JSON Lines or CSV file (default: the logdir, or runs, lightning_logs and logs)")
		f.StringVar(&r.StepTag, "step-tag", "", "the trainer's `tag` whose steps to take (default: chosen for you)")
		r.Stacks = sidecar.StacksAuto
		f.Var(&r.Stacks, "stacks", "auto reads the job's Python stacks, to name the lines that lose GPU time; off reads none")
		durationVar(f, &r.Segment, "segment", 0, "close the event file after this `time`, and begin another (default: only in a mounted bucket)")
		f.StringVar(&r.stepPattern, "step-pattern", "", "`regex` whose group is the step, for the job's output or the --follow file")
		durationVar(f, &r.HangAfter, "hang-after", 0, "call the job hung after this `time` without a sign of life (default: 3m, or 3 times its longest pause)")
		f.StringVar(&r.OnAlert, "on-alert", "", "shell `command` to run for a hang, a GPU fault, a failed job and the like; it gets JSON on stdin")
		f.StringVar(&r.Prometheus, "prometheus", "", "serve /metrics at this `address`; a bare port listens on loopback")
		f.Var((*filePath)(&r.PrometheusFile), "prometheus-file", "keep the metrics in this `file`, for node_exporter's textfile collector")
		f.BoolVar(&r.strict, "strict", false, "fail at the start if there is no GPU or the logdir cannot be written")
		f.BoolVar(&r.quiet, "quiet", false, "print only warnings")
	})
	choices(cmd, "stacks", string(sidecar.StacksAuto), string(sidecar.StacksOff))
	r.source.add(cmd)
}

// check completes the Options, and fails for a bad flag.
func (r *recordFlags) check() (err error) {
	switch {
	case r.Interval < 10*time.Millisecond:
		return usage("--interval is %v, and must be 10ms at least", r.Interval)
	case r.DetailEvery < 1:
		return usage("--detail-every is %d, and must be 1 at least", r.DetailEvery)
	case r.KillHung && r.HangAfter == 0:
		return usage("--kill-hung needs --hang-after: give a time that is well above the job's longest pause, such as 20m")
	}
	if err := r.parseStepPattern(); err != nil {
		return err
	}
	if r.Prometheus != "" {
		if r.Prometheus, err = prometheus.ParseAddress(r.Prometheus); err != nil {
			return usage("--prometheus: %w", err)
		}
	}
	r.Logger = slog.New(console{r.quiet})
	if r.Source, err = r.source.open(); err != nil {
		return err
	}
	if _, err := sidecar.New(r.Options); err != nil {
		return usage("%w", err)
	}
	return nil
}

func (r *recordFlags) parseStepPattern() (err error) {
	switch {
	case r.stepPattern == "":
		return nil
	case r.StepTag != "":
		return usage("--step-pattern reads text, which has no tags: leave out --step-tag")
	}
	if r.StepPattern, err = steps.ParsePattern(r.stepPattern); err != nil {
		return usage("--step-pattern %s: %w", plain.Shell(r.stepPattern), err)
	}
	return nil
}

// namesGPUs reports whether --gpus lists some, which the driver must then have.
func (r *recordFlags) namesGPUs() bool { return r.GPUs != "" && !strings.EqualFold(r.GPUs, "all") }

// prepare makes the checks that the flags ask for. Only they wait for the driver.
func (r *recordFlags) prepare(ctx context.Context, needsLogDir bool) (*sidecar.Sidecar, error) {
	s, err := sidecar.New(r.Options)
	if err == nil && (r.strict || needsLogDir) {
		err = s.CheckLogDir()
	}
	if err != nil || !r.strict && !r.namesGPUs() {
		return s, err
	}
	err = s.CheckGPUs(ctx)
	if _, misnamed := errors.AsType[*source.MissingError](err); misnamed || r.strict {
		return s, err
	}
	return s, nil // the recording warns of a driver in trouble
}

// record records until ctx ends, and reports whether all of it is on disk.
func (r *recordFlags) record(ctx context.Context, s *sidecar.Sidecar, job sidecar.Job) bool {
	sidecar.Frugal()
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // a broken stderr must not end the recording
	var printing sync.WaitGroup                             // apart from the recording, since stderr may be full
	job.Reported = func(report analysis.Report) {
		text := r.closingText(report)
		printing.Go(func() { fmt.Fprint(os.Stderr, text) })
	}
	result, awaitAlerts := s.Record(ctx, job)
	defer awaitAlerts()
	if result == nil {
		return true
	}
	var deadline <-chan time.Time
	if !job.Launched { // or else the supervisor has the deadline
		deadline = time.After(stderrPatience)
	}
	printed := make(chan struct{})
	go func() {
		defer close(printed)
		printing.Wait()
		if result.Err != nil {
			say("warning: the recording is incomplete: %v", result.Err)
		} else if !r.quiet {
			fmt.Fprint(os.Stderr, "\n", result.View)
		}
	}()
	select {
	case <-printed:
	case <-deadline:
	}
	return result.Err == nil
}

// stderrPatience is how long a full stderr may hold up the exit of record.
const stderrPatience = time.Second

func (r *recordFlags) closingText(report analysis.Report) string {
	if r.quiet || len(report.Runs) == 0 {
		return ""
	}
	style := styleFor(os.Stderr)
	style.Brief = true
	return "\n" + render.Text(report, style)
}
