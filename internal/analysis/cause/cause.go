// Package cause shares lost GPU time among the places where the job's ranks were
// seen while it was lost. docs/stacks.md gives the method.
package cause

import (
	"cmp"
	"encoding/json"
	"math"
	"slices"

	"github.com/gpuboard/gpuboard/internal/frame"
)

// minSamples is how many sightings it takes to name a line or a phase. A stack that
// was read while it changed can be wrong.
const minSamples = 5

// A Cause is a line of the user's code in a phase, and the GPU time that it lost.
// It has no line where only the phase can be told.
type Cause struct {
	Phase string `json:"phase"`
	Line
	Seconds float64 `json:"gpu_seconds"`
	Samples int     `json:"samples"`
	// Workers is where the DataLoader's workers mostly were, if the line waited for
	// them, and WorkerCount how many that loader has.
	Workers     *Line `json:"workers,omitempty"`
	WorkerCount int   `json:"worker_count,omitempty"`
	// After is the wait that had emptied the GPU's queue when the line ran.
	After *Line `json:"after,omitempty"`
	// Ambiguous says that stacks cannot tell which of the Candidates lost the time.
	// The phase and the line are then those of the first, which was seen most.
	Ambiguous  bool        `json:"ambiguous,omitempty"`
	Candidates []Candidate `json:"candidates,omitempty"`
	Kind       Kind        `json:"-"`

	inPauses float64 // of Seconds
	seen     float64 // the GPU-seconds of which the candidates' are percentages
}

// A Kind says how a line kept the GPU from its work.
type Kind uint8

// The kinds.
const (
	UnknownKind  Kind = iota
	HostWork          // it computed or waited on the host
	SlowWorkers       // it waited for a DataLoader's workers
	SlowLaunches      // the GPU ran kernels faster than it launched them
	SlowCopy          // it moved data to or from the GPU
	ManySyncs         // it waited for the GPU again and again, with little work in between
)

// A Candidate is one of the lines of an ambiguous cause.
type Candidate struct {
	Phase string `json:"phase"`
	Line
	Percent float64 `json:"percent"` // of the time during which the loss was ambiguous
}

// settle orders the candidates of an ambiguous cause, and names it after the first.
func (c *Cause) settle() {
	const maxCandidates = 8
	slices.SortStableFunc(c.Candidates, func(a, b Candidate) int { return cmp.Compare(b.Percent, a.Percent) })
	c.Phase, c.Candidates = frame.PhaseOther, c.Candidates[:min(len(c.Candidates), maxCandidates)]
	if len(c.Candidates) > 0 {
		c.Phase, c.Line = c.Candidates[0].Phase, c.Candidates[0].Line
	}
}

// add adds a cause that has the same key. The details are those of the costlier.
func (c *Cause) add(other Cause) {
	if other.Seconds > c.Seconds {
		*c, other = other, *c
	}
	c.Seconds, c.inPauses, c.Samples = c.Seconds+other.Seconds, c.inPauses+other.inPauses, c.Samples+other.Samples
	c.Workers, c.WorkerCount, c.After = cmp.Or(c.Workers, other.Workers), cmp.Or(c.WorkerCount, other.WorkerCount), cmp.Or(c.After, other.After)
	if !c.Ambiguous || c.seen+other.seen == 0 {
		return
	}
	var merged []Candidate
	for _, from := range []*Cause{c, &other} {
		for _, next := range from.Candidates {
			next.Percent *= from.seen / (c.seen + other.seen)
			if i := slices.IndexFunc(merged, func(m Candidate) bool { return m.Phase == next.Phase && m.Line == next.Line }); i >= 0 {
				merged[i].Percent += next.Percent
			} else {
				merged = append(merged, next)
			}
		}
	}
	c.Candidates, c.seen = merged, c.seen+other.seen
	c.settle()
}

// MarshalJSON gives the time in whole milliseconds.
func (c Cause) MarshalJSON() ([]byte, error) {
	type fields Cause
	c.Seconds = math.Round(c.Seconds*1000) / 1000
	c.Candidates = slices.Clone(c.Candidates)
	for i, each := range c.Candidates {
		c.Candidates[i].Percent = math.Round(each.Percent*10) / 10
	}
	return json.Marshal(fields(c))
}

// A Line is the user's innermost frame of a stack.
type Line struct {
	File     string `json:"file,omitempty"`
	Line     int    `json:"line,omitempty"`
	Function string `json:"function,omitempty"`
}

// String gives "train.py:88 in save_state".
func (l Line) String() string { return frame.Call(l).String() }

func (l Line) compare(other Line) int {
	return frame.PathCall{Call: frame.Call(l)}.Compare(frame.PathCall{Call: frame.Call(other)})
}

// A key is what the sightings of one Cause have in common.
type key struct {
	phase string
	line  Line
}

func keyOf(p frame.Place) key { return key{cmp.Or(p.Phase, frame.PhaseOther), Line(p.Call)} }

// Sum adds up causes that have one phase and line, and puts the costliest first.
func Sum(causes []Cause) []Cause {
	sums := []Cause{}
	type sameCause struct {
		key
		ambiguous bool
	}
	index := map[sameCause]int{}
	for _, c := range causes {
		k := sameCause{key{c.Phase, c.Line}, c.Ambiguous}
		if i, ok := index[k]; ok {
			sums[i].add(c)
		} else {
			index[k], sums = len(sums), append(sums, c)
		}
	}
	slices.SortStableFunc(sums, func(a, b Cause) int { return cmp.Compare(b.Seconds, a.Seconds) })
	return sums
}

// Total returns the GPU time that the causes lost.
func Total(causes []Cause) (seconds float64) {
	for _, c := range causes {
		seconds += c.Seconds
	}
	return seconds
}

// Join sums the causes of one job's nodes. A node on which all ranks stood in a
// collective waited for another, so that time goes to what paused the other nodes.
func Join(nodes [][]Cause) []Cause {
	var own, waits []Cause
	var paused, waited, longestWait float64
	for _, causes := range nodes {
		wait := 0.0
		for _, c := range causes {
			if c.Phase == frame.PhaseCollective {
				waits, wait = append(waits, c), wait+c.Seconds
			} else {
				own, paused = append(own, c), paused+c.inPauses
			}
		}
		waited, longestWait = waited+wait, max(longestWait, wait)
	}
	if len(nodes) < 2 || waited == 0 || paused < longestWait/2 { // the pauses are too short to explain the waits
		return Sum(append(own, waits...))
	}
	for i := range own {
		own[i].Seconds += waited * own[i].inPauses / paused
	}
	return Sum(own)
}
