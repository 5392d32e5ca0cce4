//go:build linux && cgo

package main

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/gpuboard/gpuboard/internal/host"
	"github.com/gpuboard/gpuboard/internal/testutil/logtest"
	"github.com/gpuboard/gpuboard/internal/testutil/standin"
	"github.com/gpuboard/gpuboard/internal/testutil/testbed"
)

// These tests run the built binary on the stand-in drivers. They wait for what
// they expect to see, never for a length of time.

var (
	kit    standin.Kit
	binary string
	must   = logtest.Must
)

func TestMain(m *testing.M) {
	if os.Getenv("GPUBOARD_TEST_JOB") != "" {
		fakeJob(os.Args[1:])
		return
	}
	// Under nohup, or after a script's "&", these are ignored. Children would inherit
	// that, and never get a test's signal. One that is caught is the default in them.
	for _, sig := range []os.Signal{syscall.SIGHUP, syscall.SIGINT} {
		if signal.Ignored(sig) {
			signal.Notify(make(chan os.Signal, 1), sig)
		}
	}
	var remove func()
	kit, binary, remove = testbed.Build()
	defer remove()
	m.Run()
}

// A machine is a directory to work in, with a stand-in driver of its own.
type machine struct {
	testbed.Machine
	env []string
}

func newMachine(t *testing.T, script ...string) *machine {
	m := &machine{Machine: testbed.New(t, script...)}
	m.env = environment(m.Script, m.Dir)
	return m
}

// environment has nothing of the developer's but PATH, so no GPU or launcher settings.
func environment(script standin.Script, dir string) []string {
	return append(kit.Env(script), "GPUBOARD_STATE_DIR="+filepath.Join(dir, "state"), "GORACE=atexit_sleep_ms=0 halt_on_error=1", "TZ=UTC")
}

func (m *machine) set(lines ...string) { must(m, m.Script.Add(lines...)) }

func (m *machine) log() *logtest.Log { return logtest.Read(m.Path("logs")) }

func (m *machine) until(what string, done func() bool) {
	m.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(15 * time.Millisecond) {
		if time.Now().After(deadline) {
			m.Fatalf("still waiting for %s; events so far: %v", what, m.log().Events)
		}
	}
}

// more waits for further points of a tag.
func (m *machine) more(tag string, n int) {
	m.Helper()
	n += len(m.log().Values[tag])
	m.until("points of "+tag, func() bool { return len(m.log().Values[tag]) >= n })
}

func (m *machine) shape(tag, want string) {
	m.Helper()
	m.until(fmt.Sprintf("the shape %s of %s", want, tag), func() bool { return m.log().Shape(tag) == want })
}

func (m *machine) kinds(want string) {
	m.Helper()
	m.until("the events "+want, func() bool { return m.log().Kinds() == want })
}

type buffer struct {
	mu sync.Mutex
	b  bytes.Buffer
}

func (b *buffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.b.Write(p)
}

func (b *buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.b.String()
}

type process struct {
	*exec.Cmd
	m              *machine
	stdout, stderr buffer
}

// command prepares gpuboard with the words of line, and then further arguments.
func (m *machine) command(line string, args ...string) *process {
	p := &process{Cmd: exec.Command(binary, append(strings.Fields(line), args...)...), m: m}
	p.Dir, p.Env, p.Stdout, p.Stderr = m.Dir, slices.Clone(m.env), &p.stdout, &p.stderr
	p.SysProcAttr, p.WaitDelay = &syscall.SysProcAttr{Setsid: true}, 200*time.Millisecond
	return p
}

func (p *process) start() *process {
	p.m.Start(p.Cmd)
	return p
}

const fast = " --logdir logs --name node --interval 20ms --detail-every 3 "

func (m *machine) record(flags string) *process { return m.command("record" + fast + flags).start() }

// job is a command that runs until the file "end" exists, and then exits with 7.
const job = `echo $$ > pid; while [ ! -e end ]; do sleep 0.02; done; exit 7`

func (m *machine) run() *process {
	return m.command("run"+fast, "--", "sh", "-c", job)
}

// mkdir makes a directory as a trainer would, with a file in it. Under "run", an empty logdir is left alone.
func (m *machine) mkdir(name string) {
	must(m, os.MkdirAll(m.Path(name), 0o777))
	m.touch(filepath.Join(name, "config.yaml"))
}

func (m *machine) touch(name string) { must(m, os.WriteFile(m.Path(name), nil, 0o666)) }

func (p *process) signal(sig os.Signal) { must(p.m, p.Process.Signal(sig)) }

func (p *process) exits(want int) {
	p.m.Helper()
	defer time.AfterFunc(time.Minute, func() { _ = p.Process.Kill() }).Stop()
	_ = p.Wait()
	if got := p.ProcessState.ExitCode(); got != want {
		p.m.Fatalf("%v, want status %d; stderr:\n%s", p.ProcessState, want, &p.stderr)
	}
}

func (p *process) stop() {
	p.m.Helper()
	p.signal(syscall.SIGTERM)
	p.exits(0)
}

func (p *process) says(text string) {
	p.m.Helper()
	p.m.until(fmt.Sprintf("%q on stderr", text), func() bool { return strings.Contains(p.stderr.String(), text) })
}

// said checks how often each text was printed.
func (p *process) said(times int, texts ...string) {
	p.m.Helper()
	for _, text := range texts {
		if got := strings.Count(p.stderr.String(), text); got != times {
			p.m.Errorf("%q was printed %d times, want %d:\n%s", text, got, times, &p.stderr)
		}
	}
}

func (m *machine) wantShapes(shapes map[string]string) {
	m.Helper()
	l := m.log()
	for tag, want := range shapes {
		if got := l.Shape(tag); got != want {
			m.Errorf("%s has the shape %q, want %q", tag, got, want)
		}
	}
	if len(l.Damage) > 0 {
		m.Errorf("damaged files: %v", l.Damage)
	}
}

// wantEverySample checks that no step is lost or repeated. While the driver is
// slow, a sample has only the host's metrics. On a busy machine the first may have neither.
func (m *machine) wantEverySample() {
	m.Helper()
	l := m.log()
	load := l.Steps["GPU_0/load"]
	steps := slices.Compact(slices.Sorted(slices.Values(slices.Concat([]int64{0}, load, l.Steps["host/memory_percent"]))))
	if int(steps[len(steps)-1]) != len(steps)-1 || len(slices.Compact(slices.Clone(load))) != len(load) {
		m.Errorf("the steps are %v, and those of the load %v", steps, load)
	}
}

func (m *machine) wantLast(values map[string]float64) {
	m.Helper()
	l := m.log()
	for tag, want := range values {
		if got := l.Last(tag); float32(got) != float32(want) {
			m.Errorf("%s ends with %v, want %v (-1 is no tag)", tag, got, want)
		}
	}
}

func uuid(gpu int) string { return fmt.Sprintf("GPU-a%07x-1111-2222-3333-444444444444", gpu) }

// helper waits for the process that records under "run", and returns its PID.
func (p *process) helper() (pid int) {
	p.m.Helper()
	p.m.until("the helper", func() bool {
		for _, child := range new(host.Tree).Processes([]host.Root{{PID: p.Process.Pid}}) {
			if name, _ := os.ReadFile(fmt.Sprintf("/proc/%d/comm", child.PID)); string(name) == "gpuboard-helper\n" {
				pid = child.PID
				return true
			}
		}
		return false
	})
	return pid
}
