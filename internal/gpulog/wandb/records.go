package wandb

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"
)

// A file is a header and then a LevelDB log: blocks of a fixed size, counted from
// the file's start, that hold chunks. A chunk is a checksum, a length, a type and
// data. A record is one whole chunk, or a first, any middle ones and a last.
const (
	magic      = ":W&B\xe1\xbe"
	headerSize = len(magic) + 1 // with the version
	blockSize  = 32 << 10

	chunkHeaderSize = 7

	wholeChunk, firstChunk, middleChunk, lastChunk = 1, 2, 3, 4
)

// maxRecord is six times the largest record that W&B's server takes.
const maxRecord = 64 << 20

var errNotWandB = errors.New("it is not a W&B run file")

// A recordReader reads the records of a file.
type recordReader struct {
	in     io.Reader
	block  [blockSize]byte
	rest   []byte // of the block
	offset int64  // in the file, of the block's end
	record []byte
}

// newRecordReader checks the header. A file that ends before it has no records.
func newRecordReader(in io.Reader) (*recordReader, error) {
	r := &recordReader{in: in}
	if err := r.nextBlock(); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	header := r.rest[:min(len(r.rest), headerSize)]
	if n := min(len(header), len(magic)); string(header[:n]) != magic[:n] {
		return nil, errNotWandB
	}
	if len(header) == headerSize && header[len(magic)] != 0 {
		return nil, fmt.Errorf("it has version %d of W&B's format, and only version 0 is known", header[len(magic)])
	}
	r.rest = r.rest[len(header):]
	return r, nil
}

// next returns a record, which is valid until the next call. It returns io.EOF at
// the end of the file, also within a record: a killed run leaves its file so.
func (r *recordReader) next() ([]byte, error) {
	r.record = r.record[:0]
	for within := false; ; within = true {
		kind, data, err := r.nextChunk()
		switch {
		case err != nil:
			return nil, err
		case within != (kind == middleChunk || kind == lastChunk):
			return nil, r.damaged()
		case kind == wholeChunk:
			return data, nil
		case len(r.record)+len(data) > maxRecord:
			return nil, fmt.Errorf("it has a record of over %d MiB, which is the limit", maxRecord>>20)
		}
		r.record = append(r.record, data...)
		if kind == lastChunk {
			return r.record, nil
		}
	}
}

func (r *recordReader) nextChunk() (kind byte, data []byte, err error) {
	for len(r.rest) < chunkHeaderSize { // the rest is padding
		if err := r.nextBlock(); err != nil {
			return 0, nil, err
		}
	}
	sum, end := binary.LittleEndian.Uint32(r.rest), chunkHeaderSize+int(binary.LittleEndian.Uint16(r.rest[4:]))
	if end > len(r.rest) {
		if room := len(r.rest) + int(-r.offset&(blockSize-1)); end <= room {
			return 0, nil, io.EOF
		}
		return 0, nil, r.damaged()
	}
	chunk := r.rest[chunkHeaderSize-1 : end] // the checksum covers the type too
	if crc32.ChecksumIEEE(chunk) != sum || chunk[0] < wholeChunk || chunk[0] > lastChunk {
		return 0, nil, r.damagedUnlessBlank(end)
	}
	r.rest = r.rest[end:]
	return chunk[0], chunk[1:], nil
}

func (r *recordReader) nextBlock() error {
	if r.offset%blockSize != 0 { // what a live run has added since would be out of step
		return io.EOF
	}
	n, err := io.ReadFull(r.in, r.block[:])
	r.rest, r.offset = r.block[:n], r.offset+int64(n)
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return nil
	}
	return err
}

func (r *recordReader) damaged() error {
	return fmt.Errorf("it is damaged at byte %d", r.offset-int64(len(r.rest)))
}

// damagedUnlessBlank judges a bad chunk of a given size. If the file holds only zeros from
// its last byte on, a crash has kept the end from reaching the disk, and that is no damage.
func (r *recordReader) damagedUnlessBlank(size int) error {
	damage := r.damaged()
	for r.rest = r.rest[size-1:]; !slices.ContainsFunc(r.rest, func(b byte) bool { return b != 0 }); {
		if err := r.nextBlock(); err != nil {
			return err
		}
	}
	return damage
}
