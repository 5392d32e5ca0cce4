//go:build linux && cgo

package main

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/gpuboard/gpuboard/internal/host"
	"github.com/gpuboard/gpuboard/internal/testutil/logtest"
)

const keepAlert = "cat >> alerts"

// alerts returns the kinds of those that keepAlert has kept.
func (m *machine) alerts() string {
	var kinds []string
	for line := range strings.Lines(m.File("alerts")) {
		var finding struct{ Kind, Run, Message string }
		if err := json.Unmarshal([]byte(line), &finding); err != nil || !strings.HasPrefix(finding.Run, "gpu/node") || finding.Message == "" {
			m.Fatalf("the alert is %q: %v", line, err)
		}
		kinds = append(kinds, finding.Kind)
	}
	return strings.Join(kinds, " ")
}

func (m *machine) alerted(kinds string) {
	m.Helper()
	m.until("the alerts "+kinds, func() bool { return m.alerts() == kinds })
}

func (m *machine) gone(pid int) {
	m.Helper()
	m.until(fmt.Sprint("the end of process ", pid), func() bool { _, alive := host.Find(pid); return !alive })
}

func TestTheJobsEndAlertsIfItFailed(t *testing.T) {
	for script, c := range map[string]struct {
		status int
		alerts string
	}{"true": {0, ""}, "exit 3": {3, "job_failed"}, "kill -KILL $$": {137, "job_failed"}, "exit 130": {130, ""}} {
		t.Run(script, func(t *testing.T) {
			m := newMachine(t)
			p := m.command("run"+fast, "--", "sh", "-c", "echo job; "+script)
			// It takes longer than the helper has without an alert.
			p.Env = append(p.Env, `GPUBOARD_ON_ALERT=sleep 3.5; echo "told of $GPUBOARD_ALERT_KIND"; `+keepAlert)
			p.start().exits(c.status)
			logtest.Equal(t, "alerts and stdout", []string{m.alerts(), p.stdout.String()}, []string{c.alerts, "job\n"})
			p.said(len(strings.Fields(c.alerts)), "gpuboard: --on-alert: told of job_failed\n")
		})
	}
}

func TestAnAlertIsNotTheJobsAndEndsWithTheRecorder(t *testing.T) {
	m := newMachine(t)
	m.mkdir("logs")
	m.mkdir("dev")
	p := m.command("run"+fast, "--on-alert", `exec 9> dev/nvidia0; sleep 1000 & echo $! > alert`, "--", "sh", "-c", "exec 9> dev/nvidia0; "+job).start()
	m.more("GPU_0/load", 2)
	m.set("0 xid 79")
	m.set(fmt.Sprintf("0 processes %d:1024 %d:2048", m.pid("pid"), m.pid("alert")))
	m.more("GPU_0/job_memory_gib", 3)
	m.wantLast(map[string]float64{"GPU_0/job_memory_gib": 1})
	helper, _ := host.Find(p.helper())
	helper.Signal(syscall.SIGKILL)
	m.gone(m.pid("alert"))
}

func TestEachFaultAlertsOnce(t *testing.T) {
	m := newMachine(t)
	p := m.command("record"+fast, "--on-alert", keepAlert).start()
	m.more("GPU_0/load", 2)
	m.set("0 xid 79")
	m.alerted("gpu_fault")
	m.set("1 xid 48")
	p.says("Xid 48")
	p.stop()
	logtest.Equal(t, "alerts", m.alerts(), "gpu_fault gpu_fault")
	logtest.Equal(t, "those of the first fault", strings.Count(m.File("alerts"), "Xid 79"), 1)
}

func TestADriverThatStopsAnsweringAlerts(t *testing.T) {
	m := newMachine(t)
	p := m.command("record"+fast, "--on-alert", keepAlert).start()
	m.more("GPU_0/load", 10)
	m.set("* hang 1")
	m.alerted("gpu_fault")
	m.set("* hang 0")
	p.stop()
	logtest.Equal(t, "it says why", strings.Contains(m.File("alerts"), "driver does not answer"), true)
}

// ranks starts some under a run each. The first is the one that records.
func (m *machine) ranks(n int, flags, script string) (all []*process) {
	m.mkdir("logs")
	for rank := range n {
		p := m.command("run"+fast+flags, "--on-alert", "echo $RANK >> told; "+keepAlert, "--", "sh", "-c", "echo $$ > pid$RANK; "+script)
		p.Env = slices.Concat(p.Env, []string{"TORCHELASTIC_RUN_ID=none", "MASTER_PORT=29500", fmt.Sprint("RANK=", rank)})
		all = append(all, p.start())
		m.more("GPU_0/load", 2)
		m.until("the rank to join", func() bool { return m.joined() == rank+1 })
	}
	return all
}

func (m *machine) joined() int {
	lists, _ := filepath.Glob(m.Path("state/ranks-*.json"))
	return strings.Count(m.File("state/"+filepath.Base(lists[0])), `"group"`)
}

func TestTheFirstRankToFailAlerts(t *testing.T) {
	m := newMachine(t)
	ranks := m.ranks(4, "", `while [ ! -e end$RANK ]; do sleep 0.02; done; exit 7`)
	ranks[3].signal(syscall.SIGTERM)
	ranks[3].exits(143)
	for _, rank := range []int{2, 1, 0} {
		m.touch(fmt.Sprint("end", rank))
		ranks[rank].exits(7)
	}
	logtest.Equal(t, "alerts, and their ranks", []string{m.alerts(), m.File("told")}, []string{"job_failed", "2\n"})
}

func TestKillHungNeedsATime(t *testing.T) {
	for i, env := range [][]string{{"GPUBOARD_KILL_HUNG=1"}, {"GPUBOARD_KILL_HUNG=1", "GPUBOARD_HANG_AFTER=0"}} {
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			p := newMachine(t).command("run -- echo started")
			p.Env = append(p.Env, env...)
			p.start().exits(125)
			p.said(1, "--kill-hung needs --hang-after")
			logtest.Equal(t, "stdout", p.stdout.String(), "")
		})
	}
}
