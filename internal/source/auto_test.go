//go:build linux

package source

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/fstest"
	"testing/synctest"
	"time"

	"github.com/gpuboard/gpuboard/internal/gpu"
	"github.com/gpuboard/gpuboard/internal/source/amd"
	"github.com/gpuboard/gpuboard/internal/source/nvidia"
	"github.com/gpuboard/gpuboard/internal/testutil/amdtree"
	"github.com/gpuboard/gpuboard/internal/testutil/logtest"
)

// newAuto returns a machine whose NVIDIA side "works", has a "mismatch" or "no
// driver", or is "absent", and whose AMD side is a "card", an "APU", a card with
// "no kfd", or "absent".
func newAuto(t *testing.T, onNVIDIA, onAMD string) (*auto, *fake) {
	f, nvml, _ := newFallback()
	f.smi, f.root = nil, fstest.MapFS{"sys/bus/pci": {}}
	if code := map[string]int{"mismatch": nvidia.VersionMismatch, "no driver": nvidia.NotInstalled, "absent": nvidia.NotInstalled}[onNVIDIA]; code != 0 {
		nvml.err, nvml.listsNone = &nvidia.Error{Code: code}, true
	}
	if onNVIDIA == "no driver" {
		f.root = fstest.MapFS{"sys/bus/pci/devices/a/vendor": {Data: []byte("0x10de")}, "sys/bus/pci/devices/a/class": {Data: []byte("0x030200")}}
	}
	tree := amdtree.New(t.TempDir())
	switch onAMD {
	case "card":
		tree.Add(amdtree.MI300X, 1)
	case "APU":
		tree.Add(amdtree.RX7900, 1).Set("hwmon/in1_input", 800)
	case "no kfd":
		tree.Add(amdtree.MI300X, 1)
		tree.Remove("dev/kfd")
	}
	a := &auto{nvidia: f, amd: amd.NewSession(amd.At(tree.Path("sys")))}
	t.Cleanup(a.Close)
	return a, nvml
}

func TestWhichVendorIsChosen(t *testing.T) {
	for _, tt := range []struct{ nvidia, amd, source, says string }{
		{"works", "absent", "nvml", ""},
		{"works", "APU", "nvml", ""},
		{"works", "no kfd", "nvml", ""},
		{"works", "card", "nvml", "--source amd"},
		{"absent", "card", "amd", ""},
		{"absent", "APU", "amd", "power includes the processor's"},
		{"no driver", "card", "amd", "NVIDIA GPUs are left out"},
		{"no driver", "APU", "", "an NVIDIA card is present, but its driver is not loaded"},
		{"mismatch", "APU", "", "differ in version"},
		{"mismatch", "no kfd", "", "differ in version"},
		{"absent", "no kfd", "", "--device /dev/kfd"},
		{"absent", "absent", "", "there is no AMD card either"},
	} {
		synctest.Test(t, func(t *testing.T) {
			a, _ := newAuto(t, tt.nvidia, tt.amd)
			for range 10 { // The later ones fall into the pauses of an outage.
				s, err := a.Read(t.Context(), gpu.Request{})
				said := strings.Join(s.Notes, "\n")
				if err != nil {
					s.Source, said = "", err.Error()
				}
				if s.Source != tt.source || errors.Is(err, gpu.ErrNoGPU) != (tt.source == "") || !strings.Contains(said, tt.says) || tt.says == "" && said != "" {
					t.Fatalf("%+v: the source %q says %q", tt, s.Source, said)
				}
				time.Sleep(time.Second)
			}
		})
	}
}

func TestTheVendorNeverChanges(t *testing.T) {
	read := func(a *auto) string {
		s, err := a.Read(t.Context(), gpu.Request{})
		return fmt.Sprint(s.Source, " ", err == nil)
	}
	a, nvml := newAuto(t, "works", "card")
	read(a)
	nvml.err, nvml.listsNone = &nvidia.Error{Code: nvidia.NoDevices}, true
	logtest.Equal(t, "after NVIDIA has failed", read(a), "nvml false")

	a, nvml = newAuto(t, "no driver", "card")
	read(a)
	nvml.err, nvml.listsNone = nil, false
	logtest.Equal(t, "after NVIDIA has come", read(a), "amd true")
}
