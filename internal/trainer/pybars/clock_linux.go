package pybars

import "golang.org/x/sys/unix"

// monotonic returns what Python's time.monotonic does.
func monotonic() float64 {
	var t unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &t) // every kernel has this clock
	return float64(t.Nano()) / 1e9
}
