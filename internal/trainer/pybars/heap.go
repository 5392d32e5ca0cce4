package pybars

import (
	"encoding/binary"
	"math"
	"slices"
	"strings"
)

// A layout has the offsets that differ between versions.
type layout struct {
	// From 3.13 on, these two are positions in the table of offsets that _PyRuntime starts with.
	interpreter uint64 // in _PyRuntime
	modules     uint64 // in an interpreter
	sharedKeys  uint64 // in a class
}

var layouts = map[int]layout{
	10: {32, 856, 0},
	11: {40, 888, 872},
	12: {40, 944, 880},
	13: {40, 88, 880},
	14: {40, 96, 880},
	15: {40, 96, 888},
}

// These offsets are the same in all versions.
const (
	objectType = 8
	objectSize = 16 // of a str, a list, a tuple or a dict
	moduleDict = 16
	floatValue = 16
	intDigits  = 24
	listItems  = 24
	tupleItems = 24
	methodSelf = 24
	weakObject = 16
	dictKeys   = 32 // followed by the values, if those lie apart
	setMask    = 32 // followed by the table
	dequeRight = 32 // the last block, followed by the indexes of the first item and the last

	typeName       = 24
	typeSize       = 32
	typeFlags      = 168
	typeDict       = 264
	typeDictOffset = 288

	// freeThreadedHeader is how much longer an object's header is without the GIL.
	freeThreadedHeader = 16
)

const (
	// maxItems bounds a container. The largest that is read is sys.modules.
	maxItems = 1 << 16
	// maxCached bounds the names, and the classes, that are remembered.
	maxCached = 1024
)

var le = binary.LittleEndian

// A heap decodes Python's objects. The address 0 stands for an object that is
// missing: it has no class, attributes or items, and reading it is no failure.
type heap struct {
	Memory
	Python
	layout
	header uint64 // what each offset within an object is shifted by

	// Classes and the names of attributes live as long as the code that has them.
	classes map[uint64]class
	names   map[uint64]string
}

type class struct {
	name                          string
	size, flags, dictOffset, keys uint64
}

func newHeap(python Python) heap {
	h := heap{Python: python, layout: layouts[python.Minor], classes: map[uint64]class{}, names: map[uint64]string{}}
	if python.FreeThreaded {
		h.header = freeThreadedHeader
	}
	return h
}

// remember keeps a value, unless reading it has failed.
func remember[V any](h *heap, cache map[uint64]V, address uint64, value V) {
	if len(cache) >= maxCached {
		clear(cache)
	}
	if h.Require(true) {
		cache[address] = value
	}
}

func (h *heap) words(address, n uint64) []uint64 {
	if n == 0 || !h.Require(n <= 3*maxItems) {
		return nil
	}
	words := make([]uint64, 0, n)
	for word := range slices.Chunk(h.Gather(8*int(n), address), 8) {
		words = append(words, le.Uint64(word))
	}
	return words
}

func (h *heap) word(address uint64) uint64 { return le.Uint64(h.Gather(8, address)) }

func (h *heap) field(object, offset uint64) uint64 {
	if object == 0 {
		return 0
	}
	return h.word(object + h.header + offset)
}

func (h *heap) classOf(object uint64) class { return h.class(h.field(object, objectType)) }

func (h *heap) class(address uint64) class {
	const managedDict, maxName = 1 << 4, 16
	c, known := h.classes[address]
	if known || address == 0 {
		return c
	}
	c = class{size: h.field(address, typeSize), flags: h.field(address, typeFlags), dictOffset: h.field(address, typeDictOffset)}
	c.name, _, _ = strings.Cut(string(h.Gather(maxName, h.field(address, typeName))), "\x00")
	if h.Minor == 10 {
		c.flags = 0
	} else if c.flags&managedDict != 0 {
		c.keys = h.field(address, h.sharedKeys)
	}
	remember(h, h.classes, address, c)
	return c
}

// A value is a number or a str. It is zero for any other object.
type value struct {
	isNumber bool
	number   float64
	text     string
}

// values decodes objects, with one read for all numbers.
func (h *heap) values(objects ...uint64) []value {
	const numberSize = 32 // which the allocator rounds the smallest object up to
	size := int(h.header) + numberSize
	values := make([]value, len(objects))
	data := h.Gather(size, slices.DeleteFunc(slices.Clone(objects), func(o uint64) bool { return o == 0 })...)
	for i, object := range objects {
		if object == 0 {
			continue
		}
		fields := data[h.header:size]
		data = data[size:]
		switch h.class(le.Uint64(fields[objectType:])).name {
		case "int", "bool":
			values[i] = h.integer(fields)
		case "float", "numpy.float64":
			values[i] = value{isNumber: true, number: math.Float64frombits(le.Uint64(fields[floatValue:]))}
		case "numpy.int64":
			values[i] = value{isNumber: true, number: float64(int64(le.Uint64(fields[floatValue:])))}
		case "str":
			values[i].text = h.Text(object)
		}
	}
	return values
}

// integer decodes an int of up to two digits, which have 30 bits each. A negative one is no count.
func (h *heap) integer(fields []byte) value {
	const signBits, negative = 3, 2
	digits := le.Uint64(fields[objectSize:])
	if h.Minor >= 12 {
		if digits&negative != 0 {
			return value{}
		}
		digits >>= signBits
	}
	if digits > 2 {
		return value{}
	}
	n := uint64(0)
	for i := range digits {
		n += uint64(le.Uint32(fields[intDigits+4*i:])) << (30 * i)
	}
	return value{isNumber: true, number: float64(n)}
}
