package main

import (
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/gpuboard/gpuboard/internal/analysis"
	"github.com/gpuboard/gpuboard/internal/export"
	"github.com/gpuboard/gpuboard/internal/recording"
)

func newExport() *cobra.Command {
	var (
		o      export.Options
		format string
	)
	formats := []string{"csv", "jsonl", "folded"}
	cmd := &cobra.Command{
		Use:   "export LOGDIR",
		Short: "Print the scalars of any event files as CSV or JSON Lines, or the stacks",
		Long: `Print run, tag, step, wall_time and value for each scalar under LOGDIR, a trainer's too.
With --format folded, print the Python stacks for speedscope or flamegraph.pl.`,
		Example: `  gpuboard export runs/exp1 > all.csv
  gpuboard export runs --tag 'GPU_*/load' --tag train/loss --format jsonl
  gpuboard export runs/exp1 --format folded | flamegraph.pl > exp1.svg`,
		Args: one("LOGDIR"),
		RunE: action(func(_ *cobra.Command, args []string) error {
			o.JSON = format == "jsonl"
			switch {
			case format == "folded" && len(o.Tags) > 0:
				return usage("stacks have no tags: leave out --tag, or --format folded")
			case !slices.Contains(formats, format):
				return usage("there is no format %q: choose csv, jsonl or folded", format)
			}
			bar := newProgress("exporting")
			defer bar.clear()
			if format == "folded" {
				runs, err := recording.Logdirs{Roots: args, Warn: bar.warn, Progress: bar.set}.Read()
				bar.clear()
				if err != nil {
					return err
				}
				return export.Folded(os.Stdout, analysis.New(runs...), o.Runs)
			}
			o.Warn, o.Terminal = bar.warn, width(os.Stdout) > 0
			if !o.Terminal {
				o.Progress = bar.set
			}
			return export.Write(os.Stdout, args[0], o)
		}),
	}
	cmd.Flags().StringVar(&format, "format", "csv", "csv, jsonl or folded")
	cmd.Flags().StringArrayVar(&o.Tags, "tag", nil, "only this `tag`, in which * stands for any text; can be repeated")
	cmd.Flags().StringArrayVar(&o.Runs, "run", nil, "only this `run`, in which * stands for any text; can be repeated")
	choices(cmd, "format", formats...)
	return cmd
}
