package pystack

import (
	"slices"

	"github.com/gpuboard/gpuboard/internal/frame"
)

// These calls return only when the GPU has done the work that is queued for it. They
// are written in C, so the stack does not show them, but the bytecode has their names.
var (
	waitingMethods = map[string]frame.Op{
		"item": frame.BriefSync, "synchronize": frame.Sync, "block_until_ready": frame.Sync, "equal": frame.Sync, "allclose": frame.Sync,
		"cpu": frame.Copy, "tolist": frame.Copy, "to": frame.Copy, "cuda": frame.Copy, "copy_": frame.Copy,
		"tensor": frame.Copy, "as_tensor": frame.Copy,
		"nonzero": frame.Select, "masked_select": frame.Select, "unique": frame.Select,
	}
	waitingFunctions = map[string]frame.Op{"float": frame.Sync, "int": frame.Sync, "bool": frame.Sync, "synchronize": frame.Sync}
)

// Arguments of instructions.
const (
	remainder, subscript = 6, 26 // of Binary; the first is also how % formats
	toBool               = 16    // a bit, of Compare
)

// maxBytecode is that of a function of some 10,000 lines.
const maxBytecode = 1 << 19

// An instruction is one of a code object's.
type instruction struct {
	opcode byte
	arg    int
	next   int // the offset after it, if it has no cache
}

// bytecode is that of a function, up to some instruction.
type bytecode struct {
	Opcodes
	data []byte
}

func (b bytecode) at(offset int) (i instruction) {
	for i.next = offset; i.next >= 0 && i.next+2 <= len(b.data); {
		i = instruction{b.data[i.next], i.arg<<8 | int(b.data[i.next+1]), i.next + 2}
		if !slices.Contains(b.Extended, i.opcode) {
			return i
		}
	}
	return instruction{}
}

// waitAt returns how the instruction at a position would wait if it were given a tensor
// on the GPU, or frame.Host. It is frame.BriefSync for a call that has no other use.
func (in *interpreter) waitAt(m *memory, p position) frame.Op {
	const longest = 8 // an instruction with its extensions
	if p.offset < 0 || p.offset > maxBytecode {
		return frame.Host
	}
	start := p.code + in.Bytecode
	if in.minor == 10 {
		const coCode = 48
		start = m.word(p.code+coCode) + in.BytesData
	}
	code := bytecode{OpcodesOf[in.minor], m.gather(p.offset+longest, start)}
	i := code.at(p.offset)
	is := func(opcodes []byte) bool { return slices.Contains(opcodes, i.opcode) }
	switch {
	case is(code.Converts), is(code.Binary) && i.arg == remainder, is(code.Compare) && i.arg&toBool != 0:
		return frame.Sync
	case is(code.Subscript), is(code.Binary) && i.arg == subscript:
		return frame.Select
	case is(code.Call):
		if op, waits := in.callee(m, p, code); waits {
			return op
		}
	}
	return frame.Host
}

// callee looks up the function that the instruction at a position calls.
func (in *interpreter) callee(m *memory, p position, code bytecode) (op frame.Op, waits bool) {
	var load instruction
	if in.minor == 10 {
		load = code.loaderByStack(p.offset)
	} else {
		load = code.loaderByColumns(in.lineTable(m, p), p.offset)
	}
	names, index := waitingFunctions, load.arg
	switch {
	case slices.Contains(code.Attribute, load.opcode):
		names = waitingMethods
		if in.minor >= 12 {
			index >>= 1 // the lowest bit is a flag
		}
	case slices.Contains(code.Global, load.opcode):
		if in.minor >= 11 {
			index >>= 1
		}
	case !slices.Contains(code.Name, load.opcode):
		return 0, false
	}
	op, waits = names[in.name(m, p.code, index)]
	return op, waits
}

// tupleOffsets returns where co_names is in a code object, and the first item in a tuple.
func (in *interpreter) tupleOffsets() (coNames, items uint64) {
	// Code objects, tuples and bytes all begin with the same header, which ends in a length.
	header := in.BytesLength + 8
	coNames, items = header+8, header
	if in.minor == 10 {
		coNames = 64
	} else if in.minor >= 14 {
		items += 8 // the tuple's hash
	}
	return coNames, items
}

// name returns one of a code object's co_names.
func (in *interpreter) name(m *memory, code uint64, index int) string {
	coNames, items := in.tupleOffsets()
	tuple := m.word(code + coNames)
	if !m.require(uint64(index) < m.word(tuple+in.BytesLength)) {
		return ""
	}
	return in.text(m, m.word(tuple+items+8*uint64(index)))
}

// loaderByColumns returns the instruction that loaded what a call calls, or a zero one. In
// the source, "loss.item" is the longest expression with which "loss.item()" begins.
func (b bytecode) loaderByColumns(table []byte, offset int) instruction {
	var runs []location // of instructions that have the same span, up to the call
	for l := range locations(table) {
		if len(runs) == 0 || l.span != runs[len(runs)-1].span {
			runs = append(runs, l)
		}
		if offset < l.to {
			break
		}
	}
	var callee *span
	for _, l := range slices.Backward(runs) {
		call := runs[len(runs)-1].span
		if callee == nil && l.line == call.line && l.column == call.column && l.span != call {
			callee = &l.span
		}
		if callee == nil || l.span != *callee {
			continue
		}
		i := b.at(l.from)
		if slices.Contains(b.Null, i.opcode) {
			i = b.at(i.next)
		}
		// What loads the names of keyword arguments has the same span.
		if slices.Contains(b.Attribute, i.opcode) || slices.Contains(b.Global, i.opcode) || slices.Contains(b.Name, i.opcode) {
			return i
		}
	}
	return instruction{}
}

// loaderByStack does the same for Python 3.10, which has no columns. It goes back over
// the arguments, and gives up at an instruction that few arguments have.
func (b bytecode) loaderByStack(offset int) instruction {
	startOf := func(offset int) int {
		for offset >= 2 && slices.Contains(b.Extended, b.data[offset-2]) {
			offset -= 2
		}
		return offset
	}
	offset = startOf(offset)
	pops, _, known := stackEffect310(b.at(offset))
	for above := pops - 1; known && offset > 0; { // how many values lie on the callable
		offset = startOf(offset - 2)
		i, pushes := b.at(offset), 0
		pops, pushes, known = stackEffect310(i)
		if known && pushes > above {
			return i
		}
		above += pops - pushes
	}
	return instruction{}
}

func stackEffect310(i instruction) (pops, pushes int, known bool) {
	const (
		unaryNegative, unaryInvert, binaryFirst, binaryLast, binaryAnd, binaryOr    = 11, 15, 16, 27, 64, 66
		loadConst, loadName, buildTuple, buildList, loadAttr, compare, loadGlobal   = 100, 101, 102, 103, 106, 107, 116
		loadFast, call, buildSlice, loadDeref, callKeywords, loadMethod, callMethod = 124, 131, 133, 136, 141, 160, 161
	)
	switch i.opcode {
	case loadConst, loadName, loadGlobal, loadFast, loadDeref:
		return 0, 1, true
	case loadAttr, unaryNegative, unaryInvert:
		return 1, 1, true
	case loadMethod:
		return 1, 2, true
	case buildTuple, buildList, buildSlice:
		return i.arg, 1, true
	case call:
		return i.arg + 1, 1, true
	case callKeywords, callMethod:
		return i.arg + 2, 1, true
	}
	isArithmetic := binaryFirst <= i.opcode && i.opcode <= binaryLast
	isBitwise := binaryAnd <= i.opcode && i.opcode <= binaryOr
	return 2, 1, isArithmetic || isBitwise || i.opcode == compare
}
