package steps

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/gpuboard/gpuboard/internal/frame"
	"github.com/gpuboard/gpuboard/internal/trainer/pybars"
)

const (
	maxProcesses = 8 // whose bars are kept
	// A loop may run so many times as fast as it has, while nobody looks.
	speedSlack = 1.5
	// A step with no time of its own is marked only so many times its timing error after the last mark.
	timingShare = 8
)

// memoryBars holds the progress bars that were seen in the job's processes.
type memoryBars map[int]*processBars

// processBars is what the readings of one process have shown.
type processBars struct {
	loops   []*polledBar
	readAt  time.Time // when it last was
	movedAt time.Time // when one of its bars last did
}

// A polledBar is a bar that is seen only now and then. It misses how each pass ends,
// and where passes are short it misses whole ones.
type polledBar struct {
	bar
	rich      bool
	openedAt  float64   // of this pass, on the bar's own clock
	seenAt    time.Time // when this pass last was
	missedAt  time.Time // the first look after that, or zero
	reachedAt time.Time // when it came to its count
	perStep   time.Duration
	perRise   time.Duration // between its last two counts, for which time a count may be behind the loop
	longest   int64         // of its passes
	epoch     int64         // the number of this pass, by its description or the bar around it; or noEpoch
}

func (m memoryBars) bars() (all []*bar) {
	for _, pid := range slices.Sorted(maps.Keys(m)) {
		for _, l := range m[pid].loops {
			all = append(all, &l.bar)
		}
	}
	return all
}

// take takes a reading. Since is when the recording began.
func (m memoryBars) take(r pybars.Reading, since time.Time, idle bool) {
	bars := slices.DeleteFunc(slices.Clone(r.Bars), isChore)
	p := m[r.PID]
	if p == nil && len(bars) == 0 {
		return
	}
	if p == nil {
		if len(m) == maxProcesses {
			delete(m, slices.MinFunc(slices.Collect(maps.Keys(m)), func(a, b int) int { return m[a].movedAt.Compare(m[b].movedAt) }))
		}
		p = &processBars{readAt: since}
		m[r.PID] = p
	}
	for _, l := range p.loops {
		l.missedAt = cmp.Or(l.missedAt, r.Time)
	}
	r.Bars = p.withoutFinished(bars, r.Time)
	var outer *pybars.Bar
	for i, b := range r.Bars {
		if l := p.loopOf(b, outer, r); l != nil {
			l.take(b, r.Time, p, idle)
		}
		if b.Total == 0 || b.N < b.Total { // one that is finished encloses nothing
			outer = &r.Bars[i]
		}
	}
	p.readAt = r.Time
	for _, l := range p.loops {
		if l.last.time.After(p.movedAt) {
			p.movedAt = l.last.time
		}
	}
}

func isChore(b pybars.Bar) bool { return labelOf(b.Description).role == chore || isChoreUnit(b.Unit) }

// withoutFinished leaves out the passes that have ended and are still shown, as rich shows
// them: those that a later bar follows, and old ones that have come back into view.
func (p *processBars) withoutFinished(bars []pybars.Bar, now time.Time) (open []pybars.Bar) {
	for i, b := range bars {
		isFollowed := slices.ContainsFunc(p.loops, func(l *polledBar) bool { return l.openedAt == b.Opened })
		isCurrent := i == len(bars)-1 && (isFollowed || now.Add(-b.Age).After(p.readAt))
		if b.Total == 0 || b.N != b.Total || isCurrent {
			open = append(open, b)
		}
	}
	return open
}

// loopOf returns the loop that a bar is a pass of, having begun that pass if it is new.
// It returns nil while it is too early to tell.
func (p *processBars) loopOf(b pybars.Bar, outer *pybars.Bar, r pybars.Reading) *polledBar {
	label, nested := labelOf(b.Description), outer != nil
	epoch := label.epoch
	if epoch == noEpoch && nested {
		epoch = outer.N
	}
	closed := slices.DeleteFunc(slices.Clone(p.loops), func(l *polledBar) bool {
		isOpen := slices.ContainsFunc(r.Bars, func(other pybars.Bar) bool { return other.Opened == l.openedAt })
		return isOpen || l.rich != b.Rich
	})
	l := find(p.loops, func(l *polledBar) bool { return l.openedAt == b.Opened && l.rich == b.Rich })
	if l == nil { // tqdm's unpause moves the start of a pass that goes on
		l = find(closed, func(l *polledBar) bool {
			return l.total == b.Total && b.N >= l.current.n && r.Time.Add(-b.Age).Before(l.seenAt.Add(-time.Second))
		})
	}
	if l == nil {
		closed = slices.DeleteFunc(closed, func(l *polledBar) bool {
			return l.namedTraining != (label.role == training) && l.current.n > 0 && b.N > 0
		})
		var isEarly bool
		if l, isEarly = loopBefore(b, nested, closed); isEarly {
			return nil
		}
		if l != nil {
			l.nextPass(b, epoch, r.Time.Add(-b.Age).Sub(p.readAt), p.readAt)
		}
	}
	if l == nil {
		l = &polledBar{bar: bar{passes: 1, nested: nested, pid: r.PID}, rich: b.Rich}
		p.loops = appendBounded(p.loops, l, maxBars, func(l *polledBar) time.Duration { return l.active })
	}
	l.openedAt, l.total, l.epoch = b.Opened, b.Total, epoch
	return l
}

// loopBefore returns the closed loop that a new bar is the next pass of, or nil. It may be too early to tell.
func loopBefore(b pybars.Bar, nested bool, closed []*polledBar) (_ *polledBar, isEarly bool) {
	if l := find(closed, func(l *polledBar) bool { return l.total == b.Total }); l != nil {
		return l, false
	}
	label := labelOf(b.Description)
	var ended []*bar
	for _, l := range closed {
		isNextEpoch := label.epoch != noEpoch && label.epoch != l.epoch
		switch {
		case b.Total == 0 || l.nested != nested || !l.isComplete():
		case l.namedTraining && label.role == training && (isNextEpoch || areAlike(l.total, b.Total)):
			return l, false
		default:
			ended = append(ended, &l.bar)
		}
	}
	before, isEarly := continuedBy(drawing{n: b.N, total: b.Total, seconds: int64(b.Age.Seconds()), pace: paceOf(b)}, ended)
	return find(closed, func(l *polledBar) bool { return &l.bar == before }), isEarly
}

func paceOf(b pybars.Bar) float64 { return (b.Age - b.Reached).Seconds() / float64(max(b.N, 1)) }

// length returns how long a pass is expected to be.
func (l *polledBar) length() int64 { return cmp.Or(l.total, l.longest) }

// timeLeft returns the time that the pass still had to go when it came to its count.
func (l *polledBar) timeLeft() time.Duration {
	return time.Duration(l.length()-l.current.n) * l.perStep
}

// isComplete reports whether the pass can have reached its end before the next look.
func (l *polledBar) isComplete() bool {
	unseen := min(l.seenAt.Sub(l.reachedAt), l.perRise) + l.missedAt.Sub(l.seenAt)
	return l.current.n == 0 || float64(l.timeLeft()-l.perStep) <= speedSlack*float64(unseen)
}

// nextPass adds up the pass that has ended, and any that fell into the time that
// went unseen between the last look and the opening of this one.
func (l *polledBar) nextPass(b pybars.Bar, epoch int64, unseen time.Duration, looked time.Time) {
	if l.marks == 0 && l.current.n == 0 { // it was only reset before its first step
		return
	}
	length := l.current.n
	if l.isComplete() {
		length = max(length, l.length())
	}
	unseen -= max(l.reachedAt.Add(l.timeLeft()).Sub(looked), 0)
	passes, passTime := int64(1), time.Duration(length)*l.perStep
	epochHasRisen := l.epoch != noEpoch && epoch > l.epoch
	switch {
	case epochHasRisen && length == l.length():
		gap := l.missedAt.Sub(l.seenAt) + max(unseen, 0)
		fitting := int64(speedSlack * float64(gap) / float64(max(passTime, 1)))
		passes = min(epoch-l.epoch, 1+fitting)
	case speedSlack*float64(unseen) >= float64(passTime):
		l.uncertainPasses++
	}
	l.earlierSteps, l.passes, l.current = l.earlierSteps+passes*length, l.passes+int(passes), drawing{}
	l.total = b.Total
}

// take takes the state of the pass that is open.
func (l *polledBar) take(b pybars.Bar, now time.Time, p *processBars, idle bool) {
	l.seenAt, l.missedAt = now, time.Time{}
	l.isLightning = l.isLightning || strings.Contains(b.Postfix, "v_num=")
	if b.N <= l.current.n {
		return
	}
	at := now.Add(-b.Reached)
	if at.Before(p.readAt) && l.marks > 0 || at.Before(now.Add(-b.Age)) { // the bar's clock is not ours
		at = now
	}
	if at.Before(p.readAt) {
		at = p.readAt
	}
	if l.current.n > 0 {
		l.perRise = at.Sub(l.reachedAt)
		l.perStep = l.perRise / time.Duration(b.N-l.current.n)
	} else if l.perStep == 0 {
		l.perRise = b.Age - b.Reached
		l.perStep = l.perRise / time.Duration(b.N)
	}
	l.current.n, l.longest, l.reachedAt = b.N, max(l.longest, b.N), at
	l.pace = paceOf(b)
	l.describe(labelOf(b.Description), b.Unit)
	// A step that is only seen may be as old as the look before, or as a step.
	if b.Reached == 0 && l.marks > 0 && at.Sub(l.last.time) < timingShare*min(l.perStep, now.Sub(p.readAt)) {
		return
	}
	source := frame.FromTqdm
	if b.Rich {
		source = frame.FromRich
	}
	text := normalize(nil, []byte(b.Description+" "+b.Postfix))
	l.addMark(frame.Trainer{Source: source}, mark{at, l.step(), lossIn(text)}, min(at.Sub(p.movedAt), b.Age), idle)
}
