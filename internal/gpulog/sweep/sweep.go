// Package sweep tells a log's GPUs apart, and gathers their rows into snapshots. A sweep
// is one pass over the GPUs, with a row for each.
//
//	placer     finds the GPU of a row that names none, from its place in the sweep
//	rhythm     infers the size of a sweep from the rows' times and headers
//	cycle      infers it from values that repeat
//	assembler  gathers the rows into snapshots
//	machines   notices the rows of a second machine
package sweep

import (
	"time"

	"github.com/gpuboard/gpuboard/internal/gpulog/row"
	"github.com/gpuboard/gpuboard/metric"
)

// Options settle what a log's rows leave open.
type Options struct {
	GPUCount int           // that take turns, or 0 to infer it
	Interval time.Duration // between sweeps that have no times, or 0 for a second
	Now      time.Time     // when those begin
}

// A Stage turns rows into snapshots.
type Stage struct {
	placer    placer
	assembler assembler
}

// New returns a Stage that passes snapshots to emit. Each is valid until emit returns.
func New(o Options, summary *row.Summary, emit func(*metric.Snapshot) error) *Stage {
	s := &Stage{assembler: assembler{summary: summary, interval: o.Interval, now: o.Now, emit: emit, indexOf: map[string]int{}}}
	s.placer = placer{summary: summary, given: o.GPUCount, assembler: &s.assembler}
	return s
}

// Add takes the next row.
func (s *Stage) Add(r *row.Row) error { return s.placer.add(r) }

// Idle passes on what it can, while a live log has no more rows.
func (s *Stage) Idle() error {
	if err := s.placer.idle(); err != nil {
		return err
	}
	return s.assembler.idle()
}

// Finish passes on the rest.
func (s *Stage) Finish() error {
	if err := s.placer.finish(); err != nil {
		return err
	}
	return s.assembler.flush()
}
