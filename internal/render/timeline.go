package render

import (
	"cmp"
	"fmt"
	"math"
	"strings"

	"github.com/gpuboard/gpuboard/internal/analysis"
	"github.com/gpuboard/gpuboard/internal/analysis/budget"
	"github.com/gpuboard/gpuboard/internal/plain"
	"github.com/gpuboard/gpuboard/internal/render/picture"
)

const (
	// A timeline is logWidth wide in a log, and never wider than maxTimelineWidth.
	logWidth, maxTimelineWidth = 80, 160
	// A shorter run has no timeline.
	minTimelineSeconds = 10
	// A character shows eighths of its height.
	eighths = 8
	// The ticks of the time axis stand so many characters apart, at least.
	tickDistance = 9
)

// A canvas draws a picture with characters.
type canvas struct {
	picture.Picture
	Look
	shown [budget.NumParts]bool // for the legend
	small bool                  // some letter is in lower case
}

// timelineText draws a job: its rows, the time axis, the findings and a legend.
func timelineText(j analysis.Job, style Style) string {
	if style.markdown || !HasBudget(j) || j.Seconds < minTimelineSeconds {
		return ""
	}
	width := min(cmp.Or(style.width(), logWidth), maxTimelineWidth)
	rows, gutter := style.timelineRows(j), 0
	for _, row := range picture.Groups(j, rows) {
		gutter = max(gutter, min(plain.Width(row.Label), width/3)+1)
	}
	c := canvas{Picture: picture.New(j, width-gutter, rows), Look: style.Look}
	var b strings.Builder
	line := func(label, drawn string) {
		label = plain.Pad(picture.Shorten(label, gutter-1), gutter)
		b.WriteString(strings.TrimRight(label+drawn, " ") + "\n")
	}
	for _, row := range c.Rows {
		line(row.Label, c.row(row))
		if row.Reason != "" {
			b.WriteString(indented(c.pick("^ ", "↑ ")+row.Reason, width, spaces(gutter)))
		}
	}
	line("", c.axis())
	if len(c.Starts) > 1 {
		line("", c.starts())
	}
	for _, m := range c.Marks(style.listed(j.Findings)) {
		line("", c.mark(m))
	}
	return b.String() + c.legend(gutter, width)
}

func (c *canvas) row(row picture.Row) string {
	cells := make([]cell, len(row.Columns)+2) // with an empty one at either end
	for i, column := range row.Columns {
		cells[i+1] = newCell(column)
	}
	var b strings.Builder
	current := ""
	for i := range row.Columns {
		colors, character := c.draw(cells[i], cells[i+1], cells[i+2])
		if colors != current {
			b.WriteString(resetColor + colors)
			current = colors
		}
		b.WriteString(character)
	}
	if current != "" {
		b.WriteString(resetColor)
	}
	return b.String()
}

func (c *canvas) axis() (line string) {
	for _, tick := range c.Ticks(tickDistance) {
		line = c.labelled(line, tick.Column, tick.Label)
	}
	return line
}

// starts shows where each start of a job begins.
func (c *canvas) starts() (line string) {
	for i, s := range c.Starts {
		line = c.labelled(line, c.Column(s.From), fmt.Sprint("start ", i+1))
	}
	return line
}

// labelled adds a tick with a label to a line, if there is room for it.
func (c *canvas) labelled(line string, column int, label string) string {
	label = c.pick("|", "╵") + label
	if column < plain.Width(line) || column+plain.Width(label) > c.Columns {
		return line
	}
	return line + spaces(column-plain.Width(line)) + label
}

// mark draws a finding's span, with its name in it or next to it.
func (c *canvas) mark(m picture.Mark) string {
	from, to := c.Column(m.From), c.Column(m.To)
	rule, inside := c.pick("-", "─"), to-from-1
	span := func(middle string) string { return c.pick("[", "└") + middle + c.pick("]", "┘") }
	drawn := c.pick("^", "↑")
	if inside >= 0 {
		drawn = span(strings.Repeat(rule, inside))
	}
	for _, label := range []string{m.Label, fmt.Sprint(m.Number)} {
		switch n := plain.Width(label); {
		case inside >= n+3:
			return spaces(from) + span(rule+" "+label+" "+strings.Repeat(rule, inside-n-3))
		case to+1+n < c.Columns:
			return spaces(from) + drawn + " " + label
		case from > n:
			return spaces(from-n-1) + label + " " + drawn
		}
	}
	return spaces(from) + drawn
}

// legend explains what the rows have shown, on as few lines as fit.
func (c *canvas) legend(indent, width int) string {
	line, used := spaces(indent), indent
	var b strings.Builder
	add := func(symbol string, symbolWidth int, text string) {
		n := symbolWidth + 1 + len(text)
		if used+n > width {
			if used > indent {
				b.WriteString(strings.TrimRight(line, " ") + "\n")
			}
			used = min(indent, width-n)
			line = spaces(used)
		}
		line, used = line+symbol+" "+text+"  ", used+n+2
	}
	for part := range budget.NumParts {
		switch {
		case !c.shown[part]:
		case c.Look == Colored:
			add(c.bar(part, 2), 2, part.String())
		case part == budget.Working:
			add(c.level(eighths), 1, "working")
		case part == budget.Gaps:
			add(c.pick("+._", "▆▄▁"), 3, "with gaps")
		default:
			add(letters[part], 1, part.String())
		}
	}
	if c.small {
		add("a-z", len("a-z"), "in part")
	}
	return b.String() + strings.TrimRight(line, " ") + "\n"
}

// timelineRows returns how many rows a job may have.
func (s Style) timelineRows(j analysis.Job) int {
	const brief, oneNode = 4, 16
	switch {
	case s.All:
		return math.MaxInt
	case s.Brief:
		return brief
	case j.GPUs > oneNode:
		return maxGroups
	}
	return oneNode
}
