package steps

import (
	"path/filepath"
	"slices"
	"time"
)

// A series is a scalar in one file, as far as it was logged since the start.
type series struct {
	file        *eventFile
	tag         string
	first, last time.Time
	step        int64
	steps       int // how many differed from the one before
	rewinds     int
	ahead       int // how many points in a row were from the future

	isEval, isEpoch, isLoss bool
	isTrainingLoss          bool
}

func newSeries(file *eventFile, tag string, root bool) *series {
	inTag := words(tag)
	all := inTag
	if !root { // Keras tells training from validation by directory
		all = append(words(filepath.Base(filepath.Dir(file.path))), inTag...)
	}
	isEval := slices.ContainsFunc(all, isEvalWord)
	return &series{
		file: file, tag: tag,
		isEval: isEval, isEpoch: slices.Contains(inTag, "epoch"),
		isLoss: isLoss(tag), isTrainingLoss: IsTrainingLoss(tag) && !isEval,
	}
}

// isMisdated reports whether a point that is so far ahead of the clock has a wrong
// time of its own, unlike those of a trainer whose clock is always ahead.
func (s *series) isMisdated(ahead time.Duration) bool {
	if ahead <= futureSlack {
		s.ahead = 0
		return false
	}
	s.ahead++
	return s.ahead < aheadInARow
}

func (s *series) add(t time.Time, step int64) {
	if s.steps == 0 {
		s.first = t
	} else if step < s.step {
		s.rewinds++
	}
	if s.steps == 0 || step != s.step {
		s.steps++
	}
	s.last, s.step = t, step
}

// cycles reports whether the steps start again and again, as with each epoch.
func (s *series) cycles() bool { return s.rewinds >= 2 }
