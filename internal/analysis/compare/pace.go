package compare

import (
	"math"

	"github.com/gpuboard/gpuboard/internal/stats"
)

const (
	// A pace is judged only from so many intervals and, unless they are epochs, steps.
	minIntervals = 3
	minSteps     = 10

	// An interval holds a pause if it is longer than its steps explain, by both of these.
	pauseDeviations = 7 // median absolute deviations, or about five standard ones
	pauseShare      = 0.1

	// Slow intervals at the start are warm-up, up to one part in so many.
	warmUpShare = 4
)

// An interval lies between two steps whose times are known.
type interval struct {
	seconds float64
	steps   int64
}

// A pace is the time that a job takes for a step, and how evenly it keeps to it.
// The part without pauses is kept too, since rare long pauses would otherwise
// drown a small change in the steps between them.
type pace struct {
	intervals int
	steps     int64

	seconds, pause     float64 // for a step: in all, and of that in pauses
	drift, steadyDrift float64 // with pauses and without
}

// measure returns a job's pace, which is NaN without intervals.
func measure(intervals []interval) pace {
	pauses := pausesIn(intervals)
	steady := make([]interval, len(intervals))
	for i, in := range intervals {
		steady[i] = interval{in.seconds - pauses[i], in.steps}
	}
	all := sum(intervals)
	return pace{
		intervals: len(intervals), steps: all.steps, seconds: all.perStep(), pause: all.perStep() - sum(steady).perStep(),
		drift: drift(intervals), steadyDrift: drift(steady),
	}
}

func sum(intervals []interval) (all interval) {
	for _, in := range intervals {
		all.seconds, all.steps = all.seconds+in.seconds, all.steps+in.steps
	}
	return all
}

func (in interval) perStep() float64 { return in.seconds / float64(in.steps) }

// drift returns how far a run got ahead of its mean pace, plus how far it fell
// behind, as a share of its time. Unlike a standard error, that needs no model:
// it grows alike with slow spells, with stalls, and with steps that are seen late.
func drift(intervals []interval) float64 {
	all := sum(intervals)
	var late, earliest, latest float64
	for _, in := range intervals {
		late += in.seconds - all.perStep()*float64(in.steps)
		earliest, latest = min(earliest, late), max(latest, late)
	}
	// The extremes of a random walk that is seen at n points fall short by about 1/√n.
	seen := 1 - 1/math.Sqrt(float64(len(intervals)))
	return (latest - earliest) / seen / all.seconds
}

// warmUp returns how many intervals at the start are slow, as while a model is compiled.
func warmUp(intervals []interval) (n int) {
	for pauses := pausesIn(intervals); n < len(intervals)/warmUpShare && pauses[n] > 0; {
		n++
	}
	return n
}

// pausesIn returns the seconds of pause in each interval, which is 0 for most.
func pausesIn(intervals []interval) []float64 {
	each := func(f func(interval) float64) []float64 {
		values := make([]float64, len(intervals))
		for i, in := range intervals {
			values[i] = f(in)
		}
		return values
	}
	typical := stats.Median(each(interval.perStep))
	excess := func(in interval) float64 { return in.seconds - typical*float64(in.steps) }
	deviation := stats.Median(each(func(in interval) float64 { return math.Abs(excess(in)) }))
	return each(func(in interval) float64 {
		if e := excess(in); e > pauseDeviations*deviation && e > pauseShare*in.seconds {
			return e
		}
		return 0
	})
}
