package analysis_test

import (
	"math"
	"testing"

	"github.com/gpuboard/gpuboard/internal/analysis"
	"github.com/gpuboard/gpuboard/internal/frame"
)

// badIn gives a loss that has a value from one step to another.
func badIn(value float64, from, to int64) func(int64) float64 {
	return func(step int64) float64 {
		if from <= step && step <= to {
			return value
		}
		return 2
	}
}

func TestALossThatStaysNaN(t *testing.T) {
	nan := math.NaN()
	each := func(n int64) func(int64) (int64, bool) {
		return func(step int64) (int64, bool) { return step, step%n == 0 }
	}
	for name, c := range map[string]struct {
		attempt
		first int64 // 0 for no finding
	}{
		"NaN":                    {attempt{loss: badIn(nan, 200, 300)}, 200},
		"infinite":               {attempt{loss: badIn(math.Inf(-1), 200, 300)}, 200},
		"the last 20 steps":      {attempt{loss: badIn(nan, 281, 300)}, 281},
		"the last 19 steps":      {attempt{loss: badIn(nan, 282, 300)}, 0},
		"it recovers":            {attempt{loss: badIn(nan, 100, 290)}, 0},
		"three reports":          {attempt{loss: badIn(nan, 200, 300), logs: each(50)}, 200},
		"two reports":            {attempt{loss: badIn(nan, 201, 300), logs: each(50)}, 0},
		"three epochs":           {attempt{loss: badIn(nan, 298, 300), trainer: frame.Trainer{Source: frame.FromEpochs}}, 298},
		"a trainer with no loss": {attempt{}, 0},
	} {
		c.to, c.end = 300, succeeds
		f := findingOf(jobOf(t, c.attempt), analysis.LossNaN)
		if (f != nil) != (c.first != 0) {
			t.Errorf("%s: the finding is %v", name, f)
		} else if f != nil {
			if e := f.Evidence.(analysis.NaNLoss); e.First != c.first || e.Last != 300 || !f.IsUrgent {
				t.Errorf("%s: the finding is %+v", name, f)
			}
			near(t, name, float64(f.LostSeconds), 2*float64(300-c.first), 2)
		}
	}
}

func TestANaNLossWastesEveryNode(t *testing.T) {
	j := jobOf(t, attempt{to: 300, loss: badIn(math.NaN(), 200, 300)}, attempt{node: "peer", to: 300})
	near(t, "the cost", float64(findingOf(j, analysis.LossNaN).LostSeconds), 400, 4)
}

func TestStepsThatWereRedoneWithANaNLossAreChargedOnce(t *testing.T) {
	j := jobOf(t, attempt{to: 250}, attempt{at: 400, from: 150, to: 400, loss: badIn(math.NaN(), 200, 400)})
	near(t, "the cost of the loss", float64(findingOf(j, analysis.LossNaN).LostSeconds), 400, 4)
	near(t, "the cost of the restart", float64(findingOf(j, analysis.Restarted).LostSeconds), 100, 4)
}
