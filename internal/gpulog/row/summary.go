package row

import (
	"fmt"
	"strings"
	"time"

	"github.com/gpuboard/gpuboard/internal/plain"
)

// A Reason is why lines were skipped.
type Reason int

// The reasons.
const (
	NotARow Reason = iota
	CutShort
	BadTime
	ShortSweep
	NoIndex
)

var reasonTexts = [...]string{
	NotARow:    "with no row",
	CutShort:   "cut short",
	BadTime:    "with an unreadable time",
	ShortSweep: "of a sweep that lacks a GPU",
	NoIndex:    "with no index",
}

// A Summary says what an import read and what it skipped.
type Summary struct {
	Rows, Samples, GPUs int
	From, To            time.Time
	Dir                 string
	Undated             bool // the log has no dates, so those of its samples are made up
	BadCells            int  // that hold no number
	Note                func(string)

	skips [len(reasonTexts)]struct{ count, line int }
	noted map[string]bool
}

// NewSummary takes the function that tells the user of an assumption.
func NewSummary(note func(string)) *Summary { return &Summary{Note: note, noted: map[string]bool{}} }

// Skip counts a line.
func (s *Summary) Skip(why Reason, line int) {
	s.skips[why].count++
	if s.skips[why].count == 1 || line < s.skips[why].line {
		s.skips[why].line = line
	}
}

// Unskip takes back the last skip, of a line that has turned out to be of use.
func (s *Summary) Unskip(why Reason) { s.skips[why].count = max(s.skips[why].count-1, 0) }

// SkippedFor counts the lines skipped for one reason.
func (s *Summary) SkippedFor(why Reason) int { return s.skips[why].count }

// Skipped counts them all.
func (s *Summary) Skipped() (lines int) {
	for _, skip := range s.skips {
		lines += skip.count
	}
	return lines
}

// NoteOnce tells the user of an assumption, once for each format string.
func (s *Summary) NoteOnce(format string, args ...any) {
	if !s.noted[format] {
		s.noted[format] = true
		s.Note(fmt.Sprintf(format, args...))
	}
}

// LeaveOut tells the user of columns that give no points, once for each list.
func (s *Summary) LeaveOut(titles []string, why string) {
	const maxTitles, maxNotes = 5, 32
	if len(titles) > maxTitles {
		titles = append(titles[:maxTitles], fmt.Sprintf("and %d more", len(titles)-maxTitles))
	}
	note := fmt.Sprintf("left out %s: columns %s", strings.Join(titles, ", "), why)
	if len(titles) > 0 && !s.noted[note] && len(s.noted) < maxNotes {
		s.noted[note] = true
		s.Note(note)
	}
}

func (s *Summary) String() string {
	var skipped []string
	for why, skip := range s.skips {
		if skip.count > 0 {
			skipped = append(skipped, fmt.Sprintf("%s %s (first: line %d)", plain.Count(skip.count, "line"), reasonTexts[why], skip.line))
		}
	}
	if s.BadCells > 0 {
		skipped = append(skipped, plain.Count(s.BadCells, "cell")+" with no number")
	}
	if skipped == nil {
		skipped = []string{"nothing"}
	}
	return fmt.Sprintf("read %s into %s: %s of %s over %s; skipped %s", plain.Count(s.Rows, "row"), s.Dir,
		plain.Count(s.Samples, "sample"), plain.Count(s.GPUs, "GPU"), plain.Duration(max(s.To.Sub(s.From).Seconds(), 0)), strings.Join(skipped, ", "))
}
