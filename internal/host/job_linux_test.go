package host

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gpuboard/gpuboard/internal/procstat"
	"github.com/gpuboard/gpuboard/internal/testutil/logtest"
	"github.com/gpuboard/gpuboard/metric"
)

func TestASupervisorsOrphansAreTheJobs(t *testing.T) {
	m := newMachine(t)
	m.job = Root{PID: 10, Started: 50, Supervisor: 5, Helper: 11}
	// 6 and 9 were the supervisor's children before the command was, and 12 is the helper's.
	m.read(proc(5, 1, 40, 0, 8), proc(6, 5, 45, 0, 8), proc(9, 5, 50, 0, 8), proc(10, 5, 50, 0, 512), proc(11, 5, 50, 0, 8), proc(12, 11, 60, 0, 8),
		proc(14, 5, 60, 500, 256), proc(15, 14, 61, 0, 256), proc(17, 16, 70, 0, 8))
	m.read(proc(17, 5, 70, 0, 8)) // its parent ended before it was seen
	var pids []int
	for _, p := range m.system.Processes([]Root{m.job}) {
		pids = append(pids, p.PID)
	}
	logtest.Equal(t, "processes", pids, []int{10, 14, 15, 17})

	logtest.Must(t, os.RemoveAll(m.system.root+"/proc/14"))
	v := m.read(proc(10, 5, 50, 1000, 512), proc(11, 5, 50, 1000, 8))
	logtest.Equal(t, "cores, as an orphan ends", v.Get(metric.CPUCores), 1)
}

func TestCPUsAreThoseOfTheProcessesThatWork(t *testing.T) {
	// Of the four CPUs that /proc/stat lists, the first is 100% busy and the second 60%.
	for name, tt := range map[string]struct {
		pinned map[int][]int // 10 is the launcher, 11 and 12 are ranks, and 13 is a thread of 12
		want   float64
	}{
		"nothing pinned":      {map[int][]int{1: {0, 1, 2, 3}, 10: {0, 1, 2, 3}, 11: {0, 1, 2, 3}, 12: {0, 1, 2, 3}}, 40},
		"ranks pinned":        {map[int][]int{1: {0, 1, 2, 3}, 10: {0, 1, 2, 3}, 11: {0}, 12: {1}}, 80},
		"the launcher pinned": {map[int][]int{1: {0, 1, 2, 3}, 10: {3}, 11: {0}, 12: {1}}, 80},
		"threads pinned":      {map[int][]int{1: {0, 1, 2, 3}, 11: {0}, 12: {0}, 13: {2}}, 50},
		"lxcfs":               {map[int][]int{1: {8, 9, 20, 21}, 11: {9}, 12: {20}}, 30},
		"lxcfs, overlapping":  {map[int][]int{1: {2, 3, 4, 5}, 11: {2}, 12: {3}}, 80},
		"lxcfs with a quota":  {map[int][]int{1: {0, 1, 2, 3, 4, 5}, 11: {0}, 12: {1}}, 40},
	} {
		m := newMachine(t)
		m.pinned = tt.pinned
		m.read(counters(1), proc(10, 1, 50, 0, 8)) // the ranks come later, which changes the CPUs
		m.read(counters(2))
		v := m.read(counters(3), proc(10, 1, 50, 2, 8), proc(11, 10, 60, 1000, 8), proc(12, 10, 60, 600, 8), map[string]string{"proc/12/task/13": ""})
		logtest.Equal(t, name, v.Get(metric.CPUPercent), tt.want)
	}
}

func TestEnslavedInterfacesCountOnce(t *testing.T) {
	for name, tt := range map[string]struct {
		master         string
		hasDevice      bool
		ofMaster, want int
	}{
		"a virtual function":        {"eth0", true, 50, 5},
		"a bond by another name":    {"team0", false, 40, 4},
		"a switch that counts none": {"ovs-system", false, 0, 4},
	} {
		m := newMachine(t)
		dev := func(n int) map[string]string {
			return map[string]string{"proc/net/dev": fmt.Sprintf("%s: %[2]d 0 0 0 0 0 0 0 %[2]d\nenP1s1: %[3]d 0 0 0 0 0 0 0 %[3]d\n", tt.master, n*tt.ofMaster<<20, n*40<<20)}
		}
		net := filepath.Join(m.system.root, "sys/class/net")
		logtest.Must(t, os.MkdirAll(net+"/enP1s1/device", 0o777))
		logtest.Must(t, os.Symlink("../"+tt.master, net+"/enP1s1/master"))
		if tt.hasDevice {
			logtest.Must(t, os.MkdirAll(filepath.Join(net, tt.master, "device"), 0o777))
		}
		m.read(dev(1))
		v := m.read(dev(2))
		logtest.Equal(t, name, []float64{v.Get(metric.NetRxMiBps), v.Get(metric.NetTxMiBps)}, []float64{float64(tt.want), float64(tt.want)})
	}
}

func TestOOMKillsAreCountedFromTheStart(t *testing.T) {
	for groups, path := range map[string]string{
		"0::/job/step\n":               "sys/fs/cgroup/job/memory.events",
		"5:cpu:/\n4:memory:/job\n0::/": "sys/fs/cgroup/memory/job/memory.oom_control",
	} {
		m := newMachine(t)
		m.read(map[string]string{"proc/self/cgroup": groups, path: "oom_kill_disable 9\noom 7\noom_kill 3\n"})
		counter := newOOMCounter(&m.system.files)
		before := counter.Kills()
		m.read(map[string]string{path: "oom_kill_disable 9\noom 9\noom_kill 5\n"})
		logtest.Equal(t, path, []int{before, counter.Kills()}, []int{0, 2})
	}
	logtest.Equal(t, "with no cgroup", newOOMCounter(&files{root: t.TempDir()}).Kills(), 0)
}

func TestARealTree(t *testing.T) {
	// The shell's child is cat.
	shell := exec.Command("sh", "-c", "cat; true")
	stdin, err := shell.StdinPipe()
	logtest.Must(t, err)
	logtest.Must(t, shell.Start())
	defer func() { _, _ = stdin.Close(), shell.Wait() }()
	until := func(what string, done func() bool) {
		for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(5 * time.Millisecond) {
			if time.Now().After(deadline) {
				t.Fatalf("still waiting for %s", what)
			}
		}
	}
	var s system
	var all []Process
	roots := Roots([]int{shell.Process.Pid})
	until("both processes", func() bool { all = s.Processes(roots); return len(all) == 2 })
	if _, err := os.Stat(childrenPath(os.Getpid(), os.Getpid())); err == nil {
		logtest.Equal(t, "as on a crowded machine", (&Tree{machineSize: 1e6}).Processes(roots), all)
	}

	all[1].Signal(syscall.SIGSTOP)
	defer all[1].Signal(syscall.SIGCONT)
	until("cat to stop", func() bool { return procstat.Read(all[1].PID).IsStopped() })
	logtest.Equal(t, "cat and this process are runnable", []bool{Runnable(all[1].PID), Runnable(os.Getpid())}, []bool{false, true})
	logtest.Equal(t, "the shell is stopped", procstat.Read(all[0].PID).IsStopped(), false)

	var set unix.CPUSet
	logtest.Must(t, unix.SchedGetaffinity(0, &set))
	last := slices.Max(members(&set))
	set.Zero()
	set.Set(last)
	logtest.Must(t, unix.SchedSetaffinity(all[1].PID, &set))
	s.cpus.follow(&s.files, []int{all[1].PID})
	logtest.Equal(t, "cat's CPUs", members(&s.cpus.allowed), []int{last})
}
