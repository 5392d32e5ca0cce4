package pymonitor

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/gpuboard/gpuboard/internal/frame"
	"github.com/gpuboard/gpuboard/internal/host"
	"github.com/gpuboard/gpuboard/internal/job/launch"
	"github.com/gpuboard/gpuboard/internal/procstat"
)

// isUnderRun reports whether a process descends from "gpuboard run". That leaves no mark
// in the job's environment, and its recorder may not be up yet.
func isUnderRun(pid int) bool {
	const maxDepth = 256 // reused PIDs could form a cycle
	self, _ := os.Stat("/proc/self/exe")
	for depth := 0; pid > 0 && depth < maxDepth; pid, depth = procstat.Read(pid).Parent, depth+1 {
		exe := fmt.Sprintf("/proc/%d/exe", pid)
		target, _ := os.Readlink(exe)
		info, _ := os.Stat(exe)
		if !strings.HasPrefix(filepath.Base(target), "gpuboard") && !os.SameFile(info, self) {
			continue
		}
		cmdline, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
		own, _, _ := strings.Cut(string(cmdline), "\x00--\x00")
		if slices.Contains(strings.Split(own, "\x00"), "run") {
			return true
		}
	}
	return false
}

// yamaAdmits reports whether Yama restricts reading here, and lets this process read the other all the same.
func yamaAdmits(pid int) bool {
	if scope, _ := os.ReadFile("/proc/sys/kernel/yama/ptrace_scope"); string(scope) != "1\n" {
		return false
	}
	memory, err := os.Open(fmt.Sprintf("/proc/%d/mem", pid))
	if err == nil {
		_ = memory.Close()
	}
	return err == nil
}

// An exitWatch learns how a process ends that is no child of this one.
type exitWatch struct {
	pid, pidfd int // -1 on an old kernel
	oom        host.OOMCounter
}

func watchExit(pid int) exitWatch {
	pidfd, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		pidfd = -1
	}
	return exitWatch{pid, pidfd, host.NewOOMCounter()}
}

// outcome is for the moment when the process has let go of its files. /proc has its status
// until it is reaped, and from Linux 6.15 on a pidfd has it after that.
func (w exitWatch) outcome() frame.Outcome {
	stat := procstat.Read(w.pid)
	status := syscall.WaitStatus(stat.WaitStatus)
	switch info := (unix.PidfdInfo{Mask: unix.PIDFD_INFO_EXIT}); {
	case unix.IoctlPidfdInfo(w.pidfd, &info) == nil && info.Mask&unix.PIDFD_INFO_EXIT != 0:
		status = syscall.WaitStatus(info.Exit_code)
	case stat.State != 0 && !stat.IsExiting: // it has only closed the socket, as by an exec
		return frame.Outcome{}
	case status == 0: // which is also what /proc shows to one who may not know
		return frame.Outcome{Vanished: true}
	}
	if status.Signaled() {
		return frame.Outcome{Signal: launch.SignalName(status.Signal()), OutOfMemory: w.oom.Kills() > 0}
	}
	return frame.Outcome{Exited: true, ExitCode: status.ExitStatus()}
}
