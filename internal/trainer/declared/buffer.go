// Package declared carries what a Python program declares through gpuboard's API: its
// steps, its phases, and the exception that ended it.
//
// The program writes these into shared memory, which takes no system call and so cannot
// block. Whoever records the program reads them at its own pace. That is the monitor's
// child process, that of another rank, or "gpuboard run".
package declared

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"os"
	"slices"
	"strings"
	"time"
	"unicode"
)

// The layout of a Buffer, which python/gpuboard/_buffer.py has too. Texts end in a NUL.
const (
	phaseAt = 0 // one byte: the number of the current phase, or 0 for none

	namesAt  = 256 // of the phases, from number 1
	nameSize = 256
	maxNames = 32

	// Each step is four little-endian int64s: a serial number from 1, the Unix time in
	// nanoseconds, the step, and the XOR of those three, which shows a torn write.
	// The first step keeps the first slot, and the later ones share the rest as a ring.
	stepsAt  = namesAt + maxNames*nameSize
	stepSize = 32
	maxSteps = 1024

	exceptionAt   = stepsAt + maxSteps*stepSize // a line with its type, and then the end of its traceback
	exceptionSize = 32 << 10

	runsAt   = exceptionAt + exceptionSize // in JSON, and the only part that recorders write
	runsSize = 16 << 10

	// Size is that of a Buffer's file.
	Size = runsAt + runsSize
)

// filePrefix begins the name of a Buffer's file, which is deleted once it is open.
const filePrefix = "gpuboard-declared-"

// A Buffer is the memory of one GpuMonitor, as a file. It is safe for concurrent use.
type Buffer struct{ *os.File }

// read returns zeros where the file gives nothing.
func (b Buffer) read(at, size int) []byte {
	data := make([]byte, size)
	_, _ = b.ReadAt(data, int64(at))
	return data
}

func (b Buffer) text(at, size int) []byte {
	text, _, _ := bytes.Cut(b.read(at, size), []byte{0})
	return text
}

// phase returns what the program is doing, or "". The name is made fit for a tag.
func (b Buffer) phase() string {
	const maxLength = 40
	number := int(b.read(phaseAt, 1)[0])
	if number == 0 || number > maxNames {
		return ""
	}
	word := []rune(strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) || r == '-' {
			return r
		}
		return '_'
	}, string(b.text(namesAt+(number-1)*nameSize, nameSize))))
	return string(word[:min(len(word), maxLength)])
}

// hasPhases reports whether the program has ever declared one.
func (b Buffer) hasPhases() bool { return b.read(namesAt, 1)[0] != 0 }

type step struct {
	serial int64
	time   time.Time
	step   int64
}

// stepsAfter returns those with a higher serial number that the ring still holds, in order.
func (b Buffer) stepsAfter(serial int64) (steps []step) {
	var ring [maxSteps * stepSize]byte
	_, _ = b.ReadAt(ring[:], stepsAt)
	for slot := range slices.Chunk(ring[:], stepSize) {
		field := func(i int) int64 { return int64(binary.LittleEndian.Uint64(slot[8*i:])) }
		if field(0) > serial && field(0)^field(1)^field(2) == field(3) {
			steps = append(steps, step{field(0), time.Unix(0, field(1)), field(2)})
		}
	}
	slices.SortFunc(steps, func(a, b step) int { return cmp.Compare(a.serial, b.serial) })
	return steps
}

// An Exception is one that has ended a monitor.
type Exception struct {
	Type      string
	Traceback string // it may hold secrets
	Rank      *int   // nil unless several ranks have a monitor
}

// Exception reports false if the monitor runs, or has ended without one.
func (b Buffer) Exception() (e Exception, ok bool) {
	e.Type, e.Traceback, ok = strings.Cut(string(b.text(exceptionAt, exceptionSize)), "\n")
	return e, ok
}

// A Run is a recording that covers the program.
type Run struct {
	ID   string // which stays when the recording moves
	Name string // in TensorBoard
	// A path need not be the UTF-8 that JSON takes.
	LogDir, Dir []byte
}

// Runs returns the recordings that have covered the program: one, unless a rank has taken over from another.
func (b Buffer) Runs() (runs []Run) {
	_ = json.Unmarshal(b.text(runsAt, runsSize), &runs) // there are none at first
	return runs
}

// setRun adds a run, or replaces the one with its ID.
func (b Buffer) setRun(run Run) {
	runs := slices.DeleteFunc(b.Runs(), func(r Run) bool { return r.ID == run.ID })
	if text, _ := json.Marshal(append(runs, run)); len(text) < runsSize {
		_, _ = b.WriteAt(append(text, 0), runsAt) // it is memory
	}
}
