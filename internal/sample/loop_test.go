package sample

import (
	"bytes"
	"context"
	"log/slog"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gpuboard/gpuboard/internal/frame"
	"github.com/gpuboard/gpuboard/internal/host"
	"github.com/gpuboard/gpuboard/internal/logdir"
	"github.com/gpuboard/gpuboard/internal/recording"
	"github.com/gpuboard/gpuboard/internal/source"
	"github.com/gpuboard/gpuboard/internal/testutil/logtest"
	"github.com/gpuboard/gpuboard/metric"
	"github.com/gpuboard/gpuboard/tfevents"
)

// A slowHost calls itself before each reading.
type slowHost func()

func (h slowHost) Read(time.Time, []host.Root) (v metric.Values) {
	h()
	v.Set(metric.MemoryPercent, 50)
	return v
}
func (slowHost) InJob(int) bool    { return false }
func (slowHost) InContainer() bool { return false }

// record runs a loop over one busy GPU, and checks that it stops in time.
func record(t *testing.T, length time.Duration, c Config) (*recording.Recording, Result, string) {
	var said strings.Builder
	c.Interval, c.DetailEvery, c.Roots, c.Logger = time.Second, 10, func() []host.Root { return nil }, slog.New(slog.NewTextHandler(&said, nil))
	c.Source.Read = source.Simple(func() (metric.Snapshot, error) {
		return metric.Snapshot{Devices: []metric.Device{busy(0, 90)}}, nil
	})
	c.Recording = recording.New("run", frame.Start{Interval: c.Interval}, frame.NewAxis())
	ctx, cancel := context.WithTimeout(t.Context(), length)
	defer cancel()
	loop, began := New(c), time.Now()
	loop.Run(ctx)
	result := loop.Close(frame.Outcome{})
	if late := time.Since(began) - length; late > 2*time.Second {
		t.Errorf("stopping took %v", late)
	}
	return c.Recording, result, said.String()
}

func TestAHostThatHangsCostsOnlyItsMetrics(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		release, dir := make(chan struct{}), t.TempDir()
		defer close(release)
		_, result, said := record(t, 30500*time.Millisecond, Config{Host: slowHost(func() { <-release }), File: logdir.NewWriter(logdir.Options{LogDir: dir})})
		logtest.Must(t, result.Faults)
		logtest.Equal(t, "samples", len(logtest.Read(dir).Values["GPU_0/load"]), 32)
		logtest.Equal(t, "warnings", strings.Count(said, "/proc does not return"), 1)
	})
}

func TestAPanicInReadingTheHostCostsOnlyItsMetrics(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		_, _, said := record(t, 30500*time.Millisecond, Config{Host: slowHost(func() { panic("a bug") }), File: logdir.NewWriter(logdir.Options{LogDir: dir})})
		logtest.Equal(t, "samples", len(logtest.Read(dir).Values["GPU_0/load"]), 32)
		logtest.Equal(t, "warnings", strings.Count(said, "reading the host panicked: a bug"), 1)
	})
}

func TestASlowHostIsOneSampleBehind(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		_, _, said := record(t, 35500*time.Millisecond, Config{Host: slowHost(func() { time.Sleep(3 * time.Second) }), File: logdir.NewWriter(logdir.Options{LogDir: dir})})
		logtest.Equal(t, "steps", logtest.Read(dir).Steps["host/memory_percent"], []int64{10, 20, 30, 36})
		logtest.Equal(t, "warnings", strings.Count(said, "WARN"), 0)
		time.Sleep(time.Minute) // for the last call to return
	})
}

// A hangingDisk takes a number of writes, and then blocks until it is released.
type hangingDisk struct {
	writes  int
	release chan struct{}
}

func (d *hangingDisk) Write(p []byte) (int, error) {
	if d.writes--; d.writes < 0 {
		<-d.release
		return 0, os.ErrClosed
	}
	return len(p), nil
}

func TestTheReportNeedsNoDisk(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk := &hangingDisk{5, make(chan struct{})}
		defer close(disk.release)
		rec, result, _ := record(t, 1000500*time.Millisecond, Config{Host: slowHost(func() {}), File: logdir.Into(tfevents.NewWriter(disk))})
		logtest.Fails(t, result.Incomplete, "the logdir does not answer")
		logtest.Equal(t, "samples", rec.Report().Runs[0].GPUs[0].Samples, 1002)
	})
}

// A slowDisk takes its time over each write.
type slowDisk time.Duration

func (d *slowDisk) Write(p []byte) (int, error) {
	time.Sleep(time.Duration(*d))
	return len(p), nil
}

func TestClosingGetsTheTimeThatTheLastSampleLeft(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk := new(slowDisk)
		file := logdir.Into(tfevents.NewWriter(disk))
		*disk = slowDisk(500 * time.Millisecond) // the last sample and the end take three writes
		_, result, _ := record(t, 10900*time.Millisecond, Config{Host: slowHost(func() {}), File: file})
		logtest.Must(t, result.Incomplete)
	})
}

// A fillingDisk keeps what it is given, and hangs once it has the outcome.
type fillingDisk struct {
	kept    []byte
	release chan struct{}
}

func (d *fillingDisk) Write(p []byte) (int, error) {
	if bytes.Contains(d.kept, []byte("facts/end")) {
		<-d.release
		return 0, os.ErrClosed
	}
	d.kept = append(d.kept, p...)
	return len(p), nil
}

func TestTheOutcomeIsWrittenBeforeTheReport(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk := &fillingDisk{release: make(chan struct{})}
		defer close(disk.release)
		_, result, _ := record(t, 10500*time.Millisecond, Config{Host: slowHost(func() {}), File: logdir.Into(tfevents.NewWriter(disk))})
		logtest.Fails(t, result.Incomplete, "the logdir does not answer")
		has := func(tag string) bool { return bytes.Contains(disk.kept, []byte(tag)) }
		logtest.Equal(t, "the end, and the report", []bool{has("facts/end"), has("gpuboard/report")}, []bool{true, false})
	})
}
