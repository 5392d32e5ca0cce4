package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/gpuboard/gpuboard/internal/gpu"
	"github.com/gpuboard/gpuboard/internal/source"
	"github.com/gpuboard/gpuboard/internal/source/info"
)

func newInfo() *cobra.Command {
	var (
		driver          sourceFlag
		asJSON, watches bool
	)
	cmd := &cobra.Command{
		Use:   "info",
		Short: "Show the GPUs and what they are doing, or why there is none",
		Example: `  gpuboard info
  gpuboard info --watch
  gpuboard info --json | jq '.gpus[].values.memory_free_gib'`,
		Args: none,
		RunE: action(func(cmd *cobra.Command, _ []string) error {
			if err := exclusive(cmd, "json", "watch"); err != nil {
				return err
			}
			s, err := driver.open()
			if err != nil {
				return err
			}
			if watches {
				return watchInfo(cmd.Context(), s)
			}
			snapshot, err := source.Ask(cmd.Context(), source.Patience, s.Read)
			if err != nil && !errors.Is(err, gpu.ErrLost) { // lost GPUs are listed
				return err
			}
			in, unusable := info.New(snapshot)
			if asJSON {
				err = printJSON(in)
			} else {
				_, err = fmt.Print(in.Text())
			}
			return cmp.Or(unusable, err)
		}),
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	cmd.Flags().BoolVar(&watches, "watch", false, "keep showing what the GPUs do and who uses them, until Ctrl-C")
	driver.add(cmd)
	return cmd
}

// watchInfo ends at the driver's first failure, since one that hangs must not be asked again.
func watchInfo(ctx context.Context, s *source.Driver) (failure error) {
	err := watch(ctx, func(ctx context.Context, _ int) (string, bool) {
		snapshot, err := source.Ask(ctx, source.Patience, s.Read)
		if err != nil && !errors.Is(err, gpu.ErrLost) {
			if ctx.Err() == nil {
				failure = err
			}
			return "", true
		}
		in, _ := info.New(snapshot) // the tables show GPUs that cannot be used
		return in.Activity(time.Now()), false
	})
	return cmp.Or(failure, err)
}
