package recording

import (
	"errors"
	"fmt"
	"io"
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
func (l Logdirs) Read() ([]*analysis.Run, error) { return l.Follow().read(true) }

// Follow returns a Follower that has read nothing yet.
func (l Logdirs) Follow() *Follower { return &Follower{logdirs: l, runs: map[string]*followed{}} }

// A Follower reads logdirs again and again, while their recordings go on.
type Follower struct {
	logdirs Logdirs
	reader  *logdir.Reader
	runs    map[string]*followed // by name
}

type followed struct {
	*analysis.Run
	decoder  *format.Decoder
	warnings []error
}

// Read reads what is new, on all cores, and returns every run that has a sample.
func (f *Follower) Read() ([]*analysis.Run, error) { return f.read(false) }

func (f *Follower) read(isLast bool) ([]*analysis.Run, error) {
	found, err := f.logdirs.find()
	if err != nil {
		return nil, err
	}
	found, copies := logdir.WithoutCopies(found)
	if f.reader == nil {
		f.reader = logdir.NewReader(found, f.logdirs.Progress)
	}
	var readers errgroup.Group
	readers.SetLimit(runtime.GOMAXPROCS(0))
	for _, dir := range found {
		run := f.runs[dir.Name]
		if run == nil || f.reader.IsNew(dir) {
			run = &followed{Run: analysis.NewRun(dir.Name, len(found))}
			run.Dir, run.decoder, f.runs[dir.Name] = filepath.Dir(dir.Files[0]), format.NewDecoder(run.Add), run
		}
		readers.Go(func() error { return run.catchUp(f.reader, dir, isLast) })
	}
	if err := readers.Wait(); err != nil {
		return nil, err
	}
	var runs []*analysis.Run
	for _, dir := range found {
		run := f.runs[dir.Name]
		for _, warning := range run.warnings {
			f.logdirs.Warn(warning)
		}
		if !run.HasData() {
			continue
		}
		for _, name := range copies[dir.Name] {
			f.logdirs.Warn(fmt.Errorf("%s is a copy of %s, so it is left out", name, dir.Name))
		}
		runs = append(runs, run.Run)
	}
	if len(runs) == 0 {
		return nil, fmt.Errorf("the event files under %s hold no GPU recording; make one with \"gpuboard run\" or \"gpuboard import\"", strings.Join(f.logdirs.Roots, ", "))
	}
	return runs, nil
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
