package analysis

import (
	"cmp"
	"math"
	"slices"

	"github.com/gpuboard/gpuboard/internal/analysis/budget"
	"github.com/gpuboard/gpuboard/internal/stats"
)

// A resolver drops the findings that are symptoms of others, and charges each lost second once.
type resolver struct {
	findings []*Finding
	byKind   map[kindIn][]*Finding
	byGPU    map[*gpuReport][]*Finding // those that name it, or whose rule says that it waits for them
	left     map[*gpuReport]*budget.Budget
	charged  map[*budget.Pause]bool
	charges  map[*gpuReport][]charge
}

// A charge is seconds of a part that a finding has been given, out of a span of the GPU's run.
type charge struct {
	part    budget.Part
	seconds float64
	during  Span
}

type kindIn struct {
	kind  string
	start *start
}

func (r *resolver) resolve(rule rule, f *Finding) {
	for _, kind := range rule.follows {
		causes := r.byKind[kindIn{kind, f.run.partOf}]
		if i := slices.IndexFunc(causes, f.coincidesWith); i >= 0 {
			r.charge(causes[i], f.claims)
			return
		}
	}
	if part := f.largestPartAmong(r.byKind[kindIn{rule.consistsOf, f.run.partOf}]); part != nil {
		r.charge(part, f.claims)
		return
	}
	var cause *Finding
	isExplained := func(g *gpuReport) bool {
		i := slices.IndexFunc(r.byGPU[g], func(other *Finding) bool {
			return slices.Contains(rule.symptomOf, other.Kind) && f.coincidesWith(other)
		})
		if i >= 0 {
			cause = r.byGPU[g][i]
		}
		return i >= 0
	}
	f.gpus = slices.DeleteFunc(slices.Clone(f.gpus), isExplained)
	if cause != nil && len(f.gpus) == 0 { // its cause now also accounts for those that waited for it
		r.note(f, f.heldUp)
		r.charge(cause, slices.DeleteFunc(f.claims, func(c claim) bool { return !slices.Contains(f.heldUp, c.gpu) }))
		return
	}
	key := kindIn{f.Kind, f.run.partOf}
	r.findings, r.byKind[key] = append(r.findings, f), append(r.byKind[key], f)
	r.note(f, slices.Concat(f.gpus, f.heldUp))
	r.charge(f, slices.DeleteFunc(f.claims, func(c claim) bool { return !slices.Contains(f.gpus, c.gpu) && !slices.Contains(f.heldUp, c.gpu) }))
}

func (r *resolver) note(f *Finding, gpus []*gpuReport) {
	for _, g := range gpus {
		r.byGPU[g] = append(r.byGPU[g], f)
	}
}

// coincidesWith reports whether another finding lies within f, or shortly before it.
func (f *Finding) coincidesWith(other *Finding) bool {
	during := other.During.Shift(other.run.lag(f.run))
	return during.From <= f.During.To && during.To >= f.During.From-recently
}

// largestPartAmong returns the finding that overlaps f most, or nil if all of them fill under half of it.
func (f *Finding) largestPartAmong(others []*Finding) *Finding {
	overlap := func(other *Finding) float64 {
		return max(other.During.Shift(other.run.lag(f.run)).Overlap(f.During).Seconds(), 0)
	}
	filled := 0.0
	for _, other := range others {
		filled += overlap(other)
	}
	if filled <= f.During.Seconds()/2 {
		return nil
	}
	return slices.MaxFunc(others, func(a, b *Finding) int { return cmp.Compare(overlap(a), overlap(b)) })
}

// charge adds to a finding's cost what is left of the time that is claimed.
func (r *resolver) charge(f *Finding, claims []claim) {
	for _, c := range claims {
		c.seconds -= r.chargedIn(c.gpu, c.part, c.allOf)
		seconds := r.take(c)
		if c.pause == nil {
			during := cmp.Or(c.allOf, f.During.Shift(f.run.lag(c.gpu.run)))
			r.charges[c.gpu] = append(r.charges[c.gpu], charge{c.part, seconds, during})
		}
		f.LostSeconds = Number(stats.Max(float64(f.LostSeconds), 0) + seconds)
		if c.pause == nil && c.part == budget.Working {
			f.WorkSeconds += seconds
		}
	}
}

// chargedIn takes each charge to be spread evenly over its span.
func (r *resolver) chargedIn(g *gpuReport, part budget.Part, s Span) (seconds float64) {
	for _, c := range r.charges[g] {
		if c.part == part && c.during.Overlaps(s) {
			seconds += c.seconds * c.during.Overlap(s).Seconds() / c.during.Seconds()
		}
	}
	return seconds
}

func (r *resolver) take(c claim) float64 {
	if r.left[c.gpu] == nil {
		r.left[c.gpu] = new(c.gpu.Budget)
	}
	left := r.left[c.gpu]
	take := func(part budget.Part, seconds float64) float64 {
		if math.IsNaN(seconds) {
			return 0
		}
		seconds = max(min(seconds, left[part]), 0)
		left[part] -= seconds
		return seconds
	}
	p := c.pause
	if p == nil {
		return take(c.part, c.seconds)
	}
	if r.charged[p] {
		return 0
	}
	r.charged[p] = true
	tail := 0.0
	if p.IsTail {
		tail = take(budget.Tail, p.Idle)
	}
	return tail + take(budget.Paused, p.Idle-tail) + take(budget.Waiting, p.Waiting)
}
