package render_test

import (
	"math"
	"strings"
	"testing"

	"github.com/gpuboard/gpuboard/internal/frame"
	"github.com/gpuboard/gpuboard/internal/render"
	"github.com/gpuboard/gpuboard/metric"
)

func TestTheCausesSharesIncludeWastedWork(t *testing.T) {
	// Each job loses 40 s between kernels. The second also wastes 280 of its 360 s of work.
	small := plainRun{name: "b/gpu/n", load: 90, more: map[metric.Name]float64{metric.SMActivePercent: 20}}
	text := textOf(render.Style{}, plainRun{name: "a/gpu/n", load: 90}, small)
	hasInOrder(t, text, "80 GPU-seconds lost", "\nlow_sm_activity  0.08        78%", "\nall else         0.02        22%", "include 5 GPU-minutes of slow or wasted work")
	lacks(t, textOf(render.Style{}, plainRun{name: "a/gpu/n", load: 90}, plainRun{name: "b/gpu/n", load: 30}), "wasted work")
}

func TestTheTableClaimsNothingThatIsUnknown(t *testing.T) {
	unknown := plainRun{name: "b/gpu/n", load: math.NaN(), undated: true}
	hasInOrder(t, textOf(render.Style{}, plainRun{name: "a/gpu/n", load: 90}, unknown), "2 jobs: ", "\nb    -           2     3m20s   -        -           no load readings\n")
	hasInOrder(t, textOf(render.Style{}, plainRun{name: "a/gpu/n", load: math.NaN()}, unknown), "2 jobs. No GPU's load was read.")
}

func TestANarrowTerminalKeepsTheJobsInOneTable(t *testing.T) {
	text := func(width int) string {
		return textOf(render.Style{Width: width}, plainRun{name: "glamorous-sweep-12-3k9x2m1p/gpu/n", load: 30, end: frame.Outcome{Exited: true}}, plainRun{name: "b/gpu/n", load: 95})
	}
	hasInOrder(t, text(100), "date        GPUs  length  working  lost GPU-h  outcome   main cause\n")
	lacks(t, text(100), "wider")
	hasInOrder(t, text(80), "job"+strings.Repeat(" ", 26)+"GPUs  working  lost GPU-h  outcome   main cause\n", "also shows: date, length.")
	hasInOrder(t, text(50), "date", "\njob ", "main cause")
}
