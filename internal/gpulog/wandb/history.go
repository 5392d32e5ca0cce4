package wandb

import (
	"bytes"
	"cmp"
	"math"
	"strings"
	"time"

	"github.com/gpuboard/gpuboard/internal/plain"
	"github.com/gpuboard/gpuboard/internal/trainer/steps"
)

// Bounds on the series that are kept until the file's end shows which is the longest.
const (
	maxCounters = 4
	maxLosses   = 8
	maxKey      = 100
)

// A history holds what the trainer has logged of its steps and its loss.
type history struct {
	calls    []point            // _step, which counts the calls of log unless the trainer sets it
	counters map[string][]point // keys that end in global_step
	losses   map[string][]point
}

// A point is a value at the time of its row.
type point struct {
	time  time.Time
	value float64
}

// add reads a HistoryRecord, which is one row.
func (h *history) add(row message) {
	const item, step, stepNumber = 1, 2, 1
	type entry struct {
		key   string
		value float64
	}
	var (
		at      time.Time
		entries []entry
	)
	call := math.NaN()
	for id, f := range row.fields() {
		if id == step {
			call = float64(int64(f.get(stepNumber).number))
		}
		if id != item {
			continue
		}
		key, text := f.item()
		switch value, ok := number(text); {
		case !ok || len(key) > maxKey:
		case string(key) == "_timestamp":
			at = unixTime(value)
		case string(key) == "_step":
			call = value
		case bytes.HasSuffix(key, []byte("global_step")), bytes.Contains(key, []byte("oss")), bytes.Contains(key, []byte("OSS")):
			entries = append(entries, entry{string(key), value})
		}
	}
	if at.IsZero() {
		return
	}
	if isStep(call) {
		h.calls = append(h.calls, point{at, call})
	}
	if h.counters == nil {
		h.counters, h.losses = map[string][]point{}, map[string][]point{}
	}
	for _, e := range entries {
		h.keep(e.key, point{at, e.value})
	}
}

func (h *history) keep(key string, p point) {
	switch {
	case strings.HasSuffix(key, "global_step"):
		if isStep(p.value) && (h.counters[key] != nil || len(h.counters) < maxCounters) {
			h.counters[key] = append(h.counters[key], p)
		}
	case h.losses[key] != nil, h.hasRoomFor(key) && plain.Line(key) == key && steps.IsTrainingLoss(key):
		h.losses[key] = append(h.losses[key], p)
	}
}

// hasRoomFor keeps some room for a loss with a plain name, after those of its terms.
func (h *history) hasRoomFor(loss string) bool {
	return len(h.losses) < maxLosses || len(h.losses) < 2*maxLosses && len(loss) <= len("train/total_loss")
}

func isStep(value float64) bool { return value >= 0 && value <= 1<<53 && value == math.Trunc(value) }

// steps returns the trainer's own count if it has logged one, and otherwise W&B's.
func (h *history) steps() []point {
	if _, counter := longest(h.counters); counter != nil {
		return counter
	}
	return h.calls
}

// countsFromZero reports whether the steps only count this file's rows. An offline
// run that is resumed counts them anew, wherever its checkpoint was.
func (h *history) countsFromZero() bool {
	return len(h.counters) == 0 && len(h.calls) > 0 && h.calls[0].value == 0 && h.calls[len(h.calls)-1].value < float64(len(h.calls))
}

// longest returns the series with the most points. Of equals it takes the shortest
// name, since "loss" is the sum of "loss_box" and "loss_class".
func longest(series map[string][]point) (name string, points []point) {
	for key, each := range series {
		if cmp.Or(len(each)-len(points), len(name)-len(key), strings.Compare(name, key)) > 0 {
			name, points = key, each
		}
	}
	return name, points
}
