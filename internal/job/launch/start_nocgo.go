//go:build unix && !(linux && cgo)

package launch

import (
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"syscall"
)

// canBeAWitness says that this binary lacks witness_linux.c.
const canBeAWitness = false

// ignoredAtStart lacks all but SIGHUP and SIGINT, since Go keeps no note of others.
var ignoredAtStart = slices.DeleteFunc(slices.Clone(passed), func(sig syscall.Signal) bool { return !signal.Ignored(sig) })

// startProcess starts the command with what Go has left of gpuboard's inheritance,
// and further variables.
func startProcess(path string, argv, env []string) (*os.Process, error) {
	for _, sig := range ignoredAtStart {
		signal.Ignore(sig)
		defer catch(sig) // the command may set a handler of its own
	}
	cmd := &exec.Cmd{Path: path, Args: argv, Env: append(os.Environ(), env...), Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr}
	err := cmd.Start()
	return cmd.Process, err
}
