package pystack

import (
	"encoding/binary"
	"slices"
)

const (
	maxDepth      = 1024 // one system call gathers this many code objects
	maxThreads    = 4096
	maxCodeHeader = 512
)

// Values of a frame's owner, and in 3.10 of its state.
const (
	ownedByThread  = 0
	ownedByC       = 3 // from here on, the frame marks a call from C and runs no Python
	stateExecuting = 0
)

// A position is an instruction in a code object. The object is known by its
// parts as well as by its address, which Python uses again once it is freed.
type position struct {
	code, file, name, lineTable uint64
	firstLine                   int
	offset                      int // in bytes, into the bytecode
}

// threads returns the addresses of the main interpreter's thread states, the oldest
// first, which is the main thread. That also holds after a fork. It returns none
// if the interpreter has not started.
func (in *interpreter) threads(m *memory) []uint64 {
	interpreters := oldestFirst(m, m.word(in.runtime+in.FirstInterpreter), in.NextInterpreter)
	if len(interpreters) == 0 {
		return nil
	}
	return oldestFirst(m, m.word(interpreters[0]+in.FirstThread), in.NextThread)
}

// oldestFirst reads a linked list to whose head Python adds each new member.
func oldestFirst(m *memory, address, next uint64) (list []uint64) {
	for ; address != 0 && m.require(len(list) < maxThreads); address = m.word(address + next) {
		list = append(list, address)
	}
	slices.Reverse(list)
	return list
}

// walk appends a thread's stack to positions, the innermost first.
func (in *interpreter) walk(m *memory, thread uint64, positions []position) []position {
	if in.CFrame != 0 {
		thread = m.word(thread + in.CFrame)
	}
	atRoot := true
	for frame, depth := m.word(thread+in.CurrentFrame), 0; frame != 0 && m.require(depth < maxDepth); depth++ {
		owner := m.byte(frame + in.Owner)
		code := m.word(frame+in.Code) &^ 3 // 3.14 keeps flags in the low bits
		switch {
		case in.minor == 10:
			m.require(owner == stateExecuting)
			positions = append(positions, position{code: code, offset: 2 * m.int32(frame+in.Instruction)})
		case owner < ownedByC:
			positions = append(positions, position{code: code, offset: int(m.word(frame+in.Instruction) - in.bytecode(m, frame, code))})
		}
		atRoot = in.canBeRoot(m, frame, owner)
		frame = m.word(frame + in.Previous)
	}
	// A generator that yields during the walk cuts the chain short.
	if m.require(atRoot) {
		in.readCode(m, positions)
	}
	return positions
}

// bytecode returns the address of the instructions that a frame runs.
func (in *interpreter) bytecode(m *memory, frame, code uint64) uint64 {
	if in.Copies != 0 {
		if i := m.int32(frame + in.CopyIndex); i > 0 {
			const firstEntry = 8 // after the array's size
			return m.word(m.word(code+in.Copies) + firstEntry + 8*uint64(i))
		}
	}
	return code + in.Bytecode
}

func (in *interpreter) canBeRoot(m *memory, frame uint64, owner byte) bool {
	switch in.minor {
	case 10:
		return true // a frame that has left the chain is not executing
	case 11:
		return owner == ownedByThread && m.byte(frame+in.IsEntry) == 1
	}
	return owner >= ownedByC
}

func (in *interpreter) codeHeaderSize() int {
	return int(max(in.Type, in.File, in.Name, in.FirstLine, in.LineTable)) + 8
}

// readCode completes the positions from their code objects.
func (in *interpreter) readCode(m *memory, positions []position) {
	m.addresses = m.addresses[:0]
	for _, p := range positions {
		m.addresses = append(m.addresses, p.code)
	}
	size, le := in.codeHeaderSize(), binary.LittleEndian
	m.headers = slices.Grow(m.headers[:0], size*len(positions))[:size*len(positions)]
	m.fill(m.headers, m.addresses...)
	rest := positions
	for header := range slices.Chunk(m.headers, size) {
		m.require(le.Uint64(header[in.Type:]) == in.codeType)
		p := &rest[0]
		p.file, p.name, p.lineTable = le.Uint64(header[in.File:]), le.Uint64(header[in.Name:]), le.Uint64(header[in.LineTable:])
		p.firstLine = int(int32(le.Uint32(header[in.FirstLine:])))
		rest = rest[1:]
	}
}
