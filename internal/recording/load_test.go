package recording_test

import (
	"cmp"
	"encoding/json"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/gpuboard/gpuboard/internal/analysis"
	"github.com/gpuboard/gpuboard/internal/analysis/budget"
	"github.com/gpuboard/gpuboard/internal/frame"
	"github.com/gpuboard/gpuboard/internal/logdir"
	"github.com/gpuboard/gpuboard/internal/recording"
	"github.com/gpuboard/gpuboard/internal/testutil/logtest"
	"github.com/gpuboard/gpuboard/metric"
)

var lastSample = time.Unix(1.7e9+600, 0)

// writeLive leaves ten minutes of a recording that has not ended, and returns its files.
func writeLive(t *testing.T, segment time.Duration) (root string, files []string) {
	root = t.TempDir()
	file := logdir.NewWriter(logdir.Options{LogDir: root, Name: "node", Segment: segment})
	rec := recording.New("", frame.Start{Interval: time.Second}, frame.NewAxis())
	for second := -600; second <= 0; second++ {
		d := logtest.GPU(0, map[metric.Name]float64{metric.Load: float64(90 - second%7), metric.PowerW: 400})
		logtest.Must(t, file.Write(rec.Sample(&metric.Snapshot{Time: lastSample.Add(time.Duration(second) * time.Second), Devices: []metric.Device{d}})))
	}
	logtest.Must(t, file.Close())
	files, _ = filepath.Glob(filepath.Join(file.Dir(), "*"))
	return root, files
}

func follow(root string) *recording.Follower {
	return recording.Logdirs{Roots: []string{root}, Warn: func(error) {}}.Follow()
}

func read(t *testing.T, f *recording.Follower, later time.Duration) analysis.Report {
	t.Helper()
	runs, err := f.Read()
	logtest.Must(t, err)
	return analysis.Options{Now: lastSample.Add(later)}.Report(runs...)
}

func budgetAndGPUs(r analysis.Report) string {
	text, _ := json.Marshal([]any{r.Budget, r.Runs[0].GPUs})
	return string(text)
}

func TestAFollowerReadsEachByteOnce(t *testing.T) {
	root, files := writeLive(t, 0)
	want := budgetAndGPUs(read(t, follow(root), 0))
	whole, err := os.ReadFile(files[0])
	logtest.Must(t, err)

	f, got := follow(root), ""
	for _, size := range []int{len(whole) / 3, len(whole)/3 + 5, len(whole) - 1, len(whole), len(whole)} {
		logtest.Must(t, os.WriteFile(files[0], whole[:size], 0o600))
		got = budgetAndGPUs(read(t, f, 0))
		clear(whole[:len(whole)/4]) // which would be damage, if it were read again
	}
	logtest.Equal(t, "the report", got, want)
}

func TestACopyOfARunCountsOnce(t *testing.T) {
	root, files := writeLive(t, 0)
	want := budgetAndGPUs(read(t, follow(root), 0))
	whole, err := os.ReadFile(files[0])
	logtest.Must(t, err)
	for dir, data := range map[string][]byte{"gpu/node copy": whole, "a": whole[:len(whole)/2]} {
		logtest.Must(t, os.MkdirAll(filepath.Join(root, dir), 0o777))
		logtest.Must(t, os.WriteFile(filepath.Join(root, dir, filepath.Base(files[0])), data, 0o666))
	}
	var warnings []string
	r, err := recording.Load(root, func(err error) { warnings = append(warnings, err.Error()) }, nil)
	logtest.Must(t, err)
	logtest.Equal(t, "the report", []any{len(r.Runs), budgetAndGPUs(r)}, []any{1, want})
	logtest.Equal(t, "warnings", warnings, []string{"gpu/node copy is a copy of gpu/node, so it is left out", "a is a copy of gpu/node, so it is left out"})
}

func TestSegmentsAreOneRecording(t *testing.T) {
	inOne, _ := writeLive(t, 0)
	root, files := writeLive(t, 2*time.Minute)
	report := func(root string, later time.Duration) analysis.Report {
		return read(t, follow(root), later)
	}
	logtest.Equal(t, "files", len(files), 6)
	logtest.Equal(t, "the report", budgetAndGPUs(report(root, 0)), budgetAndGPUs(report(inOne, 0)))

	state := func(root string, later time.Duration) string { return report(root, later).Runs[0].Outcome.State }
	logtest.Equal(t, "states", []string{state(inOne, 2*time.Minute), state(root, 2*time.Minute), state(root, 4*time.Minute)}, []string{"cut_off", "running", "cut_off"})

	logtest.Must(t, os.Remove(files[3]))
	b := report(root, 0).Budget
	logtest.Equal(t, "unknown and known seconds, without a segment", []int{int(b[budget.Unknown] + 0.5), int(b.Known() + 0.5)}, []int{120, 480})
}

func TestThePictureIsRenewedAtABoundedCost(t *testing.T) {
	rec := recording.New("", frame.Start{Interval: 10 * time.Second}, frame.NewAxis())
	noise := rand.New(rand.NewPCG(1, 2))
	var first time.Duration
	pictures, size := 0, 0
	for age := time.Duration(0); age < 24*time.Hour; age += 10 * time.Second {
		s := &metric.Snapshot{Time: lastSample.Add(age)}
		for i := range 8 {
			s.Devices = append(s.Devices, logtest.GPU(i, map[metric.Name]float64{metric.Load: float64(noise.IntN(100))}))
		}
		if p := rec.Sample(s).Picture; p != nil {
			first, pictures, size = cmp.Or(first, age), pictures+1, size+len(p)
		}
	}
	rec.End(frame.Outcome{})
	if first < 30*time.Second || first > 2*time.Minute || pictures < 48 || size > 1e6 || rec.Closing().Picture == nil {
		t.Errorf("a day has %d pictures of %d bytes in all, and the first after %v", pictures, size, first)
	}
}
