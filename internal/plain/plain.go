// Package plain formats text for people. Other people's text, such as names of
// devices, processes, tags and paths, stays text wherever gpuboard shows it.
package plain

import (
	"fmt"
	"math"
	"strings"
	"unicode"
)

// Line makes s safe for one line of a terminal. Line breaks and tabs become
// spaces; escape sequences, direction overrides and invalid UTF-8 lose their
// power.
func Line(s string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case unicode.IsSpace(r):
			return ' '
		case unicode.IsControl(r), unicode.Is(unicode.Bidi_Control, r):
			return unicode.ReplacementChar
		}
		return r
	}, s)
}

// Markdown makes s safe for a table cell, or for a paragraph that it does not open.
func Markdown(s string) string {
	var b strings.Builder
	for _, r := range Line(s) {
		if strings.ContainsRune("&<>|`*_\\[]~$", r) {
			fmt.Fprintf(&b, "&#%d;", r)
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

// MarkdownParagraph makes s safe for a paragraph, whose start could also open a
// heading, a list or a block of code.
func MarkdownParagraph(s string) string {
	s = Markdown(s)
	rest := strings.TrimLeft(s, "0123456789")
	openers := " #+-="
	if rest != s {
		openers = ".)"
	}
	if rest == "" || strings.IndexByte(openers, rest[0]) < 0 {
		return s
	}
	return fmt.Sprintf("%s&#%d;%s", s[:len(s)-len(rest)], rest[0], rest[1:])
}

// MarkdownTable lays out rows of plain text, the first being the header.
func MarkdownTable(rows [][]string) string {
	var b strings.Builder
	for i, row := range rows {
		for _, cell := range row {
			b.WriteString("| " + Markdown(cell) + " ")
		}
		b.WriteString("|\n")
		if i == 0 {
			b.WriteString(strings.Repeat("|---", len(row)) + "|\n")
		}
	}
	return b.String()
}

// Cell keeps a spreadsheet from taking s as a formula, by a leading apostrophe.
func Cell(s string) string {
	if t := strings.TrimSpace(s); t != "" && strings.ContainsRune("=+-@", rune(t[0])) {
		return "'" + s
	}
	return s
}

// Shell quotes s as one word of a POSIX shell command.
func Shell(s string) string {
	special := func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("_-+./:,@", r)
	}
	if s != "" && !strings.ContainsFunc(s, special) {
		return s
	}
	return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
}

// Duration gives seconds in at most two units: "45s", "2m30s", "3h05m" or "2d04h".
func Duration(seconds float64) string {
	switch s := int64(math.Round(seconds)); {
	case s < 60:
		return fmt.Sprintf("%ds", s)
	case s < 3600:
		return fmt.Sprintf("%dm%02ds", s/60, s%60)
	case s < 2*86400:
		return fmt.Sprintf("%dh%02dm", s/3600, s/60%60)
	default:
		return fmt.Sprintf("%dd%02dh", s/86400, s/3600%24)
	}
}

// Number formats a value, or gives "-" for one that is unknown.
func Number(format string, value float64) string {
	if math.IsNaN(value) {
		return "-"
	}
	return fmt.Sprintf(format, value)
}

// Count gives "1 GPU" or "2 GPUs".
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
