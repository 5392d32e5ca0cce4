package pybars

// A tqdmState holds the attributes of a bar of tqdm's.
type tqdmState struct {
	opened, n, total, drawnN, drawnAt, description, unit, postfix value
}

func (r *Reader) tqdmBars() (bars []Bar) {
	references := r.set(r.found.tqdmBars)
	for _, reference := range references[:min(len(references), maxBars)] {
		s := twice(&r.heap, func() tqdmState { return r.tqdmState(r.field(reference, weakObject)) })
		if !s.opened.isNumber { // start_t is the last thing that the constructor sets
			continue
		}
		b := Bar{
			Opened: s.opened.number, N: count(s.n.number), Total: count(s.total.number),
			Description: s.description.text, Unit: s.unit.text, Postfix: s.postfix.text, lacksCount: !s.n.isNumber,
		}
		if s.drawnN == s.n {
			b.reachedAt = s.drawnAt.number
		}
		bars = append(bars, b)
	}
	return bars
}

func (h *heap) tqdmState(bar uint64) tqdmState {
	v := h.values(h.pick(h.attributes(bar), "start_t", "n", "total", "last_print_n", "last_print_t", "desc", "unit", "postfix")...)
	return tqdmState{v[0], v[1], v[2], v[3], v[4], v[5], v[6], v[7]}
}
