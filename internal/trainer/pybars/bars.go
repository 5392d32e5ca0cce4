// Package pybars reads the progress bars of tqdm and rich from the memory of a
// 64-bit CPython 3.10 to 3.15. So it does not matter where they are drawn.
//
// The process runs on meanwhile, and frees and reuses the objects that are being
// read. Each bar is therefore read twice, and counts only if both readings agree.
package pybars

import (
	"cmp"
	"slices"
	"time"
)

const (
	// attempts is how often a process is read before the reading is dropped as torn.
	attempts = 4
	// maxBars bounds the bars that are read of each library.
	maxBars = 32
)

// A Memory is that of another process. After a failure it gives zeros, until Reset.
type Memory interface {
	// Gather reads size bytes from each address, past any cache.
	Gather(size int, addresses ...uint64) []byte
	// Text decodes a str.
	Text(address uint64) string
	// Require fails unless ok, and reports whether nothing has failed.
	Require(ok bool) bool
	// Reset forgets a failure, and what is cached.
	Reset()
}

// A Python is an interpreter, as one process has loaded it.
type Python struct {
	Minor        int
	FreeThreaded bool
	Runtime      uint64 // the address of _PyRuntime
	TextData     uint64 // the offset of the characters in a str that is all ASCII
}

// A Reading is what a process had open at one time.
type Reading struct {
	PID  int
	Time time.Time
	Bars []Bar `json:",omitempty"` // the oldest first, so an outer bar precedes those inside it
}

// A Bar is the state of a progress bar.
type Bar struct {
	Rich bool `json:",omitempty"` // or else it is tqdm's
	// Opened tells one pass of a loop from the next. It is a time on the bar's own clock.
	Opened float64
	Age    time.Duration // since it was opened

	N     int64
	Total int64 `json:",omitempty"` // 0 where unknown
	// Reached is how long ago the count became N, or 0 if the bar does not know.
	Reached    time.Duration `json:",omitempty"`
	reachedAt  float64       // on the bar's own clock, or 0
	lacksCount bool          // N was no number

	// These are the job's own words, and must not be stored.
	Description, Unit string `json:",omitempty"`
	Postfix           string `json:",omitempty"` // what follows the bar, such as "loss=0.3"
}

// A Reader reads one process. It is not safe for concurrent use.
type Reader struct {
	heap
	found modules
}

// NewReader returns a Reader, which finds no bars in a version that it does not know.
func NewReader(python Python) *Reader { return &Reader{heap: newHeap(python)} }

// Read returns the open bars, or false if they changed too fast to be read.
func (r *Reader) Read(pid int, m Memory) (Reading, bool) {
	if r.layout == (layout{}) {
		return Reading{}, false
	}
	r.Memory = m
	countless := 0
	for range attempts {
		m.Reset()
		r.findModules()
		bars := append(r.tqdmBars(), r.richBars()...)
		if !m.Require(true) {
			continue
		}
		// A count that is no number is a freed one, unless it never is, as where it is a tensor.
		counted := slices.DeleteFunc(bars, func(b Bar) bool { return b.lacksCount })
		if len(counted) < len(bars) {
			countless++
		}
		if len(counted) == len(bars) || countless == attempts {
			return newReading(pid, counted), true
		}
	}
	return Reading{}, false
}

// newReading dates all bars from one instant, since a nested bar may open microseconds after its outer one.
func newReading(pid int, bars []Bar) Reading {
	now, richNow := time.Now(), monotonic()
	for i := range bars {
		b, own := &bars[i], float64(now.UnixNano())/float64(time.Second)
		if b.Rich {
			own = richNow
		}
		b.Age = before(own, b.Opened)
		if b.reachedAt != 0 {
			b.Reached = before(own, b.reachedAt)
		}
	}
	slices.SortStableFunc(bars, func(a, b Bar) int { return cmp.Compare(b.Age, a.Age) })
	return Reading{pid, now, bars}
}

// twice reads a value twice, and fails unless that gives the same. Checking that
// a field still points to the same object would not do: a freed int's address
// soon holds another.
func twice[T comparable](h *heap, read func() T) T {
	first := read()
	if h.Require(true) {
		h.Reset()
		h.Require(read() == first)
	}
	return first
}

// before returns how long before now a time on the same clock was, or 0 if it was not.
func before(now, then float64) time.Duration {
	const maxSeconds = 1e9
	if seconds := now - then; seconds > 0 && seconds < maxSeconds {
		return time.Duration(seconds * float64(time.Second))
	}
	return 0
}

// count returns the whole steps in a bar's number, and 0 for one that is no count.
func count(n float64) int64 {
	const maxCount = 1 << 48
	if n >= 0 && n < maxCount {
		return int64(n)
	}
	return 0
}
