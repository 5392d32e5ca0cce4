package logdir

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"github.com/gpuboard/gpuboard/internal/statedir"
)

const (
	spoolPrefix           = "spool-"
	addressFile, lockFile = "address.json", "lock"

	// maxSpooled bounds a file in the spool, since the job needs /tmp too. It holds
	// 16 hours of 8 GPUs at the default settings.
	maxSpooled = 64 << 20
	// maxInMemory bounds what the spool could not take of a file.
	maxInMemory = 4 << 20
)

// An address says where the files of a run belong.
type address struct {
	LogDir, Dir []byte // Dir is empty until it is claimed; a path need not be the UTF-8 that JSON takes
	Name        string
	IsFresh     bool // see [Options.FreshLogDir]
}

// A spool is a private local directory, in which the event files of one run wait for
// the logdir. It is locked while its recorder lives, and any later recorder of the same
// logdir delivers one that is not. It is made on demand, and is safe for concurrent use.
type spool struct {
	mu      sync.Mutex
	address address
	dir     string
	lock    *flock.Flock
}

// create starts a file in the spool.
func (s *spool) create(name string) (*os.File, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.dir == "" || !exists(s.dir) { // someone may have cleared /tmp
		if err := s.makeDir(); err != nil {
			s.discard()
			return nil, err
		}
	}
	return os.OpenFile(filepath.Join(s.dir, name), os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
}

func (s *spool) makeDir() error {
	parent, err := statedir.Make()
	if err != nil {
		return err
	}
	if s.dir, err = os.MkdirTemp(parent, fmt.Sprintf("%s%d-", spoolPrefix, time.Now().UnixMilli())); err != nil {
		return err
	}
	if !s.tryLock() { // before it has an address, without which others pass over it
		return fmt.Errorf("cannot lock %s", s.dir)
	}
	return s.saveAddress()
}

func (s *spool) tryLock() bool {
	s.lock = flock.New(filepath.Join(s.dir, lockFile))
	isLocked, _ := s.lock.TryLock()
	return isLocked
}

func (s *spool) saveAddress() error {
	data, _ := json.Marshal(s.address) // strings and bytes cannot fail
	path := filepath.Join(s.dir, addressFile)
	if err := os.WriteFile(path+".new", data, 0o600); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

// setDir notes the directory that the run has claimed, or has been moved to.
func (s *spool) setDir(dir string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.address.Dir = []byte(dir)
	if s.dir != "" {
		_ = s.saveAddress() // after a crash, its files would then make a run of their own
	}
}

// path returns "" while there is no directory.
func (s *spool) path() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.dir
}

// close removes the spool if it holds no event file, and else leaves it to others.
func (s *spool) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.files()) == 0 {
		s.discard()
	} else {
		_ = s.lock.Close() // it ends with the process in any case
	}
}

func (s *spool) discard() {
	if s.dir == "" {
		return
	}
	_ = os.Remove(filepath.Join(s.dir, addressFile)) // first, so that nobody takes it up
	if s.lock != nil {
		_ = s.lock.Close()
	}
	_ = os.RemoveAll(s.dir) // at worst an empty directory stays
	s.dir = ""
}

// files returns the paths of the event files, in their order.
func (s *spool) files() (paths []string) {
	entries, _ := os.ReadDir(s.dir) // it may have been delivered just now
	for _, e := range entries {
		if IsEventFile(e.Name()) {
			paths = append(paths, filepath.Join(s.dir, e.Name()))
		}
	}
	return paths
}

// spools returns all of this user's on this host, the oldest first. They are not locked.
func spools() (found []*spool) {
	parent, err := statedir.Find()
	if err != nil {
		return nil
	}
	names, _ := fs.Glob(os.DirFS(parent), spoolPrefix+"*") // the pattern is good
	for _, name := range names {
		s := &spool{dir: filepath.Join(parent, name)}
		if data, err := os.ReadFile(filepath.Join(s.dir, addressFile)); err == nil && json.Unmarshal(data, &s.address) == nil {
			found = append(found, s)
		}
	}
	return found
}

// A pendingFile is an event file that is on its way to the logdir. It lies in the spool, as
// far as that could take it, and the rest in memory.
type pendingFile struct {
	name    string
	file    *os.File // may be nil
	spooled int64
	rest    bytes.Buffer
	err     error // why there is a rest
}

// Write takes one record, and never fails.
func (p *pendingFile) Write(record []byte) (int, error) {
	if p.file != nil && p.err == nil {
		if _, p.err = p.file.Write(record); p.err == nil {
			p.spooled += int64(len(record))
			return len(record), nil
		}
		_ = p.file.Truncate(p.spooled) // or a torn record would be delivered after a crash
	}
	return p.rest.Write(record)
}

func (p *pendingFile) size() int64 { return p.spooled + int64(p.rest.Len()) }

func (p *pendingFile) isFull() bool { return p.spooled >= maxSpooled || p.rest.Len() >= maxInMemory }

// deliver writes the pending file into a directory as a closed file, and takes it out of the spool.
func (p *pendingFile) deliver(dir string) error {
	_ = os.MkdirAll(dir, 0o777) // a bucket forgets a directory that holds nothing; a failure shows below
	f, err := createAnew(filepath.Join(dir, p.name), p.size())
	if f != nil {
		_, err = io.Copy(f, io.MultiReader(io.NewSectionReader(p.file, 0, p.spooled), bytes.NewReader(p.rest.Bytes())))
		if err = cmp.Or(err, f.Close()); err != nil {
			_ = os.Remove(f.Name()) // where that is allowed
		}
	}
	if err == nil && p.file != nil {
		_ = p.file.Close()
		_ = os.Remove(p.file.Name()) // if it stays, the next delivery finds it done
	}
	return err
}

// createAnew copes with what an earlier attempt has left. It returns no file if one of
// that size is there. It gets around one that a bucket forbids to delete, by a name
// that sorts right after it.
func createAnew(path string, size int64) (*os.File, error) {
	for isRemoved := false; ; {
		f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
		if !errors.Is(err, fs.ErrExist) {
			return f, err
		}
		if info, err := os.Stat(path); err == nil && info.Size() == size {
			return nil, nil
		}
		if isRemoved = !isRemoved && os.Remove(path) == nil; !isRemoved {
			path += ".1"
		}
	}
}
