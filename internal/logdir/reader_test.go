package logdir

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/gpuboard/gpuboard/internal/testutil/logtest"
	"github.com/gpuboard/gpuboard/tfevents"
)

// A growingFile has the bytes of an event file as it was after each of its steps.
type growingFile map[int64][]byte

func grow(t *testing.T, steps ...int64) growingFile {
	var b bytes.Buffer
	w, file := tfevents.NewWriter(&b), growingFile{}
	for _, step := range steps {
		logtest.Must(t, w.AddScalar("loss", 1, step))
		file[step] = bytes.Clone(b.Bytes())
	}
	return file
}

// show makes a directory hold just these files, and returns the run.
func show(t *testing.T, dir string, files map[string][]byte) Dir {
	logtest.Must(t, os.RemoveAll(dir))
	logtest.Must(t, os.MkdirAll(dir, 0o777))
	for name, data := range files {
		logtest.Must(t, os.WriteFile(filepath.Join(dir, name), data, 0o666))
	}
	runs, err := Find(dir, nil)
	logtest.Must(t, err)
	return runs[0]
}

func readSteps(r *Reader, run Dir) (steps []int64) {
	_ = r.Read(run, func(e tfevents.Event) error {
		if len(e.Scalars) > 0 {
			steps = append(steps, e.Step)
		}
		return nil
	}, func(error) {})
	return steps
}

var name0, name1 = FileName(time.Unix(1.7e9, 0), 0), FileName(time.Unix(1.7e9, 0), 1)

func TestACopyOfAFileChangesNothing(t *testing.T) {
	a, b := grow(t, 1, 2), grow(t, 3, 4)
	const stem = "events.out.tfevents.gpuboard.1700000000"
	for name, files := range map[string]map[string][]byte{
		"a whole copy":             {name0: a[2], name0 + " (1)": a[2], name1: b[4]},
		"an older copy":            {name0: a[2], name1: b[4], name1 + ".bak": b[3]},
		"a newer copy":             {name0: a[1], name0 + " (1)": a[2], name1: b[4]},
		"a copy that was cut":      {name0: a[2], name0 + " (1)": a[2][:len(a[2])-5], name1: b[4]},
		"a copy that sorts first":  {name0: a[2], name1: b[4], stem + " (1).0000001": b[4], "Copy of " + name1: b[3]},
		"rotated, and no copy":     {name0 + ".2": a[2], name0 + ".1": b[3], name0: b[4][len(b[3]):]},
		"rotated, and a copy":      {name0 + ".1": a[2], name0: b[4], "Copy of " + name0: b[4]},
		"a trainer's, and no copy": {"x.tfevents.1": a[2], "x.tfevents.1 (1)": b[4]},
	} {
		logtest.Equal(t, name, readSteps(NewReader(nil, nil), show(t, t.TempDir(), files)), []int64{1, 2, 3, 4})
	}
}

func TestReadingGoesOnWhateverHappensToTheFiles(t *testing.T) {
	a, b := grow(t, 1, 2, 3), grow(t, 4, 5)
	damaged := slices.Concat(a[2], bytes.Repeat([]byte{1}, 20))
	for name, looks := range map[string][]map[string][]byte{
		"replaced by a longer copy": {{name0: a[1]}, {name0: a[3], name1: b[5]}},
		"replaced by an older copy": {{name0: a[2]}, {name0: a[1]}, {name0: a[3], name1: b[5]}},
		"rotated":                   {{name0: a[2]}, {name0 + ".1": a[3], name0: b[4]}, {name0 + ".1": a[3], name0: b[5]}},
		"rotated twice":             {{name0: a[3]}, {name0 + ".1": a[3], name0: b[4]}, {name0 + ".2": a[3], name0 + ".1": b[5], name0: nil}},
		"copied while it grows":     {{name0: a[1], name0 + " (1)": a[1]}, {name0: a[1], name0 + " (1)": a[2]}, {name0: a[3], name0 + " (1)": a[2], name1: b[5]}},
		"the first is deleted":      {{name0: a[3], name1: b[4]}, {name1: b[5]}},
		"damaged, and then mended":  {{name0: damaged}, {name0: a[3], name1: b[5]}},
		"synced under another name": {{"." + name0 + ".Xa3": a[2]}, {name0: a[3], name1: b[5]}},
	} {
		r, dir := NewReader(nil, nil), t.TempDir()
		var steps []int64
		for i, files := range looks {
			run := show(t, dir, files)
			logtest.Equal(t, fmt.Sprintf("%s: new at look %d", name, i), r.IsNew(run), i == 0)
			steps = append(steps, readSteps(r, run)...)
		}
		logtest.Equal(t, name, steps, []int64{1, 2, 3, 4, 5})
	}
}

func TestARunThatIsMadeAnewIsReadFromItsStart(t *testing.T) {
	r, dir := NewReader(nil, nil), t.TempDir()
	readSteps(r, show(t, dir, map[string][]byte{name0: grow(t, 1, 2)[2]}))
	run := show(t, dir, map[string][]byte{name0: grow(t, 7, 8, 9)[9]})
	logtest.Equal(t, "new", r.IsNew(run), true)
	logtest.Equal(t, "steps", readSteps(r, run), []int64{7, 8, 9})
}

func TestRunsCanBeReadConcurrently(t *testing.T) {
	data, runs := grow(t, 1, 2, 3)[3], make([]Dir, 8)
	for i := range runs {
		runs[i] = show(t, t.TempDir(), map[string][]byte{name0: data})
		runs[i].Name = fmt.Sprint(i)
	}
	var done int64
	r := NewReader(runs, func(bytes, _ int64) { done = bytes })
	var readers sync.WaitGroup
	for _, run := range runs {
		readers.Go(func() { logtest.Equal(t, run.Name, readSteps(r, run), []int64{1, 2, 3}) })
	}
	readers.Wait()
	logtest.Equal(t, "progress", done, int64(len(runs)*len(data)))
}
