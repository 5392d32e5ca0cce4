package source

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/fstest"
	"testing/synctest"
	"time"

	"github.com/gpuboard/gpuboard/internal/gpu"
	"github.com/gpuboard/gpuboard/internal/testutil/logtest"
	"github.com/gpuboard/gpuboard/metric"
)

// A fake is NVML or nvidia-smi, with one GPU.
type fake struct {
	name   string
	err    error
	device metric.Device
	open   bool
	reads  int

	listsNone bool
}

func (f *fake) Read(context.Context, gpu.Request) (metric.Snapshot, error) {
	f.reads++
	if f.listsNone {
		return metric.Snapshot{Source: f.name}, f.err
	}
	return metric.Snapshot{Source: f.name, Devices: []metric.Device{f.device}}, f.err
}

func (f *fake) Open() bool { return f.open }
func (f *fake) Close()     { f.open = false }

func newFallback() (d *fallback, nvml, smi *fake) {
	nvml, smi = &fake{name: "nvml", device: logtest.GPU(0, nil)}, &fake{name: "smi", device: logtest.GPU(0, nil)}
	return &fallback{nvml: nvml, smi: smi, root: fstest.MapFS{}}, nvml, smi
}

var errBroken = errors.New("broken")

func TestNew(t *testing.T) {
	for name, want := range map[string][]bool{"nvml": {true, false}, "smi": {false, true}} {
		d, err := New(name)
		logtest.Must(t, err)
		f := d.vendor.(*fallback)
		logtest.Equal(t, name, []bool{f.nvml != nil, f.smi != nil}, want)
	}
	_, err := New("cuda")
	logtest.Fails(t, err, "choose auto")
}

func TestFallingBackAndReturning(t *testing.T) {
	d, nvml, smi := newFallback()
	read := func(r gpu.Request, want string) metric.Snapshot {
		t.Helper()
		s, err := d.Read(t.Context(), r)
		logtest.Must(t, err)
		logtest.Equal(t, "source", s.Source, want)
		return s
	}
	quick := gpu.Request{Quick: true}
	read(quick, "nvml")
	logtest.Equal(t, "launches of nvidia-smi", smi.reads, 0)

	nvml.err, nvml.device.Xids = errBroken, []int{79}
	s := read(quick, "smi")
	logtest.Equal(t, "messages", append(s.Warnings, s.Notes...), []string{"NVML has stopped working, so nvidia-smi is in use", "falling back on nvidia-smi (broken)"})
	logtest.Equal(t, "NVML's last Xids", s.Devices[0].Xids, []int{79})

	nvml.err = nil
	read(quick, "smi")
	logtest.Equal(t, "warnings", read(gpu.Request{}, "nvml").Warnings, nil)
	read(quick, "nvml")
}

func TestAMachineThatNeverHadNVMLGetsNoWarning(t *testing.T) {
	d, nvml, _ := newFallback()
	nvml.err = errBroken
	s, err := d.Read(t.Context(), gpu.Request{})
	logtest.Must(t, err)
	logtest.Equal(t, "warnings and notes", []int{len(s.Warnings), len(s.Notes)}, []int{0, 1})
}

func TestAnOutageIsRetriedEverLessOften(t *testing.T) {
	for _, open := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			const seconds = 3600
			d, nvml, smi := newFallback()
			nvml.err, nvml.open, smi.err = errBroken, open, errors.New("missing")
			for range seconds {
				_, err := d.Read(t.Context(), gpu.Request{})
				if !errors.Is(err, gpu.ErrNoGPU) || !strings.Contains(err.Error(), "(broken; missing)") {
					t.Fatal(err)
				}
				time.Sleep(time.Second)
			}
			if want := map[bool]int{false: smi.reads, true: seconds}[open]; smi.reads < 120 || smi.reads > 140 || nvml.reads != want {
				t.Errorf("NVML was tried %d times, and nvidia-smi %d", nvml.reads, smi.reads)
			}
			smi.err = nil
			time.Sleep(maxPause)
			_, err := d.Read(t.Context(), gpu.Request{})
			logtest.Must(t, err)

			smi.err = errBroken
			_, _ = d.Read(t.Context(), gpu.Request{})
			smi.err = nil
			_, err = d.Read(t.Context(), gpu.Request{}) // a new outage starts with no pause
			logtest.Must(t, err)
		})
	}
}

func TestALostGPUIsNoFaultOfTheSetUp(t *testing.T) {
	d, nvml, smi := newFallback()
	nvml.err, nvml.device.Err, smi.err = gpu.ErrLost, gpu.ErrLost, errBroken
	s, err := d.Read(t.Context(), gpu.Request{})
	logtest.Fails(t, err, "no GPU can be read, since the driver has lost it")
	logtest.Equal(t, "GPUs listed", len(s.Devices), 1)
}

func TestClose(t *testing.T) {
	f, nvml, _ := newFallback()
	d := &Driver{vendor: f}
	nvml.open = true
	d.Close()
	_, err := d.Read(t.Context(), gpu.Request{})
	logtest.Fails(t, err, "closed")
	if nvml.open || nvml.reads > 0 {
		t.Errorf("NVML after Close: %+v", nvml)
	}
}

func TestAskTellsSlowFromHung(t *testing.T) {
	type step struct{ allowance, takes time.Duration }
	const s = time.Second
	for name, tt := range map[string]struct {
		steps []step
		after time.Duration
		hung  bool
	}{
		"GPU by GPU":               {[]step{{0, 3 * s}, {0, 3 * s}, {0, 3 * s}, {0, 5 * s}}, 14 * s, false},
		"all GPUs in one call":     {[]step{{24 * s, 25 * s}, {0, s}}, 26 * s, false},
		"hung at the start":        {[]step{{24 * s, time.Hour}}, 30 * s, true},
		"hung after a quick start": {[]step{{24 * s, s}, {0, time.Hour}}, 7 * s, true},
	} {
		synctest.Test(t, func(t *testing.T) {
			began := time.Now()
			_, err := Ask(t.Context(), Patience, func(_ context.Context, r gpu.Request) (metric.Snapshot, error) {
				for _, step := range tt.steps {
					r.Progress.Advance(step.allowance)
					time.Sleep(step.takes)
				}
				return metric.Snapshot{}, nil
			})
			logtest.Equal(t, name, []any{time.Since(began), err != nil && strings.Contains(err.Error(), "does not answer")}, []any{tt.after, tt.hung})
			time.Sleep(time.Hour) // for a hung call to return
		})
	}
}

func TestAskLeavesOutImpossibleValues(t *testing.T) {
	f := &fake{device: logtest.GPU(0, map[metric.Name]float64{metric.Load: 5, metric.TemperatureC: 511})}
	s, err := Ask(t.Context(), 0, (&Driver{vendor: f}).Read)
	logtest.Must(t, err)
	logtest.Equal(t, "values", s.Devices[0].Values.String(), "load=5")
}
