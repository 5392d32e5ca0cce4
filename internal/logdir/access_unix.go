//go:build unix

package logdir

import "golang.org/x/sys/unix"

// mayWrite asks for the permission to make files in a directory, without making one.
func mayWrite(dir string) error { return unix.Access(dir, unix.W_OK|unix.X_OK) }
