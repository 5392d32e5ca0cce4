package host

import (
	"cmp"
	"maps"
	"math"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/gpuboard/gpuboard/internal/gpu"
	"github.com/gpuboard/gpuboard/internal/stats"
)

// A system reads just the files that it needs, since a general library's pass
// over /proc costs more than all the rest of a sample.
type system struct {
	Tree
	limits limits
	cpus   cpus
}

// files reads small files under a root, which is empty except in tests.
type files struct {
	root string
	buf  []byte
}

// text returns a file's content, or "". It avoids package os, whose files cost
// several more system calls each.
func (f *files) text(path string) string {
	fd, err := syscall.Open(f.root+path, syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return ""
	}
	defer syscall.Close(fd)
	for f.buf = f.buf[:0]; ; {
		f.buf = slices.Grow(f.buf, 4096)
		n, _ := syscall.Read(fd, f.buf[len(f.buf):cap(f.buf)])
		if n <= 0 {
			return string(f.buf)
		}
		f.buf = f.buf[:len(f.buf)+n]
	}
}

// word returns the word that follows key at the start of a line, or "".
func word(text, key string) string {
	rest, ok := strings.CutPrefix(text, key)
	if !ok {
		_, rest, _ = strings.Cut(text, "\n"+key)
	}
	for w := range strings.FieldsSeq(rest) {
		return w
	}
	return ""
}

func number(s string) float64 {
	if n, err := strconv.ParseFloat(s, 64); err == nil {
		return n
	}
	return math.NaN()
}

func (s *system) read(roots []Root) reading {
	r := unknownReading()
	r.jobSeconds, r.jobBytes = s.update(roots)
	if len(roots) == 0 {
		roots = []Root{{PID: os.Getpid()}}
	}
	s.limits.update(&s.files, roots)
	s.cpus.follow(&s.files, s.workers(roots))
	s.cpus.read(&s.files, &r)
	s.readNetwork(&r)
	r.groupSeconds, r.groupCores = s.limits.cpuUse(&s.files)

	meminfo := s.text("/proc/meminfo")
	ofHost := 1 - number(word(meminfo, "MemAvailable:"))/number(word(meminfo, "MemTotal:"))
	r.memoryPercent = 100 * stats.Max(ofHost, s.limits.memoryShare(&s.files))
	r.diskBytes = 1024 * number(word(s.text("/proc/vmstat"), "pgpgin "))

	var shm syscall.Statfs_t
	if syscall.Statfs(s.root+"/dev/shm", &shm) == nil {
		r.shmPercent = 100 * float64(shm.Blocks-shm.Bfree) / float64(shm.Blocks)
	}
	return r
}

// isVirtual reports whether an interface carries no outside traffic, or only what another counts too.
func isVirtual(name string) bool {
	prefixes := []string{"lo", "veth", "docker", "br", "virbr", "bond", "cni", "cali", "flannel", "tun"}
	isVLAN := strings.Contains(name, ".")
	return isVLAN || slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

func (s *system) readNetwork(r *reading) {
	const rxField, txField = 0, 8
	traffic := map[string][2]float64{}
	for line := range strings.Lines(s.text("/proc/net/dev")) {
		r.rxBytes, r.txBytes = 0, 0
		name, counters, _ := strings.Cut(strings.TrimSpace(line), ":")
		if f := strings.Fields(counters); len(f) > txField && !isVirtual(name) {
			traffic[name] = [2]float64{number(f[rxField]), number(f[txField])}
		}
	}
	for _, name := range slices.Collect(maps.Keys(traffic)) {
		delete(traffic, s.duplicate(name))
	}
	for _, bytes := range traffic {
		r.rxBytes, r.txBytes = r.rxBytes+bytes[0], r.txBytes+bytes[1]
	}
}

// duplicate returns which of an interface and its master to leave out, or "" if it
// has none. A master with a device of its own, such as Azure's synthetic interface,
// counts the traffic of its virtual function too. Any other is a bond or a bridge,
// which at most repeats what its members count.
func (f *files) duplicate(name string) string {
	dir := f.root + "/sys/class/net/"
	link, err := os.Readlink(dir + name + "/master")
	if err != nil {
		return ""
	}
	master := path.Base(link)
	if _, err := os.Lstat(dir + master + "/device"); err == nil {
		return name
	}
	return master
}

func (s *system) inContainer() bool {
	const initial = "pid:[4026531836]" // fixed in the kernel
	link, _ := os.Readlink(s.root + "/proc/self/ns/pid")
	return cmp.Or(link, initial) != initial
}

func (s *system) inJob(pid int) bool {
	p := s.processes[pid]
	return p != nil && p.root != 0 && s.isDriversPID(pid)
}

// isDriversPID reports whether a PID from the GPU driver means the process that has it here.
// In a container it may be the host's, which another process has by chance.
func (s *system) isDriversPID(pid int) bool { return !s.inContainer() || s.hasGPUOpen(pid) }

func (f *files) hasGPUOpen(pid int) bool {
	dir := f.root + procPath(pid, "fd/")
	entries, _ := os.ReadDir(dir)
	return slices.ContainsFunc(entries, func(e os.DirEntry) bool {
		link, _ := os.Readlink(dir + e.Name())
		return gpu.IsDeviceFile(link)
	})
}
