package steps

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/gpuboard/gpuboard/internal/testutil/logtest"
	"github.com/gpuboard/gpuboard/internal/trainer/pybars"
)

// sources give the step of a second, each in its own way, the best first.
var sources = []struct {
	name string
	give func(r *rig, second, step int64)
}{
	{"program", func(r *rig, second, step int64) { r.Declare(r.at(second), step) }},
	{"jsonl", func(r *rig, second, step int64) { r.write(second, "named", fmt.Sprintf("{\"step\": %d}\n", step)) }},
	{"events", func(r *rig, second, step int64) { r.append("a", r.encode("loss", second, step)) }},
	{"rich", func(r *rig, second, step int64) {
		r.Bars.readings <- pybars.Reading{PID: 1, Time: r.at(second), Bars: []pybars.Bar{{Rich: true, Age: r.at(second).Sub(r.Since), N: step, Total: 9000, Reached: 1}}}
	}},
	{"tqdm", func(r *rig, second, step int64) { r.write(second, "out", draw("", int(step), 9000, int(second))+"\n") }},
	{"text", func(r *rig, second, step int64) { r.write(second, "out", fmt.Sprintf("step %d loss 0.5\n", step)) }},
	{"epochs", func(r *rig, second, step int64) { r.write(second, "out", fmt.Sprintf("epoch %d\n", step)) }},
}

func newWatchedJob(t *testing.T, o Options) *rig {
	o.Trust, o.Bars = PreferNew, NewWatch(nil, 0)
	r := newRig(t, o)
	r.watchOutput()
	return r
}

func TestPrecedence(t *testing.T) {
	for best, want := range sources {
		t.Run(want.name, func(t *testing.T) {
			var o Options
			if best <= 1 {
				o.Files = []string{"named"}
			}
			r := newWatchedJob(t, o)
			var steps []int64
			for second := int64(1); second <= 20; second++ {
				for i, s := range sources[best:] { // each counts in a unit of its own
					s.give(r, second, second*int64(1+3*i))
				}
				r.poll(second)
				steps = append(steps, second)
			}
			r.wantSources(want.name)
			r.want(steps...)
		})
	}
}

func TestTheAxisDoesNotJumpToALateSource(t *testing.T) {
	for late := 2; late < len(sources)-2; late++ {
		for _, scale := range []int64{1, 2} {
			better, lesser := sources[late], sources[len(sources)-2]
			t.Run(fmt.Sprint(better.name, " counts by ", scale), func(t *testing.T) {
				r := newWatchedJob(t, Options{})
				var steps []int64
				for second := int64(1); second <= 90; second++ {
					lesser.give(r, second, 10*second)
					if second > 20 {
						better.give(r, second, 10*second*scale)
					}
					r.poll(second)
					steps = append(steps, 10*second)
				}
				r.want(steps...)
				r.wantSources([]string{lesser.name, better.name}[:3-scale]...)
				logtest.Equal(t, "restarts of the axis", r.restarts, 0)
			})
		}
	}
}

func TestABarThatOnlyValidatesYieldsToPrintedSteps(t *testing.T) {
	validation := strings.ReplaceAll(strings.Join(loop("", 300, 100), "\x00"), ", loss=0.3", "") + "\n"
	training := numbered("step # loss 0.5", 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14)
	r := printLines(t, slices.Concat(training[:5], strings.Split(validation, "\x00"), training[5:])...)
	r.wantSources("text")
	logtest.Equal(t, "steps", len(r.steps), len(training))
}

func TestABarOfEpochsIsCalledSo(t *testing.T) {
	printLines(t, loop("Epochs", 9, 1)...).wantSources("epochs")
	var numberedByHand []string
	for n := 1; n <= 9; n++ {
		numberedByHand = append(numberedByHand, draw(fmt.Sprint("Epoch ", n), n, 9, n))
	}
	printLines(t, numberedByHand...).wantSources("epochs")
	var echoed []string
	for n := 1; n <= 9; n++ {
		echoed = append(echoed, fmt.Sprintf("%s\nEpoch %d, loss 0.3\n", draw("", n, 9, n), n))
	}
	printLines(t, echoed...).wantSources("epochs")
	printLines(t, loop("Epoch 1", 9, 1)...).wantSources("tqdm")
}
