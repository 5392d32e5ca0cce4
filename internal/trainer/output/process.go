package output

import (
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/gpuboard/gpuboard/internal/procstat"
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
	started     uint64   // in clock ticks since boot
	targets     []string // where its first descriptors lead; none if it is another user's

	examined  int  // how many times
	isSkipped bool // it is older than the job, and seems unrelated
	isRelated bool // to the job, for certain
}

// selectProcesses returns those that pass a test, in the order of their PIDs.
func selectProcesses(all map[int]*process, test func(*process) bool) (selected []*process) {
	for _, p := range all {
		if test(p) {
			selected = append(selected, p)
		}
	}
	slices.SortFunc(selected, func(a, b *process) int { return a.pid - b.pid })
	return selected
}

// readStat reports whether the process is still there.
func (p *process) readStat() bool {
	stat, ok := procstat.Parse(p.read("stat"))
	if ok {
		p.name, p.parent, p.started = stat.Name, stat.Parent, uint64(stat.Started)
	}
	return ok
}

func (p *process) readTargets(descriptors int) {
	p.targets = nil
	stdout := descriptor{p.pid, 1}.target()
	if stdout == "" {
		p.examined = examinations
		return
	}
	for fd := range descriptors {
		target := stdout
		if fd != 1 {
			target = descriptor{p.pid, fd}.target()
		}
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
	position        int64
	writes, appends bool
}

func (d descriptor) state() (s state, ok bool) {
	// It starts "pos: 17 flags: 0102001".
	fields := strings.Fields((&process{pid: d.pid}).read("fdinfo/" + strconv.Itoa(d.fd)))
	if len(fields) < 4 || fields[2] != "flags:" {
		return s, false
	}
	position, _ := strconv.ParseInt(fields[1], 10, 64)
	flags, err := strconv.ParseInt(fields[3], 8, 32)
	return state{position, int(flags)&(os.O_WRONLY|os.O_RDWR) != 0, int(flags)&os.O_APPEND != 0}, err == nil
}
