package steps

import (
	"cmp"
	"slices"
	"time"

	"github.com/gpuboard/gpuboard/internal/frame"
)

// A rank is a source's place in the order of precedence.
type rank int

const (
	declared rank = iota // by the program, through the API
	named                // by the user: a file, or a pattern
	logged               // event files, and Lightning's table
	drawn                // a progress bar
	printed              // a counter in the job's output
	epochs               // a bar or a printed counter of epochs
)

// settleWait is how long a bar or a printed counter must have run before it is
// taken, so that the trainer's other bars and files have had time to show.
const settleWait = 10 * time.Second

// A candidate is a source that counts, and how long it has to before it is taken.
type candidate struct {
	*track
	wait time.Duration
}

// candidates returns the sources that could give the steps, the best first.
func (f *Follower) candidates(last bool) (all []candidate) {
	texts, onlyNamed := f.eligible(), f.hasGivenFile()
	counter := bestCounter(texts, f.chosen)
	b := f.bestBar(texts, counter)
	texts = slices.DeleteFunc(texts, func(t *text) bool { return f.claimTo(t, b, counter) == refuted })
	expects := func(o origin) bool {
		return slices.ContainsFunc(texts, func(t *text) bool { return t.origin == o && !t.old })
	}
	add := func(t *track, wait time.Duration, betterIsExpected bool) {
		if betterIsExpected {
			wait = longWait
		}
		all = append(all, candidate{t, wait})
	}
	expected := !onlyNamed && (expects(given) || f.events.expected())

	if f.eventTrack.counts() && !onlyNamed {
		add(&f.eventTrack, 0, false)
	}
	counting := slices.DeleteFunc(slices.Clone(texts), func(t *text) bool { return !t.rows.counts() || f.claimTo(t, b, counter) == open })
	counting = without(counting, func(t *text) bool { return t.old })
	doubtful := false
	for _, t := range counting {
		switch {
		case t.origin != lightning, &t.rows == f.chosen:
			add(&t.rows, 0, expected)
		case t.hasRivalIn(texts), t.old && b != nil: // a bar is the job's own
			doubtful = true
		default:
			// A job on another machine may have begun its table before this one has shown its own, or a bar.
			isEarly := f.claimTo(t, b, counter) == presumed && f.Bars.seesPython()
			add(&t.rows, 0, expected || isEarly || t.old)
		}
	}
	expected = expected || !doubtful && expects(lightning)
	if b != nil {
		add(&b.track, settleWait, expected)
	}
	if counter != nil {
		add(&counter.track, settleWait, expected)
	}
	if last && len(all) == 0 && f.eventTrack.counts() { // the user's file gave none
		add(&f.eventTrack, 0, false)
	}
	slices.SortStableFunc(all, func(a, b candidate) int { return cmp.Compare(a.rank, b.rank) })
	return all
}

// bestBar returns the training bar, or nil. The job's memory says more than its
// output: it has exact times, and no other job's bars.
func (f *Follower) bestBar(texts []*text, counter *printedSeries) *bar {
	var b *bar
	if !f.hasGivenFile() {
		b = trainingBar(f.memory.bars(), f.chosen)
	}
	var inFiles []*bar
	for _, t := range texts {
		inFiles = append(inFiles, t.bars.all...)
	}
	if other := trainingBar(inFiles, f.chosen); b == nil || other != nil && other.rank < b.rank {
		b = other
	}
	if b != nil && b.passes == 1 && counter != nil && counter.rank == epochs && b.agrees(&counter.track) {
		b.isEchoed = true
		b.countEpochs()
	}
	// A loop that prints its steps and its loss may draw a bar only to validate.
	if b != nil && !b.named && counter != nil && counter.rank == printed && counter.hasLoss && counter.span() > 2*b.active {
		return nil
	}
	return b
}

func (f *Follower) hasGivenFile() bool {
	return slices.ContainsFunc(f.texts, func(t *text) bool { return t.origin == given && t.info != nil })
}

// eligible returns the texts that may give steps: only the user's, once one of those exists.
func (f *Follower) eligible() []*text {
	onlyGiven := f.hasGivenFile()
	return slices.DeleteFunc(slices.Clone(f.texts), func(t *text) bool { return onlyGiven && t.origin != given })
}

// choose picks the source. Two that run side by side may count the same training
// in their own ways, and a turn from one to the other would then make the axis
// jump. So the first choice waits for a better source that is expected, and one
// that comes later takes over only if it counts alike.
func (f *Follower) choose(last bool) {
	if f.programTrack.marks > 0 { // it is no guess, so it neither waits nor has to agree
		if f.chosen != &f.programTrack {
			f.turnTo(&f.programTrack)
		}
		return
	}
	all := f.candidates(last)
	if len(all) == 0 {
		return
	}
	best := all[0]
	isReady := last || f.now.Sub(best.first.time) >= best.wait
	// A bar or a counter drops out when another proves to be the training's.
	stands := f.chosen != nil && (f.chosen.rank <= logged && !f.chosen.source.IsBar() && f.chosen.source.Source != frame.FromItems ||
		slices.ContainsFunc(all, func(c candidate) bool { return c.track == f.chosen }))
	switch {
	case !stands && isReady:
		f.turnTo(best.track)
	case !stands:
	case best.rank < f.chosen.rank && best.agrees(f.chosen):
		f.turnTo(best.track)
	default:
		if i := slices.IndexFunc(all, f.succeeds); i >= 0 {
			f.turnTo(all[i].track)
		}
	}
}

// succeeds reports whether a source that is no worse than the chosen one has taken
// over from it: it began after that had ended, and has run for longer.
func (f *Follower) succeeds(c candidate) bool {
	if f.chosen == &f.eventTrack { // they have their own way to find a resumed trainer
		return false
	}
	enough := f.chosen.span()
	if c.rank < f.chosen.rank { // the chosen one only prepared the data
		enough = min(enough, longWait)
	}
	isOld := c.file != nil && c.file.old
	return c.rank <= f.chosen.rank && !isOld && c.first.time.After(f.chosen.last.time) && c.span() > enough
}

// turnTo lets a source give the steps from here on. What the earlier one has
// covered is not covered again.
func (f *Follower) turnTo(t *track) {
	earlier := f.chosen
	if f.chosen = t; earlier == nil {
		return
	}
	continues := t.agrees(earlier)
	for t.passed < len(t.history) {
		if m := t.history[t.passed]; m.time.After(f.marked.time) && (!continues || m.step > f.marked.step) {
			break
		}
		t.passed++
	}
	if f.floor = 0; continues {
		f.floor = f.marked.step + 1
	} else {
		f.Restart()
	}
}
