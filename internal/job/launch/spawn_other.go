//go:build !unix

package launch

import (
	"os"
	"os/exec"
	"syscall"
)

// Spawn starts cmd, whose streams must be files or nil.
func Spawn(cmd *exec.Cmd) (*Child, error) {
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	child := &Child{process: cmd.Process, done: make(chan struct{})}
	go func() {
		defer close(child.done)
		child.status.ExitCode = 125 // gpuboard's own failure, should the wait give no status
		if state, err := cmd.Process.Wait(); err == nil {
			child.status = state.Sys().(syscall.WaitStatus)
		}
	}()
	return child, nil
}

func startCommand(path string, argv, env []string) (*Child, error) {
	return Spawn(&exec.Cmd{Path: path, Args: argv, Env: append(os.Environ(), env...), Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr})
}

// WriteFreely calls write, which nothing stops here.
func WriteFreely(write func()) { write() }

// AdoptOrphans does nothing, since only Linux has subreapers.
func AdoptOrphans() {}
