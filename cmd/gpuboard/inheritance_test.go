//go:build linux && cgo

package main

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime/debug"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/gpuboard/gpuboard/internal/host"
	"github.com/gpuboard/gpuboard/internal/testutil/logtest"
)

// sameAsAlone checks that a command prints the same with gpuboard and without, after a
// script that has it as "$@". It returns gpuboard's process.
func (m *machine) sameAsAlone(script string, command ...string) *process {
	m.Helper()
	wrapped, alone := m.command("run --quiet"+fast+"--", command...), m.command("", command...)
	alone.Args = alone.Args[1:]
	wrapped.through(script).start().exits(0)
	alone.through(script).start().exits(0)
	if got, want := wrapped.stdout.String(), alone.stdout.String(); got != want || want == "" {
		m.Errorf("after %s, the job sees\n%s\nand without gpuboard\n%s", script, got, want)
	}
	return wrapped
}

func TestTheJobInheritsSignals(t *testing.T) {
	m := newMachine(t)
	if exec.Command("env", "--block-signal=HUP", "true").Run() != nil {
		t.Skip("it takes the env of GNU coreutils 8.31 or later")
	}
	for _, flags := range []string{
		"", "--ignore-signal=HUP", "--ignore-signal=CHLD,URG,TTOU,SEGV,PROF,RTMIN", "--ignore-signal",
		"--block-signal=TERM,INT,CHLD,USR1,RTMIN", "--block-signal", "--block-signal --ignore-signal",
	} {
		p := m.sameAsAlone(`exec env `+flags+` "$@"`, "grep", "^Sig[BI]", "/proc/self/status")
		p.said(0, "warning")
	}
}

func TestASignalThatWasBlockedAndIgnoredStillComesOnce(t *testing.T) {
	if exec.Command("env", "--block-signal=HUP", "true").Run() != nil {
		t.Skip("it takes the env of GNU coreutils 8.31 or later")
	}
	c := newCounter(newMachine(t).runFake(fast, "count", "").through(`exec env --block-signal=USR1 --ignore-signal=HUP "$@"`).start())
	for _, target := range []int{-c.supervisor, c.supervisor} {
		for _, sig := range []syscall.Signal{syscall.SIGUSR1, syscall.SIGHUP} {
			c.send(sig, target)
			c.gets(sig)
		}
		c.getsNoMore(fmt.Sprint("to ", target))
	}
}

func TestGosVariablesAreTheJobsAlone(t *testing.T) {
	m := newMachine(t)
	for _, variables := range []string{"GOMEMLIMIT=4G", "GOMEMLIMIT=1KiB GOGC=1 GOMAXPROCS=99 GODEBUG=gctrace=1,inittrace=1 GOTRACEBACK=crash"} {
		p := m.sameAsAlone(variables+` exec "$@"`, "env")
		logtest.Equal(t, "stderr", p.stderr.String(), "")
	}
	logtest.Equal(t, "runs", len(m.log().Runs), 2)
}

func TestTheJobInheritsLimits(t *testing.T) {
	if info, _ := debug.ReadBuildInfo(); slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		t.Skip("the race detector needs terabytes of address space")
	}
	m := newMachine(t)
	for limits, isRecorded := range map[string]bool{
		"ulimit -Sn 100": true, "ulimit -Sv 200000": true, "ulimit -Sd 40000": true,
		"ulimit -v 2000000; ulimit -Ss 1000000": true, "ulimit -v 200000": false,
	} {
		runs := len(m.log().Runs)
		p := m.sameAsAlone(limits+`; exec "$@"`, "cat", "/proc/self/limits")
		logtest.Equal(t, limits+": recorded, and warned", []bool{len(m.log().Runs) > runs, p.stderr.String() != ""}, []bool{isRecorded, !isRecorded})
	}
	p := m.command("run --strict -- true").through(`ulimit -v 200000; exec "$@"`).start()
	p.exits(125)
	p.said(1, "ulimit -v")
}

func TestAStreamThatWasClosedStaysClosed(t *testing.T) {
	newMachine(t).sameAsAlone(`exec "$@" <&- 2>&-`, "sh", "-c", `for fd in 0 1 2; do [ -e /proc/$$/fd/$fd ]; echo $?; done`)
}

func TestTheOtherEndSeesTheJobCloseAPipe(t *testing.T) {
	for _, command := range []string{"run", "run --strict", "wait --free 1g"} {
		t.Run(command, func(t *testing.T) {
			m := newMachine(t)
			p := m.command(command, "--", "sh", "-c", "exec <&- >&- 4>&-; "+job)
			var reads, writes [3]*os.File
			for i := range reads {
				var err error
				reads[i], writes[i], err = os.Pipe()
				must(t, err)
				defer reads[i].Close()
				defer writes[i].Close()
			}
			p.Stdin, p.Stdout, p.ExtraFiles = reads[0], writes[1], []*os.File{nil, writes[2]}
			p.start()
			for _, ours := range []*os.File{reads[0], writes[1], writes[2]} {
				must(t, ours.Close())
			}
			for _, output := range reads[1:] {
				must(t, output.SetDeadline(time.Now().Add(time.Minute)))
				_, err := io.ReadAll(output)
				must(t, err)
			}
			m.until("a broken pipe", func() bool {
				_, err := writes[0].WriteString("input")
				return err != nil
			})
			m.touch("end")
			p.exits(7)
		})
	}
}

func TestOurMessagesDoNotStopAJobInTheBackground(t *testing.T) {
	m := newMachine(t)
	p := m.run()
	bash, err := exec.LookPath("bash")
	must(t, err)
	p.Path, p.Args = bash, append([]string{"bash", "-m", "-c", `stty tostop; "$@" & wait $!; echo "ended $?"`, "bash"}, p.Args...)
	p.onTerminal()
	p.prints("recording GPUs", 1) // from the helper
	helper, _ := host.Find(p.helper())
	helper.Signal(syscall.SIGKILL)
	p.prints("recording failed", 1) // from the supervisor
	m.touch("end")
	p.prints("ended 7", 1)
}
