package steps

import (
	"cmp"
	"math"
	"slices"
)

// This file tells the next epoch from a validation, where a bar's name does not and its length is new.

const (
	// Two lengths are alike if they differ by less than one part in so many.
	lengthParts = 10
	// Two paces are alike within this factor. With no backward pass, validation is about three times as fast.
	paceFactor = 1.5
	// An epoch is between these shares of the one before. A validation that waits for its
	// data is as slow as the training, but seldom as long.
	shortestEpoch, longestEpoch = 2.0 / 3, 2.0
	// The first step waits for the loader, so a pass shows its pace only after so many seconds, or a third of it.
	paceShowsAfter = 10
)

func areAlike(length, other int64) bool { return distance(length, other) <= length/lengthParts }

// continuedBy returns the one of the ended loops whose next epoch a pass is, or nil. It may be too early to tell.
func continuedBy(d drawing, ended []*bar) (_ *bar, isEarly bool) {
	ended = slices.DeleteFunc(ended, func(b *bar) bool {
		share := float64(d.total) / float64(b.total)
		return b.pace == 0 || share < shortestEpoch || share > longestEpoch
	})
	if len(ended) == 0 {
		return nil, false
	}
	if d.n == 0 || d.seconds < paceShowsAfter && 3*d.n < d.total {
		return nil, true
	}
	ended = slices.DeleteFunc(ended, func(b *bar) bool {
		isFaster, isSlower := paceFactor*d.pace < b.pace, d.pace > paceFactor*b.pace
		return isFaster || isSlower && !areAlike(b.total, d.total)
	})
	if len(ended) == 0 {
		return nil, false
	}
	mismatch := func(b *bar) float64 { return math.Abs(math.Log(d.pace / b.pace)) }
	return slices.MinFunc(ended, func(a, b *bar) int { return cmp.Compare(mismatch(a), mismatch(b)) }), false
}
