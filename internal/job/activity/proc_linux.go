package activity

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/gpuboard/gpuboard/internal/procstat"
)

// proc reads /proc. A process that has not run since its last reading costs one
// system call, and such a thread one small file.
type proc struct {
	input      string // what the job's standard input is
	network    string // this process's namespace
	hidesCalls bool   // the kernel has refused to show a thread's system call, and logs each refusal
	buffer     []byte
	sockets    map[uint32]tcpSocket // the job's, by inode
}

func newSystem(root int) system {
	return &proc{input: link(dirOf(root) + "fd/0"), network: link("/proc/self/ns/net")}
}

func dirOf(pid int) string { return "/proc/" + strconv.Itoa(pid) + "/" }

func (p *proc) usage(pid int, earlier usage) (usage, bool) {
	clock := cpuClock(pid)
	if clock != 0 && clock == earlier.clock {
		return earlier, true
	}
	dir := dirOf(pid)
	s, ok := p.stat(dir)
	if !ok {
		return usage{}, false
	}
	// The whole is read before its parts, so that what is left for the exited threads is never too much.
	rest, ok := p.bytes(dir)
	rest.cpu = s.TotalCPU().Seconds()
	u := usage{name: s.Name, parent: s.Parent, age: procstat.Since(s.Started).Seconds(), clock: clock, threads: map[int]threadUsage{}, unreadable: !ok}
	for _, name := range names(dir + "task") {
		id, _ := strconv.Atoi(name)
		if t, ok := p.thread(dir, dir+"task/"+name+"/", earlier.threads[id]); ok {
			u.threads[id], rest = t, rest.minus(t.counters)
			if t.stamp == "" {
				u.clock = 0
			}
		}
	}
	// Each program that is started reads its libraries, so a shell that polls would seem to read.
	before := earlier.threads[exited]
	u.threads[exited] = threadUsage{counters: counters{cpu: max(rest.cpu, before.cpu), written: max(rest.written, before.written)}, age: u.age}
	p.files(dir, &u)
	return u, true
}

// cpuClock returns the nanoseconds that a process has run, or 0.
func cpuClock(pid int) int64 {
	const scheduler = 2 // CPUCLOCK_SCHED
	var t unix.Timespec
	_ = unix.ClockGettime(int32(^pid<<3|scheduler), &t)
	return t.Nano()
}

func (p *proc) thread(process, dir string, earlier threadUsage) (threadUsage, bool) {
	stamp, _ := p.text(dir + "schedstat")
	nanoseconds := number(field(stamp, ""))
	if nanoseconds == 0 { // the kernel keeps no such figures
		stamp = ""
	} else if stamp == earlier.stamp {
		return earlier, true
	}
	s, ok := p.stat(dir)
	t := threadUsage{age: procstat.Since(s.Started).Seconds(), stamp: stamp}
	t.counters, _ = p.bytes(dir)
	status, _ := p.text(dir + "status")
	t.cpu, t.sleeps = max(nanoseconds/1e9, s.CPU.Duration().Seconds()), number(field(status, "\nvoluntary_ctxt_switches:"))
	t.faults = float64(s.Faults)
	switch s.State {
	case 'R':
		t.state = runnable
	case 'T', 't':
		t.state = stopped
	case 'D':
		t.state = onDisk
	default:
		in, _ := p.text(dir + "wchan") // the kernel's function
		if in == "0" {                 // as for a while after it has gone to sleep on a busy core
			t.stamp = ""
		}
		t.state, t.waitsForChild = p.waitOf(process, dir, in, s), strings.Contains(in, "do_wait")
	}
	return t, ok
}

func (p *proc) stat(dir string) (procstat.Stat, bool) {
	text, _ := p.text(dir + "stat")
	return procstat.Parse(text)
}

// bytes reports false if the kernel does not count them, or does not tell.
func (p *proc) bytes(dir string) (counters, bool) {
	text, err := p.text(dir + "io")
	return counters{
		read:    number(field(text, "rchar:")) + number(field(text, "\nread_bytes:")), // the second counts what is mapped
		written: number(field(text, "\nwchar:")), dirtied: number(field(text, "\nwrite_bytes:")),
	}, err == nil
}

func (p *proc) files(dir string, u *usage) {
	for _, fd := range names(dir + "fd") {
		target := link(dir + "fd/" + fd)
		if inode, ok := strings.CutPrefix(target, "socket:["); ok && mayBeTCP(dir+"fd/"+fd) {
			u.sockets = append(u.sockets, uint32(number(strings.TrimSuffix(inode, "]"))))
		}
		u.opensGPU = u.opensGPU || isGPUDevice(target)
		if !u.wantsLock && filepath.IsAbs(target) && lockName.MatchString(filepath.Base(target)) {
			info, err := p.text(dir + "fdinfo/" + fd)
			u.wantsLock = err == nil && !strings.Contains(info, "\nlock:")
		}
	}
	if network := link(dir + "ns/net"); len(u.sockets) > 0 && network != "" && network != p.network {
		u.unreadable = true
	}
}

func isGPUDevice(path string) bool {
	return strings.HasPrefix(path, "/dev/nvidia-uvm") || path == "/dev/kfd" || path == "/dev/dxg"
}

// mayBeTCP is true too where the kernel does not name a socket's protocol.
func mayBeTCP(path string) bool {
	var protocol [32]byte
	n, err := unix.Getxattr(path, "system.sockprotoname", protocol[:])
	return err != nil || strings.Contains(string(protocol[:n]), "TCP")
}

func (p *proc) environment(pid int) func(string) string {
	text, _ := p.text(dirOf(pid) + "environ")
	text = "\x00" + text
	return func(name string) string {
		_, rest, _ := strings.Cut(text, "\x00"+name+"=")
		value, _, _ := strings.Cut(rest, "\x00")
		return strings.Clone(value)
	}
}

// text avoids package os, whose files cost several more system calls each.
func (p *proc) text(path string) (string, error) {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return "", err
	}
	defer unix.Close(fd)
	for p.buffer = p.buffer[:0]; ; {
		p.buffer = slices.Grow(p.buffer, 4096)
		n, err := unix.Read(fd, p.buffer[len(p.buffer):cap(p.buffer)])
		if n <= 0 {
			return string(p.buffer), err
		}
		p.buffer = p.buffer[:len(p.buffer)+n]
	}
}

func names(path string) []string {
	dir, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer dir.Close()
	list, _ := dir.Readdirnames(-1)
	return list
}

func link(path string) string {
	target, _ := os.Readlink(path)
	return target
}

// field returns the word that follows key.
func field(text, key string) string {
	_, rest, _ := strings.Cut(text, key)
	for word := range strings.FieldsSeq(rest) {
		return word
	}
	return ""
}

// number returns 0 for what is none.
func number(s string) float64 {
	n, _ := strconv.ParseUint(s, 10, 64)
	return float64(n)
}
