package sample

import (
	"slices"
	"strings"

	"github.com/gpuboard/gpuboard/internal/gpu"
	"github.com/gpuboard/gpuboard/metric"
)

// noGPU is the GPU of a trouble that concerns the whole machine.
const noGPU = -1

const (
	maxTroubles = 2000
	// A trouble that comes back must be gone flapFactor times as many samples as
	// before to count as over, up to maxClearAfter. After forgetAfter samples
	// without it, one is enough again.
	flapFactor, maxClearAfter, forgetAfter = 4, 256, 1024
)

// A key tells one trouble from another.
type key struct {
	kind metric.EventKind
	gpu  int
	what string
}

type trouble struct {
	key
	end        string // what to say when it is over; empty for nothing
	active     bool
	lastSeen   int
	clearAfter int // the samples for which it must be gone to count as over
}

// troubles turns what holds at each sample into one event when it starts and
// one when it ends.
type troubles struct {
	byKey      map[key]*trouble
	order      []*trouble
	sample     int
	events     []metric.Event
	quietNotes []string
	// gpusRead is whether the GPUs were read at this sample. Without that, no
	// trouble of theirs can be known to be over.
	gpusRead bool
}

// raise says that a trouble holds at this sample.
func (t *troubles) raise(k key, start, end string) {
	tr := t.byKey[k]
	if tr == nil {
		if len(t.order) >= maxTroubles && (k.kind == metric.EventNote || k.kind == metric.EventWarning) {
			return // a source whose texts keep changing
		}
		tr = &trouble{key: k}
		t.byKey[k], t.order = tr, append(t.order, tr)
	}
	if !tr.active {
		tr.clearAfter = min(flapFactor*tr.clearAfter, maxClearAfter)
		if tr.clearAfter == 0 || t.sample-tr.lastSeen > forgetAfter {
			tr.clearAfter = 1
		}
		tr.active, tr.end = true, end
		t.emit(k, start, false)
	}
	tr.lastSeen = t.sample
}

func (t *troubles) note(gpu int, text string) { t.raise(key{metric.EventNote, gpu, text}, text, "") }

// quietNote is a note that is stored and not logged, such as of a sensor that the GPU lacks.
func (t *troubles) quietNote(gpu int, text string) {
	if !slices.Contains(t.quietNotes, text) {
		t.quietNotes = append(t.quietNotes, text)
	}
	t.note(gpu, text)
}

// withoutQuietNotes returns the events that are to be logged.
func (t *troubles) withoutQuietNotes(events []metric.Event) []metric.Event {
	return slices.DeleteFunc(slices.Clone(events), func(e metric.Event) bool {
		return slices.ContainsFunc(t.quietNotes, func(text string) bool { return strings.HasSuffix(e.Message, text) })
	})
}

// settle ends the troubles that are gone. Only a detail sample shows that, since
// the others do not read everything.
func (t *troubles) settle(last bool) {
	for _, tr := range t.order {
		if t.isOver(tr, last) {
			tr.active = false
			if tr.end != "" {
				t.emit(tr.key, tr.end, true)
			}
		}
	}
}

func (t *troubles) isOver(tr *trouble, lastSample bool) bool {
	goneFor := t.sample - tr.lastSeen
	switch {
	case !tr.active, tr.kind == metric.EventNote: // a note is told once
		return false
	case !t.gpusRead && tr.kind != metric.EventSink:
		return false
	case lastSample:
		return goneFor > 0
	}
	return goneFor >= tr.clearAfter
}

// emit makes one event of what several GPUs have in common.
func (t *troubles) emit(k key, text string, ended bool) {
	i := slices.IndexFunc(t.events, func(e metric.Event) bool {
		return e.Kind == k.kind && e.Message == text && e.Ended == ended
	})
	if i < 0 {
		i, t.events = len(t.events), append(t.events, metric.Event{Kind: k.kind, Message: text, Ended: ended})
	}
	if e := &t.events[i]; k.gpu != noGPU && !slices.Contains(e.GPUs, k.gpu) {
		e.GPUs = append(e.GPUs, k.gpu)
	}
}

// take returns this sample's events, and moves on to the next sample.
func (t *troubles) take() []metric.Event {
	events := t.events
	for i, e := range events {
		if len(e.GPUs) > 0 {
			events[i].Message = gpu.Phrase(e.GPUs) + ": " + e.Message
		}
	}
	t.events, t.gpusRead = nil, false
	t.sample++
	return events
}
