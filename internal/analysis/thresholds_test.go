package analysis_test

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/gpuboard/gpuboard/internal/analysis"
	"github.com/gpuboard/gpuboard/internal/analysis/budget"
	"github.com/gpuboard/gpuboard/internal/frame"
	"github.com/gpuboard/gpuboard/internal/testutil/logtest"
	"github.com/gpuboard/gpuboard/metric"
)

// An edge is a scene with one number in it, which lies on either side of a threshold.
type edge struct {
	name    string
	no, yes float64
	holds   func(analysis.Report) bool
	scene   // of 300 s unless it says otherwise
	each    func(s *second, x float64)
}

func checkEdges(t *testing.T, edges []edge) {
	for _, e := range edges {
		t.Run(e.name, func(t *testing.T) {
			for x, want := range map[float64]bool{e.no: false, e.yes: true} {
				c := e.scene
				when(c.length == 0, &c.length, 300)
				c.each = func(s *second) { e.each(s, x) }
				if r := c.report(); e.holds(r) != want {
					t.Errorf("at %v it should be %v; the budget is %.0f, with %s", x, want, r.Budget, kinds(r))
				}
			}
		})
	}
}

func spends(part budget.Part, seconds float64) func(analysis.Report) bool {
	return func(r analysis.Report) bool { return r.Budget[part] >= seconds }
}

func finds(kind string) func(analysis.Report) bool {
	return func(r analysis.Report) bool {
		return slices.ContainsFunc(r.Findings, func(f analysis.Finding) bool { return f.Kind == kind })
	}
}

func not(holds func(analysis.Report) bool) func(analysis.Report) bool {
	return func(r analysis.Report) bool { return !holds(r) }
}

// interlude lets GPUs of 700 W, whose work shows so much memory busy, read otherwise for a minute.
func (s *second) interlude(traffic float64, r reading, busy float64) {
	s.values[metric.PowerLimitW], s.values[metric.MemoryBusyPercent] = 700, traffic
	if s.all(reading{100, 500, 40}); s.in(100, 160) {
		s.all(r)
		s.values[metric.MemoryBusyPercent] = busy
	}
}

func (s *second) idleIf(condition bool) {
	if condition {
		s.all(idles)
	}
}

func TestTheEdgesOfWaiting(t *testing.T) {
	t.Parallel()
	nan, waits, machine := math.NaN(), spends(budget.Waiting, 200), scene{noJob: true}
	checkEdges(t, []edge{
		{"full load", 89, 90, waits, scene{}, func(s *second, x float64) { s.interlude(50, reading{x, 300, 40}, 0) }},
		{"quiet memory", 2, 1, waits, scene{}, func(s *second, x float64) { s.interlude(50, reading{100, 300, 40}, x) }},
		{"traffic at work", 9, 10, waits, scene{}, func(s *second, x float64) { s.interlude(x, reading{100, 300, 40}, 0) }},
		{"inference moves data", 10, 9, waits, scene{}, func(s *second, x float64) { s.interlude(50, spins, x) }},
		{"work in the cache is hot", 390, 380, waits, scene{}, func(s *second, x float64) { s.interlude(50, reading{100, x, 40}, 0) }},
		{"low power alone", 205, 195, waits, scene{}, func(s *second, x float64) { s.interlude(nan, reading{100, x, 40}, nan) }},
		{"flat power", 0.035, 0.027, waits, scene{}, func(s *second, x float64) {
			s.interlude(nan, reading{100, 180 * (1 + x*float64(s.t%2)), 40}, nan)
		}},
		{"still SMs", 21, 19, waits, scene{}, func(s *second, x float64) {
			s.all(reading{100, nan, 40})
			s.values[metric.SMActivePercent] = map[bool]float64{false: 80, true: x}[s.in(100, 200)]
		}},
		{"a tiny model's SMs", 19, 21, waits, scene{}, func(s *second, x float64) {
			s.all(reading{100, nan, 40})
			s.values[metric.SMActivePercent] = map[bool]float64{false: x, true: 2}[s.in(100, 200)]
		}},
		{"traffic for more than a moment", 1, 2, waits, scene{}, func(s *second, x float64) {
			s.values[metric.PowerLimitW] = 700
			s.all(reading{100, 300, 40})
			s.values[metric.MemoryBusyPercent] = map[bool]float64{true: 30}[s.in(5, 5+int(x))]
		}},
		{"an idle peer's power", 180, 172, waits, scene{}, func(s *second, x float64) { s.all(reading{100, x, 40}); s.gpus[0] = idles }},
		{"a peer's load", 11, 10, waits, scene{}, func(s *second, x float64) { s.oneIdles(0); s.gpus[0].load = x }},
		{"a peer's memory", 29, 31, waits, machine, func(s *second, x float64) { s.oneIdles(0); s.gpus[0].gib = x }},
		{"a context's memory", 0.22, 0.27, waits, machine, func(s *second, x float64) { s.all(reading{100, 150, x}); s.gpus[0].load = 0 }},
		{"a rank that is late in each step", 76, 74, waits, scene{}, func(s *second, x float64) {
			s.all(reading{100, 300, 40})
			s.values[metric.MemoryBusyPercent], s.gpus[0].load = 20, x
		}},
		{"a load that sticks", 180, 170, spends(budget.Paused, 200), scene{device: func(d *metric.Device) { d.LoadSticks = true }},
			func(s *second, x float64) { s.interlude(nan, reading{100, x, 40}, nan) }},
	})
}

func TestTheEdgesOfIdleness(t *testing.T) {
	t.Parallel()
	paused, judged := spends(budget.Paused, 1), func(r analysis.Report) bool { return !r.Runs[0].TooShort }
	checkEdges(t, []edge{
		{"idle load", 11, 10, paused, scene{}, func(s *second, x float64) { s.interlude(50, reading{x, 300, 40}, 5) }},
		{"a pause", 8, 9, paused, scene{}, func(s *second, x float64) { s.idleIf(s.in(100, 100+int(x))) }},
		{"a hole", 10, 11, spends(budget.Unknown, 1), scene{}, func(s *second, x float64) { s.skipped = s.in(100, 99+int(x)) }},
		{"a hole in sparse samples", 3, 4, spends(budget.Unknown, 1), scene{interval: 10}, func(s *second, x float64) { s.skipped = s.in(100, 90+10*int(x)) }},
		{"a warm-up", 20, 19, spends(budget.Startup, 100), scene{}, func(s *second, x float64) { s.idleIf(s.in(int(x), 60)) }},
		{"the pause after it", 14, 15, spends(budget.Startup, 80), scene{}, func(s *second, x float64) { s.idleIf(s.in(10, 10+int(x))) }},
		{"steps end start-up", 4, 3, spends(budget.Startup, 100), scene{}, func(s *second, x float64) {
			when(s.in(0, int(x)), &s.step, int64(s.t))
			s.idleIf(s.in(10, 60))
		}},
		{"bursts are training", 4, 5, spends(budget.Gaps, 1), scene{}, func(s *second, x float64) { s.idleIf(s.t%50 != 5 || s.t > 50*int(x)) }},
		{"a blip", 13, 11, spends(budget.Unused, 1), scene{length: 600}, func(s *second, x float64) { when(!s.in(100, 100+int(x)), &s.gpus[3], idles) }},
		{"a desktop's memory", 2.1, 1.9, not(finds(analysis.Stall)), scene{noJob: true}, func(s *second, x float64) {
			s.all(map[bool]reading{false: {90, 550, 6}, true: {0, 70, x}}[s.t > 200])
		}},
		{"a streak beyond chance", 6, 7, paused, scene{interval: 15, length: 2400}, func(s *second, x float64) {
			s.idleIf(s.t/15%4 == 2 && !s.in(1170, 1350) || s.in(1200, 1200+15*int(x)))
		}},
		{"in a longer run", 4080, 3600, paused, scene{interval: 15, length: 4080}, func(s *second, x float64) {
			s.skipped = s.t > int(x)
			s.idleIf(s.t/15%4 == 2 && !s.in(1170, 1350) || s.in(1200, 1200+15*7))
		}},
		{"spins beyond chance", 6, 7, finds(analysis.Stall), scene{interval: 15, length: 2400}, func(s *second, x float64) {
			if s.t/15%4 == 2 && !s.in(1170, 1350) || s.in(1200, 1200+15*int(x)) {
				s.all(spins)
			}
		}},
		{"enough samples", 19, 20, judged, scene{interval: 10}, func(s *second, x float64) { s.skipped = s.t >= 10*int(x) }},
		{"enough time", 59, 60, judged, scene{}, func(s *second, x float64) { s.skipped = s.t > int(x) }},
	})
	for interval, want := range map[int]bool{2: true, 3: false} { // denser samples miss nothing, so chance is no excuse
		r := scene{length: 600, interval: interval, each: func(s *second) { s.idleIf(s.t > 60 && s.t/interval%2 == 1 || s.in(300, 312)) }}.report()
		logtest.Equal(t, fmt.Sprint("a pause in samples every ", interval, " s"), paused(r), want)
	}
}

func TestTheEdgesOfLostTime(t *testing.T) {
	t.Parallel()
	long, done := scene{length: 1000}, &frame.Outcome{Exited: true}
	load := func(s *second, x float64) { s.all(reading{x, 400, 40}) }
	blames := func(r analysis.Report) bool {
		return r.Findings[0].Evidence.(analysis.LowLoad).Host != analysis.HostCause{}
	}
	checkEdges(t, []edge{
		{"a stall", 59, 60, finds(analysis.Stall), scene{}, func(s *second, x float64) { s.idleIf(s.in(100, 100+int(x))) }},
		{"pauses", 19, 22, finds(analysis.Pauses), long, func(s *second, x float64) { s.idleIf(s.t%100 >= 50 && s.t%100 < 50+int(x)) }},
		{"waits", 9, 11, finds(analysis.Pauses), long, func(s *second, x float64) {
			if s.t%100 >= 50 && s.t%100 < 50+int(x) {
				s.all(spins)
			}
		}},
		{"a slow start", 179, 181, finds(analysis.SlowStart), scene{length: 600}, func(s *second, x float64) { s.idleIf(s.t <= int(x)) }},
		{"its share", 195, 205, finds(analysis.SlowStart), long, func(s *second, x float64) { s.idleIf(s.t <= int(x)) }},
		{"a last save", 66, 74, finds(analysis.Stall), scene{length: 3500, end: done}, func(s *second, x float64) { s.idleIf(s.t > 3500-int(x)) }},
		{"another tenant", 1.1, 0.9, finds(analysis.Unused), scene{device: func(d *metric.Device) { d.UsedByJob = d.Index < 3 }},
			func(s *second, x float64) { s.gpus[3] = reading{0, 70, x} }},
		{"low load", 60.5, 59, finds(analysis.Starved), scene{}, load},
		{"around a pause", 36, 34, finds(analysis.Starved), scene{length: 70}, func(s *second, x float64) { load(s, 30); s.idleIf(s.in(25, 25+int(x))) }},
		{"a saw", 33, 28, finds(analysis.Starved), long, func(s *second, x float64) { s.idleIf(s.t > 30 && s.t%int(x) < 8) }},
		{"a busy CPU", 89, 91, blames, scene{}, func(s *second, x float64) { load(s, 30); s.host.Set(metric.CPUPercent, x) }},
		{"slow storage", 9.5, 10.5, blames, scene{}, func(s *second, x float64) { load(s, 30); s.host.Set(metric.IOWaitPercent, x) }},
		{"few SMs", 26, 24, finds(analysis.LowSMActivity), scene{}, func(s *second, x float64) { s.values[metric.SMActivePercent] = x }},
		{"at high load", 84, 86, finds(analysis.LowSMActivity), scene{}, func(s *second, x float64) { load(s, x); s.values[metric.SMActivePercent] = 10 }},
		{"little traffic", 5, 4, finds(analysis.LowEfficiency), scene{}, func(s *second, x float64) { s.interlude(x, works, x); s.all(reading{100, 250, 40}) }},
		{"little power", 290, 270, finds(analysis.LowEfficiency), scene{}, func(s *second, x float64) { s.interlude(3, works, 3); s.all(reading{100, x, 40}) }},
		{"heat", 9, 11, finds(analysis.Throttled), scene{}, func(s *second, x float64) { s.flag(metric.Throttled, s.in(100, 100+int(x))) }},
		{"its share of training", 19, 21, finds(analysis.Throttled), long, func(s *second, x float64) { s.flag(metric.Throttled, s.in(100, 100+int(x))) }},
	})
}

func (s *second) flag(name metric.Name, isSet bool) {
	s.values[name] = map[bool]float64{true: 1}[isSet]
}

func TestTheEdgesOfImbalance(t *testing.T) {
	t.Parallel()
	apart := finds(analysis.Imbalance)
	// straggle gives GPUs 1-3 less to do than GPU 0, by a share, at the same load.
	straggle := func(s *second, share, noise float64) {
		s.all(reading{100, 500 * (1 - share), 40})
		s.values[metric.MemoryBusyPercent] = 50*(1-share) + noise*float64(s.t%2*2-1)
		s.gpus[0].watts, s.first[metric.MemoryBusyPercent] = 500, 50
	}
	checkEdges(t, []edge{
		{"load", 66, 64, apart, scene{}, func(s *second, x float64) { s.gpus[1].load = x }},
		{"throughout", 7, 8, apart, scene{length: 640}, func(s *second, x float64) { when(s.t <= 64*int(x), &s.gpus[1].load, 50) }},
		{"clocks", 1720, 1680, apart, scene{}, func(s *second, x float64) { s.values[metric.ClockSMMHz], s.first[metric.ClockSMMHz] = 2000, x }},
		{"a straggler", 0.09, 0.12, apart, scene{}, func(s *second, x float64) { straggle(s, x, 0) }},
		{"in noise", 27, 22, apart, scene{length: 100}, func(s *second, x float64) { straggle(s, 0.18, x) }},
		{"of two, as in a pipeline", 0.19, 0.22, apart, scene{}, func(s *second, x float64) { straggle(s, x, 0); s.gpus = s.gpus[:2] }},
		{"beside other jobs", 0.12, 0.09, apart, scene{edit: func(f *frame.Frame) { f.GPUs[1].MemoryBusy *= 1.5 }},
			func(s *second, x float64) { straggle(s, 0.5, 0); s.gpus[1].watts /= 1 - x }},
		{"beside one that began later", 220, 180, apart, scene{length: 1000}, func(s *second, x float64) {
			straggle(s, 0.3, 0)
			when(s.t < int(x), &s.gpus[0], idles)
		}},
	})
}

func TestALateRankIsOneFinding(t *testing.T) {
	r := scene{length: 300, each: func(s *second) {
		s.all(reading{100, 400, 40})
		s.gpus[1].load, s.values[metric.MemoryBusyPercent] = 60, 30
	}}.report()
	logtest.Equal(t, "findings", kinds(r), "imbalance[0 1 2 3]")
	near(t, "its cost", float64(r.Findings[0].LostSeconds), 4*300*0.4, 1)
	says(t, r, "GPU 1")
}

func TestTheEdgesOfRisks(t *testing.T) {
	t.Parallel()
	long, grows := scene{length: 1000}, finds(analysis.MemoryGrowth)
	isUrgent := func(r analysis.Report) bool { return r.Findings[0].IsUrgent }
	memory := func(s *second, gib float64) { s.all(reading{90, 550, gib}) }
	// slowFrom makes a step of 1 ms so many times as long after 600 s.
	slowFrom := func(t int, ratio float64) int64 {
		return 1 + int64(1000*(float64(min(t, 600))+float64(max(t-600, 0))/ratio))
	}
	checkEdges(t, []edge{
		{"growth", 2.2, 2.6, grows, long, func(s *second, x float64) { memory(s, 40+x*float64(s.t)/1000) }},
		{"that levels off", 700, 850, grows, long, func(s *second, x float64) { memory(s, 50-10*math.Exp(-float64(s.t)/x)) }},
		{"full soon", 8.3, 9.1, isUrgent, long, func(s *second, x float64) { memory(s, 40+x*float64(s.t)/1000) }},
		{"headroom", 75.7, 76.3, finds(analysis.MemoryNearFull), scene{}, memory},
		{"in glimpses of a machine", 18, 20, finds(analysis.MemoryNearFull), scene{length: 20 * 60, interval: 60, noJob: true},
			func(s *second, x float64) { memory(s, 79); s.skipped = s.t > 60*int(x) }},
		{"slower steps", 1.35, 1.45, finds(analysis.Slowdown), long, func(s *second, x float64) { s.step = slowFrom(s.t, x) }},
		{"in enough reports", 70, 50, finds(analysis.Slowdown), long, func(s *second, x float64) {
			when(s.t%int(x) == 0, &s.step, slowFrom(s.t, 2))
		}},
		{"against earlier pauses", 22, 12, finds(analysis.Slowdown), long, func(s *second, x float64) {
			paused := min(s.t, 600) / 100 * int(x)
			if isPaused := s.t < 600 && s.t%100 >= 100-int(x); !isPaused {
				s.step = slowFrom(s.t, 1.5) - 1000*int64(paused)
			}
		}},
	})
}
