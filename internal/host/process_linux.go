package host

import (
	"errors"
	"os/user"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gpuboard/gpuboard/internal/procstat"
)

func procPath(pid int, file string) string { return "/proc/" + strconv.Itoa(pid) + "/" + file }

func (f *files) stat(pid int) (procstat.Stat, bool) {
	return procstat.Parse(f.text(procPath(pid, "stat")))
}

// Resident returns the resident memory of a process, or 0 once it has ended.
func Resident(pid int) (gib float64) { return procstat.Read(pid).ResidentBytes() / (1 << 30) }

// Find returns the running process with the given PID.
func Find(pid int) (Process, bool) {
	s, ok := new(files).stat(pid)
	return Process{pid, uint64(s.Started)}, ok && !s.HasEnded()
}

// StartTime returns when the process was started, or zero if that is not known.
func (p Process) StartTime() time.Time {
	if p.Started == 0 {
		return time.Time{}
	}
	return time.Now().Add(-procstat.Since(procstat.Ticks(p.Started)))
}

// Runnable reports whether any thread of a process computes, or waits for a CPU.
func Runnable(pid int) bool {
	var f files
	return slices.ContainsFunc(f.numbered(procPath(pid, "task")), func(thread int) bool {
		s, _ := procstat.Parse(f.text(procPath(pid, "task/"+strconv.Itoa(thread)+"/stat")))
		return s.State == 'R'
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
	return username, s.Name
}

func parentOf(pid int) int { return procstat.Read(pid).Parent }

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
