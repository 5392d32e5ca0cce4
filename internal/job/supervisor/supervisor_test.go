//go:build linux

package supervisor

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/gpuboard/gpuboard/internal/frame"
	"github.com/gpuboard/gpuboard/internal/host"
	"github.com/gpuboard/gpuboard/internal/testutil/logtest"
	"github.com/gpuboard/gpuboard/internal/testutil/testbed"
	"github.com/gpuboard/gpuboard/internal/trainer/pystack"
)

// This test binary also plays the supervisor and its helper. The tests of
// cmd/gpuboard cover what the command line can reach.
func TestMain(m *testing.M) {
	conn, args := Connect(os.Args[1:])
	switch {
	case conn != nil:
		helpers[args[0]](context.Background(), conn)
	case len(args) == 3 && args[0] == "supervise":
		clear(restartPauses)
		if args[1] == "busy" {
			closeLimit = busyFor / 2
		}
		warn := func(err error) { fmt.Println("warning:", err) }
		status, err := Run(Config{Command: []string{"sh", "-c", args[2]}, HelperArgs: args[1:2], Records: true, Warn: warn})
		check(err)
		os.Exit(status)
	default:
		m.Run()
	}
}

var helpers = map[string]func(context.Context, *Conn){
	"end":       func(ctx context.Context, c *Conn) { end(ctx, c, time.Hour) },
	"end early": func(ctx context.Context, c *Conn) { end(ctx, c, 0) },
	"stacks":    identify,
	"busy":      computeAtTheEnd,
	"crash":     crash,
	"crash in the driver": func(ctx context.Context, c *Conn) {
		job, err := c.Job(ctx)
		if check(err); job.Crash == "" {
			check(c.SetMemo(ctx, Memo{Name: "node"}))
			crash(ctx, c)
		}
		writeJSON("last", []any{job.Deaths, job.Memo.Name, job.Crash})
	},
}

func crash(context.Context, *Conn) {
	check(exec.Command("sh", "-c", "echo $PPID >> helpers").Run())
	panic("on purpose")
}

const busyFor = 600 * time.Millisecond

// computeAtTheEnd looks to the supervisor as a helper does on a machine that is short of CPU.
func computeAtTheEnd(ctx context.Context, c *Conn) {
	_, err := c.Wait(ctx)
	check(err)
	for began := time.Now(); time.Since(began) < busyFor; {
		runtime.KeepAlive(began)
	}
	writeJSON("done", true)
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func awaitFile(name string) {
	for _, err := os.Stat(name); err != nil; _, err = os.Stat(name) {
		time.Sleep(10 * time.Millisecond)
	}
}

func writeJSON(name string, v any) {
	data, err := json.Marshal(v)
	check(err)
	check(os.WriteFile(name, data, 0o666))
}

// end leaves an orphan, as an alert's command may, and then has the job ended.
func end(ctx context.Context, c *Conn, grace time.Duration) {
	check(exec.Command("sh", "-c", "sleep 1000 & echo $! > alert").Run())
	awaitFile("ready")
	check(c.End(ctx, grace))
	outcome, err := c.Wait(ctx)
	check(err)
	writeJSON("outcome", outcome)
}

func identify(ctx context.Context, c *Conn) {
	job, err := c.Job(ctx)
	check(err)
	reply, err := c.ReadStacks(ctx, pystack.Request{Identify: []int{job.Launcher, job.Root.PID}})
	check(err)
	writeJSON("reply", reply)
	writeJSON("done", nil)
}

// start runs a script under a supervisor, which a shell has left a child of its own.
func start(m testbed.Machine, helper, script string) *exec.Cmd {
	self, err := os.Executable()
	logtest.Must(m, err)
	cmd := exec.Command("sh", "-c", `sleep 1000 & echo $! > stranger; exec "$@" > output 2>&1`, "sh", self, "supervise", helper, script)
	cmd.Dir, cmd.SysProcAttr = m.Dir, &syscall.SysProcAttr{Setsid: true}
	cmd.Env = append(os.Environ(), "GORACE=atexit_sleep_ms=0") // or a helper that is done seems stuck
	m.Start(cmd)
	return cmd
}

func wantStatus(m testbed.Machine, cmd *exec.Cmd, want int) {
	m.Helper()
	defer time.AfterFunc(time.Minute, func() { _ = cmd.Process.Kill() }).Stop()
	if _ = cmd.Wait(); cmd.ProcessState.ExitCode() != want {
		m.Fatalf("%v, want status %d; output:\n%s", cmd.ProcessState, want, m.File("output"))
	}
}

func pidIn(m testbed.Machine, name string) int {
	m.Helper()
	pid, err := strconv.Atoi(strings.TrimSpace(m.File(name)))
	logtest.Must(m, err)
	return pid
}

func TestEndReachesTheJobAndNothingElse(t *testing.T) {
	const (
		worker = `(sleep 1000 & echo $! > worker); `
		idle   = `: > ready; while :; do sleep 0.02; done`
	)
	for name, tt := range map[string]struct {
		helper, script string
		status         int
		want           frame.Outcome
	}{
		"that dies of TERM":     {"end", worker + idle, 143, frame.Outcome{Signal: "SIGTERM"}},
		"that answers with 0":   {"end", worker + `trap "exit 0" TERM; ` + idle, 143, frame.Outcome{Exited: true}},
		"that answers with 5":   {"end", worker + `trap "exit 5" TERM; ` + idle, 5, frame.Outcome{Exited: true, ExitCode: 5}},
		"that ignores TERM":     {"end early", `trap "" TERM; ` + worker + idle, 137, frame.Outcome{Signal: "SIGKILL"}},
		"with a stopped worker": {"end", worker + `kill -STOP $(cat worker); ` + idle, 143, frame.Outcome{Signal: "SIGTERM"}},
	} {
		t.Run(name, func(t *testing.T) {
			m := testbed.New(t)
			wantStatus(m, start(m, tt.helper, tt.script), tt.status)
			var got frame.Outcome
			logtest.Must(t, json.Unmarshal([]byte(m.File("outcome")), &got))
			tt.want.EndedAsHung = true
			logtest.Equal(t, "outcome", got, tt.want)
			for file, want := range map[string]bool{"worker": false, "stranger": true, "alert": true} {
				_, alive := host.Find(pidIn(m, file))
				logtest.Equal(t, file+" is alive", alive, want)
			}
		})
	}
}

func TestAfterTheRestartsOneHelperKeepsAwayFromTheDriver(t *testing.T) {
	m := testbed.New(t)
	wantStatus(m, start(m, "crash in the driver", `until [ -s last ]; do sleep 0.02; done; exit 7`), 7)
	logtest.Equal(t, "what the last was told", m.File("last"), `[6,"node","the recorder failed 6 times (panic: on purpose), so the GPUs are left unread from then on"]`)
	if out := m.File("output"); strings.Count(out, "\n") != 1 || !strings.Contains(out, "recording failed (panic: on purpose)") {
		t.Errorf("the output is %q", out)
	}
}

func TestTheUserIsToldAtOnceWhenNoHelperIsLeft(t *testing.T) {
	m := testbed.New(t)
	wantStatus(m, start(m, "crash", `until grep -q "stopped for good (panic: on purpose)" output; do sleep 0.02; done; exit 7`), 7)
	logtest.Equal(t, "starts", strings.Count(m.File("helpers"), "\n"), 2+len(restartPauses))
}

func TestTheDeadlineDoesNotCutOffAHelperThatComputes(t *testing.T) {
	m := testbed.New(t)
	wantStatus(m, start(m, "busy", "exit 7"), 7)
	logtest.Equal(t, "done, and the output", m.File("done")+m.File("output"), "true")
}

func TestTheCommandsProcessesAreReadFirst(t *testing.T) {
	m := testbed.New(t)
	cmd := start(m, "stacks", `echo $$ > pid; until [ -e done ]; do sleep 0.02; done`)
	wantStatus(m, cmd, 0)
	var reply pystack.Reply
	logtest.Must(t, json.Unmarshal([]byte(m.File("reply")), &reply))
	if p := reply.Processes; len(p) != 1 || p[0].PID != pidIn(m, "pid") || p[0].Parent != cmd.Process.Pid {
		t.Errorf("the reply is %+v", reply)
	}
}
