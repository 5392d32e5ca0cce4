package logdir

import (
	"cmp"
	"math"

	"github.com/gpuboard/gpuboard/internal/frame"
	"github.com/gpuboard/gpuboard/tfevents"
)

// maxRewinds bounds the directories that a step counter which keeps starting
// again can cause.
const maxRewinds = 20

// writeStep never repeats a step of the by_step charts within a directory, since
// TensorBoard would then hide the points from there on: the history before a
// crash. It moves those charts to a new directory if it may, and otherwise waits
// for the steps to catch up. The main file keeps as a fact each step that its
// own charts lack.
func (w *Writer) writeStep(out *tfevents.Writer, f *frame.Frame, s frame.Step) (err error) {
	hasPoints := len(s.Points) > 0
	mayRewind := w.borrowed == nil && w.rewinds < maxRewinds
	if hasPoints && s.Step <= w.lastStep && mayRewind {
		w.rewind()
	}
	if hasPoints && s.Step > w.lastStep {
		w.lastStep = s.Step
		if w.rewound == nil {
			return out.Write(w.encoder.EncodeStep(s, false))
		}
		var begun bool
		if begun, err = w.rewound.open(); err == nil {
			err = w.rewound.out.Write(w.encoder.EncodeStep(s, begun))
		}
	}
	return cmp.Or(out.Write(w.encoder.EncodeMark(f, s)), err)
}

func (w *Writer) rewind() {
	_ = w.rewound.closeFile() // the outlet keeps the error
	w.rewinds++
	w.rewound, w.lastStep = w.outlet.newRun(), math.MinInt64
}
