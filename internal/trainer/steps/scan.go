package steps

import (
	"os"
	"path/filepath"
	"time"

	"github.com/gpuboard/gpuboard/internal/frame"
	"github.com/gpuboard/gpuboard/internal/logdir"
)

const (
	visitsPerPoll = 200 // in each queue, whatever the size of the logdir
	namesPerPoll  = 2000
	maxEntries    = 200_000
	maxDepth      = 8
	// coarseClock is how far a file's time may lag the clock.
	coarseClock = 2 * time.Second
	// kernelTick is how far it does on a local disk.
	kernelTick = 10 * time.Millisecond
)

// A scanner finds the directories, event files and Lightning tables that are new
// or have changed. After one walk over everything, a poll costs a bounded number
// of stats: it lists only directories that have changed, and takes the entries
// in turns.
type scanner struct {
	since      time.Time
	known      map[string]bool
	roots      []*entry
	fresh, old queue // by whether an entry has changed since the start
	polls      int
	found      func(*entry)
}

type entry struct {
	path        string
	depth       int
	isDir       bool
	isNew       bool // it was made since the start, as far as can be told
	modified    time.Time
	size        int64
	nextListing int // a large directory is not listed again before this poll
}

type queue struct {
	entries []*entry
	next    int
}

func newScanner(dirs []string, since time.Time, found func(*entry)) *scanner {
	s := &scanner{since: since, known: map[string]bool{}, found: found}
	for _, dir := range dirs {
		s.roots, s.known[dir] = append(s.roots, &entry{path: dir}), true
	}
	return s
}

// poll looks at a share of the entries or, if it is the last, at all.
func (s *scanner) poll(last bool) {
	turns := []int{len(s.fresh.entries), len(s.old.entries)} // new ones are visited as they are found
	for _, root := range s.roots {
		s.visit(root, last)
	}
	for i, q := range []*queue{&s.fresh, &s.old} {
		if !last {
			turns[i] = min(turns[i], visitsPerPoll)
		}
		for range turns[i] {
			q.next = (q.next + 1) % len(q.entries)
			s.visit(q.entries[q.next], last)
		}
	}
	s.polls++
}

func (s *scanner) visit(e *entry, last bool) {
	info, err := os.Stat(e.path)
	if err != nil || s.polls < e.nextListing && !last {
		return
	}
	known := !e.modified.IsZero()
	if known && info.ModTime().Equal(e.modified) && info.Size() == e.size {
		return
	}
	e.modified, e.size, e.isDir = info.ModTime(), info.Size(), info.IsDir()
	recent := e.modified.After(s.since.Add(-coarseClock)) || s.polls > 0
	if !known && e.depth > 0 {
		e.isNew = s.polls > 0 || e.isDir && e.modified.After(s.since.Add(-kernelTick))
		q := &s.old
		if recent {
			q = &s.fresh
		}
		q.entries = append(q.entries, e)
	}
	if recent && (e.isDir || info.Mode().IsRegular()) {
		s.found(e)
	}
	if e.isDir {
		if time.Since(e.modified).Abs() < coarseClock {
			e.size = -1 // it could change again under the same time
		}
		s.list(e, last)
	}
}

func (s *scanner) list(dir *entry, last bool) {
	entries, _ := os.ReadDir(dir.path) // what cannot be listed holds no trainer to follow
	dir.nextListing = s.polls + len(entries)/namesPerPoll
	for _, e := range entries {
		isWanted := logdir.IsEventFile(e.Name()) || e.Name() == frame.LightningTable
		if e.IsDir() {
			isWanted = dir.depth < maxDepth
		}
		if !isWanted {
			continue
		}
		if path := filepath.Join(dir.path, e.Name()); !s.known[path] && len(s.known) < maxEntries {
			s.known[path] = true
			s.visit(&entry{path: path, depth: dir.depth + 1}, last)
		}
	}
}
