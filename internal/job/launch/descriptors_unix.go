//go:build unix

package launch

import (
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// descriptors are those above stderr that gpuboard inherited. They are the command's
// alone, as stdin and stdout are: whoever holds the other end of a pipe, or waits for
// a lock, learns only from the last close that the command is done with it.
type descriptors []int

// findInherited relies on Go, which opens nothing without close-on-exec.
func findInherited() (found descriptors) {
	entries, err := os.ReadDir("/proc/self/fd")
	if err != nil {
		entries, _ = os.ReadDir("/dev/fd") // without a list they stay open, in every child
	}
	for _, e := range entries {
		fd, _ := strconv.Atoi(e.Name())
		if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); fd > unix.Stderr && err == nil && flags&unix.FD_CLOEXEC == 0 {
			found = append(found, fd)
		}
	}
	return found
}

func (d descriptors) setCloseOnExec(on bool) {
	flags := 0
	if on {
		flags = unix.FD_CLOEXEC
	}
	for _, fd := range d {
		_, _ = unix.FcntlInt(uintptr(fd), unix.F_SETFD, flags) // it cannot fail for an open one
	}
}

// release closes them, and lets go of stdin and stdout. Those that are regular files
// have no other end, and stay, so that the job's output can be read after its death.
func (d descriptors) release() {
	for _, fd := range d {
		_ = unix.Close(fd)
	}
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return
	}
	defer null.Close()
	for fd, stream := range []*os.File{os.Stdin, os.Stdout} {
		if info, err := stream.Stat(); err == nil && !info.Mode().IsRegular() {
			_ = unix.Dup2(int(null.Fd()), fd) // at worst it stays open
		}
	}
}
