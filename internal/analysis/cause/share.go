package cause

import (
	"cmp"
	"math"
	"slices"

	"github.com/gpuboard/gpuboard/internal/frame"
)

// These are shares of a pool's time.
const (
	// A wait that is seen less is too rare to shape the loop, or was the chance result of two re-reads.
	anchorShare = 0.03
	// Less than this is within the error of a few hundred samples.
	notableShare = 0.05
)

// Lines that are given this much of their time all lost it, so there is no doubt which did.
const certainShare = 0.85

// A step is a claim, at its place in the training loop.
type step struct {
	*claim
	calls []frame.PathCall
	// sinceWait is the time since the last anchor, which has left the GPU's queue empty.
	sinceWait float64
	queued    bool // a launch has filled it again since then
}

// A loop is the claims of a pool in the order in which the program passes them, again
// and again. CUDA is asynchronous: host code costs nothing while the GPU has work in
// its queue, and a wait costs nothing at all. Time is lost by what follows a wait.
type loop struct {
	steps   []*step
	seconds float64 // of all the claims, also those that wait for peers
	left    float64 // the lost time that is still to be given
}

// loopBuffers are used again for each loop, of which there is one every few seconds.
type loopBuffers struct {
	steps []step
	calls []frame.PathCall
}

// shareTraining shares the time that was lost while GPUs worked. No spot gets much more
// than the time that ranks spent there, unless peers waited for it.
func (p *pool) shareTraining(b *loopBuffers) {
	var l loop
	b.steps, b.calls = b.steps[:0], b.calls[:0]
	waited, mayHaveWaited := p.spun, 0.0 // for peers
	for i := range p.claims {
		c := &p.claims[i]
		l.seconds += c.seconds
		switch {
		case c.role == waitsForPeers && p.hasPeers:
			waited += c.weight
		case c.role == waitsForPeers:
		case c.place.Wait == frame.ForGPU && c.op == frame.UnknownOp: // it has no known place in the loop
			mayHaveWaited += c.weight
		default:
			first := len(b.calls)
			b.calls = c.appendCalls(b.calls)
			b.steps = append(b.steps, step{claim: c, calls: b.calls[first:]})
		}
	}
	l.steps = make([]*step, len(b.steps))
	for i := range b.steps {
		l.steps[i] = &b.steps[i]
	}
	waited = min(waited, p.lostInSight)
	l.left = p.lostInSight - waited
	slices.SortStableFunc(l.steps, func(a, b *step) int { return slices.CompareFunc(a.calls, b.calls, frame.PathCall.Compare) })
	l.dropMisplacedLaunches()
	hasAnchors := l.measure()
	l.inProportion(l.take((*step).drainsQueue))
	if hasAnchors {
		l.shareAfterWaits()
	} else {
		l.shareWithoutWaits()
	}

	if p.hasPeers {
		p.passOn(waited + min(l.left, mayHaveWaited))
	}
	for i := range p.claims {
		p.claims[i].given *= p.lost / p.lostInSight
	}
}

// passOn gives the time for which ranks waited to the code that lost time meanwhile, or
// else to all that lost any.
func (p *pool) passOn(waited float64) {
	for _, measure := range []func(*claim) float64{
		func(c *claim) float64 { return c.blocks * c.given / c.seconds },
		func(c *claim) float64 { return c.given },
	} {
		total := 0.0
		for i := range p.claims {
			total += measure(&p.claims[i])
		}
		if total == 0 {
			continue
		}
		for i := range p.claims {
			p.claims[i].given += waited * measure(&p.claims[i]) / total
		}
		return
	}
}

// drainsQueue reports whether the GPU is idle for all of a step's time, wherever in the
// loop it is. Where the operation is not known, that is assumed of loading data too.
func (s *step) drainsQueue() bool {
	switch s.place.Phase {
	case frame.PhaseCheckpoint, frame.PhaseCompile, frame.PhaseImport:
		return !s.op.Waits()
	case frame.PhaseData:
		return s.op == frame.UnknownOp
	}
	return false
}

func (s *step) isHost() bool { return !s.op.Launches() && !s.op.Waits() }

// mayWork reports whether a step that looks like a wait can also be long work.
func (s *step) mayWork() bool { return s.op == frame.Copy || s.op == frame.Select }

func (l *loop) shareAfterWaits() {
	seesLaunches := slices.ContainsFunc(l.steps, func(s *step) bool { return s.op.Launches() })
	passing := l.passing()
	l.inProportion(l.take(l.stays().isStall)) // it outlasts the queue, wherever in the loop it is
	unqueued := l.take(func(s *step) bool {
		// With nothing queued, a copy or a subscript has nothing to wait for.
		return !s.queued && (s.isHost() || s.mayWork() && seesLaunches)
	})
	l.nearestFirst(unqueued)
	l.allowForChance(unqueued)
	l.giveBriefWaits(passing)

	copies, rest := l.take((*step).mayWork), l.take(func(s *step) bool { return !s.op.Waits() })
	if l.left > room(rest)+notableShare*l.seconds {
		// The copies must have lost time, and the rest cannot have, or the GPU would have had no work.
		l.inProportion(copies)
	}
	l.nearestFirst(rest)
	l.markAmbiguous(rest)
	l.inProportion(copies)
}

func (l *loop) shareWithoutWaits() {
	for _, group := range [][]*step{l.take(l.stays().isLong), l.take((*step).isHost)} {
		l.inProportion(group)
		l.markAmbiguous(group)
	}
	l.inProportion(l.take(func(s *step) bool { return s.op.Launches() }))
	l.inProportion(l.steps)
}

// allowForChance gives steps that lost all of their time up to one standard error more.
// The lost time is measured, while theirs is estimated from a few samples. If three
// standard errors are left, chance is not the reason, and other steps lost them.
func (l *loop) allowForChance(steps []*step) {
	var seconds, samples float64
	for _, s := range steps {
		seconds, samples = seconds+s.seconds, samples+float64(s.samples)
	}
	if samples == 0 {
		return
	}
	standardError := seconds * math.Sqrt(max(1-seconds/l.seconds, 0)/samples)
	more := min(l.left, max(3*standardError-l.left, 0)/2)
	for _, s := range steps {
		s.given += more * s.seconds / seconds
	}
	l.left -= more
}

// passing returns the time for which each line was seen to run, in no call of Python's.
func (l *loop) passing() map[Line]float64 {
	seconds := map[Line]float64{}
	for _, s := range l.steps {
		if s.isHost() && s.place.In == "" {
			seconds[Line(s.place.Call)] += s.seconds
		}
	}
	return seconds
}

// giveBriefWaits allows for a line that runs very often. The re-reads can find it at
// the same instruction by chance, though not more often than they find it moving.
func (l *loop) giveBriefWaits(passing map[Line]float64) {
	for _, s := range l.steps {
		if s.op.Waits() && s.seconds <= passing[Line(s.place.Call)] {
			l.give(s, s.seconds)
		}
	}
}

// take removes the steps that match, and returns them.
func (l *loop) take(matches func(*step) bool) (taken []*step) {
	l.steps = slices.DeleteFunc(l.steps, func(s *step) bool {
		if matches(s) {
			taken = append(slices.Grow(taken, len(l.steps)-len(taken)), s)
			return true
		}
		return false
	})
	return taken
}

// room returns how much more the steps can be given.
func room(steps []*step) (seconds float64) {
	for _, s := range steps {
		seconds += s.seconds - s.given
	}
	return seconds
}

func (l *loop) give(s *step, seconds float64) {
	seconds = max(min(seconds, s.seconds-s.given, l.left), 0)
	s.given, l.left = s.given+seconds, l.left-seconds
}

func (l *loop) nearestFirst(steps []*step) {
	slices.SortStableFunc(steps, func(a, b *step) int { return cmp.Compare(a.sinceWait, b.sinceWait) })
	for _, s := range steps {
		l.give(s, s.seconds)
	}
}

// inProportion goes by weight, so that code which runs only in the seconds that lose
// most gets most. What does not fit that way goes where there is room.
func (l *loop) inProportion(steps []*step) {
	for _, measure := range []func(*step) float64{
		func(s *step) float64 { return s.weight },
		func(s *step) float64 { return s.seconds - s.given },
	} {
		total, left := 0.0, l.left
		for _, s := range steps {
			total += measure(s)
		}
		for _, s := range steps {
			if total > 0 {
				l.give(s, left*measure(s)/total)
			}
		}
	}
}

// markAmbiguous marks a group of steps of which only some can have lost time, if stacks cannot tell which.
func (l *loop) markAmbiguous(group []*step) {
	var given, seconds float64
	byLine, hostByLine := map[key]float64{}, map[key]float64{}
	for _, s := range group {
		if s.op == frame.UnknownOp {
			return
		}
		given, seconds = given+s.given, seconds+s.seconds
		byLine[s.key()] += s.seconds
		if s.isHost() {
			hostByLine[s.key()] += s.seconds
		}
	}
	notable, lines, hasHost := notableShare*l.seconds, 0, false
	for k, seconds := range byLine {
		if seconds >= notable {
			lines, hasHost = lines+1, hasHost || hostByLine[k] >= seconds/2
		}
	}
	if given <= notable || given >= certainShare*seconds || lines < 2 || !hasHost {
		return
	}
	for _, s := range group {
		s.ambiguous = true
	}
}
