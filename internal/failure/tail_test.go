package failure

import (
	"bytes"
	"compress/gzip"
	"io"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func TestTailReadsEverySpelling(t *testing.T) {
	for _, text := range []string{"KeyError: 'größe'\n", strings.Repeat("step 1\n", TailBytes/3) + "KeyError: 'größe'\n"} {
		encode := func(order unicode.Endianness, bom unicode.BOMPolicy) string {
			encoded, err := unicode.UTF16(order, bom).NewEncoder().String(text)
			must(t, err)
			return encoded
		}
		var zipped bytes.Buffer
		w := gzip.NewWriter(&zipped)
		_, err := io.WriteString(w, text)
		must(t, err)
		must(t, w.Flush())
		open := zipped.String()
		must(t, w.Close())
		for name, data := range map[string]string{
			"UTF-8": text, "BOM": "\ufeff" + text, "gzip": zipped.String(), "gzip left open": open,
			"UTF-16LE": encode(unicode.LittleEndian, unicode.UseBOM), "UTF-16BE without a BOM": encode(unicode.BigEndian, unicode.IgnoreBOM),
		} {
			for kind, r := range map[string]io.Reader{"file": strings.NewReader(data), "pipe": io.MultiReader(strings.NewReader(data))} {
				got, err := Tail(r)
				if err != nil || !strings.HasSuffix(text, got) || len(got) < min(len(text), TailBytes/2-2) || len(got) > TailBytes+2 {
					t.Errorf("%s from a %s: %d of %d bytes, %v", name, kind, len(got), len(text), err)
				}
			}
		}
	}
}

// endless is one line without an end, which counts what is read of it.
type endless struct{ read int }

func (e *endless) ReadAt(p []byte, _ int64) (int, error) {
	e.read += len(p)
	return copy(p, bytes.Repeat([]byte("x"), len(p))), nil
}

func TestTailSkipsTheRestOfAHugeFile(t *testing.T) {
	var file endless
	got, err := Tail(io.NewSectionReader(&file, 0, 1<<40))
	if err != nil || len(got) != TailBytes || file.read > TailBytes+1<<20 || find(true, got) != nil {
		t.Errorf("kept %d of %d bytes that were read: %v", len(got), file.read, err)
	}
}

func TestTailNamesAnArchiveThatItCannotRead(t *testing.T) {
	if _, err := Tail(strings.NewReader("PK\x03\x04rest")); err == nil || !strings.Contains(err.Error(), "zip") {
		t.Errorf("the error is %v", err)
	}
}
