package page

import (
	"fmt"
	"strings"
	"testing"

	g "maragu.dev/gomponents"

	"github.com/gpuboard/gpuboard/internal/analysis"
	"github.com/gpuboard/gpuboard/internal/frame"
	"github.com/gpuboard/gpuboard/internal/testutil/logtest"
	"github.com/gpuboard/gpuboard/internal/testutil/profiletest"
)

func drawFlame(lost float64, seen ...frame.Sighting) string {
	return g.Group{flameGraph(analysis.Job{Profile: profiletest.Minute(lost, seen...)})}.String()
}

func TestTheFlameGraphMarksLostTimeAndWaits(t *testing.T) {
	html := drawFlame(0.25, profiletest.Seen(2, frame.Host, "main", "<b>"), profiletest.Seen(6, frame.Sync, "main", "_outer", "_inner"))
	for _, want := range []string{
		`style="width:25.0%"><button style="--lost:100.0%;--waits:0.0%" title="train.py:3 in main: 25.0% of training time, and 25.0% was lost here">main:3<`,
		`style="--lost:0.0%;--waits:100.0%" title="_inner in lib.py: 75.0% of training time; for 75.0% it waited for the GPU">_inner<`,
		">&lt;b&gt;:1<",
	} {
		if !strings.Contains(html, want) {
			t.Errorf("no %s in\n%s", want, html)
		}
	}
	logtest.Equal(t, "without stacks", strings.TrimSpace(drawFlame(0)), "")
}

func TestTheFlameGraphStaysSmall(t *testing.T) {
	var seen []frame.Sighting
	for i := range 100 {
		seen = append(seen, profiletest.Seen(100+i, frame.Launch, "main", fmt.Sprint("f", i), "g", "h"))
	}
	if boxes := strings.Count(drawFlame(0, seen...), "<button"); boxes > maxBoxes || boxes < maxBoxes-3 {
		t.Errorf("got %d boxes", boxes)
	}
}
