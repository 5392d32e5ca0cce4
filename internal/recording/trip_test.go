package recording

import (
	"bytes"
	"encoding/json"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"

	"github.com/gpuboard/gpuboard/internal/analysis"
	"github.com/gpuboard/gpuboard/internal/format"
	"github.com/gpuboard/gpuboard/internal/frame"
	"github.com/gpuboard/gpuboard/internal/logdir"
	"github.com/gpuboard/gpuboard/internal/render"
	"github.com/gpuboard/gpuboard/internal/testutil/logtest"
	"github.com/gpuboard/gpuboard/metric"
	"github.com/gpuboard/gpuboard/tfevents"
)

// A trip is what a stream of frames holds, whichever way it is cut into frames.
type trip struct {
	Samples []frame.Frame
	Facts   frame.Facts
	Steps   []frame.Step
	Events  []metric.Event
	End     *frame.Outcome
}

func (tr *trip) add(f *frame.Frame) {
	tr.Facts.Update(f.Facts)
	tr.Facts.Driver = nil
	tr.Events, tr.End = append(tr.Events, f.Events...), f.End
	for _, s := range f.Steps {
		tr.Steps = append(tr.Steps, frame.Step{Time: s.Time, Step: s.Step, Loss: s.Loss, HasLoss: s.HasLoss}) // the points of one that goes back may lie elsewhere
	}
	if f.IsSample() {
		sample := *f
		sample.Facts, sample.Steps, sample.Events, sample.Reading, sample.Losses, sample.Picture = frame.Facts{}, nil, nil, nil, nil, nil
		sample.GPUs, sample.Node, sample.Host = slices.Clone(f.GPUs), slices.Clone(f.Node), slices.Clone(f.Host)
		sample.Signs.Sightings = append([]frame.Sighting(nil), f.Signs.Sightings...)
		for i, g := range f.GPUs {
			sample.GPUs[i].Points = slices.Clone(g.Points)
		}
		slices.SortFunc(sample.GPUs, func(a, b frame.GPU) int { return a.ID.Compare(b.ID) })
		tr.Samples = append(tr.Samples, sample)
	}
}

func drawValues(t *rapid.T, scopes ...metric.Scope) (v metric.Values) {
	for _, d := range metric.All() {
		if slices.Contains(scopes, d.Scope) && rapid.IntRange(0, 3).Draw(t, "has") > 0 {
			v.Set(d.Name, rapid.Float64Range(1, 100).Draw(t, string(d.Name)))
		}
	}
	return v
}

func drawSnapshot(t *rapid.T, imported bool) *metric.Snapshot {
	s := &metric.Snapshot{Detail: imported || rapid.Bool().Draw(t, "detail"), Host: drawValues(t, metric.ScopeHost, metric.ScopeJob)}
	for i := range rapid.IntRange(0, 3).Draw(t, "GPUs") {
		d := metric.Device{Index: i, Name: rapid.StringN(0, 3, -1).Draw(t, "name"), Values: drawValues(t, metric.ScopeDevice), UsedByJob: rapid.Bool().Draw(t, "used")}
		d.LoadSticks = rapid.Bool().Draw(t, "sticks")
		d.Board, d.InstanceID = rapid.SampledFrom([]string{"", "a", "b"}).Draw(t, "board"), "0"
		if rapid.IntRange(0, 9).Draw(t, "MIG") == 9 {
			d.Instances = []metric.Device{{Values: drawValues(t, metric.ScopeDevice)}}
		}
		s.Devices = append(s.Devices, d)
	}
	if rapid.IntRange(0, 9).Draw(t, "event") == 9 {
		s.Events = []metric.Event{{Kind: metric.EventXid, GPUs: []int{0}, Message: rapid.StringMatching(`[^/\\]*`).Draw(t, "message")}}
	}
	return s
}

func drawSigns(t *rapid.T) frame.Signs {
	name := rapid.OneOf(rapid.SampledFrom([]string{"", "data", "train.py"}), rapid.String())
	sighting := rapid.Custom(func(t *rapid.T) frame.Sighting {
		return frame.Sighting{
			Rank: rapid.IntRange(0, 1<<24).Draw(t, "rank"), GPU: rapid.IntRange(frame.AnyGPU, 200).Draw(t, "GPU"),
			Worker: rapid.Bool().Draw(t, "worker"), Count: rapid.IntRange(1, 1000).Draw(t, "count"), Moved: rapid.Bool().Draw(t, "moved"),
			Place: frame.Place{
				Phase: name.Draw(t, "phase"), In: name.Draw(t, "in"), Wait: frame.Wait(rapid.IntRange(0, 6).Draw(t, "wait")),
				Call: frame.Call{File: name.Draw(t, "file"), Line: rapid.IntRange(0, 2).Draw(t, "line"), Function: name.Draw(t, "function")},
			},
		}
	})
	return frame.Signs{
		Sightings: rapid.SliceOfN(sighting, 0, 4).Draw(t, "sightings"),
	}
}

func TestFramesSurviveTheTripToDiskAndBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		start := frame.Start{Interval: rapid.SampledFrom([]time.Duration{0, 100 * time.Millisecond, time.Second}).Draw(t, "interval"), Name: "node", Job: "a job"}
		var disk bytes.Buffer
		var made, read trip
		axis, file := frame.NewAxis(), logdir.Into(tfevents.NewWriter(&disk))
		rec, now := New("run", start, axis), time.Unix(1.8e9, 0)
		write := func(f *frame.Frame) {
			made.add(f)
			if err := file.Write(f); err != nil {
				t.Fatal(err)
			}
		}
		rec.SetTrainer(frame.Trainer{Source: "events", Name: "version_0", PerEpoch: true})
		for range rapid.IntRange(1, 20).Draw(t, "samples") {
			now = now.Add(time.Duration(rapid.Int64Range(-1e9, 30e9).Draw(t, "gap")))
			s := drawSnapshot(t, start.Interval == 0)
			s.Time = now
			rec.Observe(drawSigns(t))
			write(rec.Sample(s))
			if rapid.Bool().Draw(t, "has a loss") {
				axis.SetLoss(rapid.SampledFrom([]float64{0, 2.31, math.NaN(), math.Inf(1)}).Draw(t, "loss"))
			}
			axis.Mark(now, rapid.Int64Range(0, 30).Draw(t, "step"))
		}
		write(rec.End(frame.Outcome{Exited: true, ExitCode: rapid.IntRange(0, 255).Draw(t, "status")}))
		checkStepsRise(t, disk.Bytes())

		later := analysis.NewRun("run", 1)
		decode(&disk, func(f *frame.Frame) { read.add(f); later.Add(f) })
		if diff := cmp.Diff(made, read, cmpopts.EquateNaNs(), cmpopts.EquateEmpty()); diff != "" {
			t.Fatalf("(-made +read):\n%s", diff)
		}
		if !later.HasData() {
			return
		}
		live, liveErr := json.Marshal(render.JSON(rec.Report()))
		stored, storedErr := json.Marshal(render.JSON(analysis.New(later)))
		if liveErr != nil || storedErr != nil || !bytes.Equal(live, stored) {
			t.Fatalf("the reports differ (%v, %v):\n%s\n%s", liveErr, storedErr, live, stored)
		}
	})
}

// checkStepsRise checks the charts on the time axis. Of two points at one step,
// TensorBoard's Rust loader shows the later, and its Python loader both.
func checkStepsRise(t *rapid.T, disk []byte) {
	last, reader := map[string]int64{}, tfevents.NewReader(bytes.NewReader(disk))
	for e, err := reader.Next(); err == nil; e, err = reader.Next() {
		for _, s := range e.Scalars {
			if before, ok := last[s.Tag]; ok && e.Step <= before && !strings.HasPrefix(s.Tag, "by_step/") {
				t.Fatalf("%s has step %d after %d", s.Tag, e.Step, before)
			}
			last[s.Tag] = e.Step
		}
	}
}

func decode(disk *bytes.Buffer, emit func(*frame.Frame)) {
	decoder, reader := format.NewDecoder(emit), tfevents.NewReader(disk)
	for e, err := reader.Next(); err == nil; e, err = reader.Next() {
		decoder.Add(e)
	}
	decoder.Close()
}

func TestOnlyAFileThatShouldHaveAnEndIsCutOffWithoutOne(t *testing.T) {
	for start, wantEnd := range map[string]bool{
		"":                       true, // hyrax
		`{"start":{"format":1}}`: true, // an import of the first release
		`{"start":{"format":1,"name":"imported"}}`:               false,
		`{"start":{"format":1,"interval_seconds":1,"name":"a"}}`: false,
	} {
		var disk bytes.Buffer
		var read trip
		logtest.Must(t, tfevents.NewWriter(&disk).Write(tfevents.Event{
			Scalars: []tfevents.Scalar{{Tag: "GPU_0/load", Value: math.Pi}},
			Texts:   []tfevents.Text{{Tag: "gpuboard/facts/start", Value: start, Plugin: "gpuboard"}},
		}))
		decode(&disk, read.add)
		logtest.Equal(t, start, []bool{len(read.Samples) == 1, read.End != nil}, []bool{true, wantEnd})
	}
}
