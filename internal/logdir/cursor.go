package logdir

import (
	"bytes"
	"io"
	"iter"
	"os"
	"path/filepath"
	"slices"
)

// A cursor is how far the files of one run have been read. It knows them by what they
// hold, since tools that copy, sync and rotate give the same bytes another name, and the
// same name other bytes.
type cursor struct{ places []*place }

// A place is how far one file has been read.
type place struct {
	name         string // that the file had last
	offset       int64
	head, tail   []byte // of the bytes before the offset
	hasSuccessor bool   // its recording has gone on to a later file
	isOver       bool   // and it has been read to its end since
}

func (p *place) moveTo(f io.ReaderAt, offset int64) {
	if offset == p.offset {
		return
	}
	if len(p.head) < markSize {
		p.head = markBefore(f, min(offset, markSize))
	}
	p.offset, p.tail = offset, markBefore(f, offset)
}

// isIn reports whether a file holds what was read, or is an older copy of that.
func (p *place) isIn(path string) bool {
	f, err := os.Open(path)
	if err != nil {
		return filepath.Base(path) == p.name // it may be there again at the next look
	}
	defer f.Close()
	if tail := markBefore(f, p.offset); len(tail) == len(p.tail) {
		return bytes.Equal(tail, p.tail)
	}
	head := markBefore(f, int64(len(p.head)))
	return len(head) > 0 && bytes.HasPrefix(p.head, head)
}

// find returns each file's place, or nil for one that has not been read from.
func (c *cursor) find(files []string) []*place {
	named := map[string]*place{}
	for _, p := range c.places {
		named[p.name] = p
	}
	found, isTaken := make([]*place, len(files)), map[*place]bool{}
	for i, path := range files {
		if p := named[filepath.Base(path)]; p != nil && (p.isOver || p.isIn(path)) {
			found[i], isTaken[p] = p, true
		}
	}
	left := slices.DeleteFunc(slices.Clone(c.places), func(p *place) bool { return isTaken[p] })
	for i, path := range files {
		if found[i] != nil {
			continue
		}
		if j := slices.IndexFunc(left, func(p *place) bool { return p.isIn(path) }); j >= 0 {
			found[i] = left[j]
			left = slices.Delete(left, j, j+1)
		}
	}
	return found
}

// unread yields the files that may hold more, with their places, for the caller to move.
// Those that have been begun come first, whatever names they have got.
func (c *cursor) unread(files []string) iter.Seq2[string, *place] {
	return func(yield func(string, *place) bool) {
		found, latest := c.find(files), len(files)-1
		for latest >= 0 && !isOurName(files[latest]) {
			latest--
		}
		visit := func(i int, p *place) bool {
			p.name, p.hasSuccessor = filepath.Base(files[i]), i < latest && isOurName(files[i])
			return p.isOver || yield(files[i], p)
		}
		for i, p := range found {
			if p != nil && !visit(i, p) {
				return
			}
		}
		for i, p := range found {
			if p != nil {
				continue
			}
			p = &place{}
			if !visit(i, p) {
				return
			}
			if p.offset > 0 {
				c.places = append(c.places, p)
			}
		}
	}
}

// markSize is how many bytes tell one place in an event file from any other. They hold
// a record's checksum, which covers its time.
const markSize = 64

// markBefore returns the bytes before an offset, as far as the file has them.
func markBefore(f io.ReaderAt, offset int64) []byte {
	mark := make([]byte, min(offset, markSize))
	n, _ := f.ReadAt(mark, offset-int64(len(mark))) // a short one matches no other
	return mark[:n]
}
