// Gpuboard puts a training job's GPUs in TensorBoard beside its loss, and says
// where GPU time was lost. "gpuboard help" lists its commands.
package main

import (
	"fmt"
	"os"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/gpuboard/gpuboard/internal/job/supervisor"
	"github.com/gpuboard/gpuboard/internal/source"
)

// version is set by the linker.
var version string

func main() { os.Exit(execute(os.Args[1:])) }

func execute(args []string) int {
	conn, args := supervisor.Connect(args)
	root := newRoot(conn)
	root.SetArgs(args)
	cmd, err := root.ExecuteC()
	if err == nil {
		return 0
	}
	return fail(cmd, args, err)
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
	root.SetFlagErrorFunc(explainFlagError)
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
