// Package statedir is where one user's gpuboard processes on a host keep what they
// share: the ledgers, and the samples that wait for their logdir.
package statedir

import (
	"cmp"
	"fmt"
	"os"
)

// Variable names the environment variable that moves the directory.
const Variable = "GPUBOARD_STATE_DIR"

func path() string { return cmp.Or(os.Getenv(Variable), defaultDir()) }

// Find returns the directory, if it exists and only this user can write it.
func Find() (string, error) {
	info, err := os.Lstat(path())
	if err == nil && (!info.IsDir() || !isPrivate(info)) {
		err = fmt.Errorf("%s is not a directory that only this user can write", path())
	}
	return path(), err
}

// Make is [Find], but creates the directory first.
func Make() (dir string, err error) {
	if err = os.MkdirAll(path(), 0o700); err == nil {
		dir, err = Find()
	}
	if err != nil {
		return "", fmt.Errorf("%w; %s can name another directory", err, Variable)
	}
	return dir, nil
}
