package analysis_test

import (
	"flag"
	"math"
	"slices"
	"testing"

	"github.com/gpuboard/gpuboard/internal/analysis"
	"github.com/gpuboard/gpuboard/internal/analysis/budget"
	"github.com/gpuboard/gpuboard/internal/frame"
	"github.com/gpuboard/gpuboard/internal/render"
	"github.com/gpuboard/gpuboard/internal/testutil/simulate"
)

var (
	jobs      = flag.Uint64("jobs", 40, "how many jobs of each kind to simulate")
	firstSeed = flag.Uint64("seed", 0, "the seed of the first")
)

// play also reports whether the job was called hung at any time.
func play(j simulate.Job) (r analysis.Report, truth budget.Budget, alarmed bool) {
	axis, run := frame.NewAxis(), analysis.NewRun("gpu/node", 1)
	builder := frame.NewBuilder(j.FrameStart(), axis)
	for s := range j.Run(axis, &truth) {
		f := builder.Sample(s)
		run.Add(f)
		builder.Finish(f, run.Status().WorkingPercent)
		alarmed = alarmed || run.Status().IsHung()
	}
	run.Add(builder.End(frame.Outcome{}))
	return analysis.New(run), truth, alarmed
}

// spinsUnseen reports whether a job's spins are too warm for power alone to tell them from work.
func spinsUnseen(j simulate.Job) bool {
	return j.NoMemoryBusy && j.Pause != simulate.AllIdle && j.Model.Spinning > budget.LowPower*j.Draw*j.Model.Training
}

// worstError is in points of the GPU time. Sparse samples cannot tell pauses from gaps, so for them those are one part.
func worstError(j simulate.Job, got, truth budget.Budget) (worst float64) {
	for _, b := range []*budget.Budget{&got, &truth} {
		if j.Interval > 2 {
			b[budget.Gaps], b[budget.Paused] = b[budget.Gaps]+b[budget.Paused], 0
		}
	}
	for part := range budget.NumParts {
		worst = max(worst, math.Abs(got.Percent(part)-truth.Percent(part)))
	}
	return worst
}

func checkCosts(t *testing.T, r analysis.Report) {
	t.Helper()
	var charged, seconds float64
	for _, f := range r.Findings {
		isOfWork := slices.Contains([]string{analysis.LowSMActivity, analysis.Throttled, analysis.Imbalance}, f.Kind) // which could have been quicker
		if !f.LostSeconds.IsZero() && !isOfWork {
			charged += float64(f.LostSeconds)
		}
	}
	for _, s := range r.Runs {
		seconds += float64(s.Seconds) * float64(len(s.Timeline.Rows))
	}
	if math.Abs(r.Budget.Total()-seconds) > 1e-3 || charged > r.Budget.Lost()+1e-3 {
		t.Errorf("of %.3f GPU-seconds the parts have %.3f, and the findings %.3f of the lost %.3f", seconds, r.Budget.Total(), charged, r.Budget.Lost())
	}
}

func TestTheBudgetOfSimulatedJobs(t *testing.T) {
	t.Parallel()
	var errors []float64
	missed := 0
	for seed := *firstSeed; seed < *firstSeed+*jobs; seed++ {
		j := simulate.Random(seed, false)
		if spinsUnseen(j) {
			continue
		}
		r, truth, alarmed := play(j)
		checkCosts(t, r)
		if errors = append(errors, worstError(j, r.Budget, truth)); errors[len(errors)-1] > 3 {
			missed++
			t.Logf("%v\n got %.0f\ntrue %.0f", j, r.Budget, truth)
		}
		if alarmed {
			t.Errorf("%v was called hung", j)
		}
	}
	slices.Sort(errors)
	t.Logf("%d of %d are within 3 points; the worst part's error has a median of %.1f, and is %.1f at most", len(errors)-missed, len(errors), errors[len(errors)/2], errors[len(errors)-1])
	if missed*20 > len(errors) {
		t.Error("that is fewer than 19 of 20")
	}
}

func TestHealthySimulatedJobsAreQuiet(t *testing.T) {
	t.Parallel()
	worst := 0.0
	for seed := *firstSeed; seed < *firstSeed+*jobs; seed++ {
		j := simulate.Random(seed, true)
		r, truth, alarmed := play(j)
		checkCosts(t, r)
		if len(r.Findings) > 0 || alarmed || truth[budget.Waiting] == 0 && r.Budget[budget.Waiting] > 0 {
			t.Errorf("%v waited for %.1f s:\n%s", j, r.Budget[budget.Waiting], render.Text(r, render.Style{}))
		}
		worst = max(worst, worstError(j, r.Budget, truth))
	}
	t.Logf("the worst error of any part is %.1f points", worst)
}

func TestSimulatedHangsAreFound(t *testing.T) {
	t.Parallel()
	found, all := 0, 0
	for seed := *firstSeed; seed < *firstSeed+*jobs; seed++ {
		j := simulate.Random(seed, false)
		if j.HangsFor, j.Tail = 900, 0; !j.Live && j.Pause == simulate.AllIdle || j.NoPower && j.Interval >= 5 || spinsUnseen(j) {
			continue // it cannot be told from a job that has finished, or that saves at length
		}
		r, _, _ := play(j)
		checkCosts(t, r)
		all++
		if len(r.Findings) > 0 && r.Findings[0].Kind == analysis.Hung && math.Abs(r.Findings[0].During.From-j.Startup-j.Training) <= 5+j.Interval {
			found++
		} else {
			t.Logf("%v: %s", j, kinds(r))
		}
	}
	if t.Logf("%d of %d were found, with their start", found, all); found*20 < all*19 {
		t.Error("that is fewer than 19 of 20")
	}
}
