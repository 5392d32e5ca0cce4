package pybars

import (
	"fmt"
	"slices"
	"strings"
)

// A taskState holds the attributes of a task of rich's.
type taskState struct {
	opened, n, total, visible, description value
	advancedAt                             value
	fields                                 string
}

func (r *Reader) richBars() (bars []Bar) {
	for _, live := range r.liveDisplays() {
		// A Progress draws itself through a method of its own.
		method := r.attribute(live, "_get_renderable")
		if r.classOf(method).name != "method" {
			continue
		}
		progress := r.field(method, methodSelf)
		tasks := r.dict(r.attribute(progress, "_tasks"))
		for _, task := range firstAndLast(tasks) {
			s := twice(&r.heap, func() taskState { return r.taskState(task.value) })
			if s.visible.number == 0 || !s.opened.isNumber {
				continue
			}
			b := Bar{
				Rich: true, Opened: s.opened.number, N: count(s.n.number), Total: count(s.total.number),
				Description: s.description.text, Postfix: s.fields, reachedAt: s.advancedAt.number, lacksCount: !s.n.isNumber,
			}
			if r.classOf(progress).name == "CustomProgress" { // Lightning's, whose postfix is a column of its own
				b.Postfix = "v_num="
			}
			bars = append(bars, b)
		}
	}
	return bars
}

// firstAndLast thins a list that grows by a task with each epoch or validation.
// What is under way is among the oldest or the newest.
func firstAndLast(tasks []entry) []entry {
	const each = 3
	if len(tasks) <= 2*each {
		return tasks
	}
	return slices.Concat(tasks[:each], tasks[len(tasks)-each:])
}

// liveDisplays returns the displays that have been started: those of the global
// console, and of the console of any display that has a thread to refresh it.
func (r *Reader) liveDisplays() (displays []uint64) {
	if r.found.rich == 0 {
		return nil
	}
	consoles := r.pick(r.dict(r.found.rich), "_console")
	var types []uint64
	threads := r.dict(r.found.threads)
	threads = threads[:min(len(threads), maxGather)]
	for _, thread := range threads {
		types = append(types, thread.value+r.header+objectType)
	}
	data := r.Gather(8, types...)
	for i, thread := range threads {
		if r.class(le.Uint64(data[8*i:])).name == "_RefreshThread" {
			consoles = append(consoles, r.attribute(r.attribute(thread.value, "live"), "console"))
		}
	}
	slices.Sort(consoles)
	for _, console := range slices.Compact(consoles) {
		found := r.pick(r.attributes(console), "_live", "_live_stack") // before rich 14.1, and since
		displays = append(append(displays, found[0]), r.list(found[1])...)
	}
	return displays
}

func (h *heap) taskState(task uint64) taskState {
	objects := h.pick(h.attributes(task), "start_time", "completed", "total", "visible", "description", "_progress", "fields")
	samples, fields := objects[5], objects[6]
	v := h.values(append(objects[:5], h.firstInTuple(h.lastInDeque(samples)))...)
	return taskState{v[0], v[1], v[2], v[3], v[4], v[5], h.losses(fields)}
}

// losses writes those of a task's own fields that are named as a loss, as tqdm would.
func (h *heap) losses(fields uint64) (text string) {
	entries := h.dict(fields)
	for _, e := range entries[:min(len(entries), maxBars)] {
		name := h.name(e.key)
		if !strings.Contains(strings.ToLower(name), "loss") {
			continue
		}
		if v := h.values(e.value)[0]; v.isNumber {
			text += fmt.Sprintf("%s=%g, ", name, v.number)
		} else {
			text += name + "=" + v.text + ", "
		}
	}
	return text
}
