package gpulog

import (
	"context"
	"io"

	"github.com/gpuboard/gpuboard/internal/analysis"
	"github.com/gpuboard/gpuboard/internal/frame"
	"github.com/gpuboard/gpuboard/internal/gpulog/row"
	"github.com/gpuboard/gpuboard/internal/logdir"
	"github.com/gpuboard/gpuboard/internal/recording"
	"github.com/gpuboard/gpuboard/metric"
)

// An output writes the frames of one run. It creates nothing before the first.
type output interface {
	Write(*frame.Frame) error
	// Close completes the run on disk.
	Close() error
	// Dir returns the run's directory, once a frame is written.
	Dir() string
}

// Import writes a log as a new run under root, and returns its report. A live log
// is written like a recording, and what has arrived is kept whatever follows. Any
// other shows only once it is whole, and leaves nothing if it fails or ctx ends.
func Import(ctx context.Context, in io.Reader, root, name string, o Options) (*Summary, analysis.Report, error) {
	if o.Live {
		out := logdir.NewWriter(logdir.Options{LogDir: root, Name: name})
		defer out.Close() // after a failure, a bucket still gets the segment under way
		return record(in, out, name, o)
	}
	out := &staged{root: root, name: name}
	defer out.discard()
	return record(&hookedReader{in: in, before: func() error { return context.Cause(ctx) }}, out, name, o)
}

// record writes the log's frames, and closes the output if all went well.
func record(in io.Reader, out output, name string, o Options) (*Summary, analysis.Report, error) {
	var r *recording.Recording // begins at the first sample, which shows whether the log has dates
	summary := row.NewSummary(o.Note)
	err := readInto(summary, in, o, func(s *metric.Snapshot) error {
		if r == nil {
			r = recording.New("", frame.Start{Name: name, Undated: summary.Undated}, frame.NewAxis())
		}
		return out.Write(r.Sample(s))
	})
	if err != nil {
		return nil, analysis.Report{}, err
	}
	summary.Dir = out.Dir()
	r.Rename(logdir.RunName(summary.Dir))
	end := func() error { return out.Write(r.End(frame.Outcome{})) }
	closing := func() error { return out.Write(r.Closing()) }
	if err := inTurn(end, closing, out.Close); err != nil {
		return nil, analysis.Report{}, err
	}
	return summary, r.Report(), nil
}
