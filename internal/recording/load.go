package recording

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/gpuboard/gpuboard/internal/analysis"
	"github.com/gpuboard/gpuboard/internal/format"
	"github.com/gpuboard/gpuboard/internal/logdir"
	"github.com/gpuboard/gpuboard/internal/plain"
	"github.com/gpuboard/gpuboard/tfevents"
)

// Load reports on the recordings under a logdir. Damaged files go to warn.
// Progress, in bytes, may be nil.
func Load(root string, warn func(error), progress func(done, total int64)) (analysis.Report, error) {
	l := Logdirs{Roots: []string{root}, Warn: warn, Progress: progress}
	runs, err := l.Read()
	return analysis.Options{Now: time.Now(), Name: l.Name()}.Report(runs...), err
}

// Logdirs say where recordings lie. With several, the name of a run begins with that of its logdir.
type Logdirs struct {
	Roots    []string
	Warn     func(error)             // is told of damaged files
	Progress func(done, total int64) // of the first reading, in bytes; may be nil
}

// Name returns that of a job which lies right in the logdir.
func (l Logdirs) Name() string { return plain.Paths(l.Roots...)[0] }

// Read returns every run that has a sample. It takes far less memory than a [Follower].
func (l Logdirs) Read() ([]*analysis.Run, error) {
	return (&Follower{Roots: l.Roots, Warn: l.Warn, Progress: l.Progress, Once: true}).Read()
}

// Follow returns a Follower that has read nothing yet.
func (l Logdirs) Follow() *Follower {
	return &Follower{Roots: l.Roots, Warn: l.Warn, Progress: l.Progress}
}

// A Follower reads the recordings under some logdirs, as often as it is asked to.
// With several logdirs, the name of a run begins with that of its own.
type Follower struct {
	Roots    []string
	Warn     func(error)             // is told of damaged files
	Progress func(done, total int64) // of the first reading, in bytes; may be nil
	// Once says that Read is called only once, so that it need not keep what going on takes.
	Once bool

	reader *logdir.Reader
	runs   map[string]*followed // by name
}

type followed struct {
	*analysis.Run
	decoder  *format.Decoder
	warnings []error
}

// Name returns that of a job which lies right in the logdir.
func (f *Follower) Name() string { return plain.Paths(f.Roots...)[0] }

// Read reads what is new, on all cores, and returns every run that has a sample.
func (f *Follower) Read() ([]*analysis.Run, error) {
	found, err := f.find()
	if err != nil {
		return nil, err
	}
	if f.reader == nil {
		f.reader, f.runs = logdir.NewReader(found, f.Progress), map[string]*followed{}
	}
	var readers errgroup.Group
	readers.SetLimit(runtime.GOMAXPROCS(0))
	for _, dir := range found {
		run := f.runs[dir.Name]
		if run == nil || f.reader.IsNew(dir) {
			run = &followed{Run: analysis.NewRun(dir.Name, len(found))}
			run.Dir, run.decoder, f.runs[dir.Name] = filepath.Dir(dir.Files[0]), format.NewDecoder(run.Add), run
		}
		readers.Go(func() error { return run.catchUp(f.reader, dir, f.Once) })
	}
	if err := readers.Wait(); err != nil {
		return nil, err
	}
	var runs []*analysis.Run
	for _, dir := range found {
		run := f.runs[dir.Name]
		for _, warning := range run.warnings {
			f.Warn(warning)
		}
		if run.HasData() {
			runs = append(runs, run.Run)
		}
	}
	if len(runs) == 0 {
		return nil, fmt.Errorf("the event files under %s hold no GPU recording; make one with \"gpuboard run\" or \"gpuboard import\"", strings.Join(f.Roots, ", "))
	}
	return runs, nil
}

// find returns each run once, however many of the logdirs lead to it.
func (f *Follower) find() (found []logdir.Dir, err error) {
	if len(f.Roots) == 1 {
		return logdir.Find(f.Roots[0], f.Warn)
	}
	seen := map[string]bool{}
	for i, name := range plain.Paths(f.Roots...) {
		dirs, err := logdir.Find(f.Roots[i], f.Warn)
		if errors.Is(err, fs.ErrNotExist) {
			return nil, err
		} else if err != nil { // a shell's * matches other things too
			f.Warn(err)
		}
		for _, dir := range dirs {
			file, _ := filepath.Abs(dir.Files[0]) // it has just been listed
			if resolved, err := filepath.EvalSymlinks(file); err == nil && !seen[resolved] {
				dir.Name, seen[resolved] = path.Join(name, dir.Name), true
				found = append(found, dir)
			}
		}
	}
	return found, nil
}

// catchUp makes an error of a panic, which no caller could recover from on this goroutine.
func (run *followed) catchUp(reader *logdir.Reader, dir logdir.Dir, isLast bool) (err error) {
	defer func() {
		if bug := recover(); bug != nil {
			err = fmt.Errorf("a bug in gpuboard stopped the analysis of %s: %v", run.Name, bug)
		}
	}()
	run.warnings = nil
	err = reader.Read(dir, func(e tfevents.Event) error { run.decoder.Add(e); return nil }, func(err error) {
		if run.HasData() || !errors.Is(err, io.ErrUnexpectedEOF) { // a live trainer's file often ends so
			run.warnings = append(run.warnings, err)
		}
	})
	run.decoder.Close()
	if version := run.decoder.Version; version > format.Version {
		run.warnings = append(run.warnings, fmt.Errorf("%s has format %d, from a newer gpuboard; this one reads what it knows of it", run.Name, version))
	}
	if isLast {
		run.Settle()
		run.decoder = nil
	}
	return err
}
