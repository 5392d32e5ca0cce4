// Package steps finds a trainer's steps, and its loss, from outside.
//
// Each possible source fills a track with marks, which are steps with their times:
//
//   - the program itself, through [Follower.Declare]
//   - a table, JSON Lines or a pattern that the user names (rows.go)
//   - event files (events.go), and Lightning's metrics.csv (lightning.go)
//   - progress bars, in the job's memory (memorybars.go) or in its output (filebars.go)
//   - counters that the job prints (printed.go)
//
// A [Follower] chooses one track, in that order of precedence (precedence.go), and passes
// its marks on (flush.go). [Values] and [Loss] read a trainer's series after the run.
package steps

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"path/filepath"
	"slices"
	"time"

	"github.com/gpuboard/gpuboard/internal/frame"
	"github.com/gpuboard/gpuboard/internal/logdir"
	"github.com/gpuboard/gpuboard/internal/trainer/output"
)

const (
	// longWait is how long a doubtful source waits for a better one, and how long
	// the chosen one may be silent before another takes its place. It is well over
	// the two minutes that a trainer may take to flush.
	longWait = 5 * time.Minute

	// Directories are searched once in scanEvery. A short job cannot wait so long, so
	// until there are steps the wait is the job's age divided by scanShare.
	scanEvery   = 10 * time.Second
	scanShare   = 8
	scanAtLeast = 250 * time.Millisecond
	// The wait between two searches for the job's output is its age divided by outputsShare.
	outputsShare = 4

	maxDeclared = 64 // steps that wait for a poll
)

// A Trust says what to make of a file that was begun before the start.
type Trust int

// The degrees of trust.
const (
	Any       Trust = iota // the trainer was running already
	PreferNew              // it is most likely another experiment's, or else another node's
	OnlyNew                // it is another experiment's
)

// Options configure a Follower.
type Options struct {
	Dirs      []string // to search for event files and Lightning's tables
	TableDirs []string // to search only for tables that are begun after the start
	// Files are what the user has named. Any that is or becomes a text file is read.
	Files   []string
	Tag     string    // to follow; empty to choose
	Pattern *Pattern  // if set, the only way in which steps are read
	Since   time.Time // older events are those of old runs
	Trust   Trust

	Output *output.Finder // nil if there is no job to look at
	Bars   *Watch         // nil if its memory is not read
	// Foreign, if set, reports whether a process on this host is not the job's.
	Foreign func(pid int) bool

	// Use is told of a source before Mark is given its steps, and Loss of a step's loss before the step.
	Use  func(frame.Trainer)
	Mark func(t time.Time, step int64)
	Loss func(float64)
	// Restart is told when the next step is of another count than the last.
	Restart func()
	Logger  *slog.Logger
}

// A Follower follows one trainer. It is not safe for concurrent use.
type Follower struct {
	Options
	scanner, tableScanner *scanner
	outputsTaken          int // of the job's files
	scannedAt, searchedAt time.Time

	events       *eventSource
	eventTrack   track
	declared     chan mark
	programTrack track
	texts        []*textSource
	tables       map[string]bool // the absolute paths of those that were found
	memory       memoryBars
	losses       track // that came with no step
	buf          []byte

	now          time.Time
	chosen       *track
	source       frame.Trainer // as last told to Use
	lastMark     mark          // the last that was passed on
	minStep      int64         // after a switch between sources that count alike, the lowest step that is new
	sharedOutput string        // a file of output that another job prints to
}

// New returns a Follower. It does no I/O.
func New(o Options) *Follower {
	f := &Follower{Options: o, tables: map[string]bool{}, memory: memoryBars{}, declared: make(chan mark, maxDeclared)}
	f.programTrack.source, f.programTrack.precedence = frame.Trainer{Source: frame.FromProgram}, byProgram
	f.events = newEventSource(&f.Options, f.takeEvent, f.takeLoss)
	f.scanner = newScanner(o.Dirs, o.Since, func(e *entry) {
		f.foundTable(e, o.Trust)
		if !e.isDir && logdir.IsEventFile(filepath.Base(e.path)) {
			f.events.open(e.path)
		}
	})
	f.tableScanner = newScanner(o.TableDirs, o.Since, func(e *entry) { f.foundTable(e, OnlyNew) })
	return f
}

// Poll reads what is new. It is meant for every sample, since text has no times
// of its own, and it spaces out the costlier searches itself. Idle says that the
// GPUs are known to do nothing.
func (f *Follower) Poll(now time.Time, idle bool) { f.poll(now, idle, false) }

// Declare takes a step that the program gives itself. Unlike the other methods it
// may be called from any goroutine, and it never blocks.
func (f *Follower) Declare(at time.Time, step int64) {
	select {
	case f.declared <- mark{time: at, step: step}:
	default: // a poll is stuck on a disk
	}
}

// Finish reads all that is left, and closes the Follower. It comes after the
// trainer's end, which flushes its files.
func (f *Follower) Finish(now time.Time) {
	f.poll(now, true, true)
	f.events.close()
	for _, t := range f.texts {
		t.close()
	}
}

func (f *Follower) poll(now time.Time, idle, last bool) {
	if f.now.IsZero() {
		f.openUserFiles()
	}
	f.now = now
	age := now.Sub(f.Since)
	for range len(f.declared) {
		f.programTrack.add(<-f.declared, idle)
	}
	f.searchOutput(age, last)
	f.takeBars(idle)
	wait := scanEvery - scanAtLeast // so that a sample that is a little early does not double it
	if f.chosen == nil {
		wait = min(wait, max(age/scanShare, scanAtLeast))
	}
	if f.Pattern == nil && (last || now.Sub(f.scannedAt) >= wait) {
		f.scannedAt = now
		f.scan(last)
	}
	f.texts = slices.DeleteFunc(f.texts, func(t *textSource) bool { return !f.readText(t, idle) })
	f.choose(last)
	f.flush()
}

func (f *Follower) scan(last bool) {
	f.events.readAll(f.now)
	if last { // what is at hand comes first, in case there is no time to look at every file
		f.scanner.poll(false)
		f.events.settle(false)
	}
	f.scanner.poll(last)
	f.tableScanner.poll(last)
	f.events.settle(last)
}

func (f *Follower) openUserFiles() {
	for _, path := range f.Files {
		if !logdir.IsEventFile(filepath.Base(path)) {
			t := &textSource{textFile: textFile{path: path, polled: f.Since}, origin: userFile, name: path}
			t.skipOld()
			f.texts = append(f.texts, t)
		}
	}
}

// searchOutput goes on whatever gives the steps, since a failure is read from the output too.
func (f *Follower) searchOutput(age time.Duration, last bool) {
	wait := age / outputsShare
	if f.chosen != nil && f.chosen.readsOutput() {
		wait = min(wait, scanEvery)
	}
	if f.Output == nil || !last && f.now.Sub(f.searchedAt) < wait {
		return
	}
	f.searchedAt = f.now
	f.Output.Search(f.now)
	for _, file := range f.Output.Files()[f.outputsTaken:] {
		f.outputsTaken++
		if !file.Remote { // a file server delays what it shows, and hides whether another job prints there
			t := textFile{file: file.File, offset: file.Start, polled: f.Since}
			f.texts = append(f.texts, &textSource{textFile: t, origin: jobOutput, output: file, name: file.Path})
		}
	}
}

// isSettled reports whether the steps come from a source that no guess could better.
func (f *Follower) isSettled() bool { return f.chosen != nil && f.chosen.precedence <= byLogger }

func (f *Follower) takeBars(idle bool) {
	if f.Bars == nil {
		return
	}
	if f.isSettled() || f.Pattern != nil || f.Tag != "" {
		f.Bars.stop()
		return
	}
	for range len(f.Bars.readings) {
		f.memory.take(<-f.Bars.readings, f.Since, idle)
	}
}

// readText reports whether the file is still worth reading. It closes one that is not.
func (f *Follower) readText(t *textSource, idle bool) bool {
	if f.buf == nil {
		f.buf = make([]byte, window+anchorBytes)
	}
	if t.output != nil && t.output.Shared() {
		f.sharedOutput = t.name
		if f.chosen != nil && f.chosen.file == t {
			f.Logger.Warn(fmt.Sprintf("another job has begun to print to %s, so no more steps are taken from it", t.name))
		}
		f.losses.passedOn = len(f.losses.history)
		return false
	}
	hasAllElsewhere := f.isSettled() && f.chosen.file != t && f.chosen.hasLoss
	if t.origin == jobOutput && hasAllElsewhere {
		return false
	}
	err := t.poll(&f.Options, f.now, idle, f.buf, f.takeLoss)
	if err == nil || errors.Is(err, fs.ErrNotExist) {
		return true
	}
	if !errors.Is(err, errDirectory) {
		f.Logger.Warn(fmt.Sprintf("no steps can be read from %s: %v", t.name, err))
	}
	t.close()
	return false
}

// A Status says what a Follower has found.
type Status struct {
	Source   frame.Trainer // zero if there are no steps
	Dir, Tag string        // of the series, if the source is event files
	// These tell why there are no steps.
	OtherTags []string // a few that were passed over for Options.Tag
	Read      []string // the given files that exist or, failing those, the files of the job's output
	Burst     string   // a file whose steps all came at once
	Shared    string   // a file of output that another job prints to
	Unclaimed string   // a table of Lightning's that may be another job's
}

// Status returns what has been found so far.
func (f *Follower) Status() Status {
	s := Status{Source: f.source, Shared: f.sharedOutput, OtherTags: slices.Clone(f.events.otherTags)}
	if f.chosen == &f.eventTrack {
		s.Dir, s.Tag = f.events.dir, f.events.tag
	}
	if f.chosen != nil {
		return s
	}
	for _, t := range f.eligible() {
		if t.origin != lightningTable && t.info != nil {
			s.Read = append(s.Read, t.name)
		}
		if t.origin == lightningTable && t.rows.hasMoved() {
			s.Unclaimed = t.name
		}
		cameAtOnce := func(s *printedSeries) bool { return s.isSteady() && !s.hasMoved() }
		if t.rows.marks > 0 && t.counter.stride > 0 || slices.ContainsFunc(t.counters.all, cameAtOnce) {
			s.Burst = t.name
		}
	}
	return s
}
