package logdir

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/gpuboard/gpuboard/internal/testutil/logtest"
)

func TestFind(t *testing.T) {
	root, outside := t.TempDir(), t.TempDir()
	for _, name := range []string{
		"x.tfevents.1", "b/x.tfevents.2", "b/x.tfevents.1", "b/notes.txt", "c/x.tfevents.1.profile-empty", "d.tfevents/e/x.tfevents.1",
	} {
		logtest.Must(t, os.MkdirAll(filepath.Dir(filepath.Join(root, name)), 0o777))
		logtest.Must(t, os.WriteFile(filepath.Join(root, name), nil, 0o666))
	}
	logtest.Must(t, os.WriteFile(filepath.Join(outside, "x.tfevents.1"), nil, 0o666))
	for name, target := range map[string]string{"a-latest": "b", "b/loop": "..", "linked": outside, "broken.tfevents": "missing"} {
		logtest.Must(t, os.Symlink(target, filepath.Join(root, name)))
	}
	warn := func(err error) { t.Error(err) }
	dirs, err := Find(root, warn)
	logtest.Must(t, err)
	logtest.Equal(t, "runs", dirs, []Dir{
		{".", []string{root + "/x.tfevents.1"}},
		{"b", []string{root + "/b/x.tfevents.1", root + "/b/x.tfevents.2"}},
		{"d.tfevents/e", []string{root + "/d.tfevents/e/x.tfevents.1"}},
		{"linked", []string{root + "/linked/x.tfevents.1"}},
	})

	dirs, _ = Find(root+"/b/x.tfevents.2", warn)
	logtest.Equal(t, "one file", dirs, []Dir{{".", []string{root + "/b/x.tfevents.2"}}})
	_, err = Find(root+"/c", warn)
	logtest.Fails(t, err, "no event files")
}

func TestRunsSinceGoesByEventFilesAlone(t *testing.T) {
	root, since := t.TempDir(), time.Unix(1.7e9, 0)
	for run, files := range map[string][]string{
		"node":   {FileName(since.Add(-time.Second), 0)},
		"node.2": {FileName(since, 0), ".nfs0001", "copy"},
		"node.3": {"notes.txt"},
		"other":  {FileName(since, 0)},
	} {
		logtest.Must(t, os.MkdirAll(filepath.Join(root, Parent, run), 0o777))
		for _, name := range files {
			logtest.Must(t, os.WriteFile(filepath.Join(root, Parent, run, name), nil, 0o666))
		}
	}
	logtest.Equal(t, "the runs", RunsSince(root, "node", since), []string{filepath.Join(root, Parent, "node.2")})
}
