package analysis_test

import (
	"testing"

	"github.com/gpuboard/gpuboard/internal/analysis"
	"github.com/gpuboard/gpuboard/internal/frame"
	"github.com/gpuboard/gpuboard/internal/testutil/logtest"
	"github.com/gpuboard/gpuboard/metric"
)

// means is a log of one GPU's mean load in each 30 s, as old W&B files have it.
func means(loads ...float64) analysis.Report {
	return scene{
		interval: 30, length: 30 * (len(loads) - 1), end: succeeded,
		each: func(s *second) { s.gpus = []reading{{loads[s.t/30], 130 + 4*loads[s.t/30], 40}} },
		edit: func(f *frame.Frame) {
			if f.Start != nil {
				f.Start.Averaged = true
			}
		},
	}.report()
}

func TestLightLoadThatHoversAboutIdlenessIsNoStall(t *testing.T) {
	log := func(low float64) analysis.Report {
		return means(70, 72, 68, 66, 40, 25, 20, 14, 12, 11, low, low, low, 12, 9, 5, 11, 13, 6, 10, 12, 9, 4, 11, 12, 10, 9, 5, 4, 5, 3)
	}
	logtest.Equal(t, "with light load", kinds(log(5)), "starved[0]")
	logtest.Equal(t, "with none", kinds(log(0)), "starved[0] stall[0]")

	busy := func(low float64) analysis.Report {
		return means(95, 96, 95, 97, 96, 95, 96, 97, 95, 96, low, low, low, low, 96, 95, 97, 96, 95, 96, 97, 95, 96, 95, 96)
	}
	logtest.Equal(t, "light load in a busy job", kinds(busy(5)), "stall[0]")
}

func TestAJobHasBegunWithItsFirstGPU(t *testing.T) {
	r := scene{length: 900, end: succeeded, each: func(s *second) {
		for i := 1; i < len(s.gpus) && s.t < 600; i++ {
			s.gpus[i] = empty
		}
	}}.report()
	logtest.Equal(t, "a slow start", finds(analysis.SlowStart)(r), false)
}

func TestAGPUThatTheStepsDoNotWaitForHasNoStall(t *testing.T) {
	for want, stepsGoOn := range map[string]bool{"": true, "stall[3]": false} {
		r := scene{length: 900, end: succeeded, each: func(s *second) {
			isIdle := s.in(300, 600)
			when(isIdle, &s.gpus[3], idles)
			when(stepsGoOn || !isIdle, &s.step, int64(1+s.t))
		}}.report()
		logtest.Equal(t, "findings", kinds(r), want)
	}
}

func TestAShortStallIsNotChargedForALongSlump(t *testing.T) {
	r := scene{length: 1800, end: succeeded, each: func(s *second) {
		if s.in(600, 680) {
			s.all(idles)
		} else if s.in(680, 1200) {
			s.all(reading{20, 220, 40})
		}
	}}.report()
	logtest.Equal(t, "findings", kinds(r), "starved[0 1 2 3] stall[0 1 2 3]")
	near(t, "the stall's cost", float64(r.Findings[len(r.Findings)-1].LostSeconds), 4*80, 4)
}

func TestAJobThatStallsByHabitIsStarved(t *testing.T) {
	waves := func(count int, load float64) string {
		return kinds(scene{interval: 15, length: 240 * count, end: succeeded, each: func(s *second) {
			s.gpus = []reading{idles}
			when(s.t%240 < 90, &s.gpus[0], reading{load, 130 + 4*load, 40})
		}}.report())
	}
	logtest.Equal(t, "many, with low load", waves(22, 35), "starved[0]")
	logtest.Equal(t, "few", waves(18, 35), "stall[0] starved[0]")
	logtest.Equal(t, "with high load", waves(22, 90), "stall[0]")
}

func TestWhichDifferencesAreNoImbalance(t *testing.T) {
	isImbalance := func(load, clock float64, isInferred bool) bool {
		return finds(analysis.Imbalance)(scene{length: 600, end: succeeded, each: func(s *second) {
			s.gpus[0].load, s.values[metric.ClockSMMHz], s.first[metric.ClockSMMHz] = load, 1900, clock
		}, edit: func(f *frame.Frame) {
			if f.Start != nil {
				f.Start.GPUsInferred = isInferred
			}
		}}.report())
	}
	logtest.Equal(t, "a low load, on known and on inferred GPUs", []bool{isImbalance(40, 1900, false), isImbalance(40, 1900, true)}, []bool{true, false})
	logtest.Equal(t, "a low clock, with as much load and with less", []bool{isImbalance(85, 1200, false), isImbalance(75, 1200, false)}, []bool{true, false})
}
