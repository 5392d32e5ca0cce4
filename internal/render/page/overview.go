package page

import (
	"fmt"
	"math"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"github.com/gpuboard/gpuboard/internal/analysis"
	"github.com/gpuboard/gpuboard/internal/render"
)

// overview gives the totals of several jobs, and a table that leads to each.
func overview(r analysis.Report) g.Node {
	losses := table(render.LossTable(r))
	return h.Section(h.ID("jobs"),
		paragraphs("answer", render.JobsHeadline(r)),
		g.If(r.Budget.Known() > 0, g.Group{budgetBar(r.Budget), legend(render.Parts(r.Budget))}),
		h.H2(g.Text("Jobs"), g.If(losses != nil, g.Group{space, h.A(h.Class("skip"), h.Href("#losses"), g.Text("What cost most ↓"))})),
		jobTable(render.JobTable(r)),
		paragraphs("note", render.JobsCaveats(r)...),
		g.If(losses != nil, g.Group{h.H2(h.ID("losses"), g.Text("What cost most")), losses}),
	)
}

func jobTable(t render.Table) g.Node {
	row := func(job int, cells []render.Cell) g.Node {
		return h.Tr(each(cells, func(column int, c render.Cell) g.Node {
			if column == 0 {
				return h.Th(h.Scope("row"), h.A(h.Href("#"+jobID(job)), g.Text(c.Text)))
			}
			return h.Td(h.Data("label", t.Header[column]), g.If(!math.IsNaN(c.Order), h.Data("order", fmt.Sprint(c.Order))), g.Text(c.Text))
		}))
	}
	return h.Table(h.Class("numbers wraps sortable"),
		h.THead(h.Tr(g.Map(t.Header, func(title string) g.Node { return h.Th(h.Scope("col"), h.Button(g.Text(title))) }))),
		h.TBody(each(t.Rows, row)),
	)
}
