package logdir

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"syscall"
)

// All in this file uses the logdir, and so runs in a call of an outlet.

// A destination is a logdir, and what a Writer has learnt of it.
type destination struct {
	logDir, name string
	leftAlone    string // see [Options.LeaveAlone]
	isFresh      bool   // logDir is yet to be made, under a name that is free
	movedTo      string // where logDir has gone, with the recording in it
	recovers     bool   // the spools of dead recorders, once the logdir can be used

	isSegmented bool
	isInspected bool
	mount       string // the type of the mount, if it may be a bucket
}

// inspect finds out what kind of file system the logdir is on.
func (d *destination) inspect() error {
	if err := checkLocal(d.logDir); err != nil || d.isInspected {
		return err
	}
	if !d.isSegmented {
		d.mount = Bucket(d.logDir)
	}
	d.isInspected, d.isSegmented = true, d.isSegmented || d.mount != ""
	return nil
}

// isUntouched reports whether a directory is absent or empty.
func isUntouched(path string) bool {
	dir, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0) // it might be a named pipe
	if err != nil {
		return errors.Is(err, fs.ErrNotExist)
	}
	defer dir.Close()
	_, err = dir.Readdirnames(1)
	return errors.Is(err, io.EOF)
}

// claim makes a directory for a run. Those of dead recorders come first, so that the
// numbers of the runs are in the order of their times.
func (d *destination) claim(name string) (string, error) {
	given := d.logDir
	if d.isFresh {
		root, err := Fresh(d.logDir)
		if err != nil {
			return "", err
		}
		d.logDir, d.isFresh = root, false
		if d.recovers {
			recoverSiblings(given)
		}
	}
	if d.recovers {
		d.recovers = false
		d.recovers = !recoverSpools(given, d.claim)
	}
	if d.isSegmented {
		name = Unique(name)
	}
	return Claim(cmp.Or(d.movedTo, d.logDir), name)
}

func (r *run) claim() error {
	if r.dir() != "" {
		return nil
	}
	dir, err := r.outlet.to.claim(r.outlet.to.name)
	if err == nil {
		r.setDir(dir)
	}
	return err
}

func (r *run) setDir(dir string) {
	r.claimed.Store(&dir)
	if r.spool != nil {
		r.spool.setDir(dir)
	}
}

func (r *run) create(name string) (*os.File, error) {
	if err := r.claim(); err != nil {
		return nil, err
	}
	// With O_APPEND, a file that someone cuts short gets no hole.
	return os.OpenFile(filepath.Join(r.dir(), name), os.O_RDWR|os.O_APPEND|os.O_CREATE|os.O_EXCL, 0o666)
}

// deliver claims the run's directory, and moves the sealed pending file there.
func (r *run) deliver() error {
	if err := r.claim(); err != nil || r.sealed == nil {
		return err
	}
	err := r.sealed.deliver(r.dir())
	if err == nil {
		r.sealed = nil
	}
	return err
}

var (
	errDeleted  = errors.New("was deleted, or is out of reach; recording goes on in a new file")
	errReplaced = errors.New("was replaced by another program; recording goes on in a new file beside it")
	errRenamed  = errors.New("was renamed by another program; recording goes on in a new file beside it")
)

func (r *run) locate(file *os.File) error {
	name := filepath.Base(file.Name())
	path := filepath.Join(r.dir(), name)
	if isAt(file, path) {
		return nil
	}
	if exists(path) {
		completeCopy(path, file)
		return fmt.Errorf("%s %w", path, errReplaced)
	}
	moved, _ := os.Readlink(fmt.Sprintf("/proc/self/fd/%d", file.Fd())) // only Linux tells
	if filepath.Base(moved) != name && isAt(file, filepath.Join(r.dir(), filepath.Base(moved))) {
		return fmt.Errorf("%s %w", path, errRenamed)
	}
	if filepath.Base(moved) != name || !isAt(file, moved) {
		r.outlet.to.movedTo = ""
		return fmt.Errorf("%s %w", path, errDeleted)
	}
	r.setDir(filepath.Dir(moved))
	if parent := filepath.Dir(r.dir()); filepath.Base(parent) == Parent {
		r.outlet.to.movedTo = filepath.Dir(parent)
	}
	return nil
}

func isAt(file *os.File, path string) bool {
	there, err := os.Stat(path)
	open, openErr := file.Stat()
	return err == nil && openErr == nil && os.SameFile(there, open)
}

// completeCopy adds to a copy of the open file what was written after the copy
// was made. It leaves a file alone whose end is not found at that place in ours.
func completeCopy(path string, file *os.File) {
	const compared = 4096
	copied, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return
	}
	defer copied.Close()
	size, _ := copied.Seek(0, io.SeekEnd)
	end := func(f *os.File) []byte {
		data, _ := io.ReadAll(io.NewSectionReader(f, max(size-compared, 0), min(size, compared)))
		return data
	}
	if bytes.Equal(end(copied), end(file)) {
		_, _ = io.Copy(copied, io.NewSectionReader(file, size, math.MaxInt64-size)) // at worst the copy stays short
	}
}
