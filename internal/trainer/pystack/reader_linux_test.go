package pystack

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"

	"github.com/gpuboard/gpuboard/internal/frame"
	"github.com/gpuboard/gpuboard/internal/plain"
)

var example = []frame.Call{
	{File: "données/读.py", Line: 40, Function: "lire_🐍"},
	{File: "train.py", Line: 88, Function: "main"},
	{File: "train.py", Line: 100, Function: "<module>"},
}

func readImage(t testing.TB, minor int, space addressSpace) Reply {
	t.Helper()
	var r Reader
	if err := adopt(&r, 1, minor, space); err != nil {
		t.Fatal(err)
	}
	return r.Read(Request{Read: []int{1}, Whole: []int{1}})
}

func TestEveryVersionIsDecoded(t *testing.T) {
	for _, minor := range minors {
		reply := readImage(t, minor, build(minor, example...).image)
		if len(reply.Stacks) != 1 {
			t.Fatalf("3.%d: got %+v", minor, reply)
		}
		if diff := cmp.Diff(example, reply.Stacks[0].Calls); diff != "" {
			t.Errorf("3.%d: %s", minor, diff)
		}
	}
}

func TestATornStackIsDropped(t *testing.T) {
	for name, tear := range map[string]func(*builder){
		"a cycle":                    func(b *builder) { b.put(b.frames[2]+b.Previous, b.frames[0]) },
		"a wild pointer":             func(b *builder) { b.put(b.frames[1]+b.Previous, 8) },
		"code that was freed":        func(b *builder) { b.put(b.codes[1]+b.Type, 0xdead) },
		"an instruction past it":     func(b *builder) { b.put(b.frames[0]+b.Instruction, b.codes[0]+5000) },
		"a name that is no str":      func(b *builder) { b.put(b.codes[0]+b.Name, b.object(64)) },
		"a line table of a terabyte": func(b *builder) { l := b.object(64); b.put(l+b.BytesLength, 1<<40); b.put(b.codes[0]+b.LineTable, l) },
		"a generator that has yielded": func(b *builder) {
			b.put(b.frames[1]+b.Previous, 0)
			b.image[b.frames[1]+b.Owner-imageBase] = 1
		},
	} {
		for _, minor := range minors {
			b := build(minor, example...)
			tear(b)
			if reply := readImage(t, minor, b.image); len(reply.Stacks)+len(reply.Notes) > 0 {
				t.Errorf("%s in 3.%d: got %+v", name, minor, reply)
			}
		}
	}
}

func TestALongStackKeepsItsEnds(t *testing.T) {
	var calls []frame.Call
	for i := range 500 {
		calls = append(calls, frame.Call{File: "deep.py", Line: i + 1, Function: "f"})
	}
	want := slices.Concat(calls[:innerCalls], []frame.Call{{}}, calls[500-outerCalls:])
	if diff := cmp.Diff(want, readImage(t, 12, build(12, calls...).image).Stacks[0].Calls); diff != "" {
		t.Error(diff)
	}
}

func TestTheHashFollowsTheWholeStack(t *testing.T) {
	hash := func(minor int, calls []frame.Call) uint64 {
		return readImage(t, minor, build(minor, calls...).image).Stacks[0].Hash
	}
	moved := slices.Clone(example)
	moved[2].Line++
	if hash(10, example) != hash(14, example) || hash(14, example) == hash(14, moved) {
		t.Error("the hash must be the same for the same calls, and differ if an outer one has moved")
	}
}

// A spaceFunc lets a test step in before each read.
type spaceFunc struct {
	image
	before func() error
}

func (s spaceFunc) read(buf []byte, addresses ...uint64) error {
	if err := s.before(); err != nil {
		return err
	}
	return s.image.read(buf, addresses...)
}

func pidsOf(reply Reply) (pids []int) {
	for _, s := range reply.Stacks {
		pids = append(pids, s.PID)
	}
	return pids
}

func TestAReadThatHangsHoldsUpNoOtherProcess(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var r Reader
		im, release := build(12, example...).image, make(chan struct{})
		_ = adopt(&r, 1, 12, im)
		_ = adopt(&r, 2, 12, spaceFunc{im, func() error { <-release; return nil }})
		_ = adopt(&r, 3, 12, im)
		check := func(took time.Duration, want ...int) {
			t.Helper()
			start := time.Now()
			if got := pidsOf(r.Read(Request{Read: []int{1, 2, 3}})); !slices.Equal(got, want) || time.Since(start) != took {
				t.Errorf("got %v after %v, want %v after %v", got, time.Since(start), want, took)
			}
		}
		check(timeout, 1)
		check(0, 1, 3)
		close(release)
		synctest.Wait()
		check(0, 1, 2, 3)
	})
}

func TestAWaitThatHasEndedCountsOnlyIfTheReadsWereLate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for delay, want := range map[time.Duration]bool{0: false, maxRereadTime: true} {
			var r Reader
			_ = adopt(&r, 1, 12, spaceFunc{build(12, example...).image, func() error { time.Sleep(delay); return nil }})
			p, m := r.process(1), new(memory)
			calls, _ := r.mainStack(p, m)
			here, gone := threadStack{p.thread, calls}, threadStack{p.thread, calls[1:]}
			if got := []bool{p.staysAt(m, here, frame.Sync), p.staysAt(m, gone, frame.Sync), p.staysAt(m, gone, frame.BriefSync)}; !slices.Equal(got, []bool{true, false, want}) {
				t.Errorf("with reads of %v: got %v", delay, got)
			}
		}
	})
}

func TestAPanicCostsOneProcess(t *testing.T) {
	var r Reader
	im := build(12, example...).image
	_ = adopt(&r, 1, 12, spaceFunc{im, func() error { panic("oops") }})
	_ = adopt(&r, 2, 12, im)
	if reply := r.Read(Request{Read: []int{1, 2}}); !slices.Equal(pidsOf(reply), []int{2}) || len(reply.Notes) != 1 {
		t.Errorf("got %+v", reply)
	}
}

func TestARefusalIsNotedOnceAndNotProvokedAgain(t *testing.T) {
	var r Reader
	reads := 0
	refusing := spaceFunc{nil, func() error { reads++; return refusal{syscall.EPERM} }}
	_ = adopt(&r, 1, 12, refusing)
	_ = adopt(&r, 2, 12, refusing)
	first, second := r.Read(Request{Read: []int{1, 2}}), r.Read(Request{Read: []int{1, 2}})
	if reads != 1 || len(first.Notes) != 1 || len(second.Notes) != 0 || !strings.Contains(first.Notes[0], "the kernel refuses") {
		t.Errorf("%d reads gave %q and %q", reads, first.Notes, second.Notes)
	}
	for scope, want := range map[string]string{"": "SYS_PTRACE", "1": "gpuboard run", "2": "CAP_SYS_PTRACE", "3": "next boot"} {
		if got := (refusal{syscall.EPERM}).remedy(scope); !strings.Contains(got, want) {
			t.Errorf("scope %q: got %q, want %q in it", scope, got, want)
		}
	}
}

func TestOneRefusalLeavesTheOthersReadable(t *testing.T) {
	var r Reader
	_ = adopt(&r, 1, 12, build(12, example...).image)
	_ = adopt(&r, 2, 12, spaceFunc{nil, func() error { return refusal{syscall.EPERM} }})
	r.Read(Request{Read: []int{1, 2}})
	if got := pidsOf(r.Read(Request{Read: []int{2, 1}})); !slices.Equal(got, []int{1}) {
		t.Errorf("got %v", got)
	}
}

func TestUnknownVersionsAreNamed(t *testing.T) {
	for version, want := range map[uint64]string{
		0x031000F0: "no Python stacks: Python 3.16 is not supported; use a release of CPython 3.10 to 3.15",
		0x030E00A3: "an alpha or beta of Python 3.14 is not supported",
		0x030E00F0: "table of offsets is not as expected",
	} {
		b := build(14, example...)
		b.put(imageRuntime+Layouts[14].Name, 1<<40)
		at := b.object(8)
		b.put(at, version)
		m := new(memory)
		m.reset(b.image)
		_, err := symbols{runtime: imageRuntime, version: at}.load(m, 0)
		if got := noteFor(err); !strings.Contains(got, want) {
			t.Errorf("%#x: got %q, want %q in it", version, got, want)
		}
	}
}

func TestOtherProgramsAreIdentifiedAndNotRead(t *testing.T) {
	const noSuchPID = 1 << 30
	reply := new(Reader).Read(Request{Identify: []int{os.Getpid(), noSuchPID}})
	if len(reply.Processes) != 1 || len(reply.Stacks)+len(reply.Notes) > 0 {
		t.Fatalf("got %+v", reply)
	}
	if p := reply.Processes[0]; p.Python || p.Parent != os.Getppid() || p.Started == 0 {
		t.Errorf("got %+v", p)
	}
}

func TestTheInnermostLauncherGivesTheRank(t *testing.T) {
	for environ, want := range map[string]string{
		"": "-1 -1 ",
		"SLURM_PROCID=1 SLURM_LOCALID=0 RANK=11 LOCAL_RANK=3":   "11 3 ",
		"SLURM_PROCID=0 NODE_RANK=0 LOCAL_RANK=2":               "2 2 ",
		"RANK=x SLURM_PROCID=5 CUDA_VISIBLE_DEVICES=4,5":        "5 -1 4,5",
		"ROCR_VISIBLE_DEVICES=6,GPU-ab HIP_VISIBLE_DEVICES=1,0": "-1 -1 GPU-ab,6",
		"ROCR_VISIBLE_DEVICES=1,2 CUDA_VISIBLE_DEVICES=1,2":     "-1 -1 1,2",
		"HIP_VISIBLE_DEVICES=3 CUDA_VISIBLE_DEVICES=1":          "-1 -1 3",
	} {
		var p Process
		p.readVariables(getenvOf(strings.ReplaceAll(environ, " ", "\x00")))
		if got := fmt.Sprint(p.Rank, p.LocalRank) + " " + p.Devices; got != want {
			t.Errorf("%s: got %q, want %q", environ, got, want)
		}
	}
}

func FuzzStack(f *testing.F) {
	for i, minor := range minors {
		f.Add(uint8(i), []byte(build(minor, example...).image))
	}
	f.Fuzz(func(t *testing.T, version uint8, data []byte) {
		var r Reader
		if adopt(&r, 1, minors[int(version)%len(minors)], image(data)) != nil {
			return
		}
		p := r.process(1)
		calls, err := r.mainStack(p, new(memory)) // not through Read, which would hide a panic
		if err != nil || len(calls) == 0 {
			return
		}
		for _, c := range p.summarize(new(memory), r.trainingThread(p, new(memory), threadStack{p.thread, calls}), true).Calls {
			text := c.File + c.Function
			if c.Line < 0 || c.Line >= maxLine || strings.HasPrefix(c.File, "/") ||
				utf8.RuneCountInString(text) > 2*maxTextLength+1 || plain.Line(text) != text {
				t.Errorf("got %q", c)
			}
		}
	})
}
