//go:build linux && (e2e || cluster)

package e2e

import (
	"encoding/json"
	"math"

	"github.com/gpuboard/gpuboard/internal/testutil/logtest"
)

// delays are the true seconds for a step of the two jobs that are compared, by their logdirs.
var delays = map[string]float64{"before": 0.06, "after": 0.03}

// wantVerdict compares the jobs, which must have their steps from the source, at their true times.
func (m *machine) wantVerdict(source string) {
	m.Helper()
	m.Log("\n" + m.output(gpuboard, "compare", "before", "after"))
	var got struct {
		Jobs []struct {
			Name, Source, Verdict string
			Seconds               float64 `json:"mean_seconds_per_step"`
		}
	}
	must(m, json.Unmarshal([]byte(m.output(gpuboard, "compare", "--json", "before", "after")), &got))
	logtest.Equal(m, "the verdict", got.Jobs[1].Verdict, "faster")
	for _, j := range got.Jobs {
		logtest.Equal(m, "the source", j.Source, source)
		off := 100 * (j.Seconds/delays[j.Name] - 1)
		if m.Logf("a step of %s is off by %+.1f%%", j.Name, off); math.Abs(off) > 5 {
			m.Error("that is over 5%")
		}
	}
}
