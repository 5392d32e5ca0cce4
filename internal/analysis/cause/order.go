package cause

import (
	"slices"

	"github.com/gpuboard/gpuboard/internal/frame"
)

// dropMisplacedLaunches removes those that were seen before an installed package was known
// to hold the loop. Their paths end where it is entered, so they sort outside the loop, where
// they would seem to fill the queue after its last wait.
func (l *loop) dropMisplacedLaunches() {
	own := map[string]float64{} // by file: the seconds as the user's, less those as a library's
	for _, s := range l.steps {
		for _, c := range s.calls {
			if c.Library {
				own[c.File] -= s.seconds
			} else {
				own[c.File] += s.seconds
			}
		}
	}
	l.take(func(s *step) bool {
		return s.op.Launches() && slices.ContainsFunc(s.calls, func(c frame.PathCall) bool { return c.Library && own[c.File] > 0 })
	})
}

// measure finds each step's distance from the anchor before it, and reports whether there is any.
func (l *loop) measure() bool {
	isAnchor := func(s *step) bool { return s.op.Waits() && s.seconds >= anchorShare*l.seconds }
	first := slices.IndexFunc(l.steps, isAnchor)
	if first < 0 {
		return false
	}
	anchor, since, queued := l.steps[first], 0.0, false
	for i := range l.steps {
		s := l.steps[(first+1+i)%len(l.steps)]
		// A wait that takes as long as the anchor has found work in the queue. The anchor
		// is then passed only now and then, or is the only one and follows itself.
		waitsAgain := s.op.Waits() && s.seconds >= anchor.seconds
		s.sinceWait, s.queued = since, queued || s.op == frame.Launch || waitsAgain
		if !s.queued && anchor.op != frame.Select {
			s.after = Line(anchor.place.Call)
		}
		since, queued = since+s.seconds, s.queued
		if isAnchor(s) {
			anchor, since, queued = s, 0, false
		}
	}
	return true
}
