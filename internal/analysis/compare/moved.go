package compare

import (
	"cmp"
	"math"
	"slices"

	"github.com/gpuboard/gpuboard/internal/analysis"
	"github.com/gpuboard/gpuboard/internal/analysis/cause"
	"github.com/gpuboard/gpuboard/internal/frame"
)

const (
	// A share of GPU time has moved if it differs by so many percentage points.
	leastMove = 2
	maxMoved  = 5
)

// A Loss is the GPU time that each job lost in one phase and function. Its line
// is that of the first job that has it, since an edit shifts the lines below it.
type Loss struct {
	Phase string `json:"phase"`
	cause.Line
	Percents []*analysis.Number `json:"percents"` // of each job's GPU time; nil where its stacks were not read
}

// lostPercent returns the percentage of GPU time that some causes lost. It is NaN for
// a job that lost time and whose stacks were not read.
func (j *Job) lostPercent(is func(cause.Cause) bool) float64 {
	if len(j.causes) == 0 && 100*j.Budget.Lost() >= leastMove*j.Budget.Total() {
		return math.NaN()
	}
	seconds := 0.0
	for _, c := range j.causes {
		if is(c) {
			seconds += c.Seconds
		}
	}
	return 100 * seconds / j.Budget.Total()
}

func moved(jobs []Job) []Loss {
	type move struct {
		Loss
		most float64
	}
	var moves []move
	seen := map[[3]string]bool{}
	place := func(c cause.Cause) [3]string { return [3]string{c.Phase, c.File, c.Function} }
	for _, job := range jobs {
		for _, c := range job.causes {
			if seen[place(c)] || c.Phase == frame.PhaseImport {
				continue
			}
			seen[place(c)] = true
			is := func(other cause.Cause) bool { return place(other) == place(c) }
			m, before := move{Loss: Loss{c.Phase, c.Line, make([]*analysis.Number, len(jobs))}}, jobs[0].lostPercent(is)
			for i := range jobs {
				if percent := jobs[i].lostPercent(is); !math.IsNaN(percent) {
					m.Percents[i], m.most = new(analysis.Number(percent)), max(m.most, math.Abs(percent-before))
				}
			}
			if m.most >= leastMove {
				moves = append(moves, m)
			}
		}
	}
	slices.SortStableFunc(moves, func(a, b move) int { return cmp.Compare(b.most, a.most) })
	losses := []Loss{}
	for _, m := range moves[:min(len(moves), maxMoved)] {
		losses = append(losses, m.Loss)
	}
	return losses
}
