package render

import (
	"fmt"

	"github.com/dustin/go-humanize"

	"github.com/gpuboard/gpuboard/internal/analysis"
	"github.com/gpuboard/gpuboard/internal/plain"
)

// restartsLine says what a job's restarts cost. It is "" for a job with one start.
func restartsLine(r *analysis.Restarts) string {
	if r == nil {
		return ""
	}
	return restartCost(*r) + "."
}

// restartCost gives "2 restarts: down for 5m10s, and 100 steps done twice (6m40s of GPU time)".
func restartCost(r analysis.Restarts) string {
	text := fmt.Sprintf("%s: down for %s", plain.Count(r.Count, "restart"), plain.Duration(float64(r.DownSeconds)))
	switch {
	case r.RedoneSteps == nil:
		return text
	case *r.RedoneSteps == 0:
		return fmt.Sprintf("%s, and no %s done twice", text, r.Unit)
	}
	text += fmt.Sprintf(", and %s done twice", plain.Count(int(*r.RedoneSteps), r.Unit))
	if r.RedoneGPUSeconds > 0 {
		text += fmt.Sprintf(" (%s of GPU time)", plain.Duration(float64(r.RedoneGPUSeconds)))
	}
	return text
}

func restartsWords(_ analysis.Finding, e analysis.RedoneWork) (fact, advice string) {
	a := e.Advice
	if a.IntervalSeconds == 0 {
		return restartCost(e.Restarts), "Save checkpoints more often, and when the scheduler gives notice"
	}
	return restartCost(e.Restarts), fmt.Sprintf("As an estimate, save a checkpoint every %s: that is Young and Daly's rule for checkpoints of %s and %s in %s",
		plain.Duration(a.IntervalSeconds), plain.Duration(a.CostSeconds), plain.Count(a.Failures, "failure"), plain.Duration(a.BetweenSeconds*float64(a.Failures)))
}

func nanLossWords(f analysis.Finding, e analysis.NaNLoss) (fact, advice string) {
	value := "NaN"
	if e.IsInfinite {
		value = "infinite"
	}
	fact = fmt.Sprintf("the loss turned %s at %s %s, at %s, and had not recovered by %[2]s %[5]s",
		value, e.Unit, humanize.Comma(e.First), when(f), humanize.Comma(e.Last))
	if e.GPUSeconds > 0 {
		fact += fmt.Sprintf(", after another %s of GPU time", plain.Duration(e.GPUSeconds))
	}
	return fact, "Resume from a checkpoint before that, and check the learning rate, gradient clipping and the data there"
}
