package nvsmi

import (
	"os/exec"
	"syscall"
)

// isolate keeps the terminal's Ctrl-C from the child, ends the child with this
// process, and makes the deadline reach what a wrapper script started.
func isolate(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
}
