package host

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/gpuboard/gpuboard/internal/testutil/logtest"
	"github.com/gpuboard/gpuboard/metric"
)

func (m *machine) members() (pids []int) {
	for _, p := range m.system.Processes([]Root{m.job}) {
		pids = append(pids, p.PID)
	}
	return pids
}

// crowd adds more strangers than a small job lists.
func (m *machine) crowd() {
	for pid := range 2 * minEntries {
		m.write(fmt.Sprintf("proc/%d/stat", 1000+pid), proc(10, 1, 1, 0, 8)["proc/10/stat"])
	}
}

func (m *machine) write(path, text string) {
	path = filepath.Join(m.system.root, path)
	logtest.Must(m, os.MkdirAll(filepath.Dir(path), 0o777))
	logtest.Must(m, os.WriteFile(path, []byte(text), 0o666))
}

// family adds a process whose second thread has the children.
func (m *machine) family(pid, parent, started, ticks int, children string) {
	path := fmt.Sprintf("proc/%d/stat", pid)
	m.write(path, proc(pid, parent, started, ticks, 8)[path])
	m.write(childrenPath(pid, pid), "")
	m.write(childrenPath(pid, pid+100), children)
}

func TestOnACrowdedMachineOnlyTheJobIsRead(t *testing.T) {
	m := newMachine(t)
	m.job = Root{PID: 10, Started: 50, Supervisor: 5, Helper: 11}
	m.crowd()
	m.write(childrenPath(os.Getpid(), os.Getpid()), "")
	m.family(5, 1, 40, 0, "6 10 11 ")
	m.family(6, 5, 45, 0, "7 ") // from before the command
	m.family(7, 6, 60, 0, "")
	m.family(10, 5, 50, 0, "14 ")
	m.family(11, 5, 50, 0, "")
	m.family(14, 10, 60, 0, "15 ")
	m.family(15, 14, 61, 500, "")
	m.read()
	logtest.Equal(t, "the job", m.members(), []int{10, 14, 15})
	logtest.Equal(t, "all that are known", slices.Sorted(maps.Keys(m.system.processes)), []int{5, 6, 10, 11, 14, 15})

	logtest.Must(t, os.RemoveAll(m.system.root+"/proc/14"))
	m.family(10, 5, 50, 0, "")
	m.family(5, 1, 40, 0, "6 10 11 15 17 ")
	m.family(15, 5, 61, 500, "")
	m.family(17, 5, 70, 0, "") // its parent ended before it was seen
	logtest.Equal(t, "with orphans", m.members(), []int{10, 15, 17})

	logtest.Must(t, os.RemoveAll(m.system.root+"/proc/15"))
	m.family(10, 5, 50, 1000, "")
	v := m.read()
	logtest.Equal(t, "cores, as an orphan ends", v.Get(metric.CPUCores), 1)
}

func TestACrowdIsListedWhereTheKernelNamesNoChildren(t *testing.T) {
	m := newMachine(t)
	m.crowd()
	m.read(proc(10, 1, 50, 0, 8), proc(11, 10, 60, 0, 8))
	logtest.Equal(t, "the job", m.members(), []int{10, 11})
}
