package steps

import (
	"cmp"
	"hash/crc32"
	"time"

	"github.com/gpuboard/gpuboard/internal/frame"
)

// fileBars are the progress bars in one file.
type fileBars struct {
	all     []*bar
	movedAt time.Time // when one last did

	// The label of the last description, which seldom changes.
	descriptionSum uint32
	label          label
}

// take reports whether the line is a bar's, of whatever kind.
func (bs *fileBars) take(line []byte) bool {
	d, ok := parseDrawing(line)
	if !ok {
		return contains(line, "%|")
	}
	if sum := crc32.ChecksumIEEE(d.description); sum != bs.descriptionSum || sum == 0 {
		bs.descriptionSum, bs.label = sum, labelOf(string(d.description))
	}
	if bs.label.role == chore {
		return true
	}
	b, isEarly := bs.find(d)
	if isEarly {
		return true
	}
	if b == nil {
		b = &bar{total: d.total, nested: d.nested, passes: 1}
		bs.all = appendBounded(bs.all, b, maxBars, func(b *bar) time.Duration { return b.active })
	}
	b.namedTraining = b.namedTraining || bs.label.role == training
	b.isLightning = b.isLightning || contains(line, "v_num=")
	before := b.step()
	b.takeDrawing(d)
	if b.step() != before {
		b.describe(bs.label, string(d.unit))
	}
	b.line = line
	return true
}

// find returns the bar that a drawing belongs to, or nil. It may be too early to tell.
func (bs *fileBars) find(d drawing) (_ *bar, isEarly bool) {
	isNamed := bs.label.role == training
	for _, b := range bs.all {
		// Where no length tells two loops apart, their names must.
		isOtherLoop := d.total == 0 && b.step() != 0 && b.namedTraining != isNamed
		if b.total == d.total && b.nested == d.nested && !isOtherLoop {
			return b, false
		}
	}
	var ended []*bar
	for _, b := range bs.all {
		switch {
		case d.n > 0 && d.total > 0 && b.total == d.total: // a nested bar is drawn on top as it closes
			return b, false
		case d.total == 0 || !b.isComplete() || b.namedTraining != isNamed:
		case !isNamed:
			ended = append(ended, b)
		case d.n == 0 && (areAlike(b.total, d.total) || b.nested == d.nested):
			b.beginPass(d.total)
			b.nested = d.nested
			return b, false
		}
	}
	b, isEarly := continuedBy(d, ended)
	if b != nil {
		b.beginPass(d.total)
		b.nested, b.current = d.nested, drawing{n: d.n, seconds: d.seconds}
	}
	return b, isEarly
}

// commit marks the bars that have moved.
func (bs *fileBars) commit(t *textSource, at time.Time, idle bool) {
	still := at.Sub(bs.movedAt)
	for _, b := range bs.all {
		if b.current.n > 0 && b.step() != b.last.step {
			t.line = normalize(t.line, b.line)
			age := time.Duration(min(b.current.seconds+1, 1e9)) * time.Second
			b.file, bs.movedAt = t, at
			b.addMark(frame.Trainer{Source: frame.FromTqdm, Name: t.name}, mark{at, b.step(), lossIn(t.line)}, min(still, age), idle)
		}
		b.line = nil
	}
}

// isNewPass reports whether a drawing is further back than a slower rank's would be.
func (b *bar) isNewPass(d drawing) bool {
	at := b.current
	switch {
	case d.n >= at.n:
		return false
	case d.n == 0 && (at.n >= 2 || at.n == b.total): // it was opened again
		return true
	case d.seconds+1 < at.seconds: // its clock has started again
		return true
	}
	return b.isComplete() && d.n+2 < at.n/2
}

// endsPreviousPass reports whether a drawing is a slower rank's last of the pass before.
func (b *bar) endsPreviousPass(d drawing) bool {
	hasJustBegun := b.passes > 1 && b.current.n <= 1
	isUnderWay := d.n > 2 && d.seconds > 0
	isAtOldEnd := d.n >= b.previous.n && distance(d.seconds, b.previous.seconds) <= 1
	return hasJustBegun && isUnderWay && isAtOldEnd
}

// isComplete reports whether the pass has reached its end. A bar that is not left
// on the screen does not draw its last few steps.
func (b *bar) isComplete() bool { return b.total > 0 && b.total-b.current.n <= 2*b.stride }

func (b *bar) beginPass(total int64) {
	length := b.current.n
	if b.isComplete() {
		length = max(length, b.total)
	}
	b.earlierSteps, b.total, b.previous, b.current = b.earlierSteps+length, total, b.current, drawing{}
	b.passes++
}

// takeDrawing allows for several ranks that draw the same loop into one file, a step apart.
func (b *bar) takeDrawing(d drawing) {
	switch {
	case b.isNewPass(d):
		b.beginPass(b.total)
	case d.n <= b.current.n, b.endsPreviousPass(d):
		return
	case b.current.n > 0: // a resumed bar jumps from 0
		b.stride = max(b.stride, d.n-b.current.n)
	}
	b.current, b.pace = drawing{n: d.n, seconds: d.seconds}, cmp.Or(d.pace, b.pace)
}
