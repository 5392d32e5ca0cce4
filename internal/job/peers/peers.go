// Package peers lets the recorders of one launch tell each other whether their ranks
// stand still, through the logdir that they share. One node cannot tell a deadlock
// from another node's work.
package peers

import (
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/gpuboard/gpuboard/internal/frame"
)

const (
	// FileName is that of the note in a run's directory, which is there only during a standstill.
	FileName = "standstill.json"
	// A note counts for freshFor after it was seen to change, so the nodes' clocks need not agree.
	freshFor = 30 * time.Second
	maxBytes = 4096
)

// A Note is what one recorder says.
type Note struct {
	Launch string `json:"launch"`
	World  int    `json:"world"` // the ranks of the launch
	Ranks  int    `json:"ranks"` // those that this recorder follows
	Quiet  bool   `json:"quiet"` // none of them has made progress for as long as a hang takes
	Ended  bool   `json:"ended,omitempty"`

	At time.Time `json:"at"`
}

// A Board is one recorder's view. Its zero value is ready, and it is safe for concurrent use.
type Board struct {
	mu     sync.Mutex
	note   Note
	posted string // its path
	seen   map[string]noteTimes
}

type noteTimes struct {
	written time.Time // by the writer's clock
	changed time.Time // by ours; zero if it has not been seen to
}

// Post puts a note into a run's directory. If that fails, the peers see none, and end nothing.
func (b *Board) Post(run string, n Note) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.note.Ended {
		b.note, b.posted = n, filepath.Join(run, FileName)
		b.write()
	}
}

func (b *Board) write() {
	b.note.At = time.Now()
	data, _ := json.Marshal(b.note) // it has no field that can fail
	if os.WriteFile(b.posted+".new", data, 0o666) != nil || os.Rename(b.posted+".new", b.posted) != nil {
		_ = os.Remove(b.posted + ".new")
	}
}

// HasNote reports whether one has been posted, and not withdrawn.
func (b *Board) HasNote() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.posted != ""
}

// End leaves the note for good, so that the other nodes can follow one whose job is ended as hung.
func (b *Board) End() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.posted != "" {
		b.note.Quiet, b.note.Ended = true, true
		b.write()
	}
}

// Withdraw removes the note, unless it was left for good.
func (b *Board) Withdraw() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.posted != "" && !b.note.Ended {
		_ = os.Remove(b.posted) // one that stays goes stale
		b.posted, b.seen = "", nil
	}
}

// Read says how the other ranks of the launch stand, by the notes of the runs beside the given one.
func (b *Board) Read(run string, own Note) frame.Peers {
	b.mu.Lock()
	defer b.mu.Unlock()
	dirs, _ := os.ReadDir(filepath.Dir(run)) // without them, no peer is seen
	earlier, standing, moves := b.seen, own.Ranks, false
	b.seen = map[string]noteTimes{}
	for _, dir := range dirs {
		if dir.Name() == filepath.Base(run) {
			continue
		}
		n, ok := read(filepath.Join(filepath.Dir(run), dir.Name(), FileName))
		if !ok || n.Launch != own.Launch || n.World != own.World {
			continue
		}
		s, wasSeen := earlier[dir.Name()]
		if wasSeen && !s.written.Equal(n.At) {
			s.changed = time.Now()
		}
		s.written = n.At
		b.seen[dir.Name()] = s
		switch {
		case s.changed.IsZero(), !n.Ended && time.Since(s.changed) > freshFor:
		case n.Quiet:
			standing += n.Ranks
		default:
			moves = true
		}
	}
	switch {
	case moves:
		return frame.PeersMove
	case own.World > 0 && standing >= own.World:
		return frame.PeersStand
	}
	return frame.PeersUnseen
}

func read(path string) (n Note, ok bool) {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return n, false
	}
	f, err := os.Open(path)
	if err != nil {
		return n, false
	}
	defer f.Close()
	return n, json.NewDecoder(io.LimitReader(f, maxBytes)).Decode(&n) == nil
}
