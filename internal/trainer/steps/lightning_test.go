package steps

import (
	"fmt"
	"strings"
	"testing"

	"github.com/gpuboard/gpuboard/internal/testutil/logtest"
)

func TestATableInASharedPlaceIsTakenOnlyIfItIsTheJobs(t *testing.T) {
	// The job's own count rises by 12 a second.
	bar := func(postfix string) func(int) string {
		return func(second int) string {
			return strings.Replace(draw("Epoch 0", 12*second, 9000, second), "loss=0.3", postfix, 1)
		}
	}
	lines := func(second int) string { return fmt.Sprintf("step %d loss 0.5\n", 12*second) }
	nothing := func(int) string { return "" }
	for _, c := range []struct {
		name      string
		prints    func(second int) string
		tables    []int // the steps that each takes in a second
		contested bool
		want      []string
	}{
		{"Lightning's bar keeps pace", bar("v_num=0"), []int{12}, true, []string{"csv"}},
		{"a step takes four batches", bar("v_num=0"), []int{3}, true, []string{"csv"}},
		{"the bar has another pace", bar("v_num=0"), []int{9}, false, []string{"tqdm"}},
		{"the bar is not Lightning's", bar("loss=0.3"), []int{12}, false, []string{"tqdm"}},
		{"the pace tells two apart", bar("v_num=0"), []int{9, 12}, true, []string{"csv"}},
		{"two keep pace", bar("v_num=0"), []int{12, 12}, true, []string{"tqdm"}},
		{"the lines have another pace", lines, []int{9}, false, []string{"text"}},
		{"no other job is in sight", nothing, []int{12}, false, []string{"csv"}},
		{"another job has the directory", nothing, []int{12}, true, nil},
		{"nothing tells two apart", nothing, []int{9, 12}, false, nil},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := newRig(t, Options{Trust: OnlyNew})
			r.watchOutput()
			table := func(i int) string { return fmt.Sprintf("version_%d/metrics.csv", i) }
			for i := range c.tables {
				r.print(0, table(i), "epoch,step\n")
			}
			for _, each := range r.texts {
				each.hadNeighbour = c.contested
			}
			for second := 1; second <= 40; second++ {
				r.write(int64(second), "out", c.prints(second))
				for i, rate := range c.tables {
					if second%4 == 0 {
						r.write(int64(second), table(i), fmt.Sprintf("0,%d\n", rate*second))
					}
				}
				r.poll(int64(second))
			}
			r.Finish(r.at(41))
			r.wantSources(c.want...)
			if c.want == nil {
				logtest.Equal(t, "a table is named as unclaimed", r.Status().Unclaimed != "", true)
			} else if last := r.steps[len(r.steps)-1]; last != 40*12 && last != 40*3 {
				t.Errorf("the steps end at %d, as another job's do", last)
			}
		})
	}
}
