package steps

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"time"
)

// choose returns a series to switch to, or nil to carry on as before.
func (es *eventSource) choose(last bool) *series {
	var candidates []*series
	for _, file := range es.files {
		for _, s := range file.series {
			if es.maySwitchTo(s, last) {
				candidates = append(candidates, s)
			}
		}
	}
	if len(candidates) == 0 {
		return nil
	}
	best := likeliest(candidates, es.Since.Add(-coarseClock))
	// Of a series and its resumptions, start with the first.
	for _, s := range candidates {
		if s.isLike(best) && s.last.Before(best.first) && es.isOld(s.file) == es.isOld(best.file) {
			best = s
		}
	}
	es.warnOfRival(best, candidates)
	return best
}

func (es *eventSource) maySwitchTo(s *series, last bool) bool {
	current := es.current()
	switch {
	case s.steps < 2, s == current:
		return false
	case es.tag == "": // a doubtful first choice waits for a better one
		isDoubtful := s.isEval && es.Tag == "" || es.isSuspect(s.file)
		return !isDoubtful || last || es.now.Sub(es.Since) >= longWait
	case current != nil && current.cycles() && es.Tag == "":
		return !s.cycles() && !s.isEval
	}
	return es.resumes(s, last)
}

// resumes reports whether a series continues the followed one. A resumed trainer
// starts a new file, and perhaps a new directory.
func (es *eventSource) resumes(s *series, last bool) bool {
	if s.tag != es.tag || !s.first.After(es.markedAt) {
		return false
	}
	if filepath.Dir(s.file.path) == es.dir {
		return true
	}
	followed := es.files[es.path]
	hasEnded := last || followed == nil || es.now.Sub(followed.grewAt) >= longWait
	return hasEnded && !s.file.foreign
}

// isLike reports whether two series could be one trainer's, before a resume and after it.
func (s *series) isLike(other *series) bool {
	return s.tag == other.tag && s.isEval == other.isEval && s.file.foreign == other.file.foreign
}

func (es *eventSource) warnOfRival(best *series, candidates []*series) {
	for _, s := range candidates {
		dir := filepath.Dir(s.file.path)
		if s.isLike(best) && dir != filepath.Dir(best.file.path) && s.first.Before(best.last) {
			es.Logger.Warn(fmt.Sprintf("more than one trainer is logging %q, also in %s; --follow DIR picks one", s.tag, dir))
			return
		}
	}
}

// likeliest returns the series that most likely counts training steps. The
// largest step, or the most points, would often be a validation counter's.
func likeliest(all []*series, since time.Time) *series {
	// Each test settles only what those before it have left open.
	all = avoiding(all, func(s *series) bool { return s.file.foreign })
	all = avoiding(all, func(s *series) bool { return s.isEval })
	all = avoiding(all, (*series).cycles)
	all = avoiding(all, func(s *series) bool { return s.file.began.Before(since) })
	all = avoiding(all, func(s *series) bool { return s.isEpoch })
	most := slices.MaxFunc(all, func(a, b *series) int { return a.steps - b.steps }).steps
	enough := most - most/10
	if most > 3 {
		enough-- // another tag may be one point ahead of the loss, by where a flush fell
	}
	all = avoiding(all, func(s *series) bool { return s.steps < enough })
	all = avoiding(all, func(s *series) bool { return !s.isLoss })
	return slices.MinFunc(all, func(a, b *series) int {
		return cmp.Or(len(a.tag)-len(b.tag), cmp.Compare(a.tag, b.tag), cmp.Compare(a.file.path, b.file.path))
	})
}
