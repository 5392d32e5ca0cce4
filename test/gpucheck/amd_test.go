//go:build linux

package main

import (
	"io"
	"os"
	"strings"
	"testing"

	"github.com/gpuboard/gpuboard/internal/testutil/amdtree"
	"github.com/gpuboard/gpuboard/internal/testutil/logtest"
)

func TestAMDTools(t *testing.T) {
	const (
		rocm = `echo 'WARNING: a card is in a low-power state'; echo '{"system": {}, "card0": {"PCI Bus": "0000:0A:00.0", "GPU use (%)": "97",
			"Temperature (Sensor edge) (C)": "N/A", "Temperature (Sensor junction) (C)": "61.0",
			"Current Socket Graphics Package Power (W)": "612.0", "Max Graphics Package Power (W)": "750.0",
			"VRAM Total Memory (B)": "206158430208", "VRAM Total Used Memory (B)": "21474836480",
			"GTT Total Memory (B)": "536870912000", "GTT Total Used Memory (B)": "1048576"}}'`
		amd = `[ $1 = list ] && echo '[{"gpu": 0, "bdf": "0000:0a:00.0"}]' || echo '{"gpu_data": [{"gpu": 0,
			"usage": {"gfx_activity": {"value": 97, "unit": "%"}}, "power": {"socket_power": {"value": 612, "unit": "W"}},
			"temperature": {"edge": "N/A", "hotspot": {"value": 61, "unit": "C"}},
			"mem_usage": {"total_vram": {"value": 196608, "unit": "MB"}, "used_vram": {"value": 20480, "unit": "MB"}}}]}'`
	)
	wrong := strings.NewReplacer("97", "50", "61.0", "70.0", " 61,", " 70,", "612", "300", "0A:", "0B:", "0a:", "0b:", "21474836480", "1", "20480", "1")
	for _, tt := range []struct{ tool, script, want string }{
		{"rocm-smi", rocm, ""},
		{"amd-smi", amd, ""},
		{"rocm-smi", wrong.Replace(rocm), "6 differences"}, // with the share of memory
		{"amd-smi", wrong.Replace(amd), "6 differences"},
		{"rocm-smi", "echo '{}'", "1 difference"},
		{"rocm-smi", "echo no driver", "rocm-smi printed no JSON"},
		{"other", "", "put rocm-smi or amd-smi on PATH"},
	} {
		tree := amdtree.New(t.TempDir())
		tree.Add(amdtree.MI300X, 0x0a)
		logtest.Must(t, os.WriteFile(tree.Path(tt.tool), []byte("#!/bin/sh\n"+tt.script), 0o777))
		t.Setenv("PATH", tree.Root)
		t.Setenv("GPUBOARD_SYSFS", tree.Path("sys"))
		comparisons, _, err := openComparisons(t.Context())
		logtest.Must(t, err)
		r := comparisons[len(comparisons)-1].run(t.Context(), io.Discard)
		if (r.verdict == held) != (tt.want == "") || !strings.Contains(r.figures, tt.want) {
			t.Errorf("%s: got %v, want %q", tt.tool, r, tt.want)
		}
	}
}
