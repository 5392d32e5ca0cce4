package render

import (
	"strings"
	"testing"

	"github.com/gpuboard/gpuboard/internal/analysis"
	"github.com/gpuboard/gpuboard/internal/frame"
)

func TestTheWordsOfAFailure(t *testing.T) {
	oom := func(m frame.GPUMemory) frame.Failure {
		m.CapacityGiB, m.RequestedGiB = 80, 0.5
		return frame.Failure{Cause: frame.CauseCUDAOutOfMemory, GPUMemory: &m}
	}
	for want, f := range map[string]frame.Failure{
		"KeyError on all 8 ranks, at fit.py:7 in main|": {Cause: frame.CauseException, Exception: "KeyError", FailedRanks: 8, AllRanks: true, File: "fit.py", Line: 7, Function: "main"},
		"on rank 2, last seen at fit.py:7|With PYTHON":  {Cause: frame.CauseCrash, Signal: "SIGSEGV", Rank: new(2), File: "fit.py", Line: 7, LastSeen: true},
		"only where the error surfaced":                 {Cause: frame.CauseCUDAError, File: "fit.py"},
		"Xid 79":                                        {Cause: frame.CauseCUDAError, Xid: 79},
		"rank 3 grew from 4.0 GiB to 90.0 GiB": {
			Cause: frame.CauseHostOutOfMemory, HostMemory: &frame.HostMemory{Holder: frame.HeldByRank, Rank: new(3), Growth: frame.Growth{FromGiB: 4, ToGiB: 90}},
		},
		"not the job's, held 30.0 GiB": oom(frame.GPUMemory{OutsideJobGiB: 30}),
		"grew step by step":            oom(frame.GPUMemory{Growth: &frame.Growth{FromGiB: 20, ToGiB: 79}}),
		"fragmentation":                oom(frame.GPUMemory{AllocatedGiB: 65, UnallocatedGiB: 14}),
		"too large":                    oom(frame.GPUMemory{AllocatedGiB: 79}),
	} {
		if got := failureSummary(&f) + "|" + FailureAdvice(&f); !strings.Contains(got, want) {
			t.Errorf("%q lacks %q", got, want)
		}
	}
	if advice := FailureAdvice(&frame.Failure{Cause: frame.CauseCUDAOutOfMemory}); advice != "" {
		t.Errorf("without evidence, the advice is %q", advice)
	}
}

func TestACheckpointIntervalIsCalledAnEstimate(t *testing.T) {
	e := analysis.RedoneWork{Advice: analysis.CheckpointAdvice{IntervalSeconds: 600, CostSeconds: 25, Failures: 2, BetweenSeconds: 7200}}
	if _, advice := restartsWords(analysis.Finding{}, e); !strings.Contains(advice, "estimate, save a checkpoint every 10m") {
		t.Errorf("the advice is %q", advice)
	}
}
