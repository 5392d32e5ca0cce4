// Package row holds what the stages of an import pass to each other: the lines of a
// log, the rows found in them, and the summary of what was assumed and skipped.
package row

import (
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/gpuboard/gpuboard/internal/source/nvidia/smicsv"
)

const (
	// MaxHeld is how many rows a stage holds while it gathers evidence.
	MaxHeld = 2048
	// MaxEarly is how many rows may pass at a log's start before any can be read, as above a late header.
	MaxEarly = 512
)

// A Line is a line of the log that is not blank.
type Line struct {
	Text         string
	Above        string // the text of the line before it
	Number       int
	Unterminated bool // no line end follows, so it may have been cut short
}

// A Format is a way in which rows are printed.
type Format struct {
	Name string // for the user, in the plural
	Rank int    // of two formats with as many samples, the lower rank is read
	// HasColumns says that a header describes its rows, or --columns.
	HasColumns bool
	// IsTable says that the rows of one sample are printed as a block, under one date.
	IsTable bool
}

// A Row is one GPU at one time.
type Row struct {
	smicsv.Row
	Format       *Format
	Program      string // that printed it
	CUDAVersion  string
	Line         int
	Unterminated bool // no line end follows it
	LacksIndex   bool // its header has a column for one, and yet it names no GPU
	AfterHeader  bool // a header or a stamp stands between it and the row before

	Timed    bool   // Date and Time should give its time
	TimeUnit string // of Time, where that is a number
	Stamp    Line   // the time on a line of its own above it, if any

	// Package timing fills in the rest.
	At       time.Time // from Date and Time
	StampAt  time.Time
	Restarts bool // its time counts from the start, and so may begin again
}

// NamesGPU reports whether the row says which GPU it is of.
func (r *Row) NamesGPU() bool { return r.Index != smicsv.NoIndex || r.UUID != "" || r.BusID != "" }

// IsBlank reports whether the row says nothing of its GPU's state.
func (r *Row) IsBlank() bool { return r.Values.Len() == 0 && r.Err == nil }

// TimeText returns the date and the time, as they are written.
func (r *Row) TimeText() string {
	if r.Date == "" {
		return r.Time
	}
	return strings.TrimSpace(r.Date + " " + r.Time)
}

// StartsWithDigit is the cheap test that spares most text a parser.
func StartsWithDigit(s string) bool { return s != "" && s[0]-'0' <= 9 }

// LazyRegexp compiles an expression at its first use, so that it costs a recorder no memory.
func LazyRegexp(expression string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })
}
