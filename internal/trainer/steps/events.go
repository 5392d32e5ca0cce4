package steps

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"time"

	"github.com/gpuboard/gpuboard/internal/format"
	"github.com/gpuboard/gpuboard/tfevents"
)

const (
	maxEventFiles = 64  // that are read side by side
	maxSeries     = 256 // in one file, of which
	lossReserve   = 64  // so many are kept free for losses
	maxTagBytes   = 256
	maxBad        = 3

	// An event is from the future if it is stamped this far ahead of the clock.
	futureSlack = 5 * time.Second
	// So many in a row are no stray events: the trainer's clock is ahead.
	aheadInARow = 3
	// A clock that is this far ahead is worth a warning.
	farAhead = 30 * time.Second
)

// events picks the one series in a trainer's event files that counts its
// training steps, and passes on each step with the trainer's own time for it.
type events struct {
	*Options
	pass     func(mark)
	passLoss func(time.Time, loss) // of the followed file, where the followed series is no loss
	files    map[string]*eventFile
	ignored  map[string]bool // for good, so that no file is read over and over
	now      time.Time
	dir, tag string // of the series followed
	path     string
	marked   time.Time
	warned   bool
	others   []string // some tags that are not Tag
}

func newEvents(o *Options, pass func(mark), passLoss func(time.Time, loss)) *events {
	return &events{Options: o, pass: pass, passLoss: passLoss, files: map[string]*eventFile{}, ignored: map[string]bool{}}
}

// readAll reads what is new in the files that are open.
func (f *events) readAll(now time.Time) {
	f.now = now
	for _, t := range f.files {
		f.read(t)
	}
}

// settle turns to the best series, and stops reading the files of its rivals.
func (f *events) settle(last bool) {
	for next := f.choose(last); next != nil; next = f.choose(last) {
		f.follow(next)
	}
	if current := f.current(); current == nil || current.cycles() {
		return
	}
	for _, t := range f.files {
		if s := t.series[f.tag]; s != nil && t.path != f.path && s.steps >= 2 && s.first.Before(f.marked) {
			f.ignore(t)
		}
	}
}

func (f *events) current() *series {
	if t := f.files[f.path]; t != nil {
		return t.series[f.tag]
	}
	return nil
}

// expected reports whether a file that may be the job's has yet to give steps.
func (f *events) expected() bool {
	for _, t := range f.files {
		if t.live && !f.isSuspect(t) {
			return true
		}
	}
	return false
}

func (f *events) close() {
	for _, t := range f.files {
		t.rewind()
	}
}

func (f *events) open(path string) {
	if f.files[path] != nil || f.ignored[path] {
		return
	}
	f.files[path] = &eventFile{path: path, foreign: f.Foreign != nil && f.Foreign(writerOf(path))}
	f.read(f.files[path])
	if len(f.files) > maxEventFiles {
		f.ignore(f.leastLikely())
	}
}

// leastLikely returns the open file that is least likely to give the job's steps.
func (f *events) leastLikely() *eventFile {
	rank := func(t *eventFile) int {
		switch {
		case t.path == f.path:
			return 0
		case f.isSuspect(t), !t.live:
			return 4
		case f.now.Sub(t.grewAt) >= longWait:
			return 3
		case filepath.Dir(t.path) == f.dir:
			return 1
		}
		return 2
	}
	return slices.MaxFunc(slices.Collect(maps.Values(f.files)), func(a, b *eventFile) int {
		return cmp.Or(rank(a)-rank(b), a.began.Compare(b.began), cmp.Compare(a.path, b.path))
	})
}

func (f *events) ignore(t *eventFile) {
	t.rewind()
	delete(f.files, t.path)
	f.ignored[t.path] = true
}

func (f *events) read(t *eventFile) {
	unwanted := func() bool { return f.Trust == OnlyNew && f.isOld(t) }
	err := t.read(f.now, func(e tfevents.Event) bool {
		if !e.WallTime.Before(f.Since) {
			t.live = true
			f.take(t, e)
		}
		return !unwanted()
	})
	switch {
	case errors.Is(err, errOurs), unwanted():
		f.ignore(t)
	case errors.Is(err, fs.ErrNotExist):
		t.rewind()
		delete(f.files, t.path) // it may come back
	case err != nil && (t.bad == 0 || t.bad == maxBad):
		if t.live {
			f.Logger.Warn(fmt.Sprintf("giving up on the trainer's file %s: %v", t.path, err))
		}
		f.ignore(t)
	}
}

func (f *events) isOld(t *eventFile) bool {
	return !t.began.IsZero() && t.began.Before(f.Since.Add(-coarseClock))
}

// isSuspect reports whether a file is most likely another job's.
func (f *events) isSuspect(t *eventFile) bool { return f.Trust != Any && (t.foreign || f.isOld(t)) }

func (f *events) take(t *eventFile, e tfevents.Event) {
	ahead := e.WallTime.Sub(f.now)
	for _, scalar := range e.Scalars {
		f.takeLoss(t, scalar, e.WallTime)
		s := f.seriesOf(t, scalar.Tag)
		if s == nil || s.isStray(ahead) {
			continue
		}
		s.add(e.WallTime, e.Step)
		if t.path != f.path || s.tag != f.tag {
			continue
		}
		// A file that is read again repeats steps that were passed on.
		clockSetBack := f.marked.Sub(f.now) > futureSlack && ahead <= futureSlack
		if e.WallTime.After(f.marked) || clockSetBack {
			f.marked = e.WallTime
			f.pass(mark{e.WallTime, e.Step, loss{scalar.Value, s.isTrainingLoss}})
		}
		if ahead > farAhead && !f.warned {
			f.warned = true
			f.Logger.Warn(fmt.Sprintf("the trainer's clock is %v ahead of this machine's, which shifts the by_step charts", ahead.Round(time.Second)))
		}
	}
}

// takeLoss passes on the first training loss beside the followed series.
func (f *events) takeLoss(t *eventFile, scalar tfevents.Scalar, at time.Time) {
	if t.path != f.path || scalar.Tag == f.tag || at.Before(f.marked) {
		return
	}
	if t.lossTag == "" && IsTrainingLoss(scalar.Tag) {
		t.lossTag = scalar.Tag
	}
	if scalar.Tag == t.lossTag {
		f.passLoss(at, loss{scalar.Value, true})
	}
}

// seriesOf returns a file's series, or nil for one that is not kept.
func (f *events) seriesOf(t *eventFile, tag string) *series {
	switch s := t.series[tag]; {
	case s != nil:
		return s
	case tag == f.Tag, tag == f.tag:
	case format.IsOurs(tag), len(tag) > maxTagBytes:
		return nil
	case f.Tag != "":
		f.passOver(tag)
		return nil
	case len(t.series) >= maxSeries, len(t.series) >= maxSeries-lossReserve && !isLoss(tag):
		return nil
	}
	t.series[tag] = newSeries(t, tag, slices.Contains(f.Dirs, filepath.Dir(t.path)))
	return t.series[tag]
}

func (f *events) passOver(tag string) {
	const maxOthers = 5
	if len(f.others) < maxOthers && !slices.Contains(f.others, tag) {
		f.others = append(f.others, tag)
	}
}

// choose returns a series to turn to, or nil to carry on as before.
func (f *events) choose(last bool) *series {
	t, current := f.files[f.path], f.current()
	patient := !last && f.now.Sub(f.Since) < longWait
	silent := last || t == nil || f.now.Sub(t.grewAt) >= longWait
	var candidates []*series
	for _, t := range f.files {
		for _, s := range t.series {
			ok := false
			switch {
			case s.steps < 2 || s.file.path == f.path && s.tag == f.tag:
			case f.tag == "":
				doubtful := s.isEval && f.Tag == "" || f.isSuspect(t)
				ok = !doubtful || !patient
			case current != nil && current.cycles() && f.Tag == "":
				ok = !s.cycles() && !s.isEval
			default: // a resumed trainer starts a new file, and perhaps a new directory
				ok = s.tag == f.tag && s.first.After(f.marked) && (silent && !t.foreign || filepath.Dir(t.path) == f.dir)
			}
			if ok {
				candidates = append(candidates, s)
			}
		}
	}
	if len(candidates) == 0 {
		return nil
	}
	best := likeliest(candidates, f.Since.Add(-coarseClock))
	// Of a series and its resumptions, start with the first.
	for _, s := range candidates {
		if s.tag == best.tag && s.isEval == best.isEval && s.last.Before(best.first) && f.isOld(s.file) == f.isOld(best.file) && s.file.foreign == best.file.foreign {
			best = s
		}
	}
	f.warnOfRival(best, candidates)
	return best
}

func (f *events) warnOfRival(best *series, candidates []*series) {
	for _, s := range candidates {
		dir := filepath.Dir(s.file.path)
		if s.tag == best.tag && s.isEval == best.isEval && dir != filepath.Dir(best.file.path) && s.first.Before(best.last) && s.file.foreign == best.file.foreign {
			f.Logger.Warn(fmt.Sprintf("more than one trainer is logging %q, also in %s; --follow DIR picks one", s.tag, dir))
			return
		}
	}
}

// follow reads the series' file again, to pass on the steps that led to its choice.
func (f *events) follow(s *series) {
	f.path, f.dir, f.tag = s.file.path, filepath.Dir(s.file.path), s.tag
	s.file.rewind()
	f.read(s.file)
}
