package main

import (
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/gpuboard/gpuboard/internal/gpulog/wandb"
	"github.com/gpuboard/gpuboard/internal/plain"
	"github.com/gpuboard/gpuboard/internal/recording"
	"github.com/gpuboard/gpuboard/internal/render"
)

// importWandB imports W&B's files. It prints the report if they are of one job.
func importWandB(cmd *cobra.Command, paths []string, root, name string) error {
	for _, flag := range []string{"columns", "gpu-count", "interval", "date-order"} {
		if cmd.Flags().Changed(flag) {
			return usage("--%s applies only to text logs, and not to W&B's files", flag)
		}
	}
	bar := newProgress("importing")
	o := wandb.Options{Warn: bar.warn, Progress: bar.set}
	if cmd.Flags().Changed("name") {
		if info, err := os.Stat(paths[0]); len(paths) > 1 || err == nil && info.IsDir() {
			return usage("--name is for one file: several runs keep their own names")
		}
		o.Name = name
	}
	ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	summary, err := wandb.Import(ctx, paths, root, o)
	bar.clear()
	if err != nil {
		if len(paths) > 1 {
			return fmt.Errorf("cannot import the %d paths: %w", len(paths), err)
		}
		return fmt.Errorf("cannot import %s: %w", paths[0], err)
	}
	say("%v", summary)
	if summary.Inferred > 0 {
		say("W&B records every GPU of a machine, and for %s does not say which were the job's; that is inferred from their use", plain.Count(summary.Inferred, "run"))
	}
	if len(summary.Jobs) > 1 {
		say("to see where their GPU time went: gpuboard report %s", plain.Shell(root))
		return nil
	}
	report, err := recording.Load(filepath.Join(root, summary.Jobs[0]), warn, nil)
	if err != nil {
		return err
	}
	_, err = fmt.Print(render.Text(report, styleFor(os.Stdout)))
	return err
}
