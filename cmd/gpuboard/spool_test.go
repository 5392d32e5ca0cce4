//go:build linux && cgo

package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/gpuboard/gpuboard/internal/frame"
	"github.com/gpuboard/gpuboard/internal/host"
	"github.com/gpuboard/gpuboard/internal/testutil/bucket"
	"github.com/gpuboard/gpuboard/internal/testutil/logtest"
)

func (m *machine) spools() []string {
	dirs, _ := filepath.Glob(m.Path("state/spool-*"))
	return dirs
}

// spooled waits for so many samples in the spools, and returns how many there are.
func (m *machine) spooled(atLeast int) (n int) {
	m.Helper()
	m.until("samples in the spool", func() bool {
		n = len(logtest.Read(m.Path("state")).Values["GPU_0/load"])
		return n >= atLeast
	})
	return n
}

// wantSpooled checks that the last line names the one spool.
func (m *machine) wantSpooled(p *process) {
	m.Helper()
	lines := strings.Split(strings.TrimSpace(p.stderr.String()), "\n")
	if spools := m.spools(); len(spools) != 1 || !strings.Contains(lines[len(lines)-1], "samples wait in "+spools[0]) {
		m.Errorf("the spools are %v, and stderr has\n%s", spools, &p.stderr)
	}
}

func (p *process) killHelper() {
	helper, _ := host.Find(p.helper())
	helper.Signal(syscall.SIGKILL)
	p.m.until("the helper's end", func() bool { return !helper.Alive() })
}

// startsAndOutcome returns what "report" says of the logdir's one job.
func (m *machine) startsAndOutcome() []any {
	m.Helper()
	p := m.command("report logs --json").start()
	p.exits(0)
	var report struct {
		Jobs []struct {
			Starts  int
			Outcome struct{ State string }
		}
	}
	must(m, json.Unmarshal([]byte(p.stdout.String()), &report))
	if len(report.Jobs) != 1 {
		m.Fatalf("the jobs are %+v", report.Jobs)
	}
	return []any{report.Jobs[0].Starts, report.Jobs[0].Outcome.State}
}

func TestTheJobFindsItsLogdirAsItLeftIt(t *testing.T) {
	m := newMachine(t)
	const await = `await() { while [ ! -e $1 ]; do sleep 0.02; done; }; `
	p := m.command("run"+fast, "--", "sh", "-ec", await+`await make; mkdir logs; await write; rmdir logs; mkdir logs; : > logs/config.yaml; `+job).start()
	m.spooled(5)
	logtest.Equal(t, "the report while samples wait", m.startsAndOutcome(), []any{1, "running"})
	m.touch("make")
	m.until("the logdir", func() bool { _, err := os.Stat(m.Path("logs")); return err == nil })
	waited := m.spooled(m.spooled(0) + 5)
	m.touch("write")
	m.more("GPU_0/load", waited+1)
	m.touch("end")
	p.exits(7)
	m.wantEverySample()
	p.said(0, "warning")
	logtest.Equal(t, "spools", len(m.spools()), 0)
}

func TestACrashOfTheRecorderLosesNoSample(t *testing.T) {
	for _, place := range []string{"an absent logdir", "a bucket"} {
		t.Run(place, func(t *testing.T) {
			m := newMachine(t)
			if place == "a bucket" {
				m.mkdir("store")
				must(t, os.Symlink(bucket.Mount(t, m.Path("store")), m.Path("logs")))
			}
			p := m.run().start()
			before := m.spooled(10)
			p.killHelper()
			p.says("recording failed")
			m.until("the next recorder", func() bool { return strings.Count(p.stderr.String(), "recording GPUs") == 2 })
			m.touch("end")
			p.exits(7)

			runs, _ := filepath.Glob(m.Path("logs/gpu/*"))
			if len(runs) != 2 || len(m.spools()) > 0 {
				t.Fatalf("the runs are %v, and the spools %v", runs, m.spools())
			}
			kept := 0
			for _, run := range runs {
				if l := logtest.Read(run); l.Texts["gpuboard/facts/end"] == "" {
					kept = len(l.Values["GPU_0/load"])
				}
			}
			if kept < before {
				t.Errorf("%d of %d samples were kept", kept, before)
			}
			p.said(1, ": 2 runs") // the closing report covers both
			logtest.Equal(t, "the job", m.startsAndOutcome(), []any{1, "failed"})
		})
	}
}

func TestADriverThatKeepsCrashingCostsNeitherTheSamplesNorTheOutcome(t *testing.T) {
	m := newMachine(t, "* log calls")
	p := m.run().start()
	before := m.spooled(5)
	m.set("* crash 1")
	m.until("a second crash", func() bool { return strings.Count(m.File("calls"), "nvmlInit") > 1 })
	m.touch("end")
	p.exits(7)
	p.said(1, "warning: "+frame.ErrRecorderGaveUp.Error())
	if kept := len(m.log().Values["GPU_0/load"]); kept < before || len(m.spools()) > 0 {
		t.Errorf("%d of %d samples were kept, and the spools are %v", kept, before, m.spools())
	}
	logtest.Equal(t, "the job", m.startsAndOutcome(), []any{1, "failed"})
	report := m.command("report logs").start()
	report.exits(0)
	report.prints(frame.ErrRecorderGaveUp.Error()[1:], 1)
}

func TestTheLastLineSaysWhereUndeliveredSamplesAre(t *testing.T) {
	m := newMachine(t)
	m.touch("logs") // a file, which stops root too
	p := m.run().start()
	before := m.spooled(3)
	m.touch("end")
	p.exits(7)
	m.wantSpooled(p)

	must(t, os.Remove(m.Path("logs")))
	m.run().start().exits(7)
	if l := logtest.Read(m.Path("logs/gpu/node")); len(l.Values["GPU_0/load"]) < before || l.Texts["gpuboard/report"] == "" || len(m.spools()) > 0 {
		t.Errorf("the next run has delivered %d of %d samples, and left %v", len(l.Values["GPU_0/load"]), before, m.spools())
	}
}

func TestARecorderThatIsStoppedDoesNotHoldUpTheExit(t *testing.T) {
	m := newMachine(t)
	p := m.run().start()
	m.spooled(1)
	helper, _ := host.Find(p.helper())
	helper.Signal(syscall.SIGSTOP)
	m.touch("end")
	p.exits(7)
	m.until("the helper's end", func() bool { return !helper.Alive() })
	m.wantSpooled(p)
}
