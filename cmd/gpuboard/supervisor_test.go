//go:build linux && cgo

package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/gpuboard/gpuboard/internal/host"
	"github.com/gpuboard/gpuboard/internal/testutil/logtest"
)

// pid waits for a file that holds a PID.
func (m *machine) pid(name string) (pid int) {
	m.Helper()
	m.until("the PID in "+name, func() bool {
		pid, _ = strconv.Atoi(strings.TrimSpace(m.File(name)))
		return pid != 0
	})
	return pid
}

// through makes a shell script start gpuboard, which it has as "$@".
func (p *process) through(script string) *process {
	p.Path, p.Args = "/bin/sh", append([]string{"sh", "-c", script, "sh"}, p.Args...)
	return p
}

// contained runs a script, and then gpuboard as PID 1, in namespaces of their own.
func (p *process) contained(script string) *process {
	const unshare = "unshare --user --map-root-user --pid --fork --mount-proc "
	if out, err := exec.Command("sh", "-c", unshare+"true").CombinedOutput(); err != nil {
		p.m.Skipf("cannot make user and PID namespaces: %v: %s", err, out)
	}
	return p.through(script + "\n" + `exec "$@"`).through("exec " + unshare + `"$@"`)
}

func TestOrphansAreReapedAsPID1(t *testing.T) {
	for _, command := range []string{"run" + fast, "wait --free 1g"} {
		t.Run(command[:3], func(t *testing.T) {
			// A zombie would keep its entry in /proc for ever.
			p := newMachine(t).command(command, "--", "sh", "-c", `echo parent $PPID
				for i in 1 2 3 4 5 6 7 8; do (true & echo $! >> orphans); done
				for pid in $(cat orphans); do while [ -e /proc/$pid ]; do sleep 0.02; done; done; exit 7`)
			p.contained("").start().exits(7)
			logtest.Equal(t, "output", p.stdout.String(), "parent 1\n")
		})
	}
}

func TestAWorkerThatForkedTwiceIsTheJobs(t *testing.T) {
	m := newMachine(t)
	m.mkdir("logs")
	m.mkdir("dev")
	// The shell leaves gpuboard a child that is not the job's.
	p := m.command("run"+fast, "--", "sh", "-c", `(sleep 1000 & echo $! > worker); `+job).
		through(`exec 9> dev/nvidia0; sleep 1000 & echo $! > stranger; exec "$@"`).start()
	m.set(fmt.Sprintf("0 processes %d:1024 %d:2048 %d:4096", m.pid("worker"), m.pid("stranger"), p.helper()))
	m.until("the job's memory", func() bool { return m.log().Last("GPU_0/job_memory_gib") > 0 })
	m.touch("end")
	p.exits(7)
	m.wantLast(map[string]float64{"GPU_0/job_memory_gib": 1})
}

func TestACrashInTheDriverLeavesTheJobAlone(t *testing.T) {
	m := newMachine(t, "* log calls")
	m.mkdir("runs/earlier") // or the samples would wait for the job to use runs
	p := m.command("run --name node --interval 20ms", "--", "sh", "-c", job).start()
	samples := func(run string) int {
		dirs, _ := filepath.Glob(m.Path("runs/*/gpu/" + run))
		if len(dirs) != 1 {
			return 0
		}
		return len(logtest.Read(dirs[0]).Values["GPU_0/load"])
	}
	m.until("samples", func() bool { return samples("node") > 10 })
	if maps, _ := os.ReadFile(fmt.Sprintf("/proc/%d/maps", p.Process.Pid)); len(maps) == 0 || strings.Contains(string(maps), "libnvidia") {
		t.Errorf("the supervisor has these mapped:\n%s", maps)
	}
	m.set("* crash 1")
	m.until("a second crash", func() bool { return strings.Count(m.File("calls"), "nvmlInit") > 1 })
	m.set("* crash 0")
	// The second recorder may have taken the name node.2 before it crashed.
	m.until("samples again", func() bool { return samples("node.2")+samples("node.3") > 1 })
	m.touch("end")
	p.exits(7)
	p.said(1, "warning", "recording failed (SIGSEGV")
	p.said(0, "goroutine")
	logdirs, _ := filepath.Glob(m.Path("runs/2*"))
	logtest.Equal(t, "logdirs", len(logdirs), 1)
}

func TestACrashBeforeTheStart(t *testing.T) {
	for command, status := range map[string]int{
		"run": 7, "run --gpus 0": 7, "run --strict": 125, "run --wait-free 1g": 125, "wait --free 1g": 125,
	} {
		t.Run(command, func(t *testing.T) {
			p := newMachine(t, "* crash 1").command(command, "--", "sh", "-c", "exit 7").start()
			p.exits(status)
			if p.says("SIGSEGV"); status != 7 {
				p.said(1, "SIGSEGV")
			}
		})
	}
}

func TestAWarningToABrokenStderrEndsNothing(t *testing.T) {
	m := newMachine(t, "* log calls", "* crash 1")
	r, w, err := os.Pipe()
	must(t, err)
	defer w.Close()
	must(t, r.Close())
	p := m.run()
	p.Stderr = w
	p.start()
	m.until("a second crash", func() bool { return strings.Count(m.File("calls"), "nvmlInit") > 1 })
	m.touch("end")
	p.exits(7)
}

// Root is exempt from "ulimit -u", so the job runs as a user who has no other process.
func TestTheJobUsesUpTheLimitOnProcesses(t *testing.T) {
	if _, err := exec.LookPath("prlimit"); err != nil || os.Getuid() != 0 {
		t.Skip("it takes root and prlimit")
	}
	m := newMachine(t)
	must(t, exec.Command("install", binary, m.Dir).Run()) // the user may not reach it where it is
	must(t, os.Chmod(filepath.Dir(m.Dir), 0o755))
	must(t, os.Chmod(m.Dir, 0o777))
	p := m.command("run"+fast, "--", "sh", "-c", `trap "exit 7" TERM; echo $$ > pid; read line`)
	p.Path = m.Path("gpuboard")
	keyboard, err := p.StdinPipe()
	must(t, err)
	defer keyboard.Close()
	user := uint32(1<<30 + os.Getpid())
	p.SysProcAttr.Credential = &syscall.Credential{Uid: user, Gid: user}
	if err := p.Start(); err != nil {
		t.Skipf("cannot change the user: %v", err)
	}
	defer p.Process.Kill() //nolint:errcheck // it has ended, unless the test fails
	m.pid("pid")
	helper, _ := host.Find(p.helper())
	limit := exec.Command("prlimit", "--nproc=1", "--pid", strconv.Itoa(p.Process.Pid))
	limit.SysProcAttr = &syscall.SysProcAttr{Credential: p.SysProcAttr.Credential}
	must(t, limit.Run())
	helper.Signal(syscall.SIGKILL)
	p.says("recording failed (killed by SIGKILL)")
	p.signal(syscall.SIGTERM)
	p.exits(7)
}

func TestEverySignalThatTiniPassesOn(t *testing.T) {
	m := newMachine(t)
	m.mkdir("logs")
	signals := []syscall.Signal{
		syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGPIPE, syscall.SIGALRM,
		syscall.SIGTERM, syscall.SIGSTKFLT, syscall.SIGCONT, syscall.SIGTSTP, syscall.SIGURG, syscall.SIGXCPU, syscall.SIGXFSZ,
		syscall.SIGVTALRM, syscall.SIGPROF, syscall.SIGWINCH, syscall.SIGIO, syscall.SIGPWR,
	}
	const realTimeMin, realTimeMax syscall.Signal = 34, 64
	for sig := realTimeMin; sig <= realTimeMax; sig++ {
		signals = append(signals, sig)
	}
	traps := ""
	for _, sig := range signals {
		traps += fmt.Sprintf("trap 'echo got %[1]d' %[1]d; ", sig)
	}
	// The session's group is orphaned, so SIGTSTP stops nothing.
	p := m.command("run"+fast, "--", "sh", "-c", traps+job).start()
	m.pid("pid")
	m.more("GPU_0/load", 1)
	helper, _ := host.Find(p.helper())
	for _, sig := range signals {
		helper.Signal(sig) // as a scheduler does that signals a whole cgroup
		p.signal(sig)
		if sig == syscall.SIGCONT { // which a SIGTSTP would cancel
			p.prints(fmt.Sprintf("got %d\n", sig), 1)
		}
	}
	p.prints("got", len(signals))
	m.more("GPU_0/load", 1)
	logtest.Equal(t, "the helper is alive", helper.Alive(), true)
	m.touch("end")
	p.exits(7)
	logtest.Equal(t, "signals that arrived", strings.Count(p.stdout.String(), "got"), len(signals))
}

func TestTheDriversBannerReachesNoStdout(t *testing.T) {
	for command, want := range map[string]string{
		"run -- echo job":                `job\n`,
		"run --wait-free 1g -- echo job": `job\n`,
		"wait --free 1g -- echo job":     `job\n`,
		"wait --free 1g":                 `GPU-[-a0-9]+\n`,
		"record --duration 0.1":          ``,
		"info --json":                    `(?s)\{.*\}\n`,
	} {
		t.Run(command, func(t *testing.T) {
			p := newMachine(t, "* banner This is a stub library").command(command).start()
			p.exits(0)
			if !regexp.MustCompile(`\A` + want + `\z`).MatchString(p.stdout.String()) {
				t.Errorf("stdout has %q", &p.stdout)
			}
		})
	}
}

func TestTheCommandHasOnlyItsOwnDescriptors(t *testing.T) {
	for _, command := range []string{"run", "run --strict", "wait --free 1g"} {
		t.Run(command, func(t *testing.T) {
			const list = "ls /proc/$$/fd; true"
			p := newMachine(t).command(command, "--", "sh", "-c", list).through(`exec 3< /dev/null; sh -c '` + list + `'; echo; exec "$@"`).start()
			p.exits(0)
			alone, wrapped, _ := strings.Cut(p.stdout.String(), "\n\n")
			logtest.Equal(t, "descriptors", wrapped, alone+"\n")
		})
	}
}

func TestTheOutcomeIsRecorded(t *testing.T) {
	// These stand in for the kernel's counters, in whichever version the machine has.
	const (
		mount = "mount -t tmpfs none /sys/fs/cgroup && mkdir /sys/fs/cgroup/memory; "
		count = "echo oom_kill %d | tee /sys/fs/cgroup/memory.events > /sys/fs/cgroup/memory/memory.oom_control; "
	)
	oom := fmt.Sprintf(count, 4)
	for name, tt := range map[string]struct {
		script string
		status int
		want   string
	}{
		"success":                {"true", 0, `{"exited":true}`},
		"failure":                {"exit 3", 3, `{"exited":true,"exit_code":3}`},
		"signal":                 {"kill -KILL $$", 137, `{"signal":"SIGKILL"}`},
		"out of memory":          {oom + "kill -KILL $$", 137, `{"signal":"SIGKILL","out_of_memory":true}`},
		"a worker's memory":      {oom + "exit 1", 1, `{"exited":true,"exit_code":1,"out_of_memory":true}`},
		"success despite a kill": {oom, 0, `{"exited":true}`},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMachine(t)
			p := m.command("run"+fast, "--", "sh", "-c", tt.script)
			if strings.HasPrefix(tt.script, oom) {
				p.contained(mount + fmt.Sprintf(count, 3))
			}
			p.start().exits(tt.status)
			cause := regexp.MustCompile(`,"failure":\{.*?\}`) // which has tests of its own
			logtest.Equal(t, "outcome", cause.ReplaceAllString(m.log().Texts["gpuboard/facts/outcome"], ""), `{"outcome":`+tt.want+`}`)
		})
	}
}

func TestADeletedWorkingDirectoryStopsOnlyAStrictRun(t *testing.T) {
	for command, status := range map[string]int{
		"run -- false": 1, "run --logdir logs -- true": 0, "run --strict -- true": 125, "record --duration 0.1": 2,
	} {
		t.Run(command, func(t *testing.T) {
			p := newMachine(t).command(command).through(`mkdir gone; cd gone; rmdir ../gone; exec "$@"`).start()
			p.exits(status)
			p.said(1, "the working directory")
		})
	}
}
