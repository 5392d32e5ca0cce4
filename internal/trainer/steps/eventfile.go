package steps

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/gpuboard/gpuboard/internal/format"
	"github.com/gpuboard/gpuboard/internal/logdir"
	"github.com/gpuboard/gpuboard/tfevents"
)

// An eventFile reads one event file as it grows.
type eventFile struct {
	path    string
	file    *os.File
	reader  *tfevents.Reader
	size    int64
	began   time.Time // its first event's time
	grewAt  time.Time
	series  map[string]*series
	lossTag string // the first training loss beside the followed series
	live    bool   // it has had an event since the start
	foreign bool   // another job on this host writes it
	bad     int    // readings in a row that met corruption
}

// writerOf returns the PID in a file's name, if that also names this host, or 0.
// PyTorch and TensorFlow write events.out.tfevents.<time>.<host>.<pid>.<number>.
func writerOf(path string) int {
	host, _ := os.Hostname()
	_, rest, _ := strings.Cut(filepath.Base(path), "."+host+".")
	digits, _, hasNumber := strings.Cut(rest, ".")
	if pid, err := strconv.Atoi(digits); err == nil && hasNumber {
		return pid
	}
	return 0
}

// errOurs ends the reading of a file that a sidecar wrote.
var errOurs = errors.New("a recording of gpuboard's")

// read passes on the events that are new, until visit returns false. It starts
// over when the file has shrunk or been replaced, or was corrupt: a file server
// may show zeros for a moment where data is on its way.
func (t *eventFile) read(now time.Time, visit func(tfevents.Event) bool) error {
	info, err := os.Stat(t.path)
	if err != nil {
		return err
	}
	if t.file != nil {
		if open, err := t.file.Stat(); err != nil || !os.SameFile(info, open) || info.Size() < t.size {
			t.rewind()
		} else if info.Size() == t.size {
			return nil
		}
	}
	if t.file == nil {
		if t.file, err = os.Open(t.path); err != nil {
			return err
		}
		t.reader, t.series, t.began = tfevents.NewSkimmer(t.file), map[string]*series{}, time.Time{}
	}
	t.size, t.grewAt = info.Size(), now
	inOurDir := filepath.Base(filepath.Dir(filepath.Dir(t.path))) == logdir.Parent
	for {
		e, err := t.reader.Next()
		switch {
		case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF): // trainers flush in mid-record
			t.bad = 0
			return nil
		case err != nil:
			t.bad++
			t.rewind()
			return err
		case inOurDir && format.IsRecorded(e):
			return errOurs
		case t.began.IsZero():
			t.began = e.WallTime
		}
		if !visit(e) {
			return nil
		}
	}
}

// rewind closes the file, so that the next read starts from its beginning.
func (t *eventFile) rewind() {
	if t.file != nil {
		_ = t.file.Close()
	}
	t.file, t.reader = nil, nil
}
