package host

import (
	"math"
	"os"
	"strconv"
	"strings"
)

// The job's new processes are found by listing /proc, or by asking each of its threads for
// its children. One thread costs as much as entriesPerThread entries of the list, and even
// a job of one thread may list minEntries.
const entriesPerThread, minEntries = 8, 128

// scan brings the processes up to date. It reads the stat of those that are new.
func (t *Tree) scan(roots []Root) {
	t.pass++
	if t.processes == nil {
		t.processes = map[int]*process{}
	}
	if pids, ok := t.list(); ok {
		for _, pid := range pids {
			t.see(pid)
		}
	} else {
		t.walk(roots)
	}
	for pid, p := range t.processes {
		if p.pass != t.pass {
			t.forget(pid)
		}
	}
	for pid, p := range t.processes {
		if p.root == 0 && p.Parent > 1 && t.processes[p.Parent] == nil { // the supervisor may have adopted it
			s, _ := t.stat(pid)
			p.Parent = s.Parent
		}
	}
}

// see keeps a process for this pass, and returns nil if there is none.
func (t *Tree) see(pid int) *process {
	p := t.processes[pid]
	if p == nil {
		s, ok := t.stat(pid)
		if !ok {
			return nil
		}
		p = &process{Stat: s}
		t.processes[pid] = p
	}
	p.pass = t.pass
	return p
}

// list returns all of the machine's processes, unless a walk would cost less.
func (t *Tree) list() (pids []int, ok bool) {
	limit := minEntries
	for _, p := range t.processes {
		if p.root != 0 {
			limit += entriesPerThread * p.Threads
		}
	}
	if limit < 2*t.machineSize { // so that a job that grows does not try at every pass
		return nil, false
	}
	if pids, ok := t.numberedUpTo("/proc", limit); ok {
		t.machineSize = 0
		return pids, true
	}
	if _, err := os.Stat(t.root + childrenPath(os.Getpid(), os.Getpid())); err != nil { // the kernel was built without those lists
		return t.numbered("/proc"), true
	}
	t.machineSize = limit
	return nil, false
}

// walk sees the job's processes and their parents.
func (t *Tree) walk(roots []Root) {
	var queue []int
	isSupervisor, isWalked := map[int]bool{}, map[int]bool{}
	for _, r := range roots {
		queue, isSupervisor[r.Supervisor] = append(queue, r.Supervisor, r.PID), true
	}
	for pid, p := range t.processes {
		if p.root != 0 { // its parent may have died
			queue = append(queue, pid)
		}
	}
	for ; len(queue) > 0; queue = queue[1:] {
		pid := queue[0]
		if pid == 0 || isWalked[pid] {
			continue
		}
		isWalked[pid] = true
		if p := t.see(pid); p != nil && (isSupervisor[pid] || t.rootOf(pid, roots) != 0) {
			t.see(p.Parent)
			queue = append(queue, t.children(pid)...)
		}
	}
}

func childrenPath(pid, thread int) string {
	return procPath(pid, "task/"+strconv.Itoa(thread)+"/children")
}

func (f *files) children(pid int) (children []int) {
	for _, thread := range f.numbered(procPath(pid, "task")) {
		for field := range strings.FieldsSeq(f.text(childrenPath(pid, thread))) {
			child, _ := strconv.Atoi(field)
			children = append(children, child)
		}
	}
	return children
}

// numbered returns the entries of a directory that are numbers.
func (f *files) numbered(path string) []int {
	numbers, _ := f.numberedUpTo(path, math.MaxInt)
	return numbers
}

// numberedUpTo reports false if there are more of them than the limit.
func (f *files) numberedUpTo(path string, limit int) (numbers []int, ok bool) {
	dir, err := os.Open(f.root + path)
	if err != nil {
		return nil, true
	}
	defer dir.Close()
	for err == nil && len(numbers) <= limit {
		var names []string
		names, err = dir.Readdirnames(minEntries)
		for _, name := range names {
			if '0' <= name[0] && name[0] <= '9' {
				n, _ := strconv.Atoi(name)
				numbers = append(numbers, n)
			}
		}
	}
	return numbers, len(numbers) <= limit
}
