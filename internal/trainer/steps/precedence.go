package steps

import (
	"cmp"
	"slices"
	"time"

	"github.com/gpuboard/gpuboard/internal/frame"
)

// A precedence orders the sources of steps. The lowest is the best.
type precedence int

const (
	byProgram precedence = iota // through the API
	byUser                      // a file or a pattern that the user has named
	byLogger                    // event files, and Lightning's table
	byBar                       // a progress bar
	byCounter                   // a counter in the job's output
	byEpochs                    // a bar or a printed counter of epochs
)

// settleWait is how long a bar or a printed counter must have run before it is
// taken, so that the trainer's other bars and files have had time to show.
const settleWait = 10 * time.Second

// A candidate is a source whose count has moved, and how long it must run before it is taken.
type candidate struct {
	*track
	wait time.Duration
}

// candidates returns the sources that could give the steps, the best first.
func (f *Follower) candidates(last bool) (all []candidate) {
	texts, onlyNamed := f.eligible(), f.hasUserFile()
	counter := bestCounter(texts, f.chosen)
	b := f.bestBar(texts, counter)
	texts = slices.DeleteFunc(texts, func(t *textSource) bool { return f.ownershipOf(t, b, counter) == foreign })
	expects := func(o origin) bool {
		return slices.ContainsFunc(texts, func(t *textSource) bool { return t.origin == o && !t.predatesJob })
	}
	add := func(t *track, wait time.Duration, betterIsExpected bool) {
		if betterIsExpected {
			wait = longWait
		}
		all = append(all, candidate{t, wait})
	}
	expected := !onlyNamed && (expects(userFile) || f.events.mayGiveSteps())

	if f.eventTrack.hasMoved() && !onlyNamed {
		add(&f.eventTrack, 0, false)
	}
	counting := slices.DeleteFunc(slices.Clone(texts), func(t *textSource) bool {
		return !t.rows.hasMoved() || f.ownershipOf(t, b, counter) == undecided
	})
	counting = avoiding(counting, func(t *textSource) bool { return t.predatesJob })
	doubtful := false
	for _, t := range counting {
		switch {
		case t.origin != lightningTable, &t.rows == f.chosen:
			add(&t.rows, 0, expected)
		case t.hasRivalIn(texts), t.predatesJob && b != nil: // a bar is the job's own
			doubtful = true
		default:
			// A job on another machine may have begun its table before this one has shown its own, or a bar.
			isEarly := f.ownershipOf(t, b, counter) == presumedOwn && f.Bars.seesPython()
			add(&t.rows, 0, expected || isEarly || t.predatesJob)
		}
	}
	expected = expected || !doubtful && expects(lightningTable)
	if b != nil {
		add(&b.track, settleWait, expected)
	}
	if counter != nil {
		add(&counter.track, settleWait, expected)
	}
	if last && len(all) == 0 && f.eventTrack.hasMoved() { // the user's file gave none
		add(&f.eventTrack, 0, false)
	}
	slices.SortStableFunc(all, func(a, b candidate) int { return cmp.Compare(a.precedence, b.precedence) })
	return all
}

// bestBar returns the training bar, or nil. The job's memory says more than its
// output: it has exact times, and no other job's bars.
func (f *Follower) bestBar(texts []*textSource, counter *printedSeries) *bar {
	var b *bar
	if !f.hasUserFile() {
		b = trainingBar(f.memory.bars(), f.chosen)
	}
	var inFiles []*bar
	for _, t := range texts {
		inFiles = append(inFiles, t.bars.all...)
	}
	if other := trainingBar(inFiles, f.chosen); b == nil || other != nil && other.precedence < b.precedence {
		b = other
	}
	switch {
	case b == nil || counter == nil:
	case counter.precedence == byEpochs:
		if b.passes == 1 && b.countsLike(&counter.track) {
			b.printedAsEpoch = true
			b.setToEpochs()
		}
	case !b.namedTraining && counter.hasLoss && counter.span() > 2*b.active:
		return nil // a loop that prints its steps and its loss may draw a bar only to validate
	}
	return b
}

func (f *Follower) hasUserFile() bool {
	return slices.ContainsFunc(f.texts, func(t *textSource) bool { return t.origin == userFile && t.info != nil })
}

// eligible returns the texts that may give steps: only the user's, once one of those exists.
func (f *Follower) eligible() []*textSource {
	onlyNamed := f.hasUserFile()
	return slices.DeleteFunc(slices.Clone(f.texts), func(t *textSource) bool { return onlyNamed && t.origin != userFile })
}

// choose picks the source. Two that run side by side may count the same training
// in their own ways, and a switch from one to the other would then make the axis
// jump. So the first choice waits for a better source that is expected, and one
// that comes later takes over only if it counts alike.
func (f *Follower) choose(last bool) {
	if f.programTrack.marks > 0 { // it is no guess, so it neither waits nor has to agree
		if f.chosen != &f.programTrack {
			f.switchTo(&f.programTrack)
		}
		return
	}
	all := f.candidates(last)
	if len(all) == 0 {
		return
	}
	best := all[0]
	switch {
	case !f.keepsChoice(all):
		if last || f.now.Sub(best.first.time) >= best.wait {
			f.switchTo(best.track)
		}
	case best.precedence < f.chosen.precedence && best.countsLike(f.chosen):
		f.switchTo(best.track)
	default:
		if i := slices.IndexFunc(all, f.hasTakenOver); i >= 0 {
			f.switchTo(all[i].track)
		}
	}
}

// keepsChoice reports whether a source has been chosen, and is still in the running. A bar or
// a printed counter drops out of the candidates when another proves to be the training's.
func (f *Follower) keepsChoice(all []candidate) bool {
	if f.chosen == nil {
		return false
	}
	isBar := f.chosen.source.IsBar() || f.chosen.source.Source == frame.FromItems
	if f.isSettled() && !isBar {
		return true
	}
	return slices.ContainsFunc(all, func(c candidate) bool { return c.track == f.chosen })
}

// hasTakenOver reports whether a source that is no worse than the chosen one has taken
// over from it: it began after that had ended, and has run for longer.
func (f *Follower) hasTakenOver(c candidate) bool {
	if f.chosen == &f.eventTrack { // event files have their own way to find a resumed trainer
		return false
	}
	if c.precedence > f.chosen.precedence || c.file != nil && c.file.predatesJob {
		return false
	}
	enough := f.chosen.span()
	if c.precedence < f.chosen.precedence { // the chosen one only prepared the data
		enough = min(enough, longWait)
	}
	return c.first.time.After(f.chosen.last.time) && c.span() > enough
}

// switchTo lets a source give the steps from here on. What the earlier one has
// covered is not covered again.
func (f *Follower) switchTo(t *track) {
	earlier := f.chosen
	f.chosen = t
	if earlier == nil {
		return
	}
	continues := t.countsLike(earlier)
	for t.passedOn < len(t.history) {
		if m := t.history[t.passedOn]; m.time.After(f.lastMark.time) && (!continues || m.step > f.lastMark.step) {
			break
		}
		t.passedOn++
	}
	if continues {
		f.minStep = f.lastMark.step + 1
	} else {
		f.minStep = 0
		f.Restart()
	}
}
