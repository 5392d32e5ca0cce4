package steps

import (
	"cmp"
	"slices"
	"time"

	"github.com/gpuboard/gpuboard/internal/frame"
)

const (
	maxPrinted = 16 // series in one file
	// A series counts once it has risen so often, and so often for each number that strays.
	minRises, risesPerOutlier = 3, 4
	// No Python loop launches a forward pass, a backward pass and an update so often.
	maxStepsPerSecond = 5000
)

// A printedSeries is the numbers at one place in one kind of line.
type printedSeries struct {
	track
	counter
	key       seriesKey
	perEpoch  bool
	loss      loss // the latest in this chunk
	withLoss  int  // how many of its lines had one
	lines     int
	byBatches int // how many of its rises were by whole batches of samples
	// These lie within a chunk, so that their times must be estimated.
	firstLine mark  // the first line
	diverged  *mark // the line since which no loss was finite, until it is marked

	isDiverging bool // its latest loss was not finite
}

// isSteady reports whether the series rises as a count does. Sizes and scores
// do not, nor do the counts of two jobs in one file.
func (s *printedSeries) isSteady() bool {
	isValidation := s.restarts > 0 && isEvalWord(s.key.after) // as in "batch 3 val_loss 0.2"
	return s.rises >= minRises && s.rises >= risesPerOutlier*s.outliers && !isValidation
}

func (s *printedSeries) showsLoss() bool { return 2*s.withLoss > s.lines }

// countsItems reports whether a count with no name is one of samples: it rises by whole batches, or faster than steps can.
func (s *printedSeries) countsItems() bool {
	seconds := s.span().Seconds()
	isTooFast := seconds >= 1 && float64(s.last.step-s.first.step) > maxStepsPerSecond*seconds
	return s.key.name == bracketName && isTooFast || 2*s.byBatches > s.rises
}

// isByBatches reports whether a count with no name has risen by samples, and not by steps. Lines
// are printed every 10, 50 or 200 steps, and a batch is mostly a multiple of 8. With a percentage
// it has the form of PyTorch's examples, which count samples, or of timm, which prints every 50 steps.
func isByBatches(c count, rise int64) bool {
	if c.name != bracketName || rise <= 0 {
		return false
	}
	if c.hasPercent && rise > 100 {
		return true
	}
	for rise%10 == 0 {
		rise /= 10
	}
	return rise%8 == 0
}

// counters are the printed series in one file.
type counters struct {
	all   []*printedSeries
	found []count // reused for each line
}

// take takes a line in the form that [normalize] gives, and the loss on it.
func (cs *counters) take(line []byte, l loss) {
	cs.found = appendCounts(cs.found[:0], line, l.known)
	for _, c := range cs.found {
		s := cs.find(c)
		rises := s.rises
		if s.take(c.n, c.total) {
			s.track, s.lines, s.withLoss = track{}, 0, 0
		}
		if s.rises > rises && isByBatches(c, s.latest-s.previous) {
			s.byBatches++
		}
		if s.lines == 0 {
			s.firstLine = mark{step: s.step(), loss: l}
		}
		s.key, s.perEpoch = c.seriesKey, s.perEpoch || c.perEpoch
		s.lines++
		if l.known {
			s.takeLoss(l)
		}
	}
}

func (s *printedSeries) takeLoss(l loss) {
	if l.isFinite() {
		s.diverged = nil
	} else if !s.isDiverging {
		s.diverged = &mark{step: s.step(), loss: l}
	}
	s.loss, s.isDiverging = l, !l.isFinite()
	s.withLoss++
}

// markWithin marks the steps that a report names, and that were printed along with later ones:
// the first, and that at which the loss diverged. It takes them to have kept the pace up to the next mark.
func (s *printedSeries) markWithin(next mark, since time.Time, idle bool) {
	if s.marks == 0 || next.step <= s.last.step {
		return
	}
	last := s.last
	timed := func(m mark) mark {
		share := float64(m.step-last.step) / float64(next.step-last.step)
		m.time = last.time.Add(time.Duration(share * float64(next.time.Sub(last.time))))
		return m
	}
	if s.marks == 1 {
		var earlier []mark
		for _, m := range []*mark{&s.firstLine, s.diverged} {
			if m != nil && m.step < last.step && timed(*m).time.After(since) {
				earlier = append(earlier, timed(*m))
			}
		}
		s.history = append(earlier, s.history...)
	}
	if m := s.diverged; m != nil && last.step < m.step && m.step < next.step {
		s.add(timed(*m), idle)
	}
	s.diverged = nil
}

func (cs *counters) find(c count) *printedSeries {
	if s := find(cs.all, func(s *printedSeries) bool { return s.key == c.seriesKey }); s != nil {
		return s
	}
	for _, s := range cs.all { // the words before may be a date's
		isNextNumber := s.latest < c.n && c.n <= s.latest+s.stride
		if isNextNumber && s.key.name == c.name && s.key.after == c.after {
			return s
		}
	}
	s := &printedSeries{key: c.seriesKey}
	cs.all = appendBounded(cs.all, s, maxPrinted, func(s *printedSeries) int { return s.rises })
	return s
}

// commit marks the series that have moved. Only the last number in a chunk has a known time.
func (cs *counters) commit(t *textSource, since, at time.Time, idle bool) {
	for _, s := range cs.all {
		s.file, s.precedence = t, byCounter
		s.source = frame.Trainer{Source: frame.FromText, Name: t.name, PerEpoch: s.perEpoch || s.restarts > 0}
		if s.key.name == epochName {
			s.precedence, s.source.Source = byEpochs, frame.FromEpochs
		} else if s.countsItems() {
			s.source.Source = frame.FromItems
		}
		next := mark{at, s.step(), s.loss}
		s.markWithin(next, since, idle)
		s.add(next, idle)
		s.loss = loss{}
	}
}

// bestCounter returns the series that most likely counts the training, or nil:
// steps before epochs, then one with a loss, then steps before items, then the one that rises most often.
func bestCounter(texts []*textSource, followed *track) *printedSeries {
	var all []*printedSeries
	for _, t := range texts {
		for _, s := range t.counters.all {
			if s.hasMoved() && s.isSteady() && (s.mayTrain() || s.precedence == byEpochs) {
				all = append(all, s)
			}
		}
	}
	if len(all) == 0 {
		return nil
	}
	all = avoiding(all, func(s *printedSeries) bool { return s.precedence == byEpochs })
	all = avoiding(all, func(s *printedSeries) bool { return !s.showsLoss() })
	all = avoiding(all, (*printedSeries).countsItems)
	weight := func(s *printedSeries) int {
		rises := s.rises + s.restarts
		if &s.track == followed {
			return chosenWeight * rises
		}
		return rises
	}
	// Of two on one line, the global step is the one that does not start again.
	return slices.MaxFunc(all, func(a, b *printedSeries) int {
		return cmp.Or(cmp.Compare(weight(a), weight(b)), cmp.Compare(a.latest, b.latest))
	})
}
