package monitor_test

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gpuboard/gpuboard/internal/source/wrapped"
	"github.com/gpuboard/gpuboard/internal/testutil/logtest"
	"github.com/gpuboard/gpuboard/metric"
	"github.com/gpuboard/gpuboard/monitor"
)

func TestASourceThatPanics(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		calls := 0
		r := start(t, monitor.Config{Source: source(func(context.Context) {
			calls++
			if calls > 3 && calls < 9 {
				panic("oops")
			}
		})})
		time.Sleep(20 * time.Second)
		logtest.Fails(t, r.Stop(), "the source panicked: oops")
		logtest.Equal(t, "load", r.log().Shape("GPU_0/load"), "vNv")
		logtest.Equal(t, "warnings", strings.Count(r.said.String(), "level=WARN"), 1)
	})
}

func TestASourceThatBlocks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var calls atomic.Int32
		release := make(chan struct{})
		defer close(release)
		r := start(t, monitor.Config{Source: source(func(context.Context) {
			if calls.Add(1) > 3 {
				<-release
			}
		})})
		time.Sleep(95 * time.Second)
		logtest.Fails(t, r.stopInTime(t), "the source blocked")
		l := r.log()
		logtest.Equal(t, "calls", calls.Load(), 4)
		logtest.Equal(t, "load", l.Shape("GPU_0/load"), "vN")
		logtest.Equal(t, "host samples", len(l.Values["host/memory_percent"]), 11)
		logtest.Equal(t, "events", l.Kinds(), "driver_hang")
	})
}

func TestASourceThatIsAlwaysSlowIsNotHung(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := start(t, monitor.Config{Source: source(func(context.Context) { time.Sleep(3500 * time.Millisecond) })})
		time.Sleep(125 * time.Second)
		logtest.Must(t, r.stopInTime(t))
		l := r.log()
		logtest.Equal(t, "events", l.Kinds(), "")
		logtest.Equal(t, "samples", len(l.Values["GPU_0/load"]), 31)
		logtest.Equal(t, "energy up to the last reading", l.Last("GPU_0/energy_wh"), 12)
		time.Sleep(time.Minute) // for the last call to return
	})
}

func TestSlowDetailIsNotHung(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := start(t, monitor.Config{Source: source(func(ctx context.Context) {
			if !wrapped.FromContext(ctx).Request.Quick {
				time.Sleep(2500 * time.Millisecond)
			}
		})})
		time.Sleep(125 * time.Second)
		logtest.Must(t, r.stopInTime(t))
		logtest.Equal(t, "events and load", []string{r.log().Kinds(), r.log().Shape("GPU_0/load")}, []string{"", "v"})
		time.Sleep(time.Minute)
	})
}

type sourceFunc func() (metric.Snapshot, error)

func (f sourceFunc) Read(context.Context) (metric.Snapshot, error) { return f() }

func TestALateReadingKeepsOnlyItsXids(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		calls := 0
		r := start(t, monitor.Config{Source: sourceFunc(func() (metric.Snapshot, error) {
			d := logtest.GPU(0, map[metric.Name]float64{metric.Load: 90})
			calls++
			if calls == 9 {
				time.Sleep(20 * time.Second)
				d.Xids = []int{119}
				d.Values.Set(metric.Load, 1)
			}
			return metric.Snapshot{Devices: []metric.Device{d}}, nil
		})})
		time.Sleep(time.Minute)
		logtest.Fails(t, r.Stop(), "the source blocked")
		if !strings.Contains(r.said.String(), "Xid 119") || slices.Contains(r.log().Values["GPU_0/load"], 1) {
			t.Errorf("%v\n%s", r.log().Values["GPU_0/load"], &r.said)
		}
	})
}

func TestSinksHarmNothing(t *testing.T) {
	for want, misbehave := range map[string]func(release chan struct{}) error{
		"panicked: oops": func(chan struct{}) error { panic("oops") },
		"disk on fire":   func(chan struct{}) error { return errors.New("disk on fire") },
		"is blocked":     func(release chan struct{}) error { <-release; return nil },
	} {
		synctest.Test(t, func(t *testing.T) {
			release := make(chan struct{})
			defer close(release)
			received := 0
			r := start(t, monitor.Config{Sinks: []monitor.Sink{
				sink(func(context.Context, metric.Snapshot) error { return misbehave(release) }),
				sink(func(context.Context, metric.Snapshot) error { received++; return nil }),
			}})
			time.Sleep(600500 * time.Millisecond) // longer than the queue
			logtest.Fails(t, r.stopInTime(t), want)
			logtest.Equal(t, "samples", []int{received, len(r.log().Values["GPU_0/load"])}, []int{602, 602})
			logtest.Equal(t, "warnings", strings.Count(r.said.String(), "level=WARN"), 1)
		})
	}
}

func TestStopWhenEverythingIsStuck(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		release := make(chan struct{})
		defer close(release)
		r := start(t, monitor.Config{
			Source: source(func(context.Context) { <-release }),
			Sinks:  []monitor.Sink{sink(func(context.Context, metric.Snapshot) error { <-release; return nil })},
		})
		err := r.stopInTime(t)
		logtest.Fails(t, err, "the source blocked")
		logtest.Fails(t, err, "is blocked")
	})
}

type pointerError struct{ text string }

func (e *pointerError) Error() string { return e.text }

func TestEachSinkThatFailsIsNamed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		failing := func(err error) monitor.Sink { return sink(func(context.Context, metric.Snapshot) error { return err }) }
		r := start(t, monitor.Config{Sinks: []monitor.Sink{failing(io.EOF), failing(io.EOF), failing((*pointerError)(nil))}})
		time.Sleep(5 * time.Second)
		if err := r.Stop(); !errors.Is(err, io.EOF) {
			t.Errorf("Stop: %v", err)
		}
		for _, want := range []string{"Sinks[0]: EOF", "Sinks[1]: EOF", "Sinks[2] panicked"} {
			logtest.Equal(t, want, strings.Count(r.said.String(), want), 1)
		}
	})
}

func TestASinkMayKeepWhatASourceUsesAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		gpus := []metric.Device{{Processes: []metric.Process{{}}}, {}}
		var kept []metric.Snapshot
		r := start(t, monitor.Config{
			Source: sourceFunc(func() (metric.Snapshot, error) {
				gpus[0].Processes[0].PID++
				return metric.Snapshot{Devices: gpus}, nil
			}),
			Sinks: []monitor.Sink{sink(func(_ context.Context, s metric.Snapshot) error { kept = append(kept, s); return nil })},
		})
		time.Sleep(1500 * time.Millisecond)
		logtest.Must(t, r.Stop())
		for i, s := range kept {
			logtest.Equal(t, "PID", s.Devices[0].Processes[0].PID, i+1)
		}
		logtest.Equal(t, "warnings of the index that both have", strings.Count(r.said.String(), "the same Index"), 1)
	})
}
