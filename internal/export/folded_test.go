package export_test

import (
	"strings"
	"testing"

	"github.com/gpuboard/gpuboard/internal/analysis"
	"github.com/gpuboard/gpuboard/internal/export"
	"github.com/gpuboard/gpuboard/internal/frame"
	"github.com/gpuboard/gpuboard/internal/testutil/logtest"
	"github.com/gpuboard/gpuboard/internal/testutil/profiletest"
)

func TestFoldedStacks(t *testing.T) {
	loading := profiletest.Seen(1, frame.Host, "main", "a;b")
	loading.Place.Phase = frame.PhaseData
	job := func(name string) analysis.Job {
		run := analysis.Summary{Name: name + "/gpu", Profile: profiletest.Minute(0, loading, profiletest.Seen(3, frame.Sync, "main"))}
		return analysis.Job{Name: name, Starts: analysis.Starts{{Runs: []analysis.Summary{run, run}}}}
	}
	folded := func(runs []string, jobs ...analysis.Job) string {
		var out strings.Builder
		if err := export.Folded(&out, analysis.Report{Jobs: jobs}, runs); err != nil {
			return err.Error()[:16]
		}
		return out.String()
	}
	const waits, loads = "main (train.py:1);[waits for the GPU] 90000\n", "main (train.py:3);a,b (train.py:1);[data] 30000\n"
	logtest.Equal(t, "one job's nodes", folded(nil, job("x")), waits+loads)
	logtest.Equal(t, "one of two jobs", folded([]string{"y*"}, job("x"), job("y")), "y;"+waits+"y;"+loads)
	logtest.Equal(t, "no such run", folded([]string{"z"}, job("x")), "no run that matc")
	logtest.Equal(t, "no stacks", folded(nil, analysis.Job{}), "no stacks were r")
}
