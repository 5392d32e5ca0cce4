//go:build linux

package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/gpuboard/gpuboard/internal/host"
	"github.com/gpuboard/gpuboard/internal/procstat"
)

func procFile(pid int, name string) string {
	data, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, name)) // it may have ended
	return string(data)
}

// cpuTime adds up the scheduler's counters over the threads of a process and its
// living descendants, and the time of the children that they have reaped.
func cpuTime(root int) (total time.Duration) {
	for _, p := range tree(root) {
		for _, task := range must(filepath.Glob(fmt.Sprintf("/proc/%d/task/*", p.PID))) {
			var ns time.Duration
			_, _ = fmt.Sscan(procFile(p.PID, "task/"+filepath.Base(task)+"/schedstat"), &ns)
			total += ns
		}
		total += procstat.Read(p.PID).ChildrenCPU.Duration()
	}
	return total
}

func tree(root int) []host.Process { return new(host.Tree).Processes([]host.Root{{PID: root}}) }

// resident returns the memory of a process in MiB, with that of its helper if it has
// one. The two run the same code, which counts once.
func resident(root int) (own, code float64) {
	for _, p := range tree(root) {
		if p.PID == root || procFile(p.PID, "comm") == "gpuboard-helper\n" {
			own, code = own+mebibytes(p.PID, "RssAnon"), max(code, mebibytes(p.PID, "RssFile"))
		}
	}
	return own, code
}

// mebibytes returns a line of a process's status, such as VmRSS, or 0.
func mebibytes(pid int, key string) (mib float64) {
	_, rest, _ := strings.Cut(procFile(pid, "status"), key+":")
	_, _ = fmt.Sscan(rest, &mib)
	return mib / 1024
}

// timed runs a command, and returns its CPU time and peak memory. The peak is
// polled, since the kernel's account of a child starts with its parent's.
func timed(argv ...string) (time.Duration, float64) {
	cmd := exec.Command(argv[0], argv[1:]...)
	done := make(chan error)
	check(cmd.Start())
	go func() { done <- cmd.Wait() }()
	for peak := 0.0; ; {
		select {
		case err := <-done:
			check(err)
			return cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime(), peak
		case <-time.After(5 * time.Millisecond):
			peak = max(peak, mebibytes(cmd.Process.Pid, "VmHWM"))
		}
	}
}
