package life

import (
	"cmp"
	"testing"
	"time"

	"github.com/gpuboard/gpuboard/internal/frame"
	"github.com/gpuboard/gpuboard/internal/gpu"
	"github.com/gpuboard/gpuboard/internal/testutil/logtest"
)

// Each job has two ranks. It trains until stopsAt, and is watched until endsAt.
const stopsAt, endsAt, userLimit = 100, 1000, 40

var (
	readShard = frame.Place{Phase: frame.PhaseData, Call: frame.Call{File: "data.py", Line: 40}}
	save      = frame.Place{Phase: frame.PhaseCheckpoint, Call: frame.Call{File: "train.py", Line: 88}}
	allReduce = frame.Place{Call: frame.Call{File: "train.py", Line: 70}, In: "all_reduce", Wait: frame.ForPeers}
	item      = frame.Place{Call: frame.Call{File: "train.py", Line: 72}, Wait: frame.ForGPU}
)

// A second is a sample that a test is putting together.
type second struct {
	Sample
	t     int
	watch *Watch
}

func (s *second) gpus(states ...GPUState) {
	for i, state := range states {
		s.GPUs[i].State, s.GPUs[i].Load = state, map[GPUState]float64{Works: 95, Spins: 100}[state]
	}
}

func (s *second) stands(places ...frame.Place) {
	s.Sightings = nil
	for rank, p := range places {
		s.Sightings = append(s.Sightings, frame.Sighting{Rank: rank, GPU: rank, Place: p, Count: 1})
	}
}

func (s *second) does(rank int, kind frame.ActionKind) {
	a := frame.Action{Kind: kind, Rank: rank, GPU: rank}
	if rank < len(s.Sightings) {
		a.Wait = s.Sightings[rank].Place.Wait
	}
	s.Activity.Actions = append(s.Activity.Actions, a)
}

// An outcome has the seconds after the stop at which things first held, or 0.
type outcome struct{ Hung, MayEnd, Stall int }

type job struct {
	// then changes the samples after the stop. In those, rank 1 burns a core as it waits for rank 0.
	then         func(*second)
	neverTrains  bool
	defaultLimit bool
}

func (j job) play() (w *Watch, o outcome) {
	w = &Watch{HangAfter: userLimit * time.Second, Interval: time.Second, HasJob: true}
	if j.defaultLimit {
		w.HangAfter = 0
	}
	first := 1
	if j.neverTrains {
		first = stopsAt + 1
	}
	for t := first; t <= endsAt; t++ {
		s := &second{t: t - stopsAt, watch: w, Sample: Sample{At: float64(t), Covers: 1, Trained: !j.neverTrains && t > 20}}
		for i := range 2 {
			s.GPUs = append(s.GPUs, GPU{ID: gpu.ID{GPU: i, MIG: gpu.Whole}, PowerShare: 0.8, HasWorked: !j.neverTrains})
		}
		s.gpus(Works, Works)
		if t > stopsAt {
			s.gpus(Idles, Spins)
			s.stands(readShard, allReduce)
			s.Activity.Looked = true
			s.does(1, frame.Busy)
			j.then(s)
		}
		w.Add(s.Sample)
		status := w.Status()
		for at, holds := range map[*int]bool{&o.Hung: status.State == Hung, &o.MayEnd: status.MayEnd, &o.Stall: status.IsLong} {
			if holds {
				*at = cmp.Or(*at, s.t)
			}
		}
	}
	return w, o
}

func rank0(kind frame.ActionKind) func(*second) { return func(s *second) { s.does(0, kind) } }

func allSpin(s *second) {
	s.gpus(Spins, Spins)
	s.stands(item, item)
	s.does(0, frame.Busy)
}

func TestProgressAnywhereIsAStallAndNoHang(t *testing.T) {
	for name, then := range map[string]func(*second){
		"work in Python":         rank0(frame.Computes),
		"one long call in C":     rank0(frame.Busy),
		"an upload":              rank0(frame.Transfers),
		"a loop that prints":     rank0(frame.Trickles),
		"a slow download, aside": rank0(frame.TricklesAside),
		"a prompt":               rank0(frame.WaitsForPerson),
		"a debugger":             func(s *second) { s.stands(frame.Place{In: "interaction", Wait: frame.AtPrompt}, allReduce) },
		"a light evaluation":     func(s *second) { s.GPUs[0].Load = lightLoad + 1 },
		"memory at work":         func(s *second) { s.GPUs[1].MemoryBusy = busyMemory },
		"Python in backward":     func(s *second) { allSpin(s); s.does(0, frame.Computes) },
		"work now and then": func(s *second) {
			if s.t%(userLimit/2) == 0 {
				s.does(0, frame.Computes)
			}
		},
		"one line after another": func(s *second) { s.Sightings[0].Place.Line += s.t / 10 },
		"steps that are all communication": func(s *second) {
			if allSpin(s); s.t%15 == 0 {
				s.stands(allReduce, allReduce)
			}
		},
	} {
		if _, o := (job{then: then}).play(); o != (outcome{Stall: userLimit}) {
			t.Errorf("%s: %+v", name, o)
		}
	}
}

func TestTheseAreHungInTheUsersTime(t *testing.T) {
	for name, then := range map[string]func(*second){
		"a blocked rank":     func(*second) {},
		"a blocked save":     func(s *second) { s.stands(save, allReduce) },
		"a deadlock":         allSpin,
		"a heartbeat aside":  func(s *second) { allSpin(s); s.does(0, frame.TricklesAside) },
		"a store is polled":  func(s *second) { s.does(1, frame.Trickles) },
		"a lock is polled":   func(s *second) { s.Sightings[0].Place.Line += s.t % 2; s.Sightings[0].Moved = true },
		"a spin that naps":   func(s *second) { s.stands(readShard, readShard); s.does(1, frame.Wakes) },
		"workers are polled": func(s *second) { s.Sightings[0].Place.Wait = frame.ForWorkers; s.does(0, frame.Wakes) },
		"a trace of load":    func(s *second) { s.GPUs[0].Load = lightLoad },
		"a lost GPU":         func(s *second) { s.gpus(Unknown) },
		"no stacks":          func(s *second) { s.Sightings = nil },
		"every node stands":  func(s *second) { s.Activity.Peers = frame.PeersStand },
		"workers read ahead": func(s *second) { s.Sightings = append(s.Sightings, frame.Sighting{Worker: true, Moved: true}) },
		"a neighbour works": func(s *second) {
			s.gpus(Works, Idles)
			s.stands(readShard, readShard)
			s.Activity = frame.Activity{Looked: true, Shared: []int{0}}
		},
	} {
		if _, o := (job{then: then}).play(); o != (outcome{Hung: userLimit, MayEnd: userLimit}) {
			t.Errorf("%s: %+v", name, o)
		}
	}
}

func TestASpinWithNoWorkBeforeItIsToldFromATinyModel(t *testing.T) {
	for name, c := range map[string]struct {
		then   func(*second)
		isHung bool
	}{
		"the first collective":       {func(*second) {}, true},
		"a stack that moves":         {func(s *second) { s.Sightings[0].Moved = s.t%10 == 0 }, false},
		"one long call in a library": {func(s *second) { s.stands(readShard, item); s.does(0, frame.Busy) }, false},
		"no stacks, and a busy core": {func(s *second) { s.Sightings = nil; s.does(0, frame.Busy) }, false},
		"no stacks, and no CPU time": {func(s *second) { s.Sightings, s.Activity.Actions = nil, nil }, true},
		"more power":                 {func(s *second) { s.GPUs[0].PowerShare = spinPower + 0.01 }, false},
		"more traffic":               {func(s *second) { s.GPUs[0].MemoryBusy = spinMemory + 1 }, false},
		"less load":                  {func(s *second) { s.GPUs[0].Load = spinLoad - 1 }, false},
	} {
		w, o := job{neverTrains: true, then: func(s *second) {
			allSpin(s)
			for i := range s.GPUs {
				s.GPUs[i] = GPU{ID: s.GPUs[i].ID, State: Works, Load: spinLoad, MemoryBusy: spinMemory, PowerShare: spinPower}
			}
			c.then(s)
		}}.play()
		h, _ := w.Hang()
		logtest.Equal(t, name, []bool{o.MayEnd > 0, h.NeverComputed, o.Stall > 0}, []bool{c.isHung, c.isHung, false})
	}
}

func TestDoubtIsAStall(t *testing.T) {
	for want, j := range map[Doubt]job{
		NeverTrained: {neverTrains: true, then: func(s *second) { s.gpus(Idles, Idles); s.Activity.Actions = nil }},
		Unreadable:   {then: func(s *second) { s.Activity.Partial = s.t%10 == 0 }},
		OtherNodes:   {then: func(s *second) { s.Activity.Peers = frame.PeersUnseen }},
		PeersMove:    {then: func(s *second) { s.Activity.Peers = frame.PeersMove }},
		KeepsWaking:  {then: rank0(frame.Wakes)},
	} {
		w, o := j.play()
		if o.Hung != 0 || o.Stall == 0 || w.Stall().Doubt != want {
			t.Errorf("want doubt %d, got %d and %+v", want, w.Stall().Doubt, o)
		}
	}
}

func TestNobodyIsWokenForThese(t *testing.T) {
	for name, then := range map[string]func(*second){
		"Ctrl-Z":                   rank0(frame.Stopped),
		"a notebook between cells": func(s *second) { s.stands(frame.Place{In: "start", Wait: frame.BetweenCells}) },
		"steps come":               func(s *second) { s.watch.Step(int64(s.t), s.At) },
		"no reading":               func(s *second) { s.gpus(Unknown, Unknown) },
		"memory was given back":    func(s *second) { s.gpus(Idles, Idles); s.GPUs[0].Freed, s.GPUs[1].Freed = true, true },
		"an idle machine":          func(s *second) { s.gpus(Idles, Idles); s.Activity, s.watch.HasJob = frame.Activity{}, false },
		"a shared GPU that a rank waits for": func(s *second) {
			s.gpus(Works, Works)
			s.stands(item, item)
			s.Activity.Shared = []int{0, 1}
		},
	} {
		if _, o := (job{then: then}).play(); o != (outcome{}) {
			t.Errorf("%s: %+v", name, o)
		}
	}
}

func TestWhenAHangIsFoundAndMayBeEnded(t *testing.T) {
	unwatched := func(s *second) { s.Activity = frame.Activity{} }
	for name, c := range map[string]struct {
		job
		want outcome
	}{
		"by default":                   {job{defaultLimit: true, then: allSpin}, outcome{Hung: hangAfter, MayEnd: hangAfter}},
		"in the first collective":      {job{neverTrains: true, then: allSpin}, outcome{Hung: 1 + userLimit, MayEnd: 1 + userLimit}},
		"on a disk":                    {job{then: rank0(frame.WaitsForDisk)}, outcome{unseenWorkFactor * userLimit, unseenWorkFactor * userLimit, userLimit * 3 / 2}},
		"without a look":               {job{then: unwatched}, outcome{Hung: userLimit}},
		"in a save, without a look":    {job{then: func(s *second) { unwatched(s); s.stands(save, allReduce) }}, outcome{Hung: unseenWorkFactor * userLimit}},
		"while steps may be unflushed": {job{then: func(s *second) { s.Sightings, s.watch.MayHoldBack = nil, true }}, outcome{Hung: userLimit, MayEnd: flushWithin}},
		"since before the recorder": {job{neverTrains: true, then: func(s *second) {
			s.gpus(Idles, Idles)
			s.Activity = frame.Activity{Looked: true, Trained: []int{0, 1}}
		}}, outcome{Hung: 1 + userLimit, MayEnd: 1 + userLimit}},
		"after a pause of 100 s": {job{defaultLimit: true, then: func(s *second) {
			if s.t == 101 {
				s.gpus(Works, Works)
			}
		}}, outcome{Hung: 101 + pauseFactor*100, MayEnd: 101 + pauseFactor*100}},
		"after the driver was away": {job{then: func(s *second) {
			if s.t < 200 {
				s.GPUs = nil
			}
		}}, outcome{Hung: 200 + userLimit, MayEnd: 200 + userLimit}},
	} {
		_, got := c.play()
		logtest.Equal(t, name, got, c.want)
	}
}

func TestOnlyProgressThatLastsEndsAHang(t *testing.T) {
	for name, c := range map[string]struct {
		seconds int
		then    func(*second)
		isOver  bool
	}{
		"training":                {resumeAfter, func(s *second) { s.gpus(Works, Works) }, true},
		"a blip of load":          {resumeAfter - 1, func(s *second) { s.gpus(Works, Works) }, false},
		"a step":                  {1, func(s *second) { s.watch.Step(1, s.At) }, true},
		"long work":               {teardown + 1, rank0(frame.Computes), true},
		"a teardown":              {teardown, rank0(frame.Computes), false},
		"whatever follows a kill": {100, func(s *second) { s.gpus(Works, Works); s.Activity.Ending = true }, false},
	} {
		w, _ := job{then: func(s *second) {
			if s.t > endsAt-stopsAt-c.seconds {
				c.then(s)
			}
		}}.play()
		_, isFinal := w.FinalHang("run", &frame.Outcome{Signal: "SIGTERM"})
		logtest.Equal(t, name, []bool{w.Status().State != Hung, !isFinal, w.Status().MayEnd && name != "a blip of load"}, []bool{c.isOver, c.isOver, false})
		_, isFinal = w.FinalHang("run", &frame.Outcome{Exited: true, EndedAsHung: true})
		logtest.Equal(t, name+", ended as hung", isFinal, true)
	}
}

func TestARankThatHasEndedIsGone(t *testing.T) {
	for _, limit := range []time.Duration{rankGoneAfter / 2, userLimit} {
		w, _ := job{then: func(s *second) {
			if s.watch.HangAfter = limit * time.Second; s.t > 1 {
				s.Sightings = s.Sightings[1:]
			}
		}}.play()
		h, _ := w.Hang()
		logtest.Equal(t, "gone, and seen", []any{h.Gone, h.Ranks}, []any{[]int{0}, []Rank{{Rank: 1, Place: allReduce, Spins: true}}})
	}
}

func TestAHangHasTheStuckWorkerAndTheLastStep(t *testing.T) {
	w, _ := job{then: func(s *second) {
		s.Sightings[0].Place = frame.Place{Call: save.Call, Wait: frame.ForWorkers}
		s.Sightings = append(s.Sightings, frame.Sighting{Worker: true, Place: readShard}, frame.Sighting{Worker: true})
	}}.play()
	w.Step(299, stopsAt)
	h, _ := w.Hang()
	logtest.Equal(t, "the worker, and a step that was flushed late", []any{h.Ranks[0].Worker, h.Step}, []any{readShard.Call, new(int64(299))})
}

func TestTheRankThatDiffersComesFirst(t *testing.T) {
	s := Standstill{Ranks: []Rank{
		{Rank: 0, Place: allReduce, Spins: true}, {Rank: 1, Place: item, Spins: true}, {Rank: 2, Place: allReduce, Spins: true},
		{Rank: 3, Place: readShard}, {Rank: 4, Place: readShard},
	}}
	var got [][]int
	for _, group := range s.Groups() {
		var numbers []int
		for _, r := range group {
			numbers = append(numbers, r.Rank)
		}
		got = append(got, numbers)
	}
	logtest.Equal(t, "groups", got, [][]int{{3, 4}, {1}, {0, 2}})
}
