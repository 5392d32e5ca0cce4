package gpulog

import "io"

// A hookedReader calls a function before each read.
type hookedReader struct {
	in     io.Reader
	before func() error
}

// A hookError is an error of that function, and no failure to read.
type hookError struct{ error }

func (r *hookedReader) Read(p []byte) (int, error) {
	if err := r.before(); err != nil {
		return 0, hookError{err}
	}
	return r.in.Read(p)
}
