//go:build unix

package launch

import (
	"os"
	"os/exec"
	"strconv"
	"syscall"

	"github.com/gpuboard/gpuboard/internal/procstat"
)

// wakerScript continues its parent once the process $1 is not stopped.
const wakerScript = `while sleep 1 && kill -0 $PPID; do
	read -r stat </proc/$1/stat
	case ${stat##*) } in [Tt]*) ;; *) kill -CONT $PPID;; esac
done`

// stopWith stops gpuboard if the command has stopped alone, since a shell shows its prompt
// only once its own child stops. The command may then be continued alone too, by
// "kill -CONT PID", so a small process watches for that.
func (r *relay) stopWith(command *Child) {
	if !isStopped(command) || !isShellsForegroundJob() {
		return
	}
	if _, err := exec.LookPath("sleep"); err != nil {
		return
	}
	r.dismissWaker()
	waker, err := Spawn(&exec.Cmd{
		Path: witnessShell, Args: []string{"sh", "-c", wakerScript, "waker", strconv.Itoa(command.PID())},
		Env: []string{"PATH=" + os.Getenv("PATH")}, Dir: "/", SysProcAttr: &syscall.SysProcAttr{Setpgid: true},
	})
	if err == nil {
		r.waker.Store(waker)
		_ = syscall.Kill(os.Getpid(), syscall.SIGSTOP)
	}
}

// dismissWaker reports whether there was one.
func (r *relay) dismissWaker() bool {
	waker := r.waker.Swap(nil)
	if waker != nil {
		waker.Signal(syscall.SIGKILL)
	}
	return waker != nil
}

// isStopped is false where there is no /proc.
func isStopped(c *Child) bool { return procstat.Read(c.PID()).State == 'T' }

// isShellsForegroundJob is false under a script, which does not notice that a command has stopped.
func isShellsForegroundJob() bool {
	parentGroup, err := syscall.Getpgid(os.Getppid())
	return err == nil && parentGroup != syscall.Getpgrp() && inForeground()
}
