package tfevents

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math"
	"slices"
)

// ErrCorrupt means that a record fails a checksum or holds no Event.
var ErrCorrupt = errors.New("corrupt record")

// A RecordError says where reading stopped. Err is [io.ErrUnexpectedEOF] for a
// record that is not whole yet, and otherwise wraps [ErrCorrupt].
type RecordError struct {
	Offset int64 // of the record's first byte
	Err    error
}

func (e *RecordError) Error() string { return fmt.Sprintf("at byte %d: %v", e.Offset, e.Err) }
func (e *RecordError) Unwrap() error { return e.Err }

// A Reader reads the scalars and texts of an event file. Scalars may be simple
// values or float tensors. It passes over other values, and over whole records
// above 4 MiB, which it checks but never holds.
type Reader struct {
	// ReuseScalars lets Next overwrite the Scalars of the Event before, which saves allocations.
	ReuseScalars bool

	in     io.Reader
	seeker io.Seeker // in, when skimming
	limit  uint64    // the largest payload that is decoded
	buf    []byte
	next   int   // buf[next:] is unread
	offset int64 // of the record being read
	err    error // a corruption, which is final
	dec    decoder

	// The large record being passed over.
	size, left uint64
	crc        uint32
}

// NewReader returns a Reader that reads from in, with a buffer of its own.
func NewReader(in io.Reader) *Reader {
	return &Reader{in: in, limit: 4 << 20, buf: make([]byte, 0, 64<<10)}
}

// NewSkimmer returns a Reader for following a file that may be full of images.
// It seeks past every record above 16 KiB, unread and unchecked.
func NewSkimmer(in io.ReadSeeker) *Reader {
	return &Reader{in: in, seeker: in, limit: 16 << 10, buf: make([]byte, 0, 4<<10)}
}

// Next returns the next Event, which may have no values. It is the caller's to
// keep. A wall time that is not a usable number is left zero.
//
// At the end of the input the error is [io.EOF], or a [*RecordError] if that
// lies inside a record. Either way Next can be called again once the file has
// grown. After [ErrCorrupt] it cannot go on.
func (r *Reader) Next() (Event, error) {
	for r.err == nil {
		if r.size > 0 {
			if err := r.skip(); err != nil {
				return Event{}, err
			}
			continue
		}
		header, err := r.peek(headerSize)
		if err != nil {
			return Event{}, err
		}
		size := binary.LittleEndian.Uint64(header)
		if checksum(header[:8]) != binary.LittleEndian.Uint32(header[8:]) || size > math.MaxInt64/2 {
			return Event{}, r.corrupt("bad length")
		}
		if size <= r.limit {
			return r.decode(int(size))
		}
		r.next += headerSize
		r.size, r.left, r.crc = size, size, 0
	}
	return Event{}, r.err
}

func (r *Reader) decode(size int) (Event, error) {
	record, err := r.peek(headerSize + size + footerSize)
	if err != nil {
		return Event{}, err
	}
	payload, footer := record[headerSize:headerSize+size], record[headerSize+size:]
	if checksum(payload) != binary.LittleEndian.Uint32(footer) {
		return Event{}, r.corrupt("bad checksum")
	}
	if !r.dec.decode(payload) {
		return Event{}, r.corrupt("not an Event")
	}
	r.next += len(record)
	r.offset += int64(len(record))
	if r.ReuseScalars {
		return r.dec.event, nil
	}
	return r.dec.take(), nil
}

// skip passes over what is left of a large record.
func (r *Reader) skip() error {
	for r.left > 0 {
		if r.seeker != nil && r.next == len(r.buf) {
			// Past the end is fine: the footer then reads as not yet there.
			if _, err := r.seeker.Seek(int64(r.left), io.SeekCurrent); err != nil {
				return err
			}
			r.left = 0
			break
		}
		if _, err := r.peek(1); err != nil {
			return err
		}
		chunk := r.buf[r.next:]
		chunk = chunk[:min(uint64(len(chunk)), r.left)]
		r.crc = crc32.Update(r.crc, castagnoli, chunk)
		r.next += len(chunk)
		r.left -= uint64(len(chunk))
	}
	footer, err := r.peek(footerSize)
	if err != nil {
		return err
	}
	if r.seeker == nil && mask(r.crc) != binary.LittleEndian.Uint32(footer) {
		return r.corrupt("bad checksum")
	}
	r.next += footerSize
	r.offset += headerSize + int64(r.size) + footerSize
	r.size = 0
	return nil
}

// peek returns the next n bytes and leaves them unread. The buffer grows only
// as bytes arrive, never on the word of a length.
func (r *Reader) peek(n int) ([]byte, error) {
	for len(r.buf)-r.next < n {
		r.buf = r.buf[:copy(r.buf, r.buf[r.next:])]
		r.next = 0
		if len(r.buf) == cap(r.buf) {
			r.buf = slices.Grow(r.buf, min(len(r.buf), n-len(r.buf)))
		}
		got, err := io.ReadAtLeast(r.in, r.buf[len(r.buf):cap(r.buf)], 1)
		r.buf = r.buf[:len(r.buf)+got]
		if errors.Is(err, io.EOF) && (len(r.buf) > 0 || r.size > 0) {
			return nil, &RecordError{r.offset, io.ErrUnexpectedEOF}
		}
		if err != nil {
			return nil, err
		}
	}
	return r.buf[r.next : r.next+n], nil
}

func (r *Reader) corrupt(why string) error {
	r.err = &RecordError{r.offset, fmt.Errorf("%w: %s", ErrCorrupt, why)}
	return r.err
}
