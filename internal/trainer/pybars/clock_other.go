//go:build !linux

package pybars

// monotonic is never called, since only Linux lets another process's memory be read.
func monotonic() float64 { return 0 }
