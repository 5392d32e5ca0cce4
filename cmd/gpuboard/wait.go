package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/gpuboard/gpuboard/internal/job/supervisor"
	"github.com/gpuboard/gpuboard/internal/job/wait"
	"github.com/gpuboard/gpuboard/internal/plain"
	"github.com/gpuboard/gpuboard/internal/source"
)

func newWait(conn *supervisor.Conn) *cobra.Command {
	var (
		flags  waitFlags
		source sourceFlag
		gpus   string
		quiet  bool
	)
	cmd := &cobra.Command{
		Use:   "wait --free SIZE [flags] [-- COMMAND...]",
		Short: "Wait until GPUs have enough free memory",
		Long: `Wait until enough of the visible GPUs have that much memory free. Then print the
UUIDs of the freest, or run the command with CUDA_VISIBLE_DEVICES set to them.
On AMD that is ROCR_VISIBLE_DEVICES.
A command also claims the memory, so that your other waiters leave it alone.`,
		Example: `  gpuboard wait --free 20GiB -- python train.py
  gpus=$(gpuboard wait --free 50% --count 2 --timeout 1h) && CUDA_VISIBLE_DEVICES=$gpus python train.py`,
		RunE: action(func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 && cmd.ArgsLenAtDash() != 0 {
				return usage("%q is no flag; quote a size that has a space, and put -- before a command", args[0])
			}
			s, err := source.open()
			if err != nil {
				return err
			}
			if len(args) > 0 && conn == nil {
				return supervise(supervisor.Config{Command: args, Gate: supervisor.HardGate})
			}
			grant, err := flags.wait(cmd, s, gpus, quiet, len(args) > 0)
			if err != nil {
				return err
			}
			if len(args) == 0 {
				_, err := fmt.Println(plain.Line(grant.Visible))
				return err
			}
			_, err = flags.start(cmd.Context(), conn, grant)
			return err
		}),
	}
	flags.add(cmd, "free", "the `size` that must be free on each GPU: 1.5GiB, 1500MB, 8g, 50%")
	cobra.CheckErr(cmd.MarkFlagRequired("free"))
	withEnvironment(cmd, func(f *pflag.FlagSet) {
		f.StringVar(&gpus, "gpus", "", "all, or a `list` of indices and UUIDs to choose among (default: those that CUDA or ROCm shows)")
		f.BoolVar(&quiet, "quiet", false, "show no progress")
	})
	source.add(cmd)
	return cmd
}

// waitFlags are those that wait and run share.
type waitFlags struct {
	free          string
	count         int
	timeout, hold time.Duration

	unclaimed bool // the ledger could not be kept
}

func (w *waitFlags) add(cmd *cobra.Command, name, help string) {
	f := cmd.Flags()
	f.StringVar(&w.free, name, "", help)
	f.IntVar(&w.count, "count", 1, "wait for `N` GPUs")
	durationVar(f, &w.timeout, "timeout", 0, "give up waiting after this time, with exit status 124")
	durationVar(f, &w.hold, "hold", wait.DefaultHold, "the longest time for which the command's claim counts")
}

// wait returns once it can grant the GPUs that the flags ask for.
func (w *waitFlags) wait(cmd *cobra.Command, driver *source.Driver, among string, quiet, claim bool) (grant wait.Grant, err error) {
	r := wait.Request{Count: w.count, Read: driver.Read}
	if r.Free, err = wait.ParseSize(w.free); err != nil {
		return grant, usage("%w", err)
	}
	if r.Selection, err = source.Select(among); err != nil {
		return grant, usage("%w", err)
	}
	if w.count < 1 {
		return grant, usage("--count is %d, and must be 1 at least", w.count)
	}
	if claim {
		r.Hold = w.hold
	}
	ctx, timedOut := cmd.Context(), errors.New("timed out")
	line := statusLine{quiet: quiet, width: width(os.Stderr)}
	r.Progress = line.show
	r.Warn = func(err error) {
		line.clear()
		warn(err)
		w.unclaimed = true
	}
	if w.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, w.timeout, timedOut)
		defer cancel()
	}
	grant, err = wait.For(ctx, r)
	line.clear()
	if errors.Is(err, timedOut) {
		status := cmp.Or(line.last, "waiting for the driver's first reading")
		return grant, exit{statusTimeout, fmt.Errorf("timed out after %v %s", w.timeout, status)}
	}
	return grant, err
}

// start has the command started, on the given GPUs and with their claim if there are any.
func (w *waitFlags) start(ctx context.Context, conn *supervisor.Conn, grant wait.Grant) (*supervisor.Job, error) {
	job, err := conn.Start(ctx, supervisor.Start{Env: grant.Env, GPUs: grant.List})
	if err == nil && grant.GPUs != nil && !w.unclaimed {
		if err := wait.HandOver(job.Root.PID); err != nil {
			warn(err)
		}
	}
	return job, err
}

// A statusLine is redrawn on a terminal, and written now and then to a log.
type statusLine struct {
	quiet bool
	width int
	last  string
	next  time.Time
}

func (l *statusLine) show(status string) {
	l.last = status
	switch {
	case l.quiet:
	case l.width > 0:
		// The terminal itself cuts the line, with wrapping off.
		fmt.Fprint(os.Stderr, clearLine+"\x1b[?7l"+plain.Line(status)+"\x1b[?7h")
	case time.Now().After(l.next):
		l.next = time.Now().Add(5 * time.Minute)
		say("%s", status)
	}
}

func (l *statusLine) clear() {
	if l.width > 0 && l.last != "" && !l.quiet {
		fmt.Fprint(os.Stderr, clearLine)
	}
}
