package cause

import "github.com/gpuboard/gpuboard/internal/frame"

// A stay sums up the sightings of host code at one line.
type stay struct {
	samples int
	seconds float64
	again   float64 // of seconds, in which the sighting before was at this line too
	weight  float64 // seconds, times the share of them for which the GPU idled
}

// stays tell host code that runs seldom and long from code that runs in every step.
type stays struct {
	byLine map[key]stay
	all    stay    // the steps, whatever they do
	total  float64 // the loop's seconds
}

func (l *loop) stays() stays {
	st := stays{byLine: map[key]stay{}, total: l.seconds}
	for _, s := range l.steps {
		st.all.add(s)
		if s.isHost() {
			at := st.byLine[s.key()]
			at.add(s)
			st.byLine[s.key()] = at
		}
	}
	return st
}

func (at *stay) add(s *step) {
	at.samples, at.seconds, at.weight = at.samples+s.samples, at.seconds+s.seconds, at.weight+s.weight
	if s.op == frame.StillHost {
		at.again += s.seconds
	}
}

// isLong reports whether a step's line is seen twice in a row far more often than its share would have it.
func (st stays) isLong(s *step) bool {
	at := st.byLine[s.key()]
	byChance := at.seconds / st.total
	return s.isHost() && at.samples >= minSamples && at.again/at.seconds > (byChance+1)/2
}

// isStall reports whether a step runs seldom, and for so long that the GPU's queue runs empty.
// The GPU then idles clearly more in the samples that see its line than in the others.
func (st stays) isStall(s *step) bool {
	const clearly = 0.2 // of the time
	at := st.byLine[s.key()]
	if !st.isLong(s) || at.samples == st.all.samples {
		return false
	}
	idleThere, idleElsewhere := at.weight/at.seconds, (st.all.weight-at.weight)/(st.all.seconds-at.seconds)
	return idleThere > idleElsewhere+clearly
}
