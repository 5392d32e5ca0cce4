package render

import (
	"fmt"

	"github.com/gpuboard/gpuboard/internal/analysis"
	"github.com/gpuboard/gpuboard/internal/analysis/cause"
	"github.com/gpuboard/gpuboard/internal/frame"
)

// So many causes are listed, unless all are asked for.
const maxCauses = 4

// CauseTable gives the share of GPU time, the phase and the line of the costliest causes,
// or of all. It returns nil where no stacks were read, or little time was lost.
func CauseTable(t analysis.Totals, all bool) (rows [][]string) {
	percent := func(seconds float64) float64 { return 100 * seconds / t.Budget.Total() }
	rest := t.Budget.Lost()
	for i, c := range t.Causes {
		if percent(c.Seconds) < leastPercent || i == maxCauses && !all {
			break
		}
		rows, rest = append(rows, []string{fmt.Sprintf("%3.0f%%", percent(c.Seconds)), c.Phase, Where(c)}), rest-c.Seconds
	}
	if len(rows) == 0 {
		return nil
	}
	unattributed := float64(t.Unattributed)
	if percent(rest-unattributed) >= leastPercent {
		rows = append(rows, []string{fmt.Sprintf("%3.0f%%", percent(rest-unattributed)), "", "at other lines"})
	}
	if percent(unattributed) >= leastPercent {
		rows = append(rows, []string{fmt.Sprintf("%3.0f%%", percent(unattributed)), "", "cannot be attributed"})
	}
	return rows
}

// Where gives a cause's line, with that of the DataLoader's workers if it waited for them.
func Where(c cause.Cause) string {
	switch {
	case c.File == "":
		return ""
	case c.Workers != nil:
		return fmt.Sprintf("%v, waiting for workers at %v", c.Line, c.Workers)
	}
	return c.String()
}

// phaseAdvice says what to try about time that was lost in a phase.
var phaseAdvice = map[string]string{
	frame.PhaseData:       "Load data faster: more DataLoader workers, prefetching, less work for each sample, or faster storage",
	frame.PhaseCheckpoint: "Save less often, to faster storage, or in the background, as torch.distributed.checkpoint.async_save does",
	frame.PhaseValidation: "Validate less often, on fewer samples, or on all ranks at once",
	frame.PhaseCompile:    "Keep the compiler's cache between runs, and look for recompiles with TORCH_LOGS=recompiles",
	frame.PhaseCollective: "Every rank here waited for another: look at the other nodes, and at the network",
	frame.PhaseImport:     "Imports are slow on a shared file system: put the environment on a local disk, or in an image",
}

// causePlace gives "at train.py:88 in save_state", or "in the phase data" where no line is known.
func causePlace(c cause.Cause) string {
	if c.File == "" {
		return "in the phase " + c.Phase
	}
	return "at " + Where(c)
}

// causeAdvice gives one sentence that fits the phase.
func causeAdvice(c cause.Cause) string {
	if advice, ok := phaseAdvice[c.Phase]; ok {
		return advice
	}
	return "Make that code faster, do it less often, or move it off the training loop"
}
