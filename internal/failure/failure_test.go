package failure

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/rogpeppe/go-internal/txtar"

	"github.com/gpuboard/gpuboard/internal/frame"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func readCase(t testing.TB, name string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("testdata/cases", name))
	must(t, err)
	return string(data)
}

func find(hasFailed bool, outputs ...string) *Result {
	f := Finder{HasFailed: hasFailed}
	for i, output := range outputs {
		f.Add(fmt.Sprint("output", i), output)
	}
	return f.Root()
}

func (r *Result) describe() string {
	if r == nil {
		return "none"
	}
	return describe(&r.Failure)
}

// describe gives what is known of a failure in a line.
func describe(f *frame.Failure) string {
	if f == nil {
		return "none"
	}
	words := []string{f.Cause, f.Reason, f.Exception}
	add := func(is bool, text ...any) {
		if is {
			words = append(words, fmt.Sprint(text...))
		}
	}
	if f.Rank != nil {
		add(true, "rank ", *f.Rank)
	}
	add(f.LastSeen, "last seen")
	add(f.File != "", f.File, ":", f.Line, " ", f.Function)
	add(f.Signal != "", f.Signal)
	add(f.ExitCode != 0, "status ", f.ExitCode)
	add(f.AllRanks, "all ", f.FailedRanks)
	add(f.Secondary, "secondary")
	add(f.Xid != 0, "Xid ", f.Xid)
	return strings.Join(strings.Fields(strings.Join(words, " ")), " ")
}

func TestCases(t *testing.T) {
	type answer struct {
		Cause, Exception, File, Function string
		Rank                             *int
		Line                             int
	}
	var cases map[string]answer
	must(t, json.Unmarshal([]byte(readCase(t, "expected.json")), &cases))
	for name, want := range cases {
		for _, hasFailed := range []bool{false, want.Cause != ""} {
			var got answer
			if r := find(hasFailed, readCase(t, name)); r != nil {
				got = answer{r.Cause, r.Exception, r.File, r.Function, r.Rank, r.Line}
			}
			if diff := cmp.Diff(want, got); diff != "" {
				t.Errorf("%s, known to have failed: %v (-want +got):\n%s", name, hasFailed, diff)
			}
		}
	}
}

func shapes(t testing.TB) []txtar.File {
	archive, err := txtar.ParseFile("testdata/shapes.txtar")
	must(t, err)
	return archive.Files
}

func TestShapes(t *testing.T) {
	for _, file := range shapes(t) {
		want, output, _ := strings.Cut(string(file.Data), "\n")
		for spelling, output := range map[string]string{
			"plain":   output,
			"CRLF":    strings.ReplaceAll(output, "\n", "\r\n"),
			"NBSP":    strings.ReplaceAll(output, " ", "\u00a0"),
			"colours": "\x1b[31m" + strings.ReplaceAll(output, "\n", "\x1b[0m\n\x1b[1;31m"),
		} {
			if got := find(false, output).describe(); got != want {
				t.Errorf("%s (%s): found %q, want %q", file.Name, spelling, got, want)
			}
		}
	}
}

func TestTheRootOutranksOtherNodesInAnyOrder(t *testing.T) {
	timeout, healthy := readCase(t, "nccl-timeout.log"), readCase(t, "healthy-ignored.log")
	for _, name := range []string{"cuda-oom-shared-gpu.log", "segfault.log", "host-oom.log", "hydra-chained.log", "slurm-time-limit.log"} {
		root := readCase(t, name)
		want := find(false, root).describe()
		for _, outputs := range [][]string{{timeout, healthy, root}, {root, timeout, healthy}} {
			got := find(false, outputs...)
			if got.describe() != want || got.Output != fmt.Sprint("output", slices.Index(outputs, root)) {
				t.Errorf("%s: found %q in %s, want %q", name, got.describe(), got.Output, want)
			}
		}
	}
}

func TestACaughtExceptionExplainsOnlyAnExitThatFollowsSoon(t *testing.T) {
	const caught = "Traceback (most recent call last):\n  File \"fit.py\", line 30, in load\nOSError: gone\n"
	for lines, want := range map[int]string{maxLinesBeforeExit - 2: "exception OSError fit.py:30 load", maxLinesBeforeExit: "none"} {
		if got := find(true, caught+strings.Repeat("cleaning up\n", lines)).describe(); got != want {
			t.Errorf("before %d lines: found %q, want %q", lines, got, want)
		}
	}
}

func TestTheFiguresOfAnAllocatorsMessage(t *testing.T) {
	for message, want := range map[string]frame.GPUMemory{
		"CUDA out of memory. Tried to allocate 512.00 MiB. GPU 0 has a total capacty of 80.00 GiB of which 256.00 MiB is free. " +
			"Including non-PyTorch memory, this process has 60.00 GiB memory in use. Of the allocated memory 50.00 GiB is allocated " +
			"by PyTorch, and 8.00 GiB is reserved by PyTorch but unallocated.": {
			RequestedGiB: 0.5, CapacityGiB: 80, FreeGiB: 0.25, ProcessGiB: 60, AllocatedGiB: 50, UnallocatedGiB: 8,
		},
		"CUDA out of memory. Tried to allocate 2.00 GiB (GPU 0; 40.00 GiB total capacity; 30.00 GiB already allocated; " +
			"0 bytes free; 38.00 GiB reserved in total by PyTorch)": {RequestedGiB: 2, CapacityGiB: 40, AllocatedGiB: 30, UnallocatedGiB: 8},
		"RESOURCE_EXHAUSTED: Out of memory while trying to allocate 4294967296 bytes.": {RequestedGiB: 4},
	} {
		if diff := cmp.Diff(&want, parseGPUMemory(message)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", message, diff)
		}
	}
}

// A message can look like any part of a traceback.
func TestNoMessageGetsIntoAFailure(t *testing.T) {
	const start = "Traceback (most recent call last):\n  File \"fit.py\", line 9, in <module>\n    main()\n"
	for _, end := range []string{
		"ValueError: hunter2",
		"ValueError: bad\nhunter2: yes\nhunter2Error: x\nHunter2Error: x",
		"ValueError: bad\n  File \"hunter2.py\", line 3, in hunter2\nHunter2Error: x",
		"ValueError: bad\n" + strings.Repeat("row\n", 12) + "  File \"hunter2.py\", line 3, in hunter2\nHunter2Error: x",
		"hunter2\nValueError: bad",
		"Hunter2: token",
		"torch.OutOfMemoryError: CUDA out of memory. Tried to allocate hunter2",
		"ValueError: x\nFatal Python error: hunter2",
	} {
		for _, hasFailed := range []bool{false, true} {
			stored, err := json.Marshal(find(hasFailed, start+end+"\n").Failure)
			must(t, err)
			if bytes.Contains(bytes.ToLower(stored), []byte("hunter2")) {
				t.Errorf("%q is stored as %s", end, stored)
			}
		}
	}
}

func FuzzFinder(f *testing.F) {
	names, err := filepath.Glob("testdata/cases/*.log")
	must(f, err)
	for _, name := range names {
		f.Add(readCase(f, filepath.Base(name)), false)
	}
	for _, file := range shapes(f) {
		f.Add(string(file.Data), true)
	}
	f.Fuzz(func(t *testing.T, data string, hasFailed bool) {
		output, err := Tail(strings.NewReader(data))
		if err != nil {
			return
		}
		r := find(hasFailed, output)
		if again := find(hasFailed, output); again.describe() != r.describe() {
			t.Errorf("found %q, and then %q", r.describe(), again.describe())
		}
		if r == nil {
			return
		}
		if _, err := json.Marshal(r.Failure); err != nil || len(r.Message) > maxMessage+len("...") || strings.ContainsAny(r.Exception, " \n:") {
			t.Errorf("found %+v: %v", r, err)
		}
		if r.Rank != nil && *r.Rank < 0 {
			t.Errorf("the rank is %d", *r.Rank)
		}
	})
}

func BenchmarkFinder(b *testing.B) {
	for name, unit := range map[string]string{
		"steps": "step 10 loss 2.5443 lr 0.001\n", "failures": readCase(b, "torchrun-peer-cascade.log"),
		"one line": "x [", "verdicts": "Killed\n", "code": " x\n", "rich's rows": "│x\n",
	} {
		output := "╭─ " + tracebackHeader + "\n" + strings.Repeat(unit, TailBytes/len(unit))
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				find(true, output)
			}
		})
	}
}
