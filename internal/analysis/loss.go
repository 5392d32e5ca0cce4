package analysis

import (
	"math"

	"github.com/gpuboard/gpuboard/internal/frame"
)

const (
	// A loss scaler halves its scale at each step that overflows, from 2^16. After
	// scalerSteps it has nothing left to try.
	scalerSteps = 20
	// A trainer that logs seldom may hit one or two such steps by chance.
	nanReports = 3
)

// A lossWatch follows the losses that are not finite, since the last that was.
type lossWatch struct {
	hasLoss bool
	trainer frame.Trainer // whose steps these are

	reports     int
	first, last int64
	steps       float64 // from the first to the last, however often the counter went back
	since       float64 // seconds into the run
	isInfinite  bool    // the first, and not NaN
}

func (w *lossWatch) add(s frame.Step, at float64, trainer frame.Trainer) {
	if !s.HasLoss {
		return
	}
	if isFinite := !math.IsNaN(s.Loss) && !math.IsInf(s.Loss, 0); isFinite {
		*w = lossWatch{hasLoss: true}
		return
	}
	if w.reports == 0 || trainer != w.trainer {
		*w = lossWatch{hasLoss: true, trainer: trainer, first: s.Step, last: s.Step, steps: 1, since: at, isInfinite: !math.IsNaN(s.Loss)}
	}
	w.steps += max(float64(s.Step)-float64(w.last), 0)
	w.reports, w.last = w.reports+1, s.Step
}

// hasDiverged reports whether the loss has been NaN or infinite for too long to recover.
func (w *lossWatch) hasDiverged() bool {
	return w.reports >= nanReports && (w.steps >= scalerSteps || w.trainer.Source == frame.FromEpochs)
}
