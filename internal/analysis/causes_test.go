package analysis_test

import (
	"fmt"
	"testing"

	"github.com/gpuboard/gpuboard/internal/analysis"
	"github.com/gpuboard/gpuboard/internal/frame"
	"github.com/gpuboard/gpuboard/internal/testutil/logtest"
)

var (
	save     = at(frame.PhaseCheckpoint, 88, "save_state")
	loader   = at(frame.PhaseData, 61, "main")
	augment  = at(frame.PhaseOther, 12, "augment")
	backward = waitingAt(66, "backward", frame.ForGPU)
)

func causes(r analysis.Report) (all []string) {
	for _, c := range r.Causes {
		all = append(all, fmt.Sprintf("%s %d %.0f", c.Phase, c.Line.Line, c.Seconds))
	}
	return all
}

// everyRank is seen so many times at each place.
func (s *second) everyRank(counts map[frame.Place]int) {
	for rank := range s.gpus {
		for _, p := range []frame.Place{save, loader, augment, backward} {
			if counts[p] > 0 {
				s.see(rank, p, counts[p])
			}
		}
	}
}

func TestWhatLostTimeIsPutDownTo(t *testing.T) {
	full := reading{100, 550, 40}
	for name, tt := range map[string]struct {
		each func(*second)
		want []string
	}{
		"a rank pays for the peers that wait": {func(s *second) {
			if s.all(full); s.t%100 > 70 {
				s.blocked(0, save)
			}
		}, []string{"checkpoint 88 348"}},
		"a wait for the GPU is not blamed": {func(s *second) {
			s.all(reading{70, 500, 40})
			s.everyRank(map[frame.Place]int{loader: 3, backward: 7})
		}, []string{"data 61 360"}},
		"a marked phase has the first claim": {func(s *second) {
			s.all(reading{60, 400, 40})
			s.everyRank(map[frame.Place]int{loader: 3, augment: 4, backward: 3})
		}, []string{"data 61 360", "other 12 120"}},
		"work beside the GPU's costs nothing": {func(s *second) {
			s.all(full)
			s.everyRank(map[frame.Place]int{loader: 5, augment: 5})
		}, nil},
		"a rank whose GPU is busy is not blamed": {func(s *second) {
			s.all(full)
			s.gpus[2] = reading{50, 350, 40}
			s.see(0, augment, 1)
			s.see(2, loader, 1)
		}, []string{"data 61 150"}},
		"a few samples name no line": {func(s *second) {
			if s.all(full); s.in(100, 103) {
				s.all(idles)
				s.see(0, augment, 1)
			}
		}, nil},
		"several rare lines name their phase": {func(s *second) {
			if s.all(full); s.in(100, 108) {
				s.all(idles)
				s.see(0, at(frame.PhaseData, s.t, "main"), 1)
			}
		}, []string{"data 0 32"}},
		"start-up": {func(s *second) {
			if s.all(full); s.t <= 50 {
				s.all(empty)
				s.see(0, at(frame.PhaseImport, 3, "<module>"), 1)
			}
		}, []string{"import 3 200"}},
	} {
		p := scene{length: 300, each: tt.each}.play()
		r := analysis.New(p.Run)
		logtest.Equal(t, name, causes(r), tt.want)
		logtest.Equal(t, name+", asked again", causes(analysis.New(p.Run)), tt.want)
	}
}

func TestWhatCannotBeAttributedIsShown(t *testing.T) {
	r := scene{length: 300, each: func(s *second) {
		if s.all(reading{50, 400, 40}); s.t <= 150 {
			s.everyRank(map[frame.Place]int{loader: 1, backward: 1})
		}
	}}.report()
	near(t, "unattributed", float64(r.Unattributed), 300, 60)
	near(t, "all", r.Causes[0].Seconds+float64(r.Unattributed), 600, 0.01)
	says(t, r, "cannot be attributed")
}

func TestEachFindingNamesItsOwnLine(t *testing.T) {
	fetch := waitingAt(61, "_try_get_data", frame.ForWorkers)
	fetch.Phase = frame.PhaseData
	r := scene{length: 1500, each: func(s *second) {
		switch {
		case s.t <= 400:
			s.all(idles)
			s.see(0, at(frame.PhaseCompile, 20, "build"), 1)
		case s.in(600, 700):
			s.all(idles)
			s.see(0, fetch, 1)
			s.signs.Sightings = append(s.signs.Sightings, frame.Sighting{Worker: true, Place: readShard, Count: 1}, frame.Sighting{Worker: true, Count: 3})
		case s.t%100 > 70:
			s.blocked(0, save)
		default:
			s.all(reading{50, 400, 40})
			s.everyRank(map[frame.Place]int{augment: 1, backward: 1})
		}
	}}.report()
	lines := map[string]int{}
	for _, f := range r.Findings {
		lines[f.Kind] = f.Cause.Line.Line
	}
	logtest.Equal(t, "lines", lines, map[string]int{"slow_start": 20, "stall": 61, "pauses": 88, "starved": 12})
	says(t, r, "at train.py:88 in save_state", "Save less often", "waiting for workers at data.py:40 in read_shard", "Load data faster", "Make that code faster")
	checkCosts(t, r)
}

func TestNodesThatWaitPayIntoTheCause(t *testing.T) {
	var runs []*analysis.Run
	for node := range 3 {
		runs = append(runs, scene{name: fmt.Sprint("node", node), length: 300, each: func(s *second) {
			if s.all(reading{100, 550, 40}); s.t%100 <= 70 {
				return
			}
			if s.blocked(0, save); node != 1 {
				s.gpus[0], s.signs.Sightings[0].Place = spins, allReduce
			}
		}}.play().Run)
	}
	r := analysis.New(runs...)
	logtest.Equal(t, "the phase of a node that waits", r.Runs[0].Causes[0].Phase, "collective")
	logtest.Equal(t, "the job's causes", []any{len(r.Causes), r.Causes[0].Phase}, []any{1, "checkpoint"})
	near(t, "its time", r.Causes[0].Seconds, 3*348, 40)
	logtest.Equal(t, "the finding", []any{kinds(r), r.Findings[0].Run, r.Findings[0].Cause.Phase}, []any{"pauses[0 1 2 3]", "gpu/node1", "checkpoint"})
}

func TestARankThatSavesAloneIsChargedBesideALineOfAll(t *testing.T) {
	r := scene{length: 600, each: func(s *second) {
		switch t := s.t % 30; {
		case t >= 22:
			s.blocked(0, at(frame.PhaseCheckpoint, 88, "save"))
		case t >= 20:
			s.all(idles)
			for rank := range s.gpus {
				s.see(rank, at(frame.PhaseOther, 70, "tally"), 1)
			}
		default:
			s.all(reading{100, 550, 40})
		}
	}}.report()
	near(t, r.Causes[0].Function, r.Causes[0].Seconds, 20*8*4, 25)
	near(t, r.Causes[1].Function, r.Causes[1].Seconds, 20*2*4, 25)
}

// Load lags, so at the edge of a pause a rank can be seen to wait for a GPU that reads idle.
func TestWaitingForAnIdleGPUIsNoCollective(t *testing.T) {
	r := scene{length: 300, each: func(s *second) {
		if s.in(100, 130) {
			s.all(idles)
			s.everyRank(map[frame.Place]int{backward: 1})
		}
	}}.report()
	logtest.Equal(t, "causes", causes(r), nil)
}
