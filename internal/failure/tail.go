package failure

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"

	"golang.org/x/text/encoding/unicode"
)

// TailBytes is how much of the end of an output is read. The root of a failure lies
// within the last 130 KB of a small job's output. The rest is for the errors of
// hundreds of peers, which follow it in a shared file.
const TailBytes = 2 << 20

// headBytes are enough to tell an encoding or an archive.
const headBytes = 4

// Tail returns the end of what r holds from its position on, as UTF-8. It undoes
// gzip and UTF-16. Where it can seek, it skips all else.
func Tail(r io.Reader) (string, error) {
	in := bufio.NewReaderSize(r, 64<<10)
	head, _ := in.Peek(headBytes) // an error comes again with the first read
	if bytes.HasPrefix(head, []byte("\x1f\x8b")) {
		unzipped, err := gzip.NewReader(in)
		if err != nil {
			return "", err
		}
		r, in = unzipped, bufio.NewReader(unzipped)
		head, _ = in.Peek(headBytes)
	}
	if archive, ok := archives[string(head)]; ok {
		return "", fmt.Errorf("this is %s: unpack it, or pipe it in", archive)
	}
	order, isUTF16 := byteOrder(head)
	if file, ok := r.(io.Seeker); ok && skipToTail(file, in.Buffered()) {
		in.Reset(r)
	}
	data, err := readTail(in)
	if isUTF16 && err == nil {
		data, err = unicode.UTF16(order, unicode.IgnoreBOM).NewDecoder().Bytes(data)
	}
	return string(bytes.TrimPrefix(data, []byte("\ufeff"))), err
}

var archives = map[string]string{"PK\x03\x04": "a zip archive", "\xfd7zX": "xz", "(\xb5/\xfd": "zstd", "BZh9": "bzip2"}

// byteOrder knows UTF-16 by its byte order mark, or by the zeros in ASCII text.
func byteOrder(head []byte) (order unicode.Endianness, isUTF16 bool) {
	switch {
	case len(head) < headBytes:
	case head[0] == 0xff && head[1] == 0xfe, head[0] != 0 && head[1] == 0 && head[2] != 0 && head[3] == 0:
		return unicode.LittleEndian, true
	case head[0] == 0xfe && head[1] == 0xff, head[0] == 0 && head[1] != 0 && head[2] == 0 && head[3] != 0:
		return unicode.BigEndian, true
	}
	return order, false
}

// skipToTail moves forward by an even number of bytes, so that UTF-16 stays aligned.
// It reports false if the file is a pipe, or has no more than a tail.
func skipToTail(file io.Seeker, buffered int) bool {
	at, err := file.Seek(0, io.SeekCurrent)
	if err != nil {
		return false
	}
	end, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return false
	}
	start := at - int64(buffered)
	to := max(at, start+(end-start-TailBytes)&^1)
	_, err = file.Seek(to, io.SeekStart)
	return err == nil && to > at
}

// readTail reads to the end, and keeps TailBytes.
func readTail(r io.Reader) ([]byte, error) {
	var older, newer bytes.Buffer
	for {
		_, err := io.CopyN(&newer, r, TailBytes)
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) { // a job that is killed leaves its gzip open
			older.Next(newer.Len() &^ 1)
			return append(older.Bytes(), newer.Bytes()...), nil
		} else if err != nil {
			return nil, err
		}
		older, newer = newer, older
		newer.Reset()
	}
}
