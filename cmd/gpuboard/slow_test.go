//go:build linux && cgo && slow

package main

import (
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/gpuboard/gpuboard/internal/testutil/logtest"
)

// These tests, and those of hangs, wait for timers of ten seconds or more in the built binary.

func TestAProgressBarNeedsNoFlag(t *testing.T) {
	m := newMachine(t)
	m.mkdir("logs")
	bar := counting(`printf '\rEpoch 0:   1%%|#   | %d/90000 [00:01<09:00, 30.00it/s]' $i >&2`)
	p := m.command("run --logdir logs --name node --interval 200ms", "--", "sh", "-c", bar)
	p.Stderr = m.create("out")
	p.start()
	m.more("by_step/seconds_per_step", 3) // which come once the bar has run for ten seconds
	m.touch("end")
	p.exits(0)
	logtest.Equal(t, "the steps rise", slices.IsSorted(m.log().Steps["by_step/seconds_per_step"]), true)
}

func TestPrintedStepsNeedNoFlag(t *testing.T) {
	m := newMachine(t)
	m.mkdir("logs")
	p := m.command("run"+fast, "--", "sh", "-c", counting(`echo "step $((i+100)) loss 0.5"; echo "val step $((i*7)) loss 0.9"`))
	p.Stdout = m.appendTo("out", "step 5 loss 1.0\nstep 6 loss 1.0\n")
	p.start()
	m.more("by_step/seconds_per_step", 3)
	m.touch("end")
	p.exits(0)
	steps, last := m.log().Steps["by_step/seconds_per_step"], int64(100+strings.Count(m.File("out"), "val"))
	if steps[0] <= 100 || steps[len(steps)-1] > last || !slices.IsSorted(steps) {
		t.Errorf("the steps are %v, and not from 101 to %d", steps, last)
	}
}

func TestAStuckAlertHoldsUpNeitherSamplingNorTheExit(t *testing.T) {
	m := newMachine(t)
	m.mkdir("logs")
	p := m.command("run"+fast, "--on-alert", `sleep 1000 & echo $! > $GPUBOARD_ALERT_KIND; wait`, "--", "sh", "-c", job).start()
	m.more("GPU_0/load", 2)
	m.set("0 xid 79")
	first := m.pid("gpu_fault")
	m.more("GPU_0/load", 10)
	m.touch("end")
	p.exits(7)
	p.said(1, "warning: the --on-alert command failed", "it was killed")
	m.gone(first)
	m.gone(m.pid("job_failed"))
}

// diverges prints steps from $0 on, with a loss that is NaN from step $1 on, until the file $2 exists.
const diverges = `exec > "$2.log"; step=$0; while [ ! -e "$2" ]; do
	loss=0.5; [ $step -lt $1 ] || loss=nan; echo step $step loss $loss; step=$((step + 1)); sleep 0.03
done; exit 7`

func TestANaNLossRaisesAnAlertAndItsRestartIsCounted(t *testing.T) {
	m := newMachine(t)
	first := m.command("run"+fast, "--on-alert", "cat >> alerts", "--", "sh", "-c", diverges, "1", "31", "end").start()
	m.until("the alert", func() bool {
		alerts, _ := os.ReadFile(m.Path("alerts"))
		return strings.Contains(string(alerts), "loss turned NaN at step 31,")
	})
	m.touch("end")
	first.exits(7) // so it was not killed
	m.command("report --fail-on any logs").start().exits(statusGate)

	second := m.command("run"+fast, "--", "sh", "-c", diverges, "21", "1000000", "end2").start()
	second.says("taking the steps")
	m.touch("end2")
	second.exits(7)
	var report struct {
		Runs []struct{ Steps struct{ First, Last int } }
		Jobs []struct{ Restarts map[string]float64 }
	}
	p := m.command("report --json logs").start()
	p.exits(0)
	must(t, json.Unmarshal([]byte(p.stdout.String()), &report))
	want := min(report.Runs[0].Steps.Last, report.Runs[1].Steps.Last) - report.Runs[1].Steps.First + 1
	if got := report.Jobs[0].Restarts; want <= 0 || got["redone_steps"] < float64(want) || got["redone_steps"] > float64(want+report.Runs[0].Steps.First) {
		t.Errorf("the restarts are %v, want %d steps", got, want)
	}
	p = m.command("report logs").start()
	p.exits(0)
	if text := p.stdout.String(); !strings.Contains(text, "1 restart: down for") {
		t.Errorf("the report is:\n%s", text)
	}
}
