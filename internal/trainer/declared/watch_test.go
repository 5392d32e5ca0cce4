package declared

import (
	"context"
	"encoding/binary"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/gpuboard/gpuboard/internal/frame"
	"github.com/gpuboard/gpuboard/internal/testutil/logtest"
	"github.com/gpuboard/gpuboard/internal/trainer/pystack"
)

// python/tests has the real writer. These tests are about moments that it cannot be made to hit.

const programPID = 42

// A program writes a Buffer, on a clock of its own.
type program struct {
	*testing.T
	Buffer
	serial int64
	now    time.Time
}

func newProgram(t *testing.T, w *Watch) *program {
	file, err := os.CreateTemp(t.TempDir(), filePrefix)
	logtest.Must(t, err)
	t.Cleanup(func() { _ = file.Close() })
	p := &program{T: t, Buffer: Buffer{file}, now: time.Unix(1e9, 0)}
	w.AddOwn(Monitor{Program: programPID}, p.Buffer)
	return p
}

func (p *program) write(at int, data []byte) {
	_, err := p.WriteAt(data, int64(at))
	logtest.Must(p.T, err)
}

// step returns where it has written.
func (p *program) step(after time.Duration, step int64) (at int) {
	p.serial, p.now = p.serial+1, p.now.Add(after)
	slot, _ := binary.Append(nil, binary.LittleEndian, [4]int64{p.serial, p.now.UnixNano(), step, p.serial ^ p.now.UnixNano() ^ step})
	at = stepsAt + int(p.serial%maxSteps)*stepSize
	p.write(at, slot)
	return at
}

func (p *program) enter(number byte, name string) {
	p.write(namesAt+int(number-1)*nameSize, []byte(name))
	p.write(phaseAt, []byte{number})
}

func newWatch(steps *[]int64) *Watch {
	return NewWatch(Config{Period: time.Second, Step: func(_ time.Time, step int64) { *steps = append(*steps, step) }, Run: func() Run { return Run{} }})
}

func TestQuickStepsAreThinnedButKeepTheirBreaks(t *testing.T) {
	var got []int64
	w := newWatch(&got)
	p := newProgram(t, w)
	for _, stretch := range [][2]int64{{0, 300}, {301, 600}, {500, 650}} {
		for step := stretch[0]; step <= stretch[1]; step++ {
			if step == 301 {
				p.now = p.now.Add(200 * time.Millisecond)
			}
			p.step(time.Millisecond, step)
		}
	}
	w.Poll()
	w.Poll()
	if len(got) > 2*stepsPerPeriod || got[0] != 0 || got[len(got)-1] != 650 {
		t.Errorf("got %v", got)
	}
	for _, sides := range [][]int64{{300, 301}, {600, 500}} {
		if i := slices.Index(got, sides[0]); i < 0 || got[i+1] != sides[1] {
			t.Errorf("%v lacks %v", got, sides)
		}
	}
}

func TestATornStepIsLeftOut(t *testing.T) {
	var got []int64
	w := newWatch(&got)
	p := newProgram(t, w)
	p.step(time.Second, 1)
	p.write(p.step(time.Second, 2)+16, []byte{99})
	w.Poll()
	p.step(time.Second, 3)
	w.Poll()
	logtest.Equal(t, "steps", got, []int64{1, 3})
}

func TestOneRankGivesTheSteps(t *testing.T) {
	var got []int64
	w := newWatch(&got)
	first, second := newProgram(t, w), newProgram(t, w)
	second.step(time.Second, 1)
	w.Poll()
	first.step(time.Second, 100)
	second.step(time.Second, 2)
	w.Poll()
	logtest.Equal(t, "steps", got, []int64{1, 2})
}

func TestAStackGetsThePhaseThatHeldWhileItWasRead(t *testing.T) {
	for _, tt := range []struct {
		name, own, want string
		pid             int
		changes         bool
	}{
		{"declared", frame.PhaseData, "a_b_c", programPID, false},
		{"changed meanwhile", frame.PhaseData, frame.PhaseData, programPID, true},
		{"in a collective", frame.PhaseCollective, frame.PhaseCollective, programPID, false},
		{"of a worker", frame.PhaseOther, frame.PhaseOther, programPID + 1, false},
	} {
		w := newWatch(nil)
		p := newProgram(t, w)
		p.enter(1, "a/b\x1bc")
		reply, err := w.WithPhases(func(context.Context, pystack.Request) (pystack.Reply, error) {
			if tt.changes {
				p.enter(2, "next")
			}
			return pystack.Reply{Stacks: []pystack.Stack{{PID: tt.pid, Place: frame.Place{Phase: tt.own}}}}, nil
		})(t.Context(), pystack.Request{})
		logtest.Must(t, err)
		logtest.Equal(t, tt.name, reply.Stacks[0].Place.Phase, tt.want)
		logtest.Equal(t, tt.name+": lacks stacks", w.LacksStacks(), tt.pid != programPID)
	}
}
