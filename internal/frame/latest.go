package frame

import (
	"maps"
	"slices"
	"time"
)

// maxRanks bounds the ranks of one recording that are kept apart, for a damaged file.
const maxRanks = 4096

// A LastSeen is the latest sighting of a rank.
type LastSeen struct {
	Sighting
	At time.Time
	// WorkerAt is where one of its DataLoader's workers last was, if the rank still waits for them.
	WorkerAt Call
}

// Latest keeps the latest sighting of each rank. Its zero value is ready.
type Latest struct{ ranks map[int]*LastSeen }

// Add takes the next frame.
func (l *Latest) Add(f *Frame) {
	for i := range f.Signs.Sightings {
		s := &f.Signs.Sightings[i]
		if s.Worker {
			// A worker with nothing to load is in none of the user's code.
			if last := l.ranks[s.Rank]; last != nil && s.Place.File != "" {
				last.WorkerAt = s.Place.Call
			}
			continue
		}
		if last := l.rank(s.Rank); last != nil {
			last.Sighting, last.At = *s, f.Time
			if s.Place.Wait != ForWorkers {
				last.WorkerAt = Call{}
			}
		}
	}
}

// rank returns a rank's entry, which it adds if there is room.
func (l *Latest) rank(number int) *LastSeen {
	last := l.ranks[number]
	if last != nil || len(l.ranks) == maxRanks {
		return last
	}
	if l.ranks == nil {
		l.ranks = map[int]*LastSeen{}
	}
	l.ranks[number] = &LastSeen{}
	return l.ranks[number]
}

// Ranks returns the sightings in the order of their ranks.
func (l *Latest) Ranks() (ranks []LastSeen) {
	for _, number := range slices.Sorted(maps.Keys(l.ranks)) {
		ranks = append(ranks, *l.ranks[number])
	}
	return ranks
}
