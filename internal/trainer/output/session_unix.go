//go:build unix

package output

import "golang.org/x/sys/unix"

// session costs a small part of any read from /proc. It is -1 for a process that has ended.
func session(pid int) int {
	id, _ := unix.Getsid(pid)
	return id
}
