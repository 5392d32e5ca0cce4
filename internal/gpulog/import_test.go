package gpulog

import (
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"github.com/gpuboard/gpuboard/internal/export"
	"github.com/gpuboard/gpuboard/internal/gpulog/row"
	"github.com/gpuboard/gpuboard/internal/logdir"
	"github.com/gpuboard/gpuboard/internal/recording"
	"github.com/gpuboard/gpuboard/internal/render"
	"github.com/gpuboard/gpuboard/internal/testutil/logtest"
)

var (
	quiet = Options{Zone: time.UTC, Note: func(string) {}}
	live  = Options{Zone: time.UTC, Note: func(string) {}, Live: true}
)

func importReal(t *testing.T, name, columns string) (root string) {
	f, err := os.Open(logtest.RealData(t, name))
	logtest.Must(t, err)
	defer f.Close()
	o, root := quiet, t.TempDir()
	o.Columns = columns
	_, _, err = Import(t.Context(), f, root, "x", o)
	logtest.Must(t, err)
	return root
}

// The expected values were computed with pandas.
func TestRealLogs(t *testing.T) {
	for _, tt := range []struct {
		name, columns string
		gpus, samples int
		loads         []string
		peaks         []float64
	}{
		{"standard.csv", "", 1, 107, []string{"3.673"}, []float64{1094}},
		{"eight-gpus-own-header.csv", "", 8, 639, []string{"98.63", "98.18"}, nil},
		{"repeated-header.csv", "", 1, 40, []string{"94.8"}, nil},
		{"no-header-units.csv", "timestamp,utilization.gpu,utilization.memory,memory.used,memory.free,temperature.gpu,power.draw", 1, 1923, []string{"1.431"}, []float64{20137}},
		{"four-gpus-no-header-no-index.csv", "timestamp,utilization.gpu,memory.used", 4, 97, nil, []float64{11409, 10851, 10911, 13325}},
		{"v100.dmon", "", 1, 749, []string{"8.518"}, nil},
		{"header-mid-file.dmon", "", 1, 32, []string{"90"}, nil},
		{"slow-start.dmon", "", 1, 580, nil, nil},
		{"brief-work.csv", "", 1, 652, nil, nil},
	} {
		r, err := recording.Load(importReal(t, "smi-logs/"+tt.name, tt.columns), func(err error) { t.Error(err) }, nil)
		logtest.Must(t, err)
		gpus := r.Runs[0].GPUs
		logtest.Equal(t, tt.name, []int{len(gpus), gpus[0].Samples, gpus[len(gpus)-1].Samples}, []int{tt.gpus, tt.samples, tt.samples})
		for i, want := range tt.loads {
			logtest.Equal(t, tt.name+" load", fmt.Sprintf("%.4g", gpus[i].LoadMean), want)
		}
		for i, want := range tt.peaks {
			logtest.Equal(t, tt.name+" peak", float64(gpus[i].MemoryPeakGiB)*1024, want)
		}
		if tt.gpus == 8 && (len(r.Findings) > 0 || r.Runs[0].TooShort) {
			t.Errorf("the healthy run:\n%s", render.Text(r, render.Style{}))
		}
	}
}

func TestRealTables(t *testing.T) {
	across := func(l *logtest.Log, name string, sample int) (values []float64) {
		for i := 0; l.Values[fmt.Sprintf("GPU_%d/%s", i, name)] != nil; i++ {
			values = append(values, l.Values[fmt.Sprintf("GPU_%d/%s", i, name)][sample])
		}
		return values
	}
	l := logtest.Read(importReal(t, "smi-logs/table-470-one-waits.log", ""))
	logtest.Equal(t, "470", [][]float64{across(l, "load", 0), across(l, "memory_used_gib", 0), across(l, "power_w", 0), l.Values["GPU_1/load"]},
		[][]float64{{0, 100}, {14778.0 / 1024, 14912.0 / 1024}, {64, 78}, {100}})
	l = logtest.Read(importReal(t, "smi-logs/table-535.log", ""))
	logtest.Equal(t, "535", [][]float64{across(l, "load", 0), across(l, "load", 4)}, [][]float64{{0, 0, 48, 83, 0, 0}, {0, 0, 0, 16, 0, 0}})
	logtest.Equal(t, "535's tables", len(l.Values["GPU_5/load"]), 5)
	l = logtest.Read(importReal(t, "smi-logs/table-545-eight-gpus.log", ""))
	logtest.Equal(t, "545", across(l, "load", 1), []float64{0, 0, 0, 11, 0, 7, 0, 0})
	logtest.Equal(t, "545's seconds", l.Steps["GPU_7/load"], []int64{0, 14})
}

func TestARealLogOfAMD(t *testing.T) {
	r, err := recording.Load(importReal(t, "smi-logs/mi300x-own-header.csv", ""), func(err error) { t.Error(err) }, nil)
	logtest.Must(t, err)
	gpus := r.Runs[0].GPUs
	logtest.Equal(t, "GPUs and samples", []int{len(gpus), gpus[0].Samples, gpus[7].Samples}, []int{8, 538, 538})
	logtest.Equal(t, "load and peak", fmt.Sprintf("%.2f %.2f", gpus[0].LoadMean, gpus[0].MemoryPeakGiB), "26.88 165.91")
}

func TestRealCaptures(t *testing.T) {
	for name, want := range map[string][]float64{
		"h100": {100, 19818, 81559, 631.95}, "h100-mig": {-1, 11125, 81559, 433.78},
		"rtx4080": {7, 1474, 16376, 84.24}, "rtx2080-windows": {7, 1296, 8192, 97.43},
	} {
		l := logtest.Read(importReal(t, "smi-captures/"+name+".query-gpu.csv", ""))
		used := l.Last("GPU_0/memory_used_gib") * 1024
		logtest.Equal(t, name, []float64{l.Last("GPU_0/load"), used, 100 * used / l.Last("GPU_0/memory_utilization"), l.Last("GPU_0/power_w")}, want)
		l = logtest.Read(importReal(t, "smi-captures/"+name+".dmon", ""))
		logtest.Equal(t, name+".dmon", len(l.Values["GPU_0/power_w"]), 5)
	}
}

func TestALiveLogShowsAsItArrives(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		root := t.TempDir()
		r, w := io.Pipe()
		defer w.Close()
		go func() { _, _, _ = Import(t.Context(), r, root, "x", live) }()
		fmt.Fprint(w, standard)
		synctest.Wait()
		logtest.Equal(t, "load", logtest.Read(root).Values["GPU_1/load"], []float64{5, 6, 7})
		w.Close()
		synctest.Wait()
	})
}

func TestALiveLogOfEachFormShowsAsItArrives(t *testing.T) {
	noIndex := node{gpus: 2, sweeps: 12, within: time.Millisecond, interval: time.Second}.log(1)
	for log, samples := range map[string]int{loop(smiTable): 3, loop(gpustatSweep): 3, noIndex: 12} {
		synctest.Test(t, func(t *testing.T) {
			root := t.TempDir()
			r, w := io.Pipe()
			go func() { _, _, _ = Import(t.Context(), r, root, "x", live) }()
			for line := range strings.Lines(log) {
				fmt.Fprint(w, line)
			}
			synctest.Wait()
			logtest.Equal(t, log, len(logtest.Read(root).Values["GPU_1/load"]), samples)
			w.Close()
			synctest.Wait()
		})
	}
}

func TestALiveLogIsRefusedWithoutWaitingForItsEnd(t *testing.T) {
	for log, want := range map[string]string{fixture(t, "pmon.log"): "pmon", strings.Repeat("1, 2\n", 2*row.MaxEarly): "--columns"} {
		endless := io.MultiReader(strings.NewReader(log), iotest.ErrReader(errors.New("it read on")))
		_, _, err := Import(t.Context(), endless, t.TempDir(), "x", live)
		logtest.Fails(t, err, want)
	}
}

// refusedLate is a log that is refused after many of its sweeps have been written.
var refusedLate = "index,load\n" + strings.Repeat("0,1\n", 8*row.MaxHeld) + "9000,1\n"

func TestALateRefusalKeepsOnlyALiveLog(t *testing.T) {
	dir := t.TempDir()
	_, _, err := Import(t.Context(), strings.NewReader(refusedLate), filepath.Join(dir, "file", "logs"), "x", quiet)
	logtest.Fails(t, err, "256 GPUs")
	left, _ := os.ReadDir(dir)
	logtest.Equal(t, "what is left", len(left), 0)

	_, _, err = Import(t.Context(), strings.NewReader(refusedLate), dir, "x", live)
	logtest.Fails(t, err, "256 GPUs")
	logtest.Equal(t, "samples are kept", len(logtest.Read(dir).Values["GPU_0/load"]) >= 7*row.MaxHeld, true)
}

func TestTheEventFileIsNamedLikeARecordings(t *testing.T) {
	for _, o := range []Options{quiet, live} {
		synctest.Test(t, func(t *testing.T) {
			summary, _, err := Import(t.Context(), strings.NewReader(standard), t.TempDir(), "x", o)
			logtest.Must(t, err)
			files, _ := filepath.Glob(filepath.Join(summary.Dir, "*"))
			logtest.Equal(t, "files", files, []string{filepath.Join(summary.Dir, logdir.FileName(time.Now(), 0))})
		})
	}
}

func TestImpossibleValuesAreLeftOutAndSaidOnce(t *testing.T) {
	const wrapped = 1<<44 - 1
	log := "time,index,temperature,power,power.limit,memory.used,memory.total\n" + lines(40, func(i int) string {
		values := []any{1749808800 + i/2, i % 2, 100, 130, 115, 1024, 8192} // a real extreme, and a burst over the limit
		switch i % 10 {
		case 2, 3:
			values[2] = 511
		case 4:
			values[3], values[4] = 900, "[N/A]" // only the limit of earlier rows rules it out
		case 6:
			values[5] = wrapped
		case 8:
			values[6] = wrapped
		}
		return fmt.Sprintf("%v,%v,%v,%v,%v,%v,%v\n", values...)
	})
	o, dir, said := quiet, t.TempDir(), ""
	o.Note = func(note string) { said += note + "\n" }
	_, _, err := Import(t.Context(), strings.NewReader(log), dir, "x", o)
	logtest.Must(t, err)
	l := logtest.Read(dir)
	for name, want := range map[string]float64{"temperature_c": 100, "power_w": 130, "memory_used_gib": 1} {
		logtest.Equal(t, name, slices.DeleteFunc(l.Values["GPU_0/"+name], math.IsNaN), slices.Repeat([]float64{want}, 16))
		logtest.Equal(t, said, strings.Count(said, "impossible values of "+name), 1)
	}
	logtest.Equal(t, "notes in the recording", len(l.Events), strings.Count(said, "impossible values"))
}

func TestALiveLogMayBeginWithAnotherProgram(t *testing.T) {
	_, _, err := Import(t.Context(), strings.NewReader("==NVSMI LOG==\nAttached GPUs : 2\n"+standard), t.TempDir(), "x", live)
	logtest.Must(t, err)
}

type interrupt func()

func (i interrupt) Read([]byte) (int, error) { i(); return 0, nil }

func TestAnInterruptedImportLeavesNothing(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	dir := t.TempDir()
	_, _, err := Import(ctx, io.MultiReader(strings.NewReader(standard), interrupt(cancel)), filepath.Join(dir, "a", "b"), "x", quiet)
	logtest.Fails(t, err, "canceled")
	left, _ := os.ReadDir(dir)
	logtest.Equal(t, "what is left", len(left), 0)
}

// Any log, in any dialect, comes out of import and export with its own times and values.
func TestRoundTrip(t *testing.T) {
	base := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		gpus, sweeps := rapid.IntRange(1, 9).Draw(t, "gpus"), rapid.IntRange(4, 12).Draw(t, "sweeps")
		delimiter := rapid.SampledFrom([]string{", ", ",", ";", "\t"}).Draw(t, "delimiter")
		end := rapid.SampledFrom([]string{"\n", "\r\n"}).Draw(t, "line end")
		units := rapid.SampledFrom([][3]string{{}, {" %", " MiB", " W"}}).Draw(t, "units")
		order := rapid.Permutation([]int{0, 1, 2, 3, 4}).Draw(t, "columns")
		if rapid.Bool().Draw(t, "no index") {
			order = slices.DeleteFunc(order, func(i int) bool { return i == 1 })
		}
		var log strings.Builder
		line := func(cells ...string) {
			for i, column := range order {
				log.WriteString(strings.Repeat(delimiter, min(i, 1)) + cells[column])
			}
			log.WriteString(end)
		}
		line("timestamp", "index", "utilization.gpu [%]", "memory.used [MiB]", "power.draw [W]")
		want := map[string]float32{}
		for sweep := range sweeps {
			second := int64(1.7e9) + int64(2*sweep)
			for gpu := range gpus {
				load, mib, watts := rapid.IntRange(0, 100).Draw(t, "load"), rapid.IntRange(0, 200_000).Draw(t, "MiB"), float64(rapid.IntRange(-1, 99_999).Draw(t, "power"))/100
				power := fmt.Sprintf("%.2f%s", watts, units[2])
				if watts < 0 {
					power, watts = "[N/A]", math.NaN()
				} else if delimiter == ";" {
					power = strings.Replace(power, ".", ",", 1)
				}
				line(time.Unix(second, int64(gpu)*2e6).UTC().Format("2006/01/02 15:04:05.000"), strconv.Itoa(gpu), fmt.Sprint(load, units[0]), fmt.Sprint(mib, units[1]), power)
				for name, value := range map[string]float64{"load": float64(load), "memory_used_gib": float64(mib) / 1024, "power_w": watts} {
					if !math.IsNaN(value) {
						want[fmt.Sprintf("GPU_%d/%s %d", gpu, name, second)] = float32(value)
					}
				}
			}
		}
		root := filepath.Join(base, "logs")
		defer os.RemoveAll(root)
		var out strings.Builder
		_, _, err := Import(context.Background(), strings.NewReader(log.String()), root, "x", quiet)
		if err == nil {
			err = export.Write(&out, root, export.Options{Tags: []string{"GPU_*/load", "GPU_*/memory_used_gib", "GPU_*/power_w"}})
		}
		if err != nil {
			t.Fatalf("%v\n%s", err, &log)
		}
		rows, _ := csv.NewReader(strings.NewReader(out.String())).ReadAll()
		got := map[string]float32{}
		for _, row := range rows[1:] {
			if value, err := strconv.ParseFloat(row[4], 64); err == nil {
				got[row[1]+" "+row[3]] = float32(value)
			}
		}
		if fmt.Sprint(got) != fmt.Sprint(want) {
			t.Fatalf("%s\ngot  %v\nwant %v", &log, got, want)
		}
	})
}

func TestALongLog(t *testing.T) {
	var log strings.Builder
	var want []float64
	log.WriteString("time, index, load\n")
	for i := range 3000 {
		fmt.Fprintf(&log, "%d, 0, 1\n%[1]d, 1, 2\n%[1]d, 2, %d\n", 1_700_000_000+i, i%101)
		want = append(want, float64(i%101))
	}
	dir := t.TempDir()
	_, _, err := Import(t.Context(), strings.NewReader(log.String()), dir, "x", quiet)
	logtest.Must(t, err)
	logtest.Equal(t, "load", logtest.Read(dir).Values["GPU_2/load"], want)
	logtest.Equal(t, "the end", logtest.Read(dir).Texts["gpuboard/facts/end"], `{"end":true}`)

	file := filepath.Join(dir, "file")
	logtest.Must(t, os.WriteFile(file, nil, 0o666))
	for _, log := range []string{log.String(), standard} {
		_, _, err = Import(t.Context(), strings.NewReader(log), file, "x", quiet)
		logtest.Fails(t, err, "cannot write the event file")
	}
}
