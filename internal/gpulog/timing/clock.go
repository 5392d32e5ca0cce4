package timing

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/gpuboard/gpuboard/internal/source/nvidia/smicsv"

	"github.com/gpuboard/gpuboard/internal/gpulog/row"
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
	minYear, maxYear                     = 1990, 2200
)

// Windows puts the day of the week, in the user's language, before the date, and in East Asia after it.
const datePattern = `(?:(\pL{2,3})\.? )?(?:(\d{1,4})([/.-])(\d{1,2})[/.-](\d{1,4})|(\d{4})(\d\d)(\d\d))(?: [^[:ascii:]]+)?`

var dateAndTime = row.LazyRegexp(`(?i)^(?:` + datePattern + `[T _,-]+)?` +
	`(\d{1,2}):(\d\d)(?::(\d\d(?:[.,]\d+)?))?\s*([AP]M)?\s*(Z|UTC|GMT|[+-]\d\d(?::?\d\d)?)?(?: UTC)?$`)

// The groups of dateAndTime.
const (
	weekday                                = 1
	first, separator, middle, third        = 2, 3, 4, 5
	compactYear, compactMonth, compactDay  = 6, 7, 8
	hour, minute, second, halfDay, zoneTag = 9, 10, 11, 12, 13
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
	if c.last.IsZero() && n > minSpreadsheetDay && n < maxSpreadsheetDay && unit == "" && len(text) > len("45000.1234") {
		c.spreadsheet = true
	}
	switch {
	case n < 0 || n > maxUnixTime:
		return time.Time{}, errNoTime
	case c.spreadsheet:
		c.summary.Say("times are a spreadsheet's day numbers, taken as %s", c.zoneName())
		return time.Date(1899, 12, 30+int(n), 0, 0, 0, 0, c.zone).Add(time.Duration(math.Round(math.Mod(n, 1)*864e5)) * time.Millisecond), nil
	case n < minUnixTime:
		step, name := time.Second, "seconds"
		if unit == "ms" {
			step, name = time.Millisecond, "milliseconds"
		}
		c.summary.Undated = true
		c.summary.Say("times are taken as %s since the log began, which is put at the present", name)
		return c.now.Add(time.Duration(n * float64(step))), nil
	}
	for n >= 1e11 { // milli-, micro- or nanoseconds
		n /= 1000
	}
	return time.UnixMicro(int64(math.Round(n * 1e6))), nil
}

func (c *clock) calendar(text string, m []int) (time.Time, error) {
	group := func(i int) string { return text[max(m[2*i], 0):max(m[2*i+1], 0)] }
	number := func(i int) int { n, _ := strconv.Atoi(group(i)); return n }
	year, month, day := number(compactYear), number(compactMonth), number(compactDay)
	dated := group(first) != "" || year > 0
	switch a, b := number(first), number(middle); {
	case len(group(first)) == 4:
		year, month, day = a, b, number(third)
	case group(first) != "":
		year, month, day = number(third), b, a
		if year < 100 {
			year += 2000
		}
		if err := c.settleOrder(a, b, year, group(separator), group(weekday), text); err != nil {
			return time.Time{}, err
		} else if c.order == "mdy" {
			month, day = a, b
		}
	case !dated && group(second) == "":
		return time.Time{}, errNoTime
	case !dated:
		c.summary.Undated = true
		c.summary.Say("times have no date, so the log is put on %s", c.now.In(c.zone).Format(time.DateOnly))
		date := cmp.Or(c.last, c.now).In(c.zone)
		year, month, day = date.Year(), int(date.Month()), date.Day()
	}
	h := number(hour)
	if half := strings.ToUpper(group(halfDay)); half != "" {
		h = h%12 + map[string]int{"PM": 12}[half]
	}
	within, ok := seconds(cmp.Or(group(second), "00"))
	t := time.Date(year, time.Month(month), day, h, number(minute), 0, 0, c.location(group(zoneTag)))
	if !ok || int(t.Month()) != month || t.Day() != day || h > 23 || number(minute) > 59 {
		return time.Time{}, errNoTime
	}
	if !dated && c.last.Sub(t) > 12*time.Hour {
		t = t.AddDate(0, 0, 1) // past midnight
	}
	t = c.disambiguate(t)
	if group(second) == "" {
		c.summary.Say("times have no seconds, so they are right to the minute only")
	} else {
		c.prefix, c.suffix, c.minute = strings.Clone(text[:m[2*second]]), strings.Clone(text[m[2*second+1]:]), t
	}
	return t.Add(within), nil
}

func (c *clock) settleOrder(a, b, year int, separator, weekday, text string) error {
	fallsOn := func(month, day int) bool {
		return strings.EqualFold(time.Date(year, time.Month(month), day, 0, 0, 0, 0, time.UTC).Format("Mon"), weekday)
	}
	switch {
	case c.order != "":
	case a > 12, separator == ".":
		c.order = "dmy"
	case b > 12:
		c.order = "mdy"
	case fallsOn(a, b) && !fallsOn(b, a):
		c.order = "mdy"
	case fallsOn(b, a) && !fallsOn(a, b):
		c.order = "dmy"
	default:
		return ambiguity{fmt.Errorf("in %q the day or the month may come first; say which with --date-order dmy or mdy", text)}
	}
	return nil
}

func (c *clock) location(tag string) *time.Location {
	switch {
	case tag == "":
		c.sayZone()
		return c.zone
	case tag[0] != '+' && tag[0] != '-':
		return time.UTC
	}
	n, _ := strconv.Atoi((strings.ReplaceAll(tag, ":", "") + "00")[:5])
	return time.FixedZone("", n/100*3600+n%100*60)
}

func (c *clock) sayZone() {
	c.summary.Say("times are taken as %s; --timezone changes that", c.zoneName())
}

func (c *clock) zoneName() string {
	if c.zone == time.Local {
		return "this machine's local time"
	}
	return c.zone.String()
}

// disambiguate settles the hour that occurs twice when summer time ends: it is
// the earlier, unless the log is past that.
func (c *clock) disambiguate(t time.Time) time.Time {
	for _, other := range []time.Time{t.Add(-time.Hour), t, t.Add(time.Hour)} {
		if other.Hour() == t.Hour() && other.After(c.last.Add(-time.Minute)) {
			return other
		}
	}
	return t
}

// layoutsInWords are those of date(1) in English locales, of PowerShell and of
// spreadsheets, and a few that the pattern for numbers does not cover.
var layoutsInWords = []string{
	time.ANSIC, time.UnixDate, time.RFC1123, time.RFC1123Z,
	"Mon _2 Jan 2006 15:04:05 MST", "Mon _2 Jan 2006 03:04:05 PM MST", "Mon Jan _2 03:04:05 PM MST 2006", "Mon _2 Jan 15:04:05 MST 2006",
	"Monday, January 2, 2006 3:04:05 PM", "Monday, 2 January 2006 15:04:05",
	"2 Jan 2006 15:04:05", "2 January 2006 15:04:05", "2-Jan-2006 15:04:05", "2-Jan-06 15:04:05",
	"Jan 2, 2006 15:04:05", "January 2, 2006 15:04:05", "Jan 2, 2006 3:04:05 PM",
	"2006-01-02 15:04:05 MST", "2006-01-02_15-04-05", "20060102T150405",
}

func (c *clock) spelledOut(text string) (time.Time, error) {
	for _, layout := range layoutsInWords {
		t, err := time.ParseInLocation(layout, text, c.zone)
		if err != nil {
			continue
		}
		// Go gives an abbreviation that it does not know the offset 0.
		if name, _ := t.Zone(); t.Location() != c.zone && strings.Contains(layout, "MST") && name != "UTC" && name != "GMT" {
			return time.Time{}, ambiguity{fmt.Errorf("%q does not say which time zone %s is; name it with --timezone, such as Europe/Berlin", text, name)}
		}
		if !strings.Contains(layout, "MST") && layout != time.RFC1123Z {
			c.sayZone()
			t = c.disambiguate(t)
		}
		return t, nil
	}
	return time.Time{}, errNoTime
}
