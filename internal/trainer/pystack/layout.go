package pystack

import "fmt"

// maxOffset bounds the offsets that an interpreter may give for itself. The
// largest true one, of the list of threads, is under 8 KiB.
const maxOffset = 1 << 16

// A Layout gives the offsets, in bytes, of the fields that lead from _PyRuntime
// to a line of code, in a 64-bit CPython.
//
// From 3.13 on, _PyRuntime starts with a table of these offsets, which holds
// for that very build. There a Layout gives the positions in the table.
type Layout struct {
	FirstInterpreter uint64 // in _PyRuntime
	NextInterpreter  uint64 // in an interpreter
	FirstThread      uint64

	NextThread   uint64 // in a thread
	ThreadID     uint64 // the kernel's; in 3.10, the pthread_t
	CFrame       uint64 // 3.11 and 3.12 keep CurrentFrame in a struct of its own
	CurrentFrame uint64

	Previous    uint64 // in a frame
	Code        uint64
	Instruction uint64 // a pointer; in 3.10, an index
	Owner       uint64 // in 3.10, the frame's state
	IsEntry     uint64 // only 3.11 has it
	CopyIndex   uint64 // from 3.14 on, a free-threaded build gives each thread a copy of the bytecode

	Type uint64 // in any object

	File      uint64 // in a code object
	Name      uint64
	FirstLine uint64
	LineTable uint64
	Bytecode  uint64
	Copies    uint64

	BytesLength uint64 // in a bytes object
	BytesData   uint64

	TextLength  uint64 // in a str
	TextState   uint64
	TextData    uint64 // if it is all ASCII
	WideTextGap uint64 // how much later the data begins if it is not; never a position
}

// Layouts holds the supported versions of Python 3, by their minor number.
// A test checks each against that version's headers.
var Layouts = map[int]Layout{
	10: {
		FirstInterpreter: 32, NextInterpreter: 0, FirstThread: 8, NextThread: 8, ThreadID: 176, CurrentFrame: 24,
		Previous: 24, Code: 32, Instruction: 96, Owner: 108, Type: 8,
		File: 104, Name: 112, FirstLine: 40, LineTable: 120,
		BytesLength: 16, BytesData: 32, TextLength: 16, TextState: 32, TextData: 48, WideTextGap: 24,
	},
	11: {
		FirstInterpreter: 40, NextInterpreter: 0, FirstThread: 16, NextThread: 8, ThreadID: 160, CFrame: 56, CurrentFrame: 8,
		Previous: 48, Code: 32, Instruction: 56, Owner: 69, IsEntry: 68, Type: 8,
		File: 112, Name: 120, FirstLine: 72, LineTable: 136, Bytecode: 184,
		BytesLength: 16, BytesData: 32, TextLength: 16, TextState: 32, TextData: 48, WideTextGap: 24,
	},
	12: {
		FirstInterpreter: 40, NextInterpreter: 0, FirstThread: 72, NextThread: 8, ThreadID: 144, CFrame: 56, CurrentFrame: 0,
		Previous: 8, Code: 0, Instruction: 56, Owner: 70, Type: 8,
		File: 112, Name: 120, FirstLine: 68, LineTable: 136, Bytecode: 192,
		BytesLength: 16, BytesData: 32, TextLength: 16, TextState: 32, TextData: 40, WideTextGap: 16,
	},
	13: {
		FirstInterpreter: 40, NextInterpreter: 64, FirstThread: 72, NextThread: 168, ThreadID: 200, CurrentFrame: 184,
		Previous: 232, Code: 240, Instruction: 248, Owner: 264, Type: 360,
		File: 280, Name: 288, FirstLine: 312, LineTable: 304, Bytecode: 344,
		BytesLength: 520, BytesData: 528, TextLength: 552, TextState: 544, TextData: 560, WideTextGap: 16,
	},
	14: {
		FirstInterpreter: 40, NextInterpreter: 64, FirstThread: 72, NextThread: 192, ThreadID: 224, CurrentFrame: 208,
		Previous: 256, Code: 264, Instruction: 272, Owner: 288, CopyIndex: 304, Type: 408,
		File: 320, Name: 328, FirstLine: 352, LineTable: 344, Bytecode: 384, Copies: 392,
		BytesLength: 600, BytesData: 608, TextLength: 632, TextState: 624, TextData: 640, WideTextGap: 16,
	},
	15: {
		FirstInterpreter: 40, NextInterpreter: 64, FirstThread: 72, NextThread: 192, ThreadID: 248, CurrentFrame: 208,
		Previous: 320, Code: 328, Instruction: 336, Owner: 352, CopyIndex: 368, Type: 472,
		File: 384, Name: 392, FirstLine: 416, LineTable: 408, Bytecode: 448, Copies: 456,
		BytesLength: 696, BytesData: 704, TextLength: 728, TextState: 720, TextData: 736, WideTextGap: 16,
	},
}

// The start of the table of offsets.
const (
	tableCookie       = "xdebugpy"
	tableFreeThreaded = 16
)

// inTable lists the fields that the table has.
func (l *Layout) inTable() []*uint64 {
	return []*uint64{
		&l.FirstInterpreter, &l.NextInterpreter, &l.FirstThread, &l.NextThread, &l.ThreadID, &l.CurrentFrame,
		&l.Previous, &l.Code, &l.Instruction, &l.Owner, &l.Type,
		&l.File, &l.Name, &l.FirstLine, &l.LineTable, &l.Bytecode,
		&l.BytesLength, &l.BytesData, &l.TextLength, &l.TextState, &l.TextData, &l.CopyIndex, &l.Copies,
	}
}

// An interpreter is a CPython as one process has loaded it.
type interpreter struct {
	Layout
	minor        int
	freeThreaded bool
	runtime      uint64 // the address of _PyRuntime
	codeType     uint64 // the address of PyCode_Type
}

const errNoTable = unsupported("a Python whose table of offsets is not as expected")

// newInterpreter picks the layout for a version, and from 3.13 on looks its
// offsets up in the process.
func newInterpreter(m *memory, minor int, runtime, codeType uint64) (*interpreter, error) {
	layout, ok := Layouts[minor]
	if !ok {
		return nil, unsupported(fmt.Sprintf("Python 3.%d", minor))
	}
	in := &interpreter{Layout: layout, minor: minor, runtime: runtime, codeType: codeType}
	if minor < 13 {
		return in, nil
	}
	// The cookie is missing for a moment, while the loader maps the file.
	valid := m.require(string(m.bytes(runtime, len(tableCookie))) == tableCookie)
	in.freeThreaded = m.word(runtime+tableFreeThreaded) != 0
	for _, offset := range in.inTable() {
		if *offset != 0 { // or this version's table lacks it
			*offset = m.word(runtime + *offset)
		}
		valid = valid && *offset < maxOffset
	}
	switch {
	case m.err != nil:
		return nil, m.err
	case !valid || in.codeHeaderSize() > maxCodeHeader:
		return nil, errNoTable
	}
	return in, nil
}
