package sidecar

import (
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gpuboard/gpuboard/internal/frame"
	"github.com/gpuboard/gpuboard/internal/host"
	"github.com/gpuboard/gpuboard/internal/plain"
	"github.com/gpuboard/gpuboard/internal/recording"
	"github.com/gpuboard/gpuboard/internal/trainer/output"
	"github.com/gpuboard/gpuboard/internal/trainer/pystack"
	"github.com/gpuboard/gpuboard/internal/trainer/steps"
)

// usualPlaces are where trainers log by default.
var usualPlaces = []string{"runs", steps.LightningDir, "logs"}

// StepOptions say where the trainer's steps come from.
type StepOptions struct {
	Follow      []string // directories and files
	StepTag     string
	StepPattern *steps.Pattern
}

// A trainer polls a Follower, apart from the sampling loop, so that a directory
// that hangs holds up nothing else.
type trainer struct {
	mu       sync.Mutex
	follower *steps.Follower
	output   *output.Finder // nil with no job
	// readStacks stands in for the job's, so that progress bars are read along with the stacks.
	readStacks pystack.ReadFunc
	idle       atomic.Bool // the GPUs were, at the latest sample
	closed     chan struct{}
	status     atomic.Pointer[steps.Status] // for those who must not wait for a poll
}

func (s *Sidecar) newTrainer(job Job, covered target, axis *frame.Axis, rec *recording.Recording) *trainer {
	o := steps.Options{
		Tag: s.StepTag, Pattern: s.StepPattern, Since: s.began, Logger: s.Logger,
		Mark: axis.Mark, Loss: axis.SetLoss, Restart: axis.Restart, Use: func(t frame.Trainer) { rec.SetTrainer(s.shortened(t)) },
	}
	for _, dir := range s.followed() {
		o.Dirs = append(o.Dirs, filepath.Clean(dir))
	}
	switch {
	case len(s.Follow) > 0:
		o.Files = o.Dirs
	case s.LogDir != "" && job.PID != 0 && !isWithin(s.absolute(steps.LightningDir), s.logdir):
		o.TableDirs = []string{steps.LightningDir}
	}
	if job.Launched {
		o.Trust = steps.PreferNew
		if s.LogDir == "" && s.Follow == nil {
			o.Trust = steps.OnlyNew
		}
	}
	if job.PID != 0 && !covered.isRank { // a rank's steps may well come from another
		o.Foreign = func(pid int) bool {
			_, alive := host.Find(pid)
			return alive && !job.Covers(pid)
		}
	}
	if job.PID != 0 {
		o.Output = s.newFinder(job, covered)
	}
	t := &trainer{output: o.Output, readStacks: job.ReadStacks, closed: make(chan struct{})}
	if job.ReadStacks != nil && s.Stacks != StacksOff {
		o.Bars = steps.NewWatch(job.ReadStacks, s.Interval)
		t.readStacks = o.Bars.Read
		go o.Bars.Run(t.closed)
	}
	t.follower = steps.New(o)
	t.status.Store(&steps.Status{})
	go t.pollAtSamples(axis)
	return t
}

func (s *Sidecar) newFinder(job Job, covered target) *output.Finder {
	j := output.Job{Root: job.Root, Began: s.began}
	if job.Launched {
		j.Streams, j.Getenv = job.Streams, os.Getenv
	}
	if covered.isRank {
		j.Launcher = job.Launcher
	}
	return output.NewFinder(j)
}

// declare takes a step that the program gives itself. It never blocks.
func (t *trainer) declare(at time.Time, step int64) { t.follower.Declare(at, step) }

// outputs returns the files that the job prints to. It never blocks, and they stay open.
func (t *trainer) outputs() []*output.File {
	if t.output == nil {
		return nil
	}
	return t.output.Files()
}

func (s *Sidecar) followed() []string {
	switch {
	case len(s.Follow) > 0:
		return s.Follow
	case s.LogDir != "":
		return []string{s.LogDir}
	}
	return usualPlaces
}

func (s *Sidecar) absolute(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(s.cwd, path)
}

// shortened names a source from the logdir, as TensorBoard would, or else from the working
// directory, or else by its last part.
func (s *Sidecar) shortened(t frame.Trainer) frame.Trainer {
	if t.Name != "" {
		t.Name = plain.Path(s.absolute(t.Name), s.logdir, s.cwd)
	}
	return t
}

// pollAtSamples gives steps that have no times of their own the fineness of the samples.
func (t *trainer) pollAtSamples(axis *frame.Axis) {
	for {
		select {
		case idle := <-axis.Sampled():
			t.idle.Store(idle)
			t.poll(false)
		case <-t.closed:
			return
		}
	}
}

func (t *trainer) finish() {
	t.poll(false) // quick, in case there is no time for the last, which looks at every file
	t.poll(true)
}

func (t *trainer) poll(last bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	select {
	case <-t.closed:
		return
	default:
	}
	if last {
		close(t.closed)
		t.follower.Finish(time.Now())
	} else {
		t.follower.Poll(time.Now(), t.idle.Load())
	}
	t.status.Store(new(t.follower.Status()))
}
