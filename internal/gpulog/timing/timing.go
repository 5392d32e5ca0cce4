// Package timing gives each row its time: from its own cells, or from a stamp, which
// is a time on a line of its own above it.
package timing

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/gpuboard/gpuboard/internal/gpulog/row"
)

// rowsToSettleForm is how many rows must write their times in a new form before it is believed.
const rowsToSettleForm = 3

// Options settle what a log's times leave open.
type Options struct {
	Zone      *time.Location
	DateOrder string    // "dmy", "mdy" or empty
	Now       time.Time // where times that have no date or origin are put
}

// A Stage gives each row its time. The end of a torn line often reads as a time
// of another form, as "0" does as seconds since the start, so a row whose form
// differs from its neighbours' is skipped.
type Stage struct {
	summary *row.Summary
	clock   clock
	emit    func(*row.Row) error

	form    timeForm
	pending []row.Row // the rows since the last in the settled form

	rows       int
	previous   time.Time
	stamped    bool  // the first row had a stamp
	unreadable error // about the first time that could not be read
}

// New returns a Stage that passes rows to emit.
func New(o Options, summary *row.Summary, emit func(*row.Row) error) *Stage {
	return &Stage{summary: summary, emit: emit, clock: clock{zone: o.Zone, order: o.DateOrder, now: o.Now, summary: summary}}
}

// Unreadable returns an error about the first time that could not be read, or nil.
func (t *Stage) Unreadable() error { return t.unreadable }

// A timeForm is a way to write times. Each length of Unix time is one, from unixTime on.
type timeForm int

const (
	noForm timeForm = iota
	inWords
	yearFirst
	yearLast
	timeOfDay
	sinceStart
	unixTime
)

func formOf(text string) timeForm {
	if n, ok := timeAsNumber(text); ok {
		if n < minUnixTime {
			return sinceStart
		}
		return unixTime + timeForm(math.Log10(n))
	}
	digits := 0
	for row.StartsWithDigit(text[digits:]) {
		digits++
	}
	switch {
	case digits == 0:
		return inWords
	case digits >= len("2006"):
		return yearFirst
	case strings.HasPrefix(text[digits:], ":"):
		return timeOfDay
	}
	return yearLast
}

// Add takes the next row.
func (t *Stage) Add(r *row.Row) error {
	if !r.Timed {
		if err := t.Finish(); err != nil {
			return err
		}
		return t.readStamp(r)
	}
	form := formOf(r.TimeText())
	if form == t.form {
		t.skipPending()
		return t.readTime(r)
	}
	if form == sinceStart && r.IsBlank() { // such as "0,,", however often it comes
		t.summary.Skip(row.BadTime, r.Line)
		return nil
	}
	t.pending = append(t.pending, *r)
	if t.countPending(form) < rowsToSettleForm {
		return nil
	}
	return t.settle(form)
}

func (t *Stage) countPending(form timeForm) (n int) {
	for i := range t.pending {
		if formOf(t.pending[i].TimeText()) == form {
			n++
		}
	}
	return n
}

func (t *Stage) skipPending() {
	for i := range t.pending {
		t.summary.Skip(row.BadTime, t.pending[i].Line)
	}
	t.pending = nil
}

// settle passes on the pending rows that have the form, and skips the others.
func (t *Stage) settle(form timeForm) error {
	pending := t.pending
	t.form, t.pending = form, nil
	for i := range pending {
		if r := &pending[i]; formOf(r.TimeText()) != form {
			t.summary.Skip(row.BadTime, r.Line)
		} else if err := t.readTime(r); err != nil {
			return err
		}
	}
	return nil
}

// Finish handles the pending rows. A log that is too short to have settled on a form takes its commonest.
func (t *Stage) Finish() error {
	if t.form != noForm || len(t.pending) == 0 {
		t.skipPending()
		return nil
	}
	best := noForm
	for i := range t.pending {
		if form := formOf(t.pending[i].TimeText()); t.countPending(form) > t.countPending(best) {
			best = form
		}
	}
	return t.settle(best)
}

func (t *Stage) readTime(r *row.Row) (err error) {
	r.At, err = t.clock.parse(r.TimeText(), r.TimeUnit)
	if _, ok := errors.AsType[ambiguity](err); ok {
		return fmt.Errorf("line %d: %w", r.Line, err)
	}
	if err != nil {
		return t.skipUnreadable(r)
	}
	if r.At.Before(t.previous) && r.IsBlank() { // such as "0,," among seconds since the start
		t.summary.Skip(row.NotARow, r.Line)
		return nil
	}
	r.StampAt, r.Restarts, t.previous = time.Time{}, t.form == sinceStart, r.At
	return t.pass(r)
}

func (t *Stage) skipUnreadable(r *row.Row) error {
	t.summary.Skip(row.BadTime, r.Line)
	if t.unreadable == nil {
		remedy := ""
		if r.Format.HasColumns {
			remedy = `; to do without times, give --interval and name that column "-" in --columns`
		}
		t.unreadable = fmt.Errorf("line %d: cannot read the time %.40q%s", r.Line, r.TimeText(), remedy)
	}
	if t.rows == 0 && t.summary.SkippedFor(row.BadTime) > row.MaxEarly {
		return t.unreadable
	}
	return nil
}

// readStamp gives a row without a time the one that stands above it, if any.
func (t *Stage) readStamp(r *row.Row) error {
	r.At, r.StampAt = time.Time{}, time.Time{}
	if r.Stamp.Number == 0 {
		return t.pass(r)
	}
	r.AfterHeader = true
	if t.rows > 0 && !t.stamped {
		t.summary.NoteOnce("times on lines of their own, as on line %d, are left out: the first rows have none above them", r.Stamp.Number)
		t.summary.Skip(row.NotARow, r.Stamp.Number)
		return t.pass(r)
	}
	at, err := t.clock.parse(r.Stamp.Text, "")
	if _, ok := errors.AsType[ambiguity](err); ok {
		return fmt.Errorf("line %d: %w", r.Stamp.Number, err)
	}
	if err != nil { // it only looked like a time
		t.summary.Skip(row.NotARow, r.Stamp.Number)
		return t.pass(r)
	}
	t.summary.NoteOnce("a time on a line of its own, as on line %d, is taken for the rows under it", r.Stamp.Number)
	r.StampAt, t.stamped = at, true
	return t.pass(r)
}

func (t *Stage) pass(r *row.Row) error {
	t.rows++
	t.summary.BadCells += r.Junk
	return t.emit(r)
}
