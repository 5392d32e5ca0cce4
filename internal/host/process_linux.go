package host

import (
	"errors"
	"os"
	"os/user"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gpuboard/gpuboard/internal/procstat"
)

func procPath(pid int, file string) string { return "/proc/" + strconv.Itoa(pid) + "/" + file }

// A stat is the part of /proc/<pid>/stat that matters here.
type stat struct {
	name            string
	zombie, stopped bool
	runnable        bool
	parent, threads int
	started         uint64
	ownSeconds      float64 // of CPU time
	seconds         float64 // with the children that it has reaped, so that a worker's time outlasts the worker
	bytes           float64
}

func (f *files) stat(pid int) (stat, bool) { return parseStat(f.text(procPath(pid, "stat"))) }

func parseStat(text string) (stat, bool) {
	s, ok := procstat.Parse(text)
	return stat{
		name:       s.Name,
		zombie:     s.State == 'Z' && s.Threads == 1, // its other threads may run on
		stopped:    s.IsStopped(),
		runnable:   s.State == 'R',
		parent:     s.Parent,
		threads:    s.Threads,
		started:    uint64(s.Started),
		ownSeconds: s.CPU.Duration().Seconds(),
		seconds:    (s.CPU + s.ChildrenCPU).Duration().Seconds(),
		bytes:      float64(s.ResidentPages) * float64(os.Getpagesize()),
	}, ok
}

// Resident returns the resident memory of a process, or 0 once it has ended.
func Resident(pid int) (gib float64) {
	s, _ := new(files).stat(pid)
	return s.bytes / (1 << 30)
}

// Find returns the running process with the given PID.
func Find(pid int) (Process, bool) {
	s, ok := new(files).stat(pid)
	return Process{pid, s.started}, ok && !s.zombie
}

// StartTime returns when the process was started, or zero if that is not known.
func (p Process) StartTime() time.Time {
	var sinceBoot unix.Timespec
	if p.Started == 0 || unix.ClockGettime(unix.CLOCK_BOOTTIME, &sinceBoot) != nil {
		return time.Time{}
	}
	return time.Now().Add(procstat.Ticks(p.Started).Duration() - time.Duration(sinceBoot.Nano()))
}

// Stopped reports whether a signal or a debugger has stopped a process.
func Stopped(pid int) bool {
	s, _ := new(files).stat(pid)
	return s.stopped
}

// Runnable reports whether any thread of a process computes, or waits for a CPU.
func Runnable(pid int) bool {
	var f files
	return slices.ContainsFunc(f.numbered(procPath(pid, "task")), func(thread int) bool {
		s, _ := parseStat(f.text(procPath(pid, "task/"+strconv.Itoa(thread)+"/stat")))
		return s.runnable
	})
}

// Describe returns the user and the name behind a PID that the GPU driver gave,
// or empty strings. It gives no arguments, which may hold secrets.
func Describe(pid int) (username, name string) {
	var sys system
	s, ok := sys.stat(pid)
	if !ok || !sys.isDriversPID(pid) {
		return "", ""
	}
	username = word(sys.text(procPath(pid, "status")), "Uid:")
	if u, err := user.LookupId(username); err == nil {
		username = u.Username
	}
	return username, s.name
}

func parentOf(pid int) int {
	s, _ := new(files).stat(pid)
	return s.parent
}

// await sleeps until the process ends, on kernels that can tell; polling would
// cost more than sampling does.
func (p Process) await() {
	fd, err := unix.PidfdOpen(p.PID, 0)
	if err != nil {
		return
	}
	defer unix.Close(fd)
	for p.Alive() {
		if _, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, -1); !errors.Is(err, unix.EINTR) {
			return
		}
	}
}
