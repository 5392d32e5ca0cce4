//go:build unix

package launch

import (
	"cmp"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

var (
	// passed are all signals that can be caught, except SIGCHLD, those that report
	// a fault in this process, and those that stop it for using the terminal.
	passed = append([]syscall.Signal{
		syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGABRT, syscall.SIGUSR1, syscall.SIGUSR2,
		syscall.SIGPIPE, syscall.SIGALRM, syscall.SIGTERM, syscall.SIGCONT, syscall.SIGTSTP, syscall.SIGURG,
		syscall.SIGXCPU, syscall.SIGXFSZ, syscall.SIGVTALRM, syscall.SIGPROF, syscall.SIGWINCH, syscall.SIGIO,
	}, systemSignals()...)
	// fromTerminal are those that a terminal sends to its whole foreground group.
	fromTerminal = []syscall.Signal{syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTSTP, syscall.SIGWINCH}
	// aboutSelf are those by which the kernel tells a process of its own limits and writes.
	aboutSelf = []syscall.Signal{syscall.SIGXCPU, syscall.SIGXFSZ, syscall.SIGPIPE}
)

// Terminate lists the signals that ask a process to end. One that is stopped would
// not act on SIGTERM alone.
var Terminate = []os.Signal{syscall.SIGTERM, syscall.SIGCONT}

// IsForJob reports whether a signal is one that gpuboard leaves to the job.
func IsForJob(sig syscall.Signal) bool { return slices.Contains(passed, sig) }

// SignalName returns a name such as "SIGKILL", or "SIG34" where there is none.
func SignalName(sig syscall.Signal) string {
	return cmp.Or(unix.SignalName(sig), fmt.Sprintf("SIG%d", sig))
}

// DiscardSignals keeps the signals that are meant for the job from ending this
// process, which gets them too if they go to a whole group or cgroup. Ctrl-Z still
// stops it. They are caught and not ignored, since children would inherit that.
func DiscardSignals() {
	signal.Ignore(syscall.SIGTTOU) // or under "stty tostop", a message would stop the whole group
	for _, sig := range passed {
		if sig != syscall.SIGTSTP {
			catch(sig)
		}
	}
}

// WriteFreely calls write so that it can print from the background under "stty tostop",
// where a terminal would otherwise stop the whole group. This process still stops with
// the command, as a shell expects, if it is the command that prints.
func WriteFreely(write func()) { withBlocked([]syscall.Signal{syscall.SIGTTOU}, write) }

// Follow ends gpuboard by SIGINT if Ctrl-C has ended the command so. A shell goes
// on with its script after a command that merely exits with 130. Call it last.
func (j *Job) Follow() {
	if j.KilledBy() == syscall.SIGINT && !j.relay.sentInterrupt.Load() && inForeground() {
		takeDefaultAction(syscall.SIGINT)
	}
}

// inForeground reports whether a terminal's Ctrl-C would reach gpuboard.
func inForeground() bool {
	tty, err := os.Open("/dev/tty")
	if err != nil {
		return false
	}
	defer tty.Close()
	foreground, err := unix.IoctlGetInt(int(tty.Fd()), unix.TIOCGPGRP)
	return err == nil && foreground == syscall.Getpgrp()
}
