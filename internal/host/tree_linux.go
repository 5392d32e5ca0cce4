package host

import (
	"cmp"
	"math"
	"slices"

	"github.com/gpuboard/gpuboard/internal/procstat"
)

// A Tree follows which processes are the job's. Its cost follows the job's size, and not
// the machine's. Its zero value is ready, and it is not safe for concurrent use.
type Tree struct {
	files
	processes   map[int]*process
	pass        int
	machineSize int     // how many processes the machine has at least, if they were too many to list
	departed    float64 // the CPU time of members that ended with no member to inherit it
}

type process struct {
	procstat.Stat                // the latest for a member, and the first for any other
	root          int            // the PID of the Root that it is under, also once its parent has died; 0 for none
	counted       procstat.Ticks // its own CPU time up to the latest pass
	used          float64        // the seconds that this pass added
	pass          int
}

// Processes returns the running processes under the roots, the oldest first.
func (t *Tree) Processes(roots []Root) (running []Process) {
	t.update(roots)
	for pid, p := range t.processes {
		if p.root != 0 && !p.HasEnded() {
			running = append(running, Process{pid, uint64(p.Started)})
		}
	}
	slices.SortFunc(running, func(a, b Process) int { return cmp.Or(cmp.Compare(a.Started, b.Started), a.PID-b.PID) })
	return running
}

// update returns the CPU time and resident memory of the trees under the roots.
func (t *Tree) update(roots []Root) (seconds, bytes float64) {
	if len(roots) == 0 {
		t.processes = nil
		return math.NaN(), math.NaN()
	}
	t.scan(roots)
	alive := false
	for pid, p := range t.processes {
		p.root = t.rootOf(pid, roots)
		if p.root == 0 {
			continue
		}
		if s, ok := t.stat(pid); ok && s.Started == p.Started {
			p.Stat, p.counted, p.used = s, s.CPU, (s.CPU.Duration() - p.counted.Duration()).Seconds()
			seconds, bytes, alive = seconds+s.TotalCPU().Seconds(), bytes+s.ResidentBytes(), alive || !s.HasEnded()
		} else {
			t.forget(pid)
		}
	}
	if !alive {
		return math.NaN(), math.NaN()
	}
	return seconds + t.departed, bytes
}

// forget drops a process that has ended. Its parent inherits its CPU time, so that
// is kept only where the parent is no member.
func (t *Tree) forget(pid int) {
	p := t.processes[pid]
	if parent := t.processes[p.Parent]; p.root != 0 && parent != nil && parent.root == 0 {
		t.departed += p.TotalCPU().Seconds()
	}
	delete(t.processes, pid)
}

// rootOf returns the PID of the root that a process is under, or 0.
func (t *Tree) rootOf(pid int, roots []Root) int {
	started := procstat.Ticks(math.MaxUint64)
	for range maxDepth {
		p := t.processes[pid]
		if p == nil || p.Started > started { // a younger "parent" has only reused the PID
			return 0
		}
		if slices.ContainsFunc(roots, func(r Root) bool { return r.Helper == pid }) {
			return 0
		}
		for _, r := range roots {
			if p.root == r.PID || r.isTop(Process{pid, uint64(p.Started)}, p.Parent) {
				return r.PID
			}
		}
		pid, started = p.Parent, p.Started
	}
	return 0
}
