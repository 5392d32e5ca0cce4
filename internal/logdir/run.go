package logdir

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"sync/atomic"
	"time"

	"github.com/gpuboard/gpuboard/internal/format"
	"github.com/gpuboard/gpuboard/tfevents"
)

// FileName returns the name of the n-th file of a recording that began at a
// given time. The names sort in that order, as both of TensorBoard's loaders need.
//
// They differ from the usual events.out.tfevents.<time>.<host>, since Weights &
// Biases takes such a file under the trainer's directory for the trainer's next
// one, and never goes back to the loss.
func FileName(began time.Time, n int) string {
	return fmt.Sprintf("events.out.tfevents.gpuboard.%010d.%07d", began.Unix(), n)
}

// A run is a directory of ours, with the event file that is being written. That file
// is in the directory while the outlet is direct, and otherwise a pending file.
type run struct {
	outlet *outlet
	spool  *spool // nil where pending files stay in memory
	began  time.Time
	files  int // begun so far

	out       *tfevents.Writer // nil between two files
	file      *os.File         // behind out, or else
	pending   *pendingFile
	isNewFile bool   // since open last told of one
	record    []byte // a copy for the call that writes it, which may outlast Write

	sealed  *pendingFile // it belongs to the outlet's call, while there is one
	claimed atomic.Pointer[string]
}

// dir returns "" until the directory is claimed.
func (r *run) dir() string { return *cmp.Or(r.claimed.Load(), new("")) }

var errNoRoom = errors.New("there is no room for more samples to wait")

// open begins a file if none is under way, and reports whether one has begun since the last call.
func (r *run) open() (begun bool, err error) {
	if r.out == nil {
		r.begin()
		r.out = tfevents.NewWriter(r)
		err = r.out.AddLayout(format.Layout()...)
	}
	if r.pending != nil && r.pending.isFull() {
		return false, errNoRoom
	}
	begun, r.isNewFile = r.isNewFile, false
	return begun, err
}

func (r *run) begin() {
	if r.outlet.isDirect {
		var file *os.File
		name := r.nextName()
		if r.outlet.call(func() (err error) { file, err = r.create(name); return err }) == nil {
			r.file = file
			return
		}
	}
	r.beginPending()
}

func (r *run) nextName() string {
	r.files++
	r.isNewFile = true
	return FileName(r.began, r.files-1)
}

func (r *run) beginPending() {
	r.pending = &pendingFile{name: r.nextName()}
	if r.spool != nil {
		r.pending.file, r.pending.err = r.spool.create(r.pending.name)
	}
}

// Write takes one record, and never fails. If the logdir does, the file goes on as a pending file.
func (r *run) Write(record []byte) (int, error) {
	if r.file == nil {
		return r.pending.Write(record)
	}
	err := errBusy
	if !r.outlet.isBusy() {
		r.record = append(r.record[:0], record...)
		file, copied := r.file, r.record
		if err = r.outlet.call(func() error { return appendWhole(file, copied) }); err == nil {
			return len(record), nil
		}
	}
	r.abandonFile()
	r.beginPending()
	_ = tfevents.NewWriter(r.pending).Flush() // which gives it the record that opens a file
	if errors.Is(err, errLate) {
		return len(record), nil // it may yet arrive, and must not do so twice
	}
	return r.pending.Write(record)
}

// appendWhole takes back a part that was written, since no loader reads past a torn record.
func appendWhole(file *os.File, record []byte) error {
	n, err := file.Write(record)
	if err != nil && n > 0 {
		if info, statErr := file.Stat(); statErr == nil {
			_ = file.Truncate(info.Size() - int64(n)) // at worst the file ends there
		}
	}
	return err
}

func (r *run) abandonFile() {
	go r.file.Close() // that can hang too
	r.file = nil
}

// closeFile ends the file under way, if that is in the logdir.
func (r *run) closeFile() error {
	if r == nil || r.file == nil {
		return nil
	}
	file := r.file
	r.out, r.file = nil, nil
	return r.outlet.call(file.Close)
}

// seal ends the pending file under way, for the next delivery. No call may be under way, and
// the pending file before must have been delivered.
func (r *run) seal() {
	if r.pending != nil {
		r.sealed, r.pending, r.out = r.pending, nil, nil
	}
}

// check notices what others have done to the open file. It follows a file that
// was moved with its directory. It gives up one that was deleted, replaced or
// renamed, and returns an error that says so.
func (r *run) check() error {
	if r == nil || r.file == nil {
		return nil
	}
	var fate error
	file := r.file
	err := r.outlet.call(func() error { fate = r.locate(file); return nil })
	if err == nil && fate == nil {
		return nil
	}
	r.abandonFile()
	r.out = nil
	if err != nil {
		return nil // the outlet keeps the error
	}
	return fate
}
