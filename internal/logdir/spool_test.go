package logdir

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gpuboard/gpuboard/internal/frame"
	"github.com/gpuboard/gpuboard/internal/statedir"
	"github.com/gpuboard/gpuboard/internal/testutil/logtest"
	"github.com/gpuboard/gpuboard/metric"
	"github.com/gpuboard/gpuboard/tfevents"
)

// held returns the options of "run" for a logdir that is absent, with a state directory of the test's own.
func held(t *testing.T) Options {
	t.Setenv(statedir.Variable, filepath.Join(t.TempDir(), "state"))
	logs := filepath.Join(t.TempDir(), "logs")
	return Options{LogDir: logs, Name: "node", LeaveAlone: logs, Spool: true}
}

func writeThrough(t *testing.T, w *Writer, from, to int64) {
	t.Helper()
	for tick := from; tick <= to; tick++ {
		if tick == 0 {
			logtest.Must(t, w.Write(first()))
		} else {
			logtest.Must(t, w.Write(sample(tick)))
		}
	}
}

// crash leaves what a recorder that is killed would.
func crash(w *Writer) {
	for _, r := range w.outlet.runs {
		if r.spool.lock != nil {
			_ = r.spool.lock.Close()
		}
	}
}

// readNew returns the ticks that a Reader has not seen yet, by their run.
func readNew(t *testing.T, r *Reader, root string) map[string][]int64 {
	t.Helper()
	warn := func(err error) { t.Error(err) }
	runs, err := Find(root, warn)
	logtest.Must(t, err)
	ticks := map[string][]int64{}
	for _, run := range runs {
		_ = r.Read(run, func(e tfevents.Event) error {
			if slices.ContainsFunc(e.Scalars, func(s tfevents.Scalar) bool { return s.Tag == energy }) {
				ticks[run.Name] = append(ticks[run.Name], e.Step)
			}
			return nil
		}, warn)
	}
	return ticks
}

func wantNoSpool(t *testing.T) {
	t.Helper()
	left, _ := filepath.Glob(filepath.Join(os.Getenv(statedir.Variable), "*"))
	logtest.Equal(t, "what is left in the state directory", len(left), 0)
}

func TestSamplesWaitOnDiskUntilTheJobHasWritten(t *testing.T) {
	w, follower := NewWriter(held(t)), NewReader(nil, nil)
	logtest.Must(t, Probe(w.LogDir))
	writeThrough(t, w, 0, 1)
	logtest.Must(t, os.Mkdir(w.LogDir, 0o777)) // which fails if it is there
	logtest.Must(t, Probe(w.LogDir))
	writeThrough(t, w, 2, 3)
	logtest.Equal(t, "the logdir is empty", isUntouched(w.LogDir), true)
	logtest.Equal(t, "while they wait", readNew(t, follower, w.LogDir), map[string][]int64{"gpu/node": {0, 1, 2, 3}})
	logtest.Equal(t, "from the parent", readNew(t, NewReader(nil, nil), filepath.Dir(w.LogDir)), map[string][]int64{"logs/gpu/node": {0, 1, 2, 3}})
	if info, err := os.Stat(w.SpoolDir()); err != nil || info.Mode().Perm() != 0o700 {
		t.Errorf("the spool is not private: %v, %v", info, err)
	}

	logtest.Must(t, os.WriteFile(filepath.Join(w.LogDir, "config.yaml"), nil, 0o666))
	writeThrough(t, w, 4, 5)
	logtest.Equal(t, "in the logdir", logtest.Read(w.LogDir).Steps[energy], []int64{0, 1, 2, 3, 4, 5})
	logtest.Equal(t, "new to the follower", readNew(t, follower, w.LogDir), map[string][]int64{"gpu/node": {4, 5}})
	wantNoSpool(t)
	logtest.Must(t, w.Close())
}

func TestALogdirThatTheJobClearsIsLeftAloneAgain(t *testing.T) {
	w := NewWriter(held(t))
	logtest.Must(t, os.MkdirAll(filepath.Join(w.LogDir, "old"), 0o777))
	writeThrough(t, w, 0, 1)
	logtest.Must(t, os.RemoveAll(w.LogDir))
	logtest.Fails(t, w.Write(sample(2)), "was deleted")
	writeThrough(t, w, 3, 3)
	logtest.Equal(t, "the logdir exists", exists(w.LogDir), false)
	logtest.Must(t, w.Close())
	logtest.Equal(t, "samples", logtest.Read(w.LogDir).Steps[energy], []int64{2, 3})
}

func TestTheUserIsToldWhereSamplesWaitLong(t *testing.T) {
	o := held(t)
	synctest.Test(t, func(t *testing.T) {
		w := NewWriter(o)
		defer w.Close()
		writeThrough(t, w, 0, 0)
		logtest.Equal(t, "the note at first", w.Note(), "")
		time.Sleep(tellOfHoldAfter)
		writeThrough(t, w, 1, 1)
		logtest.Equal(t, "the note names the spool", strings.Contains(w.Note(), "samples wait in "+w.SpoolDir()), true)
	})
}

func TestWhenAJobPlainlyTrains(t *testing.T) {
	const never, unknown = -1, -1
	for name, tt := range map[string]struct {
		idleUntil, stepsFrom int64
		load                 float64
		isJobs               bool
		want                 int64 // seconds
	}{
		"steps and work":              {100, 110, 90, false, 159},
		"steps that come late":        {100, 200, 90, false, 200},
		"work alone":                  {100, never, 90, false, 399},
		"its own GPU from the start":  {0, never, 90, true, 300},
		"another's GPU":               {0, 10, 90, false, never},
		"steps of work on the CPU":    {0, 10, 0, true, never},
		"steps where there's no load": {0, 10, unknown, false, 69},
		"nothing known":               {0, never, unknown, false, never},
	} {
		var state training
		got := int64(never)
		for second := int64(0); second < 1000 && got == never; second++ {
			f, d := sample(second), metric.Device{UsedByJob: tt.isJobs}
			if second < tt.idleUntil {
				d.Values.Set(metric.Load, 0)
			} else if tt.load != unknown {
				d.Values.Set(metric.Load, tt.load)
			}
			if f.Reading.Devices = []metric.Device{d}; second == tt.stepsFrom {
				f.Steps = []frame.Step{{Step: 1}}
			}
			if state.hasBegun(f) {
				got = second
			}
		}
		logtest.Equal(t, name, got, tt.want)
	}
}

func TestTrainingEndsTheHold(t *testing.T) {
	w := NewWriter(held(t))
	defer w.Close()
	for second := range int64(61) {
		logtest.Equal(t, "the logdir exists", exists(w.LogDir), false)
		f := sample(second)
		f.Steps = []frame.Step{{Time: f.Time, Step: second}}
		logtest.Must(t, w.Write(f))
	}
	logtest.Equal(t, "samples", len(logtest.Read(w.LogDir).Steps[energy]), 61)
}

func TestTheNextRecorderDeliversWhatACrashLeft(t *testing.T) {
	o := held(t)
	dead, alive := NewWriter(o), NewWriter(o)
	writeThrough(t, dead, 0, 2)
	crash(dead)
	writeThrough(t, alive, 7, 7)
	defer alive.Close()

	next := NewWriter(o)
	writeThrough(t, next, 3, 4)
	logtest.Must(t, next.Close())
	logtest.Equal(t, "samples", readNew(t, NewReader(nil, nil), o.LogDir), map[string][]int64{"gpu/node": {0, 1, 2}, "gpu/node.2": {3, 4}, "gpu/node.3": {7}})
	logtest.Equal(t, "runs in the logdir", logtest.Read(o.LogDir).Runs, []string{"gpu/node", "gpu/node.2"})
	logtest.Equal(t, "spools", SpoolsUnder(o.LogDir), []string{alive.SpoolDir()})
}

func TestAFreshLogdirGetsWhatACrashLeftFromTheNextOneBesideIt(t *testing.T) {
	o := held(t)
	parent := o.LogDir
	start := func(name string, isFresh bool) *Writer {
		o.LogDir, o.FreshLogDir = filepath.Join(parent, name), isFresh
		w := NewWriter(o)
		writeThrough(t, w, 0, 1)
		return w
	}
	crash(start("earlier", true))
	crash(start("named", false)) // which is still its trainer's to make
	logtest.Must(t, start("later", true).Close())
	logtest.Equal(t, "runs", logtest.Read(parent).Runs, []string{"earlier/gpu/node", "later/gpu/node"})
}

func TestAnOpenSegmentSurvivesACrash(t *testing.T) {
	o := held(t)
	o.LeaveAlone, o.Segment = "", time.Hour
	dead := NewWriter(o)
	writeThrough(t, dead, 0, 3)
	crash(dead)
	logtest.Equal(t, "samples at first", logtest.Read(o.LogDir).Steps[energy], []int64{0})

	next := NewWriter(o)
	writeThrough(t, next, 4, 4)
	logtest.Must(t, next.Close())
	logtest.Equal(t, "samples of the dead recorder", logtest.Read(dead.Dir()).Steps[energy], []int64{0, 1, 2, 3})
	wantNoSpool(t)
}

func TestSamplesThatCannotBeDeliveredAreNamed(t *testing.T) {
	o := held(t)
	logtest.Must(t, os.WriteFile(o.LogDir, nil, 0o666))
	w := NewWriter(o)
	logtest.Fails(t, w.Write(first()), "not a directory; samples wait in "+os.Getenv(statedir.Variable))
	logtest.Fails(t, w.Close(), "samples wait in "+SpoolsUnder(o.LogDir)[0])

	logtest.Must(t, os.Remove(o.LogDir))
	logtest.Equal(t, "for the report", readNew(t, NewReader(nil, nil), o.LogDir), map[string][]int64{"gpu/node": {0}})
}

func TestWithoutASpoolSamplesWaitInMemory(t *testing.T) {
	o := held(t)
	logtest.Must(t, os.WriteFile(os.Getenv(statedir.Variable), nil, 0o666))
	w := NewWriter(o)
	writeThrough(t, w, 0, 2)
	logtest.Must(t, w.Close())
	logtest.Equal(t, "samples", logtest.Read(o.LogDir).Steps[energy], []int64{0, 1, 2})
}

func TestAPanicInACallIsAnError(t *testing.T) {
	logtest.Fails(t, NewWriter(held(t)).outlet.call(func() error { panic("on purpose") }), "a bug in gpuboard: on purpose")
}

func TestALogdirThatHangsForAWhileLosesNothing(t *testing.T) {
	o := held(t)
	o.LeaveAlone = ""
	synctest.Test(t, func(t *testing.T) {
		w, answer := NewWriter(o), make(chan struct{})
		writeThrough(t, w, 0, 1)
		logtest.Equal(t, "a call hangs", errors.Is(w.outlet.call(func() error { <-answer; return nil }), errLate), true)
		writeThrough(t, w, 2, 3)
		time.Sleep(blockedAfter)
		logtest.Fails(t, w.Write(sample(4)), "is blocked: the logdir does not answer; samples wait in "+w.SpoolDir())
		logtest.Equal(t, "on disk", readNew(t, NewReader(nil, nil), o.LogDir), map[string][]int64{"gpu/node": {0, 1, 2, 3, 4}})
		close(answer)
		synctest.Wait()
		writeThrough(t, w, 5, 5)
		logtest.Must(t, w.Close())
	})
	logtest.Equal(t, "samples", logtest.Read(o.LogDir).Steps[energy], []int64{0, 1, 2, 3, 4, 5})
	wantNoSpool(t)
}
