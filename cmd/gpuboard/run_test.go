//go:build linux && cgo

package main

import (
	"bufio"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"
	"golang.org/x/term"

	"github.com/gpuboard/gpuboard/internal/testutil/logtest"
	"github.com/gpuboard/gpuboard/tfevents"
)

// fakeJob is this test binary in the role of the user's command.
func fakeJob(args []string) {
	map[string]func(){
		"train": func() { train(args[1]) }, "listen": listen, "monitor": monitorThroughAWrapper, "read": printOneReading,
		"count": func() { count(args[1] == "out of the group") },
	}[args[0]]()
}

func train(logdir string) {
	w, err := tfevents.Create(logdir)
	for step := int64(10); step <= 80 && err == nil; step += 10 {
		time.Sleep(60 * time.Millisecond)
		err = w.Write(tfevents.Event{Step: step, Scalars: []tfevents.Scalar{{Tag: "loss"}}})
		_ = w.AddScalar("val/acc", 0, step*100)
	}
	if err != nil {
		log.Fatal(err)
	}
}

func listen() {
	signals := make(chan os.Signal, 16)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGUSR1, syscall.SIGUSR2)
	fmt.Println("ready, terminal", term.IsTerminal(0) && term.IsTerminal(1) && term.IsTerminal(2))
	go func() {
		for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
			fmt.Println("read", lines.Text())
		}
	}()
	for sig := range signals {
		fmt.Printf("got %d\n", sig)
		if sig == syscall.SIGTERM {
			os.Exit(3)
		}
	}
}

func (m *machine) runFake(flags string, args ...string) *process {
	self, err := os.Executable()
	must(m, err)
	return m.command("run "+flags, append([]string{"--", "env", "GPUBOARD_TEST_JOB=1", self}, args...)...)
}

func (p *process) prints(text string, times int) {
	p.m.Helper()
	p.m.until(fmt.Sprintf("%q on stdout", text), func() bool { return strings.Count(p.stdout.String(), text) >= times })
}

// onTerminal starts the process on a terminal, and returns its keyboard.
func (p *process) onTerminal() io.Writer {
	keyboard, tty, err := pty.Open()
	must(p.m, err)
	defer tty.Close()
	must(p.m, pty.Setsize(keyboard, &pty.Winsize{Rows: 24, Cols: 100}))
	p.m.Cleanup(func() { keyboard.Close() })
	p.Stdin, p.Stdout, p.Stderr, p.SysProcAttr.Setctty = tty, tty, tty, true
	p.start()
	go func() { _, _ = io.Copy(&p.stdout, keyboard) }()
	return keyboard
}

func TestSignalsArePassedOn(t *testing.T) {
	m := newMachine(t)
	p := m.runFake(fast, "listen").start()
	p.prints("ready", 1)
	for _, sig := range []syscall.Signal{syscall.SIGINT, syscall.SIGHUP, syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGTERM} {
		p.signal(sig)
		p.prints(fmt.Sprintf("got %d\n", sig), 1)
	}
	p.exits(3)
	if got := strings.Count(p.stdout.String(), "got"); got != 5 || m.log().Texts["gpuboard/facts/end"] == "" {
		t.Errorf("%d signals arrived; texts: %v", got, m.log().Texts)
	}
}

func TestTheTerminalIsTheCommands(t *testing.T) {
	m := newMachine(t)
	p := m.runFake(fast, "listen")
	keyboard := p.onTerminal()
	p.prints("ready, terminal true", 1)
	fmt.Fprint(keyboard, "step\n")
	p.prints("read step", 1)

	// With gpuboard stopped, a second Ctrl-C could not merge with the first.
	p.signal(syscall.SIGSTOP)
	fmt.Fprint(keyboard, "\x03")
	p.prints("got 2", 1)
	p.signal(syscall.SIGCONT)
	for i := range 2 {
		p.signal(syscall.SIGUSR1)
		p.prints("got 10", i+1)
	}
	if got := strings.Count(p.stdout.String(), "got 2"); got != 1 {
		t.Fatalf("one Ctrl-C arrived %d times", got)
	}
	p.signal(syscall.SIGINT) // from no terminal, though gpuboard is in the foreground of one
	p.prints("got 2", 2)
	p.signal(syscall.SIGTERM)
	p.exits(3)
	p.prints("█", 1)
}

func TestCtrlCEndsTheScriptToo(t *testing.T) {
	for _, command := range []string{"run" + fast, "wait --free 1g"} {
		t.Run(command[:3], func(t *testing.T) {
			p := newMachine(t).command(command, "--", "sh", "-c", "echo ready; exec sleep 1000")
			bash, err := exec.LookPath("bash")
			must(t, err)
			p.Path, p.Args = bash, append([]string{"bash", "-c", `"$@"; exit 5`, "bash"}, p.Args...)
			keyboard := p.onTerminal()
			p.prints("ready", 1)
			fmt.Fprint(keyboard, "\x03")
			p.exits(-1)
		})
	}
}

func TestCtrlZ(t *testing.T) {
	m := newMachine(t)
	p := m.runFake(fast, "listen")
	bash, err := exec.LookPath("bash")
	must(t, err)
	p.Path, p.Args = bash, append([]string{"bash", "-m", "-c", `"$@"; echo "stopped $?"; fg; echo "ended $?"`, "bash"}, p.Args...)
	keyboard := p.onTerminal()
	p.prints("ready", 1)
	fmt.Fprint(keyboard, "\x1a")
	p.prints("stopped 148", 1)
	fmt.Fprint(keyboard, "again\n")
	p.prints("read again", 1)
	fmt.Fprint(keyboard, "\x1c") // the fake job does not handle SIGQUIT
	p.prints("ended 2", 1)
}

func TestAJobThatStopsItselfGivesTheShellItsPrompt(t *testing.T) {
	for name, resume := range map[string]string{"fg": "fg", "a signal to the job alone": "kill -CONT $(cat pid); read never"} {
		t.Run(name, func(t *testing.T) {
			p := newMachine(t).command("run"+fast, "--", "sh", "-c", `echo $$ > pid; kill -STOP $$; exit 7`)
			bash, err := exec.LookPath("bash")
			must(t, err)
			p.Path, p.Args = bash, append([]string{"bash", "-m", "-c", `"$@"; echo "stopped $?"; ` + resume, "bash"}, p.Args...)
			p.onTerminal()
			p.prints("stopped 147", 1)
			p.prints("Failed with status 7", 1)
		})
	}
}

func TestTheDefaultLogdirIsLeftToTheJobToo(t *testing.T) {
	m := newMachine(t)
	p := m.command("run --name node --interval 20ms", "--", "sh", "-ec", `until [ -e make ]; do sleep 0.02; done; mkdir runs runs/exp1; `+job).start()
	m.spooled(5)
	m.touch("make")
	m.until("the recording", func() bool { runs, _ := filepath.Glob(m.Path("runs/*/gpu/node")); return len(runs) == 1 })
	m.touch("end")
	p.exits(7)
	logtest.Equal(t, "spools", len(m.spools()), 0)
}

func TestLaunchesOfOneSecondDoNotMix(t *testing.T) {
	m := newMachine(t)
	var all []*process
	for range 4 {
		all = append(all, m.command("run --name node -- true").start())
	}
	for _, p := range all {
		p.exits(0)
	}
	runs, _ := filepath.Glob(m.Path("runs/*/gpu/node"))
	logtest.Equal(t, "logdirs", len(runs), len(all))
	for _, run := range runs {
		hint := "tensorboard --logdir runs/" + filepath.Base(filepath.Dir(filepath.Dir(run))) + "\n"
		if !slices.ContainsFunc(all, func(p *process) bool { return strings.Contains(p.stderr.String(), hint) }) {
			t.Errorf("no launch said %q", hint)
		}
	}
}

func TestPointsLandOnTheTrainersSteps(t *testing.T) {
	for flags, dir := range map[string]string{fast: "logs", "--interval 20ms": "lightning_logs/version_0", fast + "--follow elsewhere": "elsewhere/a"} {
		t.Run(dir, func(t *testing.T) {
			m := newMachine(t)
			p := m.runFake(flags, "train", dir).start()
			p.exits(0)
			l := logtest.Read(m.Dir)
			steps := l.Steps["by_step/load_mean"]
			if len(steps) == 0 || l.Last("by_step/load_mean") != 97 || slices.ContainsFunc(steps, func(s int64) bool { return !slices.Contains(l.Steps["loss"], s) }) {
				t.Errorf("points at %v, and the loss at %v", steps, l.Steps["loss"])
			}
			p.said(1, `taking the steps of "loss" in `+dir, "%22tag%22:%22loss%22")
		})
	}
}

func (m *machine) rank(number int, env ...string) *process {
	p := m.command("run"+fast, "--", "sh", "-c", `exec 9> dev/nvidia0; echo "$RANK processes $$:1024" >> $STANDIN; while [ ! -e end$RANK ]; do sleep 0.02; done`)
	m.mkdir("dev")
	m.mkdir("logs")
	p.Env = slices.Concat(p.Env, []string{"TORCHELASTIC_RUN_ID=none", "MASTER_PORT=29500", "WORLD_SIZE=2", "LOCAL_WORLD_SIZE=2", "RANK=" + strconv.Itoa(number)}, env)
	return p.start()
}

func (m *machine) runs(want ...string) {
	m.Helper()
	m.until(fmt.Sprint("the runs ", want), func() bool { return slices.Equal(m.log().Runs, want) })
}

func TestRanksElectOneRecorder(t *testing.T) {
	m := newMachine(t)
	ranks := []*process{m.rank(0), m.rank(1)}
	m.more("GPU_0/job_memory_gib", 2)
	m.more("GPU_1/job_memory_gib", 2) // the recorder covers the other rank too
	m.runs("gpu/node")
	if text := m.log().Texts["gpuboard/devices"]; !strings.Contains(text, "every rank of the launch") {
		t.Errorf("the devices do not say what the job is: %s", text)
	}
	m.until("a recorder", func() bool { return ranks[0].stderr.String()+ranks[1].stderr.String() != "" })
	leader := slices.IndexFunc(ranks, func(p *process) bool { return p.stderr.String() != "" })
	m.touch(fmt.Sprint("end", leader))
	ranks[leader].exits(0)
	m.runs("gpu/node", "gpu/node.2")
}

func TestRanksThatDoNotShareARecorder(t *testing.T) {
	t.Run("bound to their own GPUs", func(t *testing.T) {
		m := newMachine(t)
		m.rank(0, "CUDA_VISIBLE_DEVICES=0")
		m.rank(1, "CUDA_VISIBLE_DEVICES=1")
		// A rank that is very late finds the other under the plain name.
		names := regexp.MustCompile(`^gpu/node(-rank0 gpu/node-rank1| gpu/node-rank[01])$`)
		m.until("two runs", func() bool { return names.MatchString(strings.Join(m.log().Runs, " ")) })
	})
	t.Run("of two launches", func(t *testing.T) {
		m := newMachine(t)
		m.rank(0)
		m.rank(1, "MASTER_PORT=29501")
		m.runs("gpu/node", "gpu/node.2")
	})
	t.Run("with inherited variables", func(t *testing.T) {
		m := newMachine(t)
		m.rank(0)
		m.rank(0)
		m.runs("gpu/node", "gpu/node.2")
	})
	t.Run("alone on its host", func(t *testing.T) {
		m := newMachine(t)
		m.rank(0, "LOCAL_WORLD_SIZE=1")
		m.runs("gpu/node")
		if _, err := os.Stat(m.Path("state")); err == nil {
			t.Error("it held an election, which waits for the driver")
		}
	})
}
