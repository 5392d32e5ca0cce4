//go:build linux && e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"html"
	"io"
	"maps"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/gpuboard/gpuboard/internal/testutil/logtest"
)

// A board is a running TensorBoard.
type board struct {
	*machine
	url string
}

// eachLoader runs a test against the Rust loader and the Python one.
func eachLoader(t *testing.T, test func(*board), script ...string) {
	t.Parallel()
	for _, fast := range []string{"true", "false"} {
		t.Run("load_fast="+fast, func(t *testing.T) {
			m := newMachine(t, script...)
			must(t, os.Mkdir(m.Path("logs"), 0o777))
			port := m.freePort()
			m.start("tensorboard", "--logdir=logs", "--host=127.0.0.1", "--port="+port, "--load_fast="+fast, "--reload_interval=1", "--samples_per_plugin=scalars=1000000")
			b := &board{m, "http://127.0.0.1:" + port + "/data/"}
			m.until("TensorBoard", func() bool { return b.get("runs", "", "") != "" })
			test(b)
		})
	}
}

// get returns "" for anything but success.
func (b *board) get(path, run, tag string) string {
	response, err := http.Get(b.url + path + "?" + url.Values{"run": {run}, "tag": {tag}}.Encode())
	if err != nil {
		return ""
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		return ""
	}
	return string(body)
}

func (b *board) scalars(run, tag string) (steps []int64, values []float64) {
	var rows [][3]any
	_ = json.Unmarshal([]byte(b.get("plugin/scalars/scalars", run, tag)), &rows) // none yet
	for _, row := range rows {
		var value float64
		_, err := fmt.Sscan(fmt.Sprint(row[2]), &value) // NaN comes as a string
		must(b, err)
		steps, values = append(steps, int64(row[1].(float64))), append(values, value)
	}
	return steps, values
}

func (b *board) more(run, tag string, n int) {
	b.Helper()
	before, _ := b.scalars(run, tag)
	b.until("more of "+tag, func() bool { steps, _ := b.scalars(run, tag); return len(steps) >= len(before)+n })
}

// showsAll checks that TensorBoard serves every point of a finished run, and no other tag.
func (b *board) showsAll(run string) *logtest.Log {
	b.Helper()
	b.until("the closing report", func() bool { return strings.Contains(b.get("plugin/text/text", run, "gpuboard/report"), "table") })
	l := logtest.Read(b.Path("logs/" + run))
	var tags map[string]map[string]struct{ Description string }
	must(b, json.Unmarshal([]byte(b.get("plugin/scalars/tags", "", "")), &tags))
	logtest.Equal(b, "tags", slices.Sorted(maps.Keys(tags[run])), slices.Sorted(maps.Keys(l.Values)))
	for tag := range l.Values {
		b.until("all of "+tag, func() bool { steps, _ := b.scalars(run, tag); return slices.Equal(steps, l.Steps[tag]) })
		_, values := b.scalars(run, tag)
		logtest.Equal(b, tag, values, l.Values[tag])
		if tags[run][tag].Description == "" {
			b.Errorf("%s has no description", tag)
		}
	}
	return l
}

const fast = "--logdir=logs --name=node --interval=100ms --detail-every=3"

func TestBesideALiveTrainer(t *testing.T) {
	eachLoader(t, func(b *board) {
		run := b.start(strings.Fields(gpuboard + " run " + fast + " -- python3 train.py logs")...)
		for range 2 { // the loss must keep coming once the sidecar's file is there
			b.more("gpu/node", "by_step/load_mean", 2)
			b.more(".", "train/loss", 3)
		}
		must(b, b.Script.Add("0 power !999"))
		b.until("a gap", func() bool { return logtest.Read(b.Path("logs")).Shape("GPU_0/power_w") == "vN" })
		b.write("end", "")
		must(b, run.Wait())

		l := b.showsAll("gpu/node")
		logtest.Equal(b, "values", []float64{l.Last("GPU_0/load"), l.Last("GPU_1/load"), l.Last("GPU_0/memory_utilization"), l.Last("by_step/load_mean")}, []float64{97, 41, 25, 69})
		losses := logtest.Read(b.Path("logs")).Steps["train/loss"]
		for _, step := range l.Steps["by_step/load_mean"] {
			if !slices.Contains(losses, step) {
				b.Errorf("step %d has no loss", step)
			}
		}
		var texts map[string][]string
		must(b, json.Unmarshal([]byte(b.get("plugin/text/tags", "", "")), &texts))
		logtest.Equal(b, "texts", slices.Sorted(slices.Values(texts["gpu/node"])), []string{"gpuboard/devices", "gpuboard/events", "gpuboard/report"})
		var devices []struct{ Text string }
		must(b, json.Unmarshal([]byte(b.get("plugin/text/text", "gpu/node", "gpuboard/devices")), &devices))
		if text := devices[0].Text; strings.Contains(text, "<img") || !strings.Contains(html.UnescapeString(text), "<td>a|*b* <img src=x></td>") {
			b.Errorf("the name did not stay text: %s", text)
		}
		if overlay := b.get("plugin/custom_scalars/scalars", "gpu/node", `^GPU_\d+(_mig\d+)?/load$`); !strings.Contains(overlay, "GPU_1/load") ||
			!strings.Contains(b.get("plugin/custom_scalars/layout", "", ""), "Load (%)") {
			b.Errorf("no overlay: %.200s", overlay)
		}
		if images := b.get("plugin/images/images", "gpu/node", "gpuboard/timeline"); !strings.Contains(images, `"query"`) {
			b.Errorf("no timeline: %.200s", images)
		}
		b.output("python3", "check_export.py", gpuboard, "logs")
	}, "1 load 41", "* name a|*b* <img src=x>")
}

func TestADiskThatFillsAndIsFreed(t *testing.T) {
	eachLoader(t, func(b *board) {
		record := b.start(strings.Fields(gpuboard + " record " + fast)...)
		b.more("gpu/node", "GPU_0/load", 2)
		files := func() []string {
			paths, _ := filepath.Glob(b.Path("logs/gpu/node/*"))
			return paths
		}
		info, err := os.Stat(files()[0])
		must(b, err)
		limit := unix.Rlimit{Cur: uint64(info.Size()) + 3001, Max: unix.RLIM_INFINITY}
		must(b, unix.Prlimit(record.Process.Pid, unix.RLIMIT_FSIZE, &limit, nil))
		b.until("a short write, after which another file takes over", func() bool { return len(files()) > 1 })
		limit.Cur = limit.Max
		must(b, unix.Prlimit(record.Process.Pid, unix.RLIMIT_FSIZE, &limit, nil))
		b.more("gpu/node", "GPU_0/load", 10)
		must(b, record.Process.Signal(syscall.SIGTERM))
		must(b, record.Wait())
		kinds := b.showsAll("gpu/node").Kinds() // a later file may have filled too
		logtest.Equal(b, "the events "+kinds+" tell of the fault and its end", strings.HasPrefix(kinds, "sink /sink"), true)
	})
}

func TestEventAccumulatorReadsEveryKindOfRun(t *testing.T) {
	m := newMachine(t)
	must(t, os.CopyFS(m.Path("logs"), os.DirFS("../../testdata")))
	m.output(gpuboard, "demo", "--logdir=logs")
	m.write("gpu.csv", "time,gpu,load\n1749808800,0,5\n1749808801,0,[N/A]\n1749808802,0,7\n")
	m.output(gpuboard, "import", "gpu.csv", "--logdir=logs")

	record := m.start(strings.Fields(gpuboard + " record " + fast)...)
	m.until("samples", func() bool { return len(logtest.Read(m.Path("logs/gpu/node")).Values["GPU_0/load"]) > 3 })
	must(t, record.Process.Kill())
	_ = record.Wait()

	runs := m.output("python3", "check_export.py", gpuboard, "logs")
	for _, want := range []string{"gpu/imported", "gpu/node", "gpu/simulated", "trainer-logs/keras/train", "trainer-logs/lightning/version_1"} {
		if !slices.Contains(strings.Fields(runs), want) {
			t.Errorf("%s was not compared; these were: %s", want, runs)
		}
	}
}
