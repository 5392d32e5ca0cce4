//go:build linux

package amd

import (
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gpuboard/gpuboard/internal/gpu"
	"github.com/gpuboard/gpuboard/internal/testutil/amdtree"
	"github.com/gpuboard/gpuboard/internal/testutil/logtest"
	"github.com/gpuboard/gpuboard/metric"
)

var nan = math.NaN()

func open(tree *amdtree.Tree) *Session {
	m := At(tree.Path("sys"))
	m.Proc = tree.Path("proc")
	return NewSession(m)
}

func read(t *testing.T, s *Session) []metric.Device {
	t.Helper()
	snapshot, err := s.Read(t.Context(), gpu.Request{})
	logtest.Must(t, err)
	return snapshot.Devices
}

func each[T, U any](list []T, f func(T) U) (out []U) {
	for _, item := range list {
		out = append(out, f(item))
	}
	return out
}

func values(gpus []metric.Device, name metric.Name) []float64 {
	return each(gpus, func(d metric.Device) float64 { return d.Values.Get(name) })
}

func TestQuickAndFullReadings(t *testing.T) {
	tree := amdtree.New(t.TempDir())
	card := tree.Add(amdtree.MI300X, 0x0a)
	card.SetTable(map[int]any{24: uint64(7200 << 16)})
	card.Set("ras/gfx_err_count", "ue: 2\nce: 40")
	card.Set("ras/umc_err_count", "ue: 1\nce: 0")
	card.Set("ras/sdma_err_count", "Query currently inaccessible")
	s := open(tree)
	full, err := s.Read(t.Context(), gpu.Request{})
	logtest.Must(t, err)
	d := full.Devices[0]
	logtest.Equal(t, "identity", []any{full.Source, full.DriverVersion, d.Name, d.UUID, d.ComputeCapability, d.Multiprocessors, len(full.Notes)},
		[]any{"amd", "6.14.14", "AMD Instinct MI300X", card.UUID, "gfx942", 304, 0})
	logtest.Equal(t, "a full reading", d.Values.String(), "load=97 memory_used_gib=20 memory_busy_percent=11 "+
		"power_w=612.5 energy_wh=2 temperature_c=61 clock_sm_mhz=2100 clock_memory_mhz=1300 ecc_errors=3 memory_total_gib=192 memory_free_gib=172 power_limit_w=750")

	card.Show(40, 300, 96)
	quick, err := s.Read(t.Context(), gpu.Request{Quick: true})
	logtest.Must(t, err)
	logtest.Equal(t, "a quick reading", quick.Devices[0].Values.String(),
		"load=40 memory_used_gib=96 memory_busy_percent=11 power_w=300 memory_total_gib=192 memory_free_gib=96")
}

func TestCloseLeavesNothingOpen(t *testing.T) {
	tree := amdtree.New(t.TempDir())
	tree.Add(amdtree.RX7900, 3).SetTable(map[int]any{112: uint64(0)})
	openFiles := func() (names []string) {
		for _, fd := range list("/proc/self/fd", "") {
			if target, _ := os.Readlink(fd); strings.HasPrefix(target, tree.Root) {
				names = append(names, filepath.Base(target))
			}
		}
		return names
	}
	s := open(tree)
	for range 3 {
		read(t, s)
	}
	logtest.Equal(t, "files that are read at every sample", len(openFiles()), 6)
	s.Close()
	logtest.Equal(t, "after Close", openFiles(), nil)
}

func TestARadeonIsNamedAfterLibdrm(t *testing.T) {
	tree := amdtree.New(t.TempDir())
	tree.Add(amdtree.RX7900, 3)
	logtest.Equal(t, "without the list", read(t, open(tree))[0].Name, "AMD GPU 744c")
	tree.Write("usr/share/libdrm/amdgpu.ids", "1.0.0\n744C,\tCC,\tAMD Radeon RX 7900 XT\n744C,\tC8,\tAMD Radeon RX 7900 XTX\n")
	logtest.Equal(t, "with it", read(t, open(tree))[0].Name, "AMD Radeon RX 7900 XTX")
}

func TestAFileThatFailsCostsItsOwnValue(t *testing.T) {
	tree := amdtree.New(t.TempDir())
	card := tree.Add(amdtree.RX7900, 3)
	card.Set("hwmon/temp2_input", 75_000)
	s := open(tree)
	before := read(t, s)[0].Values
	for file, name := range map[string]metric.Name{
		"gpu_busy_percent": metric.Load, "hwmon/temp1_input": metric.TemperatureC, "ras/umc_err_count": metric.ECCErrors,
	} {
		good := readText(card.Path(file), "")
		for _, bad := range []string{"", "N/A", "4294967295"} {
			card.Set(file, bad)
			want, d := before, read(t, s)[0]
			want.Set(name, nan)
			logtest.Equal(t, file+" holds "+bad, d.Values.String(), want.String())
			logtest.Fails(t, d.Err, filepath.Base(file))
		}
		card.Set(file, good)
	}
	logtest.Equal(t, "afterwards", read(t, s)[0].Values.String(), before.String())
}

func TestAPowerFileThatNeverWorksGivesWayToTheOther(t *testing.T) {
	tree := amdtree.New(t.TempDir())
	card := tree.Add(amdtree.MI300X, 3)
	logtest.Must(t, os.Mkdir(card.Path("hwmon/power1_average"), 0o777))
	d := read(t, open(tree))[0]
	logtest.Equal(t, "power", []any{d.Values.Get(metric.PowerW), d.Err}, []any{612.5, nil})
}

// hang replaces a file with a pipe, which blocks its reader until release is called.
func hang(t *testing.T, path string) (release func()) {
	logtest.Must(t, os.Remove(path))
	logtest.Must(t, syscall.Mkfifo(path, 0o666))
	release = func() {
		if f, err := os.OpenFile(path, os.O_WRONLY|syscall.O_NONBLOCK, 0); err == nil {
			f.Close()
		}
	}
	t.Cleanup(release)
	return release
}

func TestAFileThatHangsCostsItsOwnValue(t *testing.T) {
	tree := amdtree.New(t.TempDir())
	first, second := tree.Add(amdtree.MI300X, 1), tree.Add(amdtree.MI300X, 2)
	s := open(tree)
	read(t, s)
	release := hang(t, first.Path("gpu_busy_percent"))
	hang(t, second.Path("hwmon/power1_input"))
	for range 3 {
		gpus := read(t, s)
		logtest.Equal(t, "load", values(gpus, metric.Load), []float64{nan, 97})
		logtest.Equal(t, "power", values(gpus, metric.PowerW), []float64{612.5, nan})
		logtest.Fails(t, gpus[0].Err, "gpu_busy_percent: it does not answer")
		logtest.Equal(t, "stuck reads", len(s.batch.stuck), 2)
	}
	release()
	first.Set("gpu_busy_percent", 50)
	for read(t, s)[0].Values.Get(metric.Load) != 50 {
		time.Sleep(time.Millisecond)
	}
}

func TestABatchWaitsOnceForAllThatHangs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var b batch
		release := make(chan struct{})
		defer close(release)
		tasks := make([]task, 20)
		for _, limit := range []time.Duration{serialTimeout + parallelTimeout, 0} {
			for i := range tasks {
				if tasks[i].work == nil {
					tasks[i].work = []func(){func() { <-release }, func() {}}[i%2]
				}
				b.add(&tasks[i])
			}
			start := time.Now()
			b.run()
			logtest.Equal(t, "the wait", time.Since(start), limit)
			for i := range tasks {
				logtest.Equal(t, fmt.Sprint("task ", i, " is late"), tasks[i].late, i%2 == 0)
			}
		}
	})
}

func TestASuspendedCardIsLeftAlone(t *testing.T) {
	tree := amdtree.New(t.TempDir())
	card := tree.Add(amdtree.RX7900, 3)
	card.Set("power/runtime_status", "suspended")
	for _, sensor := range []string{"gpu_busy_percent", "mem_busy_percent", "gpu_metrics", "hwmon/power1_average", "hwmon/temp1_input", "ras/umc_err_count"} {
		hang(t, card.Path(sensor))
	}
	s := open(tree)
	d := read(t, s)[0]
	logtest.Equal(t, "asleep", []bool{errors.Is(d.Err, gpu.ErrSuspended), s.batch.anyStuck()}, []bool{true, false})
	logtest.Equal(t, "values", each([]metric.Name{metric.Load, metric.MemoryUsedGiB, metric.ClockSMMHz}, d.Values.Get), []float64{0, 20, nan})

	tree.Remove("sys/class/drm")
	tree.Cards = nil
	tree.AddSensors(amdtree.RX7900, d.Board)
	d = read(t, s)[0]
	logtest.Equal(t, "awake", []any{d.Err, d.Values.Get(metric.PowerW)}, []any{nil, 612.5})
}

func TestLostCards(t *testing.T) {
	tree := amdtree.New(t.TempDir())
	first, second := tree.Add(amdtree.MI300X, 1), tree.Add(amdtree.MI300X, 2)
	s := open(tree)
	read(t, s)
	tree.Remove(first.Dir)
	gpus := read(t, s)
	logtest.Equal(t, "lost", []bool{gpu.Lost(&gpus[0]), errors.Is(gpus[0].Err, gpu.ErrLost), gpu.Lost(&gpus[1])}, []bool{true, true, false})

	tree.Remove(second.Dir)
	for range 2 {
		snapshot, err := s.Read(t.Context(), gpu.Request{})
		logtest.Equal(t, "all are lost", []any{errors.Is(err, gpu.ErrLost), len(snapshot.Devices)}, []any{true, 2})
	}
	tree.AddSensors(amdtree.MI300X, "0000:01:00.0") // A driver that is loaded anew gives other numbers.
	tree.AddSensors(amdtree.MI300X, "0000:02:00.0")
	logtest.Equal(t, "after a reload", values(read(t, s), metric.Load), []float64{97, 97})
}

func TestTheDiesOfAnMI250CountPowerOnce(t *testing.T) {
	tree := amdtree.New(t.TempDir())
	for _, bus := range []int{0xc1, 0xc6, 0xc9, 0xce} {
		tree.Add(amdtree.MI250X, bus)
	}
	tree.Cards[1].Set("hwmon/power1_average", 0)
	logtest.Must(t, os.Remove(tree.Cards[3].Path("hwmon/power1_average")))
	gpus := read(t, open(tree))
	logtest.Equal(t, "power", values(gpus, metric.PowerW), []float64{612.5, nan, 612.5, nan})
	logtest.Equal(t, "boards", each(gpus, func(d metric.Device) string { return fmt.Sprint(d.Board[5:8], d.InstanceID, d.Err) }),
		[]string{"c1:0<nil>", "c1:1<nil>", "c9:0<nil>", "c9:1<nil>"})
}

func TestPartitions(t *testing.T) {
	tree := amdtree.New(t.TempDir())
	card := tree.AddPartitioned(amdtree.MI300X, 0x0a, 2)
	tree.Write("sys/class/drm/card2/device/uevent", "MODALIAS=platform:amdgpu_xcp_0\n")
	tree.Hold(10, card.Nodes[1], 30)
	tree.Hold(11, card.Nodes[1], 6)
	s := open(tree)
	snapshot, err := s.Read(t.Context(), gpu.Request{})
	logtest.Must(t, err)
	gpus := snapshot.Devices
	logtest.Equal(t, "power", values(gpus, metric.PowerW), []float64{612.5, nan})
	logtest.Equal(t, "free memory", values(gpus, metric.MemoryFreeGiB), []float64{96, 60})
	logtest.Equal(t, "the card's load", values(gpus, metric.Load), []float64{97, 97})
	logtest.Equal(t, "a note on that", strings.Contains(fmt.Sprint(snapshot.Notes), "GPUs 0, 1: load is that of the whole card"), true)

	card.SetTable(map[int]any{338: uint16(2), 344: [4]uint32{0, 0, 0, 4}, 344 + 232: [4]uint32{90, 90, 100, 100}})
	logtest.Equal(t, "their own loads", values(read(t, s), metric.Load), []float64{1, 95})

	tree.Hold(10, card.Nodes[1], 40)
	quick, err := s.Read(t.Context(), gpu.Request{Quick: true})
	logtest.Must(t, err)
	logtest.Equal(t, "used memory in a quick reading", values(quick.Devices, metric.MemoryUsedGiB), []float64{0, 46})

	tree.Remove(card.Nodes[0].Render)
	logtest.Equal(t, "the second, seen alone", values(read(t, open(tree)), metric.PowerW), []float64{nan})
	tree.Write(card.Nodes[0].Render, "")

	tree.Remove(card.Nodes[1].Dir)
	card.Set("current_compute_partition", "DPX")
	logtest.Equal(t, "the first, seen alone", values(read(t, open(tree)), metric.MemoryTotalGiB), []float64{96})
}

func TestPools(t *testing.T) {
	for name, tt := range map[string]struct {
		integrated      bool
		bank, vram, gtt float64
		want            pool
	}{
		"a card in a large host":        {false, 16, 16, 250, vram},
		"a card without KFD":            {false, 0, 16, 250, vram},
		"an APU":                        {true, 30, 4, 30, gtt},
		"an APU with gttsize set":       {true, 62, 1, 120, gtt},
		"an APU under an older driver":  {true, 4, 4, 30, vram},
		"an APU with a large carve-out": {true, 96, 96, 16, vram},
		"an MI300A":                     {false, 128, 0, 500, kfdBank},
	} {
		c := card{integrated: tt.integrated}
		c.choosePool(tt.bank, tt.vram, tt.gtt)
		logtest.Equal(t, name, c.pool, tt.want)
	}
}

func TestOnlyUsableCardsAreListed(t *testing.T) {
	tree := amdtree.New(t.TempDir())
	for _, bus := range []int{5, 4, 3, 2, 1} {
		tree.Add(amdtree.MI300X, bus)
	}
	tree.Remove(tree.Cards[4].Nodes[0].Dir + "/properties") // as where the cgroup forbids it
	tree.Remove(tree.Cards[1].Nodes[0].Render)
	logtest.Equal(t, "bus, index and ordinal", each(read(t, open(tree)), func(d metric.Device) string { return fmt.Sprint(d.Board[5:8], d.Index, d.Ordinal) }),
		[]string{"02:0 2", "03:1 1", "05:3 0"})
}

func TestWhyThereIsNone(t *testing.T) {
	for _, tt := range []struct {
		remove  string
		refusal error
		want    string
	}{
		{"sys", nil, "set GPUBOARD_SYSFS"},
		{"sys/class sys/bus", nil, "there is no AMD card"},
		{"sys/class sys/module", nil, "its driver is not loaded"},
		{"sys/class", nil, "has not taken it"},
		{"sys/class/kfd dev/kfd", nil, "offers no compute"},
		{"sys/class/kfd/kfd/topology/nodes/1", nil, "offers no compute"},
		{"dev/kfd", nil, "--device /dev/kfd --device /dev/dri"},
		{"dev/dri", nil, "open /dev/dri/renderD128: no such file"},
		{"", syscall.EACCES, "join the render group"},
		{"", syscall.EPERM, "check that the job asked for GPUs"},
	} {
		tree := amdtree.New(t.TempDir())
		tree.Add(amdtree.MI300X, 1)
		for name := range strings.FieldsSeq(tt.remove) {
			tree.Remove(name)
		}
		s := open(tree)
		if tt.refusal != nil {
			s.machine.mayOpen = func(string) error { return tt.refusal }
		}
		_, err := s.Read(t.Context(), gpu.Request{})
		logtest.Fails(t, err, tt.want)
		logtest.Equal(t, tt.want+" is ErrNoGPU", errors.Is(err, gpu.ErrNoGPU), true)
	}
}

func BenchmarkEightCards(b *testing.B) {
	tree := amdtree.New(b.TempDir())
	for bus := range 8 {
		tree.Add(amdtree.MI300X, bus)
	}
	for name, r := range map[string]gpu.Request{"quick": {Quick: true}, "full": {}} {
		b.Run(name, func(b *testing.B) {
			s := open(tree)
			for b.Loop() {
				if _, err := s.Read(b.Context(), r); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
