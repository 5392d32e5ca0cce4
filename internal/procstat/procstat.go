// Package procstat reads Linux's /proc/PID/stat, which threads have too.
package procstat

import (
	"os"
	"strconv"
	"strings"
	"time"
)

// Ticks are the unit of times in the kernel's interface, whatever its own clock.
type Ticks uint64

// Duration converts t.
func (t Ticks) Duration() time.Duration { return time.Duration(t) * 10 * time.Millisecond }

// A Stat has the fields that gpuboard uses. Those that a kernel hides or lacks are zero.
type Stat struct {
	Name            string
	State           byte // such as 'R' for runnable, 'D' for a wait on a disk, or 'Z' for a zombie
	Parent, Threads int
	InForeground    bool // of its terminal
	IsExiting       bool
	Faults          uint64
	// CPU is its own time, and ChildrenCPU that of the children that it has reaped.
	CPU, ChildrenCPU Ticks
	Started          Ticks // since boot
	ResidentPages    uint64
	StackStart       uint64 // an address, which changes with each exec
	WaitStatus       uint32 // once it has exited
}

// IsStopped reports whether a signal or a debugger has stopped it.
func (s Stat) IsStopped() bool { return s.State == 'T' || s.State == 't' }

// HasEnded reports whether it only waits to be reaped. The other threads of a zombie may run on.
func (s Stat) HasEnded() bool { return s.State == 'Z' && s.Threads == 1 }

// TotalCPU includes the children that it has reaped, so that a worker's time outlasts the worker.
func (s Stat) TotalCPU() time.Duration { return (s.CPU + s.ChildrenCPU).Duration() }

// ResidentBytes converts ResidentPages.
func (s Stat) ResidentBytes() float64 { return float64(s.ResidentPages) * float64(os.Getpagesize()) }

// Read returns a zero Stat for a process that has gone, and where there is no /proc.
func Read(pid int) Stat {
	text, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	s, _ := Parse(string(text))
	return s
}

// The fields, as proc_pid_stat(5) numbers them.
const (
	state, ppid, pgrp, tpgid, flags, minflt, majflt = 3, 4, 5, 8, 9, 10, 12
	utime, stime, cutime, cstime                    = 14, 15, 16, 17
	numThreads, startTime, rss, startStack          = 20, 22, 24, 28
	exitCode                                        = 52
)

const exitingFlag = 0x4 // PF_EXITING

// Parse reports false for any other text, such as the empty one of a process that has gone.
func Parse(text string) (Stat, bool) {
	open, end := strings.IndexByte(text, '('), strings.LastIndexByte(text, ')') // the name may hold anything
	fields := strings.Fields(text[end+1:])
	if open < 0 || end < open || len(fields) <= startTime-state {
		return Stat{}, false
	}
	field := func(number int) (value uint64) {
		if number-state < len(fields) {
			value, _ = strconv.ParseUint(fields[number-state], 10, 64)
		}
		return value
	}
	return Stat{
		Name:          strings.Clone(text[open+1 : end]),
		State:         fields[0][0],
		Parent:        int(field(ppid)),
		Threads:       int(field(numThreads)),
		InForeground:  fields[pgrp-state] == fields[tpgid-state],
		IsExiting:     field(flags)&exitingFlag != 0,
		Faults:        field(minflt) + field(majflt),
		CPU:           Ticks(field(utime) + field(stime)),
		ChildrenCPU:   Ticks(field(cutime) + field(cstime)),
		Started:       Ticks(field(startTime)),
		ResidentPages: field(rss),
		StackStart:    field(startStack),
		WaitStatus:    uint32(field(exitCode)),
	}, true
}
