//go:build linux && e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/gpuboard/gpuboard/internal/testutil/logtest"
	"github.com/gpuboard/gpuboard/internal/testutil/testbed"
	"github.com/gpuboard/gpuboard/internal/trainer/pystack"
)

const loops = "stacks/loops.py"

func TestOpcodesAreThoseOfEachPython(t *testing.T) {
	eachPython(t, func(m *machine, python string) {
		minor, err := strconv.Atoi(m.output(python, "-c", "import sys; print(sys.version_info.minor)"))
		must(m, err)
		var want pystack.Opcodes
		must(m, json.Unmarshal([]byte(m.output(python, "stacks/opcodes.py")), &want))
		if diff := cmp.Diff(want, pystack.OpcodesOf[minor]); diff != "" {
			m.Error(diff)
		}
	})
}

// stackOf returns a zero Stack if none could be read.
func stackOf(r *pystack.Reader, pid int) (stack pystack.Stack) {
	for _, stack = range r.Read(pystack.Request{Read: []int{pid}}).Stacks {
		break
	}
	return stack
}

func TestWaitsAreKnownByTheirInstruction(t *testing.T) {
	eachPython(t, func(m *machine, python string) {
		pid, in, out := m.converse(python, "stacks/instructions.py")
		var r pystack.Reader
		cases := 0
		for ; out.Scan(); cases++ {
			fields := strings.Split(out.Text(), "\t") // the operation, the file and the source
			m.until("the program to stand", func() bool {
				_, state, _ := strings.Cut(m.output("cat", fmt.Sprintf("/proc/%d/stat", pid)), ") ")
				return state[0] == 'S' && stackOf(&r, pid).Place.File == fields[1]
			})
			logtest.Equal(m, fields[2], stackOf(&r, pid).Op.String(), fields[0])
			fmt.Fprintln(in)
		}
		logtest.Equal(m, "cases", cases, 36)
	})
}

func TestBackwardGoesOnInTheAutogradThread(t *testing.T) {
	const script = "stacks/autograd_thread.py"
	m, bin := newTrainingMachine(t, 1)
	pid, _, out := m.converse(bin+"/python", script)
	out.Scan()
	var r pystack.Reader
	want := fmt.Sprint([]int{m.lineOf(script, "outer"), m.lineOf(script, "inner")})
	m.until("the lines "+want, func() bool {
		var lines []int
		for _, c := range stackOf(&r, pid).Path.Calls() {
			if !c.Library {
				lines = append(lines, c.Line)
			}
		}
		return fmt.Sprint(lines) == want
	})
}

func TestCellsAreNamedAfterTheirNotebook(t *testing.T) {
	m := newMachine(t)
	_, in, out := m.converse(filepath.Join(testbed.Tool(t, "programs"), "python"), "stacks/notebook.py")
	out.Scan()
	kernel, err := strconv.Atoi(out.Text())
	must(t, err)
	defer func() { fmt.Fprintln(in); out.Scan() }()
	var r pystack.Reader
	m.until("the cell to run", func() bool { return stackOf(&r, kernel).Place.Function == "décode" })
	got := fmt.Sprint(stackOf(&r, kernel).Path.Calls())
	logtest.Equal(t, "the calls", got, "[Cell In[2]:1 in <module> my train.ipynb cell 2:4 in décode]")
}

func runLoop(t *testing.T, name string) *machine {
	m := newMachine(t, "* gpus 1", "* gpm 0", "* load 0", "* power 72", "* used 512")
	m.output(gpuboard, "run", "--logdir=logs", "--", filepath.Join(testbed.Tool(t, "python3.12"), "python"), loops, name)
	return m
}

func TestLinesOnTheModelOfTheQueue(t *testing.T) {
	for _, name := range []string{"after_a_wait", "in_a_thread", "now_and_then"} {
		t.Run(name, func(t *testing.T) { runLoop(t, name).checkLines(loops, map[string]string{name: "other"}) })
	}
}

func TestTheProfileAtFullLoadTellsCallersApart(t *testing.T) {
	m := runLoop(t, "at_full_load")
	var report struct {
		Jobs []struct {
			Profile []struct {
				Percent     float64
				WaitsForGPU bool `json:"waits_for_gpu"`
				Callers     []struct{ Function string }
			}
		}
	}
	must(t, json.Unmarshal([]byte(m.output(gpuboard, "report", "--json", "logs")), &report))
	// The run gives about 65 stacks, so a share of five sixths has a standard error of 4.6 points.
	top := report.Jobs[0].Profile[0]
	if top.Percent < 65 || top.Percent > 99 || !top.WaitsForGPU || top.Callers[len(top.Callers)-1].Function != "validate" {
		t.Errorf("got %+v", report.Jobs[0].Profile)
	}
	for want, args := range map[string][]string{
		"validate, called at stacks/loops.py": {"report", "logs"},
		";validate (stacks/loops.py:":         {"export", "--format=folded", "logs"},
		"Rank 0 of ":                          {"report", "--stacks", "logs"},
	} {
		if got := m.output(append([]string{gpuboard}, args...)...); !strings.Contains(got, want) {
			t.Errorf("%v: no %q in\n%s", args, want, got)
		}
	}
}
