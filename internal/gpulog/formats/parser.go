// Package formats finds the rows in the lines of a log, amid any other output.
//
// The [Parser] offers each line to each format, and the chooser keeps the rows of the
// log's main one. If none has any, refusal.go says why. The formats are:
//
//	delimited  columns under a header, with header.go, layout.go and cells.go
//	smitable   the table of plain nvidia-smi
//	gpustat    the lines of gpustat
//
// A new format is one file, with a [row.Format] and a reader, which is listed in [New];
// gpustat.go is the shortest. A program that prints columns needs only a dialect and a
// table of its titles, as in amd.go and dcgm.go.
package formats

import (
	"errors"

	"github.com/gpuboard/gpuboard/internal/gpulog/row"
	"github.com/gpuboard/gpuboard/internal/gpulog/timing"
	"github.com/gpuboard/gpuboard/internal/source/nvidia/smicsv"
)

// maxRow is four times a header with every field that nvidia-smi has. A longer
// line is other output.
const maxRow = 32 << 10

// Options say how to parse.
type Options struct {
	Columns string // a list of names, in place of a header
	Live    bool   // the log may never end, so it is refused sooner
}

// A reader takes the lines of one format. It reports whether a line was its own.
type reader func(row.Line) (bool, error)

// A Parser offers each line to each format's reader, and passes on the rows of the log's main format.
type Parser struct {
	summary *row.Summary
	live    bool
	readers []reader
	chooser chooser

	delimited delimited
	table     smiTable
	stamps    *timing.Stamps
	rows      int
	unparsed  unparsed
}

// New returns a Parser that passes rows to emit.
func New(o Options, summary *row.Summary, emit func(*row.Row) error) (*Parser, error) {
	p := &Parser{summary: summary, live: o.Live, chooser: chooser{summary: summary, emit: emit}, stamps: timing.NewStamps(summary)}
	p.delimited = delimited{summary: summary, emit: p.emit, given: o.Columns != ""}
	p.table = smiTable{summary: summary, emit: p.emit, stamps: p.stamps}
	gpustat := &gpustat{summary: summary, emit: p.emit}
	p.readers = []reader{p.delimited.read, p.table.read, gpustat.read}
	var err error
	if p.delimited.given {
		p.delimited.next, err = parseColumns(o.Columns)
	}
	return p, err
}

// Idle passes on what it can, while a live log has no more lines.
func (p *Parser) Idle() error { return p.chooser.idle() }

// Finish passes on the rows that are held.
func (p *Parser) Finish() error { return p.chooser.finish() }

// CheckColumns refuses a finished log whose rows gave no metric.
func (p *Parser) CheckColumns() error {
	if p.chooser.chosen == delimitedRows && !p.delimited.current.has(smicsv.Value) {
		return errors.New("no column is plainly a metric; " + nameColumns)
	}
	return nil
}

// Add takes the next line.
func (p *Parser) Add(l row.Line) error {
	if len(l.Text) > maxRow {
		p.unparsed.noteLong(l)
		p.summary.Skip(row.NotARow, l.Number)
		return nil
	}
	for _, read := range p.readers {
		if taken, err := read(l); taken || err != nil {
			return err
		}
	}
	// Much text could pass for a time or a header, so those come last.
	if p.stamps.Parse(l) || p.delimited.parseHeader(l) {
		return nil
	}
	return p.other(l)
}

func (p *Parser) emit(r *row.Row) error {
	p.rows++
	if !r.Format.IsTable { // a table has the date that stood above it
		r.Stamp = p.stamps.Take(!r.Timed)
	}
	return p.chooser.add(r)
}

// other counts a line that is of no format. Until a row is found, it also keeps
// what may explain a refusal, and the rows whose header is still to come.
func (p *Parser) other(l row.Line) error {
	numeric := (p.delimited.current == nil || l.Unterminated) && looksLikeRow(l.Text)
	switch {
	case numeric && p.delimited.holdEarly(l):
	case numeric && l.Unterminated:
		p.summary.Skip(row.CutShort, l.Number)
	default:
		p.summary.Skip(row.NotARow, l.Number)
	}
	if p.rows > 0 {
		return nil
	}
	p.unparsed.note(l, numeric)
	if p.unparsed.isHopeless(p.live, p.delimited.given) {
		return p.WhyNoRows()
	}
	return nil
}
