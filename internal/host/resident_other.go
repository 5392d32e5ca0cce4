//go:build !linux

package host

// Resident returns 0: only Linux tells gpuboard which of a job's processes are its ranks.
func Resident(int) (gib float64) { return 0 }
