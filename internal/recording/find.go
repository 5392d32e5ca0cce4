package recording

import (
	"bytes"
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/gpuboard/gpuboard/internal/logdir"
	"github.com/gpuboard/gpuboard/internal/plain"
)

// find returns each run once, however many of the logdirs lead to it.
func (l Logdirs) find() (found []logdir.Dir, err error) {
	if len(l.Roots) == 1 {
		return logdir.Find(l.Roots[0], l.Warn)
	}
	seen := map[string]bool{}
	for i, name := range plain.Paths(l.Roots...) {
		dirs, err := logdir.Find(l.Roots[i], l.Warn)
		if errors.Is(err, fs.ErrNotExist) {
			return nil, err
		} else if err != nil { // a shell's * matches other things too
			l.Warn(err)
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

// A file opens with the time at which it was made, within headSize bytes. Records have
// checksums, so two files that also agree in tailSize bytes are the same up to there.
const headSize, tailSize = 64, 64 << 10

// withoutCopies keeps one of the runs that are copies of each other, whenever each was made:
// the largest, and of equal ones that with the shortest name. It returns the names of the
// others, by the name of the one that it kept.
func withoutCopies(dirs []logdir.Dir) (kept []logdir.Dir, copies map[string][]string) {
	byHead := map[string][]logdir.Dir{}
	for _, dir := range dirs {
		if head := readAt(dir.Files[0], 0, headSize); len(head) == headSize {
			byHead[string(head)] = append(byHead[string(head)], dir)
		}
	}
	copies, isCopy := map[string][]string{}, map[string]bool{}
	for _, alike := range byHead {
		if len(alike) == 1 {
			continue
		}
		sizes := map[string]int64{}
		for _, dir := range alike {
			sizes[dir.Name] = sizeOf(dir.Files...)
		}
		slices.SortStableFunc(alike, func(a, b logdir.Dir) int {
			return cmp.Or(cmp.Compare(sizes[b.Name], sizes[a.Name]), len(a.Name)-len(b.Name))
		})
		var originals []logdir.Dir
		for _, dir := range alike {
			i := slices.IndexFunc(originals, func(o logdir.Dir) bool { return areCopies(o.Files[0], dir.Files[0]) })
			if i < 0 {
				originals = append(originals, dir)
				continue
			}
			copies[originals[i].Name], isCopy[dir.Name] = append(copies[originals[i].Name], dir.Name), true
		}
	}
	return slices.DeleteFunc(dirs, func(dir logdir.Dir) bool { return isCopy[dir.Name] }), copies
}

// areCopies reports whether the longer of two files with one head goes on from the shorter.
func areCopies(a, b string) bool {
	end := min(sizeOf(a), sizeOf(b))
	from := max(end-tailSize, 0)
	tail := readAt(a, from, end-from)
	return len(tail) > 0 && bytes.Equal(tail, readAt(b, from, end-from))
}

// sizeOf passes over a file that cannot be read, as readAt does. Reading the run will tell of it.
func sizeOf(files ...string) (size int64) {
	for _, file := range files {
		if info, err := os.Stat(file); err == nil {
			size += info.Size()
		}
	}
	return size
}

func readAt(file string, offset, size int64) []byte {
	f, err := os.Open(file)
	if err != nil {
		return nil
	}
	defer f.Close()
	data := make([]byte, size)
	n, _ := f.ReadAt(data, offset)
	return data[:n]
}
