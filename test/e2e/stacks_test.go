//go:build linux && e2e

package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"html"
	"log/slog"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/gpuboard/gpuboard/internal/analysis"
	"github.com/gpuboard/gpuboard/internal/format"
	"github.com/gpuboard/gpuboard/internal/frame"
	"github.com/gpuboard/gpuboard/internal/logdir"
	"github.com/gpuboard/gpuboard/internal/testutil/logtest"
	"github.com/gpuboard/gpuboard/internal/testutil/testbed"
	"github.com/gpuboard/gpuboard/internal/trainer/pystack"
	"github.com/gpuboard/gpuboard/internal/trainer/pystack/sampler"
	"github.com/gpuboard/gpuboard/tfevents"
)

// signs returns all that the recording in "logs" has so far, and its files' bytes.
func (m *machine) signs() (signs frame.Signs, raw []byte) {
	files, err := filepath.Glob(m.Path("logs/gpu/*/events.*"))
	must(m, err)
	decoder := format.NewDecoder(func(f *frame.Frame) { signs.Merge(f.Signs) })
	for _, file := range files {
		data, err := os.ReadFile(file)
		must(m, err)
		raw = append(raw, data...)
		reader := tfevents.NewReader(bytes.NewReader(data))
		for e, err := reader.Next(); err == nil; e, err = reader.Next() {
			decoder.Add(e)
		}
	}
	return signs, raw
}

// untilSeen waits for a sighting such as "rank 1 on GPU 0 in save".
func (m *machine) untilSeen(want string) {
	m.Helper()
	m.until(want, func() bool {
		signs, _ := m.signs()
		return slices.ContainsFunc(signs.Sightings, func(s frame.Sighting) bool {
			return fmt.Sprintf("rank %d on GPU %d in %s", s.Rank, s.GPU, s.Place.Function) == want
		})
	})
}

// asNobody makes a command run as a user without rights, if the test has root's.
func (m *machine) asNobody(cmd *exec.Cmd) *exec.Cmd {
	const nobody = 65534
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if os.Getuid() != 0 {
		return cmd
	}
	cmd.SysProcAttr.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
	for _, dir := range []string{string(kit), filepath.Dir(m.Dir)} {
		must(m, os.Chmod(dir, 0o755))
	}
	for _, path := range []string{m.Dir, string(m.Script)} {
		must(m, os.Chown(path, nobody, nobody))
	}
	return cmd
}

func newIdleMachine(t *testing.T) (m *machine, python string) {
	m = newMachine(t, "* load 0", "* sm 0")
	must(t, os.Mkdir(m.Path("logs"), 0o777))
	m.write("logs/config.yaml", "") // "run" leaves an empty logdir alone
	return m, testbed.Tool(t, "python3.12") + "/python"
}

func withLogs(args ...string) []string {
	return slices.Concat([]string{gpuboard, args[0], "--logdir=logs", "--interval=200ms"}, args[1:])
}

func TestRanksThatStartLateOrAgainAreRead(t *testing.T) {
	m, python := newIdleMachine(t)
	const launcher = `
		RANK=8 LOCAL_RANK=0 "$0" stacks/waits.py early &
		until [ -e late ]; do sleep 0.1; done
		RANK=9 LOCAL_RANK=1 "$0" stacks/waits.py first
		RANK=9 LOCAL_RANK=1 CUDA_VISIBLE_DEVICES=1,0 "$0" stacks/waits.py second
		wait`
	m.start(withLogs("run", "--", "sh", "-c", launcher, python)...)
	m.untilSeen("rank 8 on GPU -1 in early")
	m.write("late", "")
	m.untilSeen("rank 8 on GPU 0 in early")
	m.untilSeen("rank 9 on GPU 1 in first")
	m.write("first", "")
	m.untilSeen("rank 9 on GPU 0 in second")

	signs, raw := m.signs()
	ranks := map[int]bool{}
	for _, s := range signs.Sightings {
		ranks[s.Rank] = true
	}
	logtest.Equal(t, "ranks", slices.Sorted(maps.Keys(ranks)), []int{8, 9})
	for _, private := range []string{m.Dir, filepath.Dir(filepath.Dir(python)), "os.path.exists"} {
		logtest.Equal(t, private+" is recorded", bytes.Contains(raw, []byte(private)), false)
	}
}

func TestWithStacksOffNoneIsRead(t *testing.T) {
	m, python := newIdleMachine(t)
	m.env = append(m.env, "GPUBOARD_STACKS=off")
	m.start(withLogs("run", "--", python, "stacks/waits.py", "early")...)
	m.until("some samples", func() bool { return len(logtest.Read(m.Path("logs")).Values["GPU_0/load"]) > 15 })
	signs, _ := m.signs()
	logtest.Equal(t, "sightings", signs.Sightings, nil)
}

func TestRecordReadsStacksOrSaysWhyNot(t *testing.T) {
	if os.Getuid() != 0 {
		t.Skip("it takes root to be two users, and to read a process that is no descendant")
	}
	m, python := newIdleMachine(t)
	pid, _, out := m.converse(python, "stacks/waits.py", "early")
	out.Scan()
	refused := m.asNobody(m.command(gpuboard, "record", "--logdir=refused", "--duration=3s", "--pid", strconv.Itoa(pid)))
	refused.Stderr = nil
	said, err := refused.CombinedOutput()
	must(t, err)
	if strings.Count(string(said), "no Python stacks") != 1 || !strings.Contains(string(said), "run gpuboard as the job's user") {
		t.Errorf("it said:\n%s", said)
	}
	m.start(withLogs("record", "--pid", strconv.Itoa(pid))...)
	m.untilSeen("rank 0 on GPU -1 in early")
}

func TestCausesInPyTorchWithoutRoot(t *testing.T) {
	const script = "stacks/slow_torch.py"
	m, bin := newTrainingMachine(t, 1)
	if err := m.asNobody(m.command(bin+"/python", "-V")).Run(); err != nil {
		t.Skipf("other users cannot reach the tools: %v", err)
	}
	must(t, m.asNobody(m.command(gpuboard, "run", "--logdir=logs", "--", bin+"/python", script)).Run())
	m.checkCauses(script)

	signs, _ := m.signs()
	busy, atLine := 0, 0
	for _, s := range signs.Sightings {
		if s.Worker && s.Place.Phase == frame.PhaseData {
			if busy += s.Count; s.Place.Call == (frame.Call{File: script, Line: m.lineOf(script, "worker"), Function: "__getitem__"}) {
				atLine += s.Count
			}
		}
	}
	if atLine < 20 || atLine < busy*4/5 {
		t.Errorf("the worker was at its slow line in %d of %d sightings", atLine, busy)
	}
}

func TestCausesInLightningUnderAShell(t *testing.T) {
	m, bin := newTrainingMachine(t, 1)
	m.output(gpuboard, "run", "--logdir=logs", "--", "sh", "-c", `"$0" stacks/slow_lightning.py && echo done`, bin+"/python")
	m.checkCauses("stacks/slow_lightning.py")
}

func TestCausesInTransformersUnderAccelerate(t *testing.T) {
	m, bin := newTrainingMachine(t, 1)
	m.output(gpuboard, "run", "--logdir=logs", "--", bin+"/accelerate", "launch", "--cpu", "--num_processes=1", "stacks/slow_transformers.py")
	m.checkCauses("stacks/slow_transformers.py")
}

func TestTensorBoardShowsWholeStacksAsText(t *testing.T) {
	eachLoader(t, func(b *board) {
		w := logdir.NewWriter(logdir.Options{LogDir: b.Path("logs"), Name: "node"})
		must(b, w.Write(&frame.Frame{Time: time.Now(), Stacks: []frame.Stack{
			{Rank: 3, Calls: []frame.Call{{File: "a|b[c](d).py", Line: 88, Function: "__call__"}, {File: "<b>", Line: 1, Function: "<module>"}}},
		}}))
		must(b, w.Close())
		var texts []struct{ Text string }
		b.until("the stacks", func() bool {
			return json.Unmarshal([]byte(b.get("plugin/text/text", "gpu/node", format.StacksTag)), &texts) == nil && len(texts) > 0
		})
		var cells []string
		for _, cell := range regexp.MustCompile(`<(?:h3|td)>([^<]*)</(?:h3|td)>`).FindAllStringSubmatch(texts[0].Text, -1) {
			cells = append(cells, html.UnescapeString(cell[1]))
		}
		logtest.Equal(b, texts[0].Text, cells, []string{"Rank 3", "__call__", "a|b[c](d).py:88", "<module>", "<b>:1"})
	})
}

type oneProcess int

func (p oneProcess) Processes() []int { return []int{int(p)} }

func TestTheSamplerGivesWholeStacks(t *testing.T) {
	m, python := newIdleMachine(t)
	pid, _, _ := m.converse(python, "stacks/waits.py", "early")
	var reader pystack.Reader
	s := sampler.New(sampler.Config{
		Job: oneProcess(pid), Status: func() analysis.Status { return analysis.Status{} }, Observe: func(frame.Signs) {}, Logger: slog.Default(),
		Read: func(_ context.Context, r pystack.Request) (pystack.Reply, error) { return reader.Read(r), nil },
	})
	go s.Run(t.Context())
	const want = "[{0 [stacks/waits.py:10 in early stacks/waits.py:24 in <module>]}]"
	m.until(want, func() bool { return fmt.Sprint(s.Stacks(t.Context())) == want })
}
