package steps

import (
	"bytes"
	"errors"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"time"
)

const (
	// window is the most that one poll reads of a text file. Where more has been
	// written, only the end is read, since that holds the latest step.
	window = 32 << 10
	// anchorBytes is how much of what was read is read again, to notice a rewrite.
	anchorBytes = 64
)

var (
	errDirectory  = errors.New("it is a directory")
	errNotRegular = errors.New("it is not a regular file, and reading it could take the job's data away")
)

// A textFile reads the lines that are added to a file, at a bounded cost.
type textFile struct {
	path string // empty for a file that is followed under whatever name it gets
	file *os.File
	info fs.FileInfo // as of the last read

	offset   int64  // where the first line that has not ended begins
	anchor   uint32 // the checksum of the bytes before offset
	anchored bool
	polled   time.Time
}

// A chunk is what has been added to a text file. Its bytes are good until the next read.
type chunk struct {
	lines     []byte    // each ends in CR or LF
	rest      []byte    // the line that has not ended, which the next chunk repeats
	at        time.Time // when the last of it was written
	rewritten bool      // the lines may have been read before
}

// skipOld opens the file if it exists, and passes over what it holds.
func (t *textFile) skipOld() {
	if info, err := t.stat(); err == nil {
		t.info, t.offset = info, info.Size()
	}
}

// stat opens the file if it is new or has been replaced.
func (t *textFile) stat() (fs.FileInfo, error) {
	if t.path == "" {
		return t.file.Stat()
	}
	info, err := os.Stat(t.path)
	switch {
	case err != nil:
		return nil, err
	case info.IsDir():
		return nil, errDirectory
	case !info.Mode().IsRegular():
		return nil, errNotRegular
	case t.file == nil || !os.SameFile(info, t.info):
		t.close()
		t.file, err = os.Open(t.path)
	}
	return info, err
}

// read returns what is new, or false. The buffer must hold window + anchorBytes.
func (t *textFile) read(now time.Time, buf []byte) (c chunk, ok bool, err error) {
	info, err := t.stat()
	before := t.polled
	t.polled = now
	if err != nil {
		return chunk{}, false, err
	}
	if t.info != nil && info.Size() == t.info.Size() && info.ModTime().Equal(t.info.ModTime()) {
		return chunk{}, false, nil
	}
	t.info = info
	// The file's time is finer than the polls, but may be a file server's.
	c.at = info.ModTime()
	if c.at.Before(before) {
		c.at = before
	} else if c.at.After(now) {
		c.at = now
	}
	c.rewritten = info.Size() < t.offset || t.anchored && !t.anchorMatches(buf)
	if c.rewritten {
		t.offset = 0
	}

	from := max(t.offset, info.Size()-window)
	start := max(from-anchorBytes, 0)
	n, err := t.file.ReadAt(buf[:info.Size()-start], start)
	if err != nil && !errors.Is(err, io.EOF) {
		return chunk{}, false, err
	}
	data, begin := buf[:n], min(int(from-start), n)
	end := max(begin, bytes.LastIndexByte(data, '\n')+1)
	end += bytes.LastIndexByte(data[end:], '\r') + 1
	t.offset, t.anchor, t.anchored = start+int64(end), crc32.ChecksumIEEE(data[max(end-anchorBytes, 0):end]), true

	c.lines, c.rest = data[begin:end], data[end:]
	if begin > 0 && data[begin-1] != '\n' && data[begin-1] != '\r' { // it begins inside a line
		c.lines = c.lines[bytes.IndexAny(c.lines, "\r\n")+1:]
		if end == begin {
			c.rest = nil
		}
	}
	return c, true, nil
}

func (t *textFile) anchorMatches(buf []byte) bool {
	start := max(t.offset-anchorBytes, 0)
	n, _ := t.file.ReadAt(buf[:t.offset-start], start) // a short read has another checksum
	return crc32.ChecksumIEEE(buf[:n]) == t.anchor
}

// firstLine returns the file's first line, if it has ended and fits the window.
func (t *textFile) firstLine() ([]byte, bool) {
	buf := make([]byte, min(t.info.Size(), window))
	n, _ := t.file.ReadAt(buf, 0) // what cannot be read has no first line
	line, _, ended := bytes.Cut(buf[:n], []byte("\n"))
	return line, ended
}

func (t *textFile) close() {
	if t.file != nil && t.path != "" {
		_ = t.file.Close()
		t.file = nil
	}
}

// each calls visit for each line that has ended and is not empty.
func (c chunk) each(visit func(line []byte)) {
	for lines := range bytes.SplitSeq(c.lines, []byte("\n")) {
		for line := range bytes.SplitSeq(lines, []byte("\r")) {
			if len(line) > 0 {
				visit(line)
			}
		}
	}
}
