//go:build linux && e2e

package e2e

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/gpuboard/gpuboard/internal/testutil/testbed"
	"github.com/gpuboard/gpuboard/internal/trainer/pystack"
)

// eachPython runs a test on conda-forge's build of each version, and on those
// that GPUBOARD_PYTHONS lists as PATH does.
func eachPython(t *testing.T, test func(m *machine, python string)) {
	pythons := map[string]string{}
	for minor := range pystack.Layouts {
		name := fmt.Sprint("python3.", minor)
		pythons[name] = filepath.Join(testbed.Tool(t, name), name)
	}
	for _, python := range filepath.SplitList(os.Getenv("GPUBOARD_PYTHONS")) {
		pythons[python] = python
	}
	for name, python := range pythons {
		t.Run(name, func(t *testing.T) { test(newMachine(t), python) })
	}
}

// converse starts a command, and returns its PID, its input and its lines of output.
func (m *machine) converse(argv ...string) (int, io.Writer, *bufio.Scanner) {
	cmd := m.command(argv...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	in, err := cmd.StdinPipe()
	must(m, err)
	out, err := cmd.StdoutPipe()
	must(m, err)
	m.Start(cmd)
	return cmd.Process.Pid, in, bufio.NewScanner(out)
}

// callsOf reads a stack, and gives its calls with base names.
func callsOf(r *pystack.Reader, pid int) (calls []string) {
	for _, s := range r.Read(pystack.Request{Read: []int{pid}, Whole: []int{pid}}).Stacks {
		for _, c := range s.Calls {
			c.File = path.Base(c.File)
			calls = append(calls, c.String())
		}
	}
	return calls
}

func TestOffsetsAreThoseOfTheHeaders(t *testing.T) {
	eachPython(t, func(m *machine, python string) {
		var minor int
		var include string
		_, err := fmt.Sscan(m.output(python, "-c", "import sys, sysconfig; print(sys.version_info.minor, sysconfig.get_path('include'))"), &minor, &include)
		must(m, err)
		m.output("gcc", "-I", include, "-o", "offsets", "stacks/offsets.c")
		var want pystack.Layout
		must(m, json.Unmarshal([]byte(m.output("./offsets")), &want))
		if diff := cmp.Diff(want, pystack.Layouts[minor]); diff != "" {
			m.Error(diff)
		}
	})
}

func TestStacksAreThoseThatPythonGives(t *testing.T) {
	eachPython(t, func(m *machine, python string) {
		pid, in, out := m.converse(python, "stacks/stands.py")
		var r pystack.Reader
		places := 0
		for ; out.Scan(); places++ {
			var want, got []string
			must(m, json.Unmarshal(out.Bytes(), &want))
			m.until("the program to stand", func() bool {
				got = callsOf(&r, pid)
				return len(got) > 0 && got[0] == "stands.py:17 in stand"
			})
			if diff := cmp.Diff(want, got[1:]); diff != "" {
				m.Error(diff)
			}
			fmt.Fprintln(in)
		}
		if places != 43 {
			m.Errorf("it stood in %d places", places)
		}
	})
}

func TestStacksOfARunningThreadHoldTogether(t *testing.T) {
	const samples = 10000 // mixed stacks come in bursts, which a shorter run does not average out
	possible := regexp.MustCompile(`^((count )?(down ){1,11}|other )?<module> $`)
	eachPython(t, func(m *machine, python string) {
		pid, _, out := m.converse(python, "stacks/races.py")
		out.Scan()
		var r pystack.Reader
		dropped, wrong := 0, 0
		for range samples {
			functions := ""
			for _, c := range callsOf(&r, pid) {
				functions += c[strings.LastIndexByte(c, ' ')+1:] + " "
			}
			if functions == "" {
				dropped++
			} else if !possible.MatchString(functions) {
				wrong++
			}
		}
		m.Logf("of %d: %d dropped, %d wrong", samples, dropped, wrong)
		if dropped > samples/2 || wrong > samples/10 {
			m.Fail()
		}
	})
}

func TestPythonIsFoundAgainAfterExec(t *testing.T) {
	m := newMachine(t)
	const second = "import os; print(flush=True); os.read(0, 1)"
	first := "import os, sys; print(flush=True); os.read(0, 1); os.environ['RANK'] = '5'; os.execv(sys.argv[1], sys.argv[1:])"
	pid, in, out := m.converse("sh", "-c", `echo; read x; exec "$@"`, "sh",
		filepath.Join(testbed.Tool(t, "python3.10"), "python"), "-c", first,
		filepath.Join(testbed.Tool(t, "python3.14"), "python"), "-c", second)
	var r pystack.Reader
	for _, want := range []string{"false -1 0", "true -1 1", "true 5 1"} {
		out.Scan()
		m.until(want, func() bool {
			reply := r.Read(pystack.Request{Identify: []int{pid}})
			return fmt.Sprint(reply.Processes[0].Python, reply.Processes[0].Rank, len(reply.Stacks)) == want
		})
		fmt.Fprintln(in)
	}
}

func TestMarkersNameRealFunctions(t *testing.T) {
	m := newMachine(t)
	var rows [][2]string
	for _, marker := range pystack.Markers {
		rows = append(rows, [2]string{strings.Replace(marker.File, "<frozen importlib._bootstrap>", "importlib/_bootstrap.py", 1), marker.Functions})
	}
	input, err := json.Marshal(rows)
	must(t, err)
	absent := map[string]int{}
	sets := []string{"trainers", "python3.14", "programs", "wandb"} // the last for its TensorBoard
	for _, set := range sets {
		cmd := exec.Command(filepath.Join(testbed.Tool(t, set), "python"), m.Path("stacks/markers.py"))
		cmd.Stdin, cmd.Stderr = bytes.NewReader(input), t.Output()
		out, err := cmd.Output()
		must(t, err)
		for _, line := range slices.Compact(slices.Sorted(strings.Lines(string(out)))) {
			if top, ok := strings.CutPrefix(strings.TrimSpace(line), "absent "); ok {
				absent[top]++
			} else {
				t.Errorf("%s: %s", set, line)
			}
		}
	}
	maps.DeleteFunc(absent, func(_ string, n int) bool { return n < len(sets) })
	// docs/stacks.md names these as unchecked.
	want := []string{"deepspeed", "jax", "jupyter_server", "keras", "ray"}
	if diff := cmp.Diff(want, slices.Sorted(maps.Keys(absent))); diff != "" {
		t.Error(diff)
	}
}

func TestEveryThreadIsReadWithItsID(t *testing.T) {
	eachPython(t, func(m *machine, python string) {
		pid, _, out := m.converse(python, "stacks/threads.py")
		out.Scan()
		var want map[string]int
		must(m, json.Unmarshal(out.Bytes(), &want))
		var r pystack.Reader
		m.until(fmt.Sprint("the threads ", want), func() bool {
			got := map[string]int{}
			for _, s := range r.Read(pystack.Request{Read: []int{pid}, Threads: []int{pid}}).Stacks {
				for _, thread := range s.Threads {
					got[thread.Place.Function] = thread.ID
				}
			}
			return maps.Equal(got, want)
		})
	})
}

func TestARankIsKnownAfterSetproctitle(t *testing.T) {
	const program = "import os, setproctitle; setproctitle.setproctitle('trainer ' * 40); print(flush=True); os.read(0, 1)"
	m := newMachine(t)
	pid, _, out := m.converse("env", "RANK=11", "LOCAL_RANK=3", "CUDA_VISIBLE_DEVICES=4,5", filepath.Join(testbed.Tool(t, "programs"), "python"), "-c", program)
	out.Scan()
	if environ, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", pid)); bytes.Contains(environ, []byte("RANK")) {
		t.Fatal("the environment was not overwritten")
	}
	if p := new(pystack.Reader).Read(pystack.Request{Identify: []int{pid}}).Processes[0]; p.Rank != 11 || p.LocalRank != 3 || p.Devices != "4,5" {
		t.Errorf("got %+v", p)
	}
}
