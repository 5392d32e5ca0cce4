package amd

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"math"

	"github.com/gpuboard/gpuboard/internal/stats"
)

// A table is what gpu_metrics adds to a card's text files. It is a
// little-endian struct, in which a field of all ones is absent.
type table struct {
	joules float64 // since the driver was loaded; NaN if absent

	// Version 1.3 says what limits the clocks at this moment.
	hasLimits     bool
	limits        uint64
	hotspot, load float64 // to judge those by

	// From version 1.6 on, it counts the firmware's ticks under each limit.
	hasTicks bool
	ticks    uint32
	limited  [limitCount]uint32

	// The load of each compute die, or NaN. They come in the order of the
	// partitions: in records of one length, or else with no gaps.
	dieLoads     []float64
	recordLength int
}

// partitionLoad returns the load of a partition that has so many dies, or NaN.
func (t table) partitionLoad(partition, dies int) float64 {
	length := cmp.Or(t.recordLength, dies)
	var mean stats.Mean
	for i := partition * length; i < min((partition+1)*length, len(t.dieLoads)); i++ {
		mean.Add(t.dieLoads[i])
	}
	return mean.Value()
}

// The limits whose ticks are counted, in the table's order.
const (
	limitProchot = iota
	limitPower
	limitSocketHeat
	limitRegulatorHeat
	limitMemoryHeat
	limitCount
)

const (
	headerSize    = 4
	joulesPerUnit = 1.0 / (1 << 16)
	maxPartitions = 8
	maxDies       = 8 // compute dies in a partition
)

// A layout gives the byte offsets of one version. An offset of 0 means that the
// version lacks the field.
type layout struct {
	size          int
	hotspot, load int // u16
	limits        int // u64
	energy        int // u64
	ticks         int // u32, followed by one u32 for each limit
	partitions    int // u16: how many records are in use
	records       int // each begins with one u32 load for each die
	stride        int
}

// layouts holds the versions 1.x by x, after struct gpu_metrics_v1_x in the
// kernel. The energy of 1.3 has no stated unit, so it is left out.
var layouts = map[byte]layout{
	3: {size: 120, hotspot: 6, load: 16, limits: 112},
	4: {size: 288, energy: 24},
	5: {size: 360, energy: 88},
	6: {size: 1664, energy: 16, ticks: 32, partitions: 306, records: 312, stride: 168},
	7: {size: 2208, energy: 24, ticks: 40, partitions: 338, records: 344, stride: 232},
	8: {size: 3872, energy: 24, ticks: 40, partitions: 338, records: 344, stride: 440},
}

// selfDescribing is the version 1.x that names its own fields.
const selfDescribing = 9

var errUnknownTable = errors.New("its layout is not known")

// parseTable reads a table of a known version, if it has that version's size.
func parseTable(data []byte) (table, error) {
	if len(data) < headerSize {
		return table{}, errUnknownTable
	}
	size, major, minor := int(binary.LittleEndian.Uint16(data)), data[2], data[3]
	if major == 1 && size <= len(data) {
		if l, known := layouts[minor]; known && size == l.size {
			return l.parse(data), nil
		}
		if minor == selfDescribing {
			if t, ok := parseFields(data[:size]); ok {
				return t, nil
			}
		}
	}
	return table{}, fmt.Errorf("%w: version %d.%d, of %d bytes", errUnknownTable, major, minor, size)
}

func (l layout) parse(data []byte) table {
	at := func(offset, width, count int) array {
		if offset == 0 {
			return array{}
		}
		return array{data[offset : offset+width*count], width}
	}
	t := table{hotspot: at(l.hotspot, 2, 1).number(0), load: at(l.load, 2, 1).number(0)}
	t.limits, t.hasLimits = at(l.limits, 8, 1).bits(0)
	t.setEnergy(at(l.energy, 8, 1))
	t.setTicks(at(l.ticks, 4, 1+limitCount).bits)
	if count, _ := at(l.partitions, 2, 1).bits(0); count <= maxPartitions {
		for i := range int(count) {
			t.dieLoads, t.recordLength = at(l.records+i*l.stride, 4, maxDies).appendTo(t.dieLoads), maxDies
		}
	}
	return t
}

// The ids of the fields in a self-describing table.
const (
	fieldEnergy   = 7
	fieldTicks    = 9 // the limits' counters follow
	fieldDieLoads = 40
)

// parseFields reads a count, and then that many fields: each a u64 key, followed
// by its values, with no padding.
func parseFields(data []byte) (table, bool) {
	const countSize, keySize, maxType = 4, 8, 7
	if len(data) < headerSize+countSize {
		return table{}, false
	}
	var fields [fieldDieLoads + 1]array
	rest := data[headerSize+countSize:]
	for range binary.LittleEndian.Uint32(data[headerSize:]) {
		if len(rest) < keySize {
			return table{}, false
		}
		key := binary.LittleEndian.Uint64(rest)
		count, id, kind := int(key&0x3ff), int(key>>10&0x3ff), key>>20&0xf
		width := 1 << (kind / 2) // The types are u8, s8, u16, s16, u32, s32, u64 and s64.
		end := keySize + count*width
		if kind > maxType || end > len(rest) {
			return table{}, false
		}
		if id < len(fields) {
			fields[id] = array{rest[keySize:end], width}
		}
		rest = rest[end:]
	}

	t := table{hotspot: math.NaN(), load: math.NaN()}
	t.setEnergy(fields[fieldEnergy])
	t.setTicks(func(i int) (uint64, bool) { return fields[fieldTicks+i].bits(0) })
	t.dieLoads = fields[fieldDieLoads].appendTo(nil)
	return t, true
}

// setEnergy takes 0 for absent: that is what a die without a sensor holds.
func (t *table) setEnergy(energy array) {
	t.joules = energy.number(0) * joulesPerUnit
	if t.joules == 0 {
		t.joules = math.NaN()
	}
}

// setTicks takes the tick counter, which is counter 0, and then the limits'.
func (t *table) setTicks(counter func(int) (uint64, bool)) {
	ticks, ok := counter(0)
	t.ticks, t.hasTicks = uint32(ticks), ok
	for i := range t.limited {
		limited, ok := counter(1 + i)
		t.limited[i], t.hasTicks = uint32(limited), t.hasTicks && ok
	}
}

// An array is a run of unsigned numbers of one width. The zero value is empty.
type array struct {
	data  []byte
	width int
}

// bits returns element i, unless it is absent or beyond the end.
func (a array) bits(i int) (uint64, bool) {
	if a.width == 0 || (i+1)*a.width > len(a.data) {
		return 0, false
	}
	var padded [8]byte
	copy(padded[:], a.data[i*a.width:(i+1)*a.width])
	if n := binary.LittleEndian.Uint64(padded[:]); n != math.MaxUint64>>(64-8*a.width) {
		return n, true
	}
	return 0, false
}

func (a array) number(i int) float64 {
	if n, ok := a.bits(i); ok {
		return float64(n)
	}
	return math.NaN()
}

func (a array) appendTo(numbers []float64) []float64 {
	for i := 0; i*a.width < len(a.data); i++ {
		numbers = append(numbers, a.number(i))
	}
	return numbers
}
