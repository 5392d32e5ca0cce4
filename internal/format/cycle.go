package format

import "iter"

// A cycleMap is a map for keys that come in the same order again and again, as the tags
// of samples do. It first tries the key that followed last time, which saves hashing.
// The zero value is empty.
type cycleMap[K comparable, V any] struct {
	entries map[K]*cycleEntry[K, V]
	last    *cycleEntry[K, V]
}

type cycleEntry[K comparable, V any] struct {
	key   K
	value V
	next  *cycleEntry[K, V]
}

// get returns nil for a key that was not added.
func (m *cycleMap[K, V]) get(key K) *V {
	if m.last != nil && m.last.next != nil && m.last.next.key == key {
		m.last = m.last.next
		return &m.last.value
	}
	if e := m.entries[key]; e != nil {
		return m.visit(e)
	}
	return nil
}

func (m *cycleMap[K, V]) add(key K, value V) *V {
	if m.entries == nil {
		m.entries = map[K]*cycleEntry[K, V]{}
	}
	e := &cycleEntry[K, V]{key: key, value: value}
	m.entries[key] = e
	return m.visit(e)
}

func (m *cycleMap[K, V]) visit(e *cycleEntry[K, V]) *V {
	if m.last != nil {
		m.last.next = e
	}
	m.last = e
	return &e.value
}

func (m *cycleMap[K, V]) all() iter.Seq2[K, *V] {
	return func(yield func(K, *V) bool) {
		for key, e := range m.entries {
			if !yield(key, &e.value) {
				return
			}
		}
	}
}
