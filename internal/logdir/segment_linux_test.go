package logdir

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/gpuboard/gpuboard/internal/frame"
	"github.com/gpuboard/gpuboard/internal/testutil/bucket"
	"github.com/gpuboard/gpuboard/internal/testutil/logtest"
	"github.com/gpuboard/gpuboard/metric"
)

func TestABucketGetsSegmentsByItself(t *testing.T) {
	store := t.TempDir()
	var writers []*Writer
	for range 2 { // machines of one name
		w := NewWriter(Options{LogDir: filepath.Join(bucket.Mount(t, store), "logs"), Name: "node"})
		logtest.Must(t, Probe(w.LogDir))
		logtest.Must(t, w.Open())
		writers = append(writers, w)
	}
	for _, w := range writers {
		logtest.Must(t, w.Write(first()))
		for tick := range int64(70) {
			logtest.Must(t, w.Write(sample(tick+1)))
		}
		logtest.Equal(t, "the note", strings.Contains(w.Note(), "may be a bucket (its mount is fuse)"), true)
	}
	l := logtest.Read(store)
	logtest.Equal(t, "runs, and what a lost machine leaves", []int{len(l.Runs), len(l.Steps[energy]), int(l.Last(energy))}, []int{2, 2 * 61, 60})
	for _, w := range writers {
		logtest.Must(t, w.Close())
	}
	l = logtest.Read(store)
	logtest.Equal(t, "samples and damage", []int{len(l.Steps[energy]), len(l.Damage)}, []int{2 * 71, 0})
	logtest.Equal(t, "a local directory", Bucket(store), "")
}

func TestEachSegmentStandsAlone(t *testing.T) {
	w := NewWriter(Options{LogDir: t.TempDir(), Name: "node", Segment: 10 * time.Second})
	logtest.Must(t, w.Write(first()))
	for tick := range int64(125) {
		logtest.Must(t, w.Write(sample(tick+1)))
	}
	logtest.Must(t, w.Close())
	files, _ := filepath.Glob(w.Dir() + "/*")
	logtest.Equal(t, "files", len(files), 14)
	for _, path := range files[:11] {
		logtest.Must(t, os.Remove(path))
	}
	l := logtest.Read(w.LogDir)
	logtest.Equal(t, "the first that is left, and how many", []float64{l.Values[energy][0], float64(len(l.Values[energy]))}, []float64{101, 25})
	logtest.Equal(t, "facts", strings.Contains(l.Texts["gpuboard/facts/devices"], "kept"), true)
}

func TestASegmentThatCannotBeWrittenWaits(t *testing.T) {
	w := NewWriter(Options{LogDir: t.TempDir(), Name: "node", Segment: time.Second})
	logtest.Must(t, w.Open())
	logtest.Must(t, os.Remove(w.Dir()))
	logtest.Must(t, os.WriteFile(w.Dir(), nil, 0o666))
	for tick := range int64(3) {
		logtest.Fails(t, w.Write(sample(tick)), "not a directory")
	}
	logtest.Must(t, os.Remove(w.Dir()))
	logtest.Must(t, w.Close())
	logtest.Equal(t, "samples", logtest.Read(w.LogDir).Values[energy], []float64{0, 1, 2})
}

func TestAWeekIsFewFilesAndAFaultShowsSoon(t *testing.T) {
	const week, faultAt = 7 * 86400, 3*86400 + 7
	var s segments
	files, last, longest := 0, 0, 0
	for second := range week {
		f := frame.Frame{Time: time.Unix(1.7e9+int64(second), 0)}
		if second == faultAt {
			f.Events = []metric.Event{{Kind: metric.EventXid}}
		}
		if s.add(&f, 0, false) {
			files, last, longest = files+1, second, max(longest, second-last)
		}
		if second == faultAt+30 && last < faultAt {
			t.Error("the fault is not written after 30 s")
		}
	}
	if files > 720 || longest != 900 {
		t.Errorf("%d files, the longest of %d s", files, longest)
	}
}

func TestAnyFUSEMountMayBeABucketUnlessItIsKnownToAppend(t *testing.T) {
	for fsType, want := range map[string]bool{
		"fuse": true, "fuse.gcsfuse": true, "fuse.rclone": true, "fuse.never-heard-of": true,
		"fuse.sshfs": false, "fuse.fuse-overlayfs": false, "fuseblk": false, "ext4": false, "nfs4": false,
	} {
		logtest.Equal(t, fsType, mayBeBucket(fsType), want)
	}
}
