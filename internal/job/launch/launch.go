// Package launch runs the user's command as transparently as env(1) does, while
// gpuboard stays alive beside it.
//
// The command shares gpuboard's standard streams, terminal and process group, so
// prompts, progress bars and Ctrl-Z need no help. Nothing ties its life to ours.
package launch

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
)

// A StartError says that the command could not be started.
type StartError struct {
	Status int // as a shell gives it: 127 if not found, and otherwise 126
	Err    error
}

func (e *StartError) Error() string { return e.Err.Error() }

// A Job is a running command.
type Job struct {
	*Child
	relay *relay
}

// Close ends the processes that watch for signals. Call it before the exit.
func (j *Job) Close() { j.relay.dismiss() }

// Start starts a command, with further environment variables. From then on, for
// the rest of the process's life, signals are passed on to it and end nothing here.
func Start(argv, env []string) (*Job, error) {
	relay := newRelay(argv)
	child, err := start(argv, env)
	if err != nil {
		relay.dismiss()
	}
	if errors.Is(err, syscall.EAGAIN) { // the relay's processes may have used up "ulimit -u"
		child, err = start(argv, env)
	}
	if err != nil {
		status := 126
		if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
			status = 127
		}
		for errors.Unwrap(err) != nil {
			err = errors.Unwrap(err)
		}
		if status == 127 && strings.Contains(argv[0], "=") {
			err = fmt.Errorf(`%w; set variables before gpuboard, or put "env" before them`, err)
		}
		return nil, &StartError{status, fmt.Errorf("cannot run %q: %w", argv[0], err)}
	}
	relay.passOnTo(child)
	return &Job{child, relay}, nil
}

func start(argv, env []string) (*Child, error) {
	path, err := exec.LookPath(argv[0])
	if errors.Is(err, exec.ErrNotFound) && isOnPath(argv[0]) {
		return nil, fs.ErrPermission
	} else if err != nil && !errors.Is(err, exec.ErrDot) { // a "." on PATH is the user's choice
		return nil, err
	}
	child, err := startCommand(path, argv, env)
	if errors.Is(err, syscall.ENOEXEC) { // a script without a #! line
		return startCommand("/bin/sh", append([]string{"sh", path}, argv[1:]...), env)
	}
	return child, err
}

// isOnPath reports whether a file of that name is there, executable or not.
func isOnPath(name string) bool {
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		if info, err := os.Stat(filepath.Join(dir, name)); err == nil && info.Mode().IsRegular() {
			return true
		}
	}
	return false
}
