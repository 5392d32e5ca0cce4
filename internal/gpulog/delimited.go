package gpulog

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/gpuboard/gpuboard/internal/source/nvidia/smicsv"
	"github.com/gpuboard/gpuboard/metric"
)

// maxEarly is how many rows are held while their header is awaited.
const maxEarly = 512

// A delimited parses rows of cells under a header: CSV in its dialects, and dmon's columns.
type delimited struct {
	summary *Summary
	emit    func(*row) error
	given   bool // the columns are the user's

	current *layout
	// next is a header that no row has borne out yet: it may be a mere title.
	next    *layout
	scratch layout

	early       []line // rows that came before any header
	afterHeader bool
	row         row
	model       rowShape // of the first row under the last header
}

// A rowShape is what tells a row from other output, where no time or index does.
type rowShape struct {
	junk, filled int  // cells
	hasUnit      bool // in the last cell
}

// minFilled is how many cells the rows must fill for a line with one to count as torn.
const minFilled = 3

// parseRow reports whether the line is a row, or a repeat of the header.
func (d *delimited) parseRow(l line) (bool, error) {
	if d.current != nil && l.text == d.current.header {
		d.next, d.afterHeader = nil, true
		return true, nil
	}
	if strings.Trim(l.text, ",;\t \"") == "" { // an empty row of a spreadsheet
		return true, nil
	}
	if d.given && d.current == nil {
		d.findDelimiter(l)
	}
	if d.next != nil && d.next.delimiter != 0 {
		if cells := d.parse(d.next, l.text); cells != nil {
			if err := d.adopt(cells); err != nil {
				return true, err
			}
		}
	}
	if d.current == nil {
		return false, nil
	}
	cells := d.parse(d.current, l.text)
	if cells == nil {
		return false, nil
	}
	if d.afterHeader {
		d.model = d.shape(cells)
	} else if !d.resemblesModel(cells) {
		return false, nil
	}
	if d.next != nil && d.next.known() < 2 { // it was a word of other output, such as "power"
		d.next = nil
	}
	return true, d.take(l, cells)
}

// parseHeader reports whether the line is a header, or the line of units under one.
func (d *delimited) parseHeader(l line) bool {
	header := d.scratch.parseHeader(l.text)
	if header == nil {
		return d.afterHeader && (strings.HasPrefix(strings.TrimLeft(l.text, " \t\""), "#") || isDCGMUnits(l.text))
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
func (d *delimited) holdEarly(l line) bool {
	if d.current != nil || len(d.early) > maxEarly {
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
	if r.Junk > 0 && (r.Values.Len() == 0 || in.has(smicsv.Index) && !r.namesGPU()) {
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
	shape := rowShape{junk: d.row.Junk, hasUnit: startsWithDigit(last) && !endsWithDigit(last)}
	for _, cell := range cells {
		if cell != "" {
			shape.filled++
		}
	}
	return shape
}

// resemblesModel keeps a line such as "Epoch 3, 45" or "0,," from becoming a sample.
func (d *delimited) resemblesModel(cells []string) bool {
	if r := &d.row; r.Time != "" || r.Date != "" || r.namesGPU() {
		return true
	}
	shape := d.shape(cells)
	torn := shape.filled == 1 && d.model.filled >= minFilled
	lacksUnit := d.model.hasUnit && endsWithDigit(cells[len(cells)-1])
	return shape.junk <= d.model.junk && !torn && !lacksUnit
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
			d.summary.say("memory has no unit, and is taken as %s, since no GPU has that total in MiB; --columns can give the unit", unit)
		}
	}
	d.model = d.shape(cells)
	early := d.early
	if len(early) > maxEarly && d.parse(in, early[maxEarly].text) != nil {
		return fmt.Errorf("more than %d rows come before the first header; %s", maxEarly, nameColumns)
	}
	d.current, d.next, d.afterHeader, d.early = in, nil, true, nil
	d.summary.leaveOut(in.titles(smicsv.Unclear), "that may mean how full memory is or how busy, or that have an unknown unit; --columns can name them")
	d.summary.leaveOut(in.titles(smicsv.Unknown), "that match no metric")
	for _, l := range early {
		cells := d.parse(in, l.text)
		if cells == nil || !d.resemblesModel(cells) {
			d.summary.skip(notARow, l.number)
			continue
		}
		d.summary.say("the rows above the first header are read by that header")
		if err := d.take(l, cells); err != nil {
			return err
		}
	}
	return nil
}

// findDelimiter gives the user's columns the delimiter with which they fit the line best, if any.
func (d *delimited) findDelimiter(l line) {
	best := byte(0)
	for _, delimiter := range delimiters {
		d.next.delimiter = delimiter
		if d.parse(d.next, l.text) == nil || d.row.Values.Len() == 0 {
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
func (d *delimited) take(l line, cells []string) error {
	in, r, last := d.current, &d.row, cells[len(cells)-1]
	if l.open && in.mayBeCut(cells) {
		d.summary.skip(cutShort, l.number)
		return nil
	} else if l.open && endsWithDigit(last) {
		d.summary.say("line %d has no line end; it is taken as whole, since its last cell is as wide as any above", l.number)
	}
	if startsWithDigit(last) {
		in.widest = max(in.widest, len(last))
	}
	if err := cmp.Or(d.checkFraction(l, cells), in.checkPartition(l, cells)); err != nil {
		return err
	}
	r.format, r.program, r.line, r.open = delimitedRows, "nvidia-smi", l.number, l.open
	if in.amd {
		r.program = "rocm-smi or amd-smi"
	}
	if in.dcgm {
		r.program = "DCGM"
	}
	clock := cmp.Or(in.find(smicsv.Time), in.find(smicsv.Date))
	if r.timed = clock != nil; r.timed {
		r.timeUnit = clock.Unit
	}
	r.lacksIndex = !r.namesGPU() && in.has(smicsv.Index)
	r.afterHeader, d.afterHeader = d.afterHeader, false
	return d.emit(r)
}

// checkFraction refuses a load such as 0.97 with no unit, which nvidia-smi never prints.
func (d *delimited) checkFraction(l line, cells []string) error {
	if load := d.row.Values.Get(metric.Load); load > 0 && load < 1 {
		i := slices.IndexFunc(d.current.columns, func(c smicsv.Column) bool { return c.Metric == metric.Load })
		if d.current.columns[i].Unit == "" && !strings.HasSuffix(cells[i], "%") {
			return fmt.Errorf(`line %d: the load %s may be a fraction or a percentage; name the column "load [fraction]" or "load [%%]" in --columns`, l.number, cells[i])
		}
	}
	return nil
}
