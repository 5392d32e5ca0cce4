package main

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/gpuboard/gpuboard/internal/analysis"
	"github.com/gpuboard/gpuboard/internal/analysis/budget"
	"github.com/gpuboard/gpuboard/internal/plain"
)

// A report is judged if this share of its GPU time is. A node that took over for
// the last seconds of a job must not spoil it.
const judgedShare = 0.9

const anyKind = "any"

// failGates prints why gates were not passed, and returns the exit status for that. It returns nil for no reasons.
func failGates(reasons []string) error {
	for _, reason := range reasons {
		say("%s", reason)
	}
	if len(reasons) > 0 {
		return exit{status: statusGate}
	}
	return nil
}

// reportGates are the gates of "report".
type reportGates struct {
	failOn     kinds
	minWorking percent
}

func (g *reportGates) add(cmd *cobra.Command) {
	g.minWorking.isShare = true
	cmd.Flags().Var(&g.failOn, "fail-on", "exit with 3 on findings of these `kinds`, or of any")
	cmd.Flags().Var(&g.minWorking, "min-working", "exit with 3 if the GPUs worked for less than this `percent` of their time")
	choices(cmd, "fail-on", append([]string{anyKind}, analysis.Kinds...)...)
}

// check returns nil if every job passes. Of several, it names those that do not.
func (g *reportGates) check(r analysis.Report) error {
	var reasons []string
	for _, j := range r.Jobs {
		for _, reason := range slices.Concat(g.findings(j.Report()), g.working(j)) {
			if len(r.Jobs) > 1 {
				reason = plain.Line(j.Name) + ": " + reason
			}
			reasons = append(reasons, reason)
		}
	}
	if len(r.Jobs) == 0 && (len(g.failOn) > 0 || g.minWorking.given) {
		reasons = []string{"there is no job to judge"}
	}
	return failGates(reasons)
}

func (g *reportGates) findings(r analysis.Report) []string {
	var found []string
	for _, f := range r.Findings {
		if (slices.Contains(g.failOn, f.Kind) || slices.Contains(g.failOn, anyKind)) && !slices.Contains(found, f.Kind) {
			found = append(found, f.Kind)
		}
	}
	if len(found) > 0 {
		return []string{fmt.Sprintf("--fail-on %v is not passed: the report has %s", &g.failOn, strings.Join(found, ", "))}
	}
	for _, kind := range g.failOn {
		if why := whyNotRuledOut(kind, r); why != "" {
			return []string{fmt.Sprintf("--fail-on %s could not be judged: %s", kind, why)}
		}
	}
	return nil
}

// whyNotRuledOut says what a report lacks to rule out a kind of finding, or returns "".
func whyNotRuledOut(kind string, r analysis.Report) string {
	none := func(has func(analysis.Summary) bool) bool { return !slices.ContainsFunc(r.Runs, has) }
	switch kind {
	case analysis.JobFailed:
		if none(func(s analysis.Summary) bool { return s.Outcome.ExitCode != nil || s.Outcome.Signal != "" }) {
			return `the recording does not say how the job ended, as one by "gpuboard run" does`
		}
		return ""
	case analysis.Fault, analysis.MemoryNearFull: // one sample can show these
		if none(func(s analysis.Summary) bool { return len(s.GPUs) > 0 }) {
			return "no GPU was read"
		}
		if kind == analysis.Fault || none(hasTooFewSamples) {
			return ""
		}
	case analysis.LossNaN:
		if none(func(s analysis.Summary) bool { return s.HasLoss }) {
			return "the recording has no loss"
		}
		return ""
	case analysis.Restarted:
		if slices.ContainsFunc(r.Jobs, func(j analysis.Job) bool { return j.Restarts != nil && j.Restarts.RedoneSteps == nil }) {
			return "the steps of the job's starts cannot be compared"
		}
		return ""
	case analysis.Slowdown:
		if none(func(s analysis.Summary) bool { return s.Steps != nil }) {
			return "the recording has no steps"
		}
	}
	return whyLoadIsNotJudged(r)
}

// hasTooFewSamples reports whether a recording of no known job is long enough to judge, but too sparse.
func hasTooFewSamples(s analysis.Summary) bool {
	return s.Job == "" && s.TooShort && s.Seconds >= analysis.JudgeSeconds
}

func whyLoadIsNotJudged(r analysis.Report) string {
	var short, slight float64
	for _, s := range r.Runs {
		if s.TooShort {
			short += s.Budget.Known()
		} else if s.TooLittleWork {
			slight += s.Budget.Known()
		}
	}
	switch known, total := r.Budget.Known(), r.Budget.Total(); {
	case known == 0:
		return "no GPU's load was read"
	case known-short-slight >= judgedShare*total:
		return ""
	case total-known > max(short, slight):
		return fmt.Sprintf("there is no reading for %.0f%% of the GPU time", r.Budget.Percent(budget.Unknown))
	case short > slight:
		return fmt.Sprintf("the run is too short: that takes %d s and %d samples", analysis.JudgeSeconds, analysis.JudgeSamples)
	}
	return "there was too little work to judge"
}

// unfinished words the ends that pass no gate, however well the GPUs worked until then.
var unfinished = map[string]string{analysis.Failed: "failed", analysis.Killed: "was killed", analysis.CutOff: "was cut off"}

func (g *reportGates) working(j analysis.Job) []string {
	if !g.minWorking.given {
		return nil
	}
	if how, ok := unfinished[j.Outcome.State]; ok {
		return []string{fmt.Sprintf("--min-working %v is not passed: the job %s", &g.minWorking, how)}
	}
	r := j.Report()
	if why := whyLoadIsNotJudged(r); why != "" {
		return []string{fmt.Sprintf("--min-working %v could not be judged: %s", &g.minWorking, why)}
	}
	if working := r.Budget.Percent(budget.Working); working < g.minWorking.value {
		// Rounding up could make it seem to have passed.
		return []string{fmt.Sprintf("--min-working %v is not passed: the GPUs worked for %.1f%% of their time", &g.minWorking, math.Floor(10*working)/10)}
	}
	return nil
}
