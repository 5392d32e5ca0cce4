package logdir

import (
	"cmp"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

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
