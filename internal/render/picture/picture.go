// Package picture downsamples a job to a given number of columns, on one
// time axis, and of rows. The terminal, TensorBoard's image and the HTML page all
// draw from it, so they agree. Its work is linear in the GPUs.
package picture

import (
	"fmt"
	"time"

	"github.com/gpuboard/gpuboard/internal/analysis"
	"github.com/gpuboard/gpuboard/internal/analysis/cause"
	"github.com/gpuboard/gpuboard/internal/analysis/timeline"
	"github.com/gpuboard/gpuboard/internal/frame"
)

// A Picture is a job from left to right.
type Picture struct {
	Axis
	Rows []Row // none if no GPU was read

	runs []analysis.Summary
}

// A Row is one GPU, or the mean of several.
type Row struct {
	Group
	Columns []Column
}

// New downsamples a job to that many columns, and to the rows that [Groups] gives.
func New(j analysis.Job, columns, maxRows int) Picture {
	p := Picture{Axis: NewAxis(j, columns), runs: j.Summaries()}
	for _, g := range Groups(j, maxRows) {
		row := Row{g, make([]Column, p.Columns)}
		for _, u := range uses(g.Devices) {
			for o := range p.overlaps(u.run, u.row.Parts.Width, len(u.row.Parts.Cells)) {
				for part, seconds := range u.row.Parts.Cells[o.cell] {
					row.Columns[o.column][part] += float64(seconds) * o.share / float64(len(g.Devices))
				}
			}
		}
		p.Rows = append(p.Rows, row)
	}
	return p
}

func uses(devices []*Device) (all []Use) {
	for _, d := range devices {
		all = append(all, d.Uses...)
	}
	return all
}

// Causes returns for each column the cause that led for longest in it, or nil. Nodes
// that only waited in a collective yield to one that can say what for.
func (p Picture) Causes() []*cause.Cause {
	leaders := make([]*cause.Cause, p.Columns)
	weights := make([]float64, p.Columns)
	for i := range p.runs {
		t := p.runs[i].Timeline
		led, column := map[*cause.Cause]float64{}, -1
		for o := range p.overlaps(&p.runs[i], t.Width, len(t.Causes)) {
			c := t.Causes[o.cell]
			if c == nil {
				continue
			}
			if o.column != column {
				clear(led)
				column = o.column
			}
			led[c] += o.share * t.Width
			weight := led[c]
			if c.Phase != frame.PhaseCollective {
				weight += p.Width()
			}
			if weight > weights[column] {
				leaders[column], weights[column] = c, weight
			}
		}
	}
	return leaders
}

// A Mark places a finding on the axis.
type Mark struct {
	Number int // among the job's, from 1
	Label  string
	timeline.Span
}

// Marks returns those of some findings of the picture's job, labelled as the report lists them: "2. stall".
func (p Picture) Marks(findings []analysis.Finding) (marks []Mark) {
	starts := map[string]time.Time{}
	for _, s := range p.runs {
		starts[s.Name] = s.Start
	}
	for i, f := range findings {
		marks = append(marks, Mark{i + 1, fmt.Sprintf("%d. %s", i+1, f.Kind), f.During.Shift(p.Offset(starts[f.Run]))})
	}
	return marks
}
