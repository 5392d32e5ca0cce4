package amd

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
)

// The most bytes that are read of a file. sysfs gives a whole file in one read.
const (
	textSize  = 128
	tableSize = 4096
)

// A file is one of a card's files in sysfs, with the outcome of its last read.
type file struct {
	task
	path     string
	keepOpen bool
	handle   handle
	data     []byte
	err      error
}

func newFile(dir, name string, size int) *file {
	f := &file{path: filepath.Join(dir, name), data: make([]byte, 0, size)}
	f.work = func() {
		f.data, f.err = f.handle.read(f.path, f.data)
		if !f.keepOpen {
			f.handle.close()
		}
	}
	return f
}

// close leaves a file that is stuck to its reader.
func (f *file) close() {
	if !f.running.Load() {
		f.handle.close()
	}
}

// bytes returns what the last batch read.
func (f *file) bytes() ([]byte, error) {
	if f.late {
		return nil, f.fail(errHung)
	}
	if f.err != nil {
		return nil, f.fail(f.err)
	}
	return f.data, nil
}

func (f *file) fail(err error) error { return fmt.Errorf("%s: %w", filepath.Base(f.path), err) }

// text is empty if the read failed.
func (f *file) text() string {
	if f.late {
		return ""
	}
	return string(trim(f.data))
}

func trim(data []byte) []byte { return bytes.Trim(data, " \t\r\n\x00") }

var errNoNumber = errors.New("it holds no number")

// parseNumber reads a file that holds one decimal number.
func parseNumber(data []byte) (float64, error) {
	n, err := strconv.ParseInt(string(trim(data)), 10, 64)
	if err != nil || n == math.MaxUint32 { // All ones means that the firmware has no value.
		return math.NaN(), errNoNumber
	}
	return float64(n), nil
}

// unsupported reports whether an error says that the card has no such value.
func unsupported(err error) bool {
	causes := []error{fs.ErrNotExist, errors.ErrUnsupported, syscall.EINVAL, errNoNumber, errUnknownTable}
	return slices.ContainsFunc(causes, func(cause error) bool { return errors.Is(err, cause) })
}

// A sensor is a value that a card may give in one of several files. It keeps to
// the first file that works, so that a series never mixes two measurements.
type sensor[T any] struct {
	files []*file
	parse func([]byte) (T, error)
	quick bool // it is read at every sample, and not only at detail samples
	state sensorState
	asked bool // in the present reading
}

type sensorState int

const (
	untried sensorState = iota
	silent              // it has never given a value, so it is tried at detail samples only
	proven
)

func newSensor[T any](parse func([]byte) (T, error), size int, dir string, names ...string) *sensor[T] {
	s := &sensor[T]{parse: parse}
	for _, name := range names {
		if dir != "" {
			s.files = append(s.files, newFile(dir, name, size))
		}
	}
	return s
}

func (s *sensor[T]) close() {
	for _, f := range s.files {
		f.close()
	}
}

// ask adds the sensor's files to a batch, if it is due.
func (s *sensor[T]) ask(b *batch, detail bool) {
	s.asked = detail || s.quick && s.state != silent
	if s.asked {
		for _, f := range s.files {
			b.add(&f.task)
		}
	}
}

// value returns what the batch read. There is no error if the sensor was not
// asked, or if the card has no such value.
func (s *sensor[T]) value() (value T, ok bool, fault error) {
	if !s.asked {
		return value, false, nil
	}
	s.asked = false
	for i, f := range s.files {
		data, err := f.bytes()
		if err == nil {
			if value, err = s.parse(data); err == nil {
				s.files, s.state = s.files[i:i+1], proven
				f.keepOpen = s.quick
				return value, true, nil
			}
			err = f.fail(err)
		}
		if s.state == proven || !unsupported(err) {
			fault = cmp.Or(fault, err)
		}
	}
	if fault == nil {
		s.state = silent
	}
	return value, false, fault
}
