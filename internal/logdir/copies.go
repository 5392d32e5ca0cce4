package logdir

import (
	"bytes"
	"cmp"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// markSize is how many bytes tell one place in an event file from any other. They hold
// a record's checksum, which covers its time.
const markSize = 64

// markBefore returns the bytes before an offset, as far as the file has them.
func markBefore(f io.ReaderAt, offset int64) []byte {
	mark := make([]byte, min(offset, markSize))
	n, _ := f.ReadAt(mark, offset-int64(len(mark))) // a short one matches no other
	return mark[:n]
}

func markOf(path string, offset int64) []byte {
	f, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer f.Close()
	return markBefore(f, offset)
}

func fileSize(path string) int64 {
	info, err := os.Stat(path)
	if err != nil {
		return 0
	}
	return info.Size()
}

var ourName = regexp.MustCompile(`^events\.out\.tfevents\.gpuboard\.\d+\.\d+$`)

// isOurName reports whether a file is named as by [FileName].
func isOurName(path string) bool { return ourName.MatchString(filepath.Base(path)) }

// inOrder puts our files that logrotate has renamed where they belong: name.2, name.1, name.
func inOrder(files []string) []string {
	split := func(path string) (name string, age int) {
		suffix := filepath.Ext(path)
		age, err := strconv.Atoi(strings.TrimPrefix(suffix, "."))
		if name = strings.TrimSuffix(path, suffix); err != nil || !isOurName(name) {
			return filepath.Base(path), 0
		}
		return filepath.Base(name), age
	}
	if !slices.ContainsFunc(files, func(path string) bool { _, age := split(path); return age > 0 }) {
		return files
	}
	return slices.SortedStableFunc(slices.Values(files), func(a, b string) int {
		nameA, ageA := split(a)
		nameB, ageB := split(b)
		return cmp.Or(strings.Compare(nameA, nameB), ageB-ageA)
	})
}

// withoutCopies keeps the longest of the files that are copies of each other, whenever
// each was made. It takes the place of the original, which has the shortest name.
func withoutCopies(files []string) []string {
	if len(files) < 2 || !slices.ContainsFunc(files, func(path string) bool { return !isOurName(path) }) {
		return files
	}
	order := make([]int, len(files))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return len(filepath.Base(files[a])) - len(filepath.Base(files[b])) })

	kept, originals := make([]string, len(files)), map[string][]int{} // by how they begin
	for _, i := range order {
		head := string(markOf(files[i], markSize))
		alike := originals[head]
		if j := slices.IndexFunc(alike, func(j int) bool { return areCopies(kept[j], files[i]) }); j < 0 {
			kept[i], originals[head] = files[i], append(alike, i)
		} else if fileSize(files[i]) > fileSize(kept[alike[j]]) {
			kept[alike[j]] = files[i]
		}
	}
	return slices.DeleteFunc(kept, func(path string) bool { return path == "" })
}

// areCopies reports whether the shorter of two files ends with what the other has there.
func areCopies(a, b string) bool {
	end := min(fileSize(a), fileSize(b))
	mark := markOf(a, end)
	return len(mark) > 0 && bytes.Equal(mark, markOf(b, end))
}
