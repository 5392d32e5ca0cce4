package prometheus

import (
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gpuboard/gpuboard/internal/analysis"
	"github.com/gpuboard/gpuboard/internal/analysis/budget"
	"github.com/gpuboard/gpuboard/internal/frame"
	"github.com/gpuboard/gpuboard/internal/recording"
	"github.com/gpuboard/gpuboard/internal/testutil/logtest"
	"github.com/gpuboard/gpuboard/metric"
)

type values = map[metric.Name]float64

// A rig is an Exporter behind a recording of one GPU.
type rig struct {
	*Exporter
	axis      *frame.Axis
	recording *recording.Recording
}

func newRig(t *testing.T) rig {
	axis := frame.NewAxis()
	progress := analysis.Progress{Budget: budget.Budget{budget.Working: 7}, Losses: []frame.Loss{{Phase: "data", Seconds: 2}}}
	progress.Life.IsLong = true
	rec := recording.New("", frame.Start{Interval: time.Second}, axis)
	t.Cleanup(func() { rec.End(frame.Outcome{}) })
	return rig{
		New(Options{LogDir: "runs", Name: "node", PID: 5, Interval: time.Second, DetailEvery: 10, Progress: func() analysis.Progress { return progress }}),
		axis, rec,
	}
}

func (r rig) frame(detail bool, d metric.Device) *frame.Frame {
	s := &metric.Snapshot{Time: time.Now(), Detail: detail, Devices: []metric.Device{d}}
	if detail {
		s.Host.Set(metric.MemoryPercent, 50)
	}
	return r.recording.Sample(s)
}

func (r rig) sample(t *testing.T, detail bool, v values) {
	logtest.Must(t, r.Write(t.Context(), r.frame(detail, logtest.GPU(0, v))))
}

// want checks the values of the first line of each family; "" is for none.
func (r rig) want(t *testing.T, want map[string]string) {
	t.Helper()
	for name, value := range want {
		_, rest, _ := strings.Cut(string(r.Page()), "\ngpuboard_"+name+"{")
		line, _, _ := strings.Cut(rest, "\n")
		logtest.Equal(t, name, line[strings.LastIndex(line, " ")+1:], value)
	}
}

func TestValuesAreInBaseUnitsAndNeverStale(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		for i, energy := range []float64{5000, 5000.125} {
			r.sample(t, true, values{metric.Load: 50, metric.PowerW: 450, metric.EnergyWh: energy, metric.ECCErrors: 3, metric.FanPercent: 40, metric.MemoryUsedGiB: 2})
			r.axis.Mark(time.Now(), int64(10*i))
			time.Sleep(time.Second)
		}
		r.sample(t, false, values{metric.Load: 97, metric.PowerW: 300, metric.MemoryUsedGiB: 2})
		r.want(t, map[string]string{
			"gpu_load_ratio": "0.97", "gpu_power_watts": "300", "gpu_memory_used_bytes": "2147483648", "gpu_fan_ratio": "0.4",
			"gpu_energy_joules_total": "450", "gpu_ecc_errors_total": "0", "gpu_temperature_celsius": "", "node_load_mean_ratio": "0.97",
			"host_memory_ratio": "0.5", "job_step": "10", "step_duration_seconds": "0.1", "job_hung": "0", "job_stalled": "1",
			"job_gpu_seconds_total": "7", "job_lost_gpu_seconds_total": "2",
		})

		time.Sleep(time.Second)
		r.sample(t, false, values{metric.Load: 97})
		r.want(t, map[string]string{"gpu_power_watts": "", "gpu_fan_ratio": "0.4"})

		time.Sleep(time.Second)
		logtest.Must(t, r.Write(t.Context(), r.frame(false, metric.Device{Err: errors.New("lost")})))
		r.want(t, map[string]string{"gpu_load_ratio": "", "gpu_fan_ratio": "", "gpu_energy_joules_total": "", "gpu_info": "1"})

		time.Sleep(11 * time.Second)
		r.want(t, map[string]string{"gpu_info": "", "host_memory_ratio": "", "job_hung": "", "sample_timestamp_seconds": "946684804"})
	})
}

func TestAGPUThatCannotBeReadKeepsASeries(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		up := func(f *frame.Frame, want string) {
			t.Helper()
			logtest.Must(t, r.Write(t.Context(), f))
			r.want(t, map[string]string{"gpu_up": want})
			time.Sleep(time.Second)
		}
		healthy := logtest.GPU(0, values{metric.Load: 50})
		up(r.frame(true, healthy), "1")
		up(r.frame(false, metric.Device{Err: errors.New("lost")}), "0")
		up(r.frame(false, healthy), "1")
		time.Sleep(minFresh)
		up(r.recording.Sample(&metric.Snapshot{Time: time.Now()}), "0") // the driver does not answer
	})
}

func TestCountersNeverFallAndAddUp(t *testing.T) {
	counted := catchUp(budget.Budget{}, budget.Budget{budget.Working: 10})
	counted = catchUp(counted, budget.Budget{budget.Working: 7, budget.Waiting: 4})
	logtest.Equal(t, "once work has turned out to be waiting", counted, budget.Budget{budget.Working: 10, budget.Waiting: 1})
	later := budget.Budget{budget.Working: 12, budget.Waiting: 4}
	logtest.Equal(t, "later", catchUp(counted, later), later)
}

func TestLabelsStayTextAndShort(t *testing.T) {
	logtest.Equal(t, "label", label("a", "x\\\"\n\xff"), `a="x\\\"\n`+"\ufffd\"")
	logtest.Equal(t, "length", len(label("a", strings.Repeat("x", 9000))), maxLabel+len(`a=""`))
}

func TestParseAddress(t *testing.T) {
	for text, want := range map[string]string{"9835": "127.0.0.1:9835", ":9835": ":9835", "[::1]:1": "[::1]:1", "": "", "host": "", "99999": "", "http://a:1": ""} {
		got, err := ParseAddress(text)
		logtest.Equal(t, text, []any{got, err == nil}, []any{want, want != ""})
	}
}

func TestBadClientsDoNotKeepPrometheusOut(t *testing.T) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	logtest.Must(t, err)
	r := newRig(t)
	r.sample(t, true, values{metric.Load: 50})
	server := r.Server()
	defer server.Close()
	go server.Serve(l) //nolint:errcheck // it ends with Close
	for i := range 3 * maxClients {
		c, err := net.Dial("tcp", l.Addr().String())
		logtest.Must(t, err)
		defer c.Close()
		_, _ = c.Write([]byte(strings.Repeat("GET ", i*500))) // it never ends its line
	}
	for path, want := range map[string]string{"/metrics?x=1": "200 OK # HELP", "/": "404 Not Found 404 pa"} {
		response, err := http.Get("http://" + l.Addr().String() + path)
		logtest.Must(t, err)
		body, err := io.ReadAll(response.Body)
		logtest.Must(t, errors.Join(err, response.Body.Close()))
		logtest.Equal(t, path, response.Status+" "+string(body[:6]), want)
	}
}

func TestTheFileLeavesNothingBehind(t *testing.T) {
	r, dir := newRig(t), filepath.Join(t.TempDir(), "late")
	f := File{Path: filepath.Join(dir, "job.prom"), Exporter: r.Exporter}
	sample := r.frame(true, logtest.GPU(0, values{metric.Load: 50}))
	logtest.Fails(t, f.Write(t.Context(), sample), "cannot write the file for Prometheus")
	logtest.Must(t, os.Mkdir(dir, 0o777))
	sample.Time = sample.Time.Add(time.Second)
	logtest.Must(t, f.Write(t.Context(), sample))
	text, err := os.ReadFile(f.Path)
	logtest.Must(t, err)
	logtest.Equal(t, "the load is there", strings.Contains(string(text), `gpuboard_gpu_load_ratio{logdir="runs",name="node",pid="5",gpu="0"} 0.5`), true)
	logtest.Must(t, f.Close())
	left, _ := os.ReadDir(dir)
	logtest.Equal(t, "files left", len(left), 0)
}
