package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"
	_ "time/tzdata" // containers and Windows have no zone files

	"github.com/spf13/cobra"

	"github.com/gpuboard/gpuboard/internal/gpulog"
	"github.com/gpuboard/gpuboard/internal/gpulog/wandb"
	"github.com/gpuboard/gpuboard/internal/logdir"
	"github.com/gpuboard/gpuboard/internal/render"
)

func newImport() *cobra.Command {
	var (
		o                gpulog.Options
		root, name, zone string
	)
	cmd := &cobra.Command{
		Use:   "import FILE|DIR --logdir DIR",
		Short: "Turn a saved log of GPUs, or W&B's runs, into event files",
		Long: `Turn a saved log into the same charts as a live recording, and print its report.
It reads nvidia-smi's table, CSV and dmon, dcgmi dmon, gpustat, and the CSV of
rocm-smi and amd-smi, also amid a job's other output.
A FILE of - is standard input, which may be live.

It also reads .wandb files, or all of them under a directory. Each run becomes
a job of its own, and importing again adds only what is new.`,
		Example: `  gpuboard import wandb/ --logdir lab
  gpuboard import gpu.csv --logdir runs/old
  gpuboard import slurm-4711.out --logdir runs/old
  gpuboard import gpu.csv --logdir runs/old --columns timestamp,utilization.gpu,memory.used
  ssh node1 nvidia-smi dmon -o DT | gpuboard import - --logdir runs/live --name node1`,
		Args: oneOrMore("FILE"),
		RunE: action(func(cmd *cobra.Command, args []string) (err error) {
			switch {
			case o.DateOrder != "" && o.DateOrder != "dmy" && o.DateOrder != "mdy":
				return usage("there is no date order %q: choose dmy or mdy", o.DateOrder)
			case cmd.Flags().Changed("gpu-count") && (o.GPUCount < 1 || o.GPUCount > gpulog.MaxGPUs):
				return usage("--gpu-count is %d, and must be from 1 to %d", o.GPUCount, gpulog.MaxGPUs)
			}
			if o.Zone, err = parseZone(zone); err != nil {
				return err
			}
			if name, err = logdir.Name(name); err != nil {
				return usage("%w", err)
			}
			if err := checkLogDir(root); err != nil {
				return err
			}
			switch i := slices.IndexFunc(args, func(path string) bool { return !wandb.Accepts(path) }); {
			case i < 0:
				return importWandB(cmd, args, root, name)
			case len(args) > 1:
				return usage("only W&B's files can be imported together, and %s is none: import each log alone, with a --name of its own", args[i])
			}
			return importLog(cmd.Context(), args[0], root, name, o)
		}),
	}
	f := cmd.Flags()
	f.SortFlags = false
	f.Var((*filePath)(&root), "logdir", "`directory` for TensorBoard")
	f.StringVar(&name, "name", "imported", "name of the run")
	f.StringVar(&o.Columns, "columns", "", "a `list` of the columns' field names, in place of a header; - skips one")
	f.IntVar(&o.GPUCount, "gpu-count", 0, "rows that do not name their GPU take turns among `N` (default: inferred)")
	durationVar(f, &o.Interval, "interval", time.Second, "time between samples that have no times")
	f.StringVar(&zone, "timezone", "Local", "`zone` of times that name none: UTC, Europe/Berlin, +05:30")
	f.StringVar(&o.DateOrder, "date-order", "", "dmy or mdy, for dates such as 01/02/2025")
	choices(cmd, "date-order", "dmy", "mdy")
	return cmd
}

func parseZone(name string) (*time.Location, error) {
	for _, layout := range []string{"-07:00", "-0700", "-07"} {
		if t, err := time.Parse(layout, name); err == nil {
			_, offset := t.Zone()
			return time.FixedZone(name, offset), nil
		}
	}
	zone, err := time.LoadLocation(name)
	if err != nil {
		return nil, usage("there is no time zone %q: give one like UTC, Europe/Berlin or +05:30", name)
	}
	return zone, nil
}

func importLog(ctx context.Context, path, root, name string, o gpulog.Options) (err error) {
	file := os.Stdin
	if path != "-" {
		if file, err = os.Open(path); err != nil {
			return err
		}
		defer file.Close()
	}
	stat, err := file.Stat()
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	bar := newProgress("importing")
	o.Note = func(note string) {
		bar.clear()
		say("%s", note)
	}
	var in io.Reader = &progressReader{in: file, total: stat.Size(), bar: bar}
	o.Live = !stat.Mode().IsRegular()
	if o.Live {
		in = untilDone(ctx, file)
	}
	summary, report, err := gpulog.Import(ctx, in, root, name, o)
	bar.clear()
	if err != nil {
		return fmt.Errorf("cannot import %s: %w", file.Name(), err)
	}
	say("%v", summary)
	_, err = fmt.Print(render.Text(report, styleFor(os.Stdout)))
	return err
}

// untilDone ends a live input, as if at its end, when ctx does.
func untilDone(ctx context.Context, in io.Reader) io.Reader {
	r, w := io.Pipe()
	context.AfterFunc(ctx, func() { _ = w.Close() })
	go func() {
		_, err := io.Copy(w, in)
		w.CloseWithError(err)
	}()
	return r
}
