// Package formats finds the rows in the lines of a log, amid any other output.
//
// A format is one file, with a [row.Format] and a reader, and a place in the list in [New].
// Titles that another program gives its columns are a table, as in amd.go and dcgm.go.
package formats

import (
	"errors"
	"strings"

	"github.com/gpuboard/gpuboard/internal/source/nvidia/smicsv"

	"github.com/gpuboard/gpuboard/internal/gpulog/row"
	"github.com/gpuboard/gpuboard/internal/gpulog/timing"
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
	choice  choice

	delimited delimited
	table     table
	stamps    *timing.Stamps
	rows      int
	unread    unread
}

// New returns a Parser that passes rows to emit.
func New(o Options, summary *row.Summary, emit func(*row.Row) error) (*Parser, error) {
	p := &Parser{summary: summary, live: o.Live, choice: choice{summary: summary, emit: emit}, stamps: timing.NewStamps(summary)}
	p.delimited = delimited{summary: summary, emit: p.row, given: o.Columns != ""}
	p.table = table{summary: summary, emit: p.row, stamps: p.stamps}
	gpustat := &gpustat{summary: summary, emit: p.row}
	p.readers = []reader{p.delimited.parseRow, p.table.read, gpustat.read}
	var err error
	if p.delimited.given {
		p.delimited.next, err = parseColumns(o.Columns)
	}
	return p, err
}

// Idle passes on what it can, while a live log has no more lines.
func (p *Parser) Idle() error { return p.choice.idle() }

// Finish passes on the rows that are held.
func (p *Parser) Finish() error { return p.choice.finish() }

// CheckColumns refuses a finished log whose rows gave no metric.
func (p *Parser) CheckColumns() error {
	if p.choice.chosen == delimitedRows && !p.delimited.current.has(smicsv.Value) {
		return errors.New("no column is plainly a metric; " + nameColumns)
	}
	return nil
}

// Add takes the next line.
func (p *Parser) Add(l row.Line) error {
	if len(l.Text) > maxRow {
		p.unread.noteLong(l)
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

func (p *Parser) row(r *row.Row) error {
	p.rows++
	if !r.Format.IsTable { // a table has the date that stood above it
		r.Stamp = p.stamps.Take(!r.Timed)
	}
	return p.choice.row(r)
}

// other counts a line that is of no format. Until a row is found, it also keeps
// what may explain a refusal, and the rows whose header is still to come.
func (p *Parser) other(l row.Line) error {
	numeric := (p.delimited.current == nil || l.Open) && looksLikeRow(l.Text)
	switch {
	case numeric && p.delimited.holdEarly(l):
	case numeric && l.Open:
		p.summary.Skip(row.CutShort, l.Number)
	default:
		p.summary.Skip(row.NotARow, l.Number)
	}
	if p.rows > 0 {
		return nil
	}
	p.unread.note(l, numeric)
	if p.unread.isHopeless(p.live, p.delimited.given) {
		return p.WhyNoRows()
	}
	return nil
}

// newRow returns a row of nvidia-smi's that names no GPU.
func newRow(f *row.Format, l row.Line) row.Row {
	r := row.Row{Format: f, Program: "nvidia-smi", Line: l.Number}
	r.Index = smicsv.NoIndex
	return r
}

// A measure reads one metric, with or without its unit.
type measure struct{ column smicsv.Column }

func measureOf(field string) *measure { return &measure{smicsv.Lookup(field)} }

var (
	measureLoad        = measureOf("utilization.gpu")
	measureFan         = measureOf("fan.speed")
	measureTemperature = measureOf("temperature.gpu")
	measurePower       = measureOf("power.draw")
	measurePowerLimit  = measureOf("enforced.power.limit")
	measureUsed        = measureOf("memory.used")
	measureTotal       = measureOf("memory.total")
	measureECC         = measureOf("ecc.errors.uncorrected.volatile.total")
)

// set leaves the metric absent where the text is no number, such as N/A, ERR! or ??.
func (m *measure) set(r *row.Row, text string) {
	r.Values.Set(m.column.Metric, m.column.Number(strings.TrimSpace(text), false))
}
