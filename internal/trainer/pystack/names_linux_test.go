package pystack

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/gpuboard/gpuboard/internal/testutil/logtest"
)

// Each thread sleeps in C for good once it has been counted, so its stack stands still.
const threadsScript = `
import fcntl, functools, operator, os, threading, time

def nested(depth: int, work) -> None:
    return nested(depth - 1, work) if depth else work()

def rest():
    return map(operator.methodcaller("__call__"), [functools.partial(os.write, 1, b"\n"), functools.partial(time.sleep, 600)])

def heartbeat() -> None:
    list(rest())

def producer() -> None:
    heartbeat()
    threading.Event().set()

def locker() -> None:
    list(rest())
    fcntl.flock(0, 0)

for work in producer, locker:
    threading.Thread(target=work).start()
nested(30, heartbeat)
`

// startThreads returns the PID of a Python that runs threadsScript, and a Reader that has read it.
func startThreads(t testing.TB) (int, *Reader) {
	script := filepath.Join(t.TempDir(), "threads.py")
	logtest.Must(t, os.WriteFile(script, []byte(threadsScript), 0o666))
	python := exec.CommandContext(t.Context(), "python3", script)
	out, err := python.StdoutPipe()
	logtest.Must(t, err)
	logtest.Must(t, python.Start())
	t.Cleanup(func() { _ = python.Wait() })
	lines := bufio.NewScanner(out)
	for range 3 {
		lines.Scan()
	}
	r := new(Reader)
	if reply := r.Read(Request{Identify: []int{python.Process.Pid}}); len(reply.Notes) > 0 {
		t.Skip(reply.Notes[0])
	}
	return python.Process.Pid, r
}

func TestAThreadsCodeShowsThatItLocksOrNotifies(t *testing.T) {
	pid, r := startThreads(t)
	var got []string
	for _, s := range r.Read(Request{Read: []int{pid}, Threads: []int{pid}, Whole: []int{pid}}).Stacks {
		for _, thread := range s.Threads {
			got = append(got, fmt.Sprint(thread.Place.Function, " ", thread.Locks, thread.Notifies))
		}
	}
	logtest.Equal(t, "locks and notifies", got, []string{"heartbeat false false", "heartbeat false true", "locker true false"})
}

func BenchmarkRead(b *testing.B) {
	pid, r := startThreads(b)
	b.ReportAllocs()
	for b.Loop() {
		r.Read(Request{Read: []int{pid}})
	}
}
