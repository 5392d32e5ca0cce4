package pystack

import (
	"encoding/binary"
	"errors"
)

const (
	// blockSize divides every page size, so reading a block touches no page but
	// the one that was asked for.
	blockSize = 4096
	// cachedBlocks is enough for the frames of a deep stack, which mostly lie side by side.
	cachedBlocks = 8
	// maxReadBytes bounds the work for one stack, whatever the memory holds.
	maxReadBytes = 16 << 20
)

// errTorn says that what was read is no stack: the thread moved on during the
// read, or the memory holds something else.
var errTorn = errors.New("the stack changed while it was read")

// An addressSpace is the memory of another process.
type addressSpace interface {
	// read fills buf with equal parts, one from each of the addresses.
	read(buf []byte, addresses ...uint64) error
}

// A memory reads values for one attempt at a stack. After its first error it
// gives zeros, so that a caller checks err once, at the end.
type memory struct {
	space  addressSpace
	err    error
	left   int // of maxReadBytes
	loaded int // how many blocks have been read; each replaces the oldest
	starts [cachedBlocks]uint64
	blocks [cachedBlocks][blockSize]byte

	// These are reused for the code objects of each stack, which would otherwise be most of the garbage.
	addresses []uint64
	headers   []byte
}

// reset forgets the cached blocks and the error.
func (m *memory) reset(space addressSpace) {
	m.space, m.err, m.left, m.loaded = space, nil, maxReadBytes, 0
}

// require fails the attempt unless ok, and reports whether it may go on.
func (m *memory) require(ok bool) bool {
	if !ok && m.err == nil {
		m.err = errTorn
	}
	return m.err == nil
}

// gather reads size bytes from each address, in one system call and past the cache.
func (m *memory) gather(size int, addresses ...uint64) []byte {
	buf := make([]byte, size*len(addresses))
	m.fill(buf, addresses...)
	return buf
}

func (m *memory) fill(buf []byte, addresses ...uint64) {
	m.left -= len(buf)
	if len(buf) > 0 && m.require(m.left >= 0) {
		m.err = m.space.read(buf, addresses...)
	}
	if m.err != nil {
		clear(buf)
	}
}

// bytes returns the n bytes at an address. They hold until the next read.
func (m *memory) bytes(address uint64, n int) []byte {
	start, within := address-address%blockSize, int(address%blockSize)
	if within+n > blockSize || m.err != nil {
		return m.gather(n, address)
	}
	for i := range min(m.loaded, cachedBlocks) {
		if m.starts[i] == start {
			return m.blocks[i][within : within+n]
		}
	}
	i := m.loaded % cachedBlocks
	m.loaded++
	m.starts[i] = start
	m.fill(m.blocks[i][:], m.starts[i:i+1]...)
	return m.blocks[i][within : within+n]
}

func (m *memory) word(address uint64) uint64 { return binary.LittleEndian.Uint64(m.bytes(address, 8)) }
func (m *memory) byte(address uint64) byte   { return m.bytes(address, 1)[0] }
func (m *memory) int32(address uint64) int {
	return int(int32(binary.LittleEndian.Uint32(m.bytes(address, 4))))
}
