package source

import (
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/gpuboard/gpuboard/internal/gpu"
	"github.com/gpuboard/gpuboard/internal/testutil/logtest"
	"github.com/gpuboard/gpuboard/metric"
)

const visibleDevices = "CUDA_VISIBLE_DEVICES"

func machine() []metric.Device {
	return []metric.Device{
		{Index: 0, UUID: "GPU-aa11", Name: "A100"},
		{Index: 1, UUID: "GPU-aa22", Name: "A100"},
		{Index: 2, UUID: "GPU-bb33", Name: "A100", Instances: []metric.Device{
			{Index: 0, UUID: "MIG-cc44", InstanceID: "1/0"},
			{Index: 1, UUID: "MIG-dd55", InstanceID: "2/0"},
		}},
	}
}

func pick(t *testing.T, list string, gpus []metric.Device) (string, error) {
	t.Helper()
	s, err := Select(list)
	if err != nil {
		return "", err
	}
	chosen, err := s.Apply(gpus)
	var names []string
	for id := range gpu.All(chosen) {
		names = append(names, strings.TrimPrefix(id.String(), "GPU_"))
	}
	return strings.Join(names, " "), err
}

func TestVisibleDevices(t *testing.T) {
	for env, want := range map[string]string{
		"": "", "-1": "", "NoDevFiles": "", "7": "", "0,0": "", "GPU-aa": "",
		"1": "1", "1,0": "0 1", " 1 , 0 ": "0 1", "0,-1,1": "0", "1,9,0": "1", "1,": "1", "1gpu,0x": "0 1",
		"GPU-aa22": "1", "GPU-aa1,GPU-zz,GPU-aa2": "0", "2": "2 2_mig0 2_mig1",
		"0,GPU-aa22": "0", "GPU-aa22,0": "1", "0,MIG-dd55,1": "0", "GPU-aa22,MIG-dd55": "1 2 2_mig1",
		"MIG-dd55": "2 2_mig1", "MIG-c": "2 2_mig0", "MIG-GPU-bb33/2/0": "2 2_mig1", "MIG-GPU-bb33/3/0": "",
	} {
		t.Setenv(visibleDevices, env)
		got, err := pick(t, "", machine())
		if got != want || (err != nil) != (want == "") || err != nil && !strings.Contains(err.Error(), "hides all") {
			t.Errorf("%q: got %q, %v; want %q", env, got, err, want)
		}
	}
	os.Unsetenv(visibleDevices)
	if got, _ := pick(t, "", machine()); got != "0 1 2 2_mig0 2_mig1" {
		t.Errorf("unset: got %q", got)
	}
}

func TestCUDACountsOnlyWhatItMayOpen(t *testing.T) {
	t.Setenv(visibleDevices, "0")
	if got, _ := pick(t, "", machine()[1:2]); got != "1" {
		t.Errorf("got %q, want 1", got)
	}
}

func TestALostGPUDoesNotEndTheList(t *testing.T) {
	t.Setenv(visibleDevices, "GPU-aa11,GPU-aa22")
	gpus := machine()
	gpus[0] = metric.Device{Err: gpu.ErrLost}
	if got, _ := pick(t, "", gpus); got != "0 1" {
		t.Errorf("got %q, want 0 1", got)
	}
}

func TestListOverridesTheEnvironment(t *testing.T) {
	t.Setenv(visibleDevices, "")
	for list, want := range map[string]string{"all": "0 1 2 2_mig0 2_mig1", "0,GPU-aa22": "0 1", "1,1": "1", "gpu-AA1,MIG-dd55": "0 2 2_mig1"} {
		if got, err := pick(t, list, machine()); got != want || err != nil {
			t.Errorf("%q: got %q, %v; want %q", list, got, err, want)
		}
	}
	got, err := pick(t, "5,0", machine())
	if _, ok := errors.AsType[*MissingError](err); !ok || got != "0" || !strings.Contains(err.Error(), "1 (A100 GPU-aa22)") {
		t.Errorf("a missing GPU gave %q, %v", got, err)
	}
	for _, list := range []string{"-1", "0,", "first", "1.5"} {
		if _, err := Select(list); err == nil {
			t.Errorf("%q was accepted", list)
		}
	}
}

func TestIndicesOfMixedModelsAreNotTrusted(t *testing.T) {
	mixed, oneLost := machine(), machine()
	mixed[0].Name, oneLost[0].Name = "T4", ""
	for _, tt := range []struct {
		list, visible, order string
		gpus                 []metric.Device
		ambiguous            bool
		watched              []int
	}{
		{"", "1", "", mixed, true, []int{0, 1, 2}},
		{"", "1", "FASTEST_FIRST", mixed, true, []int{0, 1, 2}},
		{"", "1", "PCI_BUS_ID", mixed, false, []int{1}},
		{"", "GPU-aa22", "", mixed, false, []int{1}},
		{"", "0,1,2", "", mixed, false, []int{0, 1, 2}},
		{"", "-1", "", mixed, false, nil},
		{"2", "1", "", mixed, false, []int{2}},
		{"", "1", "", machine(), false, []int{1}},
		{"", "1", "", oneLost, false, []int{1}},
	} {
		t.Setenv(visibleDevices, tt.visible)
		t.Setenv("CUDA_DEVICE_ORDER", tt.order)
		s, err := Select(tt.list)
		logtest.Must(t, err)
		gpus, _ := s.Watched(tt.gpus)
		var watched []int
		for _, d := range gpus {
			watched = append(watched, d.Index)
		}
		logtest.Equal(t, tt.visible+" in order "+tt.order, []any{s.Ambiguous(tt.gpus), watched}, []any{tt.ambiguous, tt.watched})
	}
}

// amdMachine has a GPU with a UUID, one without, and two partitions that share theirs.
func amdMachine() []metric.Device {
	return []metric.Device{
		{Index: 0, Ordinal: 3, Board: "a", UUID: "GPU-aa"}, {Index: 1, Ordinal: 2, Board: "b"},
		{Index: 2, Ordinal: 0, Board: "c", UUID: "GPU-cc", InstanceID: "0"}, {Index: 3, Ordinal: 1, Board: "c", UUID: "GPU-cc", InstanceID: "1"},
	}
}

func TestEachVendorHasItsOwnVariables(t *testing.T) {
	t.Setenv("ROCR_VISIBLE_DEVICES", "3,2")
	t.Setenv("HIP_VISIBLE_DEVICES", "")
	t.Setenv(visibleDevices, "0")
	both := func(list string) []string {
		onNVIDIA, _ := pick(t, list, machine()[:2])
		onAMD, _ := pick(t, list, amdMachine()[1:])
		return []string{onNVIDIA, onAMD}
	}
	logtest.Equal(t, "visible", both(""), []string{"0", ""})
	t.Setenv("ROCR_VISIBLE_DEVICES", "2,1")
	logtest.Equal(t, "visible", both(""), []string{"0", "1"})
	logtest.Equal(t, "by index", both("1,3"), []string{"1", "1 3"})

	t.Setenv(visibleDevices, "2")
	_, err := pick(t, "", amdMachine())
	logtest.Fails(t, err, `ROCR_VISIBLE_DEVICES="2,1" with CUDA_VISIBLE_DEVICES="2" hides all`)
	_, err = pick(t, "GPU-cc", amdMachine())
	logtest.Fails(t, err, "names no one GPU")
}

func TestARestrictionNamesTheSameGPUsToTheJobAndItsRecording(t *testing.T) {
	for name, tt := range map[string]struct {
		gpus, chosen []metric.Device
		want         string
	}{
		"a MIG instance": {machine(), []metric.Device{machine()[2].Instances[1], machine()[0]}, "0 2 2_mig1"},
		"AMD":            {amdMachine(), []metric.Device{amdMachine()[3], amdMachine()[0], amdMachine()[1]}, "0 1 3"},
	} {
		t.Setenv(visibleDevices, "3")
		r := Restrict(tt.gpus, tt.chosen)
		for _, entry := range r.Env {
			variable, value, _ := strings.Cut(entry, "=")
			t.Setenv(variable, value)
		}
		for _, list := range []string{"", r.List} {
			got, err := pick(t, list, tt.gpus)
			logtest.Must(t, err)
			logtest.Equal(t, name+" by "+list, got, tt.want)
		}
	}
}
