package pystack

import (
	"fmt"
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
	p := startPython(t, threadsScript)
	p.out.Scan()
	p.out.Scan()
	return p.pid, &p.Reader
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
