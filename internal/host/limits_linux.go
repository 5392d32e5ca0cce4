package host

import (
	"iter"
	"math"
	"path"
	"slices"
	"strings"

	"github.com/gpuboard/gpuboard/internal/stats"
)

// Limits and affinities seldom change. They are looked up at the first readings, when
// a launcher may still be placing the job, and then at every sixth.
const firstLookups, lookupEvery = 2, 6

func isLookupDue(readings int) bool { return readings <= firstLookups || readings%lookupEvery == 0 }

// limits holds the cgroups that cap the job.
type limits struct {
	roots []Root
	age   int // in readings

	cpuGroup cgroup
	memory   []cgroup
}

// A cgroup is one that sets a limit, in cores or bytes.
type cgroup struct {
	dir   string
	v2    bool
	limit float64
}

func (l *limits) update(f *files, roots []Root) {
	if !slices.Equal(roots, l.roots) {
		l.roots, l.age = slices.Clone(roots), 0
	}
	l.age++
	if !isLookupDue(l.age) {
		return
	}
	for _, r := range roots { // a job that has ended keeps its limits for the last sample
		if groups := f.text(procPath(r.PID, "cgroup")); groups != "" {
			l.findGroups(f, groups)
			return
		}
	}
}

// cgroups yields each cgroup in the text of /proc/<pid>/cgroup, and then its
// parents, since a limit is often set on a parent, and a container may have only
// the top mounted. The controllers are nil for version 2.
func cgroups(text string) iter.Seq2[[]string, string] {
	return func(yield func(controllers []string, dir string) bool) {
		for line := range strings.Lines(text) {
			parts := strings.SplitN(strings.TrimSpace(line), ":", 3)
			if len(parts) != 3 {
				continue
			}
			var controllers []string
			if parts[1] != "" {
				controllers = strings.Split(parts[1], ",")
			}
			for dir, below := path.Clean("/"+parts[2]), ""; dir != below; dir, below = path.Dir(dir), dir {
				if !yield(controllers, dir) {
					return
				}
			}
		}
	}
}

func (l *limits) findGroups(f *files, groups string) {
	l.cpuGroup, l.memory = cgroup{}, nil
	for controllers, dir := range cgroups(groups) {
		if at := "/sys/fs/cgroup" + dir; controllers == nil {
			quota, period, _ := strings.Cut(strings.TrimSpace(f.text(at+"/cpu.max")), " ")
			l.addCPU(cgroup{at, true, number(quota) / number(period)})
			l.addMemory(cgroup{at, true, f.number(at + "/memory.max")})
		}
		if at := "/sys/fs/cgroup/cpu" + dir; slices.Contains(controllers, "cpu") {
			l.addCPU(cgroup{"/sys/fs/cgroup/cpuacct" + dir, false, f.number(at+"/cpu.cfs_quota_us") / f.number(at+"/cpu.cfs_period_us")})
		}
		if at := "/sys/fs/cgroup/memory" + dir; slices.Contains(controllers, "memory") {
			l.addMemory(cgroup{at, false, f.number(at + "/memory.limit_in_bytes")})
		}
	}
}

func (f *files) number(path string) float64 { return number(strings.TrimSpace(f.text(path))) }

func (l *limits) addCPU(g cgroup) {
	if g.limit > 0 && (l.cpuGroup.dir == "" || g.limit < l.cpuGroup.limit) {
		l.cpuGroup = g
	}
}

func (l *limits) addMemory(g cgroup) {
	if g.limit > 0 && g.limit < 1<<60 { // version 1 says "none" with a huge number
		l.memory = append(l.memory, g)
	}
}

func (l *limits) cpuUse(f *files) (seconds, cores float64) {
	switch g := l.cpuGroup; {
	case g.dir == "":
		return math.NaN(), math.NaN()
	case g.v2:
		return number(word(f.text(g.dir+"/cpu.stat"), "usage_usec ")) / 1e6, g.limit
	default:
		return f.number(g.dir+"/cpuacct.usage") / 1e9, g.limit
	}
}

// memoryShare is that of the fullest cgroup, without the page cache and the
// reclaimable slab, which the kernel gives up before it kills.
func (l *limits) memoryShare(f *files) float64 {
	share := math.NaN()
	for _, g := range l.memory {
		stat := f.text(g.dir + "/memory.stat")
		usage, prefix, slab := "/memory.current", "", number(word(stat, "slab_reclaimable "))
		if !g.v2 { // which gives only the kernel's memory as a whole; where that is large, it is reclaimable slab
			usage, prefix, slab = "/memory.usage_in_bytes", "total_", f.number(g.dir+"/memory.kmem.usage_in_bytes")
		}
		cache := number(word(stat, prefix+"inactive_file ")) + stats.Max(number(word(stat, prefix+"active_file ")), 0)
		share = stats.Max(share, max(f.number(g.dir+usage)-cache-stats.Max(slab, 0), 0)/g.limit)
	}
	return share
}
