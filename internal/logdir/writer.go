package logdir

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"sync/atomic"
	"time"

	"github.com/gpuboard/gpuboard/internal/format"
	"github.com/gpuboard/gpuboard/internal/frame"
	"github.com/gpuboard/gpuboard/tfevents"
)

// Options say where a Writer writes: in LogDir/gpu/Name, or Name.2 and so on.
type Options struct {
	LogDir, Name string
	// FreshLogDir takes LogDir.2, and so on, if LogDir exists.
	FreshLogDir bool
	// LeaveAlone, if set, is LogDir or a parent of it. While that is absent or empty nothing
	// is written there, until the job plainly trains or ends.
	LeaveAlone string
	// Spool keeps what waits for LogDir in a local directory, and not in memory. It also
	// delivers what dead recorders have left there, and keeps a LogDir that hangs from
	// blocking Write.
	Spool bool
	// Segment, if set, writes closed files of that length. A mounted bucket gets
	// them in any case.
	Segment time.Duration
}

// A Writer writes the frames of one recording. Those that the logdir cannot take yet
// wait, within bounds, and if its file is deleted it starts another. Open, Write and
// Close may block on the disk, and only the other methods are safe for concurrent use.
type Writer struct {
	Options
	encoder  format.Encoder
	borrowed *tfevents.Writer // the caller's; if set, the rest of this group is unused
	outlet   outlet
	main     atomic.Pointer[run]
	segments *segments // nil for one growing file
	isDue    bool      // the pending files are complete
	endedAt  time.Time // zero until the frame with the end is written

	isHeld   bool     // LeaveAlone still applies
	training training // until then
	note     atomic.Pointer[string]
	request  atomic.Pointer[saveRequest] // until its frame has come
	saving   *saveRequest                // from then until that is on disk

	backlog backlog

	lastStep int64 // of the by_step charts
	rewound  *run  // takes those charts after the trainer went back
	rewinds  int
}

// NewWriter returns a Writer. It does no I/O.
func NewWriter(o Options) *Writer {
	w := &Writer{Options: o, isDue: true, isHeld: o.LeaveAlone != "", lastStep: math.MinInt64, outlet: outlet{
		to:      destination{logDir: o.LogDir, leftAlone: o.LeaveAlone, name: o.Name, isFresh: o.FreshLogDir, recovers: o.Spool, isSegmented: o.Segment > 0},
		address: address{LogDir: []byte(o.LogDir), Name: o.Name, IsFresh: o.FreshLogDir}, spools: o.Spool,
	}}
	if o.Spool {
		w.outlet.timeout = callTimeout
	}
	if o.Segment > 0 {
		w.segments, w.encoder.Segment = &segments{length: o.Segment}, o.Segment
	}
	w.main.Store(w.outlet.newRun())
	return w
}

// Into returns a Writer that writes to the caller's, and leaves that open.
func Into(out *tfevents.Writer) *Writer {
	w := &Writer{borrowed: out, lastStep: math.MinInt64}
	if step, ok := w.encoder.Continue(out); ok {
		w.lastStep = step
	}
	if _, ok := out.LastStep(tfevents.LayoutTag); !ok { // ours would replace the caller's
		_ = out.AddLayout(format.Layout()...) // a failure shows in the next write
	}
	return w
}

// Dir returns the directory that the Writer has claimed, or "".
func (w *Writer) Dir() string {
	if main := w.main.Load(); main != nil {
		return main.dir()
	}
	return ""
}

// SpoolDir returns the local directory in which samples may wait, or "".
func (w *Writer) SpoolDir() string {
	if main := w.main.Load(); main != nil && main.spool != nil {
		return main.spool.path()
	}
	return ""
}

// Note returns what the user should know of the logdir, or "".
func (w *Writer) Note() string { return *cmp.Or(w.note.Load(), new("")) }

type saveRequest struct {
	through time.Time
	done    chan struct{}
}

// SaveThrough has everything up to the first frame after a time written as soon as that
// comes, even if this ends a segment early. The channel is closed once it is in the logdir,
// or in the spool while the logdir is left to the job. A later call replaces this one.
func (w *Writer) SaveThrough(t time.Time) <-chan struct{} {
	r := &saveRequest{t, make(chan struct{})}
	w.request.Store(r)
	return r.done
}

// Open opens the file now, and not with the first frame. It waits for the logdir.
func (w *Writer) Open() error {
	defer func(usual time.Duration) { w.outlet.timeout = usual }(w.outlet.timeout)
	w.outlet.timeout = 0
	if w.advance(); !w.outlet.isDirect && w.borrowed == nil {
		return explain(w.outlet.lastErr)
	}
	_, err := w.open()
	return explain(cmp.Or(err, w.outlet.lastErr))
}

// open returns the main file, ready to take the next event.
func (w *Writer) open() (*tfevents.Writer, error) {
	if w.borrowed != nil {
		return w.borrowed, w.borrowed.Flush()
	}
	main := w.main.Load()
	begun, err := main.open()
	if begun && w.endedAt.IsZero() { // after the end, the facts would begin another recording
		w.encoder.Repeat()
	}
	if errors.Is(err, errNoRoom) {
		w.isHeld = false // nothing is lost for the sake of a job that has had hours
	}
	return main.out, err
}

// Write writes a frame after the backlog, or else adds it to that.
func (w *Writer) Write(f *frame.Frame) error {
	var gone error
	isDetail := f.Reading != nil && f.Reading.Detail
	if isDetail || f.End != nil || w.isHeld { // a trainer may clear its logdir as it starts
		gone = w.check()
	}
	w.isHeld = w.isHeld && !w.training.hasBegun(f)
	w.backlog.push(f)
	if r := w.request.Load(); r != nil && f.Time.After(r.through) && w.request.CompareAndSwap(r, nil) {
		w.saving, w.outlet.retryAt = r, time.Now()
	}
	err := w.catchUp()
	if err == nil && w.outlet.lastErr == nil && w.saving != nil {
		close(w.saving.done)
		w.saving = nil
	}
	w.backlog.trim()
	return cmp.Or(explain(gone), w.explainWait(cmp.Or(w.outlet.errToReport(), err)))
}

// check keeps up with what others do to the files. A recording that was deleted
// starts anew in LogDir, and one that was moved goes on in its new place.
func (w *Writer) check() error {
	main := w.main.Load()
	err := main.check()
	if errors.Is(w.rewound.check(), errDeleted) || errors.Is(err, errDeleted) {
		w.outlet.drop(w.rewound)
		w.rewound = nil
	}
	if errors.Is(err, errDeleted) {
		w.encoder.Restart()
		w.outlet.drop(main)
		w.main.Store(w.outlet.newRun())
		w.outlet.isDirect, w.lastStep = false, math.MinInt64
	}
	return err
}

func (w *Writer) catchUp() error {
	for w.advance(); len(w.backlog.frames) > 0; {
		out, err := w.open()
		if err != nil {
			return err
		}
		f := w.backlog.pop()
		if err := w.write(out, f); err != nil {
			return err
		}
		isUrgent := w.saving != nil && len(w.backlog.frames) == 0
		if f.End != nil { // the outcome goes out first, in case there is no time for what follows
			w.isHeld, isUrgent = false, true
			w.endedAt, w.outlet.retryAt = time.Now(), time.Now()
		}
		isComplete := w.segments != nil && w.segments.add(f, w.main.Load().pending.size(), isUrgent)
		if isComplete || f.End != nil {
			w.isDue = true
			w.advance()
		}
	}
	return nil
}

// advance moves what has waited into the logdir, if that is due and possible. Unless the
// recording has segments, it is then written there directly.
func (w *Writer) advance() {
	o := &w.outlet
	isMidSegment := w.segments != nil && !w.isDue && o.lastErr == nil
	hasNothingDue := w.borrowed != nil || o.isDirect || isMidSegment
	if hasNothingDue || time.Now().Before(o.retryAt) {
		return
	}
	err := o.deliver(w.isHeld)
	hasReturned := !errors.Is(err, errLate) && !errors.Is(err, errBusy) // or else o.to still belongs to the call
	if hasReturned && o.to.isSegmented && w.segments == nil {
		w.segments, w.encoder.Segment = &segments{}, longestSegment
		w.note.Store(new(describeBucket(o.to.mount)))
	}
	if errors.Is(err, errHeld) {
		o.lastErr = nil
		w.noteHold()
	}
	if err == nil && (w.isDue || w.segments == nil) {
		w.isDue = false
		if o.seal() {
			err = o.deliver(false)
		}
	}
	if err != nil {
		return
	}
	o.lastErr, o.isDirect = nil, w.segments == nil
	if o.isDirect {
		o.closeSpools()
	}
}

// write writes a frame's sample, then its steps, and its end last of all.
func (w *Writer) write(out *tfevents.Writer, f *frame.Frame) (err error) {
	if e := w.encoder.Encode(f); len(e.Scalars)+len(e.Texts) > 0 {
		err = out.Write(e)
	}
	for _, s := range f.Steps {
		err = cmp.Or(err, w.writeStep(out, f, s))
	}
	if f.End != nil {
		err = cmp.Or(err, out.Write(w.encoder.EncodeEnd(f)))
	}
	return err
}

// Close writes all that waits. It fails if any frame is not in the logdir.
func (w *Writer) Close() error {
	o := &w.outlet
	w.isHeld = false
	if o.isBusy() {
		limit := time.Duration(math.MaxInt64) // a bucket may be slow to take the outcome
		if w.endedAt.IsZero() || o.calledAt.Before(w.endedAt) {
			limit = closeTimeout - time.Since(o.calledAt)
		}
		_ = o.await(limit)
	}
	o.timeout, o.retryAt = 0, time.Time{}
	err := w.catchUp()
	w.isDue, o.retryAt = true, time.Time{}
	w.advance()
	if w.borrowed != nil {
		err = cmp.Or(err, w.borrowed.Flush())
	}
	err = cmp.Or(o.lastErr, err, w.main.Load().closeFile(), w.rewound.closeFile())
	if !o.isBusy() {
		o.closeSpools()
	}
	if err == nil && w.backlog.dropped > 0 {
		return explain(fmt.Errorf("%d waiting samples were dropped, to bound memory", w.backlog.dropped))
	}
	if err != nil && w.SpoolDir() != "" {
		return fmt.Errorf("%w; %s", explain(err), Undelivered(w.SpoolDir()))
	}
	return explain(err)
}
