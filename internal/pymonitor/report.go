package pymonitor

import (
	"cmp"
	"errors"
	"io"
	"time"

	"github.com/gpuboard/gpuboard/internal/analysis"
	"github.com/gpuboard/gpuboard/internal/recording"
	"github.com/gpuboard/gpuboard/internal/trainer/declared"
)

// Load reads the recordings that cover a monitor, and no others in their logdir. For one
// that is running it gives the first sample a moment to come.
func Load(b declared.Buffer, isRunning bool, warn func(error)) (logDir string, runs []*analysis.Run, err error) {
	for deadline := time.Now().Add(foundWithin); ; time.Sleep(50 * time.Millisecond) {
		logDir, runs, err = load(b, func(err error) {
			if !errors.Is(err, io.ErrUnexpectedEOF) { // a file that is being written can end so
				warn(err)
			}
		})
		if len(runs) > 0 {
			return logDir, runs, nil
		}
		if !isRunning || time.Now().After(deadline) {
			return logDir, nil, err
		}
	}
}

func load(b declared.Buffer, warn func(error)) (logDir string, runs []*analysis.Run, first error) {
	for _, told := range b.Runs() {
		found, err := recording.Logdirs{Roots: []string{string(told.Dir)}, Warn: warn}.Read()
		for _, run := range found {
			run.Name = told.Name
		}
		logDir, runs, first = string(told.LogDir), append(runs, found...), cmp.Or(first, err)
	}
	return logDir, runs, first
}
