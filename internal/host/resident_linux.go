package host

// Resident returns the resident memory of a process, or 0 once it has ended.
func Resident(pid int) (gib float64) {
	s, _ := new(files).stat(pid)
	return s.bytes / (1 << 30)
}
