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
	// A step with no time of its own is marked once so many times its error have passed.
	timingShare = 8
)

// memory holds the progress bars that were seen in the job's processes.
type memory map[int]*process

// A process is what its readings have shown.
type process struct {
	loops []*seenBar
	read  time.Time // when it last was
	moved time.Time // when one of its bars last did
}

// A seenBar is a bar that is seen only now and then. It misses how each pass ends,
// and where passes are short it misses whole ones.
type seenBar struct {
	bar
	rich    bool
	opened  float64   // of this pass, on the bar's own clock
	seen    time.Time // when this pass last was
	stopped time.Time // the first look after that, or zero
	reached time.Time // when it came to its count
	perStep time.Duration
	perRise time.Duration // between its last two counts, for which time a count may be behind the loop
	longest int64         // of its passes
	epoch   int64         // the number of this pass, by its description or the bar around it; or noEpoch
}

func (m memory) bars() (all []*bar) {
	for _, pid := range slices.Sorted(maps.Keys(m)) {
		for _, l := range m[pid].loops {
			all = append(all, &l.bar)
		}
	}
	return all
}

// take takes a reading. Since is when the recording began.
func (m memory) take(r pybars.Reading, since time.Time, idle bool) {
	bars := slices.DeleteFunc(slices.Clone(r.Bars), isChore)
	p := m[r.PID]
	if p == nil && len(bars) == 0 {
		return
	}
	if p == nil {
		if len(m) == maxProcesses {
			delete(m, slices.MinFunc(slices.Collect(maps.Keys(m)), func(a, b int) int { return m[a].moved.Compare(m[b].moved) }))
		}
		p = &process{read: since}
		m[r.PID] = p
	}
	for _, l := range p.loops {
		l.stopped = cmp.Or(l.stopped, r.Time)
	}
	r.Bars = p.withoutSpent(bars, r.Time)
	var outer *pybars.Bar
	for i, b := range r.Bars {
		if l := p.loopOf(b, outer, r); l != nil {
			l.take(b, r.Time, p, idle)
		}
		if b.Total == 0 || b.N < b.Total { // one that is finished encloses nothing
			outer = &r.Bars[i]
		}
	}
	p.read = r.Time
	for _, l := range p.loops {
		if l.last.time.After(p.moved) {
			p.moved = l.last.time
		}
	}
}

func isChore(b pybars.Bar) bool { return labelOf(b.Description).role == chore || isChoreUnit(b.Unit) }

// withoutSpent leaves out the passes that have ended and are still shown, as rich shows
// them: those that a later bar follows, and old ones that have come back into view.
func (p *process) withoutSpent(bars []pybars.Bar, now time.Time) (open []pybars.Bar) {
	for i, b := range bars {
		isFollowed := slices.ContainsFunc(p.loops, func(l *seenBar) bool { return l.opened == b.Opened })
		isCurrent := i == len(bars)-1 && (isFollowed || now.Add(-b.Age).After(p.read))
		if b.Total == 0 || b.N != b.Total || isCurrent {
			open = append(open, b)
		}
	}
	return open
}

// loopOf returns the loop that a bar is a pass of, having begun that pass if it is new.
// It returns nil while it is too early to tell.
func (p *process) loopOf(b pybars.Bar, outer *pybars.Bar, r pybars.Reading) *seenBar {
	label, nested := labelOf(b.Description), outer != nil
	epoch := label.epoch
	if epoch == noEpoch && nested {
		epoch = outer.N
	}
	closed := slices.DeleteFunc(slices.Clone(p.loops), func(l *seenBar) bool {
		isOpen := slices.ContainsFunc(r.Bars, func(other pybars.Bar) bool { return other.Opened == l.opened })
		return isOpen || l.rich != b.Rich
	})
	l := find(p.loops, func(l *seenBar) bool { return l.opened == b.Opened && l.rich == b.Rich })
	if l == nil { // tqdm's unpause moves the start of a pass that goes on
		l = find(closed, func(l *seenBar) bool {
			return l.total == b.Total && b.N >= l.drawn.n && r.Time.Add(-b.Age).Before(l.seen.Add(-time.Second))
		})
	}
	if l == nil {
		closed = slices.DeleteFunc(closed, func(l *seenBar) bool { return l.named != (label.role == training) && l.drawn.n > 0 && b.N > 0 })
		var isEarly bool
		if l, isEarly = loopBefore(b, nested, closed); isEarly {
			return nil
		}
		if l != nil {
			l.nextPass(b, epoch, r.Time.Add(-b.Age).Sub(p.read), p.read)
		}
	}
	if l == nil {
		if len(p.loops) == maxBars {
			slices.SortStableFunc(p.loops, func(a, b *seenBar) int { return cmp.Compare(b.active, a.active) })
			p.loops = p.loops[:maxBars/2]
		}
		l = &seenBar{bar: bar{passes: 1, nested: nested, owner: r.PID}, rich: b.Rich}
		p.loops = append(p.loops, l)
	}
	l.opened, l.total, l.epoch = b.Opened, b.Total, epoch
	return l
}

// loopBefore returns the closed loop that a new bar is the next pass of, or nil. It may be too early to tell.
func loopBefore(b pybars.Bar, nested bool, closed []*seenBar) (_ *seenBar, isEarly bool) {
	if l := find(closed, func(l *seenBar) bool { return l.total == b.Total }); l != nil {
		return l, false
	}
	label := labelOf(b.Description)
	var ended []*bar
	for _, l := range closed {
		isNextEpoch := label.epoch != noEpoch && label.epoch != l.epoch
		switch {
		case b.Total == 0 || l.nested != nested || !l.isComplete():
		case l.named && label.role == training && (isNextEpoch || areAlike(l.total, b.Total)):
			return l, false
		default:
			ended = append(ended, &l.bar)
		}
	}
	before, isEarly := continuedBy(drawing{n: b.N, total: b.Total, seconds: int64(b.Age.Seconds()), pace: paceOf(b)}, ended)
	return find(closed, func(l *seenBar) bool { return &l.bar == before }), isEarly
}

func paceOf(b pybars.Bar) float64 { return (b.Age - b.Reached).Seconds() / float64(max(b.N, 1)) }

func find[T any](all []*T, is func(*T) bool) *T {
	if i := slices.IndexFunc(all, is); i >= 0 {
		return all[i]
	}
	return nil
}

// length returns how long a pass is expected to be.
func (l *seenBar) length() int64 { return cmp.Or(l.total, l.longest) }

// rest returns the time that the pass still had to go when it came to its count.
func (l *seenBar) rest() time.Duration { return time.Duration(l.length()-l.drawn.n) * l.perStep }

// isComplete reports whether the pass can have reached its end before the next look.
func (l *seenBar) isComplete() bool {
	unseen := min(l.seen.Sub(l.reached), l.perRise) + l.stopped.Sub(l.seen)
	return l.drawn.n == 0 || float64(l.rest()-l.perStep) <= speedSlack*float64(unseen)
}

// nextPass adds up the pass that has ended, and any that fell into the time that
// went unseen between the last look and the opening of this one.
func (l *seenBar) nextPass(b pybars.Bar, epoch int64, unseen time.Duration, looked time.Time) {
	if l.marks == 0 && l.drawn.n == 0 { // it was only reset before its first step
		return
	}
	length := l.drawn.n
	if l.isComplete() {
		length = max(length, l.length())
	}
	unseen -= max(l.reached.Add(l.rest()).Sub(looked), 0)
	passes := int64(1)
	switch {
	case epoch != noEpoch && l.epoch != noEpoch && epoch > l.epoch && length == l.length():
		passes = min(epoch-l.epoch, 1+int64(speedSlack*float64(l.stopped.Sub(l.seen)+max(unseen, 0))/float64(max(time.Duration(length)*l.perStep, 1))))
	case speedSlack*float64(unseen) >= float64(time.Duration(length)*l.perStep):
		l.doubtfulPasses++
	}
	l.earlier, l.passes, l.drawn = l.earlier+passes*length, l.passes+int(passes), drawing{}
	l.total = b.Total
}

// take takes the state of the pass that is open.
func (l *seenBar) take(b pybars.Bar, now time.Time, p *process, idle bool) {
	l.seen, l.stopped = now, time.Time{}
	l.ofLightning = l.ofLightning || strings.Contains(b.Postfix, "v_num=")
	if b.N <= l.drawn.n {
		return
	}
	at := now.Add(-b.Reached)
	if at.Before(p.read) && l.marks > 0 || at.Before(now.Add(-b.Age)) { // the bar's clock is not ours
		at = now
	}
	if at.Before(p.read) {
		at = p.read
	}
	if l.drawn.n > 0 {
		l.perRise = at.Sub(l.reached)
		l.perStep = l.perRise / time.Duration(b.N-l.drawn.n)
	} else if l.perStep == 0 {
		l.perRise = b.Age - b.Reached
		l.perStep = l.perRise / time.Duration(b.N)
	}
	l.drawn.n, l.longest, l.reached = b.N, max(l.longest, b.N), at
	l.pace = paceOf(b)
	l.describe(labelOf(b.Description), b.Unit)
	// A step that is only seen may be as old as the look before, or as a step.
	if b.Reached == 0 && l.marks > 0 && at.Sub(l.last.time) < timingShare*min(l.perStep, now.Sub(p.read)) {
		return
	}
	source := frame.FromTqdm
	if b.Rich {
		source = frame.FromRich
	}
	text := normalize(nil, []byte(b.Description+" "+b.Postfix))
	l.mark(frame.Trainer{Source: source}, mark{at, l.step(), lossIn(text)}, min(at.Sub(p.moved), b.Age), idle)
}
