package compare

import (
	"cmp"
	"fmt"
	"testing"

	"github.com/gpuboard/gpuboard/internal/analysis/budget"
	"github.com/gpuboard/gpuboard/internal/analysis/cause"
	"github.com/gpuboard/gpuboard/internal/frame"
	"github.com/gpuboard/gpuboard/internal/testutil/logtest"
)

// A loop has the milliseconds that a step spends at each line of one function.
type loop map[int]float64

func (l loop) job(samples int) (j Job) {
	for _, ms := range l {
		j.Time += ms
	}
	j.profile.samples = samples
	for number, ms := range l {
		j.profile.lines = append(j.profile.lines, line{phase: frame.PhaseOther, Line: cause.Line{File: "train.py", Line: number}, percent: 100 * ms / j.Time})
	}
	return j
}

func compared(jobs ...Job) Comparison {
	for i := range jobs {
		jobs[i].Change = newChange(jobs[i].Time/jobs[0].Time, 0)
	}
	return Comparison{Jobs: jobs, Changes: changes(jobs)}
}

func describe(shares []Share) (rows []string) {
	for _, s := range shares {
		rows = append(rows, fmt.Sprintf("%s: %.0f to %.0f", cmp.Or(s.Part, fmt.Sprint(s.Line.Line)), *s.Seconds[0], *s.Seconds[1]))
	}
	return rows
}

func TestLinesAreFollowedAcrossAnEdit(t *testing.T) {
	for name, c := range map[string]struct {
		before, after loop
		want          []string
	}{
		"a line gets faster":           {loop{10: 600, 11: 200}, loop{10: 20, 11: 200}, []string{"10: 600 to 20"}},
		"and lines are added above":    {loop{10: 600, 11: 200}, loop{13: 20, 14: 200}, []string{"10: 600 to 20"}},
		"it gets as fast as the next":  {loop{10: 600, 11: 200}, loop{10: 200, 11: 200}, []string{"10: 600 to 200"}},
		"a slow line is removed":       {loop{10: 300, 11: 500}, loop{10: 500}, []string{"10: 300 to 0"}},
		"a slow line is added":         {loop{10: 100, 11: 500}, loop{10: 100, 11: 250, 12: 500}, []string{"11: 0 to 250"}},
		"two change, the larger first": {loop{10: 100, 11: 500, 12: 300}, loop{10: 200, 11: 150, 12: 300}, []string{"11: 500 to 150", "10: 100 to 200"}},
		"only their numbers change":    {loop{10: 100, 11: 500}, loop{11: 100, 12: 500}, nil},
	} {
		logtest.Equal(t, name, describe(compared(c.before.job(5000), c.after.job(5000)).Changes), c.want)
	}
}

func TestFewSamplesShowNoSmallChange(t *testing.T) {
	before, after := loop{10: 100, 11: 900}, loop{10: 200, 11: 900}
	logtest.Equal(t, "with 50 samples", describe(compared(before.job(50), after.job(50)).Changes), nil)
	logtest.Equal(t, "with 5000", describe(compared(before.job(5000), after.job(5000)).Changes), []string{"10: 100 to 200"})
	unread := Job{Time: 500}
	logtest.Equal(t, "with none", describe(compared(before.job(5000), unread).Changes), nil)
}

func TestAPartThatKeepsItsTimeExplainsNothing(t *testing.T) {
	before, after := loop{10: 600, 11: 400}.job(5000), loop{10: 100, 11: 400}.job(5000)
	before.inTime = budget.Budget{budget.Working: 40, budget.Gaps: 50, budget.Paused: 10}
	after.inTime = budget.Budget{budget.Working: 80, budget.Gaps: 20}
	c := compared(before, after)
	logtest.Equal(t, "changes", describe(c.Changes), []string{"10: 600 to 100", "gaps: 500 to 100", "paused: 100 to 0"})
	logtest.Equal(t, "reasons", describe(c.Reasons(1)), []string{"gaps: 500 to 100", "10: 600 to 100"})
	c.Changes[0].WaitsForGPU = true
	logtest.Equal(t, "reasons, where the line only waits", describe(c.Reasons(1)), []string{"gaps: 500 to 100"})
}
