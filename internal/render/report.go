package render

import (
	"fmt"
	"slices"

	"github.com/gpuboard/gpuboard/internal/analysis"
	"github.com/gpuboard/gpuboard/internal/plain"
)

// With more than maxJobs jobs, only the table of jobs and the costliest findings are shown, unless all are asked for.
const maxJobs = 3

func reportBlocks(r analysis.Report, style Style) (blocks []block) {
	if len(r.Jobs) > 1 {
		blocks = jobsBlocks(r, style)
	}
	if len(r.Jobs) > maxJobs && !style.All {
		style.Brief = true
		// The table has said which jobs failed.
		findings := slices.DeleteFunc(slices.Clone(r.Findings), func(f analysis.Finding) bool {
			o, isFailure := f.Evidence.(analysis.Outcome)
			return isFailure && o.Failure == nil
		})
		var costliest []Entry
		for _, f := range style.listed(findings) {
			costliest = append(costliest, newEntry(f, true))
		}
		return append(blocks, detach(findingBlocks(costliest, len(r.Findings)))...)
	}
	for _, j := range r.Jobs {
		if len(r.Jobs) > 1 {
			blocks = append(blocks, block{text: "== " + j.Name, detached: true})
		}
		blocks = append(blocks, jobBlocks(j, style)...)
	}
	return blocks
}

// jobBlocks give the answer first: the outcome, the budget and the findings. The detail follows.
func jobBlocks(j analysis.Job, style Style) []block {
	blocks := []block{{text: headline(j)}, {text: Scope(j)}}
	if style.Brief && len(j.Findings) == 0 && j.Outcome.State != analysis.Running {
		return append(blocks, quietEnd(j)...)
	}
	if HasBudget(j) {
		blocks = append(blocks, budgetBlock(j.Summaries(), j.Budget, style))
	}
	blocks = append(blocks, paragraphs(WhyNoBudget(j))...)
	blocks = append(blocks, paragraphs(Caveats(j)...)...)
	findings := findingBlocks(Entries(j, len(style.listed(j.Findings))), len(j.Findings))
	blocks = append(blocks, detach(append(findings, paragraphs(Verdict(j))...))...)
	if !style.Brief {
		blocks = append(blocks, linesBlock("Lost at", "The lines that lost it", "GPU time", CauseTable(j.Totals, style.All), style)...)
	}
	if drawn := timelineText(j, style); drawn != "" {
		blocks = append(blocks, block{drawn: drawn, detached: true})
	}
	if !style.Brief {
		blocks = append(blocks, linesBlock("Time at", "Where training spends its time", "training time", ProfileTable(j, style.All), style)...)
		if table := GPUTable(j, style.All); table != nil {
			blocks = append(blocks, block{table: table, heading: "GPUs", detached: true})
		}
	}
	return append(blocks, detach(paragraphs(Details(j)...))...)
}

// quietEnd is all that is said after the headline, at the end of a job without findings.
func quietEnd(j analysis.Job) []block {
	shares := WhyNoBudget(j)
	if HasBudget(j) {
		shares = budgetLine(j.Budget)
	}
	return paragraphs(slices.Concat([]string{sentences(shares, Verdict(j))}, Caveats(j), []string{pace(j.Steps)})...)
}

// paragraphs leaves out empty texts.
func paragraphs(texts ...string) (blocks []block) {
	for _, text := range texts {
		if text != "" {
			blocks = append(blocks, block{text: text})
		}
	}
	return blocks
}

func detach(blocks []block) []block {
	if len(blocks) > 0 {
		blocks[0].detached = true
	}
	return blocks
}

// listed returns the findings that there is room for.
func (s Style) listed(findings []analysis.Finding) []analysis.Finding {
	switch {
	case s.All:
		return findings
	case s.Brief:
		return findings[:min(len(findings), briefFindings)]
	}
	return findings[:min(len(findings), maxFindings)]
}

// findingBlocks lists the first findings, and says how many of the total are left out.
func findingBlocks(listed []Entry, total int) (blocks []block) {
	for i, e := range listed {
		lines := slices.DeleteFunc([]string{e.Fact, e.Advice}, func(line string) bool { return line == "" })
		blocks = append(blocks, block{text: sentences(e.Title, e.Place), lines: lines, number: i + 1})
	}
	if more := total - len(listed); more > 0 {
		blocks = append(blocks, block{text: plain.Count(more, "more finding") + `; "gpuboard report --all" lists them.`})
	}
	if len(blocks) > 0 {
		blocks[0].heading = "Findings"
	}
	return blocks
}

// An Entry is a finding as a job's report lists it. Any part but the title may be empty.
type Entry struct {
	Title        string // its kind and its cost
	Place        string // such as "at train.py:88 in save_state"
	Fact, Advice string // whole sentences
}

// Entries words a job's first findings, to stand under its headline.
func Entries(j analysis.Job, limit int) (entries []Entry) {
	for _, f := range j.Findings[:min(len(j.Findings), limit)] {
		e := newEntry(f, len(j.Runs) > 1)
		if f.Kind == analysis.JobFailed && e.Advice != "" { // the headline has said it
			e.Fact = ""
		}
		entries = append(entries, e)
	}
	return entries
}

func newEntry(f analysis.Finding, withRun bool) Entry {
	e := Entry{Title: f.Kind}
	if withRun {
		e.Title += " in " + f.Run
	}
	if f.LostSeconds > 0 {
		e.Title += fmt.Sprintf(" (%s of GPU time)", plain.Duration(float64(f.LostSeconds)))
	}
	if f.Cause != nil {
		e.Place = causePlace(*f.Cause)
	}
	fact, advice := findingWords(f)
	e.Fact, e.Advice = sentence(fact), sentence(advice)
	return e
}
