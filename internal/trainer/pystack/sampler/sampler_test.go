package sampler

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gpuboard/gpuboard/internal/frame"
	"github.com/gpuboard/gpuboard/internal/testutil/logtest"
	"github.com/gpuboard/gpuboard/internal/trainer/pystack"
	"github.com/gpuboard/gpuboard/metric"
)

func between[T int | time.Duration](t *testing.T, what string, got, low, high T) {
	t.Helper()
	if got < low || got > high {
		t.Errorf("%s: got %v, want %v to %v", what, got, low, high)
	}
}

func TestThePaceFollowsTheLoss(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		j := newJob(t, 8, 4)
		j.watch(healthy, 5*time.Minute)
		w := j.watch(healthy, 1000*time.Second)
		_, total := w.counts(false)
		between(t, "healthy sightings", total, 2250, 2750)
		between(t, "healthy CPU", w.cpu, 0, time.Second)

		_, total = j.watch(losing, time.Second).counts(false)
		between(t, "in the first second of a loss", total, 16, 40)
		_, total = j.watch(healthy, 20*time.Second).counts(false)
		between(t, "just after it", total, 280, 440)
	})
}

func TestAnyJobStaysWithinItsBudget(t *testing.T) {
	const length = 600 * time.Second
	for _, c := range []struct {
		ranks, workers int
		stackCost      time.Duration
	}{{1, 0, 0}, {1, 8, 0}, {3, 2, 100 * time.Microsecond}, {11, 2, 3 * time.Millisecond}, {64, 4, 300 * time.Microsecond}} {
		synctest.Test(t, func(t *testing.T) {
			j, name := newJob(t, c.ranks, c.workers), fmt.Sprint(c)
			j.with(func() {
				j.stackCost = c.stackCost
				for _, p := range j.processes {
					p.stack.Place.Wait = frame.ForWorkers
				}
			})
			j.watch(losing, 2*time.Minute)
			w := j.watch(losing, length)
			byRank, ofRanks := w.counts(false)
			_, ofWorkers := w.counts(true)
			counts := slices.Collect(maps.Values(byRank))
			between(t, name+" CPU", w.cpu, 0, length/100)
			if c.ranks > 8 {
				between(t, name+" CPU of a large job", w.cpu, 0, length*8/1000)
			}
			between(t, name+" sightings", ofRanks+ofWorkers, 600, 600*frame.MaxSightingsPerSecond*105/100)
			between(t, name+" ranks", len(counts), c.ranks, c.ranks)
			between(t, name+" unevenness", slices.Max(counts)-slices.Min(counts), 0, 1)
		})
	}
}

func TestEveryRankIsSeenOftenWhileTheGPUsAreStill(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		j := newJob(t, 128, 0)
		j.watch(still, time.Minute)
		w := j.watch(still, 2*time.Minute)
		logtest.Equal(t, "ranks", len(w.lastSeen), 128)
		between(t, "the longest gap", w.longestGap, time.Second, 5600*time.Millisecond)
	})
}

func TestANotebookAtRestIsReadSlowly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		j := newJob(t, 1, 0)
		j.with(func() { j.processes[1000].stack.Place.Wait = frame.BetweenCells })
		_, total := j.watch(still, 100*time.Second).counts(false)
		between(t, "sightings", total, 40, 60)
	})
}

func TestOnlyAStackThatChangesHasMoved(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		j := newJob(t, 2, 0)
		moved := func() (ranks []int) {
			for _, s := range j.watch(still, 5*time.Second).Sightings {
				if s.Moved {
					ranks = append(ranks, s.Rank)
				}
			}
			return ranks
		}
		logtest.Equal(t, "at first", moved(), []int{0, 1})
		logtest.Equal(t, "standing", moved(), nil)
		j.with(func() { j.processes[2000].stack.Hash++ })
		logtest.Equal(t, "in another call from the same line", moved(), []int{1})
		j.with(func() { delete(j.processes, 1000); j.start(3000, 1, 0) })
		logtest.Equal(t, "started again", moved(), []int{0})
	})
}

func TestWorkersCountOnlyWhileTheirRankWaits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		j := newJob(t, 2, 2)
		workers := func() (seen []string) {
			for _, s := range j.watch(losing, 10*time.Second).Sightings {
				if s.Worker {
					seen = append(seen, fmt.Sprint("rank ", s.Rank, ", GPU ", s.GPU, ", PID ", s.Place.Line))
				}
			}
			return slices.Sorted(slices.Values(seen))
		}
		logtest.Equal(t, "before", workers(), nil)
		j.with(func() { j.processes[2000].stack.Place.Wait = frame.ForWorkers })
		logtest.Equal(t, "waiting", workers(), []string{"rank 1, GPU 1, PID 2001", "rank 1, GPU 1, PID 2002"})
		j.with(func() { j.processes[2000].stack.Place.Wait = frame.NoWait })
		logtest.Equal(t, "after", workers(), nil)
	})
}

func TestSamplingGoesOnAfterLostReplies(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		j := newJob(t, 2, 0)
		j.with(func() { j.onRead = func(pystack.Request, *pystack.Reply) error { return errors.New("no reply") } })
		logtest.Equal(t, "without replies", j.watch(losing, 5*time.Second).Sightings, nil)
		j.with(func() { j.onRead = nil })
		logtest.Equal(t, "ranks", len(j.watch(losing, 5*time.Second).lastSeen), 2)
	})
}

func TestWholeStacksAreAskedForAgainIfTorn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		j := newJob(t, 3, 1)
		j.watch(still, 5*time.Second)
		j.with(func() {
			j.onRead = func(request pystack.Request, reply *pystack.Reply) error {
				if len(request.Whole) == 3 {
					reply.Stacks, reply.Notes = reply.Stacks[1:], []string{"a note"}
				}
				return nil
			}
		})
		logtest.Equal(t, "stacks", j.Stacks(t.Context()), []frame.Stack{
			{Rank: 0, Calls: []frame.Call{{Line: 1000}}}, {Rank: 1, Calls: []frame.Call{{Line: 2000}}}, {Rank: 2, Calls: []frame.Call{{Line: 3000}}},
		})
		logtest.Equal(t, "notes", strings.Count(j.log.String(), "a note"), 1)
	})
}

func TestWorkersAreCountedForEachLoader(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		j := newJob(t, 1, 8)
		waitsFor := func(line int, busy ...int) (workers []int) {
			j.with(func() {
				j.processes[1000].stack.Place = frame.Place{Call: frame.Call{Line: line}, Wait: frame.ForWorkers}
				for i := 1; i <= 8; i++ {
					if j.processes[1000+i].stack.Place.Phase = frame.PhaseOther; slices.Contains(busy, i) {
						j.processes[1000+i].stack.Place.Phase = frame.PhaseData
					}
				}
			})
			j.watch(losing, 10*time.Second)
			for _, s := range j.watch(losing, 10*time.Second).Sightings {
				if !s.Worker {
					workers = append(workers, s.Workers)
				}
			}
			return workers
		}
		logtest.Equal(t, "training", waitsFor(10, 1, 2), []int{2})
		logtest.Equal(t, "validation", waitsFor(20, 3, 4, 5, 6, 7, 8), []int{6})
		logtest.Equal(t, "training again", waitsFor(10, 1, 2), []int{2})
	})
}

func TestALongStayAtALineIsMarked(t *testing.T) {
	var r rank
	var got []frame.Op
	for i, line := range []int{1, 1, 2, 2, 2, 2} {
		s := pystack.Stack{Place: frame.Place{Call: frame.Call{File: "a.py", Line: line}}, Op: frame.Host}
		if i == 4 {
			s.Op = frame.Sync
		}
		got = append(got, r.opAt(s))
	}
	logtest.Equal(t, "operations", got, []frame.Op{frame.Host, frame.StillHost, frame.Host, frame.StillHost, frame.Sync, frame.Host})
}

func TestPathsBeyondTheLimitAreCutToAKnownOne(t *testing.T) {
	var known pathSet
	at := func(line int) frame.PathCall { return frame.PathCall{Call: frame.Call{Line: line}} }
	for line := range 2 * maxPaths {
		known.admit(frame.NewPath(at(0), at(line)))
	}
	logtest.Equal(t, "paths", len(known), maxPaths)
	logtest.Equal(t, "a known one", known.admit(frame.NewPath(at(0), at(5))).Len(), 2)
	logtest.Equal(t, "a new one", known.admit(frame.NewPath(at(0), at(-1), at(7))), frame.NewPath(at(0)))
}

func TestWorkersOfAClusterOutOfSightAreNotedOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		j := newJob(t, 1, 0)
		j.with(func() { j.processes[1000].stack.Place.Wait = frame.ForRemote })
		j.watch(losing, 30*time.Second)
		j.with(func() { logtest.Equal(t, "while they may still start", j.log.String(), "") })
		logtest.Equal(t, "the driver's line", j.watch(losing, 5*time.Minute).Sightings, nil)
		j.with(func() { logtest.Equal(t, "notes", strings.Count(j.log.String(), "Ray's workers"), 1) })
	})
}

func TestWhichGPUARankDrives(t *testing.T) {
	const pid, none, several = 7, pystack.NoRank, frame.AnyGPU
	for name, c := range map[string]struct {
		memory         map[int]float64 // by GPU, as the driver lists it
		foreign, alone bool
		local          int
		visible        string
		want           int
	}{
		"listed":                     {memory: map[int]float64{2: 30}, local: 0, want: 2},
		"listed without memory":      {memory: map[int]float64{2: math.NaN()}, want: 2},
		"with a stray context":       {memory: map[int]float64{0: 0.5, 3: 30}, want: 3},
		"on two":                     {memory: map[int]float64{0: 70, 1: 20}, want: several},
		"a host's PID by chance":     {memory: map[int]float64{3: 30}, foreign: true, local: 1, want: 1},
		"by local rank":              {local: 2, want: 2},
		"among the visible":          {local: 1, visible: "2, 3", want: 3},
		"by UUID":                    {local: 1, visible: "GPU-b3,gpu-B1", want: 1},
		"bound to one":               {local: 3, visible: "1", want: 1},
		"beyond the visible":         {local: 2, visible: "0,1", want: several},
		"on one that is not watched": {local: 5, want: several},
		"alone":                      {local: 0, alone: true, want: several},
		"Lightning's first":          {local: none, visible: "2,3", want: 2},
	} {
		var list devices
		for i := range 4 {
			d := metric.Device{Index: i, UUID: fmt.Sprintf("GPU-b%d-1111", i), UsedByJob: !c.foreign}
			if gib, ok := c.memory[i]; ok {
				d.Processes = []metric.Process{{PID: 99, MemoryGiB: 70}, {PID: pid, MemoryGiB: gib}}
			}
			list = append(list, d)
		}
		all := []pystack.Rank{{Process: pystack.Process{PID: pid, LocalRank: c.local, Devices: c.visible}}}
		if !c.alone {
			all = append(all, pystack.Rank{Process: pystack.Process{PID: 8, Parent: pid, LocalRank: 1}})
		}
		logtest.Equal(t, name, list.drivenBy(all[0], all), c.want)
	}
	rocm := devices{{Index: 0, Board: "0000:0a:00.0", Ordinal: 1}, {Index: 1, Board: "0000:0b:00.0", Ordinal: 0}}
	logtest.Equal(t, "in ROCm's order", rocm.find("0"), 1)
	mixed := devices{{Index: 0, Name: "T4", UUID: "GPU-a"}, {Index: 1, Name: "A100", UUID: "GPU-b"}}
	logtest.Equal(t, "among mixed models", []int{mixed.find("0"), mixed.find("GPU-b")}, []int{several, 1})
}
