package host

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// workShare is the part of the busiest process's CPU time from which another counts as working.
const workShare = 0.05

// workers returns the job's processes that have been working, or else the roots.
// A launcher that pins each rank is not pinned itself, so its CPUs say nothing.
func (t *Tree) workers(roots []Root) (pids []int) {
	most := 0.0
	for _, p := range t.processes {
		if p.root != 0 {
			most = max(most, p.used)
		}
	}
	for pid, p := range t.processes {
		if p.root != 0 && p.used >= workShare*most {
			pids = append(pids, pid)
		}
	}
	if pids == nil {
		for _, r := range roots {
			pids = append(pids, r.PID)
		}
	}
	slices.Sort(pids)
	return pids
}

// ticks are the times of /proc/stat.
type ticks struct{ busy, ioWait, total float64 }

// cpus measures the CPUs that the job may use.
type cpus struct {
	affinity func(thread int, set *unix.CPUSet) error // the system call, except in tests

	workers []int
	age     int         // in readings
	allowed unix.CPUSet // by the kernel's numbers; none means all
	ofInit  []int       // the CPUs of PID 1, which in a container are the container's

	last map[int]ticks // by the numbers in /proc/stat
	sum  ticks         // over the CPUs that were allowed at each time
}

// follow looks up the CPUs of all of the workers' threads, since OpenMP may bind
// the main thread to just one.
func (c *cpus) follow(f *files, workers []int) {
	c.age++
	if !isLookupDue(c.age) && isSubset(workers, c.workers) {
		return
	}
	if c.affinity == nil {
		c.affinity = unix.SchedGetaffinity
	}
	var all, one unix.CPUSet
	for _, pid := range workers {
		for _, thread := range f.numbered(procPath(pid, "task")) {
			if c.affinity(thread, &one) == nil {
				for i := range all {
					all[i] |= one[i]
				}
			}
		}
	}
	if all.Count() > 0 { // a job that has ended keeps its CPUs for the last sample
		c.workers, c.allowed = workers, all
	}
	if c.affinity(1, &one) == nil {
		c.ofInit = members(&one)
	}
}

func (c *cpus) read(f *files, r *reading) {
	now := parseTicks(f.text("/proc/stat"))
	if len(now) == 0 {
		return
	}
	for _, cpu := range c.among(slices.Sorted(maps.Keys(now))) {
		if last, ok := c.last[cpu]; ok {
			c.sum.busy += now[cpu].busy - last.busy
			c.sum.ioWait += now[cpu].ioWait - last.ioWait
			c.sum.total += now[cpu].total - last.total
		}
	}
	c.last = now
	r.cpuBusy, r.cpuIOWait, r.cpuTotal = c.sum.busy, c.sum.ioWait, c.sum.total
}

// among returns the job's CPUs among those that /proc/stat lists. Under lxcfs that
// lists only the container's, numbered from 0, while affinities keep the kernel's
// numbers. With a quota it lists fewer still, which stand for no CPU in particular.
func (c *cpus) among(listed []int) []int {
	allowed := members(&c.allowed)
	switch {
	case allowed == nil:
		return listed
	case isSubset(allowed, listed) && isSubset(c.ofInit, listed):
		return allowed
	case len(c.ofInit) != len(listed) || !isSubset(allowed, c.ofInit):
		return listed
	}
	for i, cpu := range allowed {
		allowed[i] = listed[slices.Index(c.ofInit, cpu)]
	}
	return allowed
}

func parseTicks(stat string) map[int]ticks {
	const idle, ioWait, guest = 3, 4, 8 // guest time is counted as user time too
	all := map[int]ticks{}
	for line := range strings.Lines(stat) {
		name, fields, _ := strings.Cut(line, " ")
		cpu, err := strconv.Atoi(strings.TrimPrefix(name, "cpu"))
		if err != nil {
			continue
		}
		var t ticks
		for i, field := range strings.Fields(fields) {
			n, _ := strconv.ParseUint(field, 10, 64)
			if i == guest {
				break
			}
			t.total += float64(n)
			if i == ioWait {
				t.ioWait += float64(n)
			} else if i != idle {
				t.busy += float64(n)
			}
		}
		all[cpu] = t
	}
	return all
}

func members(set *unix.CPUSet) (cpus []int) {
	for cpu, n := 0, set.Count(); len(cpus) < n; cpu++ {
		if set.IsSet(cpu) {
			cpus = append(cpus, cpu)
		}
	}
	return cpus
}

// isSubset takes a sorted set.
func isSubset(some, set []int) bool {
	return !slices.ContainsFunc(some, func(n int) bool {
		_, found := slices.BinarySearch(set, n)
		return !found
	})
}
