package steps

import (
	"cmp"
	"hash/crc32"
	"slices"
	"strings"
	"time"

	"github.com/gpuboard/gpuboard/internal/frame"
)

const (
	maxBars = 16 // in one file
	// Time on idle GPUs counts this many times less for a bar, which then most likely prepares data.
	idleDiscount = 10
	// The bar that is followed counts this many times more, so that the choice does not swing.
	incumbency = 2
	// A bar is of no use if passes may have gone unseen before more than one in so many.
	doubtfulShare = 10
	// A bar counts epochs once its count has been the epoch in its description so often.
	fewestEchoes = 3
)

// A bar is a loop that a progress bar shows, over all of its passes, such as epochs.
type bar struct {
	track
	owner  int // the process in whose memory it is, or 0
	total  int64
	nested bool
	named  bool // as training
	// ofLightning says that it has shown the version of Lightning's logs.
	ofLightning bool
	ofEpochs    bool // it counts epochs
	ofItems     bool // it counts images or the like
	isEchoed    bool // the job prints its count as an epoch
	inEpoch     bool // it counts within one
	echoes      int  // how often in a row its count was the epoch in its description

	drawn    drawing // the furthest of this pass, without its words
	previous drawing // the last of the pass before
	stride   int64   // the largest rise between two drawings
	pace     float64 // seconds for a step, of late
	earlier  int64   // the steps of the passes before this one
	line     []byte  // that it was last drawn with, until the chunk is committed

	passes, doubtfulPasses int

	active time.Duration // for how long it was the bar that moved
}

// describe takes the words beside a count that has just risen.
func (b *bar) describe(l label, unit string) {
	if b.echoes++; l.epoch == noEpoch || max(l.epoch-b.drawn.n, b.drawn.n-l.epoch) > 1 {
		b.echoes = 0
	}
	b.named, b.inEpoch = b.named || l.role == training, l.epoch != noEpoch
	unit = strings.TrimSpace(unit)
	b.ofEpochs = b.passes == 1 && (l.isEpochs || isEpochWord(unit) || b.echoes > fewestEchoes || b.isEchoed)
	b.ofItems = slices.Contains(itemUnits, unit)
}

// mark adds a step. Credit is the time since any bar last moved.
func (b *bar) mark(source frame.Trainer, m mark, credit time.Duration, idle bool) {
	if idle {
		credit /= idleDiscount
	}
	if b.marks > 0 {
		b.active += credit
	}
	b.source, b.rank = source, drawn
	if b.file != nil && b.file.origin == given {
		b.rank = named
	}
	b.source.PerEpoch = b.passes > 1 || b.inEpoch
	if b.ofEpochs {
		b.countEpochs()
	} else if b.ofItems {
		b.source.Source = frame.FromItems
	}
	b.add(m, idle)
}

func (b *bar) countEpochs() {
	b.source.Source, b.source.PerEpoch, b.rank = frame.FromEpochs, false, epochs
}

func (b *bar) step() int64 { return b.earlier + b.drawn.n }

// complete reports whether the pass has reached its end. A bar that is not left
// on the screen does not draw its last few steps.
func (b *bar) complete() bool { return b.total > 0 && b.total-b.drawn.n <= 2*b.stride }

func (b *bar) beginPass(total int64) {
	length := b.drawn.n
	if b.complete() {
		length = max(length, b.total)
	}
	b.earlier, b.total, b.previous, b.drawn = b.earlier+length, total, b.drawn, drawing{}
	b.passes++
}

// take takes a drawing. Several ranks may draw the same loop into one file, a step apart.
func (b *bar) take(d drawing) {
	at := b.drawn
	reopened := d.n == 0 && (at.n >= 2 || at.n == b.total)
	switch {
	case d.n < at.n && (reopened || d.seconds+1 < at.seconds || b.complete() && d.n+2 < at.n/2):
		b.beginPass(b.total)
	case d.n <= at.n:
		return
	case at.n <= 1 && d.n > 2 && d.n >= b.previous.n && d.seconds > 0 && b.passes > 1 && d.seconds-b.previous.seconds <= 1 && b.previous.seconds-d.seconds <= 1:
		return // another rank ends the pass before
	case at.n > 0: // a resumed bar leaps from 0
		b.stride = max(b.stride, d.n-at.n)
	}
	b.drawn, b.pace = drawing{n: d.n, seconds: d.seconds}, cmp.Or(d.pace, b.pace)
}

// bars are the progress bars in one file.
type bars struct {
	all   []*bar
	moved time.Time // when one last did

	// The label of the last description, which seldom changes.
	described uint32
	label     label
}

// take reports whether the line is a bar's, of whatever kind.
func (bs *bars) take(line []byte) bool {
	d, ok := parseDrawing(line)
	if !ok {
		return contains(line, "%|")
	}
	if sum := crc32.ChecksumIEEE(d.description); sum != bs.described || sum == 0 {
		bs.described, bs.label = sum, labelOf(string(d.description))
	}
	if bs.label.role == chore {
		return true
	}
	b, isEarly := bs.find(d)
	if isEarly {
		return true
	}
	if b == nil {
		if len(bs.all) == maxBars {
			slices.SortStableFunc(bs.all, func(a, b *bar) int { return cmp.Compare(b.active, a.active) })
			bs.all = bs.all[:maxBars/2]
		}
		b = &bar{total: d.total, nested: d.nested, passes: 1}
		bs.all = append(bs.all, b)
	}
	b.named = b.named || bs.label.role == training
	b.ofLightning = b.ofLightning || contains(line, "v_num=")
	before := b.step()
	if b.take(d); b.step() != before {
		b.describe(bs.label, string(d.unit))
	}
	b.line = line
	return true
}

// find returns the bar that a drawing belongs to, or nil. It may be too early to tell.
func (bs *bars) find(d drawing) (_ *bar, isEarly bool) {
	isNamed := bs.label.role == training
	for _, b := range bs.all {
		// Where no length tells two loops apart, their names must.
		if b.total == d.total && b.nested == d.nested && (d.total > 0 || b.step() == 0 || b.named == isNamed) {
			return b, false
		}
	}
	var ended []*bar
	for _, b := range bs.all {
		switch {
		case d.n > 0 && d.total > 0 && b.total == d.total: // a nested bar is drawn on top as it closes
			return b, false
		case d.total == 0 || !b.complete() || b.named != isNamed:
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
		b.nested, b.drawn = d.nested, drawing{n: d.n, seconds: d.seconds}
	}
	return b, isEarly
}

// commit marks the bars that have moved.
func (bs *bars) commit(t *text, at time.Time, idle bool) {
	still := at.Sub(bs.moved)
	for _, b := range bs.all {
		if b.drawn.n > 0 && b.step() != b.last.step {
			t.line = normalize(t.line, b.line)
			age := time.Duration(min(b.drawn.seconds+1, 1e9)) * time.Second
			b.file, bs.moved = t, at
			b.mark(frame.Trainer{Source: frame.FromTqdm, Name: t.name}, mark{at, b.step(), lossIn(t.line)}, min(still, age), idle)
		}
		b.line = nil
	}
}

// trainingBar returns the bar that most likely counts the training, or nil. It
// counts steps, unless only epochs can be followed.
func trainingBar(all []*bar, followed *track) *bar {
	all = slices.DeleteFunc(all, func(b *bar) bool { return !b.counts() || !b.named && !b.mayTrain() })
	beside := func(b *bar, is func(other *bar) bool) bool {
		return slices.ContainsFunc(all, func(other *bar) bool { return other != b && other.overlaps(&b.track) && is(other) })
	}
	isBlurred := func(b *bar) bool { return b.doubtfulPasses > 1 && doubtfulShare*b.doubtfulPasses > b.passes }
	for _, b := range all {
		if !b.nested && beside(b, func(inner *bar) bool { return inner.nested && isBlurred(inner) }) {
			b.countEpochs()
		}
	}
	if all = slices.DeleteFunc(all, isBlurred); len(all) == 0 {
		return nil
	}
	countsEpochs := func(b *bar) bool {
		return b.rank == epochs || beside(b, func(inner *bar) bool {
			return inner.passes >= 2 && int64(inner.passes) >= b.last.step-b.first.step
		})
	}
	interrupts := func(b *bar) bool { // as Transformers' evaluation does, which has no name
		return b.nested && beside(b, func(outer *bar) bool { return !outer.nested })
	}
	wasRestarted := func(b *bar) bool { // in a new process, as an elastic launcher does
		return slices.ContainsFunc(all, func(later *bar) bool {
			return later.owner != b.owner && later.total == b.total && later.first.time.After(b.last.time) && later.span() >= settleWait
		})
	}
	all = without(all, wasRestarted)
	all = without(all, countsEpochs)
	all = without(all, func(b *bar) bool { return !b.named })
	all = without(all, interrupts)
	weight := func(b *bar) time.Duration {
		if &b.track == followed {
			return incumbency * b.active
		}
		return b.active
	}
	return slices.MaxFunc(all, func(a, b *bar) int { return cmp.Compare(weight(a), weight(b)) })
}
