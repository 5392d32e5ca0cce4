package analysis_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gpuboard/gpuboard/internal/analysis"
	"github.com/gpuboard/gpuboard/internal/analysis/budget"
	"github.com/gpuboard/gpuboard/internal/render"
	"github.com/gpuboard/gpuboard/internal/testutil/logtest"
)

// These logs are made up, each in the shape of a real one. The results are model-labelled.
func TestVerdicts(t *testing.T) {
	t.Parallel()
	for _, tt := range []struct {
		name, findings string
		part           budget.Part
		percent        float64
		says           string
	}{
		{"low-power-throughout", "low_efficiency[0 1]", budget.Waiting, 0, ""},
		{"mostly-spinning", "pauses[0 1 2 3]", budget.Waiting, 67, "too sparse"},
		{"hang-on-a-warm-gpu", "hung[0 1]", budget.Waiting, 71, "(3m19s in)"},
		{"waits-for-slowest-rank", "pauses[0 1]", budget.Waiting, 17, "6 pauses"},
		{"wait-soon-after-start", "stall[0 1 2]", budget.Waiting, 30, "while GPU 3 worked"},
		{"two-sample-waits", "pauses[1 2 3]", budget.Waiting, 15, ""},
		{"local-straggler", "stall[1]", budget.Waiting, 17, "while GPU 0 worked"},
		{"bursts-sampled-every-15s", "starved[0]", budget.Paused, 0, "too sparse"},
		{"stall-names-a-working-gpu", "stall[0] stall[1]", budget.Paused, 27, "1m20s"},
		{"light-job-small-memory", "starved[0]", budget.Tail, 0, ""},
		{"light-gpus-beside-a-busy-one", "starved[0 1]", budget.Unused, 0, ""},
		{"job-ended-context-left", "", budget.Tail, 75, ""},
		{"hours-idle-called-starved", "stall[0] stall[0]", budget.Paused, 41, ""},
		{"checkpoint-with-flickering-load", "stall[0 1 2 3 4 5 6 7]", budget.Paused, 15, "1m30s"},
		{"idle-clock-is-no-imbalance", "imbalance[1]", budget.Waiting, 0, "load against"},
		{"loaded-model-sits-idle", "unused_gpu[0]", budget.Unused, 100, "loaded model"},
		{"peer-caught-between-kernels", "", budget.Waiting, 0, ""},
		{"sm-columns", "low_sm_activity[0]", budget.Working, 100, "15% of the SMs"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			r := imported(t, "testdata/verdicts/"+tt.name+".csv", "")
			logtest.Equal(t, "findings", kinds(r), tt.findings)
			near(t, tt.part.String(), r.Budget.Percent(tt.part), tt.percent, tt.percent/50)
			says(t, r, tt.says)
		})
	}
}

// A label says what happened in a real run. It is model-labelled.
type label struct {
	Name             string
	Working, Waiting [2]float64
	Must             [][]string // one kind of each must be found
	May              []string
}

// mistakes returns where the findings go against the label, and whether the budget agrees with it.
func (l label) mistakes(r analysis.Report) (mistakes []string, isInRange bool) {
	for _, f := range r.Findings {
		if !slices.Contains(slices.Concat(append(l.Must, l.May)...), f.Kind) {
			mistakes = append(mistakes, "false: "+render.Message(f))
		}
	}
	for _, any := range l.Must {
		if !slices.ContainsFunc(r.Findings, func(f analysis.Finding) bool { return slices.Contains(any, f.Kind) }) {
			mistakes = append(mistakes, "missed: "+strings.Join(any, " or "))
		}
	}
	within := func(part budget.Part, limits [2]float64) bool {
		return r.Budget.Percent(part) >= limits[0]-0.05 && r.Budget.Percent(part) < limits[1]+0.05
	}
	return mistakes, within(budget.Working, l.Working) && within(budget.Waiting, l.Waiting)
}

func TestRealRuns(t *testing.T) {
	t.Parallel()
	path := logtest.RealData(t, "runs/labels.json")
	text, err := os.ReadFile(path)
	logtest.Must(t, err)
	var labels []label
	logtest.Must(t, json.Unmarshal(text, &labels))
	right := 0
	for _, l := range labels {
		r := imported(t, filepath.Join(filepath.Dir(path), l.Name+".csv"), "")
		mistakes, isInRange := l.mistakes(r)
		logtest.Equal(t, l.Name, mistakes, nil)
		if isInRange {
			right++
		} else {
			t.Logf("%s: working %.1f%% and waiting %.1f%%, not %v and %v", l.Name, r.Budget.Percent(budget.Working), r.Budget.Percent(budget.Waiting), l.Working, l.Waiting)
		}
	}
	if t.Logf("%d of %d budgets are in range", right, len(labels)); 20*right < 19*len(labels) {
		t.Error("that is fewer than 19 of 20")
	}
}
