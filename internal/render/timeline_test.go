package render_test

import (
	"regexp"
	"strings"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/gpuboard/gpuboard/internal/analysis"
	"github.com/gpuboard/gpuboard/internal/demo"
	"github.com/gpuboard/gpuboard/internal/render"
	"github.com/gpuboard/gpuboard/internal/testutil/logtest"
)

var colors = regexp.MustCompile(`\x1b\[[0-9;]*m`)

func demoReport(t *testing.T) analysis.Report {
	r, err := demo.Write(t.TempDir(), time.Unix(1.8e9, 0))
	logtest.Must(t, err)
	return r
}

func TestEveryLookFitsEveryWidth(t *testing.T) {
	r := demoReport(t)
	r.Runs[0].Name = strings.Repeat("a-long-name/", 20)
	for width := 20; width <= 200; width++ {
		for _, look := range []render.Look{render.ASCII, render.Blocks, render.Colored} {
			text := render.Text(r, render.Style{Width: width, Look: look})
			if colored := strings.Contains(text, "\x1b"); colored != (look == render.Colored) {
				t.Fatalf("look %d has colour: %v", look, colored)
			}
			for line := range strings.SplitSeq(text, "\n") {
				if used := colors.FindAllString(line, -1); len(used) > 0 && used[len(used)-1] != "\x1b[0m" {
					t.Fatalf("a colour outlasts the line %q", line)
				}
				if utf8.RuneCountInString(colors.ReplaceAllString(line, "")) > width {
					t.Fatalf("wider than %d: %q", width, line)
				}
			}
			for _, want := range []string{"GPU 7", "63.3 GiB", "74 °C", "save_state"} {
				if !strings.Contains(text, want) {
					t.Fatalf("a width of %d loses %q:\n%s", width, want, text)
				}
			}
		}
	}
}

func TestALogShowsWhoWaitsForWhom(t *testing.T) {
	text := render.Text(demoReport(t), render.Style{})
	if i := strings.IndexFunc(text, func(r rune) bool { return r > unicode.MaxASCII && r != '°' }); i >= 0 {
		t.Errorf("not plain: %.20q", text[i:])
	}
	line := func(pattern string) string { return regexp.MustCompile("(?m)^" + pattern + "$").FindString(text) }
	saver, peer, mark := line("GPU 0 S.*"), line("GPU 5 S.*"), line(` +\[-+\] 2\. stall`)
	logtest.Equal(t, "waits", len(regexp.MustCompile("W+").FindAllString(peer, -1)), 7)
	for i := range peer {
		if peer[i] == 'W' && saver[i] != 'P' {
			t.Errorf("GPU 5 waits in column %d, and GPU 0 has not paused:\n%s", i, text)
		}
	}
	if from, to := strings.Index(mark, "["), strings.Index(mark, "]"); from < 0 || peer[from+1:to] != strings.Repeat("P", to-from-1) {
		t.Errorf("the stall's mark is not under the stall:\n%s", text)
	}
}

func TestTheClosingReportIsAboutOneScreen(t *testing.T) {
	text := render.Text(demoReport(t), render.Style{Width: 120, Look: render.Blocks, Brief: true})
	if !strings.Contains(text, "\nGPU 0    SSS") || !strings.Contains(text, "\nGPUs 1-7 SSS") || strings.Count(text, "\n") > 32 {
		t.Errorf("want two rows in 32 lines:\n%s", text)
	}
}
