//go:build linux && cgo

package main

import (
	"encoding/json"
	"os"
	"strings"
	"testing"
)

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
