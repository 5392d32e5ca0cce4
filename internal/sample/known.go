package sample

import (
	"errors"
	"slices"

	"github.com/gpuboard/gpuboard/internal/gpu"
	"github.com/gpuboard/gpuboard/metric"
)

var errVanished = errors.New("the driver does not list it any more")

// knownGPUs remembers the GPUs seen so far, so that one that vanishes is noticed,
// and each keeps its first index when the driver renumbers the rest.
type knownGPUs []metric.Device

// match returns a reading in the order of the indices, with an entry for every known GPU.
// It reports a clash if it had to leave out a GPU that nothing tells from another.
func (k *knownGPUs) match(reading []metric.Device) (gpus []metric.Device, clash bool) {
	if k.isUnchanged(reading) {
		return reading, false
	}
	m := matching{gpus: slices.Clone(*k), filled: make([]bool, len(*k))}
	var unmatched []metric.Device
	for _, d := range reading {
		key := gpu.Key(&d)
		if key == "" || !m.fill(d, func(known *metric.Device) bool { return gpu.Key(known) == key }) {
			unmatched = append(unmatched, d)
		}
	}
	for _, d := range unmatched {
		switch {
		case m.fill(d, func(known *metric.Device) bool { return known.Index == d.Index }):
		case gpu.Key(&d) != "" || !m.hasIndex(d.Index):
			m.add(d)
		case !gpu.Lost(&d): // a lost one is only the hole that renumbering left, and its GPU is listed
			clash = true
		}
	}
	slices.SortFunc(m.gpus, func(a, b metric.Device) int { return a.Index - b.Index })
	*k = (*k)[:0]
	for _, d := range m.gpus {
		*k = append(*k, gpu.Blank(&d, errVanished))
	}
	return m.gpus, clash
}

func (k knownGPUs) isUnchanged(reading []metric.Device) bool {
	if len(k) != len(reading) {
		return false
	}
	for i := range k { // slices.EqualFunc would copy each Device, at every sample
		a, b := &k[i], &reading[i]
		if a.Index != b.Index || a.UUID != b.UUID || a.Board != b.Board {
			return false
		}
	}
	return true
}

// A matching puts the GPUs of a reading in the places of the known ones.
type matching struct {
	gpus   []metric.Device // the known ones, and then the new
	filled []bool          // for each known one
}

// fill puts d in the first free place that isSame accepts, and reports whether there was one.
func (m *matching) fill(d metric.Device, isSame func(known *metric.Device) bool) bool {
	for i, filled := range m.filled {
		known := &m.gpus[i]
		if filled || !isSame(known) {
			continue
		}
		d.Index = known.Index
		if d.UUID == "" {
			d.UUID, d.Name = known.UUID, known.Name
		}
		*known, m.filled[i] = d, true
		return true
	}
	return false
}

// add gives a new GPU the first free index from its own on.
func (m *matching) add(d metric.Device) {
	for m.hasIndex(d.Index) {
		d.Index++
	}
	m.gpus = append(m.gpus, d)
}

func (m *matching) hasIndex(index int) bool {
	return slices.ContainsFunc(m.gpus, func(d metric.Device) bool { return d.Index == index })
}
