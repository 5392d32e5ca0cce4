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
func parseDrawing(line []byte) (d drawing, ok bool) {
	if len(line) > maxDrawing {
		return d, false
	}
	for from := 0; ; { // the description may hold brackets too
		i := bytes.Index(line[from:], []byte(" ["))
		if i < 0 {
			return d, false
		}
		left, right := line[:from+i], line[from+i+2:]
		if d.parseTimes(right) && d.parseCount(left) {
			d.nested = bytes.HasSuffix(line, []byte("\x1b[A"))
			return d, true
		}
		from += i + 2
	}
}

// parseTimes reads "00:04<00:04, 2.50it/s, loss=0.3]".
func (d *drawing) parseTimes(text []byte) bool {
	times, rest, _ := bytes.Cut(text, []byte(", "))
	elapsed, _, _ := bytes.Cut(times, []byte("<"))
	end := bytes.IndexAny(rest, ",]")
	if end < 0 || !bytes.Contains(elapsed, []byte(":")) {
		return false
	}
	d.seconds = 0
	for part := range bytes.SplitSeq(elapsed, []byte(":")) {
		n, ok := digits(part)
		if !ok {
			return false
		}
		d.seconds = 60*d.seconds + n
	}
	rate := bytes.TrimLeft(rest[:end], " ?.0123456789")
	d.pace = 0
	if number := bytes.Trim(rest[:end-len(rate)], " ?"); len(number) > 0 {
		d.pace, _ = strconv.ParseFloat(string(number), 64) // 0 if it is none
	}
	unit, perSecond := bytes.CutSuffix(rate, []byte("/s"))
	if !perSecond {
		var inSeconds bool
		if unit, inSeconds = bytes.CutPrefix(rate, []byte("s/")); !inSeconds {
			return false
		}
	} else if d.pace > 0 {
		d.pace = 1 / d.pace
	}
	d.unit = unit
	return !isChoreUnit(string(unit))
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
