package steps

import (
	"math"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gpuboard/gpuboard/internal/frame"
)

// LightningDir is where Lightning logs by default, for every job in the working directory.
const LightningDir = "lightning_logs"

const (
	maxTables = 16
	// Two sources keep pace if their rates differ by this share at most.
	paceTolerance = 0.1
)

// foundTable follows Lightning's table, from the moment that its directory is made.
func (f *Follower) foundTable(e *entry, trust Trust) {
	path, name := e.path, filepath.Base(e.path)
	switch {
	case e.depth == 0 && !e.isDir: // the user has named it
		return
	case e.isDir && e.isNew && strings.HasPrefix(name, "version_"):
		path = filepath.Join(path, frame.LightningTable)
	case e.isDir || name != frame.LightningTable:
		return
	}
	absolute, _ := filepath.Abs(path) // it only tells two names of one file apart
	if f.tables[absolute] || len(f.tables) == maxTables || !e.isNew && trust == OnlyNew {
		return
	}
	f.tables[absolute] = true
	t := &textSource{textFile: textFile{path: path, polled: f.Since}, origin: lightningTable, name: path}
	t.predatesJob = !e.isNew && trust != Any
	t.inSharedDir = trust == OnlyNew || filepath.Dir(filepath.Dir(path)) == LightningDir
	t.hadNeighbour = t.inSharedDir && f.Output != nil && f.Output.HasNeighbour(f.now)
	f.texts = append(f.texts, t)
	if !e.modified.After(f.Since) {
		t.skipOld()
	}
}

// An ownership says how far a table is known to be the job's. Nothing in it says so.
type ownership int

const (
	foreign      ownership = iota // it is another job's, or may well be
	undecided                     // the job's own count has yet to show it
	presumedOwn                   // no other job is in sight
	confirmedOwn                  // it keeps pace with the job's own count, or lies where the user said
)

// ownershipOf judges a text by the job's own bar or printed counter. Either may be nil.
func (f *Follower) ownershipOf(t *textSource, b *bar, counter *printedSeries) ownership {
	var own *track
	switch {
	case !t.inSharedDir, &t.rows == f.chosen:
		return confirmedOwn
	case b != nil && !b.isLightning && t.rows.overlaps(&b.track):
		return foreign
	case b != nil && b.isLightning:
		own = &b.track
	case counter != nil && counter.precedence == byCounter && t.rows.overlaps(&counter.track):
		own = &counter.track
	case t.hadNeighbour:
		return foreign
	default:
		return presumedOwn
	}
	// Where gradients are accumulated, a step takes a whole number of batches.
	switch batches := own.stepsForEach(&t.rows); {
	case math.IsNaN(batches):
		return undecided
	case math.Abs(batches/max(math.Round(batches), 1)-1) > paceTolerance:
		return foreign
	}
	return confirmedOwn
}

// hasRivalIn reports whether another table could as well be the job's: one that had not ended when this one began.
func (t *textSource) hasRivalIn(texts []*textSource) bool {
	return slices.ContainsFunc(texts, func(other *textSource) bool {
		if other == t || other.origin != lightningTable {
			return false
		}
		if other.predatesJob && (!t.predatesJob || !other.rows.hasMoved()) { // an old table rivals only another, while it grows
			return false
		}
		if other.rows.marks == 0 { // a validation alone makes one too, so it matters only among other jobs'
			return t.inSharedDir && other.inSharedDir
		}
		return (t.inSharedDir || !other.inSharedDir) && !other.rows.last.time.Before(t.rows.first.time)
	})
}

// stepsForEach returns how many steps a track took for each of another's, or NaN if they share too little time.
func (t *track) stepsForEach(other *track) float64 {
	both := slices.DeleteFunc(slices.Clone(other.history), func(m mark) bool {
		return !m.time.After(t.first.time) || m.time.After(t.history[len(t.history)-1].time)
	})
	if len(both) < 2 {
		return math.NaN()
	}
	stepAt := func(at mark) float64 {
		i := slices.IndexFunc(t.history, func(m mark) bool { return !m.time.Before(at.time) })
		before, after := t.history[i-1], t.history[i]
		share := float64(at.time.Sub(before.time)) / float64(after.time.Sub(before.time))
		return float64(before.step) + share*float64(after.step-before.step)
	}
	first, last := both[0], both[len(both)-1]
	return (stepAt(last) - stepAt(first)) / float64(last.step-first.step)
}
