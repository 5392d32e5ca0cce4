package output

import (
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gpuboard/gpuboard/internal/host"
)

// A process is examined at so many searches after it has appeared: at the first,
// it may have been between its fork and its exec.
const examinations = 2

// So many descriptors are looked at. The files of a tee come after those that it inherits.
const standardStreams, teeDescriptors = 3, 16

// A process is what is known of a PID.
type process struct {
	pid, parent int
	name        string
	started     uint64 // in clock ticks since boot
	inJob       bool
	targets     []string // where its first descriptors lead; none if it is another user's

	looks   int  // how often it has been examined
	isFresh bool // it is to be examined, or has been, in this search
}

// Only a listing of /proc finds the other jobs and the relays. On a crowded machine it
// waits crowdPause for each process beyond the crowd, which bounds its cost.
const crowd, crowdPause = 1000, 20 * time.Millisecond

// list brings the processes up to date. With again, all of the job's are to be examined.
func (f *Finder) list(now time.Time, again bool) {
	isFirst := f.processes == nil
	pids := f.pids(now)
	present := make(map[int]*process, len(pids))
	for _, pid := range pids {
		p := f.processes[pid]
		switch {
		case p != nil:
		case isFirst && pid < f.job.PID-crowd: // nearly all of these are much older than the job
			p = &process{pid: pid, looks: examinations - 1}
		default:
			p = &process{pid: pid, inJob: (!isFirst || pid >= f.job.PID) && f.job.Covers(pid)}
		}
		p.isFresh, present[pid] = p.looks < examinations || again && p.inJob, p
	}
	f.processes = present
}

// pids lists /proc if that is due, and else adds the job's to those that are known.
func (f *Finder) pids(now time.Time) (pids []int) {
	if now.Sub(f.listed) < time.Duration(len(f.processes)-crowd)*crowdPause {
		for _, p := range f.tree.Processes([]host.Root{{PID: f.job.PID}}) {
			pids = append(pids, p.PID)
		}
		return slices.AppendSeq(pids, maps.Keys(f.processes))
	}
	f.listed = now
	dir, err := os.Open("/proc")
	if err != nil {
		return nil
	}
	defer dir.Close()
	names, _ := dir.Readdirnames(-1) // what was listed will do
	for _, name := range names {
		if pid, err := strconv.Atoi(name); err == nil {
			pids = append(pids, pid)
		}
	}
	return pids
}

func (f *Finder) sorted() []*process {
	return slices.SortedFunc(maps.Values(f.processes), func(a, b *process) int { return a.pid - b.pid })
}

// fresh returns those that are to be examined in this search, in order.
func (f *Finder) fresh() (fresh []*process) {
	for _, p := range f.processes {
		if p.isFresh {
			fresh = append(fresh, p)
		}
	}
	slices.SortFunc(fresh, func(a, b *process) int { return a.pid - b.pid })
	return fresh
}

func (p *process) examine() {
	if !p.isFresh {
		return
	}
	p.looks++
	if p.readStat() {
		p.readTargets()
	}
}

// readStat reports whether the process is still there.
func (p *process) readStat() bool {
	stat := p.read("stat")
	// The fields follow the name, which may hold anything.
	const parent, started = 1, 19
	open, end := strings.IndexByte(stat, '('), strings.LastIndexByte(stat, ')')
	fields := strings.Fields(stat[end+1:])
	if open < 0 || end < open || len(fields) <= started {
		return false
	}
	p.name = strings.Clone(stat[open+1 : end])
	p.parent, _ = strconv.Atoi(fields[parent])
	p.started, _ = strconv.ParseUint(fields[started], 10, 64)
	return true
}

func (p *process) readTargets() {
	descriptors := standardStreams
	if p.name == "tee" {
		descriptors = teeDescriptors
	}
	p.targets = nil
	if (descriptor{p.pid, 1}).target() == "" {
		p.looks = examinations
		return
	}
	for fd := range descriptors {
		target := descriptor{p.pid, fd}.target()
		if fd >= standardStreams && target == (descriptor{p.parent, fd}).target() { // tee has only inherited it
			target = ""
		}
		p.targets = append(p.targets, target)
	}
}

// read returns a file of /proc/PID, or "".
func (p *process) read(name string) string {
	data, _ := os.ReadFile("/proc/" + strconv.Itoa(p.pid) + "/" + name)
	return string(data)
}

// descends reports whether a process is the other one, or below it.
func (f *Finder) descends(pid, other int) bool {
	for range f.processes { // reused PIDs could form a cycle
		p := f.processes[pid]
		if p == nil || pid == other {
			return p != nil
		}
		if p.name == "" {
			p.readStat()
		}
		pid = p.parent
	}
	return false
}

// A descriptor is an open file of a process.
type descriptor struct{ pid, fd int }

func (d descriptor) link() string {
	return "/proc/" + strconv.Itoa(d.pid) + "/fd/" + strconv.Itoa(d.fd)
}

// target returns a path, a name such as "pipe:[17]", or "" if it cannot be read.
func (d descriptor) target() string {
	target, _ := os.Readlink(d.link())
	return target
}

// A state belongs to one opening of a file, which descriptors that were inherited share.
type state struct {
	position        string
	writes, appends bool
}

func (d descriptor) state() (s state, ok bool) {
	// It starts "pos: 17 flags: 0102001".
	fields := strings.Fields((&process{pid: d.pid}).read("fdinfo/" + strconv.Itoa(d.fd)))
	if len(fields) < 4 || fields[2] != "flags:" {
		return s, false
	}
	flags, err := strconv.ParseInt(fields[3], 8, 32)
	return state{fields[1], int(flags)&(os.O_WRONLY|os.O_RDWR) != 0, int(flags)&os.O_APPEND != 0}, err == nil
}
