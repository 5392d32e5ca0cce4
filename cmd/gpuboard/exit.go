package main

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/gpuboard/gpuboard/internal/job/launch"
	"github.com/gpuboard/gpuboard/internal/job/supervisor"
)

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

// fail prints a command's error, and returns the exit status for it.
func fail(cmd *cobra.Command, args []string, err error) int {
	e, ok := errors.AsType[exit](err)
	if !ok { // cobra's own
		e = exit{statusUsage, onOneLine(err)}
	}
	if e.err == nil {
		return e.status
	}
	say("%v", e.err)
	if e.status == statusUsage {
		say("see \"%s --help\"", cmd.CommandPath())
	}
	// Beside a command, a status of 1 or 2 could be taken for the command's.
	if e.status <= statusUsage && hasCommand(cmd, args, e.err) {
		return statusBeforeStart
	}
	return e.status
}

// hasCommand reports whether gpuboard was given a command to run, even if its own flags could not be parsed.
func hasCommand(cmd *cobra.Command, args []string, err error) bool {
	switch cmd.Name() {
	case "run":
		return !errors.Is(err, errNoCommand)
	case "wait":
		dash := slices.Index(args, "--")
		return dash >= 0 && dash < len(args)-1
	}
	return false
}
