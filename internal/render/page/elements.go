package page

import (
	"encoding/json"
	"fmt"
	"io"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"github.com/gpuboard/gpuboard/internal/analysis/budget"
	"github.com/gpuboard/gpuboard/internal/render"
)

var space = g.Text(" ")

// each is [g.Map] with indices.
func each[T any](items []T, node func(int, T) g.Node) (nodes g.Group) {
	for i, item := range items {
		nodes = append(nodes, node(i, item))
	}
	return nodes
}

// paragraphs leaves out empty texts. The class may be empty.
func paragraphs(class string, texts ...string) g.Node {
	return g.Map(texts, func(text string) g.Node {
		return g.If(text != "", h.P(g.If(class != "", h.Class(class)), g.Text(text)))
	})
}

// titled puts a heading above content, unless that is nil.
func titled(heading string, content g.Node) g.Node {
	return g.If(content != nil, g.Group{h.H2(g.Text(heading)), content})
}

// jsonScript holds data for the scripts. The encoder escapes "<", so no text can end the element.
func jsonScript(data any, attributes ...g.Node) g.Node {
	encoded := g.NodeFunc(func(w io.Writer) error { return json.NewEncoder(w).Encode(data) })
	return h.Script(h.Type("application/json"), g.Group(attributes), encoded)
}

// table takes rows under a header, and returns nil for none. On a narrow screen the
// cells of a wide table wrap, each with its column's name.
func table(rows [][]string) g.Node {
	if rows == nil {
		return nil
	}
	header, class := rows[0], "numbers"
	if len(header) > 3 {
		class += " wraps"
	}
	cell := func(column int, text string) g.Node {
		if column == 0 {
			return h.Th(h.Scope("row"), h.Data("label", header[0]), g.Text(text))
		}
		return h.Td(h.Data("label", header[column]), g.Text(text))
	}
	return h.Table(h.Class(class),
		h.THead(h.Tr(g.Map(header, func(title string) g.Node { return h.Th(h.Scope("col"), g.Text(title)) }))),
		h.TBody(g.Map(rows[1:], func(row []string) g.Node { return h.Tr(each(row, cell)) })),
	)
}

// shareRow is a row of a table of shares.
func shareRow(label g.Node, share, text string) g.Node {
	return h.Tr(h.Th(h.Scope("row"), label), h.Td(g.Text(share)), h.Td(g.Text(text)))
}

func budgetBar(b budget.Budget) g.Node {
	return h.Div(h.Class("bar"), h.Aria("hidden", "true"), g.Map(render.Parts(b), func(p budget.Part) g.Node {
		return h.Span(h.Class(p.String()), h.Style(fmt.Sprintf("width:%.2f%%", b.Percent(p))))
	}))
}

// partLabel gives a part's colour and its name.
func partLabel(p budget.Part) g.Node {
	return g.Group{h.Span(h.Class("swatch " + p.String())), g.Text(p.String())}
}

func legend(parts []budget.Part, more ...g.Node) g.Node {
	entries := g.Map(parts, func(p budget.Part) g.Node { return g.Group{h.Span(partLabel(p)), space} })
	return h.P(h.Class("legend"), entries, g.Group(more))
}
