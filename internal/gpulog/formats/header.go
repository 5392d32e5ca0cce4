package formats

import (
	"errors"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"

	"github.com/gpuboard/gpuboard/internal/gpulog/row"
	"github.com/gpuboard/gpuboard/internal/source/nvidia/smicsv"
	"github.com/gpuboard/gpuboard/metric"
)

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
		if l.splitsHeader(text, delimiter, commented) && (best == nil || l.known() > best.known()) {
			best = &layout{header: header, delimiter: delimiter, columns: slices.Clone(l.columns), dialect: l.dialect}
		}
	}
	return best
}

// splitsHeader fills in the layout for a delimiter, and reports whether that gives a header.
func (l *layout) splitsHeader(text string, delimiter byte, commented bool) bool {
	first, _, found := strings.Cut(text, string(delimiter))
	if !found && delimiter != ',' { // one try is enough for a single column
		return false
	}
	// Any sentence splits at spaces, and a table at bars, so these need more evidence.
	isLoose := delimiter == aligned || delimiter == '|'
	needsAllKnown := isLoose && !commented
	if needsAllKnown && smicsv.LookupDmon(first).Role == smicsv.Unknown {
		return false
	}
	l.delimiter, l.columns = delimiter, l.columns[:0]
	l.lookUp(l.split(text), commented)
	if known := l.known(); isLoose && known < 2 || needsAllKnown && known < len(l.columns) {
		return false
	}
	return l.has(smicsv.Value) || l.has(smicsv.Unclear)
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
	l.dialect = nvidiaSMI
	if translateAMD(l.columns) {
		l.dialect = amdSMI
	}
	if translateActivity(l.columns, isDmon || commented && l.has(smicsv.Index)) {
		l.dialect = dcgm
	}
}

// parseColumns reads the user's list. Its delimiter is found from the rows.
func parseColumns(list string) (*layout, error) {
	l := &layout{dialect: nvidiaSMI}
	for title := range strings.SplitSeq(list, ",") {
		l.columns = append(l.columns, smicsv.LookupDmon(strings.TrimSpace(title)))
	}
	isDmon := slices.ContainsFunc(l.columns, func(c smicsv.Column) bool { return c.Title == "pwr" })
	if translateActivity(l.columns, isDmon) {
		l.dialect = dcgm
	}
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
	if i < 0 || l.columns[i].Title == "memory.total" { // nvidia-smi's own title
		return ""
	}
	if l.columns[i].Unit != "" || !endsWithDigit(cells[i]) { // the title or the cell has a unit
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
		if c.Unit == "" && slices.Contains([]metric.Name{metric.MemoryTotalGiB, metric.MemoryUsedGiB, metric.MemoryFreeGiB}, c.Metric) {
			l.columns[i].Unit = strings.ToLower(unit)
		}
	}
	return unit
}

// shortTitle returns a column's title in lower case, or "" if it is too long to be a field's.
func shortTitle(c smicsv.Column) string {
	const maxTitle = 48
	if len(c.Title) > maxTitle {
		return ""
	}
	return strings.ToLower(c.Title)
}
