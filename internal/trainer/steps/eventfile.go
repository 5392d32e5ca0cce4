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
	path         string
	file         *os.File
	reader       *tfevents.Reader
	size         int64
	began        time.Time // its first event's time
	grewAt       time.Time
	series       map[string]*series
	lossTag      string // the first training loss beside the followed series
	live         bool   // it has had an event since the start
	foreign      bool   // another job on this host writes it
	corruptReads int    // readings in a row that met corruption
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
func (ef *eventFile) read(now time.Time, visit func(tfevents.Event) bool) error {
	info, err := os.Stat(ef.path)
	if err != nil {
		return err
	}
	if ef.file != nil {
		if open, err := ef.file.Stat(); err != nil || !os.SameFile(info, open) || info.Size() < ef.size {
			ef.rewind()
		} else if info.Size() == ef.size {
			return nil
		}
	}
	if ef.file == nil {
		if ef.file, err = os.Open(ef.path); err != nil {
			return err
		}
		ef.reader, ef.series, ef.began = tfevents.NewSkimmer(ef.file), map[string]*series{}, time.Time{}
	}
	ef.size, ef.grewAt = info.Size(), now
	inOurDir := filepath.Base(filepath.Dir(filepath.Dir(ef.path))) == logdir.Parent
	for {
		e, err := ef.reader.Next()
		switch {
		case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF): // trainers flush in mid-record
			ef.corruptReads = 0
			return nil
		case err != nil:
			ef.corruptReads++
			ef.rewind()
			return err
		case inOurDir && format.IsRecorded(e):
			return errOurs
		case ef.began.IsZero():
			ef.began = e.WallTime
		}
		if !visit(e) {
			return nil
		}
	}
}

// rewind closes the file, so that the next read starts from its beginning.
func (ef *eventFile) rewind() {
	if ef.file != nil {
		_ = ef.file.Close()
	}
	ef.file, ef.reader = nil, nil
}
