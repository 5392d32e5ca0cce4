package steps

import (
	"slices"
	"strings"
	"time"

	"github.com/gpuboard/gpuboard/internal/frame"
)

const (
	maxBars = 16 // in one file or process
	// Time on idle GPUs counts this many times less for a bar, which then most likely prepares data.
	idleDiscount = 10
	// A bar counts epochs once its count has matched the epoch in its description more often than this.
	maxChanceMatches = 3
)

// A bar is a loop that a progress bar shows. Each time that the loop runs, as in an epoch, is a pass.
type bar struct {
	track
	pid    int   // the process in whose memory it is, or 0
	total  int64 // of this pass, or 0 where unknown
	nested bool

	// What its words have shown.
	namedTraining  bool
	namesEpoch     bool // as "Epoch 3" does, so it counts within one
	isLightning    bool
	countsEpochs   bool
	countsItems    bool // images or the like
	printedAsEpoch bool // the job prints its count as an epoch
	epochMatches   int  // how often in a row its count was the epoch in its description

	current      drawing // the furthest of this pass, without its words
	previous     drawing // the last of the pass before
	stride       int64   // the largest rise between two drawings
	pace         float64 // recent seconds per step
	earlierSteps int64   // in the passes before this one
	line         []byte  // that it was last drawn with, until the chunk is committed

	passes          int
	uncertainPasses int           // before which a whole pass may have gone unseen
	active          time.Duration // for how long it was the bar that moved
}

// describe takes the words beside a count that has just risen.
func (b *bar) describe(l label, unit string) {
	b.namedTraining = b.namedTraining || l.role == training
	b.namesEpoch = l.epoch != noEpoch
	if b.namesEpoch && distance(l.epoch, b.current.n) <= 1 { // either may count from 0
		b.epochMatches++
	} else {
		b.epochMatches = 0
	}
	unit = strings.TrimSpace(unit)
	saysEpochs := l.isEpochs || isEpochWord(unit)
	behavesAsEpochs := b.epochMatches > maxChanceMatches || b.printedAsEpoch
	b.countsEpochs = b.passes == 1 && (saysEpochs || behavesAsEpochs)
	b.countsItems = slices.Contains(itemUnits, unit)
}

func distance(a, b int64) int64 { return max(a-b, b-a) }

// addMark adds a step. Credit is the time since any bar last moved.
func (b *bar) addMark(source frame.Trainer, m mark, credit time.Duration, idle bool) {
	if idle {
		credit /= idleDiscount
	}
	if b.marks > 0 {
		b.active += credit
	}
	b.source, b.precedence = source, byBar
	if b.file != nil && b.file.origin == userFile {
		b.precedence = byUser
	}
	b.source.PerEpoch = b.passes > 1 || b.namesEpoch
	if b.countsEpochs {
		b.setToEpochs()
	} else if b.countsItems {
		b.source.Source = frame.FromItems
	}
	b.add(m, idle)
}

func (b *bar) setToEpochs() {
	b.source.Source, b.source.PerEpoch, b.precedence = frame.FromEpochs, false, byEpochs
}

func (b *bar) step() int64 { return b.earlierSteps + b.current.n }
