package host

import (
	"fmt"
	"maps"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gpuboard/gpuboard/internal/testutil/logtest"
	"github.com/gpuboard/gpuboard/metric"
)

// A machine is a Sampler over made-up files.
type machine struct {
	*testing.T
	Sampler
	now    time.Time
	job    Root
	pinned map[int][]int // the CPUs of threads
}

func newMachine(t *testing.T) *machine {
	m := &machine{T: t, now: time.Unix(1e9, 0), job: Root{PID: 10}, pinned: map[int][]int{}}
	m.system.root = t.TempDir()
	m.system.cpus.affinity = func(thread int, set *unix.CPUSet) error {
		set.Zero()
		for _, cpu := range m.pinned[thread] {
			set.Set(cpu)
		}
		return nil
	}
	return m
}

// read writes the files, and takes a reading ten seconds after the last.
func (m *machine) read(files ...map[string]string) metric.Values {
	for _, set := range files {
		for path, content := range set {
			path = filepath.Join(m.system.root, path)
			logtest.Must(m, os.MkdirAll(filepath.Dir(path), 0o777))
			logtest.Must(m, os.WriteFile(path, []byte(content), 0o666))
		}
	}
	m.now = m.now.Add(10 * time.Second)
	return m.Read(m.now, []Root{m.job})
}

func proc(pid, parent, started, ticks, mib int) map[string]string {
	return map[string]string{fmt.Sprintf("proc/%[1]d/task/%[1]d", pid): "", fmt.Sprintf("proc/%d/stat", pid): fmt.Sprintf("%d (a) b) S %d 0 0 0 0 0 0 0 0 0 %d 0 0 0 0 0 1 0 %d 0 %d\n",
		pid, parent, ticks, started, mib<<20/os.Getpagesize())}
}

// counters are those of four CPUs after n rounds, of which only the first two work.
func counters(n int) map[string]string {
	return map[string]string{
		"proc/stat": fmt.Sprintf("cpu  9 9 9 9 9\ncpu0 %[1]d 0 0 0 0 0 0 0 %[1]d 0\ncpu1 %[2]d 0 0 %[3]d %[3]d\ncpu2 0 0 0 %[1]d 0\ncpu3 0 0 0 %[1]d 0\nintr 5\n",
			1000*n, 600*n, 200*n),
		"proc/meminfo": "MemTotal:  1000 kB\nMemFree: 10 kB\nMemAvailable:  900 kB\n",
		"proc/vmstat":  fmt.Sprintf("nr_free_pages 1\npgpgin %d\n", 10240*n),
		"proc/net/dev": fmt.Sprintf("Inter-| Receive\n lo: %[1]d 0 0 0 0 0 0 0 %[1]d 0\n eth0: %[1]d 0 0 0 0 0 0 0 %[2]d 0\n bond0: %[1]d 0 0 0 0 0 0 0 %[2]d 0\n", n*20<<20, n*30<<20),
	}
}

func TestHostMetrics(t *testing.T) {
	m := newMachine(t)
	first := m.read(counters(1))
	logtest.Equal(t, "the first reading, which has no rates", first.String(), "memory_percent=9.999999999999998")
	v := m.read(counters(2))
	logtest.Equal(t, "values", maps.Collect(v.All()), map[metric.Name]float64{
		metric.CPUPercent: 40, metric.IOWaitPercent: 5, metric.MemoryPercent: 10, metric.DiskReadMiBps: 1, metric.NetRxMiBps: 2, metric.NetTxMiBps: 3,
	})
	v = m.read(counters(1))
	logtest.Equal(t, "a counter that went back", v.Get(metric.NetRxMiBps), math.NaN())
}

func TestSharesAreOfWhatTheJobMayUse(t *testing.T) {
	const groups = "sys/fs/cgroup/"
	for name, tt := range map[string]struct {
		files       func(n int) map[string]string
		cpu, memory float64
	}{
		"cgroup v2, with reclaimable slab": {func(int) map[string]string {
			return map[string]string{
				"proc/10/cgroup": "0::/\n", groups + "memory.max": "1000\n", groups + "memory.current": "990\n",
				groups + "memory.stat": "inactive_file 90\nslab_reclaimable 650\nslab_unreclaimable 10\nslab 660\n",
			}
		}, 40, 25},
		"cgroup v1, with slab": {func(int) map[string]string {
			return map[string]string{
				"proc/10/cgroup": "4:memory:/\n", groups + "memory/memory.limit_in_bytes": "1000\n", groups + "memory/memory.usage_in_bytes": "990\n",
				groups + "memory/memory.stat": "total_inactive_file 90\n", groups + "memory/memory.kmem.usage_in_bytes": "650\n",
			}
		}, 40, 25},
		"cgroup v2, limited on a parent": {func(n int) map[string]string {
			return map[string]string{
				"proc/10/cgroup": "0::/job/step\n", groups + "job/step/cpu.max": "max 100000\n", groups + "job/step/memory.max": "max\n",
				groups + "job/cpu.max": "150000 100000\n", groups + "job/cpu.stat": fmt.Sprintf("usage_usec %d\n", n*14_250_000),
				groups + "job/memory.max": "1000\n", groups + "job/memory.current": "990\n", groups + "job/memory.stat": "anon 700\ninactive_file 200\nactive_file 90\n",
			}
		}, 95, 70},
		"cgroup v1, with only the top mounted": {func(n int) map[string]string {
			return map[string]string{
				"proc/10/cgroup": "4:memory:/docker/abc\n3:cpu,cpuacct:/docker/abc\n", groups + "cpu/cpu.cfs_quota_us": "100000\n", groups + "cpu/cpu.cfs_period_us": "100000\n",
				groups + "cpuacct/cpuacct.usage": fmt.Sprint(n * 9e9), groups + "memory/memory.limit_in_bytes": "1000\n",
				groups + "memory/memory.usage_in_bytes": "600\n", groups + "memory/memory.stat": "inactive_file 1\ntotal_inactive_file 100\n",
			}
		}, 90, 50},
		"cgroup v1 without limits": {func(int) map[string]string {
			return map[string]string{
				"proc/10/cgroup": "4:memory:/\n3:cpu:/\n", groups + "cpu/cpu.cfs_quota_us": "-1\n", groups + "cpu/cpu.cfs_period_us": "100000\n",
				groups + "memory/memory.limit_in_bytes": "9223372036854771712\n",
			}
		}, 40, 10},
	} {
		m := newMachine(t)
		m.read(counters(1), tt.files(1))
		v := m.read(counters(2), tt.files(2))
		logtest.Equal(t, name, []float64{v.Get(metric.CPUPercent), v.Get(metric.MemoryPercent)}, []float64{tt.cpu, tt.memory})
	}
}

func TestTheJobIsItsProcessTree(t *testing.T) {
	m := newMachine(t)
	// 13 is older than 10, so its parent was an earlier process with that PID.
	m.read(proc(1, 0, 1, 0, 64), proc(10, 1, 50, 0, 512), proc(11, 10, 51, 0, 256), proc(13, 10, 20, 0, 64), proc(14, 1, 60, 0, 64))
	v := m.read(proc(10, 1, 50, 1000, 512), proc(11, 1, 51, 500, 256), proc(12, 11, 70, 250, 256), proc(14, 1, 60, 1000, 64))
	logtest.Equal(t, "cores and memory", []float64{v.Get(metric.CPUCores), v.Get(metric.MemoryGiB)}, []float64{1.75, 1})
	for pid, want := range map[int]bool{1: false, 10: true, 11: true, 12: true, 13: false, 14: false, 99: false} {
		logtest.Equal(t, fmt.Sprint("InJob ", pid), m.InJob(pid), want)
	}

	// In a container, the driver's PID 11 may be the host's.
	for link, target := range map[string]string{"proc/self/ns/pid": "pid:[4026532000]", "proc/12/fd/7": "/dev/nvidia0", "proc/11/fd/0": "/dev/null"} {
		link = filepath.Join(m.system.root, link)
		logtest.Must(t, os.MkdirAll(filepath.Dir(link), 0o777))
		logtest.Must(t, os.Symlink(target, link))
	}
	logtest.Equal(t, "in a container", []bool{m.InContainer(), m.InJob(11), m.InJob(12)}, []bool{true, false, true})
}

func TestAnotherJobTakesThePlaceOfTheFirst(t *testing.T) {
	m := newMachine(t)
	m.read(proc(10, 1, 50, 0, 512), proc(11, 10, 51, 0, 256), proc(14, 1, 60, 0, 1024))
	v := m.Read(m.now.Add(time.Second), []Root{{PID: 14}})
	logtest.Equal(t, "memory", v.Get(metric.MemoryGiB), 1)
	logtest.Equal(t, "in the job", []bool{m.InJob(10), m.InJob(11), m.InJob(14)}, []bool{false, false, true})
	m.Read(m.now.Add(2*time.Second), nil)
	logtest.Equal(t, "in no job", m.InJob(14), false)
}

func TestARealProcess(t *testing.T) {
	child := exec.Command("cat")
	stdin, err := child.StdinPipe()
	logtest.Must(t, err)
	logtest.Must(t, child.Start())
	self, _ := Find(os.Getpid())
	p, found := Find(child.Process.Pid)
	logtest.Equal(t, "found, covered, covering", []bool{found, self.Covers(p.PID), p.Covers(self.PID)}, []bool{true, true, false})
	logtest.Equal(t, "another process with its PID", Process{p.PID, p.Started + 1}.Alive(), false)
	ended := p.Context(t.Context())
	logtest.Must(t, stdin.Close())
	<-ended.Done()
	logtest.Equal(t, "a zombie is alive", p.Alive(), false)
	logtest.Must(t, child.Wait())
}
