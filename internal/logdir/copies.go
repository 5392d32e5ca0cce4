package logdir

import (
	"bytes"
	"cmp"
	"os"
	"path/filepath"
	"slices"
)

// withoutCopiedFiles keeps one of the files that are copies of each other: the original,
// which has the shortest name, or in its place a copy that is longer.
func withoutCopiedFiles(files []string) []string {
	if len(files) < 2 || !slices.ContainsFunc(files, func(path string) bool { return !isOurName(path) }) {
		return files
	}
	files = slices.Clone(files)
	for _, group := range groupCopies(files, func(path string) []string { return []string{path} }) {
		original := slices.MinFunc(group, func(a, b int) int {
			return cmp.Or(len(filepath.Base(files[a]))-len(filepath.Base(files[b])), a-b)
		})
		kept := files[original]
		if longest := files[group[0]]; fileSize(longest) > fileSize(kept) {
			kept = longest
		}
		for _, i := range group {
			files[i] = ""
		}
		files[original] = kept
	}
	return slices.DeleteFunc(files, func(path string) bool { return path == "" })
}

// WithoutCopies keeps one of the runs that are copies of each other: the largest, and of
// equal ones that with the shortest name. It returns the names of the others, by the name
// of the one that it kept.
func WithoutCopies(dirs []Dir) (kept []Dir, copies map[string][]string) {
	byName := slices.SortedStableFunc(slices.Values(dirs), func(a, b Dir) int { return len(a.Name) - len(b.Name) })
	copies, isCopy := map[string][]string{}, map[string]bool{}
	for _, group := range groupCopies(byName, func(dir Dir) []string { return dir.Files }) {
		original := byName[group[0]].Name
		for _, i := range group[1:] {
			copies[original], isCopy[byName[i].Name] = append(copies[original], byName[i].Name), true
		}
	}
	return slices.DeleteFunc(dirs, func(dir Dir) bool { return isCopy[dir.Name] }), copies
}

// groupCopies groups the indexes of the items whose first files are copies of each other,
// whenever each was made. A group has the largest first, and equal ones in the given order.
func groupCopies[T any](items []T, filesOf func(T) []string) (groups [][]int) {
	firstFile := func(i int) string { return filesOf(items[i])[0] }
	byHead := map[string][]int{} // a file opens with the time at which it was made
	for i := range items {
		if head := readAt(firstFile(i), 0, markSize); len(head) == markSize {
			byHead[string(head)] = append(byHead[string(head)], i)
		}
	}
	for _, alike := range byHead {
		if len(alike) == 1 {
			continue
		}
		sizes := map[int]int64{}
		for _, i := range alike {
			sizes[i] = fileSize(filesOf(items[i])...)
		}
		slices.SortStableFunc(alike, func(a, b int) int { return cmp.Compare(sizes[b], sizes[a]) })
		var found [][]int
		for _, i := range alike {
			if g := slices.IndexFunc(found, func(group []int) bool { return areCopies(firstFile(group[0]), firstFile(i)) }); g >= 0 {
				found[g] = append(found[g], i)
			} else {
				found = append(found, []int{i})
			}
		}
		groups = append(groups, found...)
	}
	return groups
}

// areCopies reports whether the longer of two files with one head goes on from the shorter.
// Records have checksums, so two that also agree in a tail are the same up to there.
func areCopies(a, b string) bool {
	const tailSize = 64 << 10
	end := min(fileSize(a), fileSize(b))
	from := max(end-tailSize, 0)
	tail := readAt(a, from, end-from)
	return len(tail) > 0 && bytes.Equal(tail, readAt(b, from, end-from))
}

// fileSize passes over a file that cannot be read, as readAt does. Reading the run will tell of it.
func fileSize(files ...string) (size int64) {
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
