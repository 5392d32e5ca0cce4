package wandb

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/gpuboard/gpuboard/internal/analysis"
	"github.com/gpuboard/gpuboard/internal/recording"
	"github.com/gpuboard/gpuboard/internal/testutil/logtest"
	"github.com/gpuboard/gpuboard/internal/testutil/wandbtest"
)

var day = time.Date(2025, 3, 4, 9, 0, 0, 0, time.UTC)

// A lab is a directory of W&B's, and a logdir.
type lab struct {
	*testing.T
	dir, root string
	warnings  string
}

func newLab(t *testing.T) *lab { return &lab{T: t, dir: t.TempDir(), root: t.TempDir()} }

// tenMinutes is a run that logs steps and finishes.
func tenMinutes(id string, start time.Duration, gpus ...wandbtest.GPU) wandbtest.Run {
	return wandbtest.Run{ID: id, Host: "node1", Start: day.Add(start), Samples: 40, GPUs: gpus, Row: wandbtest.Steps, ExitCode: new(0)}
}

func (l *lab) add(r wandbtest.Run) string {
	path, err := r.Write(l.dir)
	logtest.Must(l, err)
	return path
}

func (l *lab) try(paths ...string) (Summary, error) {
	l.warnings = ""
	return Import(l.Context(), paths, l.root, Options{Warn: func(err error) { l.warnings += err.Error() + "\n" }, Progress: func(_, _ int64) {}})
}

func (l *lab) imports(path string, want Summary) {
	l.Helper()
	got, err := l.try(path)
	logtest.Must(l, err)
	logtest.Equal(l, "the summary", got, want)
}

func (l *lab) runs() []analysis.Summary {
	report, err := recording.Load(l.root, func(err error) { l.Error(err) }, nil)
	logtest.Must(l, err)
	return report.Runs
}

// jobGPUs describes each run as its job's name and its GPUs.
func (l *lab) jobGPUs() (all []string) {
	for _, run := range l.runs() {
		job, _, _ := strings.Cut(run.Name, "/")
		for _, g := range run.GPUs {
			if g.UsedByJob {
				job += fmt.Sprint(" ", g.Index)
			}
		}
		all = append(all, job)
	}
	return all
}

func TestARunOfTheRealLibrary(t *testing.T) {
	l := newLab(t)
	l.imports(fixture, Summary{Jobs: []string{"first-try-fixture1"}, Imported: 1, Inferred: 1})
	log, run := logtest.Read(l.root), l.runs()[0]
	for tag, want := range map[string]float64{
		"GPU_0/load": 97, "GPU_0/memory_busy_percent": 11, "GPU_0/memory_used_gib": 20, "GPU_0/power_w": 312.5, "GPU_0/temperature_c": 61,
		"GPU_0/clock_sm_mhz": 1980, "GPU_1/load": 0, "GPU/load_mean": 97, "train/loss": 0.05, "eval/loss": -1,
	} {
		logtest.Equal(t, tag, log.Last(tag), want)
	}
	logtest.Equal(t, "the host's samples", len(log.Values["host/memory_percent"]) >= len(log.Values["GPU_0/load"])-1, true)
	logtest.Equal(t, "the steps of the loss", log.Steps["train/loss"][18:], []int64{190, 200})
	logtest.Equal(t, "the run", []any{run.GPUs[0].Name, run.Steps.Last, *run.Outcome.ExitCode, l.jobGPUs()},
		[]any{"Stand-in H100", int64(200), 3, []string{"first-try-fixture1 0"}})

	logtest.Must(t, fs.WalkDir(os.DirFS(l.root), ".", func(name string, _ fs.DirEntry, err error) error {
		data, _ := os.ReadFile(filepath.Join(l.root, name)) // a directory has only its name
		if i := bytes.Index(append(data, name...), []byte("secret")); i >= 0 || bytes.Contains(data, []byte("testdata")) {
			t.Errorf("%s holds what is private, at byte %d", name, i)
		}
		return err
	}))
}

func TestAnOldVersion(t *testing.T) {
	l, r := newLab(t), tenMinutes("old", 0)
	r.Version, r.Row = "0.12.9", func(int) []any { return []any{"Train loss", "NaN", "val_loss", 1} }
	r.Stats = func(i int) []any {
		return []any{
			"gpu.0.gpu", 90.5, "gpu.0.memoryAllocated", 25, "gpu.0.powerWatts", 150, "gpu.0.powerPercent", 50, "gpu.0.temp", 900,
			"cpu.0.cpu_percent", 100, "cpu.1.cpu_percent", 20, "cpu", 50, "memory", 33, "network", fmt.Sprintf(`{"sent": 0, "recv": %d}`, i*30<<20),
			"disk.sda.in", i * 15, "disk.sda1.in", i * 15, "disk.dm-0.in", i * 15, "disk.nvme0n1.in", i * 30,
		}
	}
	path := l.add(r)
	logtest.Must(t, os.CopyFS(filepath.Dir(path), fstest.MapFS{"files/wandb-metadata.json": {
		Data: []byte(`{"cpu_count_logical": 2, "args": 5, "gpu_devices": [{"name": "Tesla V100", "memory_total": 34359738368}]}`),
	}}))
	l.imports(path, Summary{Jobs: []string{"old"}, Imported: 1})
	log, run := logtest.Read(l.root), l.runs()[0]
	for tag, want := range map[string]float64{
		"GPU_0/load": 90.5, "GPU_0/memory_used_gib": 8, "GPU_0/temperature_c": -1, "host/cpu_percent": 60, "job/cpu_cores": 1,
		"host/memory_percent": 33, "host/net_rx_mibps": 2, "host/disk_read_mibps": 3, "Train loss": math.NaN(),
	} {
		logtest.Equal(t, tag, log.Last(tag), want)
	}
	logtest.Equal(t, "the model and the last step", []any{run.GPUs[0].Name, run.Steps.Last}, []any{"Tesla V100", int64(39)})
	logtest.Equal(t, "the limit", strings.Contains(log.Texts["gpuboard/facts/devices"], ":300"), true)
}

func TestMeansOrReadings(t *testing.T) {
	for version, want := range map[string]bool{"0.10.21": true, "0.17.9": true, "0.18.0": false, "0.27.2": false, "1.0.0": false} {
		l, r := newLab(t), tenMinutes("a", 0, busy)
		r.Version = version
		l.imports(l.add(r), Summary{Jobs: []string{"a"}, Imported: 1})
		logtest.Equal(t, version, strings.Contains(logtest.Read(l.root).Texts["gpuboard/facts/start"], "averaged"), want)
	}
}

func TestOutcomes(t *testing.T) {
	for code, want := range map[*int]string{new(0): "finished", new(1): "failed", new(255): "killed", nil: "cut_off"} {
		l, r := newLab(t), tenMinutes("a", 0, busy)
		r.ExitCode = code
		l.imports(l.add(r), Summary{Jobs: []string{"a"}, Imported: 1})
		got := l.runs()[0].Outcome
		logtest.Equal(t, "the outcome", []any{got.State, got.ExitCode}, []any{want, code})
	}
}

func TestADirectory(t *testing.T) {
	l := newLab(t)
	first := l.add(tenMinutes("a", 0, busy))
	l.add(tenMinutes("cpu", time.Hour))
	damaged := tenMinutes("bad", 2*time.Hour, busy)
	data := damaged.Bytes()
	data[len(data)/2]++
	logtest.Must(t, os.WriteFile(l.add(damaged), data, 0o666))
	live := tenMinutes("live", 3*time.Hour, busy)
	logtest.Must(t, os.Truncate(l.add(live), int64(len(live.Bytes())/2)))
	logtest.Must(t, os.CopyFS(filepath.Join(l.dir, "zbackup"), os.DirFS(filepath.Dir(first))))
	for name, target := range map[string]string{"latest-run": filepath.Dir(first), "loop": l.dir, "gone.wandb": "nowhere", "link.wandb": first} {
		logtest.Must(t, os.Symlink(target, filepath.Join(l.dir, name)))
	}

	want := Summary{Jobs: []string{"a", "live"}, Imported: 2, Copies: 1, WithoutGPUs: 1, Damaged: 1}
	l.imports(l.dir, want)
	for _, text := range []string{"run-bad.wandb: it is damaged at byte", "run-cpu.wandb: the run has no GPU readings"} {
		logtest.Equal(t, text, strings.Count(l.warnings, text), 1)
	}
	logtest.Equal(t, "the run that was cut", []any{l.runs()[1].GPUs[0].Samples, l.runs()[1].Outcome.State}, []any{20, "cut_off"})

	want.Imported, want.Known = 0, 2
	l.imports(l.dir, want)

	l.add(live)
	l.add(tenMinutes("new", 4*time.Hour, busy))
	want.Jobs, want.Imported, want.Updated, want.Known = []string{"a", "live", "new"}, 1, 1, 1
	l.imports(l.dir, want)
	logtest.Equal(t, "the run that has grown", []any{len(l.runs()), l.runs()[1].GPUs[0].Samples, l.runs()[1].Outcome.State}, []any{3, 40, "finished"})
}

func TestWhatGivesNoJobIsAnErrorAndLeavesNothing(t *testing.T) {
	l := newLab(t)
	_, err := l.try(l.dir)
	logtest.Fails(t, err, "holds no .wandb file")
	_, err = l.try(l.add(tenMinutes("cpu", 0)))
	logtest.Fails(t, err, "no GPU readings")
	_, err = l.try(l.dir)
	logtest.Fails(t, err, "none of its runs")
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = Import(ended, []string{fixture}, l.root, Options{})
	logtest.Fails(t, err, "canceled")
	entries, _ := os.ReadDir(l.root)
	logtest.Equal(t, "entries in the logdir", len(entries), 0)
}

func TestRunsThatBeginTogether(t *testing.T) {
	for _, tt := range []struct {
		what   string
		change func(first, second *wandbtest.Run)
		want   []string
	}{
		{"ranks", func(_, _ *wandbtest.Run) {}, []string{"b 0 1"}},
		{"ranks that name their GPUs", func(a, b *wandbtest.Run) { a.Process, b.Process = []int{1}, []int{0} }, []string{"b 0 1"}},
		{"ranks without a host's name", func(a, b *wandbtest.Run) { a.Host, b.Host = "", "" }, []string{"b 0 1"}},
		{"two machines", func(a, _ *wandbtest.Run) { a.Host = "node2" }, []string{"a 0 1", "b 0 1"}},
		{"two containers of one name", func(a, _ *wandbtest.Run) { a.GPUs = gpus{busy, busy} }, []string{"a 0 1", "b 0 1"}},
		{"two machines without names", func(a, b *wandbtest.Run) {
			a.Host, b.Host, a.GPUs, b.GPUs = "", "", gpus{busy, busy}, gpus{busy, wandbtest.Steady(95, 70, 72)}
		}, []string{"a 0 1", "b 0 1"}},
		{"a sweep", func(a, b *wandbtest.Run) {
			a.Process, b.Process, a.Sweep, b.Sweep = []int{1}, []int{0}, "s", "s"
		}, []string{"a 1", "b 0"}},
		{"jobs that end apart", func(a, b *wandbtest.Run) { a.Process, b.Process, a.Samples = []int{1}, []int{0}, 20 }, []string{"a 1", "b 0"}},
		{"a second try", func(a, b *wandbtest.Run) { a.Samples, b.Start = 3, day.Add(time.Minute) }, []string{"a 0 1", "b 0 1"}},
	} {
		l, a, b := newLab(t), tenMinutes("a", 0, training, training), tenMinutes("b", 2*time.Second, training, training)
		a.Row = nil // b is rank 0
		tt.change(&a, &b)
		l.add(a)
		l.add(b)
		for range 2 {
			_, err := l.try(l.dir)
			logtest.Must(t, err)
			logtest.Equal(t, tt.what, l.jobGPUs(), tt.want)
		}
	}
}

// Each has a GPU of its own, which no file names. The longer one sees the other's GPU stand empty.
func TestJobsThatAreLaunchedTogetherAreEachKept(t *testing.T) {
	untilHalfTime := changing(training, 20, empty)
	for _, ahead := range []string{"", "long", "short"} { // at an import while both ran
		l := newLab(t)
		long, short := tenMinutes("long", 0, training, untilHalfTime), tenMinutes("short", 2*time.Second, training, untilHalfTime)
		short.Samples = 20
		if ahead != "" {
			for _, live := range []wandbtest.Run{long, short} {
				if live.Samples, live.ExitCode = 10, nil; live.ID == ahead {
					live.Samples++
				}
				l.add(live)
			}
			l.imports(l.dir, Summary{Jobs: []string{ahead}, Imported: 1, Merged: 1, Inferred: 1})
		}
		l.add(long)
		l.add(short)
		_, err := l.try(l.dir)
		logtest.Must(t, err)
		logtest.Equal(t, "the jobs, with this ahead: "+ahead, l.jobGPUs(), []string{"long 0", "short 1"})
		l.imports(l.dir, Summary{Jobs: []string{"long", "short"}, Known: 2})
	}
}

func TestAJobThatTrainsOnAfterAnotherHasExitedIsNotItsRank(t *testing.T) {
	for samples, want := range map[int][]string{37: {"long 0", "short 1"}, 39: {"long 0 1"}} {
		l, second := newLab(t), changing(training, samples, empty)
		short := tenMinutes("short", 2*time.Second, training, second)
		short.Samples = samples
		l.add(short)
		l.add(tenMinutes("long", 0, training, second))
		_, err := l.try(l.dir)
		logtest.Must(t, err)
		logtest.Equal(t, fmt.Sprint("the jobs, where the short one has ", samples, " samples"), l.jobGPUs(), want)
	}
}

// Slurm hides other jobs' GPUs, so each task of an array has a GPU 0.
func TestSlurmsJobsOnOneNodeAreEachKept(t *testing.T) {
	for secondID, want := range map[string][]string{"4101": {"a 0", "b 0"}, "4100": {"a 0"}} {
		l := newLab(t)
		for id, slurmID := range map[string]string{"a": "4100", "b": secondID} {
			metadata := fstest.MapFS{"files/wandb-metadata.json": {Data: fmt.Appendf(nil, `{"slurm": {"job_id": %q, "gpus_on_node": "1"}}`, slurmID)}}
			logtest.Must(t, os.CopyFS(filepath.Dir(l.add(tenMinutes(id, 0, training))), metadata))
		}
		_, err := l.try(l.dir)
		logtest.Must(t, err)
		logtest.Equal(t, "the jobs", l.jobGPUs(), want)
	}
}

func TestAnEarlierRunDoesNotPartTheRanks(t *testing.T) {
	l, crashed := newLab(t), tenMinutes("crashed", 0, training, training)
	crashed.Samples = 2
	l.add(crashed)
	l.add(tenMinutes("rank0", together-time.Second, training, training))
	l.add(tenMinutes("rank1", together+time.Second, training, training))
	l.imports(l.dir, Summary{Jobs: []string{"crashed", "rank0"}, Imported: 2, Merged: 1, Inferred: 2})
}

func TestALongSweepIsReadInBatches(t *testing.T) {
	const ranks = 3
	var files []file
	for i := range 300 {
		files = append(files, file{identity: identity{start: day.Add(time.Duration(i/ranks)*time.Minute + time.Duration(i%ranks)*time.Second)}})
	}
	read := 0
	for _, batch := range batches(files) {
		if read += len(batch); len(batch) > maxBatch || len(batch)%ranks != 0 {
			t.Errorf("a batch has %d files", len(batch))
		}
	}
	logtest.Equal(t, "the files in all", read, len(files))
}

func TestRanksImportedOneByOneCountOnce(t *testing.T) {
	l, quiet := newLab(t), tenMinutes("rank1", 0, training, training)
	quiet.Row = nil
	l.imports(l.add(quiet), Summary{Jobs: []string{"rank1"}, Imported: 1, Inferred: 1})
	l.imports(l.add(tenMinutes("rank0", time.Second, training, training)), Summary{Jobs: []string{"rank1"}, Updated: 1, Inferred: 1})
	quiet.ID = "rank2"
	l.imports(l.add(quiet), Summary{Jobs: []string{"rank1"}, Merged: 1})
	logtest.Equal(t, "the runs, and rank 0's last step", []any{len(l.runs()), l.runs()[0].Steps.Last}, []any{1, int64(390)})
}

func TestAResumedRunStaysInItsJob(t *testing.T) {
	l, first := newLab(t), tenMinutes("a", 0, busy)
	first.Name = "base"
	l.imports(l.add(first), Summary{Jobs: []string{"base-a"}, Imported: 1})
	l.imports(l.add(tenMinutes("a", time.Hour, busy)), Summary{Jobs: []string{"base-a"}, Imported: 1})
	logtest.Equal(t, "the runs", l.jobGPUs(), []string{"base-a 0", "base-a 0"})
}

func TestOnlyTheTrainersOwnStepsShowRedoneWork(t *testing.T) {
	onlyLoss := func(int) []any { return []any{"loss", 1} }
	for want, row := range map[bool]func(int) []any{true: wandbtest.Steps, false: onlyLoss} {
		l, first, second := newLab(t), tenMinutes("a", 0, busy), tenMinutes("a", time.Hour, busy)
		first.Row, second.Row, first.ExitCode = row, row, nil
		l.add(first)
		l.add(second)
		l.imports(l.dir, Summary{Jobs: []string{"a"}, Imported: 2})
		report, err := recording.Load(l.root, func(err error) { t.Error(err) }, nil)
		logtest.Must(t, err)
		isRedone := slices.ContainsFunc(report.Findings, func(f analysis.Finding) bool { return f.Kind == analysis.Restarted })
		logtest.Equal(t, "the starts, and redone work", []any{len(report.Jobs[0].Starts), isRedone}, []any{2, want})
	}
}

func TestJobNames(t *testing.T) {
	for want, id := range map[string]identity{
		"llama-lr-3e-4-x1": {id: "x1", name: "llama, lr=3e-4", project: "p"},
		"ft-x1":            {id: "x1", name: `C:\Users\ada\ft\`},
		"vision-x1":        {id: "x1", project: "vision"},
		"x1":               {id: "x1", project: "uncategorized", name: ".."},
		"events-模型-etc":    {id: "../../etc", name: "tfevents\x1b 模型"},
		"run":              {id: "/"},
	} {
		logtest.Equal(t, want, jobName(id), want)
	}
}

func TestRealRuns(t *testing.T) {
	l := newLab(t)
	got, err := l.try(logtest.RealData(t, "runs"))
	logtest.Must(t, err)
	logtest.Equal(t, "jobs, runs and warnings", []any{len(got.Jobs), len(l.runs()), l.warnings}, []any{60, 60, ""})
}

func TestSeveralFilesAreOneImport(t *testing.T) {
	l := newLab(t)
	a := l.add(tenMinutes("a", 0, busy))
	got, err := l.try(l.add(tenMinutes("cpu", 2*time.Hour)), a, l.add(tenMinutes("b", time.Hour, busy)), a)
	logtest.Must(t, err)
	logtest.Equal(t, "the summary", got, Summary{Jobs: []string{"a", "b"}, Imported: 2, WithoutGPUs: 1})
	logtest.Equal(t, "a directory with runs, a file and an empty one", []bool{HasRuns(l.dir), HasRuns(a), HasRuns(t.TempDir())}, []bool{true, false, false})
}
