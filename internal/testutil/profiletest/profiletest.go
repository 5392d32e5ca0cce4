// Package profiletest makes profiles for the tests of what shows them.
package profiletest

import (
	"strings"

	"github.com/gpuboard/gpuboard/internal/analysis/cause"
	"github.com/gpuboard/gpuboard/internal/analysis/timeline"
	"github.com/gpuboard/gpuboard/internal/frame"
)

// Seen returns so many sightings at the end of a call path in train.py. A function's line
// is the length of the next one's name, or 1. A name that begins with "_" is a library's.
func Seen(count int, op frame.Op, functions ...string) frame.Sighting {
	s := frame.Sighting{Op: op, Count: count}
	for i, name := range functions {
		c := frame.PathCall{Call: frame.Call{File: "train.py", Function: name, Line: 1}, Library: strings.HasPrefix(name, "_")}
		if i+1 < len(functions) {
			c.Line = len(functions[i+1])
		}
		if c.Library {
			c.File = "lib.py"
		} else {
			s.Place.Call = c.Call
		}
		s.Path = s.Path.With(c)
	}
	return s
}

// Minute returns the profile of a minute on one GPU, of which each second loses the
// same share and has the same sightings.
func Minute(lost float64, seen ...frame.Sighting) cause.Profile {
	tally := cause.NewTally(16)
	for i := range 60 {
		tally.Add(cause.Sample{Span: timeline.Span{From: float64(i), To: float64(i + 1)}, Begun: true, GPUs: []cause.GPU{{Lost: lost}}, Sightings: seen})
	}
	tally.Flush()
	return tally.Profile()
}
