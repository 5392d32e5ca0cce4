package analysis

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/gpuboard/gpuboard/internal/analysis/budget"
	"github.com/gpuboard/gpuboard/internal/analysis/cause"
	"github.com/gpuboard/gpuboard/internal/gpu"
	"github.com/gpuboard/gpuboard/internal/stats"
)

// The kinds of finding.
const (
	Fault          = "gpu_fault"
	Hung           = "hung"
	JobFailed      = "job_failed"
	LossNaN        = "loss_nan"
	Restarted      = "restarts"
	NodeLost       = "node_lost"
	Unused         = "unused_gpu"
	SlowStart      = "slow_start"
	Stall          = "stall"
	Pauses         = "pauses"
	Throttled      = "throttled"
	Imbalance      = "imbalance"
	Starved        = "starved"
	Slowdown       = "slowdown"
	LowSMActivity  = "low_sm_activity"
	LowEfficiency  = "low_efficiency"
	TensorsUnused  = "tensor_cores_unused"
	MemoryGrowth   = "memory_growth"
	MemoryNearFull = "memory_near_full"
)

// Kinds lists those that the rules give.
var Kinds = func() (kinds []string) {
	for _, r := range rules {
		if !slices.Contains(kinds, r.kind) {
			kinds = append(kinds, r.kind)
		}
	}
	return kinds
}()

// A Finding is one cause of lost GPU time, or one risk.
type Finding struct {
	Kind      string    `json:"kind"`
	Run       string    `json:"run"`
	OtherRuns []string  `json:"other_runs,omitempty"` // peers on which the same happened at the same time
	GPUs      []int     `json:"gpus"`
	Start     time.Time `json:"start"`
	// LostSeconds is its cost, drawn from the budget. No second is charged to two findings.
	LostSeconds Number `json:"lost_gpu_seconds,omitzero"`
	// Cause is the line that lost most of that, where stacks tell. Its own figures are for the whole run.
	Cause *cause.Cause `json:"cause,omitempty"`

	Subject  []gpu.ID `json:"-"` // the GPUs, or their MIG instances
	During   Span     `json:"-"` // of Run
	Evidence any      `json:"-"` // one of the types in evidence.go, or an Outcome
	Undated  bool     `json:"-"` // as its run is
	// WorkSeconds is the part of its cost that the budget counts as working.
	WorkSeconds float64 `json:"-"`
	// IsUrgent says that it should wake someone, as the run stands.
	IsUrgent bool `json:"-"`

	// These are for the time in which a job is judged.
	run          *runReport
	gpus, heldUp []*gpuReport // those that it names, and those that waited for them
	claims       []claim
}

// Episodes names what the finding tells of, so that each is alerted once. Each further fault
// of a GPU is an episode, while a lasting trouble is one however many GPUs it spreads to.
func (f Finding) Episodes() (names []string) {
	faults, ok := f.Evidence.(Faults)
	if !ok {
		return []string{f.Kind}
	}
	for _, index := range f.GPUs {
		names = append(names, fmt.Sprint(f.Kind, " ", index, " ", len(faults)))
	}
	return names
}

// finding returns one that has yet to be resolved, and so has no kind or cost.
func (n *runReport) finding(gpus []*gpuReport, during Span, evidence any, claims []claim) Finding {
	return Finding{
		Run: n.Name, Start: n.time(during.From), LostSeconds: Number(math.NaN()), During: during, Evidence: evidence, Undated: n.start.Undated,
		run: n, gpus: gpus, claims: claims,
	}
}

// withCause adds the line that lost most of the finding's time.
func (f Finding) withCause(scope cause.Scope) Finding {
	f.Cause = f.run.causes.Leading(f.During, scope)
	return f
}

func (f Finding) urgentIf(isUrgent bool) Finding {
	f.IsUrgent = isUrgent
	return f
}

// What ended within so many seconds of now still goes on, and may explain what begins now.
const recently = budget.LongSeconds

// goesOn reports whether a span reaches the end of the run.
func (n *runReport) goesOn(s Span) bool {
	return s.To >= n.seconds-max(recently, 3*n.start.Interval.Seconds())
}

// byCost puts first what has stopped a job, then lost time, and last the risks, which have cost nothing yet.
func byCost(a, b Finding) int {
	urgency := func(f Finding) int { return slices.Index([]string{LossNaN, JobFailed, Hung, NodeLost, Fault}, f.Kind) }
	cost := func(f Finding) float64 { return stats.Max(float64(f.LostSeconds), -1) }
	return cmp.Or(urgency(b)-urgency(a), cmp.Compare(cost(b), cost(a)))
}
