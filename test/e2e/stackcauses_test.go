//go:build linux && (e2e || cluster)

package e2e

import (
	"encoding/json"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gpuboard/gpuboard/internal/testutil/testbed"
)

// newTrainingMachine has idle GPUs, which stacks/gpu.py drives. It also returns the
// directory of the trainers' programs.
func newTrainingMachine(t *testing.T, gpus int) (*machine, string) {
	m := newMachine(t, fmt.Sprint("* gpus ", gpus), "* gpm 0", "* load 0", "* power 72", "* used 512")
	m.env = append(m.env, "GLOO_SOCKET_IFNAME=lo", "OMP_NUM_THREADS=1", "HF_HUB_OFFLINE=1", "USER=trainer")
	return m, testbed.Tool(t, "trainers")
}

// lineOf returns the number of the line that ends in a comment.
func (m *machine) lineOf(script, comment string) int {
	return 1 + slices.IndexFunc(strings.Split(m.File(script), "\n"), func(line string) bool { return strings.HasSuffix(line, "  # "+comment) })
}

// checkCauses compares the report on "logs" with the time for which the model's queue was
// empty, at the line that has each phase as its comment.
func (m *machine) checkCauses(script string) {
	m.Helper()
	m.checkLines(script, map[string]string{"data": "data", "checkpoint": "checkpoint", "other": "other"})
}

// checkLines takes the phase of the line that has each comment. A line with the comment
// "hidden" runs beside the GPU's work, and must get next to nothing.
func (m *machine) checkLines(script string, phases map[string]string) {
	m.Helper()
	truth := map[string]float64{}
	ranks, err := filepath.Glob(m.Path("lost*.json"))
	must(m, err)
	for _, rank := range ranks {
		var lost map[string]float64
		must(m, json.Unmarshal([]byte(m.File(filepath.Base(rank))), &lost))
		for phase, seconds := range lost {
			truth[phase] += seconds
		}
	}
	var report struct {
		Runs []struct {
			Causes []struct {
				Phase, File string
				Line        int
				Seconds     float64 `json:"gpu_seconds"`
			}
		}
	}
	must(m, json.Unmarshal([]byte(m.output(gpuboard, "report", "--json", "logs")), &report))
	for _, c := range report.Runs[0].Causes {
		if c.File == script && c.Line == m.lineOf(script, "hidden") && c.Seconds > report.Runs[0].Causes[0].Seconds/5 {
			m.Errorf("the hidden line is blamed; the causes are %+v", report.Runs[0].Causes)
		}
	}
	for comment, phase := range phases {
		line, charged := m.lineOf(script, comment), 0.0
		for _, c := range report.Runs[0].Causes {
			if c.Phase == phase && c.File == script && c.Line == line {
				charged += c.Seconds
			}
		}
		m.Logf("%s at %s:%d: %.1f GPU-seconds, of a true %.1f", phase, script, line, charged, truth[comment])
		if truth[comment] == 0 || math.Abs(charged-truth[comment]) > truth[comment]/5 {
			m.Errorf("%s is off by more than a fifth; the causes are %+v", phase, report.Runs[0].Causes)
		}
	}
}
