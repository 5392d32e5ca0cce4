package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// onOneLine rewords the suggestions that cobra lists under an unknown command.
func onOneLine(err error) error {
	message, suggestions, ok := strings.Cut(err.Error(), "\n\nDid you mean this?")
	if !ok {
		return err
	}
	return fmt.Errorf("%s; did you mean %s?", message, strings.Join(strings.Fields(suggestions), " or "))
}

// explainFlagError rewords pflag's errors where they do not say what to do.
func explainFlagError(cmd *cobra.Command, err error) error {
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok {
		return suggestFlag(cmd, unknown)
	}
	if invalid, ok := errors.AsType[*pflag.InvalidValueError](err); ok && invalid.GetFlag().Value.Type() == "int" {
		return usage("--%s takes a whole number, and was given %q", invalid.GetFlag().Name, invalid.GetValue())
	}
	return err
}

// suggestFlag adds to the error the flags that were most likely meant.
func suggestFlag(cmd *cobra.Command, unknown *pflag.NotExistError) error {
	letters := strings.NewReplacer("-", "", "_", "").Replace
	typed := letters(strings.ToLower(unknown.GetSpecifiedName()))
	var meant []string
	cmd.Flags().VisitAll(func(f *pflag.Flag) {
		if len(typed) > 2 && strings.Contains(letters(f.Name), typed) {
			meant = append(meant, "--"+f.Name)
		}
	})
	if meant == nil {
		return unknown
	}
	return usage("%w; did you mean %s?", unknown, strings.Join(meant, " or "))
}

// one accepts exactly one argument.
func one(name string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) != 1 {
			return usage("%s takes one %s, and was given %d", cmd.Name(), name, len(args))
		}
		return nil
	}
}

// oneOrMore accepts any arguments, if there is at least one.
func oneOrMore(name string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			return usage("%s takes one %s or more, and was given none", cmd.Name(), name)
		}
		return nil
	}
}

// none accepts no argument.
func none(cmd *cobra.Command, args []string) error {
	if len(args) > 0 {
		return usage("%s takes only flags, and was given %q", cmd.Name(), args[0])
	}
	return nil
}

// exclusive refuses two of the flags together. Cobra has such a check, whose message is hard to read.
func exclusive(cmd *cobra.Command, flags ...string) error {
	given := slices.DeleteFunc(flags, func(flag string) bool { return !cmd.Flags().Changed(flag) })
	if len(given) > 1 {
		return usage("--%s and --%s do not go together: give one of them", given[0], given[1])
	}
	return nil
}
