package frame

import "slices"

// Signs are what the job's processes showed since the sample before.
type Signs struct {
	Sightings []Sighting
}

// MaxSightingsPerSecond is the rate at which signs take 20 MB of disk a day at
// most, if a sample comes each second.
const MaxSightingsPerSecond = 18

// AnyGPU is the GPU of a rank that drives several, or whose GPU is not known.
const AnyGPU = -1

// A Sighting says how often a rank was seen at a place.
type Sighting struct {
	Rank   int  // as its launcher numbers it; 0 in a job of one process
	GPU    int  // the index of the GPU that it drives, or AnyGPU
	Worker bool // it was one of the rank's DataLoader workers that was seen
	Place  Place
	Path   Path // empty if only the Place is known
	Op     Op
	// Workers is how many the DataLoader has that the rank waits for, or 0 if that is not known.
	Workers int
	Count   int
	Moved   bool // at least once, its whole stack differed from the one seen before
}

// Calls returns the calls that are known, the outermost first.
func (s Sighting) Calls() []PathCall { return s.AppendCalls(nil) }

// AppendCalls is like Calls, and appends them.
func (s Sighting) AppendCalls(calls []PathCall) []PathCall {
	if s.Path.IsEmpty() && s.Place.File != "" {
		return append(calls, PathCall{Call: s.Place.Call})
	}
	return s.Path.appendCalls(calls)
}

// Stack returns the calls that are known, as a stack.
func (s Sighting) Stack() Stack {
	stack := Stack{Rank: s.Rank}
	for _, c := range slices.Backward(s.Calls()) {
		stack.Calls = append(stack.Calls, c.Call)
	}
	return stack
}

// Merge adds later signs. Sightings that are alike become one, which takes the place
// of the later, so a rank's last sighting is its latest.
func (s *Signs) Merge(later Signs) {
	for _, next := range later.Sightings {
		i := slices.IndexFunc(s.Sightings, func(old Sighting) bool {
			old.Count, old.Moved = next.Count, next.Moved
			return old == next
		})
		if i >= 0 {
			next.Count, next.Moved = next.Count+s.Sightings[i].Count, next.Moved || s.Sightings[i].Moved
			s.Sightings = slices.Delete(s.Sightings, i, i+1)
		}
		s.Sightings = append(s.Sightings, next)
	}
}

// A Stack is the whole stack of a rank, innermost call first. A zero Call stands
// for the middle of a long one.
type Stack struct {
	Rank  int
	Calls []Call
}

// A StackGroup is a stack, and the ranks that have it.
type StackGroup struct {
	Ranks []int // in order
	Calls []Call
}

// GroupStacks puts equal stacks together. The smallest group comes first, since
// the rank that holds up the others is the one whose stack differs.
func GroupStacks(stacks []Stack) []StackGroup {
	var groups []StackGroup
	for _, s := range slices.SortedFunc(slices.Values(stacks), func(a, b Stack) int { return a.Rank - b.Rank }) {
		i := slices.IndexFunc(groups, func(g StackGroup) bool { return slices.Equal(g.Calls, s.Calls) })
		if i < 0 {
			i, groups = len(groups), append(groups, StackGroup{Calls: s.Calls})
		}
		groups[i].Ranks = append(groups[i].Ranks, s.Rank)
	}
	slices.SortStableFunc(groups, func(a, b StackGroup) int { return len(a.Ranks) - len(b.Ranks) })
	return groups
}

// A Loss is the GPU time that a phase has lost so far.
type Loss struct {
	Phase   string
	Seconds float64
}
