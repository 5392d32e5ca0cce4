//go:build linux && cgo

package main

import (
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/gpuboard/gpuboard/internal/testutil/logtest"
	"github.com/gpuboard/gpuboard/internal/testutil/standin"
	"github.com/gpuboard/gpuboard/metric"
)

func TestBothSourcesGiveTheSameNumbers(t *testing.T) {
	for _, source := range []string{"nvml", "smi"} {
		t.Run(source, func(t *testing.T) {
			m := newMachine(t, "1 load 3", "1 used 19818", "1 power 70.25", "1 fan !3")
			p := m.record("--source " + source)
			m.more("host/cpu_percent", 1)
			p.stop()
			m.wantLast(map[string]float64{
				"GPU_0/load": 97, "GPU_0/memory_utilization": 25, "GPU_0/memory_used_gib": 20, "GPU_0/memory_busy_percent": 11,
				"GPU_0/power_w": 312.5, "GPU_0/temperature_c": 61, "GPU_0/clock_sm_mhz": 1980, "GPU_0/clock_memory_mhz": 2619,
				"GPU_0/fan_percent": 40, "GPU_1/load": 3, "GPU_1/memory_used_gib": 19818.0 / 1024, "GPU/load_mean": 50, "GPU/load_min": 3,
				"GPU/memory_utilization_max": 25, "GPU/power_w": 382.75, "GPU/memory_peak_gib": 20,
				"GPU_1/fan_percent": -1, "GPU_0/throttled_seconds": -1, "GPU_0/ecc_errors": -1, "job/memory_gib": -1,
			})
			if l := m.log(); l.Last("GPU_0/energy_wh") <= 0 || l.Last("GPU/idle_seconds") <= 0 || !strings.Contains(l.Texts["gpuboard/devices"], uuid(1)) {
				t.Errorf("energy %v, idle %v, devices %q", l.Last("GPU_0/energy_wh"), l.Last("GPU/idle_seconds"), l.Texts["gpuboard/devices"])
			}
			p.said(0, "warning", "fan_percent")
			if events := m.log().Texts["gpuboard/events"]; !strings.Contains(events, "GPU 1: no fan") {
				t.Errorf("the missing sensor is not noted in %q", events)
			}
		})
	}
}

func TestTheWholeCatalogueIsRecorded(t *testing.T) {
	m := newMachine(t, "0 reasons 68")
	p := m.command("run"+fast, "--", "sh", "-c", `exec 9> dev/nvidia0; (while :; do sleep 1; done) & echo "0 processes $$:1024 $!:2048 1:512" >> $STANDIN; `+job)
	m.mkdir("logs")
	m.mkdir("dev") // in a container, only a process with a GPU open is believed
	p.start()
	m.more("GPU_0/job_memory_gib", 1)
	m.set("0 xid 79", "0 ecc 2")
	for _, d := range metric.All() {
		needsAdapter := d.Name == metric.RDMARxMiBps || d.Name == metric.RDMATxMiBps
		if d.Cadence != metric.Uncharted && d.Cadence != metric.OnStep && !needsAdapter {
			m.more(strings.Replace(string(d.Scope), "<i>", "0", 1)+"/"+string(d.Name), 1)
		}
	}
	m.set("1 load 10")
	m.until("another tenant's load", func() bool { return m.log().Last("GPU_1/load") == 10 })
	m.wantLast(map[string]float64{
		"GPU_0/job_memory_gib": 3, "GPU_1/job_memory_gib": -1, "GPU/load_mean": 97, "GPU/power_w": 312.5,
		"GPU_0/sm_active_percent": 81, "GPU_0/tensor_active_percent": 43, "GPU_0/pcie_rx_mibps": 1200, "GPU_0/pcie_tx_mibps": 300,
		"GPU_0/fp32_active_percent": 4, "GPU_0/memory_bandwidth_percent": 35, "GPU_0/sm_occupancy_percent": 30,
		"GPU_0/nvlink_rx_mibps": 5000, "GPU_0/nvlink_tx_mibps": 4000, "GPU_0/xid_errors": 1, "GPU_0/ecc_errors": 2,
	})
	m.touch("end")
	p.exits(7)
	p.said(1, "warning: GPU 0: Xid 79, the GPU has fallen off the bus", "warning: GPU 0: an uncorrected memory", "1. gpu_fault", "on the job's GPU 0,")
	l := m.log()
	if !strings.Contains(l.Texts["gpuboard/events"], "fallen off the bus") || !strings.Contains(l.Texts["gpuboard/report"], "gpu&#95;fault") {
		t.Errorf("texts: %q", l.Texts)
	}
	for tag, text := range l.Texts {
		if strings.Contains(text, "sleep") || strings.Contains(text, "STANDIN") {
			t.Errorf("%s holds the command: %s", tag, text)
		}
	}
}

// A call to any symbol that the old driver lacks would end the process.
func TestOldDriver(t *testing.T) {
	m := newMachine(t, "0 processes 1:100 2:200", "0 reasons 32")
	m.env = append(m.env, "LD_LIBRARY_PATH="+kit.Dir(standin.OldDriver))
	p := m.record("--source nvml")
	m.more("GPU_0/throttled_seconds", 2)
	p.stop()
	m.wantLast(map[string]float64{"GPU_0/load": 97, "GPU_0/memory_used_gib": 20.5, "GPU_0/sm_active_percent": -1})
	p.said(0, "lacks GPM")
	if events := m.log().Texts["gpuboard/events"]; !strings.Contains(events, "lacks GPM") {
		t.Errorf("the missing activity is not noted in %q", events)
	}
}

// On GH200 the driver's energy counter includes the CPU, and its power does not.
func TestEnergyOnAModuleIsTheGPUs(t *testing.T) {
	m := newMachine(t, "* log calls", "0 c2c 1", "1 name NVIDIA GH200 480GB")
	p := m.record("--source nvml")
	m.more("GPU_1/energy_wh", 4)
	p.stop()
	p.said(1, "the GPU's alone")
	if log := m.log(); log.Last("GPU_0/energy_wh") <= 0 || log.Last("GPU_1/energy_wh") <= 0 || strings.Contains(m.File("calls"), "TotalEnergy") {
		t.Errorf("the energy is %v, or comes from the module's counter", log.Values["GPU_0/energy_wh"])
	}
}

func TestGPMGoesByTheDriversAnswer(t *testing.T) {
	m := newMachine(t, "0 name NVIDIA GeForce RTX 5090", "0 capability 12.0", "0 fp32 !3", "1 gpm 0")
	p := m.record("--source nvml")
	m.more("GPU_0/sm_occupancy_percent", 1)
	p.stop()
	m.wantLast(map[string]float64{"GPU_0/memory_bandwidth_percent": 35, "GPU_0/fp32_active_percent": -1, "GPU_1/sm_active_percent": -1})
}

func TestDriverCalls(t *testing.T) {
	m := newMachine(t, "* gpus 8", "* log calls")
	p := m.command("record --logdir logs --interval 20ms").start()
	m.more("GPU_7/sm_active_percent", 2)
	p.stop()
	l, calls := m.log(), map[string]int{}
	for call := range strings.FieldsSeq(m.File("calls")) {
		calls[strings.TrimPrefix(strings.TrimPrefix(call, "nvml"), "Device")]++
	}
	samples, details := len(l.Values["GPU_0/load"]), len(l.Values["GPU_0/fan_percent"])
	windows := calls["GpmSampleGet"] // a detail sample that follows another too closely reuses its window
	want := map[string]int{"Init_v2": 1, "SystemGetDriverVersion": 1, "SystemGetCudaDriverVersion": 1, "EventSetCreate": 1, "GetCount_v2": details, "EventSetWait_v2": details}
	for perGPU, names := range map[*int]string{
		new(1):           "GetHandleByIndex_v2 GetUUID GetName GetNumGpuCores GetCudaComputeCapability GetComputeMode RegisterEvents GpmQueryDeviceSupport GetC2cModeInfoV",
		new(2):           "GpmSampleAlloc",
		&samples:         "GetUtilizationRates GetMemoryInfo_v2 GetPowerUsage GetTemperature GetCurrentClocksEventReasons",
		new(2 * samples): "GetClockInfo",
		&details:         "GetFanSpeed GetEnforcedPowerLimit GetTotalEnergyConsumption GetTotalEccErrors GetMigMode GetComputeRunningProcesses_v3 GetGraphicsRunningProcesses_v3",
	} {
		for name := range strings.FieldsSeq(names) {
			want[name] = 8 * *perGPU
		}
	}
	want["GpmSampleGet"], want["GpmMetricsGet"] = windows, windows-8
	if diff := cmp.Diff(want, calls); diff != "" || windows > 8*details {
		t.Errorf("%d samples, %d with detail, %d GPM windows:\n%s", samples, details, windows, diff)
	}
}

func TestUnusualMachines(t *testing.T) {
	for _, tt := range []struct {
		name, flags, visible string
		script               []string
		want                 map[string]float64
		says                 string
	}{
		{
			"MIG", "", "", []string{"0 instances 2", "0 load !3", "0 used !4", "0/0 used 1024", "0/1 used 2048", "0/1 total 10240", "* gpus 1"},
			map[string]float64{"GPU_0/load": -1, "GPU_0_mig0/memory_used_gib": 1, "GPU_0_mig1/memory_utilization": 20, "GPU/memory_peak_gib": 2, "GPU/power_w": 312.5},
			"does not measure under MIG",
		},
		{
			"one MIG instance", "", "MIG-a0000011", []string{"1 instances 2", "1 load !3"},
			map[string]float64{"GPU_0/load": -1, "GPU_1_mig0/memory_used_gib": -1, "GPU_1_mig1/memory_used_gib": 20}, "recording GPU 1 of",
		},
		{
			"MIG through nvidia-smi", "--source smi", "MIG-a0000011", []string{"1 instances 2", "1 load !3", "1 used !4"},
			map[string]float64{"GPU_0/power_w": -1, "GPU_1/power_w": 312.5, "GPU_1/memory_used_gib": -1}, "no memory for each MIG instance",
		},
		{
			"GB10", "", "", []string{"* used !3", "0 processes 1:1024 2:2048"},
			map[string]float64{"GPU_0/memory_used_gib": 3, "GPU_0/memory_utilization": -1, "GPU_1/memory_used_gib": -1}, "shared with the host",
		},
		{
			"Jetson", "", "", []string{"* used !3", "* load !3", "* power !3", "* temperature !3", "* processes !3"},
			map[string]float64{"GPU_0/load": -1, "GPU/idle_seconds": -1}, "offers no metrics",
		},
		{
			"WSL2", "", "", []string{"* load !3", "* name \xf8\x95\xa0", "0 processes 1:-1 0:5 99999999:5"},
			map[string]float64{"GPU_0/load": -1, "GPU/idle_seconds": -1, "GPU_0/memory_used_gib": 20}, "no load, which",
		},
		{"a GPU of another cgroup", "", "0", []string{"0 lost !4"}, map[string]float64{"GPU_0/load": -1, "GPU_1/load": 97}, "recording GPU 1 through"},
		{"deprecated call", "", "", []string{"* old_temperature !26"}, map[string]float64{"GPU_0/temperature_c": 61}, "through NVML"},
		{"senseless process count", "", "", []string{"* processes !7"}, map[string]float64{"GPU_0/load": 97}, "through NVML"},
		{"mixed models", "", "1", []string{"0 name T4"}, map[string]float64{"GPU_0/load": 97, "GPU_1/load": 97}, "CUDA numbers mixed models"},
		{"the flag overrides", "--gpus " + uuid(0)[:12], "1", nil, map[string]float64{"GPU_0/load": 97, "GPU_1/load": -1}, "recording GPU 0 of"},
		{"all hidden", "", "-1", nil, map[string]float64{"GPU_0/load": -1}, "hides all"},
		{"no NVML", "", "", []string{"* nvml !999"}, map[string]float64{"GPU_0/load": 97}, "falling back on nvidia-smi (NVML: unknown error)"},
		{"rejected field", "--source smi", "", []string{"* smi_rejects compute_cap"}, map[string]float64{"GPU_0/load": 97}, "through nvidia-smi"},
		{"infoROM", "--source smi", "", []string{"* smi_warns WARNING: infoROM is corrupted at gpu 0000:00:1E.0"}, map[string]float64{"GPU_1/load": 97}, "infoROM"},
		{"needs a reset", "--source smi", "", []string{"0 fan !16"}, map[string]float64{"GPU_0/load": -1, "GPU_1/load": 97}, "warning: GPU 0: no readings, since the driver has lost it ([GPU requires reset])"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			m := newMachine(t, tt.script...)
			if tt.visible != "" {
				m.env = append(m.env, "CUDA_VISIBLE_DEVICES="+tt.visible)
			}
			p := m.record(tt.flags)
			p.says(tt.says)
			m.more("host/memory_percent", 2)
			p.stop()
			m.wantLast(tt.want)
			p.said(1, tt.says)
			if text := m.log().Texts["gpuboard/devices"]; strings.Contains(text, "\ufffd") {
				t.Errorf("a garbage name was kept: %q", text)
			}
		})
	}
}

func TestClientsOfMPSBelongToTheJob(t *testing.T) {
	m := newMachine(t, "0 processes 1:30")
	m.mkdir("logs")
	m.mkdir("dev")
	m.command("run"+fast, "--", "sh", "-c", `exec 9> dev/nvidia0; echo "0 mps $$:2048" >> $STANDIN; exec sleep 1000`).start()
	m.more("GPU_0/job_memory_gib", 1)
	m.wantLast(map[string]float64{"GPU_0/job_memory_gib": 2})
}

func TestRecordEndsWithItsProcess(t *testing.T) {
	m := newMachine(t)
	other := m.command("", "-c", job)
	other.Path = "/bin/sh"
	other.start()
	p := m.record("--pid " + strconv.Itoa(other.Process.Pid))
	m.more("job/cpu_cores", 1)
	m.touch("end") // and nobody reaps it
	p.exits(0)
	m.wantShapes(map[string]string{"job/memory_gib": "v"})
}

func TestRecordingAProcessAgainIsNoNewStart(t *testing.T) {
	m := newMachine(t)
	for starts := 1; starts <= 2; starts++ {
		other := m.command("", "-c", job)
		other.Path = "/bin/sh"
		other.start()
		for range 2 {
			m.record("--duration 100ms --pid " + strconv.Itoa(other.Process.Pid)).exits(0)
		}
		logtest.Equal(t, "starts and outcome", m.startsAndOutcome(), []any{starts, "finished"})
	}
	m.touch("end")
}

func TestSidecarsThatStartTogetherShareNothing(t *testing.T) {
	m := newMachine(t)
	var all []*process
	for range 64 {
		all = append(all, m.command("record --logdir logs --name node --duration 0 --quiet").start())
	}
	for _, p := range all {
		_ = p.Wait() // so many at once may be too slow to close in time, which is not the point here
	}
	dirs, err := os.ReadDir(m.Path("logs/gpu"))
	must(t, err)
	for _, dir := range dirs {
		if files, _ := os.ReadDir(m.Path("logs/gpu/" + dir.Name())); len(files) > 1 {
			t.Errorf("%s holds %d files", dir.Name(), len(files))
		}
	}
	if len(dirs) != 64 || !slices.ContainsFunc(dirs, func(d os.DirEntry) bool { return d.Name() == "node.64" }) {
		t.Errorf("%d directories", len(dirs))
	}
}
