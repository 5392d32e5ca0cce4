package activity

import (
	"errors"
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/gpuboard/gpuboard/internal/procstat"
)

// waitOf tells what a sleeping thread waits for, given the kernel's function that it is in.
func (p *proc) waitOf(process, dir, in string, s procstat.Stat) state {
	isIn := func(names ...string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return strings.Contains(in, name) })
	}
	switch {
	case isIn("futex", "nanosleep", "do_wait"):
		return asleep
	case isIn("request_wait_answer", "fuse_get_req", "rpc_wait", "nfs_wait", "ptlrpc", "cl_sync_io_wait", "p9_client"):
		return onDisk
	case isIn("pipe_write", "sock_alloc_send", "unix_stream_read", "unix_stream_data_wait"):
		return onPipe
	}
	input := link(process + "fd/0")
	hasKeyboard := isTerminal(input) && s.InForeground
	if hasKeyboard && isIn("select", "poll") && isRaw(input) {
		return onPerson // a line editor
	}
	if file, known := p.fileBeingRead(process, dir); known {
		if isTerminal(file) || file != "" && file == p.input {
			return onPerson
		}
		return asleep
	}
	readsKeyboard := hasKeyboard && isIn("n_tty_read", "wait_woken")
	if readsKeyboard || input == p.input && isIn("pipe_read") {
		return onPerson // or it reads something else, which is the lesser mistake
	}
	return asleep
}

// fileBeingRead returns the file that a thread waits to read, if any. Most
// kernels tell only a process's ancestors.
func (p *proc) fileBeingRead(process, dir string) (file string, known bool) {
	if p.hidesCalls {
		return "", false
	}
	text, err := p.text(dir + "syscall")
	p.hidesCalls = errors.Is(err, fs.ErrPermission)
	call := strings.Fields(text)
	if len(call) < 2 {
		return "", err == nil
	}
	first, _ := strconv.ParseUint(call[1], 0, 32)
	switch call[0] {
	case strconv.Itoa(unix.SYS_READ):
		return link(process + "fd/" + strconv.FormatUint(first, 10)), true
	case strconv.Itoa(unix.SYS_PSELECT6):
		if first == 1 { // descriptor, as for a prompt with a timeout
			return link(process + "fd/0"), true
		}
	}
	return "", true
}

func isTerminal(path string) bool {
	return strings.HasPrefix(path, "/dev/pts/") && path != "/dev/pts/ptmx" || strings.HasPrefix(path, "/dev/tty")
}

// isRaw reports whether a pseudo-terminal passes on each key as it comes. A serial
// line is left alone, since opening one can reset what hangs on it.
func isRaw(terminal string) bool {
	if !strings.HasPrefix(terminal, "/dev/pts/") {
		return false
	}
	fd, err := unix.Open(terminal, unix.O_RDONLY|unix.O_NOCTTY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer unix.Close(fd)
	modes, err := unix.IoctlGetTermios(fd, unix.TCGETS)
	return err == nil && modes.Lflag&unix.ICANON == 0
}
