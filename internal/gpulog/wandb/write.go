package wandb

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/gpuboard/gpuboard/internal/frame"
	"github.com/gpuboard/gpuboard/internal/logdir"
	"github.com/gpuboard/gpuboard/internal/recording"
	"github.com/gpuboard/gpuboard/tfevents"
)

// trainerDir is the directory, within a job's, that holds its loss as a trainer would have written it.
const trainerDir = "wandb"

// interrupted is the exit code that W&B notes for Ctrl-C.
const interrupted = 255

// write writes a recording of each of the run's machines, and its loss. The files'
// names follow from the receipt, so writing a run again replaces it.
func (m *member) write(root string, to *receipt, inBucket bool) error {
	name := logdir.FileName(to.Footprint.From, 0)
	for i, machine := range m.run.machines {
		dir, node := to.dir(root), "node"+checksum(cmp.Or(machine.label, m.run.host))
		if i > 0 {
			dir += fmt.Sprintf("-node%d", i+1)
		}
		err := publish(filepath.Join(dir, name), inBucket, func(w io.Writer) error {
			return m.run.record(logdir.Into(tfevents.NewWriter(w)), logdir.RunName(dir), node, machine, m.owned[i])
		})
		if err != nil {
			return err
		}
	}
	if tag, losses := longest(m.run.history.losses); losses != nil {
		return publish(filepath.Join(root, to.job, trainerDir, name), inBucket, func(w io.Writer) error {
			return writeLoss(tfevents.NewWriter(w), tag, losses, m.run.history.steps())
		})
	}
	return nil
}

// publish writes a file that shows only once it is whole. A bucket may be unable to
// rename, and shows a file only once it is closed.
func publish(path string, inBucket bool, write func(io.Writer) error) (err error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	partial := path
	if !inBucket {
		partial = filepath.Join(filepath.Dir(path), logdir.Unique("import")+".partial")
	}
	file, err := os.Create(partial)
	if err != nil {
		return err
	}
	buffer := bufio.NewWriterSize(file, 64<<10)
	if err = cmp.Or(write(buffer), buffer.Flush(), file.Close()); err == nil && !inBucket {
		err = os.Rename(partial, path)
	}
	if err != nil {
		_ = os.Remove(partial) // where that is allowed
	}
	return err
}

// record writes the frames of one machine.
func (r *run) record(out *logdir.Writer, name, node string, m *machine, owned ownership) error {
	axis := frame.NewAxis()
	rec := recording.New(name, frame.Start{Name: node, Job: "a W&B run", Averaged: r.isAveraged(), GPUsInferred: owned.inferred}, axis)
	steps := r.history.steps()
	if len(steps) > 0 {
		rec.SetTrainer(frame.Trainer{Source: frame.FromEvents, Name: trainerDir, PerEpoch: r.history.countsFromZero()})
	}
	_, losses := longest(r.history.losses)
	mark := func(p point) {
		for ; len(losses) > 0 && !losses[0].time.After(p.time); losses = losses[1:] {
			axis.SetLoss(losses[0].value)
		}
		axis.Mark(p.time, int64(p.value))
	}
	c := newConverter(r, m, owned)
	for i := range m.samples {
		for ; len(steps) > 0 && steps[0].time.Before(m.samples[i].time); steps = steps[1:] {
			mark(steps[0])
		}
		if err := out.Write(rec.Sample(c.snapshot(m.samples[i:]))); err != nil {
			return err
		}
	}
	for _, p := range steps {
		mark(p)
	}
	last := rec.End(r.outcome())
	if r.exitCode == nil { // it was cut off, or goes on
		last.End = nil
	}
	if err := out.Write(last); err != nil {
		return err
	}
	return out.Write(rec.Closing())
}

func (r *run) outcome() frame.Outcome {
	if r.exitCode == nil {
		return frame.Outcome{}
	}
	o := frame.Outcome{Exited: true, ExitCode: *r.exitCode}
	if o.ExitCode == interrupted {
		o.Signal = "SIGINT"
	}
	return o
}

// writeLoss puts each loss at the latest step that was logged by its time.
func writeLoss(out *tfevents.Writer, tag string, losses, steps []point) error {
	step := 0.0
	for _, loss := range losses {
		for ; len(steps) > 0 && !steps[0].time.After(loss.time); steps = steps[1:] {
			step = steps[0].value
		}
		e := tfevents.Event{WallTime: loss.time, Step: int64(step), Scalars: []tfevents.Scalar{{Tag: tag, Value: loss.value}}}
		if err := out.Write(e); err != nil {
			return err
		}
	}
	return nil
}
