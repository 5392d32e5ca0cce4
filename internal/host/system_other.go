//go:build !linux

package host

import (
	"slices"
	"strings"
	"time"

	"github.com/shirou/gopsutil/v4/cpu"
	"github.com/shirou/gopsutil/v4/disk"
	"github.com/shirou/gopsutil/v4/mem"
	"github.com/shirou/gopsutil/v4/net"
	"github.com/shirou/gopsutil/v4/process"
)

// A system reads the host through gopsutil.
type system struct{ members []Process }

func (s *system) read(roots []Root) reading {
	r := unknownReading()
	if times, err := cpu.Times(false); err == nil && len(times) > 0 {
		t := times[0]
		r.cpuBusy = t.User + t.System + t.Nice + t.Irq
		r.cpuTotal = r.cpuBusy + t.Idle
	}
	if m, err := mem.VirtualMemory(); err == nil {
		r.memoryPercent = m.UsedPercent
	}
	if disks, err := disk.IOCounters(); err == nil {
		r.diskBytes = 0
		for _, d := range disks {
			r.diskBytes += float64(d.ReadBytes)
		}
	}
	if interfaces, err := net.IOCounters(true); err == nil {
		r.rxBytes, r.txBytes = 0, 0
		for _, n := range interfaces {
			if n.Name != "lo0" && !strings.HasPrefix(n.Name, "Loopback") {
				r.rxBytes += float64(n.BytesRecv)
				r.txBytes += float64(n.BytesSent)
			}
		}
	}
	s.members = new(Tree).Processes(roots)
	var seconds, bytes float64
	for _, member := range s.members {
		p, err := process.NewProcess(int32(member.PID))
		if err != nil {
			continue
		}
		times, timesErr := p.Times()
		if m, err := p.MemoryInfo(); err == nil && timesErr == nil {
			seconds, bytes = seconds+times.User+times.System, bytes+float64(m.RSS)
			r.jobSeconds, r.jobBytes = seconds, bytes
		}
	}
	return r
}

// A Tree lists the job's processes. Its zero value is ready.
type Tree struct{}

// Processes returns the running processes under the roots, parents first. No
// supervisor adopts orphans here.
func (*Tree) Processes(roots []Root) (running []Process) {
	add := func(pid int) {
		if p, ok := Find(pid); ok && !slices.Contains(running, p) {
			running = append(running, p)
		}
	}
	for _, r := range roots {
		add(r.PID)
	}
	for i := 0; i < len(running); i++ { //nolint:intrange // the list grows meanwhile
		children, _ := (&process.Process{Pid: int32(running[i].PID)}).Children()
		for _, child := range children {
			add(int(child.Pid))
		}
	}
	return running
}

// Resident cannot tell here.
func Resident(int) (gib float64) { return 0 }

// Runnable cannot tell here.
func Runnable(int) bool { return false }

// An OOMCounter counts kills for lack of memory, which only Linux tells.
type OOMCounter struct{}

// NewOOMCounter returns a counter that stays at 0.
func NewOOMCounter() OOMCounter { return OOMCounter{} }

// Kills returns 0.
func (OOMCounter) Kills() int { return 0 }

func (s *system) inJob(pid int) bool {
	return slices.ContainsFunc(s.members, func(p Process) bool { return p.PID == pid })
}

func (*system) inContainer() bool { return false }

// Find returns the running process with the given PID.
func Find(pid int) (Process, bool) {
	p, err := process.NewProcess(int32(pid))
	if err != nil {
		return Process{}, false
	}
	started, _ := p.CreateTime()
	status, _ := p.Status()
	return Process{pid, uint64(started)}, !slices.Contains(status, process.Zombie)
}

// StartTime returns when the process was started, or zero if that is not known.
func (p Process) StartTime() time.Time {
	if p.Started == 0 {
		return time.Time{}
	}
	return time.UnixMilli(int64(p.Started))
}

// Describe returns the user and the name behind a PID that the GPU driver gave,
// or empty strings. It gives no arguments, which may hold secrets.
func Describe(pid int) (username, name string) {
	if p, err := process.NewProcess(int32(pid)); err == nil {
		username, _ = p.Username()
		name, _ = p.Name()
	}
	return username, name
}

func parentOf(pid int) int {
	parent, _ := (&process.Process{Pid: int32(pid)}).Ppid()
	return int(parent)
}

func (Process) await() {}
