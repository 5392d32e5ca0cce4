//go:build unix && !(linux && cgo)

package launch

import (
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"
)

var caught = make(chan os.Signal, 64)

// wasContinued only matters for SIGTSTP, which is not caught here.
func wasContinued() bool { return false }

// catch leaves out SIGURG, which could not be told from those that Go's runtime
// sends itself, and SIGTSTP, whose default action could not be had back.
func catch(sig syscall.Signal) {
	if sig != syscall.SIGURG && sig != syscall.SIGTSTP {
		signal.Notify(caught, sig)
	}
}

// nextSignal waits for a signal that was caught, and has to guess its sender. It
// takes SIGPIPE for the result of a write of our own, and the terminal's kinds of
// signal for the terminal's whenever gpuboard is in the foreground of one.
func nextSignal() (sig syscall.Signal, fromKernel bool) {
	sig = (<-caught).(syscall.Signal)
	return sig, sig == syscall.SIGPIPE || slices.Contains(fromTerminal, sig) && inForeground()
}

// takeDefaultAction lets a signal do to this process what it would have done uncaught.
func takeDefaultAction(sig syscall.Signal) {
	signal.Reset(sig)
	_ = syscall.Kill(os.Getpid(), sig)
	time.Sleep(100 * time.Millisecond) // it may reach another thread, or be ignored
}
