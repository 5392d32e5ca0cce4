// Package page writes a report or a comparison as one HTML file, which needs no
// network and no server. Its words are those of package render, and its timeline is
// that of package picture. The charts are drawn by uPlot 1.6.32, which lies unchanged
// in uplot/ with its licence.
package page

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/gpuboard/gpuboard/internal/analysis"
	"github.com/gpuboard/gpuboard/internal/analysis/budget"
	"github.com/gpuboard/gpuboard/internal/analysis/compare"
	"github.com/gpuboard/gpuboard/internal/plain"
	"github.com/gpuboard/gpuboard/internal/render"
)

// maxWarnings keeps a logdir full of damaged files from burying the answer.
const maxWarnings = 5

// An Input is what was recorded under one logdir.
type Input struct {
	Name   string
	Report analysis.Report
	Read   time.Time                   // when, which is shown for a job that still runs
	Loss   func(analysis.Start) Series // from the trainer's own files; may be nil
}

// A view is what the template shows.
type view struct {
	Title                 string
	Conclusions, Warnings []string
	Comparison            [][]string
	Overview              *overview // of several jobs, which are then shown one at a time
	Jobs                  []section
	Shared                shared
}

// shared is what the charts of all jobs have in common.
type shared struct {
	Parts []string          `json:"parts"` // the names of the budget's
	Tops  map[string]number `json:"tops"`  // the highest value in each unit, so that equal heights mean equal values
}

// An overview leads to each of several jobs.
type overview struct {
	Headline string
	Parts    []part
	Jobs     render.Table
	Losses   [][]string
	Notes    []string
}

// Report writes the report on one job, or a table of several that leads to each one's.
func Report(w io.Writer, in Input) error {
	r := in.Report
	v := view{Title: in.Name, Warnings: r.Warnings}
	for _, j := range r.Jobs {
		v.Jobs = append(v.Jobs, newSection(j, in, len(r.Jobs)))
	}
	if len(r.Jobs) > 1 {
		v.Overview = &overview{render.JobsHeadline(r), parts(r.Budget, nil), render.JobTable(r), render.LossTable(r), render.JobsCaveats(r)}
		for i := range v.Jobs {
			v.Jobs[i].Name = r.Jobs[i].Name
		}
	}
	return v.write(w)
}

// Comparison writes a comparison, and then its jobs side by side, on the same scales.
func Comparison(w io.Writer, c compare.Comparison, inputs []Input) error {
	v := view{Conclusions: render.Conclusions(c), Warnings: render.ComparisonWarnings(c), Comparison: render.ComparisonTable(c)}
	var names []string
	for _, in := range inputs {
		names, v.Warnings = append(names, in.Name), append(v.Warnings, in.Report.Warnings...)
		for _, j := range in.Report.Jobs {
			s := newSection(j, in, len(inputs))
			s.Name = in.Name
			v.Jobs = append(v.Jobs, s)
		}
	}
	v.Title = fmt.Sprintf("%s against %s", strings.Join(names[1:], ", "), names[0])
	return v.write(w)
}

func (v *view) write(w io.Writer) error {
	if more := len(v.Warnings) - maxWarnings; more > 1 && v.Comparison == nil {
		v.Warnings = append(slices.Clip(v.Warnings[:maxWarnings]), plain.Count(more, "more warning")+" came when the page was made")
	}
	v.Shared.Tops = map[string]number{"%": 100}
	for p := range budget.NumParts {
		v.Shared.Parts = append(v.Shared.Parts, p.String())
	}
	for _, s := range v.Jobs {
		if s.Chart == nil {
			continue
		}
		for _, p := range s.Chart.Plots {
			if p.Unit != "" {
				v.Shared.Tops[p.Unit] = max(v.Shared.Tops[p.Unit], p.top)
			}
		}
	}
	return newTemplate().Execute(w, v)
}
