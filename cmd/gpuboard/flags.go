package main

import (
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/gpuboard/gpuboard/internal/logdir"
	"github.com/gpuboard/gpuboard/internal/source"
)

// choices offers a flag's values to shell completion.
func choices(cmd *cobra.Command, flag string, values ...string) {
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp)))
}

// fromEnvironment is the annotation of a flag that has a variable.
const fromEnvironment = "environment"

// withEnvironment adds flags that can also be given as GPUBOARD_<FLAG>.
func withEnvironment(cmd *cobra.Command, add func(*pflag.FlagSet)) {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.SortFlags, cmd.Flags().SortFlags = false, false
	add(flags)
	flags.VisitAll(func(f *pflag.Flag) { f.Annotations = map[string][]string{fromEnvironment: nil} })
	cmd.Flags().AddFlagSet(flags)
	cmd.PreRunE = readEnvironment
}

func variableOf(f *pflag.Flag) string {
	return "GPUBOARD_" + strings.ToUpper(strings.ReplaceAll(f.Name, "-", "_"))
}

func readEnvironment(cmd *cobra.Command, _ []string) (err error) {
	cmd.Flags().VisitAll(func(f *pflag.Flag) {
		variable := variableOf(f)
		if _, ok := f.Annotations[fromEnvironment]; ok && !f.Changed && os.Getenv(variable) != "" {
			if setErr := f.Value.Set(os.Getenv(variable)); setErr != nil {
				err = usage("invalid value %q in %s: %v", os.Getenv(variable), variable, setErr)
			}
		}
	})
	return err
}

// A sourceFlag is --source.
type sourceFlag struct{ name string }

func (s *sourceFlag) add(cmd *cobra.Command) {
	withEnvironment(cmd, func(f *pflag.FlagSet) {
		f.StringVar(&s.name, "source", "auto", "how to read the GPUs: nvml or smi for NVIDIA, amd, or auto for the first that works")
	})
	choices(cmd, "source", source.Names...)
}

func (s *sourceFlag) open() (*source.Driver, error) {
	driver, err := source.New(s.name)
	if err != nil {
		return nil, usage("--source: %w", err)
	}
	return driver, nil
}

// checkLogDir checks a --logdir that has no default.
func checkLogDir(root string) error {
	if root == "" {
		return usage("--logdir is required: the directory to write to")
	}
	if _, err := logdir.Abs(root); err != nil {
		return usage("%w", err)
	}
	return nil
}
