//go:build linux && cgo && slow

package main

import (
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/gpuboard/gpuboard/internal/procstat"
	"github.com/gpuboard/gpuboard/internal/testutil/logtest"
)

// These jobs have no Python stacks; test/e2e has those that do.

// stepping draws a progress bar, which is flushed, until the file "stall" exists.
const stepping = `echo $$ > pid; i=0; while [ ! -e stall ]; do i=$((i+1))
	printf '\rEpoch 0:   1%%|#   | %d/90000 [00:01<09:00, 30.00it/s]' $i >> logs/bar; sleep 0.03; done; : > stalled; `

const watchesForHang = "--hang-after 3s --follow logs/bar "

func (m *machine) trained() {
	m.Helper()
	m.more("by_step/seconds_per_step", 5)
}

func (m *machine) stall() {
	m.touch("stall")
	m.set("* load 0", "* power 70")
}

// recordsFor waits until the recording has grown by a length of time.
func (m *machine) recordsFor(d time.Duration) {
	m.Helper()
	end := time.Now().Add(d)
	m.until("later samples", func() bool { times := m.log().Times["GPU_0/load"]; return times[len(times)-1].After(end) })
}

func (m *machine) runStepping(flags, then string) *process {
	m.mkdir("logs")
	return m.command("run"+fast+watchesForHang+flags, "--on-alert", keepAlert, "--", "sh", "-c", stepping+then).start()
}

func TestEachHangIsToldOnceAndEndsNothing(t *testing.T) {
	m := newMachine(t)
	p := m.runStepping("", `mkfifo ending; read never < ending; exit 7`) // a loop that polls could be making requests
	m.trained()
	m.stall()
	m.alerted("hung")
	p.says("warning: The job is hung")
	report := m.command("report logs").start()
	report.exits(0)
	logtest.Equal(t, "the live report has it", strings.Contains(report.stdout.String(), "is hung"), true)

	m.set("* load 97", "* power 312")
	p.says("The job has moved again")
	m.stall()
	m.alerted("hung hung")
	m.touch("ending")
	p.exits(7)
	logtest.Equal(t, "alerts", m.alerts(), "hung hung job_failed")
}

func TestAHungJobIsEndedAfterItsAlert(t *testing.T) {
	m := newMachine(t)
	p := m.runStepping("--kill-hung", `(sleep 1000 & echo $! > worker); trap "cp alerts before; exit 0" TERM; sleep 1000 & wait`)
	m.trained()
	m.stall()
	p.exits(143)
	p.said(1, "ending the hung job")
	m.gone(m.pid("worker"))
	logtest.Equal(t, "alerts, and those before SIGTERM", []string{m.alerts(), m.File("before")}, []string{"hung", m.File("alerts")})
	logtest.Equal(t, "outcome", m.log().Texts["gpuboard/facts/outcome"], `{"outcome":{"exited":true,"ended_as_hung":true}}`)
}

func TestRanksThatShareARecorderAreEndedTogether(t *testing.T) {
	m := newMachine(t)
	ranks := m.ranks(2, watchesForHang+"--kill-hung", `[ $RANK = 0 ] || exec sleep 1000; `+stepping+"exec sleep 1000")
	m.trained()
	m.stall()
	for _, p := range ranks {
		p.exits(143)
	}
	logtest.Equal(t, "alerts", m.alerts(), "hung")
	m.runs("gpu/node")
}

// Twice the time that an end takes.
const longEnough = 2 * (3 + 5) * time.Second

func TestAJobThatMovesIsStalledAndSpared(t *testing.T) {
	m := newMachine(t)
	p := m.runStepping("--kill-hung", counting("echo $i >> slow"))
	m.trained()
	m.stall()
	m.alerted("stall")
	m.recordsFor(longEnough / 2)
	m.touch("end")
	p.exits(0)
	logtest.Equal(t, "alerts, and what they say", []any{m.alerts(), strings.Contains(m.File("alerts"), "It is not hung: sh reads or writes")}, []any{"stall", true})
	p.said(0, "hung")
}

func TestACheckpointThatIsWritingIsNoHang(t *testing.T) {
	m := newMachine(t)
	p := m.runStepping("--kill-hung", `while [ ! -e saved ]; do head -c 1000000 /dev/zero > checkpoint; sleep 0.05; done; exec sleep 1000`)
	m.trained()
	m.stall()
	m.recordsFor(longEnough / 2)
	p.said(0, "hung")
	m.touch("saved")
	p.exits(143)
}

func TestAStoppedJobIsNoHang(t *testing.T) {
	for _, who := range []string{"the job", "its whole group, as by Ctrl-Z"} {
		t.Run(who, func(t *testing.T) {
			m := newMachine(t)
			p := m.runStepping("--kill-hung", "exec sleep 1000")
			m.trained()
			target := m.pid("pid")
			if who != "the job" {
				target = -p.Process.Pid
			}
			must(t, syscall.Kill(target, syscall.SIGSTOP))
			// In a group, a shell whose child is stopped within vfork never shows as stopped itself.
			m.until("the stop", func() bool { return procstat.Read(max(target, -target)).IsStopped() })
			m.set("* load 0", "* power 70")
			time.Sleep(longEnough / 2) // nothing records that could be waited for
			must(t, syscall.Kill(target, syscall.SIGCONT))
			m.more("GPU_0/load", 5)
			m.set("* load 97", "* power 312")
			m.trained()
			p.said(0, "hung")
			m.stall()
			p.exits(143)
		})
	}
}
