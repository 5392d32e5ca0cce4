package analysis

import (
	"cmp"
	"math"
	"slices"

	"github.com/gpuboard/gpuboard/internal/analysis/budget"
	"github.com/gpuboard/gpuboard/internal/stats"
)

// A rule finds one kind of trouble in a job. It changes nothing, and knows of no other rule.
type rule struct {
	kind string
	find func(*job) []Finding
	// A finding is a symptom of one that an earlier rule gives for the same time, if that is of
	// a kind in symptomOf and on the same GPUs, or of a kind in follows and anywhere in the job.
	symptomOf, follows []string
	// It is also one of the findings of this kind, if those fill half of its time.
	consistsOf string
}

// These stop all of a job's GPUs, wherever they happen.
var stoppers = []string{Fault, NodeLost, Hung}

// rules are in the order in which they explain each other, and are charged.
var rules = []rule{
	{kind: JobFailed, find: jobFailed},
	{kind: Hung, find: inEachRun(hung)},
	{kind: Fault, find: inEachRun(faults)},
	{kind: NodeLost, find: inEachStart(nodesLost), symptomOf: []string{JobFailed}},
	{kind: Starved, find: inEachRun(nearlyIdle)},
	{kind: Unused, find: inEachRun(unused), symptomOf: []string{Fault, Starved}},
	{kind: SlowStart, find: inEachRun(slowStart)},
	{kind: Stall, find: inEachRun(stalls), symptomOf: []string{Starved}, follows: stoppers},
	{kind: Stall, find: inEachRun(idleToEnd), symptomOf: []string{Starved, Stall}, follows: stoppers},
	{kind: Throttled, find: inEachRun(throttled)},
	{kind: Starved, find: inEachRun(slump), symptomOf: []string{Starved}, follows: []string{Fault, NodeLost, Hung, Throttled}, consistsOf: Stall},
	{kind: Pauses, find: inEachRun(pauses), symptomOf: []string{Starved}},
	{kind: Slowdown, find: inEachRun(slowdown), follows: []string{Starved, Throttled}},
	{kind: Imbalance, find: inEachStart(nodesApart), symptomOf: []string{Starved, Throttled, Imbalance}},
	{kind: Imbalance, find: inEachRun(lateRanks), symptomOf: []string{Pauses, Stall, Imbalance}},
	{kind: Imbalance, find: inEachRun(gpusApart), symptomOf: []string{Starved, Throttled, Imbalance}},
	{kind: Imbalance, find: inEachRun(straggler), symptomOf: []string{Throttled, Imbalance}},
	{kind: Starved, find: inEachRun(starved), symptomOf: []string{Starved, Imbalance}},
	{kind: LowSMActivity, find: inEachRun(lowSMActivity), symptomOf: []string{Starved, Imbalance}},
	{kind: LowEfficiency, find: inEachRun(lowEfficiency), symptomOf: []string{Starved, Imbalance, LowSMActivity, Throttled}},
	{kind: LossNaN, find: inEachStart(lossNaN)},
	{kind: Restarted, find: redoneWork},
	{kind: TensorsUnused, find: inEachRun(tensorCoresUnused)},
	{kind: MemoryGrowth, find: inEachRun(memoryGrowth)},
	{kind: MemoryNearFull, find: inEachRun(memoryNearFull), symptomOf: []string{MemoryGrowth}},
}

func inEachStart(find func(*start) []Finding) func(*job) []Finding {
	return func(j *job) (found []Finding) {
		for _, s := range j.starts {
			found = append(found, find(s)...)
		}
		return found
	}
}

func inEachRun(find func(*runReport) []Finding) func(*job) []Finding {
	return func(j *job) (found []Finding) {
		for _, r := range j.runs() {
			found = append(found, find(r)...)
		}
		return found
	}
}

// A claim is lost time that a finding asks to be charged: seconds of a part, or a whole pause.
type claim struct {
	gpu     *gpuReport
	part    budget.Part
	seconds float64
	pause   *budget.Pause
}

// claimAll claims all of some parts.
func claimAll(gpus []*gpuReport, parts ...budget.Part) (claims []claim) {
	for _, g := range gpus {
		for _, part := range parts {
			claims = append(claims, claim{gpu: g, part: part, seconds: g.Budget[part]})
		}
	}
	return claims
}

// claimEach claims so many seconds of a part of each GPU.
func claimEach(gpus []*gpuReport, part budget.Part, seconds func(*gpuReport) float64) (claims []claim) {
	for _, g := range gpus {
		claims = append(claims, claim{gpu: g, part: part, seconds: seconds(g)})
	}
	return claims
}

// claimPauses claims the listed pauses that pass a test.
func claimPauses(gpus []*gpuReport, test func(*budget.Pause) bool) (claims []claim) {
	for _, g := range gpus {
		for _, p := range g.pauses {
			if test(p) {
				claims = append(claims, claim{gpu: g, pause: p})
			}
		}
	}
	return claims
}

// judge applies the rules to a job, and returns the findings by their cost.
func (j *job) judge() []Finding {
	r := resolver{
		byKind: map[kindIn][]*Finding{}, byGPU: map[*gpuReport][]*Finding{},
		left: map[*gpuReport]*budget.Budget{}, charged: map[*budget.Pause]bool{},
	}
	for _, rule := range rules {
		for _, f := range rule.find(j) {
			f.Kind = rule.kind
			r.resolve(rule, &f)
		}
	}
	return merge(r.findings)
}

// A resolver drops the findings that are symptoms of others, and charges each lost second once.
type resolver struct {
	findings []*Finding
	byKind   map[kindIn][]*Finding
	byGPU    map[*gpuReport][]*Finding // those that name it, or whose rule says that it waits for them
	left     map[*gpuReport]*budget.Budget
	charged  map[*budget.Pause]bool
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
		seconds := r.take(c)
		f.LostSeconds = Number(stats.Max(float64(f.LostSeconds), 0) + seconds)
		if c.pause == nil && c.part == budget.Working {
			f.WorkSeconds += seconds
		}
	}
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
