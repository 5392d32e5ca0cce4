package main

import (
	"math"
	"strings"
	"testing"

	"github.com/gpuboard/gpuboard/internal/testutil/logtest"
	"github.com/gpuboard/gpuboard/metric"
)

func TestCompare(t *testing.T) {
	load := func(value float64) metric.Snapshot {
		return metric.Snapshot{Devices: []metric.Device{logtest.GPU(0, map[metric.Name]float64{metric.Load: value})}}
	}
	for want, tt := range map[string]struct {
		round       round
		differences int
	}{
		"load 90 50 agree":       {round{load(10), load(50), load(90)}, 0},
		"load 90 50 DIFFERENT":   {round{load(80), load(50), load(90)}, 1},
		"load - 50 DIFFERENT":    {round{load(math.NaN()), load(50), load(math.NaN())}, 1},
		"load 90 - NVML only":    {round{load(90), load(math.NaN()), load(90)}, 0},
		"1 GPUs, and nvidia-smi": {round{load(1), metric.Snapshot{}, load(1)}, 1},
	} {
		text, differences := comparison{source: "NVML", tool: "nvidia-smi"}.compare([]round{tt.round})
		if differences != tt.differences || !strings.Contains(strings.Join(strings.Fields(text), " "), want) {
			t.Errorf("%d differences; want %q in:\n%s", differences, want, text)
		}
	}
}
