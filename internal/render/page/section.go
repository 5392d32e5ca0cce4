package page

import (
	"fmt"
	"slices"

	"github.com/gpuboard/gpuboard/internal/analysis"
	"github.com/gpuboard/gpuboard/internal/analysis/budget"
	"github.com/gpuboard/gpuboard/internal/render"
)

const maxFindings = 50

// A section is the report on one job.
type section struct {
	Name                  string // among several
	Outcome, Score, Scope string
	HasFailed             bool
	Notes                 []string
	Parts                 []part
	Findings              []render.Entry
	Verdict               string
	Chart                 *chart // nil where there is nothing to draw
	Legend                []budget.Part
	Causes, Profile, GPUs [][]string
	Flame                 *flame
	Details               []string
}

type part struct {
	Name, Meaning string
	Percent       float64
}

// newSection takes a job that is one among so many.
func newSection(j analysis.Job, in Input, among int) section {
	s := section{
		Outcome: render.Outcome(j), Score: render.Score(j), Scope: render.Scope(j), Notes: notes(j, in),
		HasFailed: slices.Contains([]string{analysis.Failed, analysis.Killed, analysis.CutOff}, j.Outcome.State),
		Parts:     parts(j.Budget, j.Summaries()), Findings: render.Entries(j, maxFindings), Verdict: render.Verdict(j),
		Chart: newChart(j, in.Loss, among), Causes: render.CauseTable(j.Totals, true), GPUs: render.GPUTable(j, false), Details: render.Details(j),
		Profile: render.ProfileTable(j, false), Flame: newFlame(j),
	}
	if len(j.Findings) > maxFindings {
		s.Verdict = fmt.Sprintf("These are the first %d of %d findings. %s", maxFindings, len(j.Findings), s.Verdict)
	}
	for each, seconds := range j.Budget {
		if seconds > 0 && render.HasBudget(j) {
			s.Legend = append(s.Legend, budget.Part(each))
		}
	}
	return s
}

func notes(j analysis.Job, in Input) (texts []string) {
	if j.Outcome.State == analysis.Running {
		texts = append(texts, fmt.Sprintf("This page was made at %s, and does not follow the job.", in.Read.Format("2006-01-02 15:04:05 MST")))
	}
	if why := render.WhyNoBudget(j); why != "" {
		texts = append(texts, why)
	}
	return append(texts, render.Caveats(j)...)
}

// parts returns none where nothing is known of a budget.
func parts(b budget.Budget, runs []analysis.Summary) (all []part) {
	if b.Known() == 0 {
		return nil
	}
	for _, each := range render.Parts(b) {
		all = append(all, part{each.String(), render.Meaning(each, runs), b.Percent(each)})
	}
	return all
}
