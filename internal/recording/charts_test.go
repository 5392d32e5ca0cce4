package recording

import (
	"math"
	"strings"
	"testing"
	"time"

	"github.com/gpuboard/gpuboard/internal/format"
	"github.com/gpuboard/gpuboard/internal/frame"
	"github.com/gpuboard/gpuboard/internal/testutil/logtest"
	"github.com/gpuboard/gpuboard/metric"
)

type values = map[metric.Name]float64

var nan = math.NaN()

// record charts a snapshot for each of the times, in seconds.
func record(times []int, snapshot func(i int) metric.Snapshot) *logtest.Log {
	var encoder format.Encoder
	rec, l := New("", frame.Start{Interval: time.Second}, frame.NewAxis()), &logtest.Log{}
	for i, second := range times {
		s := snapshot(i)
		s.Time = time.Unix(1e9+int64(second), 0)
		l.Add(encoder.Encode(rec.Sample(&s)))
	}
	return l
}

func detail(v values) metric.Snapshot {
	return metric.Snapshot{Detail: true, Devices: []metric.Device{logtest.GPU(0, v)}}
}

func TestAGapIsOneNaN(t *testing.T) {
	loads := []float64{nan, 1, nan, nan, 2}
	l := record([]int{0, 1, 2, 3, 4}, func(i int) metric.Snapshot { return detail(values{metric.Load: loads[i]}) })
	logtest.Equal(t, "load", l.Values["GPU_0/load"], []float64{1, nan, 2})
	logtest.Equal(t, "power, which it never had", l.Values["GPU/power_w"], nil)
	logtest.Equal(t, "idle time, which a gap is not", l.Last("GPU/idle_seconds"), 2)
}

func TestDetailMergesItsWindow(t *testing.T) {
	l := record([]int{0, 1, 2, 3}, func(i int) metric.Snapshot {
		s := detail(values{metric.MemoryUsedGiB: []float64{1, 9, 2, 3}[i], metric.PowerW: []float64{100, 100, 200, 600}[i]})
		s.Detail = i%3 == 0
		return s
	})
	logtest.Equal(t, "memory", l.Values["GPU_0/memory_used_gib"], []float64{1, 9})
	logtest.Equal(t, "power", l.Values["GPU_0/power_w"], []float64{100, 300})
	logtest.Equal(t, "peak", l.Values["GPU/memory_peak_gib"], []float64{1, 9, 9, 9})
}

func TestTotals(t *testing.T) {
	for name, tt := range map[string]struct {
		counter []float64
		want    []float64
	}{
		"from the counter":        {[]float64{500, 502, 504, 507}, []float64{0, 2, 4, 7}},
		"from power":              {[]float64{nan, nan, nan, nan}, []float64{0, 1, 2, 3}},
		"a counter that resets":   {[]float64{500, 502, 0.5, 2.5}, []float64{0, 2, 3, 5}},
		"a counter that has gaps": {[]float64{500, nan, 504, nan}, []float64{0, 1, 4, 5}},
	} {
		l := record([]int{0, 1, 2, 3}, func(i int) metric.Snapshot {
			return detail(values{metric.EnergyWh: tt.counter[i], metric.PowerW: 3600, metric.ECCErrors: []float64{7, 7, 8, 2}[i], metric.Throttled: float64(i / 2)})
		})
		logtest.Equal(t, name, l.Values["GPU_0/energy_wh"], tt.want)
		logtest.Equal(t, "errors since the start", l.Values["GPU_0/ecc_errors"], []float64{1, 3})
		logtest.Equal(t, "throttled", l.Values["GPU_0/throttled_seconds"], []float64{1, 2})
	}
}

func TestTheClockStepsAndTheMachineSleeps(t *testing.T) {
	l := record([]int{0, 1, -3600, -3599, 7200, 7201}, func(int) metric.Snapshot { return detail(values{metric.Load: 0, metric.PowerW: 3600}) })
	logtest.Equal(t, "steps", l.Steps["GPU_0/load"], []int64{0, 1, 2, 3, 7200, 7201})
	logtest.Equal(t, "idle time and energy", []float64{l.Last("GPU/idle_seconds"), l.Last("GPU_0/energy_wh")}, []float64{4, 4})
}

func TestTheNodeIsTheJobsGPUsOnceTheyAreKnown(t *testing.T) {
	l := record([]int{0, 1}, func(i int) metric.Snapshot {
		ours := logtest.GPU(1, values{metric.Load: 90, metric.PowerW: 300})
		ours.UsedByJob = i > 0
		return metric.Snapshot{Devices: []metric.Device{logtest.GPU(0, values{metric.Load: 10, metric.PowerW: 100}), ours}}
	})
	logtest.Equal(t, "mean, least and power", [][]float64{l.Values["GPU/load_mean"], l.Values["GPU/load_min"], l.Values["GPU/power_w"]}, [][]float64{{50, 90}, {10, 90}, {400, 300}})
}

func TestNamesStayText(t *testing.T) {
	const name = "a|b <img> [x](y) *z*"
	l := record([]int{0}, func(int) metric.Snapshot {
		return metric.Snapshot{Devices: []metric.Device{{Name: name}}, Events: []metric.Event{{Message: name}}}
	})
	for _, tag := range []string{format.DevicesTag, format.EventsTag} {
		if text := l.Texts[tag]; !strings.Contains(text, "a&#124;b") || strings.ContainsAny(text, "<[*") {
			t.Errorf("%s: %s", tag, text)
		}
	}
}

func TestASumWithAnUnknownPartIsUnknown(t *testing.T) {
	axis := frame.NewAxis()
	rec := New("", frame.Start{Interval: time.Second}, axis)
	var power, joules []float64
	for i, second := range []float64{50, 50, 50, nan, 50, 50, 50, 50} {
		now := time.Unix(1e9+int64(i), 0)
		f := rec.Sample(&metric.Snapshot{Time: now, Devices: []metric.Device{
			logtest.GPU(0, values{metric.PowerW: 100}), logtest.GPU(1, values{metric.PowerW: second}),
		}})
		power = append(power, f.Node.Get(metric.PowerW))
		for _, step := range f.Steps {
			joules = append(joules, step.Points.Get(metric.JoulesPerStep))
		}
		axis.Mark(now, int64(i/2))
	}
	logtest.Equal(t, "power", power, []float64{150, 150, 150, nan, 150, 150, 150, 150})
	logtest.Equal(t, "joules, of which the first step has none", joules, []float64{nan, 300, nan, 300})
}
