// Package page writes a report or a comparison as one HTML file, which needs no
// network and no server. Its words are those of package render, and its timeline is
// that of package picture. The charts are drawn by uPlot 1.6.32, which lies unchanged
// in uplot/ with its licence.
package page

import (
	"embed"
	"fmt"
	"html/template"
	"io"
	"slices"
	"strings"

	"github.com/gpuboard/gpuboard/internal/analysis"
	"github.com/gpuboard/gpuboard/internal/analysis/budget"
	"github.com/gpuboard/gpuboard/internal/analysis/compare"
	"github.com/gpuboard/gpuboard/internal/render"
	"github.com/gpuboard/gpuboard/internal/render/picture"
)

// What keeps a page small. Jobs beyond maxDrawn get their words and no charts.
const maxDrawn, maxFindings = 12, 50

//go:embed page.html page.css page.js uplot
var files embed.FS

// An Input is what was recorded under one logdir.
type Input struct {
	Name   string
	Report analysis.Report
	Loss   func(job []analysis.Summary) Series // may be nil
}

// A view is what the template shows.
type view struct {
	Title                 string
	Conclusions, Warnings []string
	Table                 [][]string // of a comparison
	Jobs                  []job
	Data                  data
}

// A job is one section of the page.
type job struct {
	Name, Headline string
	Notes          []string
	Parts          []part
	Legend         []budget.Part
	Causes, GPUs   [][]string
	Findings       []finding
	Chart          int // its index in the data, or -1
}

type part struct {
	Name, Meaning string
	Percent       float64
}

type finding struct {
	Number         int
	Title, Message string
}

// Report writes a section for each job of a report.
func Report(w io.Writer, in Input) error {
	v := view{Title: "Where the GPU time went: " + in.Name}
	for _, j := range in.Report.Jobs {
		v.add("", in, j, len(in.Report.Jobs))
	}
	return v.write(w)
}

// Comparison writes a comparison, and then its jobs side by side, on one time scale.
func Comparison(w io.Writer, c compare.Comparison, inputs []Input) error {
	v := view{Conclusions: render.Conclusions(c), Warnings: render.ComparisonWarnings(c), Table: render.ComparisonTable(c), Data: data{SideBySide: true}}
	var names []string
	for _, in := range inputs {
		names = append(names, in.Name)
		for _, j := range in.Report.Jobs {
			v.add(in.Name, in, j, len(inputs))
		}
	}
	v.Title = fmt.Sprintf("%s against %s", strings.Join(names[1:], ", "), names[0])
	return v.write(w)
}

// add adds a job, which is one among so many.
func (v *view) add(name string, in Input, of analysis.Job, among int) {
	runs, totals := of.Summaries(), of.Totals
	j := job{Name: name, Headline: render.Headline(of) + " " + render.Scope(of), Notes: render.Caveats(of), Causes: render.CauseTable(totals, true), GPUs: render.GPUTable(of, false), Chart: -1}
	p := newPicture(of, min(among, maxDrawn))
	marks := p.Marks(of.Findings)
	for _, m := range marks[:min(len(marks), maxFindings)] {
		f := of.Findings[m.Number-1]
		j.Findings = append(j.Findings, finding{m.Number, f.Kind, render.Message(f)})
	}
	note := func(is bool, text string) {
		if is {
			j.Notes = append(j.Notes, text)
		}
	}
	hasBudget := totals.Budget.Total() > 0
	note(slices.ContainsFunc(runs, func(s analysis.Summary) bool { return s.Outcome.State == analysis.Running }), "The job is still running, and this page does not follow it.")
	note(j.GPUs == nil, "No GPU was read; the host's metrics are in TensorBoard.")
	note(render.Verdict(of) != "", render.Verdict(of))
	note(len(marks) > maxFindings, fmt.Sprintf("These are the first %d of %d findings.", maxFindings, len(marks)))
	note(hasBudget && len(v.Data.Jobs) == maxDrawn, fmt.Sprintf("Only the first %d jobs have charts.", maxDrawn))
	if hasBudget {
		for _, each := range render.Parts(totals.Budget) {
			j.Parts = append(j.Parts, part{each.String(), render.Meaning(each, runs), totals.Budget.Percent(each)})
		}
	}
	for each, seconds := range totals.Budget {
		if seconds > 0 {
			j.Legend = append(j.Legend, budget.Part(each))
		}
	}
	if hasBudget && len(v.Data.Jobs) < maxDrawn {
		j.Chart, v.Data.Jobs = len(v.Data.Jobs), append(v.Data.Jobs, newChart(p, runs, marks[:len(j.Findings)], in.Loss))
	}
	v.Jobs = append(v.Jobs, j)
}

func (v *view) write(w io.Writer) error {
	for p := range budget.NumParts {
		v.Data.Parts = append(v.Data.Parts, p.String())
	}
	asset := func(name string) string {
		text, _ := files.ReadFile(name) // it is embedded
		return string(text)
	}
	return template.Must(template.New("page.html").Funcs(template.FuncMap{
		"styles": func() template.CSS { return template.CSS(asset("uplot/uPlot.min.css") + colors() + asset("page.css")) },
		"script": func() template.JS {
			return template.JS("/*\n" + asset("uplot/LICENSE") + "\n*/\n" + asset("uplot/uPlot.iife.min.js") + asset("page.js"))
		},
	}).ParseFS(files, "page.html")).Execute(w, v)
}

// colors gives each part of the budget a variable, and a class that sets --part to that.
func colors() string {
	var light, dark, classes string
	for p, c := range picture.Palette {
		light += fmt.Sprintf("--%v:%v;", budget.Part(p), c.Light)
		dark += fmt.Sprintf("--%v:%v;", budget.Part(p), c.Dark)
		classes += fmt.Sprintf(".%v{--part:var(--%[1]v)}", budget.Part(p))
	}
	return fmt.Sprintf(":root{%s}@media screen and (prefers-color-scheme:dark){:root{%s}}%s\n", light, dark, classes)
}
