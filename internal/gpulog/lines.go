package gpulog

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/gpuboard/gpuboard/internal/ansi"
	"github.com/gpuboard/gpuboard/internal/gpulog/row"
)

const (
	// maxLine leaves room for a job that prints its whole configuration on one line.
	maxLine = 4 << 20
	// readSize is what a pipe holds.
	readSize = 64 << 10
)

// decode undoes gzip and UTF-16.
func decode(r io.Reader) (io.Reader, error) {
	in := bufio.NewReaderSize(r, readSize)
	start, _ := in.Peek(4) // an error comes again with the first read
	if bytes.HasPrefix(start, []byte("\x1f\x8b")) {
		unzipped, err := gzip.NewReader(in)
		if err != nil {
			return nil, err
		}
		in = bufio.NewReader(unzipped)
		start, _ = in.Peek(4)
	}
	for magic, what := range map[string]string{"PK\x03\x04": "a zip archive or a workbook", "\xfd7zX": "xz", "(\xb5/\xfd": "zstd", "BZh9": "bzip2"} {
		if string(start) == magic {
			return nil, fmt.Errorf("this is %s; unpack it, or save it as CSV", what)
		}
	}
	if string(start) == ":W&B" {
		return nil, errors.New("this is a W&B run file, which is not read from a pipe or gzip; name the plain file")
	}
	isASCIIPair := func(low, high byte) bool { return low != 0 && high == 0 } // in UTF-16 without a byte order mark
	utf16 := func(order unicode.Endianness) io.Reader {
		return transform.NewReader(in, unicode.UTF16(order, unicode.UseBOM).NewDecoder())
	}
	switch {
	case len(start) < 4:
	case bytes.HasPrefix(start, []byte("\xff\xfe")), isASCIIPair(start[0], start[1]) && isASCIIPair(start[2], start[3]):
		return utf16(unicode.LittleEndian), nil
	case bytes.HasPrefix(start, []byte("\xfe\xff")), isASCIIPair(start[1], start[0]) && isASCIIPair(start[3], start[2]):
		return utf16(unicode.BigEndian), nil
	}
	return in, nil
}

// readLines passes on each line, however lines end.
func readLines(in io.Reader, visit func(row.Line) error) error {
	scanner := bufio.NewScanner(in)
	scanner.Buffer(make([]byte, readSize), maxLine)
	scanner.Split(scanLine)
	number, afterCR, above := 1, false, ""
	for scanner.Scan() {
		token := scanner.Text()
		text := strings.TrimRight(token, lineEnds)
		end := token[len(text):]
		if end == "" && scanner.Err() != nil {
			break
		}
		text = clean(text)
		l := row.Line{Text: text, Above: above, Number: number, Unterminated: end != "\n" && end != "\r"}
		if !l.Unterminated && (token != "\n" || !afterCR) {
			number++
		}
		afterCR = end == "\r"
		if strings.TrimSpace(l.Text) == "" {
			continue
		}
		if err := visit(l); err != nil {
			return err
		}
		above = text
	}
	err := scanner.Err()
	switch hook, isHook := errors.AsType[hookError](err); {
	case err == nil:
		return nil
	case isHook:
		return hook.error
	case errors.Is(err, bufio.ErrTooLong):
		return fmt.Errorf("line %d is longer than %d MiB, so this is no log of GPUs", number, maxLine>>20)
	default:
		return fmt.Errorf("cannot read past line %d: %w", number, err)
	}
}

// clean removes what a terminal or an editor adds to a line without showing it.
func clean(text string) string {
	const byteOrderMark, shiftIn, noBreakSpace = "\ufeff", "\x0f", "\u00a0"
	text = ansi.Strip(strings.TrimPrefix(text, byteOrderMark))
	text = strings.ReplaceAll(text, shiftIn, "")       // which ends a colour under screen and tmux
	return strings.ReplaceAll(text, noBreakSpace, " ") // as in a table copied from a web page
}

// lineEnds includes NUL, since a crash leaves a run of them in a file. It ends a
// line, and leaves it unterminated.
const lineEnds = "\n\r\x00"

// scanLine is a [bufio.SplitFunc] whose tokens keep the byte that ends them.
func scanLine(data []byte, atEOF bool) (int, []byte, error) {
	if end := bytes.IndexAny(data, lineEnds); end >= 0 {
		return end + 1, data[:end+1], nil
	}
	if atEOF && len(data) > 0 {
		return len(data), data, nil
	}
	return 0, nil, nil
}
