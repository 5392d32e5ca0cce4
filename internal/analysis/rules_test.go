package analysis_test

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/gpuboard/gpuboard/internal/analysis"
	"github.com/gpuboard/gpuboard/internal/render"
	"github.com/gpuboard/gpuboard/internal/testutil/logtest"
)

func kinds(r analysis.Report) string {
	var all []string
	for _, f := range r.Findings {
		all = append(all, fmt.Sprint(f.Kind, f.GPUs))
	}
	return strings.Join(all, " ")
}

func TestWhatIsNormal(t *testing.T) {
	for name, change := range map[string]func(*moment){
		"start-up and checkpoints":                nil,
		"pauses for validation":                   func(m *moment) { when(m.t%300 > 255, &m.load, 0) },
		"validation at low load":                  func(m *moment) { when(m.t%200 > 150, &m.load, 35) },
		"a job that ends":                         func(m *moment) { when(m.t > 800, &m.load, 0); when(m.t > 803, &m.gib, 0) },
		"a short save at the end":                 func(m *moment) { when(m.t > 1160, &m.load, 0) },
		"load that cannot be read":                func(m *moment) { when(m.within(300, 900), &m.load, math.NaN()) },
		"no load at all":                          func(m *moment) { m.load = math.NaN() },
		"a suspend":                               func(m *moment) { m.unsampled = m.within(295, 898) },
		"an allocator that settles":               func(m *moment) { m.gib = 70 - 50*math.Exp(-float64(m.t)/200) },
		"an allocator that slows down":            func(m *moment) { m.gib = 20 + 2*math.Log(1+float64(m.t)) },
		"one step up in memory":                   func(m *moment) { when(m.t > 700, &m.gib, 60) },
		"one late step up":                        func(m *moment) { when(m.t > 1100, &m.gib, 60) },
		"memory that comes and goes":              func(m *moment) { m.gib = 30 + float64(m.t%250)/10 },
		"a power cap at full load":                func(m *moment) { m.capped, m.clock = 1, 1700-20*float64(m.gpu) },
		"a moment of heat":                        func(m *moment) { when(m.within(500, 505), &m.throttled, 1) },
		"a thermal flag when idle":                func(m *moment) { when(m.load == 0, &m.throttled, 1) },
		"old ECC errors":                          func(m *moment) { m.ecc = 3 },
		"a busy CPU":                              func(m *moment) { m.cpu = 100 },
		"a small difference in load":              func(m *moment) { m.load *= 1 - 0.05*float64(m.gpu) },
		"rank 0 validates alone":                  func(m *moment) { when(m.gpu > 0 && m.t%300 > 260, &m.load, 0) },
		"a slow saw in memory":                    func(m *moment) { m.gib = 30 + float64(m.t%600)/20 },
		"a cache that is emptied and grows again": func(m *moment) { m.gib = 5 + float64(m.t%400)/10; when(m.t%400 < 4, &m.load, 0) },
		"rank 0 finishes a little later":          func(m *moment) { when(m.gpu > 0 && m.t >= 1100, &m.load, 0); when(m.gpu > 0 && m.t >= 1102, &m.gib, 0) },
		"a start-up at low load":                  func(m *moment) { when(m.t < 230, &m.load, 10) },
		"a coarse log that hits pauses":           func(m *moment) { m.unsampled = m.t%59 != 0 },
		"another tenant's GPU": func(m *moment) {
			if m.gpu >= 2 {
				m.notOurs, m.load, m.gib = true, float64(20*(m.gpu-2)), 79
			}
		},
	} {
		r := analysis.New(node("a", change).run())
		logtest.Equal(t, name, kinds(r), "")
		logtest.Equal(t, name+" is too short", r.Runs[0].TooShort, false)
	}
}

func TestOneCauseGivesOneFinding(t *testing.T) {
	const all = "[0 1 2 3]"
	for _, tt := range []struct {
		want, says string
		change     func(*moment)
	}{
		{"unused_gpu[2 3]", "visible but unused", func(m *moment) {
			if m.gpu >= 2 {
				m.notOurs, m.load, m.gib = true, 0, 0
			}
		}},
		{"unused_gpu" + all, "built with CUDA", func(m *moment) { m.notOurs, m.load, m.gib = true, 0, 0 }},
		{"starved" + all, "Profile a few steps", func(m *moment) { m.load *= 0.3 }},
		{"starved" + all, "CPU was at its limit (99%)", func(m *moment) { m.load, m.cpu = m.load*0.4, 99 }},
		{"starved" + all, "about 6 times a minute. The host was in I/O wait 30%", func(m *moment) { m.iowait = 30; when(m.t%10 < 3, &m.load, 0) }},
		{"stall" + all, "idle for 2m30s from", func(m *moment) { when(m.within(400, 550), &m.load, 0) }},
		{"stall" + all, "the longest of 2 stalls", func(m *moment) { when(m.within(400, 550) || m.within(700, 800), &m.load, 0) }},
		{"hung" + all, "probably hung: nothing has moved for 6m40s", func(m *moment) { when(m.t >= 800, &m.load, 0) }},
		{"stall" + all, "stayed so to the end, 2m00s later", func(m *moment) { when(m.t >= 1080, &m.load, 0) }},
		{"slow_start" + all, "only after 6m39s", func(m *moment) { when(m.t < 400, &m.load, 0); when(m.within(10, 14), &m.load, 80) }},
		{"pauses" + all, "of about 30s took 29%", func(m *moment) { when(m.t%100 >= 70, &m.load, 0) }},
		{"stall[1]", "gave back GPU 1 and kept its other GPUs", func(m *moment) { when(m.gpu == 1 && m.t >= 800, &m.load, 0); when(m.gpu == 1 && m.t >= 802, &m.gib, 0) }},
		{"starved" + all, "15% mean load for 4m", func(m *moment) { when(m.within(400, 700), &m.load, 15) }},
		{"starved" + all, "load is otherwise 9", func(m *moment) {
			when(m.within(400, 700), &m.load, 0)
			when(m.within(400, 700) && m.t%30 == 0, &m.load, 18)
		}},
		{"memory_growth" + all, "kept rising", func(m *moment) { when(m.t > 760, &m.gib, 40+float64(m.t-760)/12) }},
		{"unused_gpu[3]", "visible but unused", func(m *moment) {
			if m.gpu == 3 {
				m.notOurs, m.load, m.gib = true, 0, 0
				when(m.t == 0, &m.gib, 20) // a job that was on its way out
			}
		}},
		{"memory_growth" + all, "kept rising", func(m *moment) {
			m.gib = 30 + float64(m.t)/31
			when(m.t%200 < 3, &m.load, 0)
			when(m.t%200 < 3, &m.gib, 1)
		}},
		{"stall[1 2 3]", "idle for", func(m *moment) {
			when(m.within(400, 700), &m.load, 0)
			when(m.within(400, 700) && m.gpu == 0, &m.load, 15)
		}},
		{"gpu_fault[2]", "Xid 79", func(m *moment) { m.faulty = m.gpu == 2 && m.t == 500; when(m.within(500, 800), &m.load, 0) }},
		{"imbalance[1]", "load against", func(m *moment) { when(m.gpu == 1, &m.load, m.load*0.4) }},
		{"imbalance[0]", "The others may be waiting", func(m *moment) { when(m.gpu > 0, &m.load, m.load*0.4) }},
		{"imbalance[3]", "1200 MHz against 1980 MHz", func(m *moment) { when(m.gpu == 3, &m.clock, 1200) }},
		{"throttled[3]", "at up to 70 °C", func(m *moment) {
			m.load *= 0.5
			if m.gpu == 3 {
				m.load, m.clock, m.throttled = 2*m.load, 1000, 1
			}
		}},
		{"memory_growth[2]", "full in another 25m", func(m *moment) { when(m.gpu == 2, &m.gib, 25+float64(m.t)/50) }},
		{"memory_growth" + all, "kept rising", func(m *moment) { m.gib = 40 + float64(m.t)/31 }},
		{"memory_growth" + all, "kept rising", func(m *moment) { m.gib = 40 + 2*float64(m.t/100) }},
		{"memory_near_full[1]", "leaving 1.5 GiB", func(m *moment) { when(m.gpu == 1 && m.t == 503, &m.gib, 78) }},
		{"low_sm_activity" + all, "of the SMs at work", func(m *moment) { m.sm = 12 }},
		{"gpu_fault[1]", "1 uncorrected ECC error", func(m *moment) { when(m.gpu == 1 && m.t > 500, &m.ecc, 1) }},
		{"gpu_fault[2]", "(8m20s in): Xid 79", func(m *moment) { m.faulty = m.gpu == 2 && m.t == 500; when(m.within(501, 600), &m.load, 0) }},
	} {
		r := analysis.New(node("a", tt.change).run())
		if kinds(r) != tt.want || !strings.Contains(render.Message(r.Findings[0]), tt.says) {
			t.Errorf("want %s with %q:\n%s", tt.want, tt.says, render.Text(r, render.Style{}))
		}
	}
}

// The costs are worked out from the stories, whose load is 96.5% on average.
func TestWhatEachFindingCosts(t *testing.T) {
	for _, tt := range []struct {
		kind   string
		want   float64
		change func(*moment)
	}{
		{analysis.Unused, 1170, func(m *moment) { when(m.gpu == 3, &m.load, 0) }},
		{analysis.Stall, 4 * 150, func(m *moment) { when(m.within(400, 550), &m.load, 0) }},
		{analysis.Hung, 4 * 400, func(m *moment) { when(m.t >= 800, &m.load, 0) }},
		{analysis.Starved, 4 * 1134 * 0.7, func(m *moment) { when(m.load > 0, &m.load, 30) }},
		{analysis.Imbalance, 1134 * 0.965 * 0.6, func(m *moment) { when(m.gpu == 1, &m.load, m.load*0.4) }},
		{analysis.LowSMActivity, 4 * 1134 * 0.965 * 0.88, func(m *moment) { m.sm = 12 }},
		{analysis.Throttled, 400 * 0.25, func(m *moment) { m.clock = math.NaN(); when(m.gpu == 3 && m.within(400, 800), &m.throttled, 1) }},
		{analysis.Throttled, 400 * 0.5, func(m *moment) {
			when(m.gpu == 3 && m.within(400, 800), &m.throttled, 1)
			when(m.throttled == 1, &m.clock, 990)
		}},
	} {
		f := analysis.New(node("a", tt.change).run()).Findings[0]
		if f.Kind != tt.kind || !(math.Abs(float64(f.LostSeconds)/tt.want-1) < 0.03) {
			t.Errorf("%s cost %.0f s, want %s for %.0f s", f.Kind, f.LostSeconds, tt.kind, tt.want)
		}
	}
}

func TestTheCostliestComesFirst(t *testing.T) {
	r := analysis.New(node("a", func(m *moment) {
		when(m.gpu == 0, &m.gib, 79)
		when(m.within(400, 500) || m.gpu == 3, &m.load, 0)
		m.faulty = m.gpu == 1 && m.t == 900
	}).run())
	logtest.Equal(t, "findings", kinds(r), "gpu_fault[1] unused_gpu[3] stall[0 1 2] memory_near_full[0]")
}

func TestOnlyRunsThatOverlapArePeers(t *testing.T) {
	slow := node("slow", func(m *moment) { m.load *= 0.66 })
	a, b := node("a", nil).run(), node("b", nil).run()
	r := analysis.New(a, b, slow.run())
	logtest.Equal(t, "at the same time", kinds(r), "imbalance[0 1 2 3]")
	logtest.Equal(t, "the run", r.Findings[0].Run, "gpu/slow")
	slow.delay = 5000
	logtest.Equal(t, "later", kinds(analysis.New(a, b, slow.run())), "")
	slow.delay, slow.name = 0, "other/gpu/slow"
	logtest.Equal(t, "in another logdir", kinds(analysis.New(a, b, slow.run())), "")
	slow.name, slow.machine = "gpu/a.2", "a"
	logtest.Equal(t, "another job on the same host", kinds(analysis.New(a, slow.run())), "")
}

func TestJobsInARowAreNoLeak(t *testing.T) {
	s := node("a", func(m *moment) {
		m.gib = float64(20 + 5*(m.t/150))
		when(m.t%150 < 8, &m.load, 0)
		when(m.t%150 < 8, &m.gib, 0)
	})
	logtest.Equal(t, "within one job", kinds(analysis.New(s.run())), "memory_growth[0 1 2 3]")
	s.noJob = true
	logtest.Equal(t, "with no job", kinds(analysis.New(s.run())), "")
}

func TestALastSaveIsNoHang(t *testing.T) {
	for seconds, want := range map[int]string{90: "", 150: "stall[0]", 200: "hung[0]"} {
		r := analysis.New(story{name: "a", length: 7200, gpu: 1, change: func(m *moment) { when(m.t >= 7200-seconds, &m.load, 0) }}.run())
		logtest.Equal(t, fmt.Sprint(seconds, " s"), kinds(r), want)
	}
}

func TestAHangSoonAfterTheStart(t *testing.T) {
	for length, want := range map[int]string{2000: "stall[0]", 400: "stall[0]", 220: ""} {
		r := analysis.New(story{name: "a", length: length, gpu: 1, change: func(m *moment) { when(m.t >= 45, &m.load, 0) }}.run())
		logtest.Equal(t, fmt.Sprint(length, " s"), kinds(r), want)
	}
}

func TestAShortRunSaysSo(t *testing.T) {
	r := analysis.New(story{name: "a", length: 45, gpu: 1, change: func(m *moment) { m.load = 0 }}.run())
	if text := render.Text(r, render.Style{}); kinds(r) != "" || !strings.Contains(text, "too short to judge") || strings.Contains(text, "No findings") {
		t.Error(text)
	}
}
