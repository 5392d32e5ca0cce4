//go:build linux && cgo

package main

import (
	"io"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/creack/pty"

	"github.com/gpuboard/gpuboard/internal/testutil/logtest"
)

func TestAViewIsDrawnOverTheLast(t *testing.T) {
	var out strings.Builder
	s := screen{out: &out}
	show := func(text string, columns int, final bool) string {
		out.Reset()
		must(t, s.show(text, columns, 4, final))
		return strings.NewReplacer("\x1b[K", "", "\x1b[J", "", "\r\x1b[", "up ").Replace(out.String())
	}
	logtest.Equal(t, "a line that wraps, and one too many", show("123456\n\x1b[0m1234\nc\n", 4, false), "123456\n\x1b[0m1234\n")
	logtest.Equal(t, "the next", show("a\n", 4, false), "up 3Aa\n")
	logtest.Equal(t, "the last, after a resize", show("a\nb\nc\nd\ne\n", 9, true), "a\nb\nc\nd\ne\n")
	logtest.Equal(t, "in a log", []string{show("a\n", 0, false), show("b\n", 0, false), show("c\n", 0, true)}, []string{"a\n\n", "", "c\n\n"})
}

// watching starts a command on a terminal, and returns what that has been sent.
func (m *machine) watching(line string) (*process, *buffer) {
	p, shown := m.command(line), &buffer{}
	master, terminal, err := pty.Open()
	must(m, err)
	defer terminal.Close()
	m.Cleanup(func() { _ = master.Close() })
	must(m, pty.Setsize(master, &pty.Winsize{Rows: 24, Cols: 80}))
	p.Stdout = terminal
	go io.Copy(shown, master) //nolint:errcheck // it ends with the terminal
	return p.start(), shown
}

func (m *machine) shows(shown *buffer, pattern string) {
	m.Helper()
	m.until(pattern+" on the terminal", func() bool { return regexp.MustCompile(pattern).MatchString(shown.String()) })
	if strings.Contains(shown.String(), "\x1b[?") {
		m.Errorf("a mode of the terminal was changed: %q", shown)
	}
}

func TestReportWatchFollowsAJobToItsEnd(t *testing.T) {
	m := newMachine(t)
	m.mkdir("logs")
	watcher, shown := m.watching("report logs --watch --fail-on job_failed")
	m.shows(shown, "Waiting for a recording")
	p := m.command("run --segment 300ms"+fast, "--", "sh", "-c", job).start()
	m.shows(shown, `Still\s+(\x1b\[K)?running`)
	m.touch("end")
	p.exits(7)
	watcher.exits(3)
	m.shows(shown, "Failed with status 7")
}

func TestInfoWatchShowsChangesUntilCtrlC(t *testing.T) {
	m := newMachine(t)
	p, shown := m.watching("info --watch")
	m.shows(shown, "97%")
	m.set("1 load 41", "1 processes 1:2048")
	m.shows(shown, `(?s)41%.*2\.0 GiB`)
	p.signal(syscall.SIGINT)
	p.exits(0)
}
