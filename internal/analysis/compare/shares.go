package compare

import (
	"cmp"
	"math"
	"slices"

	"github.com/gpuboard/gpuboard/internal/analysis"
	"github.com/gpuboard/gpuboard/internal/analysis/budget"
	"github.com/gpuboard/gpuboard/internal/analysis/cause"
)

const (
	maxChanges = 8
	// A share that comes from stacks has changed if it differs by so many standard errors.
	leastErrors = 3
	// A share is the reason for a change if it makes up so much of it.
	reasonShare = 1.0 / 3
)

// A Share is a share of the time that is compared: a part of the budget, which says what
// the GPUs did, or else a line of the profile, which says what the host did meanwhile.
type Share struct {
	Part  string `json:"part,omitempty"`
	Phase string `json:"phase,omitempty"`
	// Line is that of the first job that has it, since an edit shifts the lines below it.
	cause.Line
	WaitsForGPU bool `json:"waits_for_gpu,omitempty"`

	// Each has an entry for each job, which is nil where it is unknown.
	Percents []*analysis.Number `json:"percents"`
	Seconds  []*analysis.Number `json:"seconds"`
}

// HasTimes reports whether the baseline's time can be set against another job's.
// If not, the Changes have only percentages, and their parts are those of the whole runs.
func (c Comparison) HasTimes() bool { return hasTimes(c.Jobs) }

func hasTimes(jobs []Job) bool {
	return slices.ContainsFunc(jobs[1:], func(j Job) bool { return !j.Percent.IsZero() })
}

func known(value float64) *analysis.Number {
	if math.IsNaN(value) {
		return nil
	}
	return new(analysis.Number(value))
}

// changes returns the shares that differ from the baseline's, the largest difference first.
func changes(jobs []Job) []Share {
	var all []Share
	for p := range budget.NumParts {
		s := Share{Part: p.String()}
		for _, j := range jobs {
			b := j.Budget
			if hasTimes(jobs) {
				b = j.inTime
			}
			s.Percents = append(s.Percents, known(b.Percent(p)))
		}
		all = append(all, s)
	}
	all = append(all, lineShares(jobs)...)
	for k := range all {
		for i, j := range jobs {
			var seconds *analysis.Number
			if percent := all[k].Percents[i]; percent != nil && !j.Percent.IsZero() {
				seconds = known(j.Time * float64(*percent) / 100)
			}
			all[k].Seconds = append(all[k].Seconds, seconds)
		}
	}
	all = slices.DeleteFunc(all, func(s Share) bool { return s.largestChange(jobs) == 0 })
	slices.SortStableFunc(all, func(a, b Share) int { return cmp.Compare(b.largestChange(jobs), a.largestChange(jobs)) })
	return all[:min(len(all), maxChanges)]
}

// largestChange returns the largest difference from the baseline that is no chance, as a
// share of the baseline's time, or 0.
func (s Share) largestChange(jobs []Job) (largest float64) {
	for i, j := range jobs {
		scale := 1.0 // the job's time, in that of the baseline
		if hasTimes(jobs) {
			scale = 1 / j.Speed()
		}
		if s.Percents[0] == nil || s.Percents[i] == nil || math.IsNaN(scale) {
			continue
		}
		before, after := float64(*s.Percents[0])/100, float64(*s.Percents[i])/100
		least := leastMove / 100.0 * max(scale, 1)
		if s.Part == "" {
			least = max(least, leastErrors*math.Hypot(jobs[0].profile.standardError(before), scale*j.profile.standardError(after)))
		}
		if difference := math.Abs(scale*after - before); difference >= least {
			largest = max(largest, difference)
		}
	}
	return largest
}

// Reasons returns the part of the budget and the line that explain most of the change of
// the job with that index. Either may be missing. Where the host only waits, it explains nothing.
func (c Comparison) Reasons(job int) (reasons []Share) {
	j := c.Jobs[job]
	if j.Verdict != Faster && j.Verdict != Slower {
		return nil
	}
	explained := func(s Share) float64 {
		if s.Seconds[0] == nil || s.Seconds[job] == nil || s.WaitsForGPU {
			return 0
		}
		return float64(*s.Seconds[job]-*s.Seconds[0]) / (j.Time - c.Jobs[0].Time)
	}
	for _, isPart := range []bool{true, false} {
		alike := slices.DeleteFunc(slices.Clone(c.Changes), func(s Share) bool { return (s.Part != "") != isPart || explained(s) < reasonShare })
		if len(alike) > 0 {
			reasons = append(reasons, slices.MaxFunc(alike, func(a, b Share) int { return cmp.Compare(explained(a), explained(b)) }))
		}
	}
	return reasons
}
