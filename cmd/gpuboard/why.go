package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/gpuboard/gpuboard/internal/failure"
	"github.com/gpuboard/gpuboard/internal/frame"
	"github.com/gpuboard/gpuboard/internal/logdir"
	"github.com/gpuboard/gpuboard/internal/plain"
	"github.com/gpuboard/gpuboard/internal/render"
)

func newWhy() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "why FILE...",
		Short: "Say why a job died, from its saved output",
		Long: `Find the error that ended a job, under its peers' timeouts and its launcher's traceback.
The files are the output of one job, such as those of its nodes. With - or no FILE, read the standard input.`,
		Example: `  gpuboard why slurm-4100.out
  gpuboard why logs/node*.err --json
  kubectl logs trainer-0 | gpuboard why`,
		RunE: action(func(_ *cobra.Command, names []string) error {
			if len(names) == 0 && term.IsTerminal(int(os.Stdin.Fd())) {
				return usage("why takes a job's output: give a FILE, or pipe it in")
			}
			if len(names) == 0 {
				names = []string{"-"}
			}
			var finder failure.Finder
			for _, name := range names {
				output, err := readOutput(name)
				if err != nil {
					return err
				}
				if output == "" && len(names) == 1 { // among several, as with a job's .out and .err, that is usual
					say("warning: the output is empty; a job's errors may be in another file")
				}
				finder.Add(name, output)
			}
			return printWhy(finder.Root(), len(names) > 1, asJSON)
		}),
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON, whose failure is null if there is none")
	return cmd
}

func readOutput(name string) (string, error) {
	file := os.Stdin
	if name != "-" {
		var err error
		if file, err = os.Open(name); err != nil {
			return "", err
		}
		defer file.Close()
	}
	if info, err := file.Stat(); err == nil && (info.IsDir() || logdir.IsEventFile(info.Name())) {
		return "", usage("%s is no job's output: give a file with what it printed, or read a recording with gpuboard report", name)
	}
	output, err := failure.Tail(file)
	if _, namesFile := errors.AsType[*fs.PathError](err); err != nil && !namesFile {
		err = fmt.Errorf("%s: %w", name, err)
	}
	return output, err
}

func printWhy(root *failure.Result, hasSeveral, asJSON bool) error {
	var answer struct {
		Failure *frame.Failure `json:"failure"`
		Output  string         `json:"output,omitempty"`
		Message string         `json:"message,omitempty"`
		Advice  string         `json:"advice,omitempty"`
	}
	text := "No failure was found in this output.\n"
	if root != nil {
		answer.Failure, answer.Message, answer.Advice = &root.Failure, plain.Line(root.Message), render.FailureAdvice(&root.Failure)
		if hasSeveral {
			answer.Output = root.Output
		}
		text = render.Why(answer.Failure, answer.Message, answer.Output, styleFor(os.Stdout))
	}
	if asJSON {
		return printJSON(answer)
	}
	_, err := fmt.Print(text)
	return err
}
