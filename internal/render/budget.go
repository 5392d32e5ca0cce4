package render

import (
	"fmt"
	"math"
	"slices"

	"github.com/dustin/go-humanize"

	"github.com/gpuboard/gpuboard/internal/analysis"
	"github.com/gpuboard/gpuboard/internal/analysis/budget"
	"github.com/gpuboard/gpuboard/internal/analysis/cause"
	"github.com/gpuboard/gpuboard/internal/frame"
	"github.com/gpuboard/gpuboard/internal/gpu"
	"github.com/gpuboard/gpuboard/internal/plain"
)

const (
	// A part or a cause is listed from this many percent of the GPU time.
	leastPercent = 0.5
	// So many causes are listed, unless all are asked for.
	maxCauses = 4
)

// meanings say what each part is, for a reader who has never seen a budget.
var meanings = [budget.NumParts]string{
	budget.Working: "computing",
	budget.Gaps:    "in training, between kernels",
	budget.Waiting: "at full load, but only spinning",
	budget.Paused:  "idle between stretches of work",
	budget.Startup: "before training began",
	budget.Tail:    "after the last work",
	budget.Unused:  "never trained, or between two jobs",
	budget.Unknown: "no reading",
}

// Meaning says what a part of the budget is, or what it was in these runs if more can be said.
func Meaning(part budget.Part, runs []analysis.Summary) string {
	if part != budget.Waiting || len(runs) != 1 {
		return meanings[part]
	}
	var spun, idle []gpu.ID
	times, longestWait := 0, 0.0
	for _, g := range runs[0].GPUs {
		longestWait = max(longestWait, g.Budget[budget.Waiting])
	}
	for _, g := range runs[0].GPUs {
		switch waiting, paused := g.Budget[budget.Waiting], g.Budget[budget.Paused]+g.Budget[budget.Tail]; {
		case !g.InBudget:
		case waiting > paused:
			spun, times = append(spun, g.ID), max(times, g.Waits)
		case paused > waiting && paused >= longestWait/2 && g.Budget[budget.Unused] == 0:
			idle = append(idle, g.ID)
		}
	}
	if len(spun) == 0 {
		return meanings[part]
	}
	return fmt.Sprintf("%s, %s", holdup(analysis.Holdup{Idle: idle, Waiting: spun}), howOften(times))
}

func howOften(n int) string {
	if n <= 1 {
		return "once"
	}
	return fmt.Sprintf("%d times", n)
}

// Parts returns those that are worth listing. Working always is.
func Parts(b budget.Budget) (parts []budget.Part) {
	for part := range budget.NumParts {
		if part == budget.Working || b.Percent(part) >= leastPercent {
			parts = append(parts, part)
		}
	}
	return parts
}

func budgetBlock(runs []analysis.Summary, b budget.Budget, style Style) block {
	const maxBar, nameAndPercent = 20, "%-7s  %3.0f%%  "
	bl := block{heading: "Where the GPU time went", header: []string{"part", "GPU time", "what it was"}, detached: true}
	barWidth := func(part budget.Part) int {
		return int(math.Round(b.Percent(part) / 100 * float64(min(style.width()/4, maxBar))))
	}
	longest := 0
	for _, part := range Parts(b) {
		longest = max(longest, barWidth(part))
	}
	for _, part := range Parts(b) {
		head := fmt.Sprintf(nameAndPercent, part, b.Percent(part))
		headWidth := len(head)
		if longest > 0 {
			head, headWidth = head+style.Look.bar(part, barWidth(part))+spaces(longest-barWidth(part)+2), headWidth+longest+2
		}
		bl.drawn += beside(head, headWidth, Meaning(part, runs), style.width())
		bl.table = append(bl.table, []string{part.String(), fmt.Sprintf("%.0f%%", b.Percent(part)), Meaning(part, runs)})
	}
	return bl
}

func causeBlock(causes [][]string, style Style) block {
	var rows [][]string
	for _, row := range causes {
		rows = append(rows, append([]string{""}, row...))
	}
	rows[0][0] = "Lost at"
	return block{
		heading: "The lines that lost it", header: []string{"GPU time", "phase", "line"}, table: causes,
		drawn: proseTable(rows, style.width()), detached: true,
	}
}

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

// Caveats returns what a reader must know of how far the runs' budget can be trusted.
func Caveats(runs []analysis.Summary) (texts []string) {
	loadOnly := slices.ContainsFunc(runs, func(s analysis.Summary) bool { return s.LoadOnly })
	sticks := slices.ContainsFunc(runs, func(s analysis.Summary) bool { return s.LoadSticks })
	switch {
	case loadOnly && sticks:
		texts = append(texts, "These GPUs can show full load while idle, and without power readings the budget cannot tell that from work.")
	case loadOnly:
		texts = append(texts, "There are no power readings, so load is taken at its word: a GPU that spins while it waits counts as working.")
	case sticks:
		texts = append(texts, "These GPUs can show full load while idle. The budget goes by their power, and may call such time waiting.")
	}
	if slices.ContainsFunc(runs, func(s analysis.Summary) bool { return s.TooSparse }) {
		texts = append(texts, "The samples are too sparse to tell pauses from gaps, so idleness that chance could explain counts as gaps.")
	}
	if slices.ContainsFunc(runs, func(s analysis.Summary) bool { return s.GPUsInferred }) {
		texts = append(texts, "The log does not say which GPUs were the job's, so they were told from their readings.")
	}
	for _, s := range runs {
		for _, note := range s.Notes {
			texts = append(texts, capital(note)+".")
		}
	}
	return texts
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

// causeAdvice names the phase and the line, and gives advice that fits them. It returns "" for no cause.
func causeAdvice(c *cause.Cause) string {
	if c == nil {
		return ""
	}
	text := "Most of that was lost"
	if c.Phase != frame.PhaseOther || c.File == "" {
		text += " in the phase " + c.Phase
	}
	if c.File != "" {
		text += " at " + Where(*c)
	}
	if advice, ok := phaseAdvice[c.Phase]; ok {
		return text + ". " + advice
	}
	return text + ". Make that code faster, do it less often, or move it off the training loop"
}

// Hours gives GPU-seconds as a person would: "16.0 GPU-hours", or "12 GPU-minutes".
func Hours(seconds float64) string {
	switch {
	case seconds >= 3600:
		return humanize.FormatFloat("#,###.#", seconds/3600) + " GPU-hours"
	case seconds >= 120:
		return fmt.Sprintf("%.0f GPU-minutes", seconds/60)
	}
	return plain.Count(int(math.Round(seconds)), "GPU-second")
}
