//go:build linux

package pystack

import (
	"encoding/binary"
	"errors"
	"maps"
	"slices"
	"unicode/utf8"

	"github.com/gpuboard/gpuboard/internal/frame"
)

// An image is a made-up address space. Its first bytes are at imageBase.
type image []byte

const (
	imageBase     = 0x10000
	imageRuntime  = imageBase
	imageCodeType = 0xC0DE00
	objectSize    = 256
)

var errFault = errors.New("bad address")

func (im image) read(buf []byte, addresses ...uint64) error {
	size := len(buf) / len(addresses)
	mapped := uint64(len(im)/blockSize+1) * blockSize
	clear(buf)
	for i, address := range addresses {
		at := address - imageBase
		if at > mapped || at+uint64(size) > mapped {
			return errFault
		}
		copy(buf[i*size:][:size], im[min(at, uint64(len(im))):])
	}
	return nil
}

func (im image) put(address, value uint64) {
	binary.LittleEndian.PutUint64(im[address-imageBase:], value)
}

func (im *image) object(size int) uint64 {
	address := imageBase + uint64(len(*im))
	*im = append(*im, make([]byte, (size+15)&^15)...)
	return address
}

// A builder lays out a stack as one version of Python would.
type builder struct {
	image
	Layout
	minor  int
	frames []uint64 // the innermost first
	codes  []uint64
}

var minors = slices.Sorted(maps.Keys(Layouts))

// build makes the image of a process whose main thread has the calls, the innermost first.
func build(minor int, calls ...frame.Call) *builder {
	b := &builder{minor: minor, Layout: Layouts[minor]}
	b.object(3 * objectSize)
	if minor >= 13 { // 3.12's offsets, given through the table
		table := b.Layout
		b.Layout = Layouts[12]
		b.CFrame, b.CurrentFrame = 0, 72
		copy(b.image, tableCookie)
		for i, position := range table.inTable() {
			if *position != 0 {
				b.put(imageRuntime+*position, *b.inTable()[i])
			}
		}
		b.FirstInterpreter = 3*objectSize - 8
		b.put(imageRuntime+table.FirstInterpreter, b.FirstInterpreter)
	}
	main, newer, thread := b.object(objectSize), b.object(objectSize), b.object(objectSize)
	b.put(imageRuntime+b.FirstInterpreter, main)
	b.put(main+b.FirstThread, newer)
	b.put(newer+b.NextThread, thread)
	link := thread + b.CurrentFrame
	if b.CFrame != 0 {
		cframe := b.object(objectSize)
		b.put(thread+b.CFrame, cframe)
		link = cframe + b.CurrentFrame
	}
	for _, c := range calls {
		f := b.frame(c)
		b.put(link, f)
		link = f + b.Previous
	}
	switch root := link - b.Previous; {
	case len(calls) == 0:
	case minor == 11:
		b.image[root+b.IsEntry-imageBase] = 1
	case minor >= 12:
		entry := b.object(objectSize)
		b.image[entry+b.Owner-imageBase] = ownedByC
		b.put(link, entry)
	}
	return b
}

// frame makes a frame at the second of two instructions, one line after the first.
func (b *builder) frame(c frame.Call) uint64 {
	f, code := b.object(objectSize), b.object(objectSize)
	table, instruction := []byte{0x80 | 10<<3, 0, 0, 0x80 | 11<<3, 0, 0}, code+b.Bytecode+2
	if b.minor == 10 {
		table, instruction = []byte{2, 0, 2, 1}, 1
	}
	lines, file, name := b.object(int(b.BytesData)+len(table)), b.text(c.File), b.text(c.Function)
	b.put(lines+b.BytesLength, uint64(len(table)))
	copy(b.image[lines+b.BytesData-imageBase:], table)
	b.put(code+b.Type, imageCodeType)
	b.put(code+b.FirstLine, uint64(c.Line-1))
	b.put(code+b.File, file)
	b.put(code+b.Name, name)
	b.put(code+b.LineTable, lines)
	b.put(f+b.Code, code)
	b.put(f+b.Instruction, instruction)
	b.frames, b.codes = append(b.frames, f), append(b.codes, code)
	return f
}

func (b *builder) text(s string) uint64 {
	const compact, ascii = 1 << 5, 1 << 6
	data, start, state := []byte(s), b.TextData, uint64(1<<2|compact|ascii)
	if utf8.RuneCountInString(s) != len(s) {
		data, _ = binary.Append(nil, binary.LittleEndian, []rune(s))
		start, state = start+b.WideTextGap, 4<<2|compact
	}
	address := b.object(int(start) + len(data))
	b.put(address+b.TextLength, uint64(utf8.RuneCountInString(s)))
	b.put(address+b.TextState, state)
	copy(b.image[address+start-imageBase:], data)
	return address
}

// adopt makes a Reader take an address space for a PID's.
func adopt(r *Reader, pid, minor int, space addressSpace) error {
	m := new(memory)
	m.reset(space)
	python, err := newInterpreter(m, minor, imageRuntime, imageCodeType)
	p := r.process(pid)
	p.image, p.python, p.space, p.calls = "made up", python, space, map[position]*call{}
	p.workspace = workspace{root: "/nonexistent", cwd: "/work", home: "/home/ada"}
	return err
}
