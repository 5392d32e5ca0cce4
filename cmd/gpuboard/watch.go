package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"golang.org/x/term"

	"github.com/gpuboard/gpuboard/internal/ansi"
	"github.com/gpuboard/gpuboard/internal/plain"
)

const (
	// A view is drawn anew after watchEvery, or after watchRest times as long as that
	// took, so that watching a large job does not load a login node.
	watchEvery, watchRest = time.Second, 4
	// A log gets a view no more often than this.
	watchLogEvery = 10 * time.Second
)

// watch shows a view on stdout again and again, until it is final or a signal comes.
// The view is told how many lines there is room for, or 0 for any number.
func watch(ctx context.Context, view func(ctx context.Context, room int) (text string, final bool)) error {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends a view that is stuck
	s := screen{out: os.Stdout}
	for {
		began, columns, rows := time.Now(), 0, 0
		if takesEscapes(os.Stdout) {
			columns, rows, _ = term.GetSize(int(os.Stdout.Fd()))
		}
		text, final := view(ctx, max(rows-1, 0))
		if err := s.show(text, columns, rows, final); final || err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(max(watchEvery, watchRest*time.Since(began))):
		}
	}
}

// A screen draws each view over the one before. It changes none of the terminal's
// modes, so there is nothing to put back, however gpuboard is stopped.
type screen struct {
	out     io.Writer
	text    string
	shownAt time.Time
	columns int
	taken   int // rows
}

// show takes the size of the terminal, which is 0 for a log.
func (s *screen) show(text string, columns, rows int, final bool) (err error) {
	const up, clearRest, clearBelow = "\r\x1b[%dA", "\x1b[K", "\x1b[J"
	switch {
	case text == "":
	case columns == 0 && (final || text != s.text && time.Since(s.shownAt) >= watchLogEvery):
		s.text, s.shownAt = text, time.Now()
		_, err = fmt.Fprintln(s.out, text)
	case columns > 0:
		var b strings.Builder
		if s.taken > 0 && columns == s.columns { // or else the terminal has wrapped the lines anew
			fmt.Fprintf(&b, up, s.taken)
		}
		s.columns, s.taken = columns, 0
		for line := range strings.Lines(text) {
			width := plain.Width(ansi.Strip(strings.TrimSuffix(line, "\n")))
			height := max((width+columns-1)/columns, 1)
			if !final && rows > 0 && s.taken+height >= rows { // what scrolls away cannot be drawn over
				break
			}
			b.WriteString(clearRest + line)
			s.taken += height
		}
		_, err = io.WriteString(s.out, b.String()+clearBelow)
	}
	return err
}
