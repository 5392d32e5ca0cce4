package frame

import "slices"

// A gap between two samples is a hole if it is longer than both holeSeconds and
// holeIntervals times the usual one. With nothing to go by, it takes firstHoleSeconds.
const holeSeconds, holeIntervals, firstHoleSeconds = 10, 3, 3600

// A Pace is the one rule for how much time a sample stands for: the time since the sample
// before, or one usual interval after a hole. The rest of a hole, as in a suspend or when
// the clock jumps, is neither idle nor busy. The zero value is ready.
type Pace struct {
	gaps  [5]float64 // the latest, so that a slower pace that lasts becomes the usual one
	count int
}

// Covers takes the seconds since the sample before, and returns how many of them the
// sample stands for. The interval is the one that was asked for, or 0.
func (p *Pace) Covers(gap, interval float64) float64 {
	if gap <= 0 {
		return 0
	}
	p.gaps[p.count%len(p.gaps)] = gap
	p.count++
	if gap <= holeSeconds {
		return gap
	}
	if p.count > 1 || interval == 0 && gap <= firstHoleSeconds {
		interval = max(interval, p.usual())
	}
	if gap <= holeIntervals*interval {
		return gap
	}
	return interval
}

func (p *Pace) usual() float64 {
	gaps, n := p.gaps, min(p.count, len(p.gaps)) // a copy, which needs no allocation
	slices.Sort(gaps[:n])
	if n == 2 {
		return gaps[0]
	}
	return (gaps[(n-1)/2] + gaps[n/2]) / 2
}
