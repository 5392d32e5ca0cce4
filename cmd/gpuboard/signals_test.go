//go:build linux && cgo

package main

import (
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"

	"github.com/gpuboard/gpuboard/internal/host"
	"github.com/gpuboard/gpuboard/internal/procstat"
	"github.com/gpuboard/gpuboard/internal/testutil/logtest"
)

var countedSignals = []syscall.Signal{syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGUSR1}

// count is a job that prints each signal, and a numbered mark for each SIGPWR.
func count(leavesGroup bool) {
	signals := make(chan os.Signal, 64)
	for _, sig := range append(countedSignals, syscall.SIGPWR) {
		signal.Notify(signals, sig)
	}
	if leavesGroup {
		_ = syscall.Setpgid(0, 0)
	}
	fmt.Println("ready")
	for marks := 1; ; {
		if sig := <-signals; sig == syscall.SIGPWR {
			fmt.Printf("mark %d.\n", marks)
			marks++
		} else {
			fmt.Printf("got %d.\n", sig)
		}
	}
}

// A counter is gpuboard around the job count.
type counter struct {
	*process
	supervisor, marks int
	want              map[syscall.Signal]int
}

func newCounter(p *process) *counter {
	p.prints("ready", 1)
	c := &counter{process: p, want: map[syscall.Signal]int{}}
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.helper()))
	_, parent, _ := strings.Cut(string(status), "PPid:")
	_, err := fmt.Sscan(parent, &c.supervisor)
	must(p.m, err)
	running := new(host.Tree).Processes([]host.Root{{PID: c.supervisor}})
	p.m.Cleanup(func() { // they may be outside the group that the machine ends
		for _, member := range running {
			member.Signal(syscall.SIGKILL)
		}
	})
	return c
}

// all returns gpuboard's processes and the job's, the oldest first.
func (c *counter) all() (pids []int) {
	for _, p := range new(host.Tree).Processes([]host.Root{{PID: c.supervisor}}) {
		pids = append(pids, p.PID)
	}
	return pids
}

func (c *counter) send(sig syscall.Signal, pids ...int) {
	for _, pid := range pids {
		must(c.m, syscall.Kill(pid, sig))
	}
}

// gets waits for one more signal.
func (c *counter) gets(sig syscall.Signal) {
	c.m.Helper()
	c.want[sig]++
	c.prints(fmt.Sprintf("got %d.", sig), c.want[sig])
}

// getsNoMore relies on signals being passed on in their order.
func (c *counter) getsNoMore(what string) {
	c.m.Helper()
	c.marks++
	c.send(syscall.SIGPWR, c.supervisor)
	c.prints(fmt.Sprintf("mark %d.", c.marks), 1)
	for sig, want := range c.want {
		if got := strings.Count(c.stdout.String(), fmt.Sprintf("got %d.", sig)); got != want {
			c.m.Fatalf("%s: %q has arrived %d times, want %d", what, sig, got, want)
		}
	}
}

func TestASignalReachesTheJobOnce(t *testing.T) {
	for _, setting := range []string{"in the group", "out of the group", "as PID 1", "with no shell"} {
		t.Run(setting, func(t *testing.T) {
			p := newMachine(t).runFake(fast, "count", setting)
			switch setting {
			case "as PID 1":
				p.through(`exec setsid "$@"`).contained("")
			case "with no shell":
				p.through(`mount --bind /dev/null /bin/sh && exec setsid "$@"`).contained("")
			}
			c := newCounter(p.start())
			all, backwards := c.all(), c.all()
			slices.Reverse(backwards)
			for way, pids := range map[string][]int{
				"to gpuboard alone":             {c.supervisor},
				"to all that are named so":      {c.supervisor, p.helper()},
				"to the group":                  {-c.supervisor},
				"to each process":               all,
				"to each, from the latest back": backwards,
			} {
				for _, sig := range countedSignals {
					c.send(sig, pids...)
				}
				for _, sig := range countedSignals {
					c.gets(sig)
				}
				c.getsNoMore(way)
			}
		})
	}
}

func TestTwoSignalsStayTwo(t *testing.T) {
	c := newCounter(newMachine(t).runFake(fast, "count", "").start())
	alone, group := c.supervisor, -c.supervisor
	for _, targets := range [][]int{{alone, alone}, {group, group}, {alone, group}, {group, alone}} {
		c.send(syscall.SIGTERM, targets[0])
		time.Sleep(100 * time.Millisecond) // the kernel merges two that come at once, and this is before one is passed on
		c.send(syscall.SIGTERM, targets[1])
		c.gets(syscall.SIGTERM)
		c.gets(syscall.SIGTERM)
		c.getsNoMore(fmt.Sprint("to ", targets))
	}
}

func TestTheTerminalsSignalsReachTheJobOnce(t *testing.T) {
	for _, setting := range []string{"in the group", "out of the group", "as PID 1"} {
		t.Run(setting, func(t *testing.T) {
			p := newMachine(t).runFake(fast, "count", setting).through(`exec setsid --ctty --wait "$@"`)
			if setting == "as PID 1" {
				p.contained("")
			}
			keyboard, tty, err := pty.Open()
			must(t, err)
			defer tty.Close()
			p.Stdin = tty
			c := newCounter(p.start())
			for range 2 {
				_, _ = io.WriteString(keyboard, "\x03")
				c.gets(syscall.SIGINT)
				c.getsNoMore("Ctrl-C") // gpuboard has then taken it too, so the kernel cannot merge the next with it
			}
			c.send(syscall.SIGINT, c.supervisor)
			c.gets(syscall.SIGINT)
			must(t, keyboard.Close())
			c.gets(syscall.SIGHUP)
			c.getsNoMore("a hangup")
		})
	}
}

func TestAGroupThatWasStoppedIsContinuedThroughGpuboard(t *testing.T) {
	c := newCounter(newMachine(t).runFake(fast, "count", "").start())
	c.send(syscall.SIGSTOP, -c.supervisor)
	c.m.until("the stop", func() bool { return procstat.Read(c.supervisor).IsStopped() })
	c.send(syscall.SIGCONT, c.supervisor)
	c.getsNoMore("at first")
	c.send(syscall.SIGTERM, -c.supervisor)
	c.gets(syscall.SIGTERM)
	c.getsNoMore("to the group")
}

func TestNoProcessOutlastsTheRun(t *testing.T) {
	m := newMachine(t)
	p := m.run().start()
	p.helper()
	running := new(host.Tree).Processes([]host.Root{{PID: p.Process.Pid}})
	m.touch("end")
	p.exits(7)
	logtest.Equal(t, "processes that are left", len(slices.DeleteFunc(running, func(p host.Process) bool { return !p.Alive() })), 0)
}
