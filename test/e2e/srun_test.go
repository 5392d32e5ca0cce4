//go:build linux && cluster

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/gpuboard/gpuboard/internal/testutil/testbed"
)

// A task of srun's prints to a pipe, so its bar must come from memory, and its lines from Slurm's file.
func TestAComparisonUnderSrun(t *testing.T) {
	m := newMachine(t)
	m.startSlurm()
	python := filepath.Join(testbed.Tool(t, "trainers"), "python3")
	for _, source := range []string{"tqdm", "text"} {
		for logdir, delay := range delays {
			must(t, os.RemoveAll(m.Path(logdir)))
			m.output("sbatch", "--wait", "--wrap",
				fmt.Sprintf("DELAY=%g STEPS=400 srun %s run --logdir %s -- %s trainers/with_bars.py %s", delay, gpuboard, logdir, python, source))
		}
		m.wantVerdict(source)
	}
}
