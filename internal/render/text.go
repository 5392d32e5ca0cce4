// Package render words a report, and lays it out.
package render

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gpuboard/gpuboard/internal/analysis"
	"github.com/gpuboard/gpuboard/internal/plain"
)

// A Style says how to lay out a report as text.
type Style struct {
	Width  int // of the terminal; 0 for a log, which gets no bars and no wrapping
	Height int // the lines that there is room for, or 0 for any number
	Look   Look
	All    bool // every GPU and finding, however many screens that takes
	Brief  bool // GPUs that are alike share a row, and there are fewer findings

	markdown bool
	cramped  bool // there is no room for the table of GPUs
}

// What fits one screen.
const maxJobs, maxRows, maxRunRows, maxFindings, briefFindings, briefGPUs = 3, 20, 5, 5, 3, 4

// A block is a paragraph or a table, of plain text.
type block struct {
	text     string
	table    [][]string
	drawn    string   // lines that stand in for the table in a terminal or a log, and are safe there
	heading  string   // above it, in Markdown
	header   []string // for a table that has none of its own, where the format needs one
	number   int      // of a finding
	detached bool     // from the block before, by an empty line
}

// Text lays out the report for a terminal or a log.
func Text(r analysis.Report, style Style) string {
	text := layOutText(reportBlocks(r, style), style)
	if style.Height == 0 || strings.Count(text, "\n") <= style.Height {
		return text
	}
	style.Brief, style.All, style.cramped = true, false, true
	return layOutText(reportBlocks(r, style), style)
}

// width returns the columns to lay out in, or 0 for no limit.
func (s Style) width() int {
	if s.Width == 0 {
		return 0
	}
	return max(s.Width, leastWidth)
}

func layOutText(blocks []block, style Style) string {
	var b strings.Builder
	for i, bl := range blocks {
		if bl.detached && i > 0 {
			b.WriteString("\n")
		}
		switch {
		case bl.drawn != "":
			b.WriteString(bl.drawn)
		case bl.table != nil:
			b.WriteString(fitTable(bl.table, style.width()))
		case bl.number > 0:
			b.WriteString(wrap(fmt.Sprintf("%d. %s", bl.number, plain.Line(bl.text)), style.width(), "   "))
		default:
			b.WriteString(wrap(plain.Line(bl.text), style.width(), ""))
		}
	}
	return b.String()
}

// Markdown lays out the report for TensorBoard's Text tab, or a pull request.
func Markdown(r analysis.Report) string {
	return layOutMarkdown(reportBlocks(r, Style{All: true, markdown: true}))
}

func layOutMarkdown(blocks []block) string {
	var parts []string
	for _, bl := range blocks {
		if bl.heading != "" {
			parts = append(parts, "#### "+bl.heading)
		}
		switch {
		case bl.table != nil:
			parts = append(parts, strings.TrimSpace(plain.MarkdownTable(withHeader(bl))))
		case bl.number > 0:
			parts = append(parts, fmt.Sprintf("%d. %s", bl.number, plain.Markdown(bl.text)))
		default:
			parts = append(parts, plain.MarkdownParagraph(bl.text))
		}
	}
	return strings.Join(parts, "\n\n")
}

func withHeader(bl block) [][]string {
	if bl.header == nil {
		return bl.table
	}
	return append([][]string{bl.header}, bl.table...)
}

func reportBlocks(r analysis.Report, style Style) (blocks []block) {
	jobs := r.Jobs
	if !style.All {
		jobs = jobs[:min(len(jobs), maxJobs)]
	}
	var details []block
	for _, j := range jobs {
		blocks, details = slices.Concat(blocks, details, jobBlocks(j, r.Findings, style)), gpuBlocks(j.Summaries(), style)
	}
	if more := len(r.Jobs) - len(jobs); more > 0 {
		details = append(details, block{text: plain.Count(more, "more job") + `; "gpuboard report --all" lists them.`, detached: true})
	}
	if style.markdown && len(jobs) == 1 { // a page is read from its top, and a terminal from its last lines
		return slices.Concat(blocks, findingBlocks(r, style), details)
	}
	return slices.Concat(blocks, details, findingBlocks(r, style))
}

func jobBlocks(j analysis.Job, findings []analysis.Finding, style Style) []block {
	blocks := []block{{text: Headline(j), detached: true}}
	runs, totals := j.Summaries(), j.Totals
	if !hasGPUs(runs) {
		blocks[0].text += " No GPU was read; the host's metrics are in TensorBoard."
	}
	if totals.Budget.Total() == 0 {
		return blocks
	}
	blocks = append(blocks, budgetBlock(runs, totals.Budget, style))
	for _, text := range Caveats(runs) {
		blocks = append(blocks, block{text: text})
	}
	if causes := CauseTable(totals, style.All); causes != nil {
		blocks = append(blocks, causeBlock(causes, style))
	}
	if style.markdown {
		return blocks
	}
	if drawn := timelineText(runs, findings[:style.listed(findings)], style); drawn != "" {
		blocks = append(blocks, block{drawn: drawn, detached: true})
	}
	return blocks
}

func hasGPUs(runs []analysis.Summary) bool {
	return slices.ContainsFunc(runs, func(s analysis.Summary) bool { return len(s.GPUs) > 0 })
}

// listed returns how many of the findings there is room for.
func (s Style) listed(findings []analysis.Finding) int {
	switch {
	case s.All:
		return len(findings)
	case s.Brief:
		return min(len(findings), briefFindings)
	}
	return min(len(findings), maxFindings)
}

// Verdict says what could not be judged, or that nothing was found. It is "" where
// the findings say all.
func Verdict(r analysis.Report) string {
	var short, little, judged int
	for _, s := range r.Runs {
		switch {
		case s.TooShort:
			short++
		case s.TooLittleWork:
			little++
		case len(s.GPUs) > 0:
			judged++
		}
	}
	subject := func(n int, singular, plural string) string {
		if len(r.Runs) == 1 {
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
	if judged > 0 && len(r.Findings) == 0 {
		texts = append(texts, "No findings.")
	}
	return strings.Join(texts, " ")
}

func findingBlocks(r analysis.Report, style Style) []block {
	var blocks []block
	if verdict := Verdict(r); verdict != "" {
		blocks = append(blocks, block{text: verdict, detached: true})
	}
	for i, f := range r.Findings {
		if i == style.listed(r.Findings) {
			return append(blocks, block{text: fmt.Sprintf("%s; \"gpuboard report --all\" lists them.", plain.Count(len(r.Findings)-i, "more finding"))})
		}
		blocks = append(blocks, block{text: Title(f, r) + ". " + Message(f), number: i + 1, detached: i == 0})
	}
	if len(blocks) > 0 {
		blocks[0].heading = "Findings"
	}
	return blocks
}

// Title names a finding of a report, with its cost.
func Title(f analysis.Finding, r analysis.Report) string {
	title := f.Kind
	if len(r.Runs) > 1 {
		title += " in " + f.Run
	}
	if !f.LostSeconds.IsZero() {
		title += fmt.Sprintf(" (%s of GPU time)", plain.Duration(float64(f.LostSeconds)))
	}
	return title
}
