package steps

import (
	"fmt"
	"time"

	"github.com/gpuboard/gpuboard/internal/frame"
)

// endOfTime is later than any mark, even of a trainer whose clock is ahead.
var endOfTime = time.Unix(1<<40, 0)

// takeEvent takes a step from the event files. They need not wait to be chosen,
// as no source is better, except for a file that the user has named.
func (f *Follower) takeEvent(m mark) {
	f.eventTrack.source, f.eventTrack.precedence = frame.Trainer{Source: frame.FromEvents, Name: f.events.dir}, byLogger
	f.eventTrack.add(m, false)
	if f.chosen == nil && !f.hasUserFile() && f.programTrack.marks == 0 {
		f.chosen = &f.eventTrack
	}
	if f.chosen == &f.eventTrack {
		f.flush()
	}
}

// takeLoss takes a loss that came with no step, for a source that has none of its own.
func (f *Follower) takeLoss(at time.Time, l loss) {
	f.losses.add(mark{at, int64(f.losses.marks), l}, false)
}

// flush passes on the chosen source's steps.
func (f *Follower) flush() {
	t, until := f.chosen, endOfTime
	if t == nil {
		return
	}
	if t.readsOutput() {
		if t.file.output.Shared() {
			return
		}
		until = f.searchedAt // since then, another job may have begun to print there
	}
	f.announce(t.source)
	for m, ok := t.next(until); ok; m, ok = t.next(until) {
		if m.step < f.minStep && f.minStep > 0 { // the earlier source was a little ahead
			continue
		}
		f.lastMark, f.minStep = m, 0
		for l, ok := f.losses.next(m.time); ok && !t.hasLoss; l, ok = f.losses.next(m.time) {
			m.loss = l.loss
		}
		if m.loss.known {
			f.Loss(m.loss.value)
		}
		f.Mark(m.time, m.step)
	}
}

func (f *Follower) announce(source frame.Trainer) {
	if source == f.source {
		return
	}
	if source.Source != f.source.Source || source.Name != f.source.Name {
		f.Logger.Info("taking the " + f.describe(source))
	}
	f.source = source
	f.Use(source)
}

func (f *Follower) describe(source frame.Trainer) string {
	counted := source.Unit() + "s"
	switch {
	case source.Source == frame.FromEvents:
		return fmt.Sprintf("steps of %q in %s", f.events.tag, source.Name)
	case source.Source == frame.FromProgram:
		return "steps that the program gives"
	case source.Name == "":
		return counted + " of the progress bar"
	case source.IsBar():
		return counted + " of the progress bar in " + source.Name
	}
	return counted + " in " + source.Name
}
