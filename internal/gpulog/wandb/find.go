package wandb

import (
	"cmp"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

const extension = ".wandb"

// Accepts reports whether [Import] is for this path: a directory, or a file that is
// W&B's by its name or by its first bytes.
func Accepts(path string) bool {
	info, err := os.Stat(path)
	switch {
	case err != nil || !info.IsDir() && !info.Mode().IsRegular():
		return false
	case info.IsDir() || filepath.Ext(path) == extension:
		return true
	}
	f, err := os.Open(path)
	if err != nil {
		return false
	}
	defer f.Close()
	head, _ := io.ReadAll(io.LimitReader(f, int64(len(magic)))) // the other importer reports a failure
	return string(head) == magic
}

// A file is a run file of which only the start has been read.
type file struct {
	path string
	size int64
	identity
}

// key is the same for every copy of the file.
func (f *file) key() string { return fmt.Sprintf("%s@%d", safeName(f.id), f.start.UnixMicro()) }

func (f *file) identify() error {
	in, err := os.Open(f.path)
	if err != nil {
		return err
	}
	defer in.Close()
	f.identity, err = readIdentity(in)
	f.id = cmp.Or(f.id, strings.TrimPrefix(strings.TrimSuffix(filepath.Base(f.path), extension), "run-"))
	return err
}

// HasRuns reports whether a path is a directory with a run file under it.
func HasRuns(dir string) bool {
	files, _ := find([]string{dir}, func(error) {}) // what cannot be read has none
	return len(files) > 0 && files[0].path != dir
}

// find lists the files among the paths, and the run files under the directories.
func find(paths []string, warn func(error)) ([]file, error) {
	f := finder{visited: map[string]bool{}, warn: warn}
	for _, path := range paths {
		info, err := os.Stat(path)
		if err != nil {
			return nil, err
		}
		f.visit(path, resolve(path), info)
	}
	return f.files, nil
}

// A finder lists run files. It follows links, and visits each file and directory once.
type finder struct {
	visited map[string]bool // by the path without links
	files   []file
	warn    func(error)
}

// visit takes a path, and where it leads.
func (f *finder) visit(path, resolved string, info fs.FileInfo) {
	if f.visited[resolved] {
		return
	}
	f.visited[resolved] = true
	if !info.IsDir() {
		f.files = append(f.files, file{path: path, size: info.Size()})
		return
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		f.warn(err)
	}
	var links []string // come last, so that a file is not named by its way through latest-run
	for _, e := range entries {
		switch entry := filepath.Join(path, e.Name()); {
		case e.Type()&fs.ModeSymlink != 0:
			links = append(links, entry)
		case e.IsDir() || e.Type().IsRegular() && filepath.Ext(entry) == extension:
			if info, err := e.Info(); err == nil { // it may be gone by now
				f.visit(entry, filepath.Join(resolved, e.Name()), info)
			}
		}
	}
	for _, link := range links {
		info, err := os.Stat(link) // W&B leaves links to what is long deleted
		if err == nil && (info.IsDir() || info.Mode().IsRegular() && filepath.Ext(link) == extension) {
			f.visit(link, resolve(link), info)
		}
	}
}

// resolve returns a path without links, or else the path as it is.
func resolve(path string) string {
	absolute, err := filepath.Abs(path)
	if err != nil {
		return path
	}
	resolved, _ := filepath.EvalSymlinks(absolute)
	return cmp.Or(resolved, absolute)
}
