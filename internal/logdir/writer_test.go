package logdir

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gpuboard/gpuboard/internal/frame"
	"github.com/gpuboard/gpuboard/internal/gpu"
	"github.com/gpuboard/gpuboard/internal/testutil/logtest"
	"github.com/gpuboard/gpuboard/metric"
)

// sample returns a frame in which a GPU has used a watt-hour for each tick.
func sample(tick int64) *frame.Frame {
	return &frame.Frame{
		Time: time.Unix(1.7e9+tick, 0), Tick: tick, Reading: &metric.Snapshot{Detail: true},
		GPUs: []frame.GPU{{ID: gpu.ID{MIG: gpu.Whole}, Points: frame.Points{{Name: metric.EnergyWh, Value: float64(tick)}}}},
	}
}

func first() *frame.Frame {
	f := sample(0)
	f.Start, f.Devices = &frame.Start{Interval: time.Second}, []frame.Device{{ID: f.GPUs[0].ID, Name: "kept"}}
	f.Events = []metric.Event{{Kind: metric.EventXid, Message: "Xid 79"}}
	return f
}

func TestClaimsNeverShare(t *testing.T) {
	logdir, dirs := t.TempDir(), make([]string, 64)
	var claims sync.WaitGroup
	for i := range dirs {
		claims.Go(func() { dirs[i], _ = Claim(logdir, "node") })
	}
	claims.Wait()
	slices.Sort(dirs)
	logtest.Equal(t, "the first", dirs[0], filepath.Join(logdir, "gpu", "node"))
	logtest.Equal(t, "directories", len(slices.Compact(dirs)), 64)
}

func TestWhatWaitsInMemoryIsBounded(t *testing.T) {
	logdir := filepath.Join(t.TempDir(), "logs")
	logtest.Must(t, os.WriteFile(logdir, nil, 0o666))
	w := NewWriter(Options{LogDir: logdir, Name: "node"})
	_ = w.Write(first())
	const samples = 100
	for tick := range int64(samples) {
		f := sample(tick + 1)
		f.Picture, f.Events = make([]byte, maxInMemory/16), []metric.Event{{Kind: metric.EventECC}}
		if err := w.Write(f); err == nil || w.backlog.size > maxBacklog {
			t.Fatalf("%v, with %d bytes waiting", err, w.backlog.size)
		}
	}
	logtest.Must(t, os.Remove(logdir))
	const kept = 1 + 16 + 15 // in the file that waits, and in the backlog
	logtest.Fails(t, w.Close(), fmt.Sprintf("%d waiting samples were dropped", samples+1-kept))
	l := logtest.Read(logdir)
	logtest.Equal(t, "the samples kept, and the last", []int{len(l.Steps[energy]), int(l.Last(energy))}, []int{kept, samples})
	logtest.Equal(t, "the events, those of dropped samples too", len(l.Events), 1+samples)
}

const energy = "GPU_0/energy_wh"

func TestANewFileRepeatsFactsButNoFaultAndNoEnergy(t *testing.T) {
	w := NewWriter(Options{LogDir: t.TempDir(), Name: "node"})
	logtest.Must(t, w.Write(first()))
	logtest.Must(t, w.Write(sample(10)))
	logtest.Must(t, os.RemoveAll(w.LogDir))
	logtest.Fails(t, w.Write(sample(20)), "was deleted")
	logtest.Must(t, w.Write(sample(30)))
	logtest.Must(t, w.Close())
	l := logtest.Read(w.LogDir)
	logtest.Equal(t, "energy", l.Values[energy], []float64{0, 10})
	logtest.Equal(t, "events", l.Kinds()+l.Texts["gpuboard/events"], "")
	logtest.Equal(t, "facts", l.Texts["gpuboard/facts/start"] != "" && strings.Contains(l.Texts["gpuboard/facts/devices"], "kept"), true)
}

func TestAFileThatIsReplacedLosesNothing(t *testing.T) {
	for name, cut := range map[string]int{"a whole copy": 0, "one that ends inside a record": 7} {
		w := NewWriter(Options{LogDir: t.TempDir(), Name: "node"})
		logtest.Must(t, w.Write(first()))
		path := w.main.Load().file.Name()
		data, err := os.ReadFile(path)
		logtest.Must(t, err)
		logtest.Must(t, w.Write(sample(1)))
		logtest.Must(t, os.WriteFile(path+".new", data[:len(data)-cut], 0o666))
		logtest.Must(t, os.Rename(path+".new", path))
		logtest.Fails(t, w.Write(sample(2)), "was replaced")
		logtest.Must(t, w.Write(sample(3)))
		logtest.Must(t, w.Close())
		l := logtest.Read(w.LogDir)
		logtest.Equal(t, name, l.Values[energy], []float64{0, 1, 2, 3})
		logtest.Equal(t, "runs, faults and damage", fmt.Sprint(l.Runs, l.Kinds(), l.Damage), "[gpu/node]xid[]")
	}
}

func TestAnotherFileInItsPlaceIsLeftAlone(t *testing.T) {
	w := NewWriter(Options{LogDir: t.TempDir(), Name: "node"})
	logtest.Must(t, w.Write(first()))
	path := w.main.Load().file.Name()
	logtest.Must(t, os.Remove(path))
	logtest.Must(t, os.WriteFile(path, []byte("other"), 0o666))
	logtest.Fails(t, w.Write(sample(1)), "was replaced")
	logtest.Must(t, w.Close())
	data, _ := os.ReadFile(path)
	logtest.Equal(t, "the other file", string(data), "other")
	logtest.Equal(t, "the next", logtest.Read(w.LogDir).Values[energy], []float64{1})
}

func TestAFileThatIsRotatedStaysInItsRun(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux tells where an open file has gone")
	}
	w := NewWriter(Options{LogDir: t.TempDir(), Name: "node"})
	logtest.Must(t, w.Write(first()))
	path := w.main.Load().file.Name()
	logtest.Must(t, os.Rename(path, path+".1"))
	logtest.Fails(t, w.Write(sample(1)), "was renamed")
	logtest.Must(t, w.Close())
	logtest.Equal(t, "samples", readNew(t, NewReader(nil, nil), w.LogDir), map[string][]int64{"gpu/node": {0, 1}})
}

func TestALogdirThatIsRenamedKeepsItsRecording(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux tells where an open file has gone")
	}
	before, after := filepath.Join(t.TempDir(), "logs"), filepath.Join(t.TempDir(), "kept")
	w := NewWriter(Options{LogDir: before, Name: "node"})
	logtest.Must(t, w.Write(first()))
	logtest.Must(t, os.Rename(before, after))
	logtest.Must(t, w.Write(sample(1)))
	logtest.Must(t, w.Close())
	logtest.Equal(t, "samples", logtest.Read(after).Values[energy], []float64{0, 1})
	logtest.Equal(t, "the old name exists", exists(before), false)
	logtest.Equal(t, "Dir", w.Dir(), filepath.Join(after, "gpu", "node"))
}

func TestALogdirThatIsMovedToTheTrashAndDeletedStartsAnewInItsOwnPlace(t *testing.T) {
	logs, trash := filepath.Join(t.TempDir(), "logs"), filepath.Join(t.TempDir(), "trash")
	w := NewWriter(Options{LogDir: logs, Name: "node"})
	logtest.Must(t, w.Write(first()))
	logtest.Must(t, os.Rename(logs, trash))
	_ = w.Write(sample(1)) // only Linux can follow it
	logtest.Must(t, os.RemoveAll(trash))
	_ = w.Write(sample(2)) // it tells of the deletion
	logtest.Must(t, w.Close())
	logtest.Equal(t, "the logdir and the trash exist", []bool{exists(logs), exists(trash)}, []bool{true, false})
}

func TestAURLGetsOneMessage(t *testing.T) {
	t.Chdir(t.TempDir())
	const url = "s3://bucket/runs"
	_, want := Abs(url)
	logtest.Fails(t, want, "mount the bucket")
	_, findErr := Find(url, nil)
	for _, err := range []error{findErr, Probe(url), NewWriter(Options{LogDir: url, LeaveAlone: url}).Write(first())} {
		logtest.Fails(t, err, want.Error())
	}
	logtest.Equal(t, "a directory was made", exists("s3:"), false)
}
