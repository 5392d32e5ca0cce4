//go:build unix && !linux

package launch

import "syscall"

func systemSignals() []syscall.Signal { return nil }

// AdoptOrphans does nothing, since only Linux has subreapers.
func AdoptOrphans() {}

// withBlocked just calls f, since Go gives no access to a thread's signal mask here.
func withBlocked(_ []syscall.Signal, f func()) { f() }
