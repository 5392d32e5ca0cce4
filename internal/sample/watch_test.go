package sample

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/gpuboard/gpuboard/internal/gpu"
	"github.com/gpuboard/gpuboard/internal/source"
	"github.com/gpuboard/gpuboard/internal/testutil/logtest"
	"github.com/gpuboard/gpuboard/metric"
)

type job struct{ inContainer bool }

func (job) InJob(pid int) bool  { return pid == 10 }
func (j job) InContainer() bool { return j.inContainer }

type rig struct {
	*watch
	said []string
}

func newRig(t *testing.T, gpus string, j job) *rig {
	selection, err := source.Select(gpus)
	logtest.Must(t, err)
	return &rig{watch: newWatch(selection, j)}
}

func (r *rig) read(gpus ...metric.Device) []metric.Device {
	s := metric.Snapshot{Devices: gpus, Detail: true}
	r.observe(&s, nil)
	for _, e := range r.endSample(true, false) {
		r.said = append(r.said, e.Message)
	}
	return s.Devices
}

func busy(index int, load float64, processes ...metric.Process) metric.Device {
	d := logtest.GPU(index, map[metric.Name]float64{metric.Load: load, metric.PowerW: 100})
	d.Processes = processes
	return d
}

func TestAGPUKeepsItsIndexWhenTheDriverRenumbers(t *testing.T) {
	r := newRig(t, "1,2", job{})
	r.read(busy(0, 0), busy(1, 10), busy(2, 20))
	moved := busy(2, 21)
	moved.Index = 1
	got := r.read(busy(0, 0), moved)
	logtest.Equal(t, "GPUs", fmt.Sprint(got[0].Index, got[0].Values, "; ", got[1].Index, got[1].Values), "1 ; 2 load=21 power_w=100")
	r.read(busy(0, 0), busy(1, 10), busy(2, 20))
	logtest.Equal(t, "messages", r.said, []string{
		"recording GPUs 1, 2 of this machine's 3 GPUs", "GPU 1: no readings, since the driver does not list it any more", "GPU 1: readings are back",
	})
}

func TestAFlappingMetricIsNoFlood(t *testing.T) {
	r := newRig(t, "all", job{})
	for i := range 10_000 {
		r.read(busy(0, []float64{1, math.NaN()}[i%2]))
	}
	logtest.Equal(t, "messages", r.said[1:], []string{"GPU 0: cannot read load", "GPU 0: can read load again", "GPU 0: cannot read load"})
}

func TestTheJobsMemory(t *testing.T) {
	for _, tt := range []struct {
		job     job
		process metric.Process
		want    float64
		reason  string
	}{
		{job{}, metric.Process{PID: 10, MemoryGiB: 2}, 2, ""},
		{job{}, metric.Process{PID: 11, MemoryGiB: 2}, math.NaN(), ""},
		{job{inContainer: true}, metric.Process{PID: 11, MemoryGiB: 2}, math.NaN(), "in a container"},
		{job{}, metric.Process{PID: 10, MemoryGiB: math.NaN()}, math.NaN(), "as under WSL2"},
	} {
		r := newRig(t, "all", tt.job)
		r.read(busy(0, 50, tt.process))
		got := r.read(busy(0, 50, tt.process))
		logtest.Equal(t, "memory", got[0].Values.Get(metric.JobMemoryGiB), tt.want)
		if notes := r.said[1:]; len(notes) != min(len(tt.reason), 1) || !strings.Contains(fmt.Sprint(notes), tt.reason) {
			t.Errorf("said %q, want %q", notes, tt.reason)
		}
	}
}

func TestAnImpossibleValueIsSaidOnceAndIsNoGap(t *testing.T) {
	r := newRig(t, "all", job{})
	for i := range 100 {
		d := busy(0, 50, metric.Process{PID: 10, MemoryGiB: 2})
		d.Values.Set(metric.MemoryTotalGiB, 80)
		d.Values.Set(metric.MemoryUsedGiB, 2)
		if i%3 == 1 {
			d.Values.Set(metric.MemoryUsedGiB, float64(1000+i))
			d.Processes[0].MemoryGiB = 1e10
		}
		if i%2 == 0 {
			gpu.Complete(&d) // as a source under a wrapper has
		}
		got := r.read(d)[0]
		if got.Err != nil || got.Values.Has(metric.MemoryUtilization) != (i%3 != 1) || got.Values.Has(metric.JobMemoryGiB) != (i%3 != 1) {
			t.Fatalf("reading %d: %v, %v", i, got.Values, got.Err)
		}
	}
	logtest.Equal(t, "messages", r.said[1:], []string{
		"GPU 0: impossible values of memory_used_gib are left out (1001 of 80 GiB)",
		"GPU 0: impossible values of job_memory_gib are left out (1e+10 GiB for PID 10)",
	})
}

func TestAnECCCountThatDipsRaisesNoAlarm(t *testing.T) {
	r := newRig(t, "all", job{})
	for _, count := range []float64{3, 0, 3, 3, 4} {
		logtest.Equal(t, "alarms so far", strings.Count(fmt.Sprint(r.said), "(ECC)"), 0)
		d := busy(0, 50)
		d.Values.Set(metric.ECCErrors, count)
		r.read(d)
	}
	logtest.Equal(t, "alarms", strings.Count(fmt.Sprint(r.said), "(ECC)"), 1)
}

func TestOnlyTheJobsInstancesCountTheirXids(t *testing.T) {
	r := newRig(t, "all", job{})
	read := func(xids ...[]int) float64 {
		card := busy(0, 50)
		card.Values.Set(metric.XidErrors, 0)
		for i, id := range []string{"1/0", "1/1", "2/0"} {
			pid := []int{10, 10, 11}[i]
			card.Instances = append(card.Instances, metric.Device{Index: i, InstanceID: id, Xids: xids[i], Processes: []metric.Process{{PID: pid}}})
		}
		return r.read(card)[0].Values.Get(metric.XidErrors)
	}
	counts := []float64{read(nil, nil, nil), read(nil, nil, []int{94}), read([]int{95}, []int{95}, nil), read(nil, []int{95}, nil)}
	logtest.Equal(t, "counts", counts, []float64{0, 0, 1, 2})
	if said := fmt.Sprint(r.said); strings.Contains(said, "Xid 94") || !strings.Contains(said, "Xid 95") {
		t.Error(said)
	}
}

func TestAStormOfXidsIsBelievedOnItsCodes(t *testing.T) {
	r := newRig(t, "all", job{})
	d := busy(0, 50)
	d.Values.Set(metric.XidErrors, 0)
	r.read(d)
	d.Xids = slices.Repeat([]int{13}, 250)
	d.Values.Set(metric.XidErrors, 250)
	logtest.Equal(t, "count", r.read(d)[0].Values.Get(metric.XidErrors), 250)
	logtest.Equal(t, "messages after the greeting", len(r.said[1:]), 1)
}
