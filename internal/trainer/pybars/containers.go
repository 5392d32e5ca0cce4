package pybars

import "slices"

// An entry is a key and its value.
type entry struct{ key, value uint64 }

// dict returns a dict's entries, in the order in which they were added.
func (h *heap) dict(dict uint64) []entry {
	if dict == 0 {
		return nil
	}
	fields := h.words(dict+h.header+dictKeys, 2)
	if !h.Require(true) {
		return nil
	}
	return h.entries(fields[0], fields[1])
}

// entries reads a table of keys. It holds the values too, unless those have an array of their own.
func (h *heap) entries(keys, values uint64) (all []entry) {
	first, n, width := h.keyTable(keys)
	if values != 0 && h.Minor >= 13 { // the array starts with its capacity
		n, values = min(n, uint64(h.Gather(1, values)[0])), values+8
	}
	if !h.Require(n <= maxItems) {
		return nil
	}
	table := h.words(first, n*width)
	var apart []uint64
	if values != 0 {
		apart = h.words(values, n)
	}
	if !h.Require(true) {
		return nil
	}
	for i := range n {
		e := entry{table[(i+1)*width-2], table[(i+1)*width-1]}
		if values != 0 {
			e.value = apart[i]
		}
		if e.key != 0 && e.value != 0 {
			all = append(all, e)
		}
	}
	return all
}

// keyTable returns where a table's entries begin, which is after its index, with
// their number and the words in each. An entry ends with its key and its value.
func (h *heap) keyTable(keys uint64) (first, n, width uint64) {
	const withHash, withoutHash = 3, 2
	header := h.Gather(40, keys)
	if h.Minor == 10 {
		slots, slotSize := le.Uint64(header[8:]), uint64(1)
		if slots > 0xffff {
			slotSize = 4
		} else if slots > 0xff {
			slotSize = 2
		}
		return keys + 40 + slots*slotSize, le.Uint64(header[32:]), withHash
	}
	logIndexBytes, keysAreTexts := header[9], header[10] != 0
	width = withHash
	if keysAreTexts {
		width = withoutHash
	}
	return keys + 32 + 1<<logIndexBytes, le.Uint64(header[24:]), width
}

// attributes returns those of an instance. From 3.11 on it may have only an array
// of values, whose keys its class holds.
func (h *heap) attributes(object uint64) []entry {
	const inlineValues = 1 << 2
	c := h.classOf(object)
	if c.keys == 0 {
		if int64(c.dictOffset) <= 0 {
			return nil
		}
		return h.dict(h.word(object + c.dictOffset))
	}
	dict, values := h.word(object-24+h.header), uint64(0)
	switch {
	case h.Minor == 11:
		values = h.word(object - 32)
	case h.Minor == 12 && dict&1 != 0:
		values = dict + 1
	case h.Minor >= 13 && dict == 0 && c.flags&inlineValues != 0:
		values = object + c.size
	}
	if values != 0 {
		return h.entries(c.keys, values)
	}
	return h.dict(dict)
}

func (h *heap) name(key uint64) string {
	name, known := h.names[key]
	if !known {
		name = h.Text(key)
		remember(h, h.names, key, name)
	}
	return name
}

// pick returns the value under each name, or 0.
func (h *heap) pick(entries []entry, names ...string) []uint64 {
	values := make([]uint64, len(names))
	for _, e := range entries {
		if i := slices.Index(names, h.name(e.key)); i >= 0 {
			values[i] = e.value
		}
	}
	return values
}

func (h *heap) attribute(object uint64, name string) uint64 {
	return h.pick(h.attributes(object), name)[0]
}

// set returns a set's members.
func (h *heap) set(set uint64) (members []uint64) {
	const removed = ^uint64(0) // in place of the hash
	if set == 0 {
		return nil
	}
	fields := h.words(set+h.header+setMask, 2)
	if !h.Require(true) || !h.Require(fields[0] < maxItems) {
		return nil
	}
	for slot := range slices.Chunk(h.words(fields[1], 2*(fields[0]+1)), 2) {
		if slot[0] != 0 && slot[1] != removed {
			members = append(members, slot[0])
		}
	}
	return members
}

func (h *heap) list(list uint64) []uint64 {
	if h.classOf(list).name != "list" {
		return nil
	}
	return h.words(h.field(list, listItems), min(h.field(list, objectSize), maxBars))
}

// lastInDeque returns the item at a deque's right end, or 0.
func (h *heap) lastInDeque(deque uint64) uint64 {
	const blockItems = 64
	if h.field(deque, objectSize) == 0 {
		return 0
	}
	fields := h.words(deque+h.header+dequeRight, 3)
	if !h.Require(true) || !h.Require(fields[2] < blockItems) {
		return 0
	}
	return h.word(fields[0] + 8 + 8*fields[2]) // a block starts with a link
}

// firstInTuple skips the hash that a tuple has from 3.14 on.
func (h *heap) firstInTuple(tuple uint64) uint64 {
	if h.Minor >= 14 {
		return h.field(tuple, tupleItems+8)
	}
	return h.field(tuple, tupleItems)
}
