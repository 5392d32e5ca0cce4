package amd

import (
	"cmp"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gpuboard/gpuboard/metric"
)

// A search of every open file in a container is costly. It is made when KFD's
// processes change, and again soon after, since a process opens its GPUs a
// little later than KFD. Otherwise it is made seldom.
const (
	searchesAfterChange = 2
	searchEvery         = time.Minute
)

// A processList finds who holds memory on each GPU, in two ways. Each is a task,
// since it waits for locks that a hung GPU may hold.
type processList struct {
	machine Machine
	gpus    []*device
	ownPIDs bool

	// kfd lists everyone on the host, under the host's PIDs.
	kfd     task
	inKFD   [][]metric.Process // for each of the gpus; nil if KFD has no list
	kfdDirs []string

	// fdinfo lists those that this process may inspect, under its own PIDs.
	fdinfo      task
	inFdinfo    [][]metric.Process // for each of the gpus; nil if it was not needed
	clients     []client
	searchedFor []string // the kfdDirs of that time
	searchesDue int
	searchedAt  time.Time
}

// A client is an open render node.
type client struct {
	pid    int
	fdinfo string // the path
	gpu    int    // the place in gpus
}

func newProcessList(m Machine, gpus []*device) *processList {
	l := &processList{machine: m, gpus: gpus, ownPIDs: m.hasOwnPIDs()}
	l.kfd.work, l.fdinfo.work = l.readKFD, l.readFdinfo
	return l
}

// hasOwnPIDs reports whether this process is in a PID namespace, where KFD's
// PIDs mean nothing.
func (m Machine) hasOwnPIDs() bool {
	const initial = "pid:[4026531836]" // fixed in the kernel
	link, _ := os.Readlink(filepath.Join(m.Proc, "self/ns/pid"))
	return cmp.Or(link, initial) != initial
}

// fromKFD returns what the kfd task has read, or nil.
func (l *processList) fromKFD() [][]metric.Process {
	if l.kfd.late {
		return nil
	}
	return l.inKFD
}

// askFdinfo adds that task to a batch, unless KFD's list, just read, will do.
func (l *processList) askFdinfo(b *batch) {
	l.fdinfo.late = l.fdinfo.running.Load()
	if l.fdinfo.late {
		return
	}
	if !l.kfd.late && !slices.Equal(l.kfdDirs, l.searchedFor) {
		l.searchedFor, l.searchesDue = l.kfdDirs, searchesAfterChange
	}
	l.inFdinfo = nil
	if l.ownPIDs || l.fromKFD() == nil {
		b.add(&l.fdinfo)
	}
}

// on returns the processes on gpus[i], under this process's PIDs if it can.
func (l *processList) on(i int) []metric.Process {
	inKFD := l.fromKFD()
	switch {
	case l.fdinfo.late:
		return nil // KFD's list would show the job as holding nothing.
	case l.inFdinfo != nil && (len(l.inFdinfo[i]) > 0 || inKFD == nil):
		return l.inFdinfo[i]
	case inKFD != nil:
		return inKFD[i]
	}
	return nil
}

// heldOn returns the bytes that all of the host's processes hold on gpus[i], or NaN.
func (l *processList) heldOn(i int) (bytes float64) {
	inKFD := l.fromKFD()
	if inKFD == nil {
		return math.NaN()
	}
	for _, p := range inKFD[i] {
		bytes += p.MemoryGiB * gib
	}
	return bytes
}

func (l *processList) newLists() [][]metric.Process {
	lists := make([][]metric.Process, len(l.gpus))
	for i := range lists {
		lists[i] = []metric.Process{}
	}
	return lists
}

func (l *processList) readKFD() {
	l.inKFD = nil
	dir := l.machine.kfd("proc")
	if !exists(dir) || l.gpus[0].gpuID == "" {
		return
	}
	l.kfdDirs, l.inKFD = list(dir, ""), l.newLists()
	buffer := make([]byte, 0, textSize)
	for _, dir := range l.kfdDirs {
		pid, _ := strconv.Atoi(filepath.Base(dir))
		for i, d := range l.gpus {
			// A process has a file for every GPU, with 0 for those that it does not use.
			var h handle
			data, _ := h.read(dir+"/vram_"+d.gpuID, buffer)
			h.close()
			if bytes, _ := parseNumber(data); bytes > 0 && pid > 0 {
				l.inKFD[i] = append(l.inKFD[i], metric.Process{PID: pid, MemoryGiB: bytes / gib})
			}
		}
	}
}

func (l *processList) readFdinfo() {
	if l.searchesDue > 0 || time.Since(l.searchedAt) >= searchEvery {
		l.searchesDue, l.searchedAt = max(l.searchesDue-1, 0), time.Now()
		l.search()
	}
	l.inFdinfo = l.newLists()
	for _, c := range l.clients {
		info := readText(c.fdinfo, "")
		bytes := residentIn(info, vram)
		if l.gpus[c.gpu].sensors.inHostMemory {
			bytes += residentIn(info, gtt)
		}
		if bytes == 0 {
			continue
		}
		held := &l.inFdinfo[c.gpu]
		if n := len(*held); n == 0 || (*held)[n-1].PID != c.pid {
			*held = append(*held, metric.Process{PID: c.pid})
		}
		(*held)[len(*held)-1].MemoryGiB += bytes / gib
	}
}

// search finds the open render nodes. A forked worker inherits its parent's, so
// each counts once, for the lowest PID.
func (l *processList) search() {
	var pids []int
	for _, dir := range list(l.machine.Proc, "") {
		if pid, err := strconv.Atoi(filepath.Base(dir)); err == nil {
			pids = append(pids, pid)
		}
	}
	slices.Sort(pids)
	l.clients = nil
	type identity struct{ card, client string }
	seen := map[identity]bool{}
	for _, pid := range pids {
		dir := filepath.Join(l.machine.Proc, strconv.Itoa(pid))
		for _, fd := range list(filepath.Join(dir, "fd"), "") {
			target, _ := os.Readlink(fd)
			if !strings.Contains(target, "/dev/dri/renderD") {
				continue
			}
			path := filepath.Join(dir, "fdinfo", filepath.Base(fd))
			info := readText(path, "")
			id := identity{field(info, "drm-pdev:"), field(info, "drm-client-id:")}
			// Partitions have one address, and a render node each.
			i := slices.IndexFunc(l.gpus, func(d *device) bool {
				return strings.HasSuffix(target, renderNode(d.renderMinor)) || d.renderMinor == 0 && d.busID == id.card
			})
			if i >= 0 && !seen[id] {
				seen[id] = true
				l.clients = append(l.clients, client{pid, path, i})
			}
		}
	}
}

var fdinfoUnits = map[string]float64{"": 1, "KiB": 1 << 10, "kB": 1 << 10, "MiB": 1 << 20}

// residentIn returns the bytes that an fdinfo file shows in a pool.
func residentIn(info string, p pool) float64 {
	amount := cmp.Or(field(info, "drm-resident-"+string(p)+":"), field(info, "drm-memory-"+string(p)+":"))
	number, unit, _ := strings.Cut(amount, " ")
	return bytesIn(number) * fdinfoUnits[unit]
}
