package main

import (
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/gpuboard/gpuboard/internal/plain"
)

const (
	// A bar shows after showAfter, and is then drawn anew every redrawEvery.
	showAfter, redrawEvery = 300 * time.Millisecond, 100 * time.Millisecond
	progressCells          = 20

	clearLine = "\r\x1b[K"
)

// A progress is a bar on a terminal, for work that turns out to take a while.
type progress struct {
	what     string
	out      io.Writer
	columns  int // 0 where there is no terminal
	next     time.Time
	shown    bool
	warnings []string // all that it has given
}

func newProgress(what string) *progress {
	return &progress{what: what, out: os.Stderr, columns: width(os.Stderr), next: time.Now().Add(showAfter)}
}

// set takes the bytes that are done. A total that is not known is 0 or less.
func (p *progress) set(done, total int64) {
	if p.columns == 0 || time.Now().Before(p.next) {
		return
	}
	text := fmt.Sprintf("%s %s", p.what, humanize.Bytes(uint64(done)))
	if total > 0 {
		done = min(done, total) // a live file grows
		full := int(progressCells * done / total)
		bar := strings.Repeat("█", full) + strings.Repeat(" ", progressCells-full)
		text = fmt.Sprintf("%s |%s| %d%% of %s", p.what, bar, 100*done/total, humanize.Bytes(uint64(total)))
	}
	// A line that wraps could not be cleared.
	fmt.Fprint(p.out, clearLine, plain.Tail(text, p.columns-1))
	p.shown, p.next = true, time.Now().Add(redrawEvery)
}

// clear makes way for a message.
func (p *progress) clear() {
	if p.shown {
		fmt.Fprint(p.out, clearLine)
	}
}

func (p *progress) warn(err error) {
	p.clear()
	warn(err)
	p.warnings = append(p.warnings, err.Error())
}

// A progressReader moves a bar as it is read.
type progressReader struct {
	in          io.Reader
	done, total int64
	bar         *progress
}

func (r *progressReader) Read(p []byte) (int, error) {
	n, err := r.in.Read(p)
	r.done += int64(n)
	r.bar.set(r.done, r.total)
	return n, err
}
