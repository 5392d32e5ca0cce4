package steps

import (
	"time"

	"github.com/gpuboard/gpuboard/internal/frame"
	"github.com/gpuboard/gpuboard/internal/trainer/output"
)

// An origin is how a text file came to be followed, which says what to look for in it.
type origin int

const (
	userFile       origin = iota // it may hold anything
	lightningTable               // a table that Lightning's CSVLogger writes
	jobOutput                    // the job's standard output or error
)

// A textSource reads steps from a text file. It keeps numbers, and none of the text.
type textSource struct {
	textFile
	origin      origin
	output      *output.File // if it is the job's output
	name        string
	predatesJob bool
	inSharedDir bool // it lies where every job in the working directory logs
	// hadNeighbour says that another job ran in that directory when it was found.
	hadNeighbour bool

	table      *table // nil unless the header names a column of steps
	headerRead bool   // the first line has been looked at
	json       jsonLines
	counter    counter
	rows       track // the steps of a pattern, a table or JSON Lines
	bars       fileBars
	counters   counters

	rowLoss, lineLoss loss   // the latest in this chunk: of a row, and of any other line
	line              []byte // room for a normalized line
}

// poll reads what is new. It gives the loss of the last line that had one and was no row.
func (t *textSource) poll(o *Options, now time.Time, idle bool, buf []byte, takeLoss func(time.Time, loss)) error {
	c, ok, err := t.read(now, buf)
	if !ok {
		return err
	}
	if c.rewritten {
		t.headerRead, t.counter.repeating = false, t.counter.started
	}
	if o.Pattern == nil && t.origin != jobOutput && !t.headerRead {
		header, ended := t.firstLine()
		t.table = parseHeader(header, o.Tag)
		t.headerRead = ended || t.info.Size() >= window
	}
	isLog := t.origin != lightningTable && t.table == nil
	guesses := isLog && o.Pattern == nil && o.Tag == ""
	t.rowLoss, t.lineLoss = loss{}, loss{}
	c.each(func(line []byte) {
		switch {
		case t.takeRow(o, line), !isLog:
		case guesses && t.bars.take(line):
		default:
			t.takeLine(line, guesses)
		}
	})
	if guesses {
		// A drawing ends only when the next begins.
		if !t.bars.take(c.rest) && isKerasDrawing(c.rest) {
			t.takeLine(c.rest, true)
		}
		t.bars.commit(t, c.at, idle)
		t.counters.commit(t, o.Since, c.at, idle)
	}
	// Only the last step in a chunk has a known time.
	if t.counter.started {
		t.rows.add(mark{c.at, t.counter.step(), t.rowLoss}, idle)
	}
	if t.lineLoss.known {
		takeLoss(c.at, t.lineLoss)
	}
	return nil
}

func isKerasDrawing(line []byte) bool {
	return contains(line, "/step - ") || contains(line, "] - ETA: ")
}

// takeLine takes a line that is neither a row nor a bar.
func (t *textSource) takeLine(line []byte, withCounters bool) {
	t.line = normalize(t.line, line)
	if isNotice(t.line) {
		return
	}
	l := lossIn(t.line)
	if withCounters {
		t.counters.take(t.line, l)
	}
	if l.known && !isValidation(t.line) {
		t.lineLoss = l
	}
}

// takeRow reports whether the line held a step.
func (t *textSource) takeRow(o *Options, line []byte) (ok bool) {
	var n int64
	var l loss
	var source string
	switch {
	case o.Pattern != nil:
		source = frame.FromPattern
		n, ok = o.Pattern.step(line)
	case t.table != nil:
		source = frame.FromCSV
		n, l, ok = t.table.step(line)
	case t.origin == userFile:
		source, t.json.tag = frame.FromJSONLines, o.Tag
		n, ok = t.json.step(line)
	}
	// Lightning's steps never start again with an epoch.
	if !ok || t.origin == lightningTable && n < t.counter.latest {
		return ok
	}
	if t.counter.take(n, 0) {
		t.rows = track{}
	}
	if t.table == nil {
		t.line = normalize(t.line, line)
		l = lossIn(t.line)
	}
	if l.known {
		t.rowLoss = l
	}
	t.rows.source = frame.Trainer{Source: source, Name: t.name, PerEpoch: t.counter.restarts > 0}
	t.rows.file, t.rows.precedence = t, byUser
	if t.origin == lightningTable {
		t.rows.precedence = byLogger
	}
	return true
}
