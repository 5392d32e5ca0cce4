package analysis_test

import (
	"testing"

	"github.com/gpuboard/gpuboard/internal/analysis"
	"github.com/gpuboard/gpuboard/internal/frame"
)

func TestTheRootOfAFailureOutranksOtherNodesTimeouts(t *testing.T) {
	root := &frame.Outcome{Exited: true, ExitCode: 1, Failure: &frame.Failure{Cause: frame.CauseDiskFull}}
	timeout := &frame.Outcome{Signal: "SIGABRT", Failure: &frame.Failure{Cause: frame.CauseNCCL, Secondary: true}}
	j := jobOf(t, attempt{node: "a", to: 100, end: timeout}, attempt{node: "b", to: 100, end: root}, attempt{node: "c", to: 100, end: timeout})
	if f := findingOf(j, analysis.JobFailed); j.Outcome.Failure != root.Failure || f.Run != "gpu/b0" {
		t.Errorf("the failure is %+v, and the finding %+v", j.Outcome.Failure, f)
	}
}

func TestCtrlCUnderALauncherIsNoFinding(t *testing.T) {
	end := &frame.Outcome{Exited: true, ExitCode: 1, Failure: &frame.Failure{Cause: frame.CauseInterrupted, Signal: "SIGINT"}}
	if j := jobOf(t, attempt{to: 100, end: end}); len(j.Findings) > 0 {
		t.Errorf("the findings are %v", j.Findings)
	}
}

func TestExplainShortage(t *testing.T) {
	for name, c := range map[string]struct {
		memory frame.GPUMemory // of a full GPU of 80 GiB
		want   analysis.Shortage
	}{
		"more than the GPU has":     {frame.GPUMemory{RequestedGiB: 81, AllocatedGiB: 79}, analysis.HugeRequest},
		"a neighbour":               {frame.GPUMemory{OutsideJobGiB: 9, AllocatedGiB: 70}, analysis.OtherJob},
		"a small neighbour":         {frame.GPUMemory{OutsideJobGiB: 7, AllocatedGiB: 73}, analysis.TooLarge},
		"a process in the message":  {frame.GPUMemory{ProcessGiB: 60, AllocatedGiB: 59}, analysis.OtherProcess},
		"a leak":                    {frame.GPUMemory{AllocatedGiB: 79, Growth: &frame.Growth{FromGiB: 20, ToGiB: 79}}, analysis.SteadyGrowth},
		"outside the allocator":     {frame.GPUMemory{AllocatedGiB: 60}, analysis.OutsideAllocator},
		"fragments that would do":   {frame.GPUMemory{RequestedGiB: 8, AllocatedGiB: 70, UnallocatedGiB: 9}, analysis.Fragmentation},
		"fragments that would not":  {frame.GPUMemory{RequestedGiB: 10, AllocatedGiB: 70, UnallocatedGiB: 9}, analysis.TooLarge},
		"fragments of little worth": {frame.GPUMemory{RequestedGiB: 1, AllocatedGiB: 72, UnallocatedGiB: 7}, analysis.TooLarge},
		"no word on the allocator":  {frame.GPUMemory{RequestedGiB: 1}, analysis.UnknownShortage},
	} {
		c.memory.CapacityGiB = 80
		if got, _ := analysis.ExplainShortage(c.memory); got != c.want {
			t.Errorf("%s: the shortage is %d, want %d", name, got, c.want)
		}
	}
}
