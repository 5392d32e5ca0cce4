package steps

import (
	"cmp"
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

func newSeries(t *eventFile, tag string, root bool) *series {
	inTag := words(tag)
	all := inTag
	if !root { // Keras tells training from validation by directory
		all = append(words(filepath.Base(filepath.Dir(t.path))), inTag...)
	}
	return &series{
		file: t, tag: tag,
		isEval:  slices.ContainsFunc(all, isEvalWord),
		isEpoch: slices.Contains(inTag, "epoch"),
		isLoss:  isLoss(tag), isTrainingLoss: IsTrainingLoss(tag) && !slices.ContainsFunc(all, isEvalWord),
	}
}

// isStray reports whether a point that is so far ahead of the clock has a wrong
// time of its own, unlike those of a trainer whose clock is always ahead.
func (s *series) isStray(ahead time.Duration) bool {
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

// likeliest returns the series that most likely counts training steps. The
// largest step, or the most points, would often be a validation counter's.
func likeliest(all []*series, since time.Time) *series {
	// Each test settles only what those before it have left open.
	avoid := func(unlikely func(*series) bool) { all = without(all, unlikely) }
	avoid(func(s *series) bool { return s.file.foreign })
	avoid(func(s *series) bool { return s.isEval })
	avoid((*series).cycles)
	avoid(func(s *series) bool { return s.file.began.Before(since) })
	avoid(func(s *series) bool { return s.isEpoch })
	most := slices.MaxFunc(all, func(a, b *series) int { return a.steps - b.steps }).steps
	enough := most - most/10
	if most > 3 {
		enough-- // another tag may be one point ahead of the loss, by where a flush fell
	}
	avoid(func(s *series) bool { return s.steps < enough })
	avoid(func(s *series) bool { return !s.isLoss })
	return slices.MinFunc(all, func(a, b *series) int {
		return cmp.Or(len(a.tag)-len(b.tag), cmp.Compare(a.tag, b.tag), cmp.Compare(a.file.path, b.file.path))
	})
}

// without returns the candidates that are not unlikely, or all if all are.
func without[T any](all []T, unlikely func(T) bool) []T {
	if rest := slices.DeleteFunc(slices.Clone(all), unlikely); len(rest) > 0 {
		return rest
	}
	return all
}
