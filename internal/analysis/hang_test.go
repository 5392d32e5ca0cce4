package analysis_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/gpuboard/gpuboard/internal/analysis"
	"github.com/gpuboard/gpuboard/internal/frame"
	"github.com/gpuboard/gpuboard/internal/testutil/logtest"
	"github.com/gpuboard/gpuboard/metric"
)

var (
	readShard = frame.Place{Phase: frame.PhaseData, Call: frame.Call{File: "data.py", Line: 40, Function: "read_shard"}}
	allReduce = waitingAt(70, "all_reduce", frame.ForPeers)
)

// blocked has one rank stand at a place, and the others wait for it.
func (s *second) blocked(rank int, p frame.Place) {
	s.oneIdles(rank)
	for other := range s.gpus {
		s.see(other, map[bool]frame.Place{true: p, false: allReduce}[other == rank], 1)
	}
}

// from100 lets a scene train for 100 s first.
func from100(then func(*second)) func(*second) {
	return func(s *second) {
		if s.t > 100 {
			then(s)
		}
	}
}

func shows(kind frame.ActionKind) func(*frame.Frame) {
	return func(f *frame.Frame) { f.Activity.Actions = []frame.Action{{Kind: kind}} }
}

func TestAHangNamesTheOddRank(t *testing.T) {
	p := scene{length: 400, each: func(s *second) {
		s.step = int64(min(s.t, 100) * 12)
		from100(func(s *second) { s.blocked(1, readShard) })(s)
	}}.play()
	logtest.Equal(t, "found at", p.hungAt, 280)
	r := analysis.New(p.Run)
	logtest.Equal(t, "findings", kinds(r), "hung[0 1 2 3]")
	near(t, "its cost", float64(r.Findings[0].LostSeconds), 1200, 0.01)
	says(t, r, "The job is hung: rank 1 is at data.py:40 in read_shard; ranks 0, 2 and 3 wait in all_reduce",
		"Nothing has moved for 5m00s, since", "at step 1,200. GPUs 0, 2, 3 spun while GPU 1 stood idle.", "Find what that line waits for")
}

// These recordings have no look at the job's processes, as imported ones have none. Package life tests those that do.
func TestWhenAHangIsFound(t *testing.T) {
	const spinTakes = 6 // samples to be told from work, where only power shows it
	allSpin, allIdle := from100(func(s *second) { s.all(spins) }), from100(func(s *second) { s.all(idles) })
	for name, tt := range map[string]struct {
		scene
		hungAt int
	}{
		"all spin":                 {scene{each: allSpin}, 280},
		"all spin, with no job":    {scene{each: allSpin, noJob: true}, 280},
		"all idle":                 {scene{each: allIdle}, 280},
		"the user's time":          {scene{each: allSpin, hangAfter: 20 * time.Second}, 120},
		"after a long pause":       {scene{each: from100(func(s *second) { s.all(idles); when(s.in(200, 300), &s.gpus[0], works) })}, 600},
		"at once, by the user":     {scene{each: from100(func(s *second) { s.all(spins); when(s.in(110, 300), &s.gpus[0], works) }), hangAfter: 20 * time.Second}, 320},
		"with a lost GPU":          {scene{each: from100(func(s *second) { s.all(spins); s.gpus[2] = unread })}, 280},
		"far apart, with contrast": {scene{each: allSpin, interval: 20}, 280},
		"a save that never ends":   {scene{each: from100(func(s *second) { s.blocked(0, at(frame.PhaseCheckpoint, 88, "save")) }), hangAfter: 50 * time.Second}, 600},
	} {
		tt.length = 700
		p := tt.play()
		slack := float64(spinTakes * max(tt.interval, 1))
		near(t, name, float64(p.hungAt), float64(tt.hungAt)+slack/2, slack/2)
		if name == "all spin" {
			says(t, analysis.New(p.Run), "The job is probably hung")
		}
	}
}

func TestTheseAreNotHangs(t *testing.T) {
	standing := func(p frame.Place) scene { return scene{each: from100(func(s *second) { s.blocked(0, p) })} }
	for name, c := range map[string]scene{
		"a long start-up": {each: func(s *second) { s.all(idles); when(s.in(10, 15), &s.gpus[0], works) }},
		"a compile":       standing(at(frame.PhaseCompile, 20, "main")),
		"a validation":    standing(at(frame.PhaseValidation, 20, "main")),
		"a validation with no marker": {each: from100(func(s *second) {
			s.blocked(0, at(frame.PhaseOther, 30, "evaluate"))
			s.signs.Sightings[0].Moved = s.t%20 == 0
		})},
		"a light validation, without stacks": {each: from100(func(s *second) { s.oneIdles(0); s.gpus[0].load = 7 })},
		"a checkpoint that is writing":       {each: from100(func(s *second) { s.oneIdles(0) }), edit: shows(frame.Transfers)},
		"workers that still load": {each: from100(func(s *second) {
			s.blocked(0, waitingAt(61, "_try_get_data", frame.ForWorkers))
			s.signs.Sightings = append(s.signs.Sightings, frame.Sighting{Worker: true, Place: readShard, Count: 1, Moved: true})
		})},
		"a small model":                 {each: func(s *second) { s.all(spins) }},
		"a small model after a warm-up": {each: func(s *second) { s.step = int64(s.t); from100(func(s *second) { s.all(spins) })(s) }},
		"low power, and memory at work": {each: from100(func(s *second) { s.all(spins); s.values[metric.MemoryBusyPercent] = 40 })},
		"Ctrl-Z":                        {each: from100(func(s *second) { s.all(idles) }), edit: shows(frame.Stopped)},
		"a machine that slept":          {each: from100(func(s *second) { s.all(idles); s.skipped = s.t < 800 })},
		"a stop that is no hole": {hangAfter: 5 * time.Second, each: func(s *second) {
			if s.skipped = s.in(100, 107); s.in(100, 110) {
				s.all(idles)
			}
		}},
		"a debugger's prompt":            standing(waitingAt(20, "interaction", frame.AtPrompt)),
		"a notebook between cells":       standing(frame.Place{In: "start", Wait: frame.BetweenCells}),
		"a recording with no job":        {noJob: true, each: from100(func(s *second) { s.all(idles) })},
		"a job that is done with GPUs":   {each: from100(func(s *second) { s.all(empty) })},
		"a driver that gives no reading": {each: from100(func(s *second) { s.all(unread) })},
		"samples that miss short steps":  {interval: 10, each: func(s *second) { s.oneIdles(0) }},
		"events that are flushed every two minutes": {trainer: frame.FromEvents, each: from100(func(s *second) {
			if s.all(idles); s.t%120 == 0 {
				s.step = int64(s.t)
			}
		})},
	} {
		c.length = 900
		if p := c.play(); p.hungAt != 0 {
			t.Errorf("%s was called hung at %d s", name, p.hungAt)
		}
	}
}

func TestAHangThatEndsWasAPause(t *testing.T) {
	p := scene{length: 900, each: func(s *second) {
		if s.in(100, 400) {
			s.blocked(1, readShard)
		}
	}}.play()
	logtest.Equal(t, "hung, and over", []int{p.hungAt, p.recoveredAt}, []int{280, 405})
	near(t, "it lasted", p.Status().HungFor, 300, 0)
	logtest.Equal(t, "findings", kinds(analysis.New(p.Run)), "stall[0 1 2 3]")
}

func TestHowAHungJobEnds(t *testing.T) {
	for want, end := range map[string]frame.Outcome{
		"hung[0 1 2 3] job_failed[0 1 2 3]": {Signal: "SIGABRT"},
		"hung[0 1 2 3]":                     {Signal: "SIGTERM", EndedAsHung: true},
		"stall[0 1 2 3]":                    {Exited: true},
	} {
		r := scene{length: 720, end: &end, each: from100(func(s *second) {
			if s.blocked(1, readShard); s.t > 700 { // the collective times out
				s.all(empty)
				s.signs.Sightings[0].Moved = true
			}
		})}.report()
		logtest.Equal(t, "findings", kinds(r), want)
		checkCosts(t, r)
	}
}

func TestAHangOverManyNodes(t *testing.T) {
	var runs []*analysis.Run
	for node := range 6 {
		runs = append(runs, scene{name: fmt.Sprint("node", node), length: 400, each: from100(func(s *second) {
			if s.blocked(1, readShard); node != 4 {
				s.gpus[1], s.signs.Sightings[1].Place = spins, allReduce
			}
			for i := range s.signs.Sightings {
				s.signs.Sightings[i].Rank += 4 * node
			}
		})}.play().Run)
	}
	r := analysis.New(runs...)
	logtest.Equal(t, "findings", []any{kinds(r), r.Findings[0].Run, len(r.Findings[0].OtherRuns)}, []any{"hung[0 1 2 3]", "gpu/node4", 5})
	near(t, "its cost", float64(r.Findings[0].LostSeconds), 6*1200, 0.01)
	says(t, r, "Of 6 nodes, only gpu/node4 has", "rank 17 on gpu/node4 is at data.py:40 in read_shard; 23 ranks wait in all_reduce")
}
