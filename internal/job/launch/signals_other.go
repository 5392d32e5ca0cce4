//go:build !unix

package launch

import (
	"os"
	"os/signal"
	"syscall"
)

// Terminate lists the signals that ask a process to end. There is no gentler one here.
var Terminate = []os.Signal{os.Kill}

// DiscardSignals keeps Ctrl-C, which is meant for the job, from ending this process.
func DiscardSignals() { signal.Notify(make(chan os.Signal, 1), os.Interrupt) }

// IsForJob reports whether a signal is one that gpuboard leaves to the job.
func IsForJob(sig syscall.Signal) bool { return sig == syscall.SIGINT }

// SignalName returns the signal's description.
func SignalName(sig syscall.Signal) string { return sig.String() }

// A relay passes nothing on here, since the console sends Ctrl-C to the command as well.
type relay struct{}

func newRelay([]string) *relay {
	DiscardSignals()
	return &relay{}
}

func (*relay) passOnTo(*Child) {}
func (*relay) dismiss()        {}

// Follow does nothing here.
func (*Job) Follow() {}
