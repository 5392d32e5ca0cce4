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
	maxEventFiles   = 64  // that are read side by side
	maxSeries       = 256 // in one file
	lossReserve     = 64  // of maxSeries, kept free for losses
	maxTagBytes     = 256
	maxCorruptReads = 3

	// An event is from the future if it is stamped this far ahead of the clock.
	futureSlack = 5 * time.Second
	// So many of those in a row show that the trainer's clock is ahead.
	aheadInARow = 3
	// A clock that is this far ahead is worth a warning.
	farAhead = 30 * time.Second
)

// eventSource picks the one series in a trainer's event files that counts its
// training steps, and passes on each step with the trainer's own time for it.
type eventSource struct {
	*Options
	onStep        func(mark)
	onLoss        func(time.Time, loss) // of the followed file, where the followed series is no loss
	files         map[string]*eventFile
	ignored       map[string]bool // for good, so that no file is read over and over
	now           time.Time
	dir, tag      string // of the series followed
	path          string
	markedAt      time.Time
	warnedOfClock bool
	otherTags     []string // some tags that are not Tag
}

func newEventSource(o *Options, onStep func(mark), onLoss func(time.Time, loss)) *eventSource {
	return &eventSource{Options: o, onStep: onStep, onLoss: onLoss, files: map[string]*eventFile{}, ignored: map[string]bool{}}
}

// readAll reads what is new in the files that are open.
func (es *eventSource) readAll(now time.Time) {
	es.now = now
	for _, file := range es.files {
		es.read(file)
	}
}

// settle switches to the best series, and stops reading the files of its rivals.
func (es *eventSource) settle(last bool) {
	for next := es.choose(last); next != nil; next = es.choose(last) {
		es.follow(next)
	}
	if current := es.current(); current == nil || current.cycles() {
		return
	}
	for _, file := range es.files {
		s := file.series[es.tag]
		if s == nil || file.path == es.path {
			continue
		}
		if s.steps >= 2 && s.first.Before(es.markedAt) { // it runs side by side, so it is no resumption
			es.ignore(file)
		}
	}
}

func (es *eventSource) current() *series {
	if file := es.files[es.path]; file != nil {
		return file.series[es.tag]
	}
	return nil
}

// mayGiveSteps reports whether a file that may be the job's has yet to give steps.
func (es *eventSource) mayGiveSteps() bool {
	for _, file := range es.files {
		if file.live && !es.isSuspect(file) {
			return true
		}
	}
	return false
}

func (es *eventSource) close() {
	for _, file := range es.files {
		file.rewind()
	}
}

func (es *eventSource) open(path string) {
	if es.files[path] != nil || es.ignored[path] {
		return
	}
	es.files[path] = &eventFile{path: path, foreign: es.Foreign != nil && es.Foreign(writerOf(path))}
	es.read(es.files[path])
	if len(es.files) > maxEventFiles {
		es.ignore(es.leastLikely())
	}
}

// leastLikely returns the open file that is least likely to give the job's steps.
func (es *eventSource) leastLikely() *eventFile {
	unlikeliness := func(file *eventFile) int {
		switch {
		case file.path == es.path:
			return 0
		case es.isSuspect(file), !file.live:
			return 4
		case es.now.Sub(file.grewAt) >= longWait:
			return 3
		case filepath.Dir(file.path) == es.dir:
			return 1
		}
		return 2
	}
	return slices.MaxFunc(slices.Collect(maps.Values(es.files)), func(a, b *eventFile) int {
		return cmp.Or(unlikeliness(a)-unlikeliness(b), a.began.Compare(b.began), cmp.Compare(a.path, b.path))
	})
}

func (es *eventSource) ignore(file *eventFile) {
	file.rewind()
	delete(es.files, file.path)
	es.ignored[file.path] = true
}

func (es *eventSource) read(file *eventFile) {
	unwanted := func() bool { return es.Trust == OnlyNew && es.isOld(file) }
	err := file.read(es.now, func(e tfevents.Event) bool {
		if !e.WallTime.Before(es.Since) {
			file.live = true
			es.take(file, e)
		}
		return !unwanted()
	})
	switch {
	case errors.Is(err, errOurs), unwanted():
		es.ignore(file)
	case errors.Is(err, fs.ErrNotExist):
		file.rewind()
		delete(es.files, file.path) // it may come back
	case err != nil && (file.corruptReads == 0 || file.corruptReads == maxCorruptReads):
		if file.live {
			es.Logger.Warn(fmt.Sprintf("giving up on the trainer's file %s: %v", file.path, err))
		}
		es.ignore(file)
	}
}

func (es *eventSource) isOld(file *eventFile) bool {
	return !file.began.IsZero() && file.began.Before(es.Since.Add(-coarseClock))
}

// isSuspect reports whether a file is most likely another job's.
func (es *eventSource) isSuspect(file *eventFile) bool {
	return es.Trust != Any && (file.foreign || es.isOld(file))
}

func (es *eventSource) take(file *eventFile, e tfevents.Event) {
	ahead := e.WallTime.Sub(es.now)
	for _, scalar := range e.Scalars {
		es.takeLoss(file, scalar, e.WallTime)
		s := es.seriesOf(file, scalar.Tag)
		if s == nil || s.isMisdated(ahead) {
			continue
		}
		s.add(e.WallTime, e.Step)
		if file.path != es.path || s.tag != es.tag {
			continue
		}
		// A file that is read again repeats steps that were passed on.
		clockSetBack := es.markedAt.Sub(es.now) > futureSlack && ahead <= futureSlack
		if e.WallTime.After(es.markedAt) || clockSetBack {
			es.markedAt = e.WallTime
			es.onStep(mark{e.WallTime, e.Step, loss{scalar.Value, s.isTrainingLoss}})
		}
		if ahead > farAhead && !es.warnedOfClock {
			es.warnedOfClock = true
			es.Logger.Warn(fmt.Sprintf("the trainer's clock is %v ahead of this machine's, which shifts the by_step charts", ahead.Round(time.Second)))
		}
	}
}

// takeLoss passes on the first training loss beside the followed series.
func (es *eventSource) takeLoss(file *eventFile, scalar tfevents.Scalar, at time.Time) {
	if file.path != es.path || scalar.Tag == es.tag || at.Before(es.markedAt) {
		return
	}
	if file.lossTag == "" && IsTrainingLoss(scalar.Tag) {
		file.lossTag = scalar.Tag
	}
	if scalar.Tag == file.lossTag {
		es.onLoss(at, loss{scalar.Value, true})
	}
}

// seriesOf returns a file's series, or nil for one that is not kept.
func (es *eventSource) seriesOf(file *eventFile, tag string) *series {
	switch s := file.series[tag]; {
	case s != nil:
		return s
	case tag == "": // which stands for no choice
		return nil
	case tag == es.Tag, tag == es.tag:
	case format.IsOurs(tag), len(tag) > maxTagBytes:
		return nil
	case es.Tag != "":
		es.noteOtherTag(tag)
		return nil
	case len(file.series) >= maxSeries, len(file.series) >= maxSeries-lossReserve && !isLoss(tag):
		return nil
	}
	file.series[tag] = newSeries(file, tag, slices.Contains(es.Dirs, filepath.Dir(file.path)))
	return file.series[tag]
}

func (es *eventSource) noteOtherTag(tag string) {
	const maxOthers = 5
	if len(es.otherTags) < maxOthers && !slices.Contains(es.otherTags, tag) {
		es.otherTags = append(es.otherTags, tag)
	}
}

// follow reads the series' file again, to pass on the steps that led to its choice.
func (es *eventSource) follow(s *series) {
	es.path, es.dir, es.tag = s.file.path, filepath.Dir(s.file.path), s.tag
	s.file.rewind()
	es.read(s.file)
}
