package formats

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/gpuboard/gpuboard/internal/gpulog/row"
	"github.com/gpuboard/gpuboard/internal/source/nvidia/smicsv"
	"github.com/gpuboard/gpuboard/metric"
)

var delimitedRows = &row.Format{Name: "rows of columns", Rank: 1, HasColumns: true}

// A delimited parses rows of cells under a header: CSV in its dialects, and dmon's columns.
type delimited struct {
	summary *row.Summary
	emit    func(*row.Row) error
	given   bool // the columns are from --columns

	current *layout
	// next is a header that no row has confirmed yet: it may be a mere title.
	next    *layout
	scratch layout

	early       []row.Line // rows that came before any header
	afterHeader bool
	row         row.Row
	firstShape  rowShape // of the first row under the last header
}

// A rowShape is what tells a row from other output, where no time or index does.
type rowShape struct {
	junk, filled int  // cells
	hasUnit      bool // in the last cell
}

// minFilled is how many cells the rows must fill for a line with one to count as torn.
const minFilled = 3

// read reports whether the line is a row, or a repeat of the header.
func (d *delimited) read(l row.Line) (bool, error) {
	if d.current != nil && l.Text == d.current.header {
		d.next, d.afterHeader = nil, true
		return true, nil
	}
	if strings.Trim(l.Text, ",;\t \"") == "" { // an empty row of a spreadsheet
		return true, nil
	}
	if d.given && d.current == nil {
		d.findDelimiter(l)
	}
	if d.next != nil && d.next.delimiter != 0 {
		if cells := d.parse(d.next, l.Text); cells != nil {
			if err := d.adopt(cells); err != nil {
				return true, err
			}
		}
	}
	if d.current == nil {
		return false, nil
	}
	cells := d.parse(d.current, l.Text)
	if cells == nil {
		return false, nil
	}
	if d.afterHeader {
		d.firstShape = d.shape(cells)
	} else if !d.resemblesFirstRow(cells) {
		return false, nil
	}
	if d.next != nil && d.next.known() < 2 { // it was a word of other output, such as "power"
		d.next = nil
	}
	return true, d.take(l, cells)
}

// parseHeader reports whether the line is a header, or the line of units under one.
func (d *delimited) parseHeader(l row.Line) bool {
	header := d.scratch.parseHeader(l.Text)
	if header == nil {
		return d.afterHeader && (strings.HasPrefix(strings.TrimLeft(l.Text, " \t\""), "#") || isDCGMUnits(l.Text))
	}
	if d.current != nil && header.known() < 2 && !header.has(smicsv.Value) { // a word of other output, such as "memory"
		return false
	}
	d.afterHeader = true
	if !d.given {
		d.next = header
	}
	return true
}

// holdEarly keeps a row for a header that may still come, if there is room.
func (d *delimited) holdEarly(l row.Line) bool {
	if d.current != nil || len(d.early) > row.MaxEarly {
		return false
	}
	d.early = append(d.early, l)
	return true
}

// parse fills d.row and returns the cells, or returns nil if the text is no row.
func (d *delimited) parse(in *layout, text string) []string {
	cells := in.fit(text)
	if cells == nil {
		return nil
	}
	r := &d.row
	r.Parse(in.columns, cells, in.mayHaveCommas())
	for i, cell := range cells {
		if strings.HasPrefix(cell, "[") && !strings.HasSuffix(cell, "]") && in.columns[i].Role == smicsv.Value {
			r.Junk++ // "[INFO] starting" is no token like "[N/A]"
		}
	}
	if r.Junk > 0 && (r.Values.Len() == 0 || in.has(smicsv.Index) && !r.NamesGPU()) {
		return nil
	}
	if r.Values.Len() == 0 && !in.has(smicsv.Value) && !in.hasNumber(cells, smicsv.Unclear) {
		return nil
	}
	return cells
}

// shape describes the row that parse has just read.
func (d *delimited) shape(cells []string) rowShape {
	last := cells[len(cells)-1]
	shape := rowShape{junk: d.row.Junk, hasUnit: row.StartsWithDigit(last) && !endsWithDigit(last)}
	for _, cell := range cells {
		if cell != "" {
			shape.filled++
		}
	}
	return shape
}

// resemblesFirstRow keeps a line such as "Epoch 3, 45" or "0,," from becoming a sample.
func (d *delimited) resemblesFirstRow(cells []string) bool {
	if r := &d.row; r.Time != "" || r.Date != "" || r.NamesGPU() {
		return true
	}
	shape := d.shape(cells)
	torn := shape.filled == 1 && d.firstShape.filled >= minFilled
	lacksUnit := d.firstShape.hasUnit && endsWithDigit(cells[len(cells)-1])
	return shape.junk <= d.firstShape.junk && !torn && !lacksUnit
}

// adopt makes the next header the current one, now that a row with these cells fits it.
func (d *delimited) adopt(cells []string) error {
	in := d.next
	if in.isWide() {
		return errors.New(wideRows)
	}
	if !d.given {
		in.findCards(cells)
		if unit := in.findMemoryUnit(cells); unit != "" {
			d.summary.NoteOnce("memory has no unit, and is taken as %s, since no GPU has that total in MiB; --columns can give the unit", unit)
		}
	}
	d.firstShape = d.shape(cells)
	early := d.early
	if len(early) > row.MaxEarly && d.parse(in, early[row.MaxEarly].Text) != nil {
		return fmt.Errorf("more than %d rows come before the first header; %s", row.MaxEarly, nameColumns)
	}
	d.current, d.next, d.afterHeader, d.early = in, nil, true, nil
	d.summary.LeaveOut(in.titles(smicsv.Unclear), "that may mean how full memory is or how busy, or that have an unknown unit; --columns can name them")
	d.summary.LeaveOut(in.titles(smicsv.Unknown), "that match no metric")
	for _, l := range early {
		cells := d.parse(in, l.Text)
		if cells == nil || !d.resemblesFirstRow(cells) {
			d.summary.Skip(row.NotARow, l.Number)
			continue
		}
		d.summary.NoteOnce("the rows above the first header are read by that header")
		if err := d.take(l, cells); err != nil {
			return err
		}
	}
	return nil
}

// findDelimiter gives the user's columns the delimiter with which they fit the line best, if any.
func (d *delimited) findDelimiter(l row.Line) {
	best := byte(0)
	for _, delimiter := range delimiters {
		d.next.delimiter = delimiter
		if d.parse(d.next, l.Text) == nil || d.row.Values.Len() == 0 {
			continue
		}
		if d.row.Junk == 0 {
			return
		}
		best = cmp.Or(best, delimiter)
	}
	d.next.delimiter = best
}

// take passes on the row that parse has just read.
func (d *delimited) take(l row.Line, cells []string) error {
	in, r, last := d.current, &d.row, cells[len(cells)-1]
	if l.Unterminated && in.mayBeCut(cells) {
		d.summary.Skip(row.CutShort, l.Number)
		return nil
	}
	if l.Unterminated && endsWithDigit(last) {
		d.summary.NoteOnce("line %d has no line end; it is taken as whole, since its last cell is as wide as any above", l.Number)
	}
	if row.StartsWithDigit(last) {
		in.widest = max(in.widest, len(last))
	}
	if err := cmp.Or(d.checkFraction(l, cells), in.checkPartition(l, cells)); err != nil {
		return err
	}
	r.Format, r.Program, r.Line, r.Unterminated = delimitedRows, in.dialect.program, l.Number, l.Unterminated
	clock := cmp.Or(in.find(smicsv.Time), in.find(smicsv.Date))
	r.Timed = clock != nil
	if r.Timed {
		r.TimeUnit = clock.Unit
	}
	r.LacksIndex = !r.NamesGPU() && in.has(smicsv.Index)
	r.AfterHeader, d.afterHeader = d.afterHeader, false
	return d.emit(r)
}

// checkFraction refuses a load such as 0.97 with no unit, which nvidia-smi never prints.
func (d *delimited) checkFraction(l row.Line, cells []string) error {
	if load := d.row.Values.Get(metric.Load); load > 0 && load < 1 {
		i := slices.IndexFunc(d.current.columns, func(c smicsv.Column) bool { return c.Metric == metric.Load })
		if d.current.columns[i].Unit == "" && !strings.HasSuffix(cells[i], "%") {
			return fmt.Errorf(`line %d: the load %s may be a fraction or a percentage; name the column "load [fraction]" or "load [%%]" in --columns`, l.Number, cells[i])
		}
	}
	return nil
}
