//go:build !unix

package logdir

// mayWrite cannot tell here, without making a file.
func mayWrite(string) error { return nil }
