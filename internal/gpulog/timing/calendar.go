package timing

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/gpuboard/gpuboard/internal/gpulog/row"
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

// calendar reads a time that dateAndTime has matched, with the positions of its groups.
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
		}
		if c.order == "mdy" {
			month, day = a, b
		}
	case !dated && group(second) == "":
		return time.Time{}, errNoTime
	case !dated:
		c.summary.Undated = true
		c.summary.NoteOnce("times have no date, so the log is put on %s", c.now.In(c.zone).Format(time.DateOnly))
		date := cmp.Or(c.last, c.now).In(c.zone)
		year, month, day = date.Year(), int(date.Month()), date.Day()
	}
	h := number(hour)
	if half := strings.ToUpper(group(halfDay)); half != "" {
		h %= 12
		if half == "PM" {
			h += 12
		}
	}
	within, ok := seconds(cmp.Or(group(second), "00"))
	t := time.Date(year, time.Month(month), day, h, number(minute), 0, 0, c.location(group(zoneTag)))
	isDate := int(t.Month()) == month && t.Day() == day // time.Date turns February 30 into March
	isTime := ok && h <= 23 && number(minute) <= 59
	if !isDate || !isTime {
		return time.Time{}, errNoTime
	}
	if !dated && c.last.Sub(t) > 12*time.Hour {
		t = t.AddDate(0, 0, 1) // past midnight
	}
	t = c.disambiguate(t)
	if group(second) == "" {
		c.summary.NoteOnce("times have no seconds, so they are right to the minute only")
	} else {
		c.prefix, c.suffix, c.minute = strings.Clone(text[:m[2*second]]), strings.Clone(text[m[2*second+1]:]), t
	}
	return t.Add(within), nil
}

// settleOrder finds whether a, the first number of a date, is its day or its month.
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
	c.summary.NoteOnce("times are taken as %s; --timezone changes that", c.zoneName())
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
		name, _ := t.Zone()
		isKnown := t.Location() == c.zone || name == "UTC" || name == "GMT"
		if strings.Contains(layout, "MST") && !isKnown {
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
