package launch

import (
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"
)

// The real-time signals, as glibc numbers them. It keeps 32 and 33 for itself.
const sigRTMin, sigRTMax syscall.Signal = 34, 64

// systemSignals are those to pass on that not every Unix has.
func systemSignals() []syscall.Signal {
	signals := []syscall.Signal{syscall.SIGSTKFLT, syscall.SIGPWR}
	for sig := sigRTMin; sig <= sigRTMax; sig++ {
		signals = append(signals, sig)
	}
	return signals
}

// AdoptOrphans makes this process the parent of descendants whose own parent ends.
// A sandbox may refuse, and then they go to init.
func AdoptOrphans() { _ = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) }

// withBlocked calls f on a thread that blocks just the given signals. A child that f
// starts inherits that.
func withBlocked(signals []syscall.Signal, f func()) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var blocked, before unix.Sigset_t
	for _, sig := range signals {
		blocked.Val[0] |= 1 << (sig - 1)
	}
	if unix.PthreadSigmask(unix.SIG_SETMASK, &blocked, &before) == nil {
		defer unix.PthreadSigmask(unix.SIG_SETMASK, &before, nil) //nolint:errcheck // it has just worked
	}
	f()
}
