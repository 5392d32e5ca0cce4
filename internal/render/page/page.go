// Package page writes a report or a comparison as one HTML file, which needs no
// network and no server. Its words are those of package render, and its timeline is
// that of package picture. The charts are drawn by uPlot 1.6.32, which lies unchanged
// in uplot/ with its licence.
//
// The HTML is built with gomponents, which escapes all text. Package html/template calls
// methods by name, so the linker would have to keep every exported method in the
// program: 4 MB more, and a tenth of a recorder's resident memory.
package page

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"github.com/gpuboard/gpuboard/internal/analysis"
	"github.com/gpuboard/gpuboard/internal/analysis/compare"
	"github.com/gpuboard/gpuboard/internal/plain"
	"github.com/gpuboard/gpuboard/internal/render"
)

// maxWarnings keeps a logdir full of damaged files from burying the answer.
const maxWarnings = 5

// securityPolicy lets the page load nothing from outside itself.
const securityPolicy = "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data:"

// An Input is what was recorded under one logdir.
type Input struct {
	Name   string
	Report analysis.Report
	Read   time.Time                   // when, which is shown for a job that still runs
	Loss   func(analysis.Start) Series // from the trainer's own files; may be nil
}

// A document is the whole page.
type document struct {
	title    string
	class    string // of the body, which tells the styles and scripts how to arrange the jobs
	opening  g.Node
	overview g.Node // of several jobs, which are then shown one at a time
	sections []section
}

// Report writes the report on one job, or a table of several that leads to each one's.
func Report(w io.Writer, in Input) error {
	r := in.Report
	d := document{title: in.Name, opening: warnings(firstWarnings(r.Warnings))}
	if len(r.Jobs) == 1 {
		d.sections = []section{newSection("", r.Jobs[0], in, 1)}
	} else if len(r.Jobs) > 1 {
		d.class, d.overview = "many", overview(r)
		for _, j := range r.Jobs {
			d.sections = append(d.sections, newSection(j.Name, j, in, len(r.Jobs)))
		}
	}
	return d.html().Render(w)
}

// Comparison writes a comparison, and then its jobs side by side, on the same scales.
func Comparison(w io.Writer, c compare.Comparison, inputs []Input) error {
	d := document{class: "compared"}
	var names []string
	texts := render.ComparisonWarnings(c)
	for _, in := range inputs {
		names = append(names, in.Name)
		texts = append(texts, in.Report.Warnings...)
		for _, j := range in.Report.Jobs {
			d.sections = append(d.sections, newSection(in.Name, j, in, len(inputs)))
		}
	}
	d.title = fmt.Sprintf("%s against %s", strings.Join(names[1:], ", "), names[0])
	d.opening = g.Group{paragraphs("answer", render.Conclusions(c)...), warnings(texts), table(render.ComparisonTable(c))}
	return d.html().Render(w)
}

func firstWarnings(all []string) []string {
	if more := len(all) - maxWarnings; more > 1 {
		return append(slices.Clip(all[:maxWarnings]), plain.Count(more, "more warning")+" came when the page was made")
	}
	return all
}

func warnings(texts []string) g.Node {
	return g.Map(texts, func(text string) g.Node { return paragraphs("note", "Warning: "+text+".") })
}

func (d document) html() g.Node {
	head := h.Head(
		h.Meta(h.Charset("utf-8")),
		h.Meta(g.Attr("http-equiv", "Content-Security-Policy"), h.Content(securityPolicy)),
		h.Meta(h.Name("viewport"), h.Content("width=device-width, initial-scale=1")),
		h.Link(h.Rel("icon"), h.Href("data:,")),
		h.TitleEl(g.Text(d.title+" · gpuboard")),
		h.StyleEl(g.Raw(styles())),
	)
	body := h.Body(h.Class(d.class),
		h.H1(g.Text(d.title)),
		d.opening,
		h.Main(d.overview, each(d.sections, func(i int, s section) g.Node { return s.html(jobID(i)) })),
		h.Footer(g.Text("Made by gpuboard. The budget, the lines and the findings' costs are estimates, from samples.")),
		jsonScript(newShared(d.sections), h.ID("shared")),
		h.Script(g.Raw(library())),
		h.Script(h.Type("module"), g.Raw(script())),
	)
	return h.Doctype(h.HTML(h.Lang("en"), head, body))
}

func jobID(i int) string { return fmt.Sprint("job-", i) }
