package budget

import (
	"math"
	"slices"
)

// isSparse reports whether so many samples in so many seconds may miss the work between them.
// Means miss nothing, but a mean that has some load may be of light work, so most of the
// seconds must have had none.
func (r Recording) isSparse(samples int, seconds, unloaded float64) bool {
	if r.Averaged && unloaded >= seconds/2 {
		return false
	}
	return seconds > SparseSeconds*float64(samples)
}

// clusteredSeconds returns from what length on a streak is real where rests cluster. Means
// cluster wherever the load is light for a while, so that proves nothing of them.
func (r Recording) clusteredSeconds(ofMoments float64) float64 {
	if r.Averaged {
		return math.Inf(1)
	}
	return ofMoments
}

// odds count a GPU's samples in training, to tell how often chance would catch it at rest.
type odds struct{ all, resting, streaks int }

// add counts samples in a row.
func (o *odds) add(samples int, isResting bool) {
	o.all += samples
	if isResting {
		o.resting, o.streaks = o.resting+samples, o.streaks+1
	}
}

// A streak is sparse samples in a row that all caught a GPU at rest. That may have
// been one long rest, or as many short ones.
type streak struct {
	samples  int
	seconds  float64
	byChance *bool // where the answer goes
}

// judge says of each streak, which the odds must include, whether chance explains it. Where
// rests cluster, it explains none of so many seconds and three samples.
func (o odds) judge(streaks []streak, seconds float64) {
	// The longest comes first, so that it does not make the others seem likely.
	slices.SortStableFunc(streaks, func(a, b streak) int { return b.samples - a.samples })
	clusters := o.clusters()
	for _, s := range streaks {
		others := odds{all: o.all - s.samples, resting: o.resting - s.samples}
		isReal := others.expected(s.samples) <= falsePauses || clusters && s.samples > 2 && s.seconds >= seconds
		if isReal {
			o = others
		}
		*s.byChance = !isReal
	}
}

// expected returns how many streaks of k samples or more chance would give.
func (o odds) expected(k int) float64 {
	p := float64(o.resting+1) / float64(o.all+2)
	return float64(o.all+k) * (1 - p) * math.Pow(p, float64(k))
}

// clusters reports whether the resting samples lie in far fewer streaks than chance would
// give them, by Wald and Wolfowitz's test.
func (o odds) clusters() bool {
	n := float64(o.all)
	p := float64(o.resting) / n
	expected, deviation := n*p*(1-p), p*(1-p)*math.Sqrt(n)
	return float64(o.streaks) < expected-Sigmas*deviation
}

// markChance marks the idle segments that may be no pause, for all that sparse samples tell.
func (h *history) markChance(trainingFrom float64) {
	var pauses []*segment
	for i, segments := range h.segments {
		idleness := h.accounts[i].idleness
		var streaks []streak
		for k := range segments {
			s := &segments[k]
			if isEdge := s.From < trainingFrom || k == len(segments)-1; s.state == Idles && isEdge {
				continue
			}
			idleness.add(s.samples, s.state == Idles)
			if s.state == Idles && h.isSparse(s.samples, s.covered, s.unloaded) {
				streaks, pauses = append(streaks, streak{s.samples, s.covered, &s.byChance}), append(pauses, s)
			}
		}
		idleness.judge(streaks, h.clusteredSeconds(pauseSeconds))
	}
	// Ranks pause together, so what is beyond chance on one GPU is so on the others.
	certain := slices.DeleteFunc(slices.Clone(pauses), func(s *segment) bool { return s.byChance })
	for _, s := range pauses {
		s.byChance = !slices.ContainsFunc(certain, func(other *segment) bool { return 2*s.Overlap(other.Span).Seconds() > s.Seconds() })
	}
}

// splitChancePauses takes a long pause for short ones, where sparse samples may have strung those together.
func (a *Account) splitChancePauses(r Recording) {
	var streaks []streak
	consider := func(p *Pause) {
		switch {
		case !p.IsLong() || !r.isSparse(p.Samples, p.Lost(), p.unloaded+p.Waiting):
		case r.Averaged && a.Load() < DipTo: // light load is no contrast to work that is light too
			p.byChance = true
		default:
			streaks = append(streaks, streak{p.Samples, p.Lost(), &p.byChance})
		}
	}
	for i := range a.Long {
		consider(&a.Long[i])
	}
	consider(&a.Last)
	a.isSparse = r.isSparse(a.Short.Samples, a.Short.Lost(), a.Short.unloaded+a.Short.Waiting)
	a.rests.judge(streaks, r.clusteredSeconds(2*LongSeconds)) // samples that beat against the steps cluster too, for a minute or so
	for _, p := range a.Long {
		if p.byChance {
			a.Short = a.Short.Plus(p)
		}
	}
	a.Long = slices.DeleteFunc(a.Long, func(p Pause) bool { return p.byChance })
}
