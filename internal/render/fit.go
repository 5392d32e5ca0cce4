package render

import (
	"slices"
	"strings"

	"github.com/gpuboard/gpuboard/internal/plain"
)

const (
	// Longer lines of prose are hard to read, however wide the terminal is.
	maxProseWidth = 120
	// Prose beside a table's other columns needs this much room, or it goes below them.
	minProseWidth = 20
	// A terminal is never taken to be narrower than this.
	minWidth = 20

	widestCharacter = 2
)

func spaces(n int) string { return strings.Repeat(" ", max(n, 0)) }

// wrap breaks text into lines of a width, of which all but the first are indented.
// It breaks a word only if no line can hold it. A width of 0 is no limit.
func wrap(text string, width int, indent string) string {
	if width == 0 {
		return text + "\n"
	}
	width = min(width, maxProseWidth)
	var b strings.Builder
	column := 0
	for word := range strings.FieldsSeq(text) {
		for word != "" {
			piece := plain.Head(word, max(width-len(indent), widestCharacter))
			word = word[len(piece):]
			if column > 0 && column+1+plain.Width(piece) > width {
				b.WriteString("\n" + indent)
				column = len(indent)
			} else if column > 0 {
				b.WriteByte(' ')
				column++
			}
			b.WriteString(piece)
			column += plain.Width(piece)
		}
	}
	return b.String() + "\n"
}

// indented wraps text, and indents all of its lines.
func indented(text string, width int, indent string) string {
	if width > 0 {
		width = min(width, maxProseWidth) - len(indent)
	}
	return indent + indentRest(wrap(text, width, ""), len(indent))
}

// beside puts prose after a head that takes so many columns, and wraps it under itself.
func beside(head string, headWidth int, prose string, width int) string {
	prose = plain.Line(prose)
	switch room := width - headWidth; {
	case width == 0 || plain.Width(prose) <= room:
		return strings.TrimRight(head+prose, " ") + "\n"
	case room >= minProseWidth:
		return head + indentRest(wrap(prose, room, ""), headWidth)
	}
	return strings.TrimRight(head, " ") + "\n  " + indentRest(wrap(prose, width-2, ""), 2)
}

// indentRest indents all lines but the first.
func indentRest(lines string, indent int) string {
	return strings.ReplaceAll(strings.TrimSuffix(lines, "\n"), "\n", "\n"+spaces(indent)) + "\n"
}

// proseTable lays out a table whose last column is prose.
func proseTable(rows [][]string, width int) string {
	var b strings.Builder
	widths := plain.ColumnWidths(rows)
	for _, row := range rows {
		head, last := "", len(row)-1
		for i, cell := range row[:last] {
			head += plain.Pad(cell, widths[i]+2)
		}
		if width > 0 && plain.Width(strings.TrimRight(head, " ")) > width {
			b.WriteString(wrap(plain.Line(strings.Join(row, " ")), width, "  "))
		} else {
			b.WriteString(beside(head, plain.Width(head), row[last], width))
		}
	}
	return b.String()
}

// narrowed leaves out spare columns, by their titles and in turn, until a table fits
// a width. If it cannot fit even so, it is returned whole.
func narrowed(rows [][]string, width int, spare ...string) (_ [][]string, hidden []string) {
	fits := func(rows [][]string) bool {
		used := -2
		for _, w := range plain.ColumnWidths(rows) {
			used += 2 + w
		}
		return width == 0 || used <= width
	}
	kept := slices.Clone(rows)
	for _, title := range spare {
		if at := slices.Index(kept[0], title); at >= 0 && !fits(kept) {
			for i, row := range kept {
				kept[i] = slices.Concat(row[:at], row[at+1:])
			}
			hidden = append(hidden, title)
		}
	}
	if !fits(kept) {
		return rows, nil
	}
	return kept, hidden
}

// fitTable lays out a table. The columns that a width has no room for go into further
// tables, each of which repeats the first column.
func fitTable(rows [][]string, width int) string {
	if width == 0 {
		return plain.Table(rows)
	}
	var tables []string
	widths := plain.ColumnWidths(rows)
	for from, to := 1, 2; from < len(widths); from, to = to, to+1 {
		used := widths[0] + 2 + widths[from]
		for ; to < len(widths) && used+2+widths[to] <= width; to++ {
			used += 2 + widths[to]
		}
		var part [][]string
		for _, row := range rows {
			part = append(part, slices.Concat(row[:1], row[from:to]))
		}
		tables = append(tables, proseTable(part, width))
	}
	return strings.Join(tables, "\n")
}
