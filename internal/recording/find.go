package recording

import (
	"errors"
	"io/fs"
	"path"
	"path/filepath"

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
