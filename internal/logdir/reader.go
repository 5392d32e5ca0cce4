package logdir

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"

	"github.com/gpuboard/gpuboard/tfevents"
)

// A Reader reads runs, and tells how far it has come. It remembers its place in each
// run, by the run's name, so that reading it again gives only what is new, also from a
// file that has been renamed or replaced. It keeps no file open: over NFS, only a file
// that is opened anew is sure to show what others have added.
//
// Runs of different names can be read concurrently.
type Reader struct {
	mu          sync.Mutex
	progress    func(done, total int64)
	done, total int64
	cursors     map[string]*cursor
}

// NewReader returns a Reader. Progress, in bytes of the given runs, may be nil. It gets
// one call at a time.
func NewReader(runs []Dir, progress func(done, total int64)) *Reader {
	r := &Reader{progress: progress, cursors: map[string]*cursor{}}
	if progress == nil {
		return r
	}
	for _, run := range runs {
		for _, path := range run.Files {
			r.total += fileSize(path)
		}
	}
	return r
}

func (r *Reader) cursor(run Dir) *cursor {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.cursors[run.Name] == nil {
		r.cursors[run.Name] = &cursor{}
	}
	return r.cursors[run.Name]
}

// IsNew reports whether none of a run's files has been read from. That is so at first,
// and after the run was deleted and made anew.
func (r *Reader) IsNew(run Dir) bool {
	return !slices.ContainsFunc(r.cursor(run).find(run.Files), func(p *place) bool { return p != nil })
}

// Read passes each new event of the run to visit, and stops at visit's first error. A
// copy of a file adds nothing. A damaged file yields what precedes the damage, which
// goes to warn. An event's Scalars are valid only until visit returns.
func (r *Reader) Read(run Dir, visit func(tfevents.Event) error, warn func(error)) error {
	for path, p := range r.cursor(run).unread(inOrder(withoutCopiedFiles(run.Files))) {
		if err := r.readFile(path, p, visit, warn); err != nil {
			return err
		}
	}
	return nil
}

func (r *Reader) readFile(path string, p *place, visit func(tfevents.Event) error, warn func(error)) error {
	f, err := os.Open(path)
	if err != nil {
		warn(err)
		return nil
	}
	defer f.Close()
	offset := p.offset
	events := tfevents.NewReader(readFunc(func(buffer []byte) (int, error) {
		n, err := f.ReadAt(buffer, offset)
		offset += int64(n)
		r.advance(n)
		return n, err
	}))
	events.ReuseScalars = true
	e, err := events.Next()
	for ; err == nil; e, err = events.Next() {
		if err := visit(e); err != nil {
			return err
		}
	}
	if record, ok := errors.AsType[*tfevents.RecordError](err); ok {
		record.Offset += p.offset
		offset = record.Offset
	}
	p.moveTo(f, offset)
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF):
		warn(fmt.Errorf("%s ends inside a record, as a file may while it is written (%w)", path, err))
	case errors.Is(err, io.EOF):
		p.isOver = p.hasSuccessor && offset > 0
	default:
		warn(fmt.Errorf("%s is damaged, and only what comes before was read (%w)", path, err))
	}
	return nil
}

func (r *Reader) advance(bytes int) {
	if r.progress == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.done += int64(bytes)
	r.progress(min(r.done, r.total), r.total)
}

type readFunc func([]byte) (int, error)

func (f readFunc) Read(p []byte) (int, error) { return f(p) }
