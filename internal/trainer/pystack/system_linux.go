package pystack

import (
	"errors"
	"time"

	"golang.org/x/sys/unix"
)

const supported = true

// A liveProcess is the address space of the process with that PID.
type liveProcess int

func (pid liveProcess) read(buf []byte, addresses ...uint64) error {
	local := []unix.Iovec{{Base: &buf[0]}}
	local[0].SetLen(len(buf))
	remote := make([]unix.RemoteIovec, 0, 64) // on the stack, for all but deep stacks
	for _, address := range addresses {
		remote = append(remote, unix.RemoteIovec{Base: uintptr(address), Len: len(buf) / len(addresses)})
	}
	n, err := unix.ProcessVMReadv(int(pid), local, remote, 0)
	switch {
	case errors.Is(err, unix.EPERM), errors.Is(err, unix.EACCES), errors.Is(err, unix.ENOSYS):
		return refusal{err}
	case err == nil && n < len(buf):
		return errTorn
	}
	return err
}

// cpuTime returns the CPU time that this process has used.
func cpuTime() time.Duration {
	var t unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_PROCESS_CPUTIME_ID, &t) // every kernel has this clock
	return time.Duration(t.Nano())
}

// nap sleeps for less than a millisecond, which Go's timers cannot.
func nap(d time.Duration) {
	t := unix.NsecToTimespec(d.Nanoseconds())
	_ = unix.Nanosleep(&t, nil) // a signal only makes it shorter
}
