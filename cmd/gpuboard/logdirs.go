package main

import (
	"os"
	"path"
	"path/filepath"

	"github.com/gpuboard/gpuboard/internal/analysis"
	"github.com/gpuboard/gpuboard/internal/plain"
	"github.com/gpuboard/gpuboard/internal/recording"
)

// A logDirs reads the recordings under one directory or more, as often as it is asked to.
type logDirs struct {
	followers []*recording.Follower
	labels    []string                 // with which the names of each directory's runs begin
	names     map[*analysis.Run]string // as the followers gave them
}

// newLogDirs takes what a [recording.Follower] does.
func newLogDirs(roots []string, warn func(error), progress func(done, total int64)) *logDirs {
	d := &logDirs{labels: labelsOf(roots), names: map[*analysis.Run]string{}}
	for _, root := range roots {
		d.followers = append(d.followers, &recording.Follower{Root: root, Warn: warn, Progress: progress})
	}
	return d
}

func labelsOf(roots []string) []string {
	if len(roots) == 1 {
		return []string{""}
	}
	return plain.Paths(roots...)
}

// read returns each run once, also where directories repeat or hold each other. One
// without a recording is a warning, unless all are so: a shell's * matches other things too.
func (d *logDirs) read() (all []*analysis.Run, err error) {
	seen := map[string]bool{}
	failures := make([]error, len(d.followers))
	for i, f := range d.followers {
		var runs []*analysis.Run
		runs, failures[i] = f.Read()
		for _, run := range runs {
			if _, ok := d.names[run]; !ok {
				d.names[run], run.Name = run.Name, path.Join(d.labels[i], run.Name)
			}
			if dir := realPath(filepath.Join(f.Root, d.names[run])); !seen[dir] {
				seen[dir], all = true, append(all, run)
			}
		}
	}
	for i, failure := range failures {
		if failure == nil {
			continue
		}
		if _, err := os.Stat(d.followers[i].Root); err != nil || all == nil {
			return nil, failure
		}
		d.followers[i].Warn(failure)
	}
	return all, nil
}

// realPath returns a path without links, as far as that can be found.
func realPath(name string) string {
	if absolute, err := filepath.Abs(name); err == nil {
		name = absolute
	}
	if resolved, err := filepath.EvalSymlinks(name); err == nil {
		return resolved
	}
	return name
}
