package main

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/gpuboard/gpuboard/internal/frame"
	"github.com/gpuboard/gpuboard/internal/stats"
	"github.com/gpuboard/gpuboard/metric"
)

const (
	// A share of a job's time may be so many points off, since the stacks are samples.
	shareSlack = 5
	// Each end of a spin falls within a sample, and the driver's readings lag by up to another.
	spinSlackSeconds = 4
	slowdownLimit    = 1 // percent
)

// judgeLines wants each line's share of the loop to be near the truth, be that 0.
func judgeLines(t truth, r report) result {
	type shares struct{ named, lost float64 }
	lines := map[string]shares{}
	for line, seconds := range t.IdleSeconds {
		lines[fmt.Sprint("loops.py:", line)] = shares{lost: 100 * seconds / t.Seconds}
	}
	isAmbiguous := false
	for _, c := range r.Causes {
		if c.File == "" || c.Phase == frame.PhaseImport || c.Function == "__init__" { // those come before the loop
			continue
		}
		line, share := fmt.Sprint(path.Base(c.File), ":", c.Line), 100*c.Seconds/t.Seconds
		lines[line] = shares{lines[line].named + share, lines[line].lost}
		isAmbiguous = isAmbiguous || c.Ambiguous && share > shareSlack
	}
	var figures []string
	isRight := !isAmbiguous
	for _, line := range slices.Sorted(maps.Keys(lines)) {
		s := lines[line]
		isRight = isRight && math.Abs(s.named-s.lost) <= shareSlack
		if max(s.named, s.lost) >= 1 {
			figures = append(figures, fmt.Sprintf("%s %.0f%% named, %.0f%% true", line, s.named, s.lost))
		}
	}
	if isAmbiguous {
		figures = append(figures, "called ambiguous")
	}
	return judge(isRight, "%s", cmp.Or(strings.Join(figures, "; "), "no line lost 1%, and none was named"))
}

func judgeSpin(t truth, r report) result {
	isRight := r.Budget.Waiting > 0 && math.Abs(r.Budget.Waiting-t.SpinSeconds) <= spinSlackSeconds
	return judge(isRight, "%.0f s of waiting, %.0f s of spin", r.Budget.Waiting, t.SpinSeconds)
}

// judgeHang also fails a job that was ended while it still trained.
func judgeHang(r report, trained, after time.Duration) result {
	run := r.Runs[0]
	if !run.Outcome.EndedAsHung {
		return result{failed, fmt.Sprintf("it ran to its end, with %.0f s of waiting", r.Budget.Waiting)}
	}
	return judge(run.Seconds >= (trained+after).Seconds()-spinSlackSeconds, "ended after %.0f s, of which it trained for %.0f s", run.Seconds, trained.Seconds())
}

func judgeTinyModel(t truth, r report) result {
	isFound := r.has("low_efficiency") || r.has("low_sm_activity")
	isWait := r.has("hung") || 100*r.Budget.Waiting/t.Seconds > shareSlack
	return judge(isFound && !isWait, "%.0f s of waiting; %s", r.Budget.Waiting, r.efficiency())
}

func judgeFP32(_ truth, r report) result {
	if _, isRead := r.Runs[0].Efficiency[string(metric.FP32ActivePercent)]; !isRead {
		return result{untried, "this GPU gives no FP32 activity, which takes Hopper or later; " + r.efficiency()}
	}
	return judge(r.has("tensor_cores_unused"), "%s", r.efficiency())
}

func judgeBF16(t truth, r report) result {
	isAccused := r.has("tensor_cores_unused") || r.has("low_efficiency") || r.has("low_sm_activity")
	working := 100 * r.Budget.Working / t.Seconds
	return judge(!isAccused && working >= 100-2*shareSlack, "%.0f%% working; %s", working, r.efficiency())
}

// judgeSpeed takes the seconds a step of each turn. It cannot tell where the limit lies within the noise.
func judgeSpeed(bare, recorded []float64) result {
	usual := stats.Median(slices.Clone(bare))
	slowdown := 100 * (stats.Median(slices.Clone(recorded))/usual - 1)
	noise := 100 * (slices.Max(bare) - slices.Min(bare)) / usual / 2
	r := judge(slowdown < slowdownLimit, "%+.2f%% on %.3g ms a step; the bare turns lie within ±%.2f%%", slowdown, 1000*usual, noise)
	if math.Abs(slowdown-slowdownLimit) < noise {
		r.verdict = untried
	}
	return r
}

func (r report) has(kind string) bool {
	return slices.ContainsFunc(r.Findings, func(f finding) bool { return f.Kind == kind })
}

// efficiency gives the means over working time, and the findings.
func (r report) efficiency() string {
	var means, kinds []string
	for _, name := range slices.Sorted(maps.Keys(r.Runs[0].Efficiency)) {
		means = append(means, fmt.Sprintf("%s %.0f%%", strings.TrimSuffix(name, "_percent"), r.Runs[0].Efficiency[name]))
	}
	for _, f := range r.Findings {
		kinds = append(kinds, f.Kind)
	}
	return fmt.Sprintf("findings: %s; %s", cmp.Or(strings.Join(kinds, ", "), "none"), cmp.Or(strings.Join(means, ", "), "no means"))
}
