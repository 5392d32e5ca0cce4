//go:build !linux

package activity

import (
	"slices"
	"strings"
	"time"

	ps "github.com/shirou/gopsutil/v4/process"
)

// portable reads each process as one thread, through gopsutil.
type portable struct{}

func newSystem(int) system { return portable{} }

func (portable) usage(pid int, _ usage) (usage, bool) {
	p := &ps.Process{Pid: int32(pid)}
	times, err := p.Times()
	if err != nil {
		return usage{}, false
	}
	started, _ := p.CreateTime()
	parent, _ := p.Ppid()
	u := usage{parent: int(parent), age: time.Since(time.UnixMilli(started)).Seconds()}
	u.name, _ = p.Name()
	t := threadUsage{counters: counters{cpu: times.User + times.System}, age: u.age}
	if io, err := p.IOCounters(); err == nil {
		t.read, t.written = float64(io.ReadBytes), float64(io.WriteBytes)
	} else {
		u.unreadable = true
	}
	if status, _ := p.Status(); slices.Contains(status, ps.Stop) {
		t.state = stopped
	}
	u.threads = map[int]threadUsage{pid: t}
	return u, true
}

func (portable) connections([]uint32) (map[uint32]connection, bool) { return nil, false }

func (portable) connectionsOpened() (float64, bool) { return 0, false }

func (portable) environment(pid int) func(string) string {
	variables, _ := (&ps.Process{Pid: int32(pid)}).Environ()
	return func(name string) string {
		for _, v := range variables {
			if value, ok := strings.CutPrefix(v, name+"="); ok {
				return value
			}
		}
		return ""
	}
}
