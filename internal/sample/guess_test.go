package sample

import (
	"strings"
	"testing"
	"time"

	"github.com/gpuboard/gpuboard/internal/testutil/logtest"
	"github.com/gpuboard/gpuboard/metric"
)

// CUDA_VISIBLE_DEVICES=0 means either of two models.
func TestTheJobGetsNoMoreGPUsThanItsIndicesName(t *testing.T) {
	t.Setenv("CUDA_VISIBLE_DEVICES", "0")
	t.Setenv("CUDA_DEVICE_ORDER", "")
	type state struct {
		load, gib float64
		pid       int // 10 is the job's
	}
	idle, small, trains, ours := state{}, state{90, 0.5, 77}, state{90, 20, 77}, state{90, 20, 10}
	const onHost, inContainer, noJob = 0, 1, 2
	for name, tt := range map[string]struct {
		where        int
		first, later [2]state
		live, atEnd  []int
		givesARemedy bool
	}{
		"its processes are seen":     {onHost, [2]state{idle, idle}, [2]state{trains, ours}, []int{1}, []int{1}, false},
		"only another's are seen":    {onHost, [2]state{idle, idle}, [2]state{idle, trains}, nil, []int{0}, true},
		"one takes memory":           {inContainer, [2]state{trains, idle}, [2]state{trains, trains}, []int{1}, []int{1}, false},
		"both take memory":           {inContainer, [2]state{idle, idle}, [2]state{trains, trains}, []int{0}, []int{0}, false},
		"a small job begins to work": {inContainer, [2]state{idle, idle}, [2]state{idle, small}, nil, []int{1}, false},
		"nothing changes":            {inContainer, [2]state{trains, idle}, [2]state{trains, idle}, nil, []int{0}, true},
		"no job, and one works":      {noJob, [2]state{idle, trains}, [2]state{idle, trains}, []int{1}, []int{1}, false},
		"no job, and both work":      {noJob, [2]state{trains, trains}, [2]state{trains, trains}, []int{0}, []int{0}, true},
	} {
		r, now := newRig(t, "", job{tt.where == inContainer}), time.Now()
		said := ""
		sample := func(states [2]state, last bool) (used []int) {
			s := metric.Snapshot{Time: now, Detail: true}
			for i, st := range states {
				d := logtest.GPU(i, map[metric.Name]float64{metric.Load: st.load, metric.MemoryUsedGiB: st.gib})
				d.Name = []string{"T400", "A100"}[i]
				if st.pid != 0 {
					d.Processes = []metric.Process{{PID: st.pid, MemoryGiB: st.gib}}
				}
				s.Devices = append(s.Devices, d)
			}
			r.observe(&s, nil)
			r.guessJobGPUs(&s, tt.where != noJob, last)
			for _, e := range r.endSample(true, last) {
				said += e.Message
			}
			for _, d := range s.Devices {
				if d.UsedByJob {
					used = append(used, d.Index)
				}
			}
			now = now.Add(time.Minute)
			return used
		}
		logtest.Equal(t, name+", at first", sample(tt.first, false), nil)
		logtest.Equal(t, name+", live", sample(tt.later, false), tt.live)
		logtest.Equal(t, name+", at the end", sample(tt.later, true), tt.atEnd)
		logtest.Equal(t, name+", the remedy", strings.Contains(said, "PCI_BUS_ID"), tt.givesARemedy)
	}
}
