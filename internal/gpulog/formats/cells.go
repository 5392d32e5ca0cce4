package formats

import (
	"bufio"
	"encoding/csv"
	"slices"
	"strings"

	"github.com/gpuboard/gpuboard/internal/gpulog/row"
	"github.com/gpuboard/gpuboard/internal/source/nvidia/smicsv"
)

// split returns the trimmed cells, which are valid until the next call.
func (l *layout) split(text string) []string {
	l.cells = l.cells[:0]
	if l.delimiter == aligned {
		l.cells = slices.AppendSeq(l.cells, strings.FieldsSeq(text))
		return l.cells
	}
	for cell := range strings.SplitSeq(text, string(l.delimiter)) {
		cell = strings.TrimSpace(cell)
		if strings.HasPrefix(cell, `"`) {
			return l.splitQuoted(text)
		}
		l.cells = append(l.cells, cell)
	}
	return l.cells
}

func (l *layout) splitQuoted(text string) []string {
	if l.quoted == nil {
		l.quoted = bufio.NewReader(nil)
	}
	l.quoted.Reset(strings.NewReader(strings.TrimRight(text, " ")))
	r := csv.NewReader(l.quoted)
	r.Comma, r.LazyQuotes, r.TrimLeadingSpace = rune(l.delimiter), true, l.delimiter != '\t'
	cells, _ := r.Read() // a line that is no CSV has no cells
	if len(cells) == 1 && len(l.columns) != 1 && !strings.Contains(cells[0], `"`) {
		return l.split(cells[0]) // a spreadsheet took the whole line for one cell
	}
	for i := range cells {
		cells[i] = strings.TrimSpace(cells[i])
	}
	return cells
}

// fit returns a cell for each column, or nil.
func (l *layout) fit(text string) []string {
	if l.delimiter != aligned && strings.Count(text, string(l.delimiter)) < len(l.columns)-1 {
		return nil
	}
	cells := l.split(text)
	if l.dialect.tidy != nil {
		cells = l.dialect.tidy(cells, l.delimiter)
	}
	for len(cells) > len(l.columns) && cells[len(cells)-1] == "" {
		cells = cells[:len(cells)-1]
	}
	if len(cells) > len(l.columns) {
		cells = l.joinName(cells)
	}
	if len(cells) != len(l.columns) {
		return nil
	}
	return cells
}

// joinName mends a row that has too many cells because its GPU's name holds the delimiter, without quotes.
func (l *layout) joinName(cells []string) []string {
	first := slices.IndexFunc(l.columns, func(c smicsv.Column) bool { return c.Role == smicsv.Name })
	if first < 0 {
		return cells
	}
	end := first + 1 + len(cells) - len(l.columns)
	if !l.dialect.splitsNames && (l.delimiter != ',' || !isWords(cells[first+1:end])) {
		return cells
	}
	separator := strings.TrimSpace(string(l.delimiter)) + " "
	return slices.Replace(cells, first, end, strings.Join(cells[first:end], separator))
}

// isWords tells the rest of a name from numbers that a decimal comma has split.
func isWords(cells []string) bool {
	return !slices.ContainsFunc(cells, func(c string) bool {
		return strings.Trim(c, "0123456789.% ") == "" || strings.HasSuffix(c, " MiB") || strings.HasSuffix(c, " W")
	})
}

// mayBeCut judges the last cell of a line that has no line end. It is whole if a
// unit follows its number, or if it is as wide as any before it.
func (l *layout) mayBeCut(cells []string) bool {
	last := cells[len(cells)-1]
	if l.columns[len(cells)-1].Role == smicsv.Unknown {
		return false
	}
	return last == "" || strings.ContainsAny(last[len(last)-1:], "0123456789.,") && len(last) < l.widest
}

func endsWithDigit(s string) bool { return s != "" && s[len(s)-1]-'0' <= 9 }

func (l *layout) has(role smicsv.Role) bool { return l.find(role) != nil }

// find returns the last column with a role, as that is the one that fills a row, or nil.
func (l *layout) find(role smicsv.Role) *smicsv.Column {
	for i := range slices.Backward(l.columns) {
		if l.columns[i].Role == role {
			return &l.columns[i]
		}
	}
	return nil
}

// hasNumber reports whether a cell of a column with the role is a number.
func (l *layout) hasNumber(cells []string, role smicsv.Role) bool {
	for i, cell := range cells {
		if l.columns[i].Role == role && isNumber(cell) {
			return true
		}
	}
	return false
}

// titles returns those of the columns with a role, but for the unnamed.
func (l *layout) titles(role smicsv.Role) (titles []string) {
	for _, c := range l.columns {
		if c.Role == role && strings.Trim(c.Title, "-_") != "" {
			titles = append(titles, c.Title)
		}
	}
	return titles
}

// looksLikeRow reports whether a list of columns could describe the line. A third
// of its cells must be numbers, or all of them where only spaces set them apart.
func looksLikeRow(text string) bool {
	cells, numbers := 0, 0
	i := strings.IndexAny(text, ",;\t")
	if i < 0 {
		number, unit := cutField(strings.TrimSpace(text))
		if isNumber(number) && !row.StartsWithDigit(unit) && len(unit) <= len("MiB") {
			return true
		}
		return strings.Trim(text, "0123456789.:/- ") == "" && strings.ContainsAny(text, "0123456789")
	}
	for cell := range strings.SplitSeq(text, text[i:i+1]) {
		cells++
		if isNumber(strings.Trim(cell, ` "`)) {
			numbers++
		}
	}
	return 3*numbers >= cells
}

// isNumber reports whether a cell is a number or a time, with at most a short unit after it.
func isNumber(cell string) bool {
	return row.StartsWithDigit(cell) && len(strings.TrimLeft(cell, "0123456789.,:/-+T ")) <= len("MiB")
}
