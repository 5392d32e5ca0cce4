package logdir

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// IsEventFile reports whether TensorBoard reads a file of this name.
func IsEventFile(name string) bool {
	return strings.Contains(name, "tfevents") && !strings.HasSuffix(name, ".profile-empty")
}

// A Dir is a directory that holds event files, which TensorBoard calls a run.
type Dir struct {
	Name  string // its path within the logdir, with slashes; "." for the logdir itself
	Files []string
}

// Find returns the runs under logdir, which may also be one event file. It
// follows links, and passes what it cannot list to warn. The runs include the files
// that still wait for the logdir on this host.
func Find(logdir string, warn func(error)) ([]Dir, error) {
	if err := checkLocal(logdir); err != nil {
		return nil, err
	}
	spooled := spooledUnder(logdir)
	info, err := os.Stat(logdir)
	if err != nil && spooled != nil {
		return withSpooled(nil, spooled), nil
	} else if err != nil {
		return nil, err
	}
	if !info.IsDir() {
		return []Dir{{".", []string{logdir}}}, nil
	}
	f := finder{visited: map[string]bool{}, warn: warn}
	f.walk(logdir, ".")
	if f.runs = withSpooled(f.runs, spooled); len(f.runs) == 0 {
		return nil, fmt.Errorf("there are no event files under %s", logdir)
	}
	return f.runs, nil
}

type finder struct {
	visited map[string]bool
	warn    func(error)
	runs    []Dir
}

func (f *finder) walk(dir, name string) {
	if absolute, err := filepath.Abs(dir); err == nil {
		if resolved, err := filepath.EvalSymlinks(absolute); err == nil {
			if f.visited[resolved] {
				return
			}
			f.visited[resolved] = true
		}
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		f.warn(err)
	}
	run := Dir{Name: filepath.ToSlash(name)}
	var dirs, linkedDirs []string
	for _, e := range entries {
		path, kind := filepath.Join(dir, e.Name()), e.Type()
		if kind&fs.ModeSymlink != 0 {
			if info, err := os.Stat(path); err == nil {
				kind = info.Mode()
			}
		}
		switch {
		case e.IsDir():
			dirs = append(dirs, e.Name())
		case kind.IsDir():
			linkedDirs = append(linkedDirs, e.Name()) // later, so that "latest" does not rename a run
		case kind.IsRegular() && IsEventFile(e.Name()):
			run.Files = append(run.Files, path)
		}
	}
	if run.Files != nil {
		f.runs = append(f.runs, run)
	}
	for _, sub := range append(dirs, linkedDirs...) {
		f.walk(filepath.Join(dir, sub), filepath.Join(name, sub))
	}
}
