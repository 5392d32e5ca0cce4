package life

import (
	"maps"
	"slices"

	"github.com/gpuboard/gpuboard/internal/frame"
)

const (
	// A rank that has not been seen for so many seconds, and three samples, is gone.
	rankGoneAfter = 15
	// A rank that is seen at one place alone for so many seconds has stayed there.
	staySeconds = 2
	// maxPlaces bounds the places that are remembered of a rank. Any further one is new.
	maxPlaces = 256
)

// ranks holds where each rank was last seen, by its number.
type ranks map[int]*rank

type rank struct {
	gpu       int
	place     frame.Place
	since, at float64              // when it was first and last seen there
	stayed    map[frame.Place]bool // since the GPUs last worked

	worker   frame.Call // where one of its workers was last seen in the user's code
	workerAt float64
}

// observe reports whether any stack has moved, and whether a rank has advanced.
func (rs ranks) observe(s Sample) (moved, advanced bool) {
	for _, seen := range s.Sightings {
		r := rs[seen.Rank]
		if seen.Worker { // unless their rank waits for them, workers only read ahead
			if r != nil && r.place.Wait == frame.ForWorkers {
				moved = moved || seen.Moved
				r.seeWorker(seen.Place.Call, s.At)
			}
			continue
		}
		if r == nil {
			r = &rank{stayed: map[frame.Place]bool{}}
			rs[seen.Rank] = r
		}
		r.gpu, moved = seen.GPU, moved || seen.Moved
		advanced = r.see(seen.Place, s.At) || advanced
	}
	return moved, advanced
}

// dropGone forgets the ranks that have not been seen for long, and returns their numbers.
func (rs ranks) dropGone(s Sample) (gone []int) {
	for number, r := range rs {
		if s.At-r.at > max(rankGoneAfter, 3*s.Covers) {
			gone = append(gone, number)
			delete(rs, number)
		}
	}
	return gone
}

// see reports what no loop that polls does: a wait for the GPU or the peers has ended, or
// the rank stays at a place where it has not stayed before.
func (r *rank) see(p frame.Place, at float64) (advanced bool) {
	r.at = at
	if left := r.place; p != left {
		r.place, r.since = p, at
		return left.Wait == frame.ForGPU || left.Wait == frame.ForPeers
	}
	if at-r.since < staySeconds || r.stayed[p] {
		return false
	}
	if len(r.stayed) >= maxPlaces {
		clear(r.stayed)
	}
	r.stayed[p] = true
	return len(r.stayed) > 1 // the first is where it stopped
}

// seeWorker passes over a worker that is in none of the user's code, as one is that has nothing to load.
func (r *rank) seeWorker(c frame.Call, at float64) {
	if c.File != "" {
		r.worker, r.workerAt = c, at
	}
}

func (rs ranks) forgetPlaces() {
	for _, r := range rs {
		clear(r.stayed)
	}
}

// waitingFor returns the lowest rank that has one of the waits.
func (rs ranks) waitingFor(waits ...frame.Wait) (lowest Rank, ok bool) {
	for number, r := range rs {
		if slices.Contains(waits, r.place.Wait) && (!ok || number < lowest.Rank) {
			lowest, ok = Rank{Rank: number, Place: r.place}, true
		}
	}
	return lowest, ok
}

// haveStacks reports whether stacks show where the job stands. That of a process
// which waits for another does not, nor does a Go program's phase.
func (rs ranks) haveStacks() bool {
	for _, r := range rs {
		if p := r.place; p.Wait != frame.ForChild && (p.File != "" || p.In != "") {
			return true
		}
	}
	return false
}

// mayTakeLong reports whether a rank is where a healthy job can stand for minutes.
// That matters only where its CPU time and bytes are not known.
func (rs ranks) mayTakeLong() bool {
	for _, r := range rs {
		if r.place.Wait != frame.ForPeers && slices.Contains([]string{frame.PhaseCheckpoint, frame.PhaseCompile, frame.PhaseValidation}, r.place.Phase) {
			return true
		}
	}
	return false
}

// listRanks returns, in order, the ranks whose line is known, and those that have gone in this standstill.
func (w *Watch) listRanks() (list []Rank, gone []int) {
	gone = slices.DeleteFunc(slices.Clone(w.progress.gone), func(number int) bool { return w.ranks[number] != nil })
	recently := w.now.At - max(w.limit()/2, 3*w.now.Covers)
	for _, number := range slices.Sorted(maps.Keys(w.ranks)) {
		switch r := w.ranks[number]; {
		case r.at < recently: // the user's time is shorter than rankGoneAfter
			gone = append(gone, number)
		case r.place.File != "" || r.place.In != "":
			listed := Rank{Rank: number, Place: r.place, Spins: w.waitsForPeers(frame.Action{GPU: r.gpu})}
			if r.workerAt >= max(r.since, recently) {
				listed.Worker = r.worker
			}
			list = append(list, listed)
		}
	}
	slices.Sort(gone)
	return list, slices.Compact(gone)
}
