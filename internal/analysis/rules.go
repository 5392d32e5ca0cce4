package analysis

import "github.com/gpuboard/gpuboard/internal/analysis/budget"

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
	// allOf is set where the seconds are all that the part has in a span, so that what
	// other findings have been charged there must come off.
	allOf Span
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
		left: map[*gpuReport]*budget.Budget{}, charged: map[*budget.Pause]bool{}, charges: map[*gpuReport][]charge{},
	}
	for _, rule := range rules {
		for _, f := range rule.find(j) {
			f.Kind = rule.kind
			r.resolve(rule, &f)
		}
	}
	return merge(r.findings)
}
