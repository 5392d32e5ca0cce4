package budget

import "slices"

// A sequel says what is known of the time after the segments.
type sequel int

const (
	moreSamples  sequel = iota // only what they cannot change is entered
	jobEnded                   // in a recording that goes on, and follows no job
	workExpected               // the job goes on, so idleness at its end is a pause or start-up
	runEnded
)

// divide gives the segments their parts, and enters them in the accounts.
func (h *history) divide(t training, next sequel) {
	h.markChance(t.beginning())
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
		h.segments[i] = slices.Delete(segments, 0, n)
		if next == jobEnded {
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

// A GPU that is active for under blipShare of its time was only touched, unless that was
// real load for long enough, or the busiest GPU did little more.
const blipShare = 0.02

func (h *history) hasTrained(i int, busiest float64, t training) bool {
	a := &h.accounts[i]
	active, known, busy, awaited := h.activeSeconds(i), a.Known(), a.Budget[Working]+a.Budget[Waiting], 0.0
	for _, s := range h.segments[i] {
		known, awaited = known+s.covered, awaited+s.awaited
		if s.state != Idles {
			busy += s.work + s.waiting
		}
	}
	switch {
	case awaited >= pauseSeconds, active >= blipShare*known:
		return true
	case active >= SettledSeconds && busy > idleShare*active:
		return true
	}
	return (busiest >= pauseSeconds/2 || t.isSpread()) && active > idleShare*busiest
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
	for k, s := range segments[:n] {
		s, part := d.enterBeginning(s), Working
		switch isLast := k == len(segments)-1; {
		case s.samples == 0 && s.covered == 0:
			continue
		case s.state == Spins:
			part = Waiting
		case s.state == Idles:
			part = d.idlePart(&s, isLast)
		}
		d.account.enter(&s, part, d.idlePowerW)
	}
}

// idlePart returns the part of idleness that lies after the job's start-up.
func (d *division) idlePart(s *segment, isLast bool) Part {
	a := d.account
	isAwaited := s.awaited >= min(pauseSeconds, s.covered/2)
	isLeading := (a.Training.Seconds() == 0 || a.isBetweenJobs) && !isAwaited
	isVacant := !d.HasJob && s.released > 0 && s.deserted < s.released/2
	switch {
	case isLast && d.next == runEnded:
		return Tail
	case isLeading && d.ended == 0 && (d.HasJob || s.covered < LongSeconds):
		return Startup
	case isLeading, isVacant:
		return Unused
	case s.covered >= pauseSeconds && (isAwaited || !s.byChance):
		return Paused
	}
	return Working
}
