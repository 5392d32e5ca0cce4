package render

import (
	"slices"
	"strings"

	"github.com/gpuboard/gpuboard/internal/analysis/budget"
	"github.com/gpuboard/gpuboard/internal/render/picture"
)

// A cell is what one character, with its two colours, can show of a column: the largest
// part outside of training, or else the gaps, and the largest other part.
type cell struct {
	recorded    bool
	lost, other budget.Part
	size        int // of lost, in eighths
}

func newCell(column picture.Column) cell {
	if column[budget.Gaps] < column[budget.Working]/(eighths-1) { // which would speckle the rows of a healthy job
		column[budget.Working], column[budget.Gaps] = column[budget.Working]+column[budget.Gaps], 0
	}
	slots := column.Stack(eighths)
	outside := slots
	outside[budget.Working], outside[budget.Gaps] = 0, 0
	c := cell{recorded: !column.IsEmpty(), lost: largest(outside)}
	if outside[c.lost] == 0 {
		c.lost = budget.Gaps
	}
	c.size, slots[c.lost] = slots[c.lost], 0
	c.other = largest(slots)
	return c
}

// borders reports whether c lies at the start or the end of a standstill that fills its neighbour.
func (c cell) borders(neighbour cell) bool {
	return c.lost != budget.Gaps && neighbour.lost == c.lost && neighbour.size == eighths
}

func (c *canvas) draw(before, this, after cell) (colors, character string) {
	if !this.recorded {
		return "", " "
	}
	c.shown[this.lost] = c.shown[this.lost] || this.size > 0
	c.shown[this.other] = c.shown[this.other] || this.size < eighths && (c.Look == Colored || this.lost == budget.Gaps)
	fromLeft := func(n int) string { return string([]rune(" ▏▎▍▌▋▊▉")[n]) }
	switch {
	case c.Look != Colored && this.lost == budget.Gaps:
		return "", c.level(eighths - this.size)
	case c.Look != Colored && 2*this.size < eighths:
		c.small = true
		return "", strings.ToLower(letters[this.lost])
	case c.Look != Colored:
		return "", letters[this.lost]
	case this.size == 0:
		return foreground(this.other), c.level(eighths)
	case this.size == eighths:
		return foreground(this.lost), c.level(eighths)
	case this.borders(before):
		return foreground(this.lost) + background(this.other), fromLeft(this.size)
	case this.borders(after):
		return foreground(this.other) + background(this.lost), fromLeft(eighths - this.size)
	}
	return foreground(this.other) + background(this.lost), c.level(eighths - this.size)
}

func largest(slots [budget.NumParts]int) budget.Part {
	return budget.Part(slices.Index(slots[:], slices.Max(slots[:])))
}
