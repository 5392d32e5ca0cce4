package budget

import (
	"slices"

	"github.com/gpuboard/gpuboard/internal/analysis/timeline"
)

// maxLong bounds the long pauses and the holes that an Account lists. The oldest become one.
const maxLong = 32

// An Account is one GPU's part of the budget.
type Account struct {
	Budget
	Joules     Budget // an estimate; NaN in a part for which any power was unknown
	Timeline   timeline.Line[Cell]
	Effort     Effort
	Efficiency Efficiency

	Training   timeline.Span // from its first work to its last, without start-up
	Active     float64       // seconds of training in which it neither spun nor was idle
	InStep     float64       // seconds of Waiting that lay within those
	LowSeconds float64       // of training under DipTo, without the pauses
	Doubtful   float64       // seconds of Gaps that may have been pauses, for all that sparse samples tell
	Dips       int           // short falls from LowLoad or more to under DipTo

	Waits int     // the pauses in which it waited
	Short Pause   // all the short pauses, as one
	Long  []Pause // in order
	Last  Pause   // the latest, which may go on, and is in neither of those

	holes         []timeline.Span // in order; the oldest become one
	idleness      odds            // outside of pauses
	rests         odds            // idle or spinning
	isSparse      bool            // its samples in pauses
	isBetweenJobs bool
	isHigh        bool    // its load, since the last dip
	dippedAt      float64 // 0 before the first
}

// A Pause is a time in which a GPU that had worked stood idle or waited. It can
// also stand for several such times.
type Pause struct {
	timeline.Span
	Count         int
	Idle, Waiting float64 // seconds
	Samples       int
	Freed         bool    // the GPU's memory was given back
	IsTail        bool    // it ends in idleness after which no work came
	unloaded      float64 // seconds of Idle without any load
	endsWaiting   bool
	byChance      bool // sparse samples may have hit as many short pauses
}

// Lost returns the seconds that it took.
func (p Pause) Lost() float64 { return p.Idle + p.Waiting }

// IsLong reports whether it lasted longer than a checkpoint or a validation usually does.
// One or two samples may well have hit short pauses.
func (p Pause) IsLong() bool { return p.Lost() >= LongSeconds && p.Samples > 2 && !p.byChance }

// Plus returns one Pause that stands for p and a later one.
func (p Pause) Plus(later Pause) Pause {
	later.Span, later.Count, later.Samples = p.Union(later.Span), p.Count+later.Count, p.Samples+later.Samples
	later.Idle, later.Waiting, later.Freed = p.Idle+later.Idle, p.Waiting+later.Waiting, p.Freed || later.Freed
	later.unloaded += p.unloaded
	return later
}

// In returns the budget of a span, as exactly as a timeline's cells allow.
func In(l *timeline.Line[Cell], s timeline.Span) (b Budget) {
	for i, seconds := range l.Within(s) {
		var cell Budget
		for p, amount := range l.Cells[i] {
			cell[p] = float64(amount)
		}
		for p := range cell { // the last cell is not full
			b[p] += cell[p] * min(seconds/max(cell.Total(), seconds), 1)
		}
	}
	return b
}

// Load returns the GPU's load in percent while it trained, without pauses and
// waiting. It is NaN where it did not.
func (b Budget) Load() float64 { return 100 * b[Working] / (b[Working] + b[Gaps]) }

func (a Account) clone() Account {
	a.Timeline, a.Long, a.holes = a.Timeline.Clone(), slices.Clone(a.Long), slices.Clone(a.holes)
	return a
}

// enter adds a segment to a part. Between kernels, a GPU is taken to draw its idle power.
func (a *Account) enter(s *segment, part Part, idlePowerW float64) {
	if s.covered == 0 {
		return
	}
	seconds := s.budget(part)
	a.Budget = a.Plus(seconds)
	a.Timeline.Add(s.Span, func(length float64) (c Cell) {
		for p, amount := range seconds {
			c[p] = float32(amount * length / s.Seconds())
		}
		return c
	})
	joules := s.joules
	if part == Working {
		idleW := min(idlePowerW, s.joules/s.covered)
		a.Joules[Gaps], a.Joules[Waiting] = a.Joules[Gaps]+seconds[Gaps]*idleW, a.Joules[Waiting]+seconds[Waiting]*idleW
		joules -= (seconds[Gaps] + seconds[Waiting]) * idleW
	}
	a.Joules[part] += joules

	if part != Startup && part != Unused {
		a.rests.add(s.samples, s.state == Idles || s.state == Spins)
	}
	switch part {
	case Working:
		a.enterWork(s)
	case Waiting:
		a.Training, a.isBetweenJobs = a.Training.Union(s.Span), false
		a.idleness.add(s.samples, false)
		a.pause(Pause{Span: s.Span, Waiting: s.waiting, Samples: s.samples, endsWaiting: true})
	case Paused, Tail:
		a.pause(Pause{Span: s.Span, Idle: s.covered, unloaded: s.unloaded, Samples: s.samples, Freed: s.released > 0, IsTail: part == Tail})
	}
}

func (a *Account) enterWork(s *segment) {
	a.LowSeconds += s.low
	a.idleness.add(s.samples, s.state == Idles)
	switch {
	case s.state == Works:
		a.Active, a.InStep, a.Training, a.isBetweenJobs = a.Active+s.covered, a.InStep+s.waiting, a.Training.Union(s.Span), false
	case s.covered >= pauseSeconds:
		a.Doubtful += s.covered
	}
}

func (a *Account) enterHole(hole timeline.Span) {
	const rounding = 1e-6
	if hole.Seconds() <= rounding {
		return
	}
	a.enter(&segment{Span: hole, covered: hole.Seconds()}, Unknown, 0)
	if len(a.holes) == maxLong {
		a.holes[1] = a.holes[0].Union(a.holes[1])
		a.holes = slices.Delete(a.holes, 0, 1)
	}
	a.holes = append(a.holes, hole)
}

// AreRestsTimed reports whether the samples show how long the GPU's pauses and waits were.
func (a *Account) AreRestsTimed() bool { return !a.isSparse || a.rests.clusters() }

// HasHoleIn reports whether some of a span has no reading.
func (a *Account) HasHoleIn(s timeline.Span) bool {
	return slices.ContainsFunc(a.holes, func(hole timeline.Span) bool { return hole.Overlaps(s) })
}

// countDip takes a load, and counts a dip that it ends, unless that was a pause.
func (a *Account) countDip(from, load float64) {
	switch {
	case load < DipTo && a.isHigh:
		a.dippedAt, a.isHigh = from, false
	case load >= LowLoad && !a.isHigh:
		a.isHigh = true
		if a.dippedAt > 0 && from-a.dippedAt < pauseSeconds {
			a.Dips++
		}
	}
}

// pause joins what follows on the last pause to that. Between waiting and idleness
// there may lie one sample that had some of each.
func (a *Account) pause(p Pause) {
	last, slack := a.Last, 0.0
	if last.endsWaiting != p.endsWaiting {
		slack = 1.5 * p.Lost() / float64(max(p.Samples, 1))
	}
	follows := last.Count > 0 && p.From-last.To <= slack
	if p.Waiting > 0 && (!follows || last.Waiting == 0) {
		a.Waits++
	}
	if follows {
		a.Last = last.Plus(p)
		return
	}
	switch {
	case last.IsLong() && len(a.Long) == maxLong:
		a.Long[1] = a.Long[0].Plus(a.Long[1])
		a.Long = append(slices.Delete(a.Long, 0, 1), last)
	case last.IsLong():
		a.Long = append(a.Long, last)
	case last.Count > 0:
		a.Short = a.Short.Plus(last)
	}
	a.Last, a.Last.Count = p, 1
}
