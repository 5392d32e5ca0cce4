// Gpuboard puts a training job's GPUs in TensorBoard beside its loss, and says
// where GPU time was lost. "gpuboard help" lists its commands.
package main

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"slices"

	"github.com/spf13/cobra"

	"github.com/gpuboard/gpuboard/internal/job/launch"
	"github.com/gpuboard/gpuboard/internal/job/supervisor"
	"github.com/gpuboard/gpuboard/internal/source"
)

// version is set by the linker.
var version string

// Exit statuses, besides 0 and those of a command.
const (
	statusFailure     = 1
	statusUsage       = 2
	statusGate        = 3 // a gate was not passed, or could not be judged
	statusTimeout     = 124
	statusBeforeStart = 125
)

// An exit ends gpuboard with a given status, and a message if it has an error.
type exit struct {
	status int
	err    error
}

func (e exit) Error() string { return fmt.Sprint(e.err) }

func usage(format string, args ...any) error { return exit{statusUsage, fmt.Errorf(format, args...)} }

func main() { os.Exit(execute(os.Args[1:])) }

func execute(args []string) int {
	conn, args := supervisor.Connect(args)
	root := newRoot(conn)
	root.SetArgs(args)
	cmd, err := root.ExecuteC()
	if err == nil {
		return 0
	}
	e, ok := errors.AsType[exit](err)
	if !ok {
		e = exit{statusUsage, err} // cobra's own
	}
	if e.err == nil {
		return e.status
	}
	say("%v", e.err)
	if e.status == statusUsage {
		say("see \"%s --help\"", cmd.CommandPath())
	}
	// Beside a command, a status of 1 or 2 could be taken for the command's.
	dash := slices.Index(args, "--")
	hasCommand := cmd.Name() == "run" && !errors.Is(e.err, errNoCommand) || cmd.Name() == "wait" && dash >= 0 && dash < len(args)-1
	if hasCommand && e.status <= statusUsage {
		return statusBeforeStart
	}
	return e.status
}

// action gives the errors of a command's work their exit status.
func action(work func(cmd *cobra.Command, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		err := work(cmd, args)
		if start, ok := errors.AsType[*launch.StartError](err); ok {
			return exit{start.Status, err}
		}
		if refusal, ok := errors.AsType[*supervisor.Refusal](err); ok {
			return exit{status: refusal.Status}
		}
		if _, ok := errors.AsType[exit](err); ok || err == nil {
			return err
		}
		return exit{statusFailure, err}
	}
}

// newRoot takes the link to the supervisor if this process is its helper, and else nil.
// The two parse the same arguments, and each then plays its part in the command.
func newRoot(conn *supervisor.Conn) *cobra.Command {
	cobra.EnableCommandSorting = false
	root := &cobra.Command{
		Use:   "gpuboard",
		Short: "Put a training job's GPUs in TensorBoard, and see where GPU time was lost",
		Example: `  gpuboard run --logdir runs/exp1 -- python train.py
  tensorboard --logdir runs`,
		Version:       describeBuild(),
		SilenceErrors: true,
		SilenceUsage:  true,
		PersistentPreRun: func(cmd *cobra.Command, args []string) {
			if cmd.Flags().Lookup("source") != nil && len(args) == 0 { // with a command, the helper loads the driver
				shieldStdout()
			}
			if cmd.Name() == "report" || cmd.Name() == "compare" {
				debug.SetGCPercent(15) // or garbage would double the memory that hundreds of nodes take
			}
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 { // after --
				return usage("nothing was run: that takes gpuboard run -- COMMAND")
			}
			return cmd.Help()
		},
	}
	root.SetFlagErrorFunc(suggestFlag)
	root.AddCommand(newRun(conn), newRecord(), newReport(), newCompare(), newWhy(), newInfo(), newWait(conn), newImport(), newExport(), newDemo(), newPython())
	return root
}

func describeBuild() string {
	v := version
	if info, ok := debug.ReadBuildInfo(); ok && v == "" {
		v = info.Main.Version
	}
	return fmt.Sprintf("%s (%s/%s, %s)", v, runtime.GOOS, runtime.GOARCH, source.Built())
}
