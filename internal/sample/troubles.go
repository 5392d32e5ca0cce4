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
	byKey  map[key]*trouble
	order  []*trouble
	sample int
	events []metric.Event
	asides []string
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
		t.say(k, start, false)
	}
	tr.lastSeen = t.sample
}

func (t *troubles) note(gpu int, text string) { t.raise(key{metric.EventNote, gpu, text}, text, "") }

// aside is a note that is stored and not said, such as of a sensor that the GPU lacks.
func (t *troubles) aside(gpu int, text string) {
	if !slices.Contains(t.asides, text) {
		t.asides = append(t.asides, text)
	}
	t.note(gpu, text)
}

// worthSaying returns the events but for the asides.
func (t *troubles) worthSaying(events []metric.Event) []metric.Event {
	return slices.DeleteFunc(slices.Clone(events), func(e metric.Event) bool {
		return slices.ContainsFunc(t.asides, func(text string) bool { return strings.HasSuffix(e.Message, text) })
	})
}

// settle ends the troubles that are gone. Only a detail sample shows that, since
// the others do not read everything.
func (t *troubles) settle(last bool) {
	for _, tr := range t.order {
		gone := t.sample - tr.lastSeen
		if !tr.active || tr.kind == metric.EventNote || !t.gpusRead && tr.kind != metric.EventSink {
			continue
		}
		if gone >= tr.clearAfter || last && gone > 0 {
			tr.active = false
			if tr.end != "" {
				t.say(tr.key, tr.end, true)
			}
		}
	}
}

// say makes one event of what several GPUs have in common.
func (t *troubles) say(k key, text string, ended bool) {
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
