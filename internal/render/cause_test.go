package render

import (
	"strings"
	"testing"

	"github.com/gpuboard/gpuboard/internal/analysis"
	"github.com/gpuboard/gpuboard/internal/analysis/budget"
	"github.com/gpuboard/gpuboard/internal/analysis/cause"
	"github.com/gpuboard/gpuboard/internal/frame"
	"github.com/gpuboard/gpuboard/internal/testutil/logtest"
)

func lineInMain(line int) cause.Line {
	return cause.Line{File: "train.py", Line: line, Function: "main"}
}

func TestAdviceFitsTheCause(t *testing.T) {
	const data, other = frame.PhaseData, frame.PhaseOther
	for want, c := range map[string]cause.Cause{
		"above that loader's 2 workers":         {Phase: frame.PhaseValidation, Kind: cause.SlowWorkers, WorkerCount: 2},
		"more DataLoader workers":               {Phase: data, Kind: cause.SlowWorkers},
		"makes each batch itself":               {Phase: data, Kind: cause.HostWork},
		"during that copy":                      {Phase: data, Kind: cause.SlowCopy},
		"launches kernels too slowly":           {Phase: other, Kind: cause.SlowLaunches},
		"waits for the GPU again and again":     {Phase: other, Kind: cause.ManySyncs},
		"after the wait at train.py:7 in main:": {Phase: other, Kind: cause.HostWork, After: new(lineInMain(7))},
		"Save less often":                       {Phase: frame.PhaseCheckpoint, Kind: cause.SlowCopy},
		"cannot tell":                           {Phase: data, Ambiguous: true},
	} {
		advice := causeAdvice(c)
		asksForWorkers := strings.Contains(advice, "num_workers") || strings.Contains(advice, "more DataLoader workers")
		if !strings.Contains(advice, want) || asksForWorkers != (c.Kind == cause.SlowWorkers) {
			t.Errorf("%+v: got %q, want %q in it", c, advice, want)
		}
	}
}

func TestAnAmbiguousCauseNamesNoSingleLine(t *testing.T) {
	c := cause.Cause{Phase: "data", Line: lineInMain(3), Seconds: 34, Ambiguous: true, Candidates: []cause.Candidate{
		{Phase: "data", Line: lineInMain(3), Percent: 50}, {Phase: "other", Line: lineInMain(5), Percent: 30},
	}}
	totals := analysis.Totals{Causes: []cause.Cause{c}}
	totals.Budget[budget.Working], totals.Budget[budget.Gaps] = 66, 34
	logtest.Equal(t, "the table", CauseTable(totals, false), [][]string{
		{" 34%", "", "among these lines; stacks cannot tell which"},
		{"", "data", "train.py:3 in main (50% of the time)"},
		{"", "other", "train.py:5 in main (30% of the time)"},
	})
	logtest.Equal(t, "the finding", causePlace(c), "at one or more of train.py:3 in main (50% of the time) and train.py:5 in main (30% of the time)")
}
