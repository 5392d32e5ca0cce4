package sweep

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/gpuboard/gpuboard/internal/gpulog/row"
)

// What the rhythm of the times must be like to show sweeps.
const (
	// maxBurst is the most GPUs that times can show, and maxCycle the most that headers or values can.
	maxBurst, maxCycle = 64, 16
	// maxWithin is the longest usual time between two rows of a sweep, unless the values confirm a longer one.
	maxWithin = 250 * time.Millisecond
	// Rows this close are of one sweep however few sweeps there are.
	surelyWithin = 5 * time.Millisecond
	// Rows this far apart may also be samples of one GPU.
	minInterval = 50 * time.Millisecond
	// minContrast is how many times longer the gap between sweeps is than that within one.
	minContrast = 3
	// decisiveContrast settles which of two rhythms is that of the sweeps.
	decisiveContrast = 10
	// longGap is the share of the usual gap between sweeps from which a gap counts as one.
	longGap = 0.75
	// minRegular is the share of the rows that must lie in bursts of one size.
	minRegular = 0.6
	// maxLarger is the share of bursts that may be larger. More suggest that the others lack a row.
	maxLarger = 0.1
	// liveBreaks between sweeps are enough for a live log to start.
	liveBreaks = 8
)

// A pattern says how rows that name no GPU fall into sweeps.
type pattern struct {
	count           int
	within, between time.Duration // the usual gaps; 0 if times do not tell
	byHeader        bool          // each sweep has its header
	reason          string        // for the user
}

func (p pattern) marksSweeps() bool { return p.byHeader || p.between > 0 }

// startsSweep reports whether the row after before looks like the first of a sweep.
func (p pattern) startsSweep(before, r *row.Row) bool {
	return p.byHeader && r.AfterHeader || p.between > 0 && r.At.Sub(before.At).Abs() >= (p.within+p.between)/2
}

// An observation is what one row says of the pattern.
type observation struct {
	gap         time.Duration // since the row before
	afterHeader bool
	values      signature
}

// evidence is a stretch of rows that name no GPU.
type evidence struct {
	rows       []observation
	last       time.Time     // zero where rows have no times
	resolution time.Duration // a minute or a second, while all times are whole ones
}

func (e *evidence) add(r *row.Row) {
	c := observation{afterHeader: r.AfterHeader, values: signatureOf(&r.Values)}
	if len(e.rows) == 0 {
		e.resolution = time.Minute
	} else {
		c.gap = r.At.Sub(e.last).Abs()
	}
	if r.At.Nanosecond() != 0 {
		e.resolution = 0
	} else if r.At.Second() != 0 {
		e.resolution = min(e.resolution, time.Second)
	}
	e.rows, e.last = append(e.rows, c), r.At
}

// isEnoughForLive lets a live log start after a few sweeps.
func (e *evidence) isEnoughForLive() bool {
	breaks := 0
	for _, c := range e.rows[1:] {
		if c.afterHeader || c.gap >= minInterval {
			breaks++
		}
	}
	return breaks >= liveBreaks
}

func unclear(why string) error {
	return errors.New("rows name no GPU and " + why + ", so it is unclear how many GPUs there are; give --gpu-count")
}

// infer weighs the rhythm of the times or headers against the cycle of the values.
func (e *evidence) infer() (pattern, error) {
	gaps, cycle := e.sortedGaps(), e.findCycle()
	rhythms := e.rhythms(gaps, cycle.length)
	if len(rhythms) == 0 {
		return e.withoutRhythm(gaps, cycle)
	}
	p := rhythms[len(rhythms)-1]
	agreed := slices.IndexFunc(rhythms, func(p pattern) bool { return p.count == cycle.length })
	if len(rhythms) > 1 && p.between < decisiveContrast*rhythms[len(rhythms)-2].between {
		if agreed < 0 {
			return pattern{}, unclear("their times have more than one rhythm")
		}
		p = rhythms[agreed]
	}
	mayBeOneGPU := p.within >= minInterval || p.between == time.Second && e.resolution > 0
	switch {
	case p.between > 0 && p.within == 0 && e.resolution == time.Minute && p.count != cycle.length:
		return pattern{}, unclear("their times have no seconds")
	case cycle.inMemory && p.count%cycle.length != 0:
		return pattern{}, unclear(fmt.Sprintf("come in groups of %d, while their memory repeats every %d", p.count, cycle.length))
	case mayBeOneGPU && cycle.length == 1 && e.continuesLikeOneGPU(p.count):
		return pattern{}, unclear(fmt.Sprintf("come in bursts of %d, while their values run on like one GPU's", p.count))
	}
	return p, nil
}

func (e *evidence) withoutRhythm(gaps []time.Duration, c cycle) (pattern, error) {
	repeats := fmt.Sprintf("their values repeat every %d rows", c.length)
	switch {
	case c.inMemory && allowsSweeps(gaps):
		return pattern{count: c.length, reason: fmt.Sprintf("their memory repeats every %d rows, so they are taken as %[1]d GPUs", c.length)}, nil
	case len(gaps) == 0 && c.length > 1:
		return pattern{}, unclear(repeats)
	case len(gaps) == 0:
		return pattern{count: 1, reason: "nothing tells them apart, so they are taken as one GPU"}, nil
	case gaps[len(gaps)-1] < surelyWithin:
		return pattern{}, unclear("all have nearly one time")
	}
	short, long := quantile(gaps, 0.25), quantile(gaps, 0.9)
	switch even := 2*short > long; {
	case c.inMemory, c.length > 1 && !even: // a job's own rhythm can make load and power repeat
		return pattern{}, unclear(repeats)
	case e.resolution == 0 && short < minInterval && long >= minInterval && long > decisiveContrast*short:
		return pattern{}, unclear("come in bursts of no one size")
	}
	return pattern{count: 1, reason: "they do not come in bursts, so they are taken as one GPU"}, nil
}

// allowsSweeps reports whether rows with these sorted gaps, which have no rhythm, may still be of several GPUs.
func allowsSweeps(gaps []time.Duration) bool {
	return len(gaps) == 0 || quantile(gaps, 0.5) <= maxWithin && gaps[len(gaps)-1] >= surelyWithin
}

// given returns the pattern for the user's count, with the rhythm that it has, if any.
func (e *evidence) given(count int) pattern {
	for _, p := range e.rhythms(e.sortedGaps(), count) {
		if p.count == count {
			return p
		}
	}
	return pattern{count: count}
}

// rhythms returns the sizes in which rows regularly come, the smallest first.
// Sweeps of the expected size may be slower than others.
func (e *evidence) rhythms(gaps []time.Duration, expected int) (found []pattern) {
	if len(gaps) == 0 {
		for n := 2; n <= maxCycle; n++ {
			if e.bursts(n, func(c *observation) bool { return c.afterHeader }) >= 2 {
				found = append(found, pattern{count: n, byHeader: true, reason: fmt.Sprintf("a header or a time comes before every %d, so they are taken as %[1]d GPUs", n)})
			}
		}
		return found
	}
	for n := 2; n <= min(maxBurst, len(e.rows)/2); n++ {
		// Of every n gaps one lies between sweeps. Medians leave out the slow sweeps and the pauses.
		share := 1 / float64(n)
		within, between := quantile(gaps, (1-share)/2), quantile(gaps, 1-share/2)
		if between < minContrast*within+time.Millisecond || within > maxWithin && n != expected {
			continue
		}
		bursts := e.bursts(n, func(c *observation) bool { return float64(c.gap) >= longGap*float64(between) })
		if bursts >= 3 || bursts == 2 && within <= surelyWithin {
			found = append(found, pattern{count: n, within: within, between: between, reason: fmt.Sprintf("they come in bursts of %d, so they are taken as %[1]d GPUs", n)})
		}
	}
	return found
}

// bursts counts the bursts of n rows, or returns 0 if too few rows lie in them.
func (e *evidence) bursts(n int, starts func(*observation) bool) int {
	count, larger, start, judged := 0, 0, 0, len(e.rows)
	for i := 1; i < len(e.rows); i++ {
		if starts(&e.rows[i]) {
			if size := i - start; size == n {
				count++
			} else if size > n && size < 2*n {
				larger++
			}
			start = i
		}
	}
	if last := len(e.rows) - start; last == n {
		count++
	} else if last < n { // it may be cut short
		judged -= last
	}
	if float64(count*n) < minRegular*float64(judged) || float64(larger) > maxLarger*float64(count) {
		return 0
	}
	return count
}

// sortedGaps returns none where rows have no times.
func (e *evidence) sortedGaps() (gaps []time.Duration) {
	if e.last.IsZero() {
		return nil
	}
	for _, c := range e.rows[1:] {
		gaps = append(gaps, c.gap)
	}
	slices.Sort(gaps)
	return gaps
}

func quantile(sorted []time.Duration, q float64) time.Duration {
	return sorted[min(int(q*float64(len(sorted))), len(sorted)-1)]
}
