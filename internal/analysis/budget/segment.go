package budget

import (
	"slices"
	"sync"

	"github.com/gpuboard/gpuboard/internal/analysis/timeline"
)

// A segment is a run of one GPU's samples in one state.
type segment struct {
	timeline.Span
	state   State
	samples int
	// These are seconds, and those it covers are fewer than its span if there were holes in the data.
	covered, work, waiting float64
	low                    float64 // under DipTo
	joules                 float64

	// Of idleness:
	unloaded float64 // seconds without any load
	released float64 // seconds in which its memory was given back
	deserted float64 // those of them in which the machine stood still, and a peer kept its memory
	awaited  float64 // seconds in which a peer spun for it
	byChance bool    // sparse samples may have hit as many short gaps
}

// A stretch of work is cut into segments of this share of the time so far, so that a
// timeline still shows how its load varied.
const finestShare = 1.0 / 1024

func (s *segment) isContinuedBy(next *segment) bool {
	return s.state == next.state && (s.state != Works || next.To-s.From <= finestShare*s.To)
}

func (s *segment) extend(next *segment) {
	s.To, s.samples, s.covered = next.To, s.samples+next.samples, s.covered+next.covered
	s.work, s.waiting, s.low, s.joules = s.work+next.work, s.waiting+next.waiting, s.low+next.low, s.joules+next.joules
	s.unloaded += next.unloaded
	s.released, s.deserted, s.awaited = s.released+next.released, s.deserted+next.deserted, s.awaited+next.awaited
}

// cut divides a segment at a time. Either piece may be empty.
func (s segment) cut(t float64) (before, after segment) {
	switch {
	case t <= s.From:
		return segment{}, s
	case t >= s.To:
		return s, segment{}
	}
	return s.piece(timeline.Span{From: s.From, To: t}), s.piece(timeline.Span{From: t, To: s.To})
}

func (s segment) piece(span timeline.Span) segment {
	share := span.Seconds() / s.Seconds()
	s.Span, s.samples = span, int(float64(s.samples)*share+0.5)
	for _, amount := range []*float64{&s.covered, &s.work, &s.waiting, &s.low, &s.joules, &s.unloaded, &s.released, &s.deserted, &s.awaited} {
		*amount *= share
	}
	return s
}

// budget gives the segment to a part. Of working and of waiting, the load says
// how much was that, and how much gaps.
func (s *segment) budget(part Part) (b Budget) {
	b[part] = s.covered
	if part == Working || part == Waiting {
		b[Working], b[Waiting], b[Gaps] = s.work, s.waiting, max(s.covered-s.work-s.waiting, 0)
	}
	return b
}

// A history is what is known of a machine's time up to some sample.
type history struct {
	classifier
	accounts []Account
	segments [][]segment // by GPU: those that have yet to be entered in its account
}

func (h *history) clone() *history {
	c := &history{h.classifier.clone(), slices.Clone(h.accounts), slices.Clone(h.segments)}
	for i := range c.accounts {
		c.accounts[i], c.segments[i] = h.accounts[i].clone(), slices.Clone(h.segments[i])
	}
	return c
}

// classify adds the first n samples of a series, as segments.
func (h *history) classify(s *series, n int) {
	for k, at := range s.times[:n] {
		h.advance(s, k)
		before := h.training
		h.judge(at)
		isDeserted := h.isDeserted()
		for i, v := range h.verdicts {
			if v.state != Unread {
				h.add(i, at, isDeserted)
			}
		}
		if h.training.ended > before.ended {
			h.divide(before, jobEnded)
		}
	}
}

// segmentBuffers has room for the segments of one GPU between classifying and dividing.
// Early in a run there is one for each sample, which would be most of a report's garbage.
var segmentBuffers = sync.Pool{New: func() any { return new([]segment) }}

// judgeAll classifies the first n samples of a series, and divides the segments.
func (h *history) judgeAll(s *series, n int, next sequel) {
	buffers := make([]*[]segment, len(h.segments))
	for i := range buffers {
		buffers[i] = segmentBuffers.Get().(*[]segment)
		h.segments[i] = append((*buffers[i])[:0], h.segments[i]...)
	}
	h.classify(s, n)
	h.divide(h.training, next)
	for i, buffer := range buffers {
		*buffer, h.segments[i] = h.segments[i], append([]segment(nil), h.segments[i]...)
		segmentBuffers.Put(buffer)
	}
}

// isDeserted reports whether no GPU works, though one that has worked keeps its memory.
func (h *history) isDeserted() bool {
	return !slices.ContainsFunc(h.verdicts, func(v verdict) bool { return v.state == Works }) && h.isHeld()
}

// add takes one GPU's reading of the sample in hand.
func (h *history) add(i int, at float64, isDeserted bool) {
	g, v, a := &h.states[i], h.verdicts[i], &h.accounts[i]
	s := segment{Span: timeline.Span{From: at - g.seconds, To: at}, state: v.state, samples: 1, covered: g.seconds, joules: g.seconds * g.PowerW}
	a.enterHole(timeline.Span{From: s.From - g.hole, To: s.From})
	s.work, s.waiting = g.seconds*v.work/100, g.seconds*(g.Load-v.work)/100
	s.low, s.unloaded, s.awaited = g.secondsIf(g.Load < DipTo), g.secondsIf(g.Load < leastLoad), g.secondsIf(v.isAwaited)
	s.released, s.deserted = g.secondsIf(g.memory.isReleased), g.secondsIf(g.memory.isReleased && isDeserted)
	a.countDip(s.From, g.Load)
	a.Efficiency.add(g.Gauges, g.seconds, v.state, h.Interval > 0)
	if v.state == Works {
		a.Effort.add(g)
	}
	if n := len(h.segments[i]); n > 0 && h.segments[i][n-1].isContinuedBy(&s) {
		h.segments[i][n-1].extend(&s)
	} else {
		h.segments[i] = append(h.segments[i], s)
	}
}

func (g *gpuState) secondsIf(condition bool) float64 {
	if condition {
		return g.seconds
	}
	return 0
}
