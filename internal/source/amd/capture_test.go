//go:build linux

package amd

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gpuboard/gpuboard/internal/gpu"
	"github.com/gpuboard/gpuboard/internal/testutil/amdtree"
	"github.com/gpuboard/gpuboard/internal/testutil/logtest"
	"github.com/gpuboard/gpuboard/metric"
)

func capture(t *testing.T, name string) string { return logtest.RealData(t, "gpu-captures/"+name) }

// mount links captured directories into a sysfs whose every card may be used.
func mount(t *testing.T, links map[string]string) Machine {
	sys := filepath.Join(t.TempDir(), "sys")
	for name, target := range links {
		logtest.Must(t, os.MkdirAll(filepath.Dir(filepath.Join(sys, name)), 0o777))
		logtest.Must(t, os.Symlink(target, filepath.Join(sys, name)))
	}
	return Machine{Sys: sys, Proc: t.TempDir()}
}

func TestCapturedCards(t *testing.T) {
	absent := math.NaN()
	names := []metric.Name{
		metric.Load, metric.MemoryBusyPercent, metric.MemoryUsedGiB, metric.MemoryTotalGiB, metric.TemperatureC,
		metric.PowerW, metric.PowerLimitW, metric.ClockSMMHz, metric.ClockMemoryMHz, metric.FanPercent,
		metric.Throttled, metric.EnergyWh, metric.ECCErrors,
	}
	cards := map[string]struct {
		busID, uuid string
		values      []float64
	}{
		"rx6900xt": {"0000:0c:00.0", "GPU-946d7e1ef9b172dd", []float64{3, 0, 668274688. / gib, 17163091968. / gib, 56, 36, 289, 500, 1000, 0, 0}},
		"rx580":    {"0000:09:00.0", "", []float64{11, 2, 0.5, 4, 44, 41.045, 155, 798.08, 1750, 35 / 2.55, absent}},
		"phoenix":  {"0000:64:00.0", "", []float64{0, absent, 211398656. / gib, 31433977856. / gib, 25, 3.103, absent, 800, absent, absent, absent}},
		"rx7600s":  {"0000:03:00.0", "", []float64{0, absent, absent, absent, 53, 1, 95, 0, 96, 76 / 2.55, 0}},
		"rx7800xt": {"0000:03:00.0", "", []float64{2, absent, absent, absent, 24, 32, 236, 2011, 456, 89 / 2.55, 0}},
		"rx9070":   {"0000:03:00.0", "", []float64{25, absent, absent, absent, 48, 49, 200, 900, 1124, 117 / 2.55, 0}},
	}
	trees := list(capture(t, "lact/amd"), "")
	logtest.Equal(t, "captured trees", len(trees), len(cards))
	for _, tree := range trees {
		t.Run(filepath.Base(tree), func(t *testing.T) {
			links := map[string]string{"class/drm": tree}
			if exists(tree + "/kfd") {
				links["class/kfd/kfd"] = tree + "/kfd"
			}
			session := NewSession(mount(t, links))
			gpus, want := read(t, session), cards[filepath.Base(tree)]
			logtest.Equal(t, "identity", each(gpus, func(d metric.Device) []any { return []any{d.Index, d.Board, d.UUID, d.Err} }), [][]any{{0, want.busID, want.uuid, nil}})
			logtest.Equal(t, "values", each(names, gpus[0].Values.Get), append(want.values, absent, absent))
			discrete, _ := session.Find()
			logtest.Equal(t, "discrete", discrete, filepath.Base(tree) != "phoenix")
		})
	}
}

func TestCapturedAPU(t *testing.T) {
	tree := capture(t, "lact/amd/phoenix")
	d := read(t, NewSession(mount(t, map[string]string{"class/drm": tree, "class/kfd/kfd": tree + "/kfd"})))[0]
	logtest.Equal(t, "the chip", []any{d.ComputeCapability, d.Multiprocessors, d.Cores, d.LoadSticks}, []any{"gfx1103", 12, 768, true})
	d = read(t, NewSession(mount(t, map[string]string{"class/drm": tree})))[0]
	logtest.Equal(t, "the pool without KFD", d.Values.Get(metric.MemoryTotalGiB), 31433977856./gib)
}

func TestCapturedIntelCardsAreNotTaken(t *testing.T) {
	for _, name := range []string{"b580-6.16", "a380-i915"} {
		_, err := NewSession(mount(t, map[string]string{"class/drm": capture(t, "lact/intel/"+name)})).Read(t.Context(), gpu.Request{})
		logtest.Fails(t, err, "there is no AMD card")
	}
}

func TestCapturedTables(t *testing.T) {
	for name, want := range map[string][]float64{ // hotspot, load, limits
		"lact/amd/rx6900xt/card0/device/gpu_metrics": {59, 3, 0},
		"lact/amd/rx7600s/card1/device/gpu_metrics":  {54, 0, 1 << 36},
		"lact/amd/rx7800xt/card1/device/gpu_metrics": {31, 24, 0},
		"lact/amd/rx9070/card1/device/gpu_metrics":   {52, 25, 0},
		"mangohud/gpu_metrics":                       {49, 64, 0},
		"lact/amd/phoenix/card1/device/gpu_metrics":  nil,
		"mangohud/gpu_metrics_apu":                   nil,
		"mangohud/gpu_metrics_invalid":               nil,
	} {
		data, err := os.ReadFile(capture(t, name))
		logtest.Must(t, err)
		var got []float64
		if table, err := parseTable(data); err == nil {
			got = []float64{table.hotspot, table.load, float64(table.limits)}
		}
		logtest.Equal(t, name, got, want)
	}
}

func TestCapturedMI210Host(t *testing.T) {
	gpus := read(t, NewSession(mount(t, map[string]string{"class/kfd/kfd/topology": capture(t, "k8s-device-plugin/topo-mi210-xgmi-pcie")})))
	bus := func(i int) string { return gpus[i].Board[5:7] }
	logtest.Equal(t, "by index", each([]int{0, 1, 2, 3, 4, 5, 6, 7}, bus), strings.Fields("03 26 43 63 83 a3 c3 e3"))
	hip := visible(under(), gpus)
	logtest.Equal(t, "in HIP's order", each(hip, bus), strings.Fields("63 43 03 26 e3 c3 83 a3"))
	logtest.Equal(t, "UUIDs", []string{gpus[hip[0]].UUID, gpus[hip[2]].UUID}, []string{"GPU-1901ead3a2ecd4a6", "GPU-93bb3629c01aea1c"})
	logtest.Equal(t, "the chip", []any{gpus[0].ComputeCapability, gpus[0].Multiprocessors, gpus[0].InstanceID}, []any{"gfx90a", 104, ""})
}

func TestCapturedMI308Host(t *testing.T) {
	tree := amdtree.New(t.TempDir())
	cards := strings.Fields("0000:0a 0000:80 0000:a4 0000:c8 0001:0b 0001:81 0001:a5 0001:c9")
	for _, card := range cards {
		tree.AddSensors(amdtree.MI300X, card+":00.0")
	}
	tree.Remove("sys/class/kfd/kfd/topology")
	logtest.Must(t, os.Symlink(capture(t, "k8s-device-plugin/topology-parsing-mi308/topology"), tree.Path("sys/class/kfd/kfd/topology")))
	tree.Hold(77, amdtree.Node{GPUID: 59065}, 3)

	gpus := read(t, NewSession(Machine{Sys: tree.Path("sys"), Proc: t.TempDir()}))
	logtest.Equal(t, "partitions", len(gpus), 32)
	for i, d := range gpus {
		logtest.Equal(t, "address", d.Board+"/"+d.InstanceID, fmt.Sprintf("%s:00.0/%d", cards[i/4], i%4))
		logtest.Equal(t, d.Board+" has power", d.Values.Has(metric.PowerW), i%4 == 0)
		logtest.Equal(t, d.Board+" is of the first card", d.UUID == "GPU-084cafeae17e7696", i < 4)
	}
	logtest.Equal(t, "total memory", gpus[0].Values.Get(metric.MemoryTotalGiB), 48)
	logtest.Equal(t, "used memory", values(gpus[:4], metric.MemoryUsedGiB), []float64{0, 0, 3, 0})
}

func TestCapturedProcess(t *testing.T) {
	tree := amdtree.New(t.TempDir())
	node := tree.Add(amdtree.RX7900, 3).Nodes[0]
	tree.Write(node.Dir+"/gpu_id", "23334\n")
	for entry := range strings.SplitSeq(readText(capture(t, "gpuflo"), "kfd-after.txt"), "file\t") {
		if name, value, ok := strings.Cut(entry, "\nvalue\t"); ok {
			tree.Write("sys/class/kfd/kfd/proc/90001/"+name, value)
		}
	}
	logtest.Equal(t, "on the host", read(t, open(tree))[0].Processes, []metric.Process{{PID: 90001, MemoryGiB: 409726976. / gib}})

	contain(t, tree)
	openRenderNode(t, tree, 4242, "7", node, readText(capture(t, "gpuflo"), "fdinfo-7"))
	logtest.Equal(t, "in a container", read(t, open(tree))[0].Processes, []metric.Process{{PID: 4242, MemoryGiB: 348266496. / gib}})
}
