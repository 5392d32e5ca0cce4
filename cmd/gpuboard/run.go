package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/gpuboard/gpuboard/internal/frame"
	"github.com/gpuboard/gpuboard/internal/job/supervisor"
	"github.com/gpuboard/gpuboard/internal/job/wait"
	"github.com/gpuboard/gpuboard/internal/logdir"
	"github.com/gpuboard/gpuboard/internal/sidecar"
)

var errNoCommand = errors.New("there is no command to run: gpuboard run [flags] -- python train.py")

func newRun(conn *supervisor.Conn) *cobra.Command {
	var (
		flags   recordFlags
		waiting waitFlags
	)
	cmd := &cobra.Command{
		Use:   "run [flags] -- COMMAND...",
		Short: "Record while a command runs",
		Long: `Run a command as it would run alone, record its GPUs, and exit with its status.
The command starts even if nothing can be recorded, unless --strict is given.
--kill-hung, and the flags that run shares with record, can also be set as GPUBOARD_<FLAG>.`,
		Example: `  gpuboard run --logdir runs/exp1 -- python train.py
  gpuboard run --wait-free 20GiB -- python train.py
  srun gpuboard run --logdir runs/exp1 -- python train.py`,
		RunE: action(func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return exit{statusUsage, errNoCommand}
			}
			if err := flags.check(); err != nil {
				return err
			}
			if f := cmd.Flags(); !f.Changed("wait-free") && slices.ContainsFunc([]string{"count", "timeout", "hold"}, f.Changed) {
				return usage("--count, --timeout and --hold go with --wait-free")
			}
			if conn == nil {
				return supervise(supervisor.Config{Command: args, Gate: gateOf(cmd, &flags), Records: true, Warn: warnOfRecorder(flags.LogDir)})
			}
			job, err := conn.Job(cmd.Context())
			if job == nil && err == nil {
				job, err = passGate(cmd, conn, &flags, &waiting)
			}
			if err != nil {
				return err
			}
			return recordJob(cmd.Context(), conn, &flags, job)
		}),
	}
	cmd.Flags().SetInterspersed(false) // flags after the command's name are the command's
	flags.add(cmd)
	withEnvironment(cmd, func(f *pflag.FlagSet) {
		f.BoolVar(&flags.KillHung, "kill-hung", false, "end a job that is hung, so that it can be requeued; it needs --hang-after")
	})
	waiting.add(cmd, "wait-free", "first wait for GPUs with this `size` free, and use just those")
	return cmd
}

// supervise is the supervisor's part of run and wait.
func supervise(c supervisor.Config) error {
	sidecar.Frugal()
	c.HelperArgs = os.Args[1:]
	status, err := supervisor.Run(c)
	if err != nil {
		return err
	}
	return exit{status: status}
}

// warnOfRecorder returns a function that adds to the supervisor's last warning where
// the samples are that have not reached the logdir.
func warnOfRecorder(logDir string) func(error) {
	root, _ := logdir.Abs(cmp.Or(logDir, sidecar.DefaultParent)) // now, since asking for the working directory can hang with the disk
	return func(err error) {
		if errors.Is(err, supervisor.ErrUnfinished) {
			if spools := logdir.SpoolsUnder(root); spools != nil {
				err = fmt.Errorf("%w; %s", err, logdir.Undelivered(strings.Join(spools, " and ")))
			}
		}
		warn(err)
	}
}

// gateOf says whether the flags make the command wait for the driver.
func gateOf(cmd *cobra.Command, flags *recordFlags) supervisor.Gate {
	switch {
	case flags.strict || cmd.Flags().Changed("wait-free"):
		return supervisor.HardGate
	case flags.namesGPUs():
		return supervisor.SoftGate
	}
	return supervisor.NoGate
}

// passGate waits and checks as the flags ask, and then has the command started.
func passGate(cmd *cobra.Command, conn *supervisor.Conn, flags *recordFlags, waiting *waitFlags) (_ *supervisor.Job, err error) {
	var grant wait.Grant
	if cmd.Flags().Changed("wait-free") {
		if grant, err = waiting.wait(cmd, flags.Source, flags.GPUs, flags.quiet, true); err != nil {
			return nil, err
		}
		flags.GPUs = grant.List
	}
	if _, err := flags.prepare(cmd.Context(), false); err != nil {
		return nil, err
	}
	return waiting.start(cmd.Context(), conn, grant)
}

// recordJob records until the supervisor says that the job has ended.
func recordJob(ctx context.Context, conn *supervisor.Conn, flags *recordFlags, job *supervisor.Job) error {
	flags.GPUs, flags.Began = cmp.Or(job.GPUs, flags.GPUs), job.Began.Local()
	s, err := sidecar.New(flags.Options)
	if err != nil {
		return err
	}
	ctx, ended := context.WithCancel(ctx)
	outcome := sync.OnceValue(func() frame.Outcome {
		defer ended()
		o, _ := conn.Wait(ctx) // it fails only with the supervisor gone, and then nothing is known
		return o
	})
	go outcome()
	flags.record(ctx, s, sidecar.Job{
		Root: job.Root, Launched: true, Launcher: job.Launcher, Streams: job.Streams,
		Outcome: outcome, ReadStacks: conn.ReadStacks, End: conn.End, DelayExit: conn.DelayExit,
		Earlier: earlierRecorders(job),
		Share: func(ctx context.Context, name, logDir string) error {
			return conn.SetMemo(ctx, supervisor.Memo{Name: name, LogDir: []byte(logDir)})
		},
	})
	return nil
}

func earlierRecorders(job *supervisor.Job) sidecar.Earlier {
	earlier := sidecar.Earlier{Deaths: job.Deaths, Name: job.Memo.Name, LogDir: string(job.Memo.LogDir)}
	if job.Crash != "" {
		earlier.Crash = fmt.Errorf("%w: %s", frame.ErrRecorderGaveUp, job.Crash)
	}
	return earlier
}
