// Package render puts reports, comparisons and failures into words, and lays them out.
//
// The analysis gives numbers only. A report is first made into blocks of plain text
// (report.go), which text.go lays out for a terminal or as Markdown. The exported
// words and tables also serve package page, so that all forms say the same.
package render

import (
	"fmt"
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
	Brief  bool // the answer and little detail, as at a job's end
	// LogDir holds the report's jobs, for a line on how to open one. It may be empty.
	LogDir string

	markdown bool
}

// What fits one screen.
const maxFindings, briefFindings = 5, 3

// A block is a paragraph or a table, of plain text.
type block struct {
	text     string
	table    [][]string
	drawn    string   // lines that stand in for the table in a terminal or a log, and are safe there
	heading  string   // above it, in Markdown
	header   []string // for a table that has none of its own, where the format needs one
	number   int      // of a finding
	lines    []string // under a finding's title
	detached bool     // from the block before, by an empty line
}

// Text lays out the report for a terminal or a log.
func Text(r analysis.Report, style Style) string {
	text := layOutText(reportBlocks(r, style), style)
	if style.Height == 0 || strings.Count(text, "\n") <= style.Height {
		return text
	}
	style.Brief, style.All = true, false
	return layOutText(reportBlocks(r, style), style)
}

// width returns the columns to lay out in, or 0 for no limit.
func (s Style) width() int {
	if s.Width == 0 {
		return 0
	}
	return max(s.Width, minWidth)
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
			for _, line := range bl.lines {
				b.WriteString(indented(plain.Line(line), style.width(), "   "))
			}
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
			parts = append(parts, fmt.Sprintf("%d. **%s.** %s", bl.number, plain.Markdown(bl.text), plain.Markdown(strings.Join(bl.lines, " "))))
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
