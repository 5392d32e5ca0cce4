package gpu

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/gpuboard/gpuboard/internal/testutil/logtest"
	"github.com/gpuboard/gpuboard/metric"
)

type values = map[metric.Name]float64

var (
	nan   = math.NaN()
	first = ID{0, Whole}
	epoch = time.Unix(1e9, 0)
)

func memory(used, free, total float64) values {
	return values{metric.MemoryUsedGiB: used, metric.MemoryFreeGiB: free, metric.MemoryTotalGiB: total}
}

func TestComplete(t *testing.T) {
	for name, tt := range map[string]struct {
		in        values
		processes []metric.Process
		want, why string
	}{
		"a share of memory":           {in: memory(2, nan, 8), want: "memory_utilization=25 memory_used_gib=2 memory_total_gib=8"},
		"no memory at all":            {in: memory(0, 0, 0)},
		"memory shared with the host": {processes: []metric.Process{{PID: 1, MemoryGiB: 1}, {PID: 2, MemoryGiB: 2}}, want: "memory_used_gib=3"},
		"real extremes": {
			in:   values{"power_w": 1100, "power_limit_w": 450, "temperature_c": 105, "fan_percent": 115, "clock_memory_mhz": 17001},
			want: "power_w=1100 temperature_c=105 clock_memory_mhz=17001 fan_percent=115 power_limit_w=450",
		},
		"a boost over a small limit": {in: values{"power_w": 110, "power_limit_w": 30}, want: "power_w=110 power_limit_w=30"},
		"no limit":                   {in: values{"power_w": 900, "power_limit_w": 0}, want: "power_w=900"},
		"a rounded share":            {in: values{"sm_active_percent": 100.01}, want: "sm_active_percent=100"},
		"rounded sizes":              {in: memory(8.1, 0, 8), want: "memory_utilization=100 memory_used_gib=8.1 memory_total_gib=8 memory_free_gib=0"},

		"a load":          {in: values{"load": 101}, why: "load (101 is above 100)"},
		"a negative":      {in: values{"power_w": -1, "load": 4}, want: "load=4", why: "power_w (-1 is below 0)"},
		"all ones":        {in: values{"ecc_errors": math.MaxUint32}, why: "ecc_errors (4.29497e+09 is above 1e+09)"},
		"a laptop's draw": {in: values{"power_w": 752, "power_limit_w": 80}, want: "power_limit_w=80", why: "power_w (752 W under a limit of 80 W)"},
		"used over the total": {
			in: memory(9, 7, 8), processes: []metric.Process{{PID: 1, MemoryGiB: 1}}, want: "memory_total_gib=8", why: "memory_used_gib (9 of 8 GiB)",
		},
		"free over the total": {in: memory(nan, 9, 8), want: "memory_total_gib=8", why: "memory_free_gib (9 of 8 GiB)"},
		"parts over the total": {
			in: memory(4, 8, 8), want: "memory_utilization=50 memory_used_gib=4 memory_total_gib=8", why: "memory_free_gib (8 of 8 GiB, with 4 in use)",
		},
		"a total":   {in: memory(4, 100, 1e10), want: "memory_used_gib=4", why: "memory_total_gib (1e+10 is above 4096)"},
		"a process": {processes: []metric.Process{{PID: 7, MemoryGiB: 1e10}}, why: "job_memory_gib (1e+10 GiB for PID 7)"},
	} {
		d := logtest.GPU(0, tt.in)
		d.Processes = tt.processes
		for range 2 {
			Complete(&d)
			logtest.Equal(t, name, d.Values.String(), tt.want)
			if tt.why == "" {
				logtest.Must(t, d.Err)
			} else {
				logtest.Equal(t, name, fmt.Sprint(d.Err), "left out an impossible "+tt.why)
			}
		}
		if Lost(&d) {
			t.Errorf("%s: the GPU counts as lost", name)
		}
	}
}

func TestEveryMetricIsHeldToItsRange(t *testing.T) {
	for name, d := range descriptions {
		for value, stays := range map[float64]bool{d.Range.Min - 2: false, d.Range.Min + 1: true, min(d.Range.Max, 1e15): true, d.Range.Max + 1: false} {
			var v metric.Values
			v.Set(name, value)
			if CheckHost(&v); v.Has(name) != stays {
				t.Errorf("%s=%v left %q", name, value, v)
			}
		}
	}
}

func TestAFaultOutlivesTheCheck(t *testing.T) {
	fault := errors.New("unknown error")
	source := []metric.Device{logtest.GPU(0, values{"load": 200, "power_w": 50})}
	source[0].Err = fault
	gpus := Clone(source)
	CompleteAll(gpus)
	d := &gpus[0]
	if !errors.Is(d.Err, fault) || !Dropped(d, metric.Load) || !source[0].Values.Has(metric.Load) {
		t.Errorf("completed: %v; the source's own: %v", d.Err, source[0].Values)
	}
	dropped := new(Checker).Check(first, d, epoch)
	logtest.Equal(t, "checked", fmt.Sprint(dropped, d.Err), "[{load 200 is above 100}] unknown error")
}

// series checks readings that lie 10 s apart, and returns what is left of one metric.
func series(name metric.Name, in []float64, with func(i int) values) (out []float64, notes []string) {
	var c Checker
	for i, value := range in {
		d := logtest.GPU(0, with(i))
		d.Values.Set(name, value)
		notes = append(notes, c.Notes(c.Check(first, &d, epoch.Add(time.Duration(i)*10*time.Second)))...)
		out = append(out, d.Values.Get(name))
	}
	return out, notes
}

func TestThePowerLimitIsRemembered(t *testing.T) {
	limits := []float64{115, nan, nan, 20}
	got, notes := series(metric.PowerW, []float64{60, 900, 901, 200}, func(i int) values { return values{metric.PowerLimitW: limits[i]} })
	logtest.Equal(t, "power", got, []float64{60, nan, nan, 200})
	logtest.Equal(t, "notes", notes, []string{"impossible values of power_w are left out (900 W under a limit of 115 W)"})
}

func TestEnergyIsCheckedAgainstPowerAndTime(t *testing.T) {
	for name, tt := range map[string]struct {
		watts    float64 // 360 W give 1 Wh between readings
		in, want []float64
		why      string
	}{
		"steady":              {360, []float64{50, 51, 52.5, 53}, []float64{50, 51, 52.5, 53}, ""},
		"samples on bursts":   {360, []float64{50, 50.2, 51}, []float64{50, nan, 51}, ""},
		"dips":                {360, []float64{50, 51, 0, 0, 54}, []float64{50, 51, nan, nan, 54}, "fell from 51 to 0"},
		"spikes":              {360, []float64{50, 60, 52}, []float64{50, nan, 52}, "rose by 10 in 10s"},
		"jumps and stays":     {360, []float64{50, 900, 901, 902}, []float64{50, nan, 52, 53}, "rose by 850 in 10s"},
		"resets or wraps":     {360, []float64{50, 51, 0.5, 1.5}, []float64{50, 51, nan, 53}, "fell from 51 to 0.5"},
		"starts with zero":    {360, []float64{0, 6001, 6002}, []float64{0, nan, 2}, "rose by 6001 in 10s"},
		"counts in a dip":     {360, []float64{50, 1, 2, 53, 54}, []float64{50, nan, 52, nan, 54}, "fell from 50 to 1"},
		"has a wrong unit":    {360, []float64{0, 1000, 2000}, []float64{0, nan, nan}, "rose by 1000 in 10s"},
		"sticks and goes on":  {360, []float64{50, 50, 50, 50, 50, 51}, []float64{50, nan, nan, nan, nan, 55}, "stands still while the GPU draws power"},
		"dips without power":  {nan, []float64{6000, 0, 6002}, []float64{6000, nan, 6002}, "fell from 6000 to 0"},
		"idles without power": {nan, []float64{5, 5, 8}, []float64{5, 5, 8}, ""},
	} {
		got, notes := series(metric.EnergyWh, tt.in, func(int) values { return values{metric.PowerW: tt.watts} })
		logtest.Equal(t, name, got, tt.want)
		var want []string
		if tt.why != "" {
			want = []string{"impossible values of energy_wh are left out (the counter " + tt.why + ")"}
		}
		logtest.Equal(t, name, notes, want)
	}
}

func TestGlitchesDoNotMoveTheEnergy(t *testing.T) {
	for seed := range uint64(200) {
		r := rand.New(rand.NewPCG(seed, 0))
		truth, watts, in := 1e4, make([]float64, 100), make([]float64, 100)
		for i := range in {
			watts[i] = 100 + 600*r.Float64()
			truth += watts[i] / 360
			if in[i] = truth; i > 0 && i < len(in)-1 && r.IntN(5) == 0 {
				in[i] = []float64{0, 1e4 * r.Float64() / 2, 2e4 + 1e12*r.Float64()}[r.IntN(3)]
			}
		}
		got, _ := series(metric.EnergyWh, in, func(i int) values { return values{metric.PowerW: watts[i], metric.PowerLimitW: 700} })
		got = slices.DeleteFunc(got, math.IsNaN)
		if !slices.IsSorted(got) || math.Abs(got[len(got)-1]-truth) > 3 {
			t.Fatalf("seed %d: want %v at the end of %v", seed, truth, got)
		}
	}
}

func TestTimeCannotOutrunTheClock(t *testing.T) {
	got, _ := series(metric.ThrottledSeconds, []float64{5, 15, 5000, 20}, func(int) values { return nil })
	logtest.Equal(t, "seconds", got, []float64{5, 15, nan, 20})
}

func TestErrorCounts(t *testing.T) {
	for name, tt := range map[string]struct{ in, want []float64 }{
		"grows":                  {[]float64{7, 7, 8, 12}, []float64{7, 7, 8, 12}},
		"dips for long":          {[]float64{7, 0, 0, 0, 0, 7, 8}, []float64{7, 7, 7, 7, 7, 7, 8}},
		"dips to a number":       {[]float64{7, 3, 7}, []float64{7, 7, 7}},
		"resets and counts on":   {[]float64{7, 0, 1, 2}, []float64{7, 7, 8, 9}},
		"resets between two":     {[]float64{7, 2, 2, 2}, []float64{7, 7, 7, 9}},
		"spikes":                 {[]float64{0, 65535, 65535, 0, 1}, []float64{0, 0, 0, 0, 1}},
		"dips and then spikes":   {[]float64{7, 0, 65535, 7}, []float64{7, 7, 7, 7}},
		"a storm that goes on":   {[]float64{0, 5000, 9000}, []float64{0, 0, 9000}},
		"a storm that has ended": {[]float64{0, 5000, 5000, 5000}, []float64{0, 0, 0, 5000}},
	} {
		for _, counter := range []metric.Name{metric.ECCErrors, metric.XidErrors} {
			got, _ := series(counter, tt.in, func(int) values { return nil })
			logtest.Equal(t, name, got, tt.want)
		}
	}
}
