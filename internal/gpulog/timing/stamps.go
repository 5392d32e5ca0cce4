package timing

import (
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/gpuboard/gpuboard/internal/gpulog/row"
)

const (
	// maxStamp is longer than any date with its time, its zone and a label.
	maxStamp = 64
	// ornaments are what people put around a stamp, to make it stand out.
	ornaments = " \t\"[]=-*#>:"
)

var (
	stampLabel = row.LazyRegexp(`(?i)^(?:current )?(?:date|time|timestamp|datetime) ?[:=] *`)
	unixStamp  = row.LazyRegexp(`^1\d{9}(?:\.\d+)?$`)
	dateAlone  = row.LazyRegexp(`^` + datePattern + `$`)
	timeAlone  = row.LazyRegexp(`^\d{1,2}:\d\d`)
	// dayOrMonth finds the name with which a date in words begins.
	dayOrMonth = row.LazyRegexp(`^(?:\d\d?[ -])?(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun|Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)`)
)

// mayBeStamp spares most lines the regular expressions. After a stamp's last
// colon, only "am" or "pm" is in lower case. A stamp with no colon is a number or
// a date, with a weekday at most.
func mayBeStamp(text string) bool {
	colon := strings.LastIndexByte(text, ':')
	switch {
	case len(text) > maxStamp:
		return false
	case colon < 0:
		return strings.Count(text, " ") <= 1 && !strings.Contains(text, ",")
	}
	return !strings.ContainsFunc(text[colon:], func(c rune) bool { return unicode.IsLower(c) && !strings.ContainsRune("apm", c) })
}

func parsesAsStamp(text string) bool {
	if !strings.Contains(text, ":") {
		return unixStamp().MatchString(text)
	}
	fits := func(layout string) bool {
		_, err := time.Parse(layout, text)
		return err == nil
	}
	return dayOrMonth().MatchString(text) && slices.ContainsFunc(layoutsInWords, fits) || dateAndTime().MatchString(text)
}

// IsStamp reports whether text is a time, with or without a date, and no more.
func IsStamp(text string) bool { return mayBeStamp(text) && parsesAsStamp(text) }

// Stamps finds the times that stand on lines of their own, as a loop that calls
// date prints them. A job may print a time or a long number too, so once the rows
// have had several stamps of one form, any other form is the job's.
type Stamps struct {
	summary *row.Summary
	date    string   // from a line of its own, as Windows' "date /T" prints it
	last    row.Line // until a row takes it
	used    bool     // a table has taken its date from last

	form  timeForm // of the stamps that rows have taken
	taken int      // in that form, one after the other
}

// NewStamps takes the summary in which stamps that no row wants count as skipped.
func NewStamps(summary *row.Summary) *Stamps { return &Stamps{summary: summary} }

// Parse reports whether the line is a stamp, or the date of one.
func (s *Stamps) Parse(l row.Line) bool {
	l.Text = strings.Trim(l.Text, ornaments)
	if !mayBeStamp(l.Text) {
		return false
	}
	if label := stampLabel().FindString(l.Text); !timeAlone().MatchString(l.Text[len(label):]) { // "Time: 0:01:23" is a job's duration
		l.Text = l.Text[len(label):]
	}
	switch {
	case parsesAsStamp(l.Text):
		if s.date != "" && timeAlone().MatchString(l.Text) {
			l.Text = s.date + " " + l.Text
		}
		if s.isForeign(l.Text) {
			return false
		}
		s.Take(false)
		s.last, s.date = l, ""
	case !dateAlone().MatchString(l.Text) || !strings.ContainsAny(l.Text, "/.-"):
		return false
	case timeAlone().MatchString(s.last.Text):
		s.last.Text = l.Text + " " + s.last.Text
	default:
		s.date = l.Text
	}
	return true
}

// isForeign reports whether a stamp is the job's. A time of day may still get its
// date from the next line, so it is the job's only if another stamp waits already.
func (s *Stamps) isForeign(text string) bool {
	form := formOf(text)
	return s.taken >= rowsToSettleForm && form != s.form && (form != timeOfDay || s.last.Number > 0)
}

// Take returns the last stamp, once. One that is not wanted counts as skipped.
func (s *Stamps) Take(wanted bool) row.Line {
	last, used := s.last, s.used
	s.last, s.used = row.Line{}, false
	if last.Number == 0 {
		return row.Line{}
	}
	if !wanted {
		if !used {
			s.summary.Skip(row.NotARow, last.Number)
		}
		return row.Line{}
	}
	if form := formOf(last.Text); form != s.form {
		s.form, s.taken = form, 0
	}
	s.taken++
	return last
}

// ForTable returns the last stamp, unless an earlier table has had it. It stays
// for the rows of another format that may follow the table.
func (s *Stamps) ForTable() string {
	if s.used {
		return ""
	}
	s.used = true
	return s.last.Text
}
