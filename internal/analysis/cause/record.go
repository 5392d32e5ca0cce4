package cause

import (
	"cmp"
	"maps"
	"slices"

	"github.com/gpuboard/gpuboard/internal/frame"
)

// A record is what a Tally knows of one line in one phase.
type record struct {
	key
	seconds, inPauses float64 // lost
	samples           int
	byKind            votes[Kind] // in lost seconds
	after             votes[Line] // likewise

	// In pools where it was one of several lines that may have lost the time:
	ambiguousLost    float64 // of seconds
	ambiguousTime    float64 // GPU-seconds that ranks spent there
	ambiguousSamples int

	workers     votes[Line] // in sightings, of the DataLoader that it waited for
	workerCount votes[int]
}

// votes count for a few candidates. Later ones than those are left out.
type votes[T comparable] []vote[T]

type vote[T comparable] struct {
	value  T
	weight float64
}

func (v *votes[T]) add(value T, weight float64) {
	const maxCandidates = 64
	switch i := slices.IndexFunc(*v, func(old vote[T]) bool { return old.value == value }); {
	case i >= 0:
		(*v)[i].weight += weight
	case len(*v) < maxCandidates:
		*v = append(*v, vote[T]{value, weight})
	}
}

// winner returns the candidate with the most weight, or zero if that is less than the least.
func (v votes[T]) winner(least float64) (value T) {
	if len(v) == 0 {
		return value
	}
	if top := slices.MaxFunc(v, func(a, b vote[T]) int { return cmp.Compare(a.weight, b.weight) }); top.weight >= least {
		return top.value
	}
	return value
}

func (r record) clone() record {
	r.byKind, r.after, r.workers, r.workerCount = slices.Clone(r.byKind), slices.Clone(r.after), slices.Clone(r.workers), slices.Clone(r.workerCount)
	return r
}

// add takes a claim of a pool that has been shared.
func (r *record) add(c *claim, isPause bool) {
	if c.ambiguous {
		r.ambiguousLost, r.ambiguousTime, r.ambiguousSamples = r.ambiguousLost+c.given, r.ambiguousTime+c.seconds, r.ambiguousSamples+c.samples
	}
	if c.given <= 0 {
		return
	}
	r.seconds, r.samples = r.seconds+c.given, r.samples+c.samples
	if isPause {
		r.inPauses += c.given
	}
	r.byKind.add(c.kind(), c.given)
	r.after.add(c.after, c.given)
}

func (c *claim) kind() Kind {
	switch {
	case c.place.Wait == frame.ForWorkers:
		return SlowWorkers
	case c.op.Launches() && !c.isStill:
		return SlowLaunches
	case c.op == frame.Copy:
		return SlowCopy
	case c.op == frame.BriefSync:
		return ManySyncs
	case c.op == frame.UnknownOp:
		return UnknownKind
	}
	return HostWork
}

// A line that syncs again and again spends most of its time on the small operations in between.
const manySyncsShare = 0.15

func (r *record) kind() Kind {
	if slices.ContainsFunc(r.byKind, func(v vote[Kind]) bool { return v.value == ManySyncs && v.weight >= manySyncsShare*r.seconds }) {
		return ManySyncs
	}
	return r.byKind.winner(0)
}

func (r *record) isAmbiguous() bool { return r.ambiguousLost > r.seconds/2 }

// cause names the line if it was seen often enough.
func (r *record) cause() Cause {
	c := Cause{Phase: r.phase, Seconds: r.seconds, Samples: r.samples, Kind: r.kind(), inPauses: r.inPauses}
	if r.samples < minSamples {
		return c
	}
	c.Line, c.WorkerCount = r.line, r.workerCount.winner(minSamples)
	if line := r.workers.winner(minSamples); line != (Line{}) {
		c.Workers = &line
	}
	if line := r.after.winner(r.seconds / 2); line != (Line{}) && line != r.line {
		c.After = &line
	}
	return c
}

// records are those of a run, in the order in which they came.
type records struct {
	all   []record
	index map[key]int
}

func (rs *records) clone() records {
	c := records{all: make([]record, len(rs.all)), index: maps.Clone(rs.index)}
	for i, r := range rs.all {
		c.all[i] = r.clone()
	}
	return c
}

// find returns the index of a key's record, which it adds if need be.
func (rs *records) find(k key) int {
	if i, ok := rs.index[k]; ok {
		return i
	}
	if len(rs.all) >= maxCauses {
		k = key{phase: k.phase}
	}
	if _, ok := rs.index[k]; !ok && len(rs.all) >= 2*maxCauses { // of phases, in a damaged file
		k = key{phase: frame.PhaseOther}
	}
	i, ok := rs.index[k]
	if !ok {
		i, rs.all = len(rs.all), append(rs.all, record{key: k})
		rs.index[k] = i
	}
	return i
}

// causes returns the cause that each record counts for. The ambiguous ones share one.
func (rs *records) causes(ambiguousSeconds float64) []*Cause {
	causes := make([]*Cause, len(rs.all))
	group := &Cause{Ambiguous: true, seen: ambiguousSeconds}
	for i := range rs.all {
		r := &rs.all[i]
		if r.ambiguousSamples >= minSamples {
			group.Candidates = append(group.Candidates, Candidate{r.phase, r.line, 100 * r.ambiguousTime / ambiguousSeconds})
		}
		if !r.isAmbiguous() {
			causes[i] = new(r.cause())
			continue
		}
		group.Seconds, group.Samples, causes[i] = group.Seconds+r.seconds, group.Samples+r.samples, group
	}
	group.settle()
	if i, known := rs.index[key{group.Phase, group.Line}]; known && rs.all[i].kind() == SlowWorkers {
		first := rs.all[i].cause()
		group.Kind, group.Workers, group.WorkerCount = SlowWorkers, first.Workers, first.WorkerCount
	}
	return causes
}
