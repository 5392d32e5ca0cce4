package render

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gpuboard/gpuboard/internal/analysis"
	"github.com/gpuboard/gpuboard/internal/analysis/budget"
	"github.com/gpuboard/gpuboard/internal/analysis/timeline"
	"github.com/gpuboard/gpuboard/internal/gpu"
	"github.com/gpuboard/gpuboard/internal/plain"
)

// HasBudget reports whether anything is known of how a job's GPUs spent their time.
func HasBudget(j analysis.Job) bool { return j.Budget.Known() > 0 }

// WhyNoBudget returns "" for a job that has one.
func WhyNoBudget(j analysis.Job) string {
	runs := j.Summaries()
	switch {
	case HasBudget(j):
		return ""
	case !hasGPU(runs, func(analysis.GPU) bool { return true }):
		return `No GPU was read, so there is no budget; "gpuboard info" on that machine says why.`
	case hasGPU(runs, func(g analysis.GPU) bool { return !g.LoadMean.IsZero() && g.InBudget }):
		return "A budget takes at least two samples."
	case hasGPU(runs, func(g analysis.GPU) bool { return g.ID.MIG != gpu.Whole }):
		return "Under MIG the driver gives no load, so there is no budget."
	}
	return "The GPUs gave no load readings, so there is no budget."
}

func hasGPU(runs []analysis.Summary, test func(analysis.GPU) bool) bool {
	return slices.ContainsFunc(runs, func(s analysis.Summary) bool { return slices.ContainsFunc(s.GPUs, test) })
}

// Verdict says what could not be judged, or that nothing was found. It is "" where
// the findings say all.
func Verdict(j analysis.Job) string {
	var short, little, judged int
	isHung := slices.ContainsFunc(j.Findings, func(f analysis.Finding) bool { return f.Kind == analysis.Hung })
	for _, s := range j.Summaries() {
		switch {
		case s.TooShort:
			short++
		case s.TooLittleWork && isHung: // which says all
		case s.TooLittleWork:
			little++
		case len(s.GPUs) > 0:
			judged++
		}
	}
	subject := func(n int, singular, plural string) string {
		if len(j.Runs) == 1 {
			return "The run " + singular
		}
		return verb(plain.Count(n, "run"), n, singular, plural)
	}
	var texts []string
	if short > 0 {
		texts = append(texts, fmt.Sprintf("%s too short to judge: that takes %d s and %d samples.", subject(short, "is", "are"), analysis.JudgeSeconds, analysis.JudgeSamples))
	}
	if little > 0 {
		texts = append(texts, fmt.Sprintf("%s too little work to judge: that takes %d s from the first work to the last.", subject(little, "has", "have"), analysis.JudgeSeconds))
	}
	switch {
	case judged == 0 || len(j.Findings) > 0:
	case HasBudget(j):
		texts = append(texts, "No findings.")
	default:
		texts = append(texts, "No findings on memory, heat or faults.")
	}
	return strings.Join(texts, " ")
}

// Caveats returns what changes how a job's budget is to be read, each thing once.
func Caveats(j analysis.Job) (texts []string) {
	runs := j.Summaries()
	has := func(test func(analysis.Summary) bool) bool { return slices.ContainsFunc(runs, test) }
	// A spinning or stuck GPU shows full load, so no other load is in doubt.
	loadOnly := has(func(s analysis.Summary) bool { return s.LoadOnly && reachesFullLoad(s) })
	sticks := has(func(s analysis.Summary) bool { return s.LoadSticks && reachesFullLoad(s) })
	switch {
	case loadOnly && sticks:
		texts = append(texts, "These GPUs can show full load while idle, and without power readings that counts as working.")
	case loadOnly:
		texts = append(texts, "There are no power readings, so load is taken at its word: a GPU that spins counts as working.")
	case sticks && j.Budget.Percent(budget.Waiting) >= minPercent:
		texts = append(texts, "These GPUs can show full load while idle, so some of the waiting may be idle time.")
	}
	if has(func(s analysis.Summary) bool { return s.TooSparse }) {
		texts = append(texts, "The samples are too sparse to tell pauses from gaps, so some of the gaps may be pauses.")
	}
	if has(func(s analysis.Summary) bool { return s.GPUsInferred }) {
		texts = append(texts, "The log does not say which GPUs were the job's, so that is inferred from their readings.")
	}
	if has(hasSharedGPU) && !j.EnergyWh.IsZero() {
		texts = append(texts, sharedCaveat)
	}
	for _, s := range runs {
		for _, note := range s.Notes {
			if text := capital(note) + "."; !slices.Contains(texts, text) {
				texts = append(texts, text)
			}
		}
	}
	return texts
}

func reachesFullLoad(s analysis.Summary) bool {
	return slices.ContainsFunc(s.Timeline.Rows, func(row analysis.Row) bool {
		return slices.ContainsFunc(row.Load.Cells, func(c timeline.Stat) bool { return c.Max >= budget.FullLoad })
	})
}
