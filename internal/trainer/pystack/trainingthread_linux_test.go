package pystack

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/gpuboard/gpuboard/internal/frame"
	"github.com/gpuboard/gpuboard/internal/testutil/logtest"
)

// The main thread waits in the way that the argument names. The mover takes a step for each
// byte of input, and stands in C between them. Its second step ends the wait.
const moverScript = `
import functools, operator, os, sys, threading
from concurrent.futures import Future, ThreadPoolExecutor

def pause():
    return map(operator.methodcaller("__call__"), [functools.partial(os.write, 1, b"\n"), functools.partial(os.read, 0, 1)])

done = Future()

def mover() -> None:
    list(pause())
    list(pause())
    done.set_result(None)
    os.read(0, 1)

def joins() -> None:
    threading.Thread(target=mover).start()
    awaited = threading.Thread(target=done.result)
    awaited.start()
    awaited.join()

def awaits_its_pool() -> None:
    ThreadPoolExecutor().submit(mover)
    done.result()

def awaits_a_future() -> None:
    threading.Thread(target=mover).start()
    done.result()

def goes_on() -> None:
    list(pause())

globals()[sys.argv[1]]()
goes_on()
`

func TestMovementPicksAThreadOnlyWhileItMayBeAwaited(t *testing.T) {
	for wait, want := range map[string]string{"joins": "mover", "awaits_its_pool": "mover", "awaits_a_future": "awaits_a_future"} {
		t.Run(wait, func(t *testing.T) {
			p := startPython(t, moverScript, wait)
			place := func() (place frame.Place) {
				for _, s := range p.Read(Request{Read: []int{p.pid}}).Stacks {
					place = s.Place
				}
				return place
			}
			step := func() string {
				_, err := io.WriteString(p.in, "\n")
				logtest.Must(t, err)
				p.out.Scan()
				for range surveyEvery {
					place()
				}
				return place().Function
			}
			for deadline := time.Now().Add(time.Minute); place().Wait != frame.ForThread; time.Sleep(time.Millisecond) {
				if time.Now().After(deadline) {
					t.Fatal("the main thread does not wait")
				}
			}
			logtest.Equal(t, "during the wait", step(), want)
			logtest.Equal(t, "after it", step(), "goes_on")
		})
	}
}

// A python is a running script, with a Reader that has identified it.
type python struct {
	Reader
	pid int
	in  io.Writer
	out *bufio.Scanner
}

// startPython returns once the script has printed a line.
func startPython(t testing.TB, source string, args ...string) *python {
	script := filepath.Join(t.TempDir(), "script.py")
	logtest.Must(t, os.WriteFile(script, []byte(source), 0o666))
	cmd := exec.CommandContext(t.Context(), "python3", append([]string{script}, args...)...)
	in, err := cmd.StdinPipe()
	logtest.Must(t, err)
	out, err := cmd.StdoutPipe()
	logtest.Must(t, err)
	logtest.Must(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() })
	p := &python{pid: cmd.Process.Pid, in: in, out: bufio.NewScanner(out)}
	p.out.Scan()
	if reply := p.Read(Request{Identify: []int{p.pid}}); len(reply.Notes) > 0 {
		t.Skip(reply.Notes[0])
	}
	return p
}
