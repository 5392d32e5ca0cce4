package steps

import (
	"bytes"
	"slices"
	"strconv"
	"strings"
)

// maxDrawing is the longest line that is taken for a progress bar.
const maxDrawing = 2 << 10

// choreUnits are what downloads and the preparation of data count.
var choreUnits = []string{"B", "iB", "bytes", "examples", "file", "files", "shards", "ba", "docs"}

// A drawing is one state of a tqdm bar, such as
//
//	Epoch 3:  50%|█████     | 10/20 [00:04<00:04, 2.50it/s, loss=0.3]
//	10it [00:04, 2.50it/s]
type drawing struct {
	description, unit []byte
	n, total          int64   // total is 0 where unknown
	seconds           int64   // since the bar was opened
	pace              float64 // seconds for a step, or 0
	nested            bool    // it is drawn below another bar
}

// parseDrawing returns false for other text, and for a bar that counts no steps.
// A bar is drawn ten times a second, and a regular expression would cost as much
// as all the rest of following it.
func parseDrawing(line []byte) (drawing, bool) {
	if len(line) > maxDrawing {
		return drawing{}, false
	}
	d, ok := parseTqdm(line)
	if !ok {
		d, ok = parseUltralytics(line)
	}
	return d, ok && !isChoreUnit(string(d.unit))
}

func parseTqdm(line []byte) (d drawing, ok bool) {
	for from := 0; ; { // the description may hold brackets too
		i := bytes.Index(line[from:], []byte(" ["))
		if i < 0 {
			return d, false
		}
		left, right := line[:from+i], line[from+i+2:]
		if d.parseBrackets(right) && d.parseCount(left) {
			d.nested = bytes.HasSuffix(line, []byte("\x1b[A"))
			return d, true
		}
		from += i + 2
	}
}

// parseUltralytics reads that library's imitation of tqdm, which has no rate before its first step:
//
//	3/100  2.1G  1.6  640: 10% ━╸────── 50/500 2.8it/s 17.9s<2:41
func parseUltralytics(line []byte) (d drawing, ok bool) {
	percent := bytes.LastIndexByte(line, '%')
	if percent < 0 {
		return d, false
	}
	fields := bytes.Fields(line[percent+1:]) // the bar, the count, the rate and the times
	if len(fields) < 3 || len(bytes.Trim(fields[0], "━╸─")) > 0 || !d.parseCount(fields[1]) {
		return d, false
	}
	d.description = bytes.TrimRight(line[:percent], " 0123456789")
	if len(fields) == 3 {
		return d, d.n == 0
	}
	return d, d.parseRate(fields[2]) && d.parseElapsed(fields[3])
}

// parseBrackets reads "00:04<00:04, 2.50it/s, loss=0.3]".
func (d *drawing) parseBrackets(text []byte) bool {
	times, rest, _ := bytes.Cut(text, []byte(", "))
	end := bytes.IndexAny(rest, ",]")
	return end >= 0 && contains(times, ":") && d.parseElapsed(times) && d.parseRate(rest[:end])
}

// parseElapsed reads the first time in "1:00:04<00:04" or "17.9s<2:41".
func (d *drawing) parseElapsed(times []byte) bool {
	elapsed, _, _ := bytes.Cut(times, []byte("<"))
	if bytes.HasSuffix(elapsed, []byte("s")) {
		elapsed, _, _ = bytes.Cut(elapsed, []byte("."))
	}
	d.seconds = 0
	for part := range bytes.SplitSeq(elapsed, []byte(":")) {
		n, ok := digits(part)
		if !ok {
			return false
		}
		d.seconds = 60*d.seconds + n
	}
	return true
}

// parseRate reads "2.50it/s", "12.00s/batch" or "?it/s".
func (d *drawing) parseRate(text []byte) bool {
	units := bytes.TrimLeft(text, " ?.0123456789")
	d.pace = 0
	if number := bytes.Trim(text[:len(text)-len(units)], " ?"); len(number) > 0 {
		d.pace, _ = strconv.ParseFloat(string(number), 64) // 0 if it is none
	}
	var ok bool
	if d.unit, ok = bytes.CutSuffix(units, []byte("/s")); !ok {
		d.unit, ok = bytes.CutPrefix(units, []byte("s/"))
	} else if d.pace > 0 {
		d.pace = 1 / d.pace
	}
	return ok
}

func isChoreUnit(unit string) bool {
	return slices.Contains(choreUnits, strings.TrimLeft(unit, " kMG"))
}

// parseCount reads "Epoch 3:  50%|█████     | 10/20", "10/?" or "10it". A count
// such as "1.2k" is rounded, and of no use.
func (d *drawing) parseCount(text []byte) (ok bool) {
	space := bytes.LastIndexByte(text, ' ')
	count, total, hasTotal := bytes.Cut(text[space+1:], []byte("/"))
	d.description, _, _ = bytes.Cut(text[:space+1], []byte("%|"))
	d.description = bytes.TrimRight(d.description, " 0123456789")
	if !hasTotal {
		count = bytes.TrimRightFunc(count, func(r rune) bool { return r >= 'a' && r <= 'z' })
	} else if d.total, ok = digits(total); !ok && string(total) != "?" {
		return false
	}
	d.n, ok = digits(count)
	return ok
}

func digits(text []byte) (int64, bool) {
	n, err := strconv.ParseUint(string(text), 10, 48)
	if err != nil {
		return 0, false
	}
	return int64(n), true
}
