package procstat

import (
	"time"

	"golang.org/x/sys/unix"
)

// Since returns the time that has passed since a moment that is counted from boot, as Stat.Started is.
func Since(t Ticks) time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_BOOTTIME, &now) // every kernel that Go supports has it
	return time.Duration(now.Nano()) - t.Duration()
}
