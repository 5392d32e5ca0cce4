package picture

import (
	"bytes"
	"fmt"
	"image"
	"image/color"
	"image/png"
	"strings"
	"unicode/utf8"

	"golang.org/x/image/font/basicfont"
	"golang.org/x/image/math/fixed"

	"github.com/gpuboard/gpuboard/internal/analysis"
	"github.com/gpuboard/gpuboard/internal/analysis/budget"
)

// The image's layout, in pixels. It is no larger than TensorBoard's narrowest card, which
// would shrink it by dropping pixels.
const (
	imageWidth, margin    = 300, 2
	letter, lineHeight    = 7, 14 // of the font
	rowsHeight            = 96    // which rows share, within these bounds
	lowestRow, highestRow = 12, 24
	tickLength            = 3
	tickApart             = 6 * letter
	imageRows, maxMarks   = 8, 3
	longestLabel          = 12 // characters
)

// The indices of the image's colours. Those of the parts follow.
const (
	paper = iota
	ink
	firstPart
)

// PNG draws a report on one run: a row for each GPU, the time axis, the findings, and
// a legend that gives the budget. It returns nil if no GPU was read.
func PNG(r analysis.Report) []byte {
	if r.Budget.Total() == 0 {
		return nil
	}
	j, left := r.Jobs[0], 0
	for _, g := range Groups(j, imageRows) {
		left = max(left, margin+textWidth(Shorten(g.Label, longestLabel))+letter)
	}
	p := New(j, imageWidth-margin-left, imageRows)
	marks := p.Marks(j.Findings)
	marks = marks[:min(len(marks), maxMarks)]

	const linesOfAxisAndLegend = 6 // at most
	rowHeight := min(max(rowsHeight/len(p.Rows), lowestRow), highestRow)
	s := newSheet(3*margin + len(p.Rows)*(rowHeight+lineHeight) + (len(marks)+linesOfAxisAndLegend)*lineHeight)
	for _, row := range p.Rows {
		s.row(row, left, rowHeight)
	}
	s.axis(p.Axis, left)
	for _, m := range marks {
		s.mark(m.Label, left+p.Column(m.From), left+p.Column(m.To))
	}
	s.legend(r.Budget)

	var encoded bytes.Buffer
	_ = png.Encode(&encoded, s.SubImage(image.Rect(0, 0, imageWidth, s.y+margin))) // it fails only where a write does
	return encoded.Bytes()
}

// A sheet is drawn on from the top down.
type sheet struct {
	*image.Paletted
	y int
}

func newSheet(height int) *sheet {
	colors := color.Palette{paper: color.White, ink: color.Gray{Y: 0x20}}
	for _, c := range Palette {
		colors = append(colors, c.Light)
	}
	return &sheet{image.NewPaletted(image.Rect(0, 0, imageWidth, height), colors), margin}
}

func textWidth(text string) int { return letter * utf8.RuneCountInString(text) }

func (s *sheet) fill(x, y, width, height int, index uint8) {
	for dy := range height {
		for dx := range width {
			s.SetColorIndex(x+dx, y+dy, index)
		}
	}
}

// text writes on the present line.
func (s *sheet) text(x int, text string) {
	const baseline = 11
	for _, r := range text {
		box, mask, from, _, _ := basicfont.Face7x13.Glyph(fixed.P(x, s.y+baseline), r)
		for dy := range box.Dy() {
			for dx := range box.Dx() {
				if _, _, _, alpha := mask.At(from.X+dx, from.Y+dy).RGBA(); alpha > 0 {
					s.SetColorIndex(box.Min.X+dx, box.Min.Y+dy, ink)
				}
			}
		}
		x += letter
	}
}

// row leaves the last pixel of its height empty.
func (s *sheet) row(row Row, left, height int) {
	s.text(margin, Shorten(row.Label, longestLabel))
	for x, column := range row.Columns {
		bottom := s.y + height - 1
		for part, pixels := range column.Stack(height - 1) {
			bottom -= pixels
			s.fill(left+x, bottom, 1, pixels, uint8(firstPart+part))
		}
	}
	s.y += height
	if row.Reason != "" {
		s.text(margin, "^ "+strings.ReplaceAll(row.Reason, "°", "")) // which the font lacks
		s.y += lineHeight
	}
}

func (s *sheet) axis(a Axis, left int) {
	top := s.y
	s.fill(left, top, a.Columns, 1, ink)
	s.y += tickLength
	for _, tick := range a.Ticks(tickApart) {
		x := left + tick.Column
		s.fill(x, top, 1, tickLength+1, ink)
		s.text(min(x-textWidth(tick.Label)/2, imageWidth-textWidth(tick.Label)), tick.Label)
	}
	s.y += lineHeight
}

// mark draws a finding's span, with its name after it, before it or in it.
func (s *sheet) mark(label string, from, to int) {
	const middle, end = lineHeight / 2, 3
	s.fill(from, s.y+middle, to-from+1, 1, ink)
	s.fill(from, s.y+middle-end, 1, end, ink)
	s.fill(to, s.y+middle-end, 1, end, ink)
	switch room := textWidth(label) + letter; {
	case to+room <= imageWidth:
		s.text(to+letter, label)
	case from >= room:
		s.text(from-room, label)
	default:
		s.fill(from+letter, s.y, room, lineHeight, paper)
		s.text(from+letter+letter/2, label)
	}
	s.y += lineHeight
}

func (s *sheet) legend(b budget.Budget) {
	const swatch = 10
	x := margin
	s.y += margin
	for part := range budget.NumParts {
		if b[part] == 0 {
			continue
		}
		text := fmt.Sprintf("%v %.0f%%", part, b.Percent(part))
		width := swatch + letter/2 + textWidth(text)
		if x+width > imageWidth {
			x, s.y = margin, s.y+lineHeight
		}
		s.fill(x, s.y+(lineHeight-swatch)/2, swatch, swatch, uint8(firstPart+part))
		s.text(x+swatch+letter/2, text)
		x += width + letter
	}
	s.y += lineHeight
}
