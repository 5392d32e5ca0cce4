package analysis

import (
	"cmp"
	"encoding/json"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/gpuboard/gpuboard/internal/analysis/budget"
	"github.com/gpuboard/gpuboard/internal/analysis/cause"
	"github.com/gpuboard/gpuboard/internal/gpu"
)

// A Job describes all that one training left in a logdir: its nodes side by side, and
// its starts one after another.
type Job struct {
	Name    string    `json:"name"`
	Runs    []string  `json:"runs"`
	GPUs    int       `json:"gpus"` // of its largest start
	Starts  Starts    `json:"starts"`
	Start   time.Time `json:"start"`
	Undated bool      `json:"undated,omitempty"` // as its runs are
	Seconds Number    `json:"seconds"`           // of its starts, without the time between them
	Totals
	LostSeconds Number    `json:"lost_gpu_seconds"`
	Outcome     Outcome   `json:"outcome"` // of its last start
	Steps       *Steps    `json:"steps,omitempty"`
	Restarts    *Restarts `json:"restarts,omitempty"`

	Profile    cause.Profile `json:"profile,omitzero"`
	Efficiency *Efficiency   `json:"efficiency,omitempty"`

	Findings []Finding `json:"-"` // those of the report that are about this job
}

// Starts are in order. In JSON they are a count.
type Starts []Start

// MarshalJSON gives their number.
func (s Starts) MarshalJSON() ([]byte, error) { return json.Marshal(len(s)) }

// A Start is one time that a job was started.
type Start struct {
	Runs    []Summary // of its nodes, of which one has several if its recorder was started again
	Began   time.Time
	Seconds float64
	GPUs    int
	Outcome Outcome
	Steps   *Steps // nil without any
}

// Summaries returns the runs of all its starts.
func (j Job) Summaries() (runs []Summary) {
	for _, s := range j.Starts {
		runs = append(runs, s.Runs...)
	}
	return runs
}

// Report returns the report on this job alone.
func (j Job) Report() Report {
	return Report{Totals: j.Totals, Jobs: []Job{j}, Runs: j.Summaries(), Findings: j.Findings}
}

func (j *job) summarize(name string, findings []Finding, runs map[*runReport]Summary) Job {
	s := Job{Name: name, Start: j.starts[0].runs[0].time(0), Outcome: j.lastStart().outcome(), Findings: findings}
	s.Undated = j.starts[0].runs[0].start.Undated
	s.Restarts, _ = j.restarts()
	s.Efficiency = efficiencyOf(j.runs()...)
	var totals []Totals
	for _, each := range j.starts {
		start := Start{Began: each.began, Seconds: each.ended.Sub(each.began).Seconds(), Outcome: each.outcome(), Steps: each.steps()}
		for _, r := range each.runs {
			s.Runs, start.Runs = append(s.Runs, r.Name), append(start.Runs, runs[r])
			s.Profile = cause.SumProfiles(s.Profile, runs[r].Profile)
		}
		total := Sum(start.Runs)
		for _, n := range each.nodes {
			gpus := n.countGPUs()
			start.GPUs += gpus
			total.Budget[budget.Unknown] += float64(gpus) * n.unrecordedSeconds()
		}
		if total.Budget.Total() > 0 {
			totals = append(totals, total)
		}
		s.Starts, s.Steps = append(s.Starts, start), s.Steps.followedBy(start.Steps)
		s.GPUs, s.Seconds = max(s.GPUs, start.GPUs), s.Seconds+Number(start.Seconds)
	}
	s.Totals = add(totals, cause.Sum)
	s.LostSeconds = Number(s.Budget.Lost())
	return s
}

// countGPUs counts a GPU once, also where a second recorder has taken over from the first.
func (n *node) countGPUs() int {
	seen := map[gpu.ID]bool{}
	isKnown := slices.ContainsFunc(n.runs, func(r *runReport) bool { return r.jobKnown })
	for _, r := range n.runs {
		for _, g := range r.budgeted {
			if r.jobKnown || !isKnown {
				seen[g.ID] = true
			}
		}
	}
	return len(seen)
}

// unrecordedSeconds returns the time between the node's runs.
func (n *node) unrecordedSeconds() (seconds float64) {
	for i, r := range n.runs[1:] {
		seconds += max(r.began.Sub(n.runs[i].ended()).Seconds(), 0)
	}
	return seconds
}

// nameJobs names each job after its logdir, or after its first run where that is not enough.
func nameJobs(jobs []*job, root string) []string {
	names, count := make([]string, len(jobs)), map[string]int{}
	for i, j := range jobs {
		dir := strings.TrimSuffix("/"+path.Dir(j.starts[0].runs[0].Name), "/gpu")
		names[i] = cmp.Or(strings.TrimPrefix(strings.TrimSuffix(dir, "/."), "/"), root)
		count[names[i]]++
	}
	for i, j := range jobs {
		if names[i] == "" || count[names[i]] > 1 {
			names[i] = j.starts[0].runs[0].Name
		}
	}
	return names
}
