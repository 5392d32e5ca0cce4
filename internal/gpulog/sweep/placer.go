package sweep

import (
	"fmt"
	"math"

	"github.com/gpuboard/gpuboard/internal/gpulog/row"
)

const (
	// A gap within this share of the usual one between sweeps is no slow row.
	usualGap = 0.2
	// Rows have shifted if their memory fits other GPUs' this many times better than their own.
	shiftRatio = 50
	// recheckEvery is how many rows of one GPU are weighed together, in case more GPUs show later.
	recheckEvery = 512
)

// A placer finds the GPU of each row that names none, from its place in the sweep.
// Nothing says which GPU a sweep lacks, so it skips a sweep with too few rows.
type placer struct {
	summary   *row.Summary
	assembler *assembler
	given     int // the user's count

	hasNamed bool // a row has named its GPU
	evidence evidence
	pattern  pattern // its count is 0 until it is known
	held     []row.Row

	last       []signature // of each GPU, in the last whole sweep
	lastChange float64     // how far memory moved in that sweep
}

func (p *placer) add(r *row.Row) error {
	if r.NamesGPU() {
		return p.named(r)
	}
	if p.skips(r) {
		return nil
	}
	p.held = append(p.held, *r)
	switch {
	case p.pattern.count == 0:
		p.evidence.add(r)
		if len(p.held) < row.MaxHeld {
			return nil
		}
		if err := p.decide(); err != nil {
			return err
		}
	case p.pattern.count == 1 && p.given == 0:
		if err := p.recheck(r); err != nil {
			return err
		}
	}
	return p.place(false)
}

// named passes on a row that needs no placing, after those held.
func (p *placer) named(r *row.Row) error {
	p.hasNamed = true
	for len(p.held) > 0 && p.skips(&p.held[len(p.held)-1]) {
		p.held = p.held[:len(p.held)-1]
	}
	if err := p.finish(); err != nil {
		return err
	}
	return p.assembler.named(r)
}

// skips reports whether the row has lost an index that others have, and counts it if so.
func (p *placer) skips(r *row.Row) bool {
	if !p.hasNamed || !r.LacksIndex {
		return false
	}
	p.summary.Skip(row.NoIndex, r.Line)
	return true
}

// idle decides early for a live log, unless more rows may make things clearer.
func (p *placer) idle() error {
	if p.pattern.count > 0 || len(p.held) == 0 || !p.evidence.isEnoughForLive() {
		return nil
	}
	err := p.decide()
	if err == nil {
		return p.place(false)
	}
	if len(p.held) > recheckEvery {
		return err
	}
	return nil // the next rows get another try
}

func (p *placer) finish() error {
	if len(p.held) == 0 {
		return nil
	}
	if p.pattern.count == 0 {
		if err := p.decide(); err != nil {
			return err
		}
	}
	return p.place(true)
}

func (p *placer) decide() (err error) {
	if p.given > 0 {
		p.pattern = p.evidence.given(p.given)
	} else {
		if p.pattern, err = p.evidence.infer(); err != nil {
			return err
		}
		p.summary.NoteOnce("rows do not name their GPU: %s; --gpu-count changes that", p.pattern.reason)
	}
	p.evidence = evidence{}
	return nil
}

// recheck refuses a log that began like one GPU's and goes on like several.
func (p *placer) recheck(r *row.Row) error {
	p.evidence.add(r)
	if len(p.evidence.rows) < recheckEvery {
		return nil
	}
	later, _ := p.evidence.infer() // unclear evidence does not undo the decision
	p.evidence.rows = p.evidence.rows[:0]
	if later.count > 1 {
		return unclear(fmt.Sprintf("look like one GPU's at first, but like %d GPUs' by line %d", later.count, r.Line))
	}
	return nil
}

// place passes on the sweeps among the rows held. Unless no more will come, it
// keeps those rows that the next may still explain.
func (p *placer) place(final bool) error {
	n, rows := p.pattern.count, p.held
	for len(rows) > 0 {
		if !p.startsWithWholeSweep(rows) {
			if !final && len(rows) < 2*n {
				break
			}
			if short := p.shortSweep(rows); short > 0 {
				for i := range short {
					p.summary.Skip(row.ShortSweep, rows[i].Line)
				}
				rows = rows[short:]
				continue
			}
		}
		sweep := rows[:min(n, len(rows))] // the log may end within its last sweep
		p.remember(sweep)
		if err := p.assembler.placed(sweep, p.given > 0); err != nil {
			return err
		}
		rows = rows[len(sweep):]
	}
	if len(rows) < len(p.held) {
		p.held = append(p.held[:0], rows...)
	}
	return nil
}

// startsWithWholeSweep reports whether that is certain without a look at the rows' values.
func (p *placer) startsWithWholeSweep(rows []row.Row) bool {
	if len(rows) < p.pattern.count {
		return false
	}
	return p.pattern.count == 1 || p.pattern.marksSweeps() && p.firstBreak(rows) == 0
}

// firstBreak returns the first row of the sweep in hand that looks like the start of another, or 0.
func (p *placer) firstBreak(rows []row.Row) int {
	for i := 1; i < min(p.pattern.count, len(rows)); i++ {
		if p.pattern.startsSweep(&rows[i-1], &rows[i]) {
			return i
		}
	}
	return 0
}

// shortSweep returns the number of rows in the first sweep if it lacks a GPU, or else 0.
func (p *placer) shortSweep(rows []row.Row) int {
	if !p.pattern.marksSweeps() {
		return p.shift(rows)
	}
	i := p.firstBreak(rows)
	if i > 0 && p.isSlowSweep(rows, i) {
		return 0
	}
	return i
}

// isSlowSweep reports whether the gap before row i lies within a whole sweep.
func (p *placer) isSlowSweep(rows []row.Row, i int) bool {
	n := p.pattern.count
	if p.pattern.byHeader || len(rows) < n {
		return false
	}
	if len(rows) > n && !p.pattern.startsSweep(&rows[n-1], &rows[n]) { // no sweep would follow it
		return false
	}
	own, nearest := p.memoryChange(rows), 0.0
	for j := range p.last {
		s, least := signatureOf(&rows[j].Values), math.Inf(1)
		for k := range p.last {
			least = min(least, s.memoryDistance(&p.last[k]))
		}
		nearest += least
	}
	if own > nearerRatio*nearest {
		return false
	}
	// Where memory does not tell the GPUs apart, two short sweeps would look the same but for the gap.
	distinct := len(p.last) > 0 && p.last[0].memoryDistance(&p.last[i]) > nearerRatio*own
	gap := rows[i].At.Sub(rows[i-1].At).Abs()
	return distinct || math.Abs(float64(gap-p.pattern.between)) > usualGap*float64(p.pattern.between)
}

// shift returns the number of rows after which each GPU's memory plainly goes on
// from where it was, if it does not do so at once.
func (p *placer) shift(rows []row.Row) int {
	n := p.pattern.count
	if len(rows) <= n {
		return 0
	}
	own := p.memoryChange(rows)
	if own <= shiftRatio*p.lastChange {
		return 0
	}
	for k := 1; k < n && k+n <= len(rows); k++ {
		if shiftRatio*p.memoryChange(rows[k:]) < own {
			return k
		}
	}
	return 0
}

// memoryChange returns how far memory has moved since the last sweep, if the next starts with these rows.
func (p *placer) memoryChange(rows []row.Row) (sum float64) {
	for i := range min(len(p.last), len(rows)) {
		s := signatureOf(&rows[i].Values)
		sum += s.memoryDistance(&p.last[i])
	}
	return sum
}

func (p *placer) remember(sweep []row.Row) {
	if len(sweep) == 1 || len(sweep) < p.pattern.count {
		return
	}
	p.lastChange, p.last = p.memoryChange(sweep), p.last[:0]
	for i := range sweep {
		p.last = append(p.last, signatureOf(&sweep[i].Values))
	}
}
