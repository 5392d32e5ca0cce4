//go:build linux && e2e

package e2e

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/performance"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/gpuboard/gpuboard/internal/frame"
	"github.com/gpuboard/gpuboard/internal/logdir"
	"github.com/gpuboard/gpuboard/internal/testutil/logtest"
	"github.com/gpuboard/gpuboard/metric"
)

// importLog imports a log without dates, whose function gives the load and the power, or "" for no row.
func (b *browser) importLog(dir string, interval, seconds int, readings func(second int) string) {
	log := "timestamp, utilization.gpu [%], power.draw [W]\n"
	for second := 0; second <= seconds; second += interval {
		if row := readings(second); row != "" {
			log += fmt.Sprintf("%d, %s\n", second, row)
		}
	}
	b.write("log.csv", log)
	b.output(gpuboard, "import", "log.csv", "--logdir", dir)
}

// record writes a run, in which each of the GPUs has the values that the function gives.
func (b *browser) record(dir string, start frame.Start, began time.Time, samples, gpus int, values func(sample, gpu int) map[metric.Name]float64, end frame.Outcome) {
	file := logdir.NewWriter(logdir.Options{LogDir: b.Path(dir), Name: start.Name})
	builder := frame.NewBuilder(start, frame.NewAxis())
	for i := range samples {
		s := &metric.Snapshot{Time: began.Add(time.Duration(i) * start.Interval), Detail: true}
		for gpu := range gpus {
			s.Devices = append(s.Devices, logtest.GPU(gpu, values(i, gpu)))
		}
		f := builder.Sample(s)
		builder.Finish(f, math.NaN())
		must(b, file.Write(f))
	}
	must(b, file.Write(builder.End(end)))
	must(b, file.Close())
}

func atLoad(load float64) map[metric.Name]float64 {
	return map[metric.Name]float64{metric.Load: load, metric.PowerW: 100 + 5*load}
}

var longAgo = time.Unix(1.7e9, 0)

func TestThePageOfASparseLogWithoutDates(t *testing.T) {
	b := newMachine(t).browser()
	b.importLog("sparse", 60, 3600, func(second int) string {
		if second > 600 && second < 3000 && second != 1800 {
			return ""
		}
		return fmt.Sprintf("%d, 250", 70+second%7*4)
	})
	b.open("report", "sparse")
	b.says("from a log without dates")
	b.comesTrue(`views[0].job.plots[0].mean.map(value => value === null ? " " : "x").join("") == "xxxxxxxxxxx x xxxxxxxxxxx"`)
	b.do(chromedp.Focus(".charts"))
	b.press(kb.End)
	b.readsOut("1h in\n", "GPU load 78%")
	b.looksRight("sparse")
}

func TestPagesThatHaveLittleToShow(t *testing.T) {
	for name, test := range map[string]struct {
		machine, says []string
		duration      string
	}{
		"no-gpu": {[]string{"* gpus 0"}, []string{"No GPU was read", "Host CPU"}, "3s"},
		"mig":    {[]string{"* gpus 1", "0 instances 2", "0 load !3", "0 used !4", "0/0 used 1024", "0/1 used 2048"}, []string{"Under MIG the driver gives no load", "GPU memory", "peak memory"}, "3s"},
		"short":  {[]string{"* gpus 2"}, []string{"too short to judge", "GPU load"}, "100ms"},
	} {
		t.Run(name, func(t *testing.T) {
			b := newMachine(t, test.machine...).browser()
			b.output(gpuboard, "record", "--logdir=logs", "--duration", test.duration, "--detail-every=1")
			b.open("report", "logs")
			b.says(test.says...)
			b.looksRight(name)
		})
	}
}

func TestALivePageSaysWhenItWasMade(t *testing.T) {
	b := newMachine(t, "* gpus 2").browser()
	b.start(gpuboard, "record", "--logdir=logs", "--interval=100ms")
	b.until("a budget", func() bool {
		out, _ := b.command(gpuboard, "report", "logs", "--markdown").Output()
		return strings.Contains(string(out), "GPU time went")
	})
	b.open("report", "logs")
	b.says("Still running", "This page was made at 2")
	b.looksRight("live")
}

func TestThePageOfAResumedJobWithADamagedFile(t *testing.T) {
	b := newMachine(t).browser()
	start, busy := frame.Start{Name: "node", Job: "a command", Interval: time.Second}, func(int, int) map[metric.Name]float64 { return atLoad(90) }
	b.record("logs", start, longAgo, 300, 4, busy, frame.Outcome{Signal: "SIGTERM"})
	failure := &frame.Failure{Cause: frame.CauseException, Exception: "KeyError", File: "train.py", Line: 52}
	b.record("logs", start, longAgo.Add(48*time.Hour), 200, 4, busy, frame.Outcome{Exited: true, ExitCode: 1, Failure: failure})
	files, _ := filepath.Glob(b.Path("logs/gpu/node/*tfevents*"))
	data, err := os.ReadFile(files[0])
	must(t, err)
	data[len(data)*9/10]++
	must(t, os.WriteFile(files[0], data, 0o600))
	b.open("report", "logs")
	b.says("Failed with status 1", "KeyError, at train.py:52", "started 2 times on 4 GPUs", "is damaged")
	b.comesTrue("views[0].job.rows.length == 4 && views[0].job.seconds < 500")
	b.looksRight("resumed")
}

func TestTheTableOfManyJobs(t *testing.T) {
	b := newMachine(t).browser()
	for i := range 300 {
		start := frame.Start{Name: "node", Job: "a command", Interval: 10 * time.Second}
		b.record(fmt.Sprint("lab/sweep-", i), start, longAgo.Add(time.Duration(i)*time.Hour), 70, 2,
			func(int, int) map[metric.Name]float64 { return atLoad(20 + float64(i)/4) }, frame.Outcome{Exited: true})
	}
	b.onDesktop()
	b.open("report", "lab")
	b.logOpening()
	const firstJob = `document.querySelector("#jobs tbody a").text == `
	b.comesTrue(`document.querySelectorAll("#jobs tbody a").length == 300 && views.length == 0`)
	b.tabTo("#jobs th:nth-child(2) button")
	b.press(kb.Enter)
	b.comesTrue(firstJob + `"sweep-299"`)
	b.tabTo("#jobs tbody a")
	b.press(kb.Enter)
	b.comesTrue("views.length == 1")
	b.onTop(".job:target .lead")
	b.says("Run sweep-299/gpu/node")
	b.tabTo(".job:target .back")
	b.press(kb.Enter)
	b.hasFocus("#jobs tbody a")

	b.onPhone()
	b.scrollTo("#jobs tbody tr:nth-child(2)")
	b.tap(b.onTop("#jobs tbody tr:nth-child(2) td"))
	b.comesTrue("views.length == 2")
	b.says("Run sweep-298/gpu/node")
	b.onTop(".job:target .back")
	complaints, _ := b.heard()
	logtest.Equal(t, "complaints", complaints, nil)
}

// logOpening opens the page again, and logs what that took.
func (b *browser) logOpening() {
	b.do(chromedp.Navigate("about:blank"))
	_, err := chromedp.Call(b.tab, performance.Enable, performance.EnableParams{TimeDomain: "threadTicks"})
	must(b, err)
	b.heard()
	b.do(chromedp.Navigate("file://" + b.Path("page.html")))
	b.comesTrue("window.views")
	result, err := chromedp.Call(b.tab, performance.GetMetrics, cdp.Empty{})
	must(b, err)
	for _, m := range result.Metrics {
		if m.Name == "TaskDuration" {
			b.Logf("%d bytes, which opened in %.2f s of the main thread's CPU time", len(b.File("page.html")), m.Value)
		}
	}
}

func TestThePageOfAWeekOn512Nodes(t *testing.T) {
	b := newMachine(t).browser()
	const idleNode, hotNode = 300, 77
	for node := range 512 {
		b.record("logs", frame.Start{Name: fmt.Sprint("node", node), Interval: time.Hour}, longAgo, 7*24+1, 8, func(hour, gpu int) map[metric.Name]float64 {
			values := atLoad(float64(85 + (node+hour+gpu)%9))
			if node == idleNode && gpu == 5 && hour%40 > 35 {
				values = atLoad(0)
			}
			values[metric.TemperatureC], values[metric.ClockSMMHz] = float64(62+(node+3*gpu)%12), 1980
			if node == hotNode {
				values[metric.TemperatureC], values[metric.ClockSMMHz] = 88, 1400
			}
			return values
		}, frame.Outcome{})
	}
	b.open("report", "logs")
	if size := len(b.File("page.html")); size > 1e6 {
		t.Errorf("the page has %d bytes", size)
	}
	b.logOpening()
	b.says("node77: 88 °C against 68, 1400 MHz against 1980", "node300 GPU 5: ", "4087 other GPUs")
	b.looksRight("week")
}

func TestThePagesOfRealRuns(t *testing.T) {
	runs := logtest.RealData(t, "runs")
	b := newMachine(t).browser()
	b.output(gpuboard, "import", runs, "--logdir=lab")
	b.open("report", "lab")
	b.logOpening()
	b.looksRight("lab")
	jobs := evaluate[int](b, `document.querySelectorAll(".job").length`)
	b.onPhone()
	for i := range jobs {
		b.comesTrue(fmt.Sprintf(`(location.hash = "job-%d") && document.querySelector("#job-%[1]d:target .uplot")`, i))
		b.comesTrue(nothingIsCutOff)
		if i%(jobs/4) == 0 {
			b.keepBothWidths(fmt.Sprint("lab-job-", i))
		}
	}
	complaints, _ := b.heard()
	logtest.Equal(t, "complaints", complaints, nil)
}

func TestThePrintedLinkOpensOnWhatMatters(t *testing.T) {
	eachLoader(t, func(tb *board) {
		demo := tb.command(gpuboard, "demo", "--logdir=logs")
		demo.Stderr = nil
		printed, err := demo.CombinedOutput()
		must(tb, err)
		tb.until("the timeline", func() bool {
			return strings.Contains(tb.get("plugin/images/images", "gpu/simulated", "gpuboard/timeline"), `"step": 96`)
		})
		b := tb.browser()
		b.do(chromedp.EmulateViewport(1700, 640), chromedp.Navigate(strings.TrimSuffix(tb.url, "data/")+regexp.MustCompile(`\?smoothing\S+`).FindString(string(printed))))
		b.comesTrue(`document.querySelectorAll("metrics-pinned-view scalar-card").length == 2 && document.querySelector("metrics-pinned-view image-card img")?.naturalWidth == 300`)
		b.comesTrue(`document.querySelectorAll("metrics-pinned-view line-chart svg path[stroke-linecap], metrics-pinned-view line-chart .series-view svg path").length >= 2`)
		logtest.Equal(tb, "smoothing", evaluate[string](b, `document.querySelector(".scalars-smoothing input[type=number]").value`), "0")
		b.screenshot("tensorboard")
	})
}
