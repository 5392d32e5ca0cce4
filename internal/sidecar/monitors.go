package sidecar

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/gpuboard/gpuboard/internal/failure"
	"github.com/gpuboard/gpuboard/internal/frame"
	"github.com/gpuboard/gpuboard/internal/host"
	"github.com/gpuboard/gpuboard/internal/job/ranks"
	"github.com/gpuboard/gpuboard/internal/logdir"
	"github.com/gpuboard/gpuboard/internal/plain"
	"github.com/gpuboard/gpuboard/internal/recording"
	"github.com/gpuboard/gpuboard/internal/trainer/declared"
)

const (
	// SearchPeriod is how often a recorder looks for the Python monitors of its job.
	SearchPeriod = time.Second
	// Where no stack has been read after stacksBy, declared phases are sampled in their place.
	stacksBy, phasePeriod = 2 * time.Second, 71 * time.Millisecond // no loop is likely to keep in step with that
)

// A Monitor is the Python program's GpuMonitor for which a Sidecar records.
type Monitor struct {
	declared.Monitor
	Buffer declared.Buffer
}

// electMonitor is elect for a [Monitor]. Those that share a logdir and their GPUs have one recorder.
func (s *Sidecar) electMonitor(ctx context.Context, own *Monitor, root host.Root) (target, bool) {
	t := target{name: s.Name, isMonitor: true, description: "the programs that ran a monitor for this logdir, with their children", roots: []host.Root{root}}
	// A short with block can end before the driver has answered.
	patient, giveUp := context.WithCancel(context.WithoutCancel(ctx))
	context.AfterFunc(ctx, func() { time.AfterFunc(time.Second, giveUp) })
	member, err := ranks.JoinAsMonitor(own.Rank, s.logdir+" "+s.Name, s.identifyGPUs(patient), root)
	if err == nil {
		var isElected bool
		isElected, err = member.Await(ctx)
		context.AfterFunc(ctx, func() { _ = member.Leave() }) // or else it leaves with this process
		if err == nil && !isElected {
			return t, false
		}
	}
	if err != nil {
		s.Logger.Warn(fmt.Sprintf("cannot agree with other monitors on who records, so this one does: %v", err))
		return t, true
	}
	return t.forGroup(member), true
}

// A monitorWatch gives a recording what the job declares through the Python API.
type monitorWatch struct {
	*declared.Watch
	own *Monitor // nil under "run"
}

// watchMonitors watches until ctx ends. Only "run" and a monitor's own recorder find any.
func (s *Sidecar) watchMonitors(ctx context.Context, own *Monitor, isRun bool, roots func() []host.Root, t *trainer, rec *recording.Recording, file *logdir.Writer) monitorWatch {
	logDir := ""
	if own != nil {
		logDir = own.LogDir
	}
	w := monitorWatch{own: own, Watch: declared.NewWatch(declared.Config{
		Period: min(s.Interval, s.pollPeriod()), Step: t.declare, Run: func() declared.Run { return s.runOf(file) },
		Covers: func(m declared.Monitor) bool {
			isOfJob := func(r host.Root) bool { return r.Covers(m.Program) }
			return m.LogDir == logDir && slices.ContainsFunc(roots(), isOfJob)
		},
	})}
	if own != nil {
		w.AddOwn(own.Monitor, own.Buffer)
	}
	if isRun || own != nil {
		go w.run(ctx, min(s.Interval, SearchPeriod), rec)
	}
	return w
}

func (w monitorWatch) run(ctx context.Context, period time.Duration, rec *recording.Recording) {
	var searched time.Time
	var phases <-chan time.Time // nil for as long as it would wake the process for nothing
	for began, tick := time.Now(), time.Tick(period); ; {
		now := time.Now()
		if now.Sub(searched) >= SearchPeriod-period/2 {
			w.Search(now)
			searched = now
		}
		w.Poll()
		if !w.LacksStacks() || now.Sub(began) < stacksBy {
			phases = nil
		} else if phases == nil {
			phases = time.Tick(phasePeriod)
		}
		for isDue := false; !isDue; {
			select {
			case <-ctx.Done():
				return
			case <-phases:
				rec.Observe(w.PhasesAlone())
			case <-tick:
				isDue = true
			}
		}
	}
}

// explain returns why the job died: by an exception that has left a monitor's with block,
// unless its output has told as much. The job's own monitor ends with its block, so
// there the exception counts even if it is caught further out.
func (w monitorWatch) explain(end frame.Outcome, failures *failureWatch) *frame.Failure {
	hasRaised := false
	if w.own != nil {
		_, hasRaised = w.own.Buffer.Exception()
	}
	if !hasRaised && (!failure.HasFailed(end) || end.Failure.Precedence() == frame.OwnError) {
		return end.Failure
	}
	root := rootOf(w.Exceptions(time.Now()))
	if root == nil {
		return end.Failure
	}
	if hasRaised || end.Signal == "SIGTERM" { // by which a launcher ends the other ranks
		end = frame.Outcome{Exited: true, ExitCode: 1} // the status of an uncaught exception
	}
	f := failures.witness.Explain(end, root)
	if f != nil && f.File != "" && !f.LastSeen {
		f.File = plain.Path(f.File, failures.cwd)
	}
	return f
}

// rootOf returns the first of the exceptions that does not follow from another, or nil.
func rootOf(exceptions []declared.Exception) (root *failure.Result) {
	for _, e := range exceptions {
		finder := failure.Finder{HasFailed: true}
		finder.Add("", e.Traceback)
		found := cmp.Or(finder.Root(), &failure.Result{Failure: frame.Failure{Cause: frame.CauseException}})
		found.Exception, found.Rank = cmp.Or(found.Exception, e.Type), e.Rank
		if root == nil || found.Precedence() > root.Precedence() {
			root = found
		}
	}
	return root
}

// finish comes after the recording is closed, which may have moved it.
func (w monitorWatch) finish() {
	w.Poll()
	w.Close()
}

// runOf does no I/O. Until the logdir may be written, the samples are in a spool.
func (s *Sidecar) runOf(file *logdir.Writer) declared.Run {
	if file == nil {
		return declared.Run{}
	}
	run := declared.Run{Name: logdir.RunName(cmp.Or(file.Dir(), s.Name)), LogDir: []byte(s.logdir), Dir: []byte(file.SpoolDir())}
	if dir := file.Dir(); dir != "" {
		run.LogDir, run.Dir = []byte(logdir.Of(dir)), []byte(dir)
	}
	return run
}
