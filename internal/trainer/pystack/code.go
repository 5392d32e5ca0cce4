package pystack

import (
	"encoding/binary"
	"iter"
	"slices"
)

const (
	maxTextLength = 1024    // characters in the name of a file or a function
	maxLineTable  = 1 << 20 // bytes, which some 50,000 lines in one function would take
	maxLine       = 1 << 24
)

// text decodes a str.
func (in *interpreter) text(m *memory, address uint64) string {
	state := m.int32(address+in.TextState) >> 2
	if in.freeThreaded && in.minor >= 14 {
		state >>= 6 // the first field has a byte to itself
	}
	width, compact, ascii := state&7, state&8 != 0, state&16 != 0
	length := m.word(address + in.TextLength)
	if !m.require(width == 1 || width == 2 || width == 4) {
		return ""
	}
	if !compact || length > maxTextLength { // a subclass of str, or no name that a person gave
		return "?"
	}
	data := address + in.TextData
	if !ascii {
		data += in.WideTextGap
	}
	runes := make([]rune, 0, length)
	for char := range slices.Chunk(m.bytes(data, int(length)*width), width) {
		var padded [4]byte
		copy(padded[:], char)
		runes = append(runes, rune(binary.LittleEndian.Uint32(padded[:])))
	}
	return string(runes)
}

// lineTable returns bytes that hold until the next read.
func (in *interpreter) lineTable(m *memory, p position) []byte {
	length := m.word(p.lineTable + in.BytesLength)
	if !m.require(length <= maxLineTable) {
		return nil
	}
	return m.bytes(p.lineTable+in.BytesData, int(length))
}

// line returns the line of a position. An instruction that has none counts to
// the line before it.
func (in *interpreter) line(m *memory, p position) int {
	table, decode := in.lineTable(m, p), lineInLocations
	if in.minor == 10 {
		decode = lineInPairs
	}
	delta, ok := decode(table, p.offset)
	line := p.firstLine + delta
	// A frame that has not begun stands one instruction before its code.
	m.require(ok && p.offset >= -2 && line >= 0 && line < maxLine)
	return line
}

// lineInPairs reads the table of Python 3.10: pairs of a length of bytecode and a
// change of line. It returns the sum of the changes up to an offset.
func lineInPairs(table []byte, offset int) (delta int, ok bool) {
	const noLine = -128
	for end := 0; len(table) >= 2; table = table[2:] {
		if change := int8(table[1]); change != noLine {
			delta += int(change)
		}
		end += int(table[0])
		if offset < end {
			return delta, true
		}
	}
	return 0, false
}

// lineInLocations does the same for Python 3.11 and later.
func lineInLocations(table []byte, offset int) (delta int, ok bool) {
	for l := range locations(table) {
		if offset < l.to {
			return l.line, true
		}
	}
	return 0, false
}

// A location is the source of some instructions.
type location struct {
	from, to int // their offsets
	span
}

// A span counts lines from the function's first. Its columns are -1 if they are not known.
type span struct{ line, column, endLine, endColumn int }

// locations reads the table that CPython's InternalDocs/code_objects.md specifies. Only
// the first byte of an entry has its top bit set. That byte holds the entry's form, and
// its length in instructions.
func locations(table []byte) iter.Seq[location] {
	const sameLine, twoLinesOn, noColumns, long = 10, 12, 13, 14
	return func(yield func(location) bool) {
		var l location
		for i, b := range table {
			if b&0x80 == 0 {
				continue
			}
			rest := tableReader(table[i+1:])
			l = location{l.to, l.to + 2*(int(b&7)+1), span{l.line, -1, l.line, -1}}
			switch form := int(b>>3) & 15; {
			case form < sameLine:
				columns := rest.byte()
				l.column = form*8 + columns>>4
				l.endColumn = l.column + columns&15
			case form <= twoLinesOn:
				l.line += form - sameLine
				l.column, l.endLine, l.endColumn = rest.byte(), l.line, rest.byte()
			case form == noColumns:
				l.line += rest.signed()
			case form == long:
				l.line += rest.signed()
				l.endLine, l.column, l.endColumn = l.line+rest.varint(), rest.varint()-1, rest.varint()-1
			}
			if !yield(l) {
				return
			}
		}
	}
}

// A tableReader holds the rest of a table. After its end it gives zeros.
type tableReader []byte

func (e *tableReader) byte() int {
	if len(*e) == 0 {
		return 0
	}
	b := (*e)[0]
	*e = (*e)[1:]
	return int(b)
}

// varint reads groups of six bits, the lowest first.
func (e *tableReader) varint() (n int) {
	const more, maxGroups = 0x40, 5
	for i := range maxGroups {
		b := e.byte()
		n |= b & 0x3f << (6 * i)
		if b&more == 0 {
			break
		}
	}
	return n
}

// signed has the sign in the lowest bit.
func (e *tableReader) signed() int {
	n := e.varint()
	if n&1 != 0 {
		return -(n >> 1)
	}
	return n >> 1
}
