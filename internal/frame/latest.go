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
}

// Latest keeps the latest sighting of each rank. Its zero value is ready.
type Latest struct{ ranks map[int]LastSeen }

// Add takes the next frame.
func (l *Latest) Add(f *Frame) {
	for _, s := range f.Signs.Sightings {
		if _, known := l.ranks[s.Rank]; s.Worker || !known && len(l.ranks) == maxRanks {
			continue
		}
		if l.ranks == nil {
			l.ranks = map[int]LastSeen{}
		}
		l.ranks[s.Rank] = LastSeen{s, f.Time}
	}
}

// Ranks returns the sightings in the order of their ranks.
func (l *Latest) Ranks() []LastSeen {
	return slices.SortedFunc(maps.Values(l.ranks), func(a, b LastSeen) int { return a.Rank - b.Rank })
}
