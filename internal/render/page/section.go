package page

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"github.com/gpuboard/gpuboard/internal/analysis"
	"github.com/gpuboard/gpuboard/internal/analysis/budget"
	"github.com/gpuboard/gpuboard/internal/render"
)

const maxFindings = 50

// A section is the report on one job.
type section struct {
	name  string // empty for a page's only job
	job   analysis.Job
	read  time.Time
	chart *chart // nil where there is nothing to draw
}

// newSection takes one of a page's jobs, and their number.
func newSection(name string, j analysis.Job, in Input, jobs int) section {
	return section{name: name, job: j, read: in.Read, chart: newChart(j, in.Loss, jobs)}
}

// html always has five children, even if some are empty, so that compared jobs line up.
func (s section) html(id string) g.Node {
	return h.Section(h.Class("job"), h.ID(id), h.TabIndex("-1"),
		s.header(),
		h.Div(s.budget(), s.notes()),
		h.Div(s.findings(), s.verdict()),
		h.Div(h.Class("timeline"), titled("Timeline", s.timeline())),
		h.Div(s.details()),
	)
}

func (s section) header() g.Node {
	hasFailed := slices.Contains([]string{analysis.Failed, analysis.Killed, analysis.CutOff}, s.job.Outcome.State)
	return h.Header(
		h.A(h.Class("back"), h.Href("#jobs"), g.Text("← All jobs")),
		g.If(s.name != "", h.H2(h.Class("name"), g.Text(s.name))),
		h.P(h.Class("lead"), h.Span(g.If(hasFailed, h.Class("failed")), g.Text(render.Outcome(s.job))), space, g.Text(render.Score(s.job))),
		paragraphs("faint", render.Scope(s.job)),
	)
}

func (s section) budget() g.Node {
	if !render.HasBudget(s.job) {
		return nil
	}
	b, runs := s.job.Budget, s.job.Summaries()
	rows := g.Map(render.Parts(b), func(p budget.Part) g.Node {
		return shareRow(partLabel(p), fmt.Sprintf("%.0f%%", b.Percent(p)), render.Meaning(p, runs))
	})
	return g.Group{budgetBar(b), h.Table(h.Class("shares"), rows)}
}

func (s section) notes() g.Node {
	var snapshot string
	if s.job.Outcome.State == analysis.Running {
		snapshot = fmt.Sprintf("This page was made at %s, and does not follow the job.", s.read.Format("2006-01-02 15:04:05 MST"))
	}
	return paragraphs("note", append([]string{snapshot, render.WhyNoBudget(s.job)}, render.Caveats(s.job)...)...)
}

func (s section) findings() g.Node {
	entries := render.Entries(s.job, maxFindings)
	if len(entries) == 0 {
		return nil
	}
	return titled("Findings", h.Ol(h.Class("findings"), each(entries, func(i int, e render.Entry) g.Node {
		show := h.Button(h.Data("finding", strconv.Itoa(i)), h.Aria("pressed", "false"), h.Aria("label", "Show "+e.Title+" on the timeline"), g.Text("Show"))
		return h.Li(
			h.P(h.B(g.Text(e.Title)), space, g.Text(e.Place), g.If(s.chart != nil, g.Group{space, show})),
			paragraphs("", e.Fact),
			paragraphs("advice", e.Advice),
		)
	})))
}

func (s section) verdict() g.Node {
	text := render.Verdict(s.job)
	if n := len(s.job.Findings); n > maxFindings {
		text = fmt.Sprintf("These are the first %d of %d findings. %s", maxFindings, n, text)
	}
	return paragraphs("verdict", text)
}

// timeline gives the chart's data and its controls. The scripts draw the rest.
func (s section) timeline() g.Node {
	if s.chart == nil {
		return nil
	}
	button := func(action, label, text string) g.Node {
		return g.Group{h.Button(h.Data("action", action), g.If(label != "", h.Aria("label", label)), g.Text(text)), space}
	}
	return g.Group{
		h.NoScript(paragraphs("note", "The timeline and the charts need JavaScript.")),
		jsonScript(s.chart),
		h.Div(h.Class("controls"),
			h.P(h.Class("buttons"),
				button("in", "Zoom in", "+"), button("out", "Zoom out", "−"),
				button("earlier", "Show earlier", "←"), button("later", "Show later", "→"),
				button("all", "", "Show all"),
				h.Span(h.Class("span faint")),
			),
			h.P(h.Class("readout"), h.Role("status")),
		),
		s.legend(),
		h.Div(h.Class("charts"), h.TabIndex("0"), h.Role("application"),
			h.Aria("label", "The timeline and the charts. Arrows move, plus and minus zoom, and Escape shows all.")),
	}
}

func (s section) legend() g.Node {
	if !render.HasBudget(s.job) {
		return nil
	}
	var parts []budget.Part
	for part := range budget.NumParts {
		if s.job.Budget[part] > 0 {
			parts = append(parts, part)
		}
	}
	return legend(parts, g.If(len(s.chart.Starts) > 1, h.Span(g.Text("┆ a new start"))))
}

func (s section) details() g.Node {
	return g.Group{
		titled("The lines that lost it", linesTable(render.CauseTable(s.job.Totals, true))),
		titled("Where training spends its time", linesTable(render.ProfileTable(s.job, false))),
		titled("What a step is made of", flameGraph(s.job)),
		titled("GPUs", table(render.GPUTable(s.job, false))),
		paragraphs("", render.Details(s.job)...),
	}
}

// linesTable takes rows of a share, a phase and a line, and returns nil for none.
func linesTable(rows [][]string) g.Node {
	if rows == nil {
		return nil
	}
	return h.Table(h.Class("shares"), g.Map(rows, func(row []string) g.Node {
		share, phase, line := row[0], row[1], row[2]
		return shareRow(g.Text(phase), share, line)
	}))
}
