package sidecar

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/gpuboard/gpuboard/internal/analysis"
	"github.com/gpuboard/gpuboard/internal/logdir"
	"github.com/gpuboard/gpuboard/internal/plain"
	"github.com/gpuboard/gpuboard/internal/recording"
	"github.com/gpuboard/gpuboard/internal/sample"
	"github.com/gpuboard/gpuboard/internal/source"
	"github.com/gpuboard/gpuboard/metric"
)

// rereadLimit is how long the exit waits for the runs of earlier recorders to be read.
const rereadLimit = 2 * time.Second

// Earlier tells of the job's recorders that have died. It is zero for the first.
type Earlier struct {
	Deaths       int
	Name, LogDir string // as far as they were shared
	Crash        error  // if set, why the driver must not be loaded again
}

func (s *Sidecar) source(job Job) sample.Source {
	if crash := job.Earlier.Crash; crash != nil {
		return sample.Source{Read: source.Simple(func() (metric.Snapshot, error) { return metric.Snapshot{}, crash })}
	}
	return sample.Source{Read: s.Source.Read}
}

// newWriter returns nil, with a warning, if the logdir names no place on disk.
func (s *Sidecar) newWriter(ctx context.Context, job Job, t target) *logdir.Writer {
	if s.unusable != nil {
		go s.Logger.Warn(fmt.Sprintf("no event file is written: %v", s.unusable)) // stderr may be full
		return nil
	}
	o := logdir.Options{
		LogDir: cmp.Or(job.Earlier.LogDir, s.logdir), Name: t.name, Segment: s.Segment, Spool: true,
		FreshLogDir: s.LogDir == "" && !t.isRank && job.Earlier.LogDir == "", // launches of one second must not mix
	}
	if job.Launched { // some trainers refuse or renumber a logdir that is there, and many log to DefaultParent
		o.LeaveAlone = s.logdir
		if s.LogDir == "" {
			o.LeaveAlone = filepath.Dir(s.logdir)
		}
	}
	file := logdir.NewWriter(o)
	if job.Share != nil {
		go share(ctx, job, t.name, file, s.Interval)
	}
	return file
}

// share leaves word of the run's name, and of a fresh logdir once that has been made.
func share(ctx context.Context, job Job, name string, file *logdir.Writer, period time.Duration) {
	_ = job.Share(ctx, name, job.Earlier.LogDir) // it fails only with the supervisor gone
	if !file.FreshLogDir {
		return
	}
	ctx, shared := context.WithCancel(ctx)
	defer shared()
	every(ctx, period, func() {
		if run := file.Dir(); run != "" && job.Share(ctx, name, logdir.Of(run)) == nil {
			shared()
		}
	})
}

// closingReport covers the whole job. What earlier recorders saw of it is only on disk.
func (s *Sidecar) closingReport(job Job, t target, rec *recording.Recording, file *logdir.Writer) analysis.Report {
	if job.Earlier.Deaths == 0 || file == nil {
		return rec.Report()
	}
	var whole atomic.Pointer[analysis.Report]
	if run := file.Dir(); run != "" {
		until(time.Now().Add(rereadLimit), func() { whole.Store(s.reread(logdir.Of(run), t.name)) })
	}
	if report := whole.Load(); report != nil {
		return *report
	}
	go s.Logger.Warn(`this report begins with the recorder's last start; "gpuboard report" covers the whole job`) // stderr may be full
	return rec.Report()
}

// reread returns nil if there is nothing to read.
func (s *Sidecar) reread(root, name string) *analysis.Report {
	var all []*analysis.Run
	for _, dir := range logdir.RunsSince(root, name, s.began) {
		runs, _ := recording.Logdirs{Roots: []string{dir}, Warn: func(error) {}}.Read() // a recorder may have died before its first sample
		for _, run := range runs {
			run.Name = logdir.RunName(dir)
		}
		all = append(all, runs...)
	}
	if all == nil {
		return nil
	}
	return new(analysis.Options{Now: time.Now(), Name: plain.Path(root, s.cwd)}.Report(all...))
}
