package render

import (
	"fmt"
	"math"
	"strings"

	"github.com/gpuboard/gpuboard/internal/analysis"
	"github.com/gpuboard/gpuboard/internal/analysis/budget"
	"github.com/gpuboard/gpuboard/internal/gpu"
)

// A part or a cause is listed from this many percent of the GPU time.
const minPercent = 0.5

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
	text := holdup(analysis.Holdup{Idle: idle, Waiting: spun})
	if times == 0 { // they waited within their steps
		return text
	}
	return text + ", " + howOften(times)
}

// Parts returns those that are worth listing. Working always is.
func Parts(b budget.Budget) (parts []budget.Part) {
	for part := range budget.NumParts {
		if part == budget.Working || b.Percent(part) >= minPercent {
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

// budgetLine is the budget of a job that needs no table: "Working 94%, gaps 4%, startup 2%."
func budgetLine(b budget.Budget) string {
	var texts []string
	for _, part := range Parts(b) {
		texts = append(texts, fmt.Sprintf("%v %.0f%%", part, b.Percent(part)))
	}
	return capital(strings.Join(texts, ", ")) + "."
}

// linesBlock lays out rows of a percentage, a phase and a line, or returns nothing for none.
func linesBlock(label, heading, share string, lines [][]string, style Style) []block {
	if lines == nil {
		return nil
	}
	var rows [][]string
	for _, row := range lines {
		rows = append(rows, append([]string{""}, row...))
	}
	rows[0][0] = label
	return []block{{heading: heading, header: []string{share, "phase", "line"}, table: lines, drawn: proseTable(rows, style.width()), detached: true}}
}
