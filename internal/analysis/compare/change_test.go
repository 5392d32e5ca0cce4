package compare

import (
	"cmp"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/gpuboard/gpuboard/internal/testutil/logtest"
)

// A trainer makes up the times of steps that take 1 s on average.
type trainer struct {
	steps       int
	slower      float64 // as a share of the time
	spread      float64 // of a step's time, as a share of it
	correlation float64 // of a step's time with that of the step before
	every       int     // steps from one checkpoint to the next
	saving      float64 // seconds for a checkpoint, give or take a tenth
	stalls      float64 // the chance of a stall at each step
	stalling    float64 // seconds for a stall, on average
	logsEvery   int     // steps
	flushEvery  float64 // seconds, for steps that have no times of their own
	late        float64 // the most seconds by which a write may follow its step
}

func (tr trainer) intervals(r *rand.Rand) (intervals []interval) {
	noise, now, phase := r.NormFloat64(), 0.0, r.Float64()*tr.flushEvery
	var times []float64
	var steps []int64
	for step := 1; step <= tr.steps; step++ {
		noise = tr.correlation*noise + math.Sqrt(1-tr.correlation*tr.correlation)*r.NormFloat64()
		now += (1 + tr.slower) * math.Exp(tr.spread*noise)
		if step%cmp.Or(tr.logsEvery, 1) == 0 {
			at := now + tr.late*r.Float64()
			if tr.flushEvery > 0 {
				at = phase + math.Ceil((at-phase)/tr.flushEvery)*tr.flushEvery
			}
			for len(times) > 0 && times[len(times)-1] >= at {
				times, steps = times[:len(times)-1], steps[:len(steps)-1]
			}
			times, steps = append(times, at), append(steps, int64(step))
		}
		if tr.every > 0 && step%tr.every == 0 {
			now += tr.saving * (1 + r.NormFloat64()/10)
		}
		if r.Float64() < tr.stalls {
			now += tr.stalling * r.ExpFloat64()
		}
	}
	for i := 1; i < len(times); i++ {
		intervals = append(intervals, interval{times[i] - times[i-1], steps[i] - steps[i-1]})
	}
	return intervals
}

func (tr trainer) pace(r *rand.Rand) pace {
	intervals := tr.intervals(r)
	return measure(intervals[warmUp(intervals):])
}

// verdicts returns the share of each verdict among seeded pairs of runs.
func verdicts(t *testing.T, pairs int, a, b trainer) map[Verdict]float64 {
	r, shares := rand.New(rand.NewPCG(1, 2)), map[Verdict]float64{}
	for range pairs {
		shares[changeOfPace(a.pace(r), b.pace(r), 1).Verdict] += 1 / float64(pairs)
	}
	t.Logf("faster %.3f, slower %.3f, same %.3f, unknown %.3f", shares[Faster], shares[Slower], shares[Same], shares[Unknown])
	return shares
}

func TestEqualJobsSeldomDiffer(t *testing.T) {
	for name, tr := range map[string]trainer{
		"independent steps":         {steps: 300, spread: 0.1},
		"wild steps":                {steps: 300, spread: 0.8},
		"few steps":                 {steps: 12, spread: 0.2},
		"few marks":                 {steps: 200, spread: 0.3, logsEvery: 50},
		"correlated steps":          {steps: 300, spread: 0.2, correlation: 0.8},
		"strongly correlated steps": {steps: 300, spread: 0.1, correlation: 0.9},
		"a long drift":              {steps: 3000, spread: 0.1, correlation: 0.99, logsEvery: 10},
		"checkpoints":               {steps: 500, spread: 0.1, correlation: 0.5, every: 100, saving: 30},
		"one checkpoint":            {steps: 300, spread: 0.1, every: 200, saving: 100},
		"rare stalls":               {steps: 300, spread: 0.05, stalls: 0.007, stalling: 30},
		"frequent stalls":           {steps: 300, spread: 0.05, stalls: 0.05, stalling: 5},
		"bursts":                    {steps: 300, spread: 0.05, flushEvery: 40},
		"bursts of rare lines":      {steps: 300, spread: 0.02, logsEvery: 25, flushEvery: 26},
		"late writes":               {steps: 300, spread: 0.05, logsEvery: 10, late: 20},
		"all at once":               {steps: 600, spread: 0.2, correlation: 0.8, every: 100, saving: 20, logsEvery: 10, flushEvery: 30},
	} {
		t.Run(name, func(t *testing.T) {
			longer := tr
			longer.steps += tr.steps / 10 // which may take in another checkpoint
			if v := verdicts(t, 1000, tr, longer); v[Faster]+v[Slower] > 1.0/20 {
				t.Error("a change is claimed for more than 1 pair in 20")
			}
		})
	}
}

func TestFivePercentAreFound(t *testing.T) {
	for name, tr := range map[string]trainer{
		"independent steps": {steps: 300, spread: 0.1},
		"correlated steps":  {steps: 500, spread: 0.05, correlation: 0.8},
		"every 50th step":   {steps: 500, spread: 0.1, logsEvery: 50},
		"every tenth step":  {steps: 300, spread: 0.1, logsEvery: 10},
		"checkpoints":       {steps: 500, spread: 0.05, every: 100, saving: 15},
		"one checkpoint":    {steps: 300, spread: 0.05, every: 200, saving: 30},
		"bursts":            {steps: 500, spread: 0.05, flushEvery: 10},
	} {
		t.Run(name, func(t *testing.T) {
			if v := verdicts(t, 200, tr, tr); v[Same] < 0.95 {
				t.Error("equal jobs are too seldom the same")
			}
			for verdict, by := range map[Verdict]float64{Faster: -0.05, Slower: 0.05} {
				changed := tr
				changed.slower, changed.saving = by, tr.saving*(1+by)
				if v := verdicts(t, 200, tr, changed); v[verdict] < 0.9 {
					t.Errorf("a job that is %s is found in less than 9 pairs of 10", verdict)
				}
			}
		})
	}
}

func TestQuickerCheckpointsAreFound(t *testing.T) {
	slow := trainer{steps: 500, spread: 0.05, every: 100, saving: 30}
	quick := slow
	quick.saving = 3
	if v := verdicts(t, 200, slow, quick); v[Faster] < 0.9 {
		t.Error("they are found in less than 9 pairs of 10")
	}
}

func steady(n int, seconds float64) (intervals []interval) {
	for range n {
		intervals = append(intervals, interval{seconds, 1})
	}
	return intervals
}

func TestChanges(t *testing.T) {
	baseline := measure(steady(20, 1))
	for _, c := range []struct {
		name          string
		job           []interval
		size, percent float64
		verdict       Verdict
	}{
		{"a pause counts", append(steady(19, 2), interval{12, 1}), 1, 150, Slower},
		{"twice the work in a step", steady(20, 1.5), 2, -25, Faster},
		{"too small to claim", steady(20, 1.01), 1, 1, Same},
		{"too noisy", []interval{{1, 5}, {9, 5}, {5, 5}}, 1, 0, Unknown},
	} {
		got := changeOfPace(baseline, measure(c.job), c.size)
		logtest.Equal(t, c.name, got.Verdict, c.verdict)
		logtest.Equal(t, c.name, float64(got.Percent), c.percent)
	}
}

func TestALargeNoiseIsNeverTheSame(t *testing.T) {
	for noise, want := range map[float64]Verdict{0.049: Same, 0.051: Unknown, 0.2: Unknown} {
		c := newChange(0.99, noise)
		logtest.Equal(t, "verdict", c.Verdict, want)
		logtest.Equal(t, "what could hide", c.HiddenPercent(), 1+100*noise)
	}
}

func TestWithin(t *testing.T) {
	for _, c := range []struct {
		Change
		limit          float64
		within, judged bool
	}{
		{Change{-50, 40, Faster}, 0, true, true},
		{Change{1, 2, Same}, 0, true, true},
		{Change{4, 3, Slower}, 5, true, true},
		{Change{6, 3, Slower}, 5, false, true},
		{Change{6, 8, Unknown}, 5, false, false},
		{Change{0, 20, Unknown}, 5, false, false},
		{Change{0, 20, Unknown}, 25, true, true},
		{Change{unknown, unknown, Unknown}, 5, false, false},
	} {
		if within, judged := c.Within(c.limit); within != c.within || judged != c.judged {
			t.Errorf("%+v: within %v, judged %v", c, within, judged)
		}
	}
}
