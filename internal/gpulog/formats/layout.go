package formats

import (
	"bufio"
	"encoding/csv"
	"errors"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"

	"github.com/gpuboard/gpuboard/internal/source/nvidia/smicsv"
	"github.com/gpuboard/gpuboard/metric"

	"github.com/gpuboard/gpuboard/internal/gpulog/row"
)

// aligned is the delimiter of columns that are set apart by spaces, as dmon's are.
const aligned = ' '

var delimiters = []byte{',', ';', '\t', '|', aligned}

// A layout says how to read the rows under a header.
type layout struct {
	header    string
	delimiter byte
	columns   []smicsv.Column
	amd       bool // the titles are those of rocm-smi or amd-smi
	dcgm      bool // or DCGM's
	widest    int  // of the last column's cells so far

	cells  []string
	quoted *bufio.Reader
}

// parseHeader returns nil unless the line names a metric, and holds no number.
// It splits the line in the receiver's buffers, since most lines are no header.
func (l *layout) parseHeader(header string) *layout {
	text := header
	if !utf8.ValidString(text) { // a degree sign, from a spreadsheet on Windows
		text, _ = charmap.Windows1252.NewDecoder().String(text)
	}
	text, commented := strings.CutPrefix(strings.TrimSpace(text), "#")
	if strings.HasPrefix(text, "{") { // JSON
		return nil
	}
	if !commented {
		text = strings.Repeat("\t", len(header)-len(strings.TrimLeft(header, "\t"))) + text // an unnamed first column
	}
	var best *layout
	for _, delimiter := range delimiters {
		if delimiter != ',' && strings.IndexByte(text, delimiter) < 0 { // one try is enough for a single column
			continue
		}
		// Any sentence splits at spaces, and a table at bars, so there all titles must be known.
		loose := delimiter == aligned || delimiter == '|'
		if first, _, _ := strings.Cut(text, string(delimiter)); loose && !commented && smicsv.LookupDmon(first).Role == smicsv.Unknown {
			continue
		}
		l.delimiter, l.columns = delimiter, l.columns[:0]
		l.lookUp(l.split(text), commented)
		known := l.known()
		if loose && (known < 2 || !commented && known < len(l.columns)) {
			continue
		}
		if (l.has(smicsv.Value) || l.has(smicsv.Unclear)) && (best == nil || known > best.known()) {
			best = &layout{header: header, delimiter: delimiter, columns: slices.Clone(l.columns), amd: l.amd, dcgm: l.dcgm}
		}
	}
	return best
}

// lookUp adds a column for each title, or none if they are a row or head a list of processes.
func (l *layout) lookUp(titles []string, commented bool) {
	for len(titles) > 0 && titles[len(titles)-1] == "" {
		titles = titles[:len(titles)-1]
	}
	lookup, isDmon := smicsv.Lookup, false
	for _, title := range titles {
		if row.StartsWithDigit(title) || strings.EqualFold(strings.TrimSuffix(title, ","), "pid") {
			return
		}
		if strings.EqualFold(title, "sm") || commented && strings.EqualFold(title, "pwr") {
			lookup, isDmon = smicsv.LookupDmon, true
		}
	}
	for _, title := range titles {
		l.columns = append(l.columns, lookup(title))
	}
	l.amd = translateAMD(l.columns)
	l.dcgm = translateActivity(l.columns, isDmon || commented && l.has(smicsv.Index))
}

// known counts the columns whose titles mean something.
func (l *layout) known() (n int) {
	for i := range l.columns {
		if l.columns[i].Role != smicsv.Unknown {
			n++
		}
	}
	return n
}

// mayHaveCommas reports whether numbers may have a decimal comma.
func (l *layout) mayHaveCommas() bool { return l.delimiter == ';' || l.delimiter == '\t' }

// isWide reports whether a row holds several GPUs side by side.
func (l *layout) isWide() bool {
	indices := l.titles(smicsv.Index)
	return len(slices.Compact(indices)) < len(indices)
}

func endsWithDigit(s string) bool { return s != "" && s[len(s)-1]-'0' <= 9 }

// parseColumns reads the user's list. Its delimiter is found from the rows.
func parseColumns(list string) (*layout, error) {
	l := &layout{}
	for title := range strings.SplitSeq(list, ",") {
		l.columns = append(l.columns, smicsv.LookupDmon(strings.TrimSpace(title)))
	}
	l.dcgm = translateActivity(l.columns, slices.ContainsFunc(l.columns, func(c smicsv.Column) bool { return c.Title == "pwr" }))
	if !l.has(smicsv.Value) {
		return nil, errors.New("--columns names no metric; it takes nvidia-smi's field names, such as timestamp,index,utilization.gpu,memory.used")
	}
	return l, nil
}

// The totals of memory that are no number of MiB, since no GPU is so small or so large.
const (
	maxTotalInGiB                    = 400
	minTotalInBytes, maxTotalInBytes = 1 << 26, 1 << 39
)

// findMemoryUnit gives the columns of memory that have no unit the one that the
// total shows, and returns it. It returns "" where that is nvidia-smi's MiB.
func (l *layout) findMemoryUnit(cells []string) (unit string) {
	i := slices.IndexFunc(l.columns, func(c smicsv.Column) bool { return c.Metric == metric.MemoryTotalGiB })
	if i < 0 || l.columns[i].Unit != "" || l.columns[i].Title == "memory.total" || !endsWithDigit(cells[i]) {
		return ""
	}
	const mibPerGiB = 1024
	switch total := l.columns[i].Number(cells[i], l.mayHaveCommas()) * mibPerGiB; { // as it is written
	case total > 0 && total <= maxTotalInGiB:
		unit = "GiB"
	case total >= minTotalInBytes && total <= maxTotalInBytes:
		unit = "bytes"
	default:
		return ""
	}
	for i, c := range l.columns {
		if c.Unit == "" && (c.Metric == metric.MemoryTotalGiB || c.Metric == metric.MemoryUsedGiB || c.Metric == metric.MemoryFreeGiB) {
			l.columns[i].Unit = strings.ToLower(unit)
		}
	}
	return unit
}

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
	if l.dcgm && l.delimiter == aligned {
		cells = joinEntity(cells)
	}
	for len(cells) > len(l.columns) && cells[len(cells)-1] == "" {
		cells = cells[:len(cells)-1]
	}
	if extra := len(cells) - len(l.columns); extra > 0 && (l.delimiter == ',' || l.dcgm) { // a name is not quoted
		if i := slices.IndexFunc(l.columns, func(c smicsv.Column) bool { return c.Role == smicsv.Name }); i >= 0 && (l.dcgm || isWords(cells[i+1:i+extra+1])) {
			cells = slices.Replace(cells, i, i+extra+1, strings.Join(cells[i:i+extra+1], strings.TrimSpace(string(l.delimiter))+" "))
		}
	}
	if len(cells) != len(l.columns) {
		return nil
	}
	if l.amd {
		unwrapClocks(cells)
	}
	return cells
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
