package cause

import (
	"cmp"
	"encoding/json"
	"iter"
	"maps"
	"math"
	"slices"

	"github.com/gpuboard/gpuboard/internal/frame"
)

const (
	// Beyond maxSpots, a new path counts for its line, and then for its phase.
	maxSpots = 4096
	// JSON has so many rows at most.
	maxRows = 200
)

// A spot is all that tells two sightings apart, whatever their ranks.
type spot struct {
	place frame.Place
	path  frame.Path
	op    frame.Op
}

func spotOf(s *frame.Sighting) spot { return spot{s.Place, s.Path, s.Op} }

// isOf is like a comparison with spotOf, but tries first what is quick to compare.
func (s *spot) isOf(seen *frame.Sighting) bool {
	return s.place.Line == seen.Place.Line && s.path == seen.Path && s.op == seen.Op && s.place == seen.Place
}

// appendCalls appends those that are known, the outermost first.
func (s *spot) appendCalls(calls []frame.PathCall) []frame.PathCall {
	return frame.Sighting{Place: s.place, Path: s.path}.AppendCalls(calls)
}

// waitsForGPU goes by the place alone where the operation is not known.
func (s spot) waitsForGPU() bool {
	return s.op.Waits() || s.op == frame.UnknownOp && s.place.Wait == frame.ForGPU
}

// A Time is GPU-seconds of training.
type Time struct {
	Seconds float64
	Lost    float64 // by this code; it can exceed Seconds where other ranks waited for it
	Waiting float64 // of Seconds, in which the host waited for the GPU
	Samples int
}

// Plus adds two times.
func (t Time) Plus(other Time) Time {
	return Time{t.Seconds + other.Seconds, t.Lost + other.Lost, t.Waiting + other.Waiting, t.Samples + other.Samples}
}

// A Profile says where the ranks spent the time from the GPUs' first work to their
// last, lost or not. Its zero value is empty. In JSON it is its [Profile.Rows].
type Profile struct {
	spots map[bucket][]spotTime
	count int
}

// A bucket holds the few spots that have one path and line number. Hashing all the strings
// of a spot would be the largest cost of a report.
type bucket struct {
	path frame.Path
	line int
}

type spotTime struct {
	spot
	Time
}

// find returns the time of a spot, or nil.
func (p *Profile) find(s *spot) *Time {
	spots := p.spots[bucket{s.path, s.place.Line}]
	for i := range spots {
		if spots[i].spot == *s {
			return &spots[i].Time
		}
	}
	return nil
}

func (p *Profile) add(s *spot, t Time) {
	sum := p.find(s)
	if sum == nil {
		sum = p.insert(*s)
	}
	*sum = sum.Plus(t)
}

// insert returns the time of a new spot, or of a coarser one once there are too many.
func (p *Profile) insert(s spot) *Time {
	for i, coarser := range []spot{{place: s.place, op: s.op}, {place: frame.Place{Phase: s.place.Phase}}, {}} {
		if p.count < (i+1)*maxSpots {
			break
		}
		s = coarser
		if sum := p.find(&s); sum != nil {
			return sum
		}
	}
	if p.spots == nil {
		p.spots = map[bucket][]spotTime{}
	}
	b := bucket{s.path, s.place.Line}
	p.spots[b], p.count = append(p.spots[b], spotTime{spot: s}), p.count+1
	return p.find(&s)
}

// all yields the spots in no order.
func (p Profile) all() iter.Seq[*spotTime] {
	return func(yield func(*spotTime) bool) {
		for _, spots := range p.spots {
			for i := range spots {
				if !yield(&spots[i]) {
					return
				}
			}
		}
	}
}

func (p *Profile) merge(other Profile) {
	for s := range other.all() {
		p.add(&s.spot, s.Time)
	}
}

func (p Profile) clone() Profile {
	p.spots = maps.Clone(p.spots)
	for b, spots := range p.spots {
		p.spots[b] = slices.Clone(spots)
	}
	return p
}

// SumProfiles adds up the profiles of one job's runs.
func SumProfiles(profiles ...Profile) (sum Profile) {
	for _, p := range profiles {
		sum.merge(p)
	}
	return sum
}

// Samples returns how many stacks the profile rests on.
func (p Profile) Samples() (n int) {
	for s := range p.all() {
		n += s.Samples
	}
	return n
}

// IsZero reports whether there are too few samples to tell anything.
func (p Profile) IsZero() bool { return p.Samples() < minSamples }

// Equal reports whether two profiles have the same stacks and times.
func (p Profile) Equal(other Profile) bool {
	for s := range p.all() {
		if t := other.find(&s.spot); t == nil || *t != s.Time {
			return false
		}
	}
	return p.count == other.count
}

// A Stack is one call path of a profile.
type Stack struct {
	Phase string
	Line  Line             // the user's innermost
	Calls []frame.PathCall // the outermost first
	Time
}

// Stacks returns the profile's call paths, in the order of their source. Several can
// have the same calls.
func (p Profile) Stacks() []Stack {
	if p.IsZero() {
		return nil
	}
	stacks := make([]Stack, 0, p.count)
	for s := range p.all() {
		t := s.Time
		if s.waitsForGPU() {
			t.Waiting = max(t.Seconds-t.Lost, 0)
		}
		k := keyOf(s.place)
		stacks = append(stacks, Stack{k.phase, k.line, s.appendCalls(nil), t})
	}
	// The order is total, so that sums of the times do not depend on the map's.
	slices.SortFunc(stacks, func(a, b Stack) int {
		if order := slices.CompareFunc(a.Calls, b.Calls, frame.PathCall.Compare); order != 0 {
			return order
		}
		return cmp.Or(
			cmp.Compare(a.Phase, b.Phase), a.Line.compare(b.Line),
			cmp.Compare(a.Seconds, b.Seconds), cmp.Compare(a.Lost, b.Lost), cmp.Compare(a.Waiting, b.Waiting),
		)
	})
	return stacks
}

// own returns the user's calls, the outermost first.
func (s Stack) own() (lines []Line) {
	for _, c := range s.Calls {
		if !c.Library {
			lines = append(lines, Line(c.Call))
		}
	}
	if s.Line != (Line{}) && (len(lines) == 0 || lines[len(lines)-1] != s.Line) { // the path was cut short
		lines = append(lines, s.Line)
	}
	return lines
}

func totalOf(stacks []Stack) (total Time) {
	for _, s := range stacks {
		total = total.Plus(s.Time)
	}
	return total
}

// A Row is a line of the user's code in a phase, as reached through certain callers.
type Row struct {
	Phase string `json:"phase"`
	Line
	Percent     float64 `json:"percent"`           // of training time
	WaitsForGPU bool    `json:"waits_for_gpu"`     // for most of that time
	Callers     []Line  `json:"callers,omitempty"` // the user's, the outermost first
}

// Rows returns the user's lines, the largest share first. The shares add up to 100.
func (p Profile) Rows() []Row {
	stacks := p.Stacks()
	total := totalOf(stacks)
	type row struct {
		phase string
		lines frame.Path
	}
	rows := []Row{}
	for _, group := range groupBy(stacks, func(s Stack) row {
		r := row{phase: s.Phase}
		for _, l := range s.own() {
			r.lines = r.lines.With(frame.PathCall{Call: frame.Call(l)})
		}
		return r
	}) {
		t, first := totalOf(group), group[0]
		r := Row{Phase: first.Phase, Line: first.Line, Percent: 100 * t.Seconds / total.Seconds, WaitsForGPU: t.Waiting > t.Seconds/2}
		if lines := first.own(); len(lines) > 1 {
			r.Callers = lines[:len(lines)-1]
		}
		rows = append(rows, r)
	}
	return rows
}

// groupBy returns the groups that have any time, the longest first.
func groupBy[K comparable](stacks []Stack, keyOf func(Stack) K) (groups [][]Stack) {
	index := map[K]int{}
	for _, s := range stacks {
		k := keyOf(s)
		if _, known := index[k]; !known {
			index[k], groups = len(groups), append(groups, nil)
		}
		groups[index[k]] = append(groups[index[k]], s)
	}
	groups = slices.DeleteFunc(groups, func(g []Stack) bool { return totalOf(g).Seconds == 0 })
	slices.SortStableFunc(groups, func(a, b []Stack) int { return cmp.Compare(totalOf(b).Seconds, totalOf(a).Seconds) })
	return groups
}

// MarshalJSON gives the largest rows.
func (p Profile) MarshalJSON() ([]byte, error) {
	rows := p.Rows()
	rows = rows[:min(len(rows), maxRows)]
	for i := range rows {
		rows[i].Percent = math.Round(rows[i].Percent*100) / 100
	}
	return json.Marshal(rows)
}
