package steps

import (
	"bytes"
	"fmt"
	"log/slog"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gpuboard/gpuboard/internal/frame"
	"github.com/gpuboard/gpuboard/internal/testutil/logtest"
	"github.com/gpuboard/gpuboard/tfevents"
)

type rig struct {
	*Follower
	t        testing.TB
	dir      string
	steps    []int64
	sources  []string
	losses   []string
	restarts int
	said     strings.Builder
}

func newRig(t testing.TB, o Options) *rig {
	r := &rig{t: t, dir: t.TempDir()}
	if o.Since.IsZero() {
		o.Since = time.Now()
	}
	o.Dirs, o.Logger = []string{r.dir}, slog.New(slog.NewTextHandler(&r.said, nil))
	o.Use = func(source frame.Trainer) { r.sources = slices.Compact(append(r.sources, source.Source)) }
	for i, name := range o.Files {
		o.Files[i] = filepath.Join(r.dir, name)
	}
	o.Mark = func(_ time.Time, step int64) { r.steps = append(r.steps, step) }
	o.Loss = func(value float64) { r.losses = append(r.losses, fmt.Sprint(value)) }
	o.Restart = func() { r.restarts++ }
	r.Follower = New(o)
	t.Cleanup(func() { r.Finish(o.Since) })
	return r
}

func (r *rig) at(second int64) time.Time { return r.Since.Add(time.Duration(second) * time.Second) }

// poll also searches the directories, however soon it follows the last.
func (r *rig) poll(second int64) {
	r.scannedAt = time.Time{}
	r.Poll(r.at(second), false)
}

// encode gives an event file with a point each second, from the given one on.
func (r *rig) encode(tag string, second int64, steps ...int64) []byte {
	var b bytes.Buffer
	w := tfevents.NewWriter(&b)
	logtest.Must(r.t, w.Flush())
	b.Reset() // its first record has the present time
	for i, step := range steps {
		logtest.Must(r.t, w.Write(tfevents.Event{WallTime: r.at(second + int64(i)), Step: step, Scalars: []tfevents.Scalar{{Tag: tag}}}))
	}
	return b.Bytes()
}

func (r *rig) append(name string, data []byte) string { return r.appendFile(name+".tfevents", data) }

func (r *rig) appendFile(name string, data []byte) string {
	path := filepath.Join(r.dir, name)
	logtest.Must(r.t, os.MkdirAll(filepath.Dir(path), 0o777))
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o666)
	logtest.Must(r.t, err)
	defer f.Close()
	_, err = f.Write(data)
	logtest.Must(r.t, err)
	return path
}

func (r *rig) want(steps ...int64) {
	r.t.Helper()
	logtest.Equal(r.t, "steps", r.steps, steps)
}

func TestRealTrainers(t *testing.T) {
	for trainer, want := range map[string]string{"keras": "train batch_loss", "lightning": "version_1 train_loss_step", "torch": ". loss"} {
		r := newRig(t, Options{Since: time.Unix(1798171800, 0)})
		source := os.DirFS("../../../testdata/trainer-logs/" + trainer)
		logtest.Must(t, os.CopyFS(r.dir, source))
		r.Finish(r.at(200))
		dir, tag := r.Status().Dir, r.Status().Tag
		dir, _ = filepath.Rel(r.dir, dir)
		logtest.Equal(t, trainer, dir+" "+tag, want)
		logtest.Equal(t, trainer+"'s steps", r.steps, logtest.Read(r.dir).Steps[tag])
	}
}

func TestAFlushInMidRecord(t *testing.T) {
	r := newRig(t, Options{})
	for _, b := range r.encode("loss", 1, 10, 20, 30, 40) {
		r.append("a", []byte{b})
		r.poll(130)
	}
	r.want(10, 20, 30, 40)
	logtest.Equal(t, "warnings", strings.Count(r.said.String(), "WARN"), 0)
}

func TestOldRunsAreIgnored(t *testing.T) {
	for trust, want := range map[Trust][]int64{Any: {3, 4}, PreferNew: nil, OnlyNew: nil} {
		r := newRig(t, Options{Trust: trust})
		r.append("finished/a", r.encode("loss", -100, 1000, 2000, 3000))
		r.append("running/a", slices.Concat(r.encode("loss", -50, 1, 2), r.encode("loss", 1, 3, 4)))
		r.poll(10)
		r.want(want...)
	}
}

func TestASeriesWithNoTagIsPassedOver(t *testing.T) {
	r := newRig(t, Options{})
	r.append("a", r.encode("", 1, 1, 2))
	r.append("b", r.encode("", 1, 1, 2))
	r.poll(10)
	r.append("a", r.encode("loss", 11, 3, 4))
	r.poll(20)
	r.want(3, 4)
}

func TestValidationWaitsForTraining(t *testing.T) {
	r := newRig(t, Options{})
	r.append("a", r.encode("val_loss_step", 1, 100, 200, 300, 400))
	r.poll(10)
	r.append("a", r.encode("accuracy", 11, 1, 2))
	r.poll(20)
	r.want(1, 2)

	r = newRig(t, Options{Tag: "val_loss_step"})
	r.append("a", slices.Concat(r.encode("loss", 1, 1, 2, 3), r.encode("val_loss_step", 5, 100, 200)))
	r.poll(10)
	r.want(100, 200)
	logtest.Equal(t, "the tags passed over", r.Status().OtherTags, []string{"loss"})
}

func TestAnotherJobsTrainerIsPassedOver(t *testing.T) {
	host, err := os.Hostname()
	logtest.Must(t, err)
	r := newRig(t, Options{Trust: OnlyNew, Foreign: func(pid int) bool { return pid == 11 }})
	r.append("lr0/events.1."+host+".11.0", r.encode("loss", 1, 1, 2, 3, 4))
	r.poll(10)
	r.append("lr1/events.1."+host+".12.0", r.encode("loss", 11, 100, 200))
	r.poll(20)
	r.want(100, 200)
}

func TestAResumeInANewFile(t *testing.T) {
	r := newRig(t, Options{})
	r.append("a", r.encode("loss", 1, 10, 20, 30))
	r.poll(10)
	r.append("b", r.encode("loss", 20, 20, 30, 40))
	r.poll(30)
	r.want(10, 20, 30, 20, 30, 40)
}

func TestAFileThatShrinks(t *testing.T) {
	r := newRig(t, Options{})
	path := r.append("a", r.encode("loss", 1, 10, 20, 30))
	r.poll(10)
	logtest.Must(t, os.WriteFile(path, r.encode("loss", 11, 40), 0o666))
	r.poll(20)
	r.want(10, 20, 30, 40)
}

func TestACorruptFileIsGivenUpOnce(t *testing.T) {
	r := newRig(t, Options{})
	r.append("a", r.encode("loss", 1, 10, 20))
	for second := range int64(10) {
		r.poll(second)
		r.append("a", make([]byte, 64))
	}
	r.want(10, 20)
	logtest.Equal(t, "warnings", strings.Count(r.said.String(), "giving up"), 1)
}

func TestTwoTrainersGetAWarning(t *testing.T) {
	r := newRig(t, Options{})
	r.append("a/a", r.encode("loss", 1, 1, 2, 3))
	r.append("b/a", r.encode("loss", 1, 7, 8, 9))
	r.poll(10)
	r.want(1, 2, 3)
	logtest.Equal(t, "warnings", strings.Count(r.said.String(), "more than one trainer"), 1)
}

func TestAnEventFromTheFutureIsPassedOver(t *testing.T) {
	r := newRig(t, Options{})
	r.append("a", slices.Concat(r.encode("loss", 1, 1, 2), r.encode("loss", 86400, 3), r.encode("loss", 4, 4, 5)))
	r.poll(10)
	r.append("a", slices.Concat(r.encode("loss", 86400, 6), r.encode("loss", 11, 7)))
	r.poll(20)
	r.want(1, 2, 4, 5, 7)
	logtest.Equal(t, "warnings", strings.Count(r.said.String(), "WARN"), 0)
}

func TestAClockThatIsAheadAndThenSetBack(t *testing.T) {
	r := newRig(t, Options{})
	r.append("a", r.encode("loss", 3600, 1, 2, 3, 4, 5))
	r.poll(10)
	r.append("a", r.encode("loss", 11, 6, 7))
	r.poll(20)
	r.want(3, 4, 5, 6, 7)
	logtest.Equal(t, "warnings", strings.Count(r.said.String(), "ahead of this machine"), 1)
}

func TestManyLiveFilesAreReadOnceAtMost(t *testing.T) {
	r := newRig(t, Options{Trust: PreferNew})
	for second := range int64(4) {
		for i := range 200 {
			r.append(fmt.Sprintf("sweep/%d/a", i), slices.Concat(r.encode("loss", -50, 0), r.encode("loss", second, 1000+second)))
		}
		if second > 0 {
			r.append("z/a", r.encode("loss", second, second))
		}
		r.poll(second)
		if open := len(r.events.files); open > maxEventFiles {
			t.Fatalf("%d files are open", open)
		}
	}
	r.want(1, 2, 3)
	logtest.Equal(t, "files still read", len(r.events.files), 1)
	logtest.Equal(t, "files never read again", len(r.events.ignored), 200)
}

func TestTheLossIsFoundAmongEndlessTags(t *testing.T) {
	r := newRig(t, Options{})
	var data []byte
	for step := range int64(3) {
		for i := range 2 * maxSeries {
			data = append(data, r.encode(fmt.Sprintf("gradient/%d/%d", step, i), step+1, step)...)
		}
		data = append(data, r.encode("loss", step+1, step)...)
	}
	path := r.append("a", data)
	r.poll(10)
	r.want(0, 1, 2)
	logtest.Equal(t, "series kept", len(r.events.files[path].series), maxSeries-lossReserve+1)
}

func (r *rig) clutter(files int) {
	old, data := r.at(-1000), r.encode("loss", -1000, 1, 2)
	for i := range files {
		path := r.append(fmt.Sprintf("old/%d/%d", i/10, i), data)
		logtest.Must(r.t, os.Chtimes(path, old, old))
		logtest.Must(r.t, os.Chtimes(filepath.Dir(path), old, old))
	}
}

func TestOldFilesAreNeverOpened(t *testing.T) {
	r := newRig(t, Options{})
	r.clutter(1000)
	opened := 0
	found := r.scanner.found
	r.scanner.found = func(e *entry) {
		if found(e); !e.isDir {
			opened++
		}
	}
	r.poll(0)
	r.append("old/new/a", r.encode("loss", 1, 5, 6))
	r.poll(10)
	r.want(5, 6)
	logtest.Equal(t, "files opened", opened, 1)
}

func BenchmarkPollAmongOldFiles(b *testing.B) {
	r := newRig(b, Options{})
	r.clutter(10_000)
	r.poll(0)
	for b.Loop() {
		r.poll(10)
	}
}

// BenchmarkPollAmongLiveFiles measures a search in which all of a sweep's files have grown.
func BenchmarkPollAmongLiveFiles(b *testing.B) {
	r := newRig(b, Options{})
	r.Mark = func(time.Time, int64) {}
	for second := int64(1); b.Loop(); second++ {
		b.StopTimer()
		for i := range 200 {
			r.append(fmt.Sprintf("sweep/%d/a", i), r.encode("loss", second, second))
		}
		b.StartTimer()
		r.poll(second)
	}
}

// followEvents follows an event file with four steps, by a tag or by choice.
func followEvents(t *testing.T, tag string) *rig {
	r := newRig(t, Options{Tag: tag})
	var b bytes.Buffer
	w := tfevents.NewWriter(&b)
	for i, value := range []float64{0.5, math.NaN(), math.Inf(1), 0.25} {
		for _, s := range []tfevents.Scalar{{Tag: "loss_scale", Value: 7}, {Tag: "loss", Value: value}, {Tag: "lr", Value: 7}} {
			logtest.Must(t, w.Write(tfevents.Event{WallTime: r.at(int64(i + 1)), Step: int64(i), Scalars: []tfevents.Scalar{s}}))
		}
	}
	r.append("a", b.Bytes())
	r.Finish(r.at(5))
	return r
}
