package timing

import (
	"errors"
	"math"
	"strings"
	"time"

	"github.com/gpuboard/gpuboard/internal/gpulog/row"
	"github.com/gpuboard/gpuboard/internal/source/nvidia/smicsv"
)

// An ambiguity is a reason to refuse the whole log.
type ambiguity struct{ error }

var errNoTime = errors.New("not a time")

// A clock reads the times of a log.
type clock struct {
	zone  *time.Location
	order string    // "dmy" or "mdy", once known
	now   time.Time // where times that have no date or origin are put

	summary *row.Summary

	last     time.Time
	lastText string

	// The minute of the last time, as the text around its seconds.
	prefix, suffix string
	minute         time.Time
	spreadsheet    bool // numbers are days since 1899
}

// Numbers that stand for times.
const (
	minUnixTime = 6e8 // a smaller number counts from the start of the log
	maxUnixTime = 1e19
	// A spreadsheet counts days from 1899.
	minSpreadsheetDay, maxSpreadsheetDay = 30000, 80000
	millisecondsPerDay                   = 24 * 60 * 60 * 1000
	minYear, maxYear                     = 1990, 2200
)

func (c *clock) parse(text, unit string) (time.Time, error) {
	if text == c.lastText && text != "" {
		return c.last, nil
	}
	t, ok := c.sameMinute(text)
	if !ok {
		var err error
		if t, err = c.anyForm(text, unit); err != nil {
			return time.Time{}, err
		}
	}
	c.last, c.lastText = t, text
	return t, nil
}

func (c *clock) anyForm(text, unit string) (t time.Time, err error) {
	if n, ok := timeAsNumber(text); ok {
		t, err = c.number(n, text, unit)
	} else if m := dateAndTime().FindStringSubmatchIndex(text); m != nil {
		t, err = c.calendar(text, m)
	} else {
		t, err = c.spelledOut(text)
	}
	if err == nil && (t.Year() < minYear || t.Year() > maxYear) {
		c.prefix, err = "", errNoTime
	}
	return t, err
}

func timeAsNumber(text string) (float64, bool) {
	if strings.Contains(text, ":") {
		return 0, false
	}
	n := smicsv.Float(strings.Replace(text, ",", ".", 1))
	return n, !math.IsNaN(n)
}

// isSpreadsheetDay tells days from seconds since the start by their size, and by their many decimals.
func isSpreadsheetDay(n float64, text string) bool {
	return n > minSpreadsheetDay && n < maxSpreadsheetDay && len(text) > len("45000.1234")
}

// sameMinute is the fast path, for a time that differs from the last only in its seconds.
func (c *clock) sameMinute(text string) (time.Time, bool) {
	rest, ok := strings.CutPrefix(text, c.prefix)
	if c.prefix == "" || !ok {
		return time.Time{}, false
	}
	if rest, ok = strings.CutSuffix(rest, c.suffix); !ok {
		return time.Time{}, false
	}
	d, ok := seconds(rest)
	return c.minute.Add(d), ok
}

// seconds reads "07" or "07.125".
func seconds(s string) (time.Duration, bool) {
	if len(s) < 2 || len(s) > 2 && s[2] != '.' && s[2] != ',' {
		return 0, false
	}
	var d time.Duration
	for i, place := 0, 10*time.Second; i < len(s); i++ {
		if i == 2 {
			continue
		}
		if s[i]-'0' > 9 {
			return 0, false
		}
		d, place = d+time.Duration(s[i]-'0')*place, place/10
	}
	return d, d < 61*time.Second
}

func (c *clock) number(n float64, text, unit string) (time.Time, error) {
	if compact := "20060102150405"; len(text) >= len(compact) {
		if t, err := time.ParseInLocation(compact, text, c.zone); err == nil && t.Year() >= 2000 {
			return t, nil
		}
	}
	if c.last.IsZero() && unit == "" && isSpreadsheetDay(n, text) {
		c.spreadsheet = true
	}
	switch {
	case n < 0 || n > maxUnixTime:
		return time.Time{}, errNoTime
	case c.spreadsheet:
		c.summary.NoteOnce("times are a spreadsheet's day numbers, taken as %s", c.zoneName())
		return time.Date(1899, 12, 30+int(n), 0, 0, 0, 0, c.zone).Add(time.Duration(math.Round(math.Mod(n, 1)*millisecondsPerDay)) * time.Millisecond), nil
	case n < minUnixTime:
		step, name := time.Second, "seconds"
		if unit == "ms" {
			step, name = time.Millisecond, "milliseconds"
		}
		c.summary.Undated = true
		c.summary.NoteOnce("times are taken as %s since the log began, which is put at the present", name)
		return c.now.Add(time.Duration(n * float64(step))), nil
	}
	for n >= 1e11 { // milli-, micro- or nanoseconds
		n /= 1000
	}
	return time.UnixMicro(int64(math.Round(n * 1e6))), nil
}
