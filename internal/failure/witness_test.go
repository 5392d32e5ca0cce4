package failure

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/gpuboard/gpuboard/internal/frame"
	"github.com/gpuboard/gpuboard/metric"
)

var failed = frame.Outcome{Exited: true, ExitCode: 1}

// watch shows a Witness two busy GPUs of 80 GiB, of which the job has the first, once a second.
func watch(seconds int, edit func(second int, f *frame.Frame, gpus []metric.Device)) *Witness {
	w := &Witness{}
	for second := range seconds {
		gpus := []metric.Device{{Index: 0, UsedByJob: true}, {Index: 1}}
		for i, used := range []float64{70, 79} {
			gpus[i].Values.Set(metric.Load, 90)
			gpus[i].Values.Set(metric.MemoryTotalGiB, 80)
			gpus[i].Values.Set(metric.MemoryUsedGiB, used)
		}
		f := &frame.Frame{Time: time.Unix(1.7e9+int64(second), 0), Reading: &metric.Snapshot{Devices: gpus}}
		edit(second, f, gpus)
		w.Add(f)
	}
	return w
}

func TestExplain(t *testing.T) {
	type edit = func(int, *frame.Frame, []metric.Device)
	xid := func(at, gpu int, codes ...int) edit {
		return func(second int, _ *frame.Frame, gpus []metric.Device) {
			if second == at {
				gpus[gpu].Xids = codes
			}
		}
	}
	seen := func(ranks ...int) edit {
		return func(second int, f *frame.Frame, _ []metric.Device) {
			for _, rank := range ranks {
				s := frame.Sighting{Rank: rank, Place: frame.Place{Call: frame.Call{File: "fit.py", Line: 10 + rank, Function: "main"}}}
				if second == 299 { // in the interpreter's exit
					s.Place = frame.Place{}
				}
				f.Signs.Sightings = append(f.Signs.Sightings, s)
			}
		}
	}
	fullShm := func(_ int, f *frame.Frame, _ []metric.Device) {
		f.Host = frame.Points{{Name: metric.ShmPercent, Value: 99}}
	}
	const rankCrashed = "failed (exitcode: -11) local_rank: 1 (pid: 41)\n  rank : 1 (local_rank: 1)\n  exitcode  : -11 (pid: 41)\n"
	const caught = "Traceback (most recent call last):\n  File \"fit.py\", line 30, in load\nOSError: gone\n"
	for name, c := range map[string]struct {
		end    frame.Outcome
		output string
		edit   edit
		want   string
	}{
		"a success":                      {frame.Outcome{Exited: true}, readCase(t, "hydra-chained.log"), seen(), "none"},
		"a status and no output":         {failed, "", seen(0), "none"},
		"a signal and no output":         {frame.Outcome{Signal: "SIGSEGV"}, "", seen(0), "crash last seen fit.py:10 main SIGSEGV"},
		"one of several ranks":           {frame.Outcome{Signal: "SIGSEGV"}, "", seen(0, 1), "crash SIGSEGV"},
		"the rank that a launcher names": {failed, rankCrashed, seen(0, 1), "crash rank 1 last seen fit.py:11 main SIGSEGV"},
		"a shell's status":               {frame.Outcome{Exited: true, ExitCode: 130}, "", seen(), "interrupted SIGINT"},
		"a kill by someone":              {frame.Outcome{Signal: "SIGKILL"}, caught, seen(), "crash SIGKILL"},
		"a kill by the kernel":           {frame.Outcome{Signal: "SIGKILL", OutOfMemory: true}, "", seen(), "host_out_of_memory SIGKILL"},
		"a worker that the kernel killed": {
			frame.Outcome{Exited: true, ExitCode: 1, OutOfMemory: true}, readCase(t, "worker-killed.log"), seen(),
			"host_out_of_memory RuntimeError /home/user/kelp/fit.py:131 main",
		},
		"an exception after a kill that was survived": {
			frame.Outcome{Exited: true, ExitCode: 1, OutOfMemory: true}, caught, seen(), "exception OSError fit.py:30 load",
		},
		"Slurm's SIGTERM":        {frame.Outcome{Signal: "SIGTERM"}, readCase(t, "slurm-time-limit.log"), seen(), "scheduler time_limit"},
		"gpuboard's own SIGTERM": {frame.Outcome{Signal: "SIGTERM", EndedAsHung: true}, "", seen(0), "none"},
		"a full /dev/shm":        {frame.Outcome{Signal: "SIGBUS"}, "", fullShm, "shared_memory SIGBUS"},
		"an Xid":                 {failed, "", xid(290, 0, 79, 45), "cuda_error status 1 Xid 79"},
		"an old Xid":             {failed, "", xid(100, 0, 79), "none"},
		"a neighbour's Xid":      {failed, "", xid(290, 1, 79), "none"},
		"the Xid of a clean-up":  {failed, "", xid(290, 0, 45), "none"},
	} {
		if got := describe(watch(300, c.edit).Explain(c.end, find(true, c.output))); got != c.want {
			t.Errorf("%s: %q, want %q", name, got, c.want)
		}
	}
}

func TestWhatTheSamplesShowOfAFullGPU(t *testing.T) {
	const seconds = 600
	for name, c := range map[string]struct {
		used, job func(second float64) float64
		outside   float64
		grew      bool
	}{
		"steady":          {used: func(float64) float64 { return 78 }},
		"a leak":          {used: func(s float64) float64 { return 20 + s/10 }, grew: true},
		"a slight rise":   {used: func(s float64) float64 { return 76 + s/200 }},
		"a warm-up":       {used: func(s float64) float64 { return min(20+s, 78) }},
		"one large batch": {used: func(s float64) float64 { return 40 + 38*float64(int(s/590)) }},
		"a neighbour":     {used: func(float64) float64 { return 78 }, job: func(float64) float64 { return 48 }, outside: 30},
		"a neighbour, from within a container": {used: func(s float64) float64 {
			if s < 5 || s == seconds-1 {
				return 30
			}
			return 78
		}, outside: 30},
	} {
		w := watch(seconds, func(second int, _ *frame.Frame, gpus []metric.Device) {
			gpus[0].Values.Set(metric.MemoryUsedGiB, c.used(float64(second)))
			if c.job != nil {
				gpus[0].Values.Set(metric.JobMemoryGiB, c.job(float64(second)))
			}
		})
		m := w.Explain(failed, find(true, "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB. GPU 0 has")).GPUMemory
		if m.RequestedGiB != 2 || m.OutsideJobGiB != c.outside || (m.Growth != nil) != c.grew {
			t.Errorf("%s: %+v, with the growth %+v", name, m, m.Growth)
		}
	}
}

func TestWhoseMemoryGrewOnTheHost(t *testing.T) {
	grown := func(from, to float64) frame.Growth { return frame.Growth{FromGiB: from, ToGiB: to, Seconds: 60} }
	for name, c := range map[string]struct {
		rank0, rank1, workers float64 // in the end; each began with 4 GiB
		want                  *frame.HostMemory
	}{
		"one rank":    {4, 40, 4, &frame.HostMemory{Holder: frame.HeldByRank, Rank: new(1), Growth: grown(4, 40)}},
		"the workers": {5, 5, 40, &frame.HostMemory{Holder: frame.HeldByWorkers, Growth: grown(4, 40)}},
		"all alike":   {20, 20, 20, &frame.HostMemory{Holder: frame.HeldByJob, Growth: grown(12, 60)}},
		"nobody":      {5, 4, 4, nil},
	} {
		var w Witness
		for minute, gib := range [][3]float64{{4, 4, 4}, {c.rank0, c.rank1, c.workers}} {
			total := frame.Points{{Name: metric.MemoryGiB, Value: gib[0] + gib[1] + gib[2]}}
			f := &frame.Frame{Time: time.Unix(1.7e9+60*int64(minute), 0), Host: total}
			if minute == 1 { // the trainer has flushed late
				f.Steps = []frame.Step{{Time: time.Unix(1.7e9, 0)}}
			}
			wasDue := w.Add(f)
			workers := []string{frame.HeldByJob, frame.HeldByWorkers}[minute] // they are not known at first
			w.AddCensus(map[int]Holding{10: {Holder{frame.HeldByRank, 0}, gib[0]}, 11: {Holder{frame.HeldByRank, 1}, gib[1]}, 12: {Holder{Kind: workers}, gib[2]}})
			if !wasDue || w.Add(f) {
				t.Errorf("%s: a census is to be due once, when memory has grown", name)
			}
		}
		if diff := cmp.Diff(c.want, w.Explain(frame.Outcome{Signal: "SIGKILL", OutOfMemory: true}, nil).HostMemory); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

// Growth calls for a census, and growth is also what gets a process killed.
func TestACensusThatMeetsTheHoldersEndStillNamesIt(t *testing.T) {
	rank, worker := Holding{Holder{Kind: frame.HeldByRank}, 4}, Holder{Kind: frame.HeldByWorkers}
	for name, last := range map[string]map[int]Holding{
		"it is gone":               {10: rank},
		"it has freed its memory":  {10: rank, 11: {worker, 0}},
		"its stack cannot be read": {10: rank, 11: {Holder{Kind: frame.HeldByJob}, 40}},
	} {
		var w Witness
		for minute, held := range []map[int]Holding{{10: rank, 11: {worker, 4}}, {10: rank, 11: {worker, 40}}, last} {
			now := time.Unix(1.7e9+60*int64(minute), 0)
			w.Add(&frame.Frame{Time: now, Steps: []frame.Step{{Time: now}}})
			w.AddCensus(held)
		}
		got := w.Explain(frame.Outcome{Signal: "SIGKILL", OutOfMemory: true}, nil).HostMemory
		if got == nil || got.Holder != frame.HeldByWorkers || got.ToGiB != 40 {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}
