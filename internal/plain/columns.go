package plain

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/width"
)

// Width returns the columns that a terminal gives to [Line](s).
func Width(s string) (columns int) {
	for _, r := range s {
		columns += runeWidth(r)
	}
	return columns
}

func runeWidth(r rune) int {
	if r < utf8.RuneSelf || unicode.Is(unicode.Bidi_Control, r) { // Line replaces the latter
		return 1
	}
	if unicode.In(r, unicode.Mn, unicode.Me, unicode.Cf) { // accents and joiners
		return 0
	}
	if kind := width.LookupRune(r).Kind(); kind == width.EastAsianWide || kind == width.EastAsianFullwidth {
		return 2
	}
	return 1
}

// Head returns the longest start of s that fits so many columns.
func Head(s string, columns int) string {
	for i, r := range s {
		if columns -= runeWidth(r); columns < 0 {
			return s[:i]
		}
	}
	return s
}

// Tail returns the longest end of s that fits so many columns.
func Tail(s string, columns int) string {
	excess := Width(s) - columns
	for i, r := range s {
		if excess <= 0 && runeWidth(r) > 0 {
			return s[i:]
		}
		excess -= runeWidth(r)
	}
	return ""
}

// Pad returns [Line](s), with spaces after it up to so many columns.
func Pad(s string, columns int) string {
	s = Line(s)
	return s + strings.Repeat(" ", max(columns-Width(s), 0))
}

// ColumnWidths returns the width of each column's widest cell.
func ColumnWidths(rows [][]string) (widths []int) {
	for _, row := range rows {
		for i, cell := range row {
			if i == len(widths) {
				widths = append(widths, 0)
			}
			widths[i] = max(widths[i], Width(Line(cell)))
		}
	}
	return widths
}

// Table lays out rows in aligned columns for a terminal. The last cell of a short
// row may reach across the columns that the row lacks.
func Table(rows [][]string) string {
	padded := make([][]string, len(rows))
	for i, row := range rows {
		padded[i] = row[:max(len(row)-1, 0)]
	}
	widths := append(ColumnWidths(padded), 0)
	var b strings.Builder
	for _, row := range rows {
		line := ""
		for i, cell := range row {
			line += Pad(cell, widths[i]+2)
		}
		b.WriteString(strings.TrimRight(line, " ") + "\n")
	}
	return b.String()
}
