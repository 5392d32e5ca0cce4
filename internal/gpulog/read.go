package gpulog

import (
	"cmp"
	"io"
	"time"

	"github.com/gpuboard/gpuboard/internal/gpulog/formats"
	"github.com/gpuboard/gpuboard/internal/gpulog/row"
	"github.com/gpuboard/gpuboard/internal/gpulog/sweep"
	"github.com/gpuboard/gpuboard/internal/gpulog/timing"
	"github.com/gpuboard/gpuboard/metric"
)

// Options settle what a log leaves open. All but Note may be zero.
type Options struct {
	Columns   string // a list of names, in place of a header
	GPUCount  int
	Interval  time.Duration
	Zone      *time.Location
	DateOrder string       // "dmy" or "mdy"
	Live      bool         // someone waits for the samples, so decisions are taken on fewer rows
	Note      func(string) // is told what is assumed; required
}

// MaxGPUs is the most that one log may hold.
const MaxGPUs = sweep.MaxGPUs

// A Summary says what an import read and what it skipped.
type Summary = row.Summary

// readInto passes each sweep of a log to emit, and keeps the summary current for emit to see.
// The snapshot is valid until emit returns.
func readInto(summary *Summary, in io.Reader, o Options, emit func(*metric.Snapshot) error) error {
	now := time.Now().Truncate(time.Second)
	sweeps := sweep.New(sweep.Options{GPUCount: o.GPUCount, Interval: o.Interval, Now: now}, summary, emit)
	times := timing.New(timing.Options{Zone: cmp.Or(o.Zone, time.Local), DateOrder: o.DateOrder, Now: now}, summary, sweeps.Add)
	parser, err := formats.New(formats.Options{Columns: o.Columns, Live: o.Live}, summary, times.Add)
	if err != nil {
		return err
	}
	if in, err = decode(in); err != nil {
		return err
	}
	if o.Live { // any read may block, so the stages first pass on what they can
		in = &hookedReader{in: in, before: func() error { return inTurn(parser.Idle, sweeps.Idle) }}
	}
	if err := readLines(in, parser.Add); err != nil {
		return err
	}
	if err := inTurn(parser.Finish, times.Finish, sweeps.Finish); err != nil {
		return err
	}
	if summary.Rows == 0 {
		return cmp.Or(times.Unreadable(), parser.WhyNoRows())
	}
	return parser.CheckColumns()
}

// inTurn calls each step until one fails.
func inTurn(steps ...func() error) error {
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}
