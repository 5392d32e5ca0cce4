package render

import (
	"fmt"

	"github.com/gpuboard/gpuboard/internal/analysis"
	"github.com/gpuboard/gpuboard/internal/analysis/cause"
	"github.com/gpuboard/gpuboard/internal/frame"
	"github.com/gpuboard/gpuboard/internal/plain"
)

// So many causes are listed, and so many candidates of an ambiguous one, unless all are asked for.
const maxCauses, maxCandidates = 4, 3

// CauseTable gives the share of GPU time, the phase and the line of the costliest causes,
// or of all. It returns nil where no stacks were read, or little time was lost.
func CauseTable(t analysis.Totals, all bool) (rows [][]string) {
	percent := func(seconds float64) float64 { return 100 * seconds / t.Budget.Total() }
	rest := t.Budget.Lost()
	for i, c := range t.Causes {
		if percent(c.Seconds) < minPercent || i == maxCauses && !all {
			break
		}
		share := fmt.Sprintf("%3.0f%%", percent(c.Seconds))
		rest -= c.Seconds
		if !c.Ambiguous {
			rows = append(rows, []string{share, c.Phase, Where(c)})
			continue
		}
		rows = append(rows, []string{share, "", "among these lines; stacks cannot tell which"})
		for i, each := range c.Candidates {
			if i < maxCandidates || all {
				rows = append(rows, []string{"", each.Phase, candidate(each)})
			}
		}
	}
	if len(rows) == 0 {
		return nil
	}
	unattributed := float64(t.Unattributed)
	if percent(rest-unattributed) >= minPercent {
		rows = append(rows, []string{fmt.Sprintf("%3.0f%%", percent(rest-unattributed)), "", "at other lines"})
	}
	if percent(unattributed) >= minPercent {
		rows = append(rows, []string{fmt.Sprintf("%3.0f%%", percent(unattributed)), "", "cannot be attributed"})
	}
	return rows
}

// Where gives a cause's line, with that of the DataLoader's workers if it waited for them.
func Where(c cause.Cause) string {
	switch {
	case c.Ambiguous:
		var lines []string
		for _, each := range c.Candidates[:min(len(c.Candidates), maxCandidates)] {
			lines = append(lines, candidate(each))
		}
		return "one or more of " + list(lines)
	case c.File == "":
		return ""
	case c.Workers != nil:
		return fmt.Sprintf("%v, waiting for workers at %v", c.Line, c.Workers)
	}
	return c.String()
}

func candidate(c cause.Candidate) string {
	where := "code outside yours"
	if c.File != "" {
		where = c.String()
	}
	return fmt.Sprintf("%s (%.0f%% of the time)", where, c.Percent)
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
	if c.File == "" && !c.Ambiguous {
		return "in the phase " + c.Phase
	}
	return "at " + Where(c)
}

// causeAdvice gives one sentence that fits the way in which the time was lost.
func causeAdvice(c cause.Cause) string {
	advice, hasPhase := phaseAdvice[c.Phase]
	switch {
	case c.Ambiguous && c.Kind != cause.SlowWorkers:
		return "Stacks cannot tell which: start with the one that takes longest, or trace a few steps with torch.profiler"
	case c.Kind == cause.SlowWorkers && c.WorkerCount > 0:
		return fmt.Sprintf("Load data faster: raise num_workers above that loader's %s if cores are free, do less for each sample, or use faster storage", plain.Count(c.WorkerCount, "worker"))
	case c.Kind == cause.SlowWorkers:
		return phaseAdvice[frame.PhaseData]
	case hasPhase && (c.Phase != frame.PhaseData || c.Kind == cause.UnknownKind):
		return advice
	case c.Kind == cause.SlowLaunches:
		return "The host launches kernels too slowly there: look for slow Python in it, or try larger batches, torch.compile or CUDA graphs"
	case c.Kind == cause.SlowCopy:
		return "The GPU stands still during that copy: copy less, or use pinned memory with non_blocking=True"
	case c.Kind == cause.ManySyncs:
		return "That line waits for the GPU again and again: gather the values on the GPU and read them once, or do it less often"
	case c.Phase == frame.PhaseData:
		return "The training process makes each batch itself: make that code faster, or move it into a loader's worker processes"
	case c.After != nil:
		return fmt.Sprintf("The GPU has run out of work after the wait at %v: make that code faster, run it before the wait, or wait less often", c.After)
	}
	return "Make that code faster, do it less often, or move it off the training loop"
}
