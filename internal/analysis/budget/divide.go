package budget

import (
	"math"
	"slices"
)

// A sequel says what is known of the time after the segments.
type sequel int

const (
	moreSamples  sequel = iota // only what they cannot change is entered
	jobEnded                   // in a recording that goes on, and follows no job
	workExpected               // the job goes on, so idleness at its end is a pause or start-up
	nothing
)

// divide gives the segments their parts, and enters them in the accounts.
func (h *history) divide(t training, next sequel) {
	busiest := 0.0
	for i := range h.accounts {
		if h.gpus[i].Covered {
			busiest = max(busiest, h.activeSeconds(i))
		}
	}
	for i, segments := range h.segments {
		hasTrained := h.hasTrained(i, busiest, t)
		isCertain := h.activeSeconds(i) >= SettledSeconds && (t.stage == settled || !h.gpus[i].Covered)
		if len(segments) == 0 || next == moreSamples && !isCertain {
			continue
		}
		d := division{Recording: h.Recording, training: t, account: &h.accounts[i], idlePowerW: h.baselines[i].idlePowerW, next: next}
		n := len(segments)
		if next == moreSamples || next == jobEnded && segments[n-1].state == Idles {
			n-- // the last may go on
		}
		if hasTrained {
			d.enterTraining(segments, n)
		} else {
			d.enterUnused(segments[:n], busiest)
		}
		if h.segments[i] = slices.Clone(segments[n:]); next == jobEnded {
			h.accounts[i].isBetweenJobs = true
		}
	}
}

// activeSeconds returns for how long a GPU has not been idle.
func (h *history) activeSeconds(i int) float64 {
	seconds := h.accounts[i].Active + h.accounts[i].Budget[Waiting]
	for _, s := range h.segments[i] {
		if s.state != Idles {
			seconds += s.covered
		}
	}
	return seconds
}

// A GPU that is active for under blipShare of its time, or of the busiest GPU's activity, was only touched.
const blipShare = 0.02

func (h *history) hasTrained(i int, busiest float64, t training) bool {
	active, known, awaited := h.activeSeconds(i), h.accounts[i].Known(), 0.0
	for _, s := range h.segments[i] {
		known, awaited = known+s.covered, awaited+s.awaited
	}
	switch {
	case awaited >= pauseSeconds, active >= min(SettledSeconds, blipShare*known):
		return true
	case t.isSpread():
		return active > 0
	}
	return busiest >= pauseSeconds/2 && active > idleShare*busiest
}

// A division enters the segments of one GPU.
type division struct {
	Recording
	training
	account    *Account
	idlePowerW float64
	next       sequel
}

// enterBeginning enters what of a segment lies before training, and returns the rest.
func (d *division) enterBeginning(s segment) segment {
	part := Startup
	if d.ended > 0 {
		part = Unused
	}
	before, rest := s.cut(d.beginning())
	d.account.enter(&before, part, d.idlePowerW)
	return rest
}

// enterUnused enters the time of a GPU that never trained.
func (d *division) enterUnused(segments []segment, busiest float64) {
	part := Unused
	if d.next == workExpected && d.stage != settled && d.ended == 0 {
		part = Startup
	}
	for _, s := range segments {
		if busiest >= pauseSeconds/2 {
			s = d.enterBeginning(s)
		}
		d.account.enter(&s, part, d.idlePowerW)
	}
}

// enterTraining enters the first n segments of a GPU that has trained.
func (d *division) enterTraining(segments []segment, n int) {
	isPause := d.findPauses(segments)
	for k, s := range segments[:n] {
		s, part := d.enterBeginning(s), Working
		switch isLast := k == len(segments)-1; {
		case s.samples == 0 && s.covered == 0:
			continue
		case s.state == Spins:
			part = Waiting
		case s.state == Idles:
			part = d.idlePart(&s, isPause[k], isLast)
		}
		d.account.enter(&s, part, d.idlePowerW)
	}
}

// idlePart returns the part of idleness that lies after the job's start-up.
func (d *division) idlePart(s *segment, isPause, isLast bool) Part {
	a := d.account
	isAwaited := s.awaited >= min(pauseSeconds, s.covered/2)
	isLeading := (a.Training.Seconds() == 0 || a.isBetweenJobs) && !isAwaited
	isVacant := !d.HasJob && s.released > 0 && s.deserted < s.released/2
	switch {
	case isLast && d.next == nothing:
		return Tail
	case isLeading && d.ended == 0 && (d.HasJob || s.covered < LongSeconds):
		return Startup
	case isLeading, isVacant:
		return Unused
	case isPause, isAwaited && s.covered >= pauseSeconds:
		return Paused
	}
	return Working
}

// findPauses says for each segment whether it is idleness that is no part of a step.
func (d *division) findPauses(segments []segment) []bool {
	isPause, odds := make([]bool, len(segments)), d.account.odds
	var candidates []int
	for k, s := range segments {
		isPause[k] = s.state == Idles && s.covered >= pauseSeconds
		if isEdge := s.From < d.beginning() || k == len(segments)-1; s.state != Idles || !isEdge {
			odds.add(&s)
			if isPause[k] && d.isSparse(&s) {
				candidates = append(candidates, k)
			}
		}
	}
	// The longest comes first, so that it does not make the others seem likely.
	slices.SortStableFunc(candidates, func(a, b int) int { return segments[b].samples - segments[a].samples })
	clusters := odds.clusters()
	for _, k := range candidates {
		s, rest := &segments[k], odds
		rest.idle, rest.all = odds.idle-s.samples, odds.all-s.samples
		if isPause[k] = rest.expected(s.samples) <= falsePauses || clusters && s.covered >= 2*LongSeconds; isPause[k] {
			odds = rest
		}
	}
	return isPause
}

// isSparse reports whether a segment's samples miss most of what happened between them.
func (r Recording) isSparse(s *segment) bool {
	const jitter = 1.25
	return !r.Averaged && s.covered > 2*SensorSeconds*jitter*float64(s.samples)
}

// idleOdds count a GPU's samples in training, to tell how often chance would find it idle.
type idleOdds struct{ all, idle, idleRuns int }

func (o *idleOdds) add(s *segment) {
	if o.all += s.samples; s.state == Idles {
		o.idle, o.idleRuns = o.idle+s.samples, o.idleRuns+1
	}
}

// expected returns how many runs of k idle samples or more chance would give.
func (o idleOdds) expected(k int) float64 {
	p := float64(o.idle+1) / float64(o.all+2)
	return float64(o.all+k) * (1 - p) * math.Pow(p, float64(k))
}

// clusters reports whether the idle samples lie in far fewer runs than chance would give
// them, by Wald and Wolfowitz's test.
func (o idleOdds) clusters() bool {
	n := float64(o.all)
	p := float64(o.idle) / n
	expected, deviation := n*p*(1-p), p*(1-p)*math.Sqrt(n)
	return float64(o.idleRuns) < expected-Sigmas*deviation
}
