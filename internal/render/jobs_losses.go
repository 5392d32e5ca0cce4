package render

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/gpuboard/gpuboard/internal/analysis"
	"github.com/gpuboard/gpuboard/internal/analysis/budget"
	"github.com/gpuboard/gpuboard/internal/analysis/cause"
)

const (
	// maxLossRows is how many causes are listed across jobs.
	maxLossRows = 6
	// A job without findings has a main cause if it lost this share of its time.
	notableLoss = 0.1
)

// A kindLoss is what the findings of one kind have cost.
type kindLoss struct {
	kind    string
	seconds float64
	line    *cause.Cause // of the costliest that has one
}

// lossesOf returns the costliest first.
func lossesOf(j *analysis.Job) (losses []kindLoss) {
	for _, f := range j.Findings {
		if f.LostSeconds.IsZero() || f.LostSeconds == 0 {
			continue
		}
		i := slices.IndexFunc(losses, func(l kindLoss) bool { return l.kind == f.Kind })
		if i < 0 {
			i, losses = len(losses), append(losses, kindLoss{kind: f.Kind})
		}
		losses[i].seconds, losses[i].line = losses[i].seconds+float64(f.LostSeconds), cmp.Or(losses[i].line, f.Cause)
	}
	slices.SortStableFunc(losses, func(a, b kindLoss) int { return cmp.Compare(b.seconds, a.seconds) })
	return losses
}

// mainCause names the kind of finding that cost a job most. Without one it names a finding
// that has no cost, or else the largest part of the budget that was lost.
func mainCause(j *analysis.Job) string {
	if losses := lossesOf(j); len(losses) > 0 {
		if c := losses[0].line; c != nil && c.File != "" {
			return fmt.Sprintf("%s at %s:%d", losses[0].kind, c.File, c.Line.Line)
		}
		return losses[0].kind
	}
	// The outcome has a column of its own, and a risk has lost no time.
	noCauses := []string{analysis.JobFailed, analysis.MemoryNearFull, analysis.MemoryGrowth}
	if i := slices.IndexFunc(j.Findings, func(f analysis.Finding) bool { return !slices.Contains(noCauses, f.Kind) }); i >= 0 {
		return j.Findings[i].Kind
	}
	switch {
	case !HasBudget(*j):
		return "no load readings"
	case !hasRun(j, func(s analysis.Summary) bool { return !s.TooShort }):
		return "too short to judge"
	case j.Budget.Lost() < notableLoss*j.Budget.Known():
		return "-"
	}
	lost := j.Budget
	lost[budget.Working], lost[budget.Unknown] = 0, 0
	return budget.Part(slices.Index(lost[:], slices.Max(lost[:]))).String()
}

// LossTable gives the kinds of finding that cost most across a report's jobs, under a
// header. It returns nil if no finding has a cost.
func LossTable(r analysis.Report) [][]string {
	type total struct {
		kind, worstJob string
		seconds, worst float64
		jobs           int
	}
	var totals []total
	for i := range r.Jobs {
		for _, l := range lossesOf(&r.Jobs[i]) {
			at := slices.IndexFunc(totals, func(t total) bool { return t.kind == l.kind })
			if at < 0 {
				at, totals = len(totals), append(totals, total{kind: l.kind})
			}
			t := &totals[at]
			t.seconds, t.jobs = t.seconds+l.seconds, t.jobs+1
			if l.seconds > t.worst {
				t.worst, t.worstJob = l.seconds, r.Jobs[i].Name
			}
		}
	}
	if totals == nil {
		return nil
	}
	slices.SortStableFunc(totals, func(a, b total) int { return cmp.Compare(b.seconds, a.seconds) })
	all := r.Budget.Lost() + wastedWork(r)
	share := func(seconds float64) string { return wholePercent(100 * seconds / all) }
	rows, rest := [][]string{{"cause", "lost GPU-h", "share", "jobs", "most in"}}, all
	for _, t := range totals[:min(len(totals), maxLossRows)] {
		rows, rest = append(rows, []string{t.kind, bareHours(t.seconds), share(t.seconds), strconv.Itoa(t.jobs), t.worstJob}), rest-t.seconds
	}
	if 100*rest/all >= minPercent {
		rows = append(rows, []string{"all else", bareHours(rest), share(rest), "", ""})
	}
	return rows
}

// wastedWork returns the GPU-seconds that findings have cost, and that the budget counts as working.
func wastedWork(r analysis.Report) (seconds float64) {
	for _, f := range r.Findings {
		seconds += f.WorkSeconds
	}
	return seconds
}
