package main

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/gpuboard/gpuboard/internal/analysis"
	"github.com/gpuboard/gpuboard/internal/job/launch"
	"github.com/gpuboard/gpuboard/internal/pymonitor"
	"github.com/gpuboard/gpuboard/internal/render"
	"github.com/gpuboard/gpuboard/internal/render/page"
	"github.com/gpuboard/gpuboard/internal/sidecar"
	"github.com/gpuboard/gpuboard/internal/trainer/declared"
)

// newPython returns the commands that the Python package runs. The two are installed
// together, so these may change with any version.
func newPython() *cobra.Command {
	cmd := &cobra.Command{Use: "__python", Hidden: true}
	cmd.AddCommand(newPythonServe(), newPythonReport())
	return cmd
}

// newPythonServe has the flags of record for the sake of their GPUBOARD_<FLAG> variables.
func newPythonServe() *cobra.Command {
	var flags recordFlags
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Record for the monitors of the parent process, which sends requests on stdin",
		Args:  none,
		RunE: action(func(*cobra.Command, []string) error {
			launch.DiscardSignals() // a scheduler sends them to every process, and the job may yet save a checkpoint
			sidecar.Frugal()
			flags.quiet = true
			if err := flags.check(); err != nil {
				return err
			}
			server := pymonitor.Server{Logger: flags.Logger, Options: func() (o sidecar.Options, err error) {
				o = flags.Options
				o.Source, err = flags.source.open()
				return o, err
			}}
			server.Serve(os.Stdin)
			return nil
		}),
	}
	flags.add(cmd)
	cmd.PreRunE = func(cmd *cobra.Command, args []string) error {
		os.Stderr = os.Stdout // the job's stderr, which leaves descriptor 2 to the dump of a crash
		return readEnvironment(cmd, args)
	}
	return cmd
}

func newPythonReport() *cobra.Command {
	var isRunning bool
	cmd := &cobra.Command{
		Use:   "report",
		Short: "Print the JSON, the text and the page of a report, for the monitor whose buffer is stdin",
		Args:  none,
		RunE: action(func(*cobra.Command, []string) error {
			logDir, runs, err := pymonitor.Load(declared.Buffer{File: os.Stdin}, isRunning, warn)
			if err != nil {
				warn(err)
			}
			name := filepath.Base(cmp.Or(logDir, "nothing was recorded"))
			r := analysis.Options{Now: time.Now(), Name: name}.Report(runs...)
			text := "Nothing has been recorded.\n"
			if len(runs) > 0 {
				text = render.Text(r, render.Style{})
			}
			input := pageInput(logDir, r)
			input.Name = name
			var html strings.Builder
			if err := page.Report(&html, input); err != nil {
				return err
			}
			return printJSON(map[string]any{"JSON": render.JSON(r), "Text": text, "Page": html.String()})
		}),
	}
	cmd.Flags().BoolVar(&isRunning, "running", false, "wait a moment for the first sample")
	return cmd
}
