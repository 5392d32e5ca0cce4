package render

import (
	"fmt"
	"strings"
	"time"

	"github.com/gpuboard/gpuboard/internal/analysis"
	"github.com/gpuboard/gpuboard/internal/analysis/cause"
	"github.com/gpuboard/gpuboard/internal/frame"
	"github.com/gpuboard/gpuboard/internal/plain"
)

const (
	// So many parts of a step are listed, of those that have this share of it.
	maxStepParts, minStepPercent = 5, 1
	// With fewer stacks, a share can be wrong by more than 15 points.
	minProfileSamples = 40
)

// ProfileTable gives the share of training time, the phase and the line of the largest
// parts of a step, or of all. It returns nil where too few stacks were read.
func ProfileTable(j analysis.Job, all bool) (rows [][]string) {
	if j.Profile.Samples() < minProfileSamples {
		return nil
	}
	rest := 100.0
	for _, part := range j.Profile.Outline() {
		if part.Percent < minStepPercent || len(rows) == maxStepParts && !all {
			break
		}
		rows, rest = append(rows, []string{fmt.Sprintf("%3.0f%%", part.Percent), part.Phase, stepPart(part)}), rest-part.Percent
	}
	if len(rows) > 0 && rest >= minStepPercent {
		rows = append(rows, []string{fmt.Sprintf("%3.0f%%", rest), "", "at other lines"})
	}
	return rows
}

// stepPart gives "validate, called at train.py:31 in main, mostly waiting for the GPU".
func stepPart(p cause.Part) string {
	var words []string
	switch {
	case p.Callee != "":
		words = append(words, fmt.Sprintf("%s, called at %v", p.Callee, p.Line))
	case p.Line.File != "":
		words = append(words, p.Line.String())
	}
	if p.Waiting > p.Seconds/2 {
		words = append(words, "mostly waiting for the GPU")
	}
	return strings.Join(words, ", ")
}

// Stacks gives the latest stack of each rank, the innermost call last, as in a
// traceback. Ranks of a run that stand at one place share an entry.
func Stacks(r analysis.Report) string {
	var entries []string
	for _, run := range r.Runs {
		stacks, seen := make([]frame.Stack, len(run.Stacks)), map[int]frame.LastSeen{}
		for i, s := range run.Stacks {
			stacks[i], seen[s.Rank] = s.Stack(), s
		}
		for _, group := range frame.GroupStacks(stacks) {
			entries = append(entries, stackEntry(run, group, seen))
		}
	}
	if len(entries) == 0 {
		return `No stack was recorded. That takes a Python job under "gpuboard run" or "record --pid", without --stacks off.` + "\n"
	}
	return strings.Join(entries, "\n")
}

func stackEntry(run analysis.Summary, group frame.StackGroup, seen map[int]frame.LastSeen) string {
	var numbers []string
	oldest := seen[group.Ranks[0]]
	for _, rank := range group.Ranks {
		numbers = append(numbers, fmt.Sprint(rank))
		if seen[rank].At.Before(oldest.At) {
			oldest = seen[rank]
		}
	}
	who := "Rank "
	if len(numbers) > 1 {
		who = "Ranks "
	}
	text := fmt.Sprintf("%s of %s, at %s", who+strings.Join(numbers, ", "), run.Name, oldest.At.Local().Format(time.DateTime))
	if phase := oldest.Place.Phase; phase != "" && phase != frame.PhaseOther {
		text += ", in the phase " + phase
	}
	if what, waits := waitsFor[oldest.Place.Wait]; waits {
		text += ", waiting for " + what
	}
	text = plain.Line(text) + "\n"
	for i := range group.Calls {
		text += "  " + plain.Line(group.Calls[len(group.Calls)-1-i].String()) + "\n"
	}
	for _, rank := range group.Ranks {
		if at := seen[rank].WorkerAt; at.File != "" {
			text += plain.Line(fmt.Sprintf("  A worker of rank %d was at %v", rank, at)) + "\n"
		}
	}
	return text
}

var waitsFor = map[frame.Wait]string{
	frame.ForGPU: "the GPU", frame.ForPeers: "other ranks", frame.ForWorkers: "the DataLoader's workers", frame.ForChild: "a child process",
	frame.AtPrompt: "input at a prompt", frame.BetweenCells: "the next cell", frame.ForThread: "another thread", frame.ForRemote: "remote tasks",
}
