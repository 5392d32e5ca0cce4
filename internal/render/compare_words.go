package render

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/gpuboard/gpuboard/internal/analysis"
	"github.com/gpuboard/gpuboard/internal/analysis/budget"
	"github.com/gpuboard/gpuboard/internal/analysis/cause"
	"github.com/gpuboard/gpuboard/internal/analysis/compare"
	"github.com/gpuboard/gpuboard/internal/frame"
	"github.com/gpuboard/gpuboard/internal/plain"
)

var partNouns = map[string]string{
	budget.Working.String(): "the GPUs' work", budget.Gaps.String(): "gaps between kernels", budget.Waiting.String(): "waiting for peers",
	budget.Paused.String(): "pauses", budget.Startup.String(): "start-up", budget.Tail.String(): "the time after the last work",
	budget.Unknown.String(): "time without readings",
}

// Conclusions names the jobs that did not finish, and then has a verdict for each job but the baseline.
func Conclusions(c compare.Comparison) []string { return slices.Concat(endings(c), verdicts(c)) }

// Ending says in a clause why a job has not finished, or returns "".
func Ending(j compare.Job) string {
	switch o := j.Outcome; {
	case j.HasFinished():
		return ""
	case o.State == analysis.Running:
		return j.Name + " is still running, or was cut off just now"
	case o.State == analysis.CutOff:
		return j.Name + " was cut off"
	case o.EndedAsHung:
		return j.Name + " was killed as hung"
	case o.State == analysis.Killed:
		return j.Name + " was " + exitPhrase(o)
	default:
		return j.Name + " " + exitPhrase(o)
	}
}

func endings(c compare.Comparison) (sentences []string) {
	for i, j := range c.Jobs {
		if j.HasFinished() {
			continue
		}
		text := fmt.Sprintf("%s, after %s.", Ending(j), plain.Duration(float64(j.Seconds)))
		if i == 0 {
			text = "The baseline " + text
		}
		sentences = append(sentences, text)
	}
	return sentences
}

func verdicts(c compare.Comparison) (sentences []string) {
	for i := 1; i < len(c.Jobs); i++ {
		sentences = append(sentences, verdict(c, i)+explanation(c, i))
	}
	return sentences
}

func verdict(c compare.Comparison, job int) string {
	baseline, j := c.Jobs[0], c.Jobs[job]
	switch j.Verdict {
	case compare.Faster:
		return fmt.Sprintf("%s is %s times as fast as %s: %s.", j.Name, factor(j.Speed()), baseline.Name, bothTimes(c, j))
	case compare.Slower:
		return Slowdown(c, j) + "."
	case compare.Same:
		return fmt.Sprintf("%s shows no change from %s: %s. The noise could hide one of up to %s.", j.Name, baseline.Name, bothTimes(c, j), hiddenChange(j))
	}
	text := fmt.Sprintf("Cannot tell whether %s is faster: %s.", j.Name, Doubt(baseline, j))
	if !j.Percent.IsZero() {
		return fmt.Sprintf("%s It took %s.", text, bothTimes(c, j))
	}
	text += fmt.Sprintf(" Its whole run took %s against %s", anyTime(float64(j.Seconds)), anyTime(float64(baseline.Seconds)))
	if !j.WorkingPercent.IsZero() && !baseline.WorkingPercent.IsZero() {
		text += fmt.Sprintf(", and its GPUs worked for %.0f%% of their time against %.0f%%", j.WorkingPercent, baseline.WorkingPercent)
	}
	if c.Basis == compare.BySteps && baseline.HasFinished() && j.HasFinished() {
		text += ". If both did the same work, --same-work compares their training times"
	}
	return text + "."
}

// Slowdown says in a clause by how much a job is slower than the baseline.
func Slowdown(c compare.Comparison, j compare.Job) string {
	return fmt.Sprintf("%s is slower, and takes %s times as long as %s: %s", j.Name, factor(1/j.Speed()), c.Jobs[0].Name, bothTimes(c, j))
}

func hiddenChange(j compare.Job) string { return wholePercent(math.Ceil(j.HiddenPercent() - 0.05)) }

// perWork says what the compared times are for, as in "a step".
func perWork(c compare.Comparison) string {
	switch {
	case c.Basis == compare.ByTraining:
		return "of training"
	case c.Basis == compare.ByWholeRun:
		return "in all"
	case hasItems(c):
		return "an item"
	}
	return perStep(c)
}

func perStep(c compare.Comparison) string {
	var first frame.Trainer
	for _, j := range c.Jobs {
		first.Source = cmp.Or(first.Source, j.Source)
	}
	return first.PerUnit()
}

func hasItems(c compare.Comparison) bool {
	return slices.ContainsFunc(c.Jobs, func(j compare.Job) bool { return j.StepSize != 1 })
}

func bothTimes(c compare.Comparison, j compare.Job) string {
	return fmt.Sprintf("%s %s against %s", anyTime(j.Time), perWork(c), anyTime(c.Jobs[0].Time))
}

// explanation gives a sentence with its space before it, or "".
func explanation(c compare.Comparison, job int) string {
	var clauses []string
	for _, s := range c.Reasons(job) {
		noun := partNouns[s.Part]
		if s.Part == "" {
			noun = "the time " + place(s.Phase, s.Line)
		}
		clauses = append(clauses, fmt.Sprintf("%s went from %s to %s", noun, anyTime(float64(*s.Seconds[0])), anyTime(float64(*s.Seconds[job]))))
	}
	if clauses == nil {
		return ""
	}
	return " " + capital(strings.Join(clauses, ", and ")) + "."
}

// place gives "at train.py:61 in main (data)", or as much of it as is known.
func place(phase string, line cause.Line) string {
	switch {
	case line.File == "" && phase == frame.PhaseOther:
		return "outside the job's own lines"
	case line.File == "":
		return "in " + phase
	case phase == frame.PhaseOther:
		return "at " + line.String()
	}
	return fmt.Sprintf("at %s (%s)", line, phase)
}

// Doubt says why a job's speed cannot be judged against the baseline's.
func Doubt(baseline, job compare.Job) string {
	switch {
	case !job.Percent.IsZero():
		return fmt.Sprintf("the noise could hide a change of up to %s, which longer runs would narrow", hiddenChange(job))
	case job.Basis == compare.BySteps && baseline.Source == "" && job.Source == "":
		return fmt.Sprintf("neither %s nor %s has steps", baseline.Name, job.Name)
	case !baseline.CanCompare():
		job = baseline
	case job.CanCompare():
		return fmt.Sprintf("%s counts %ss, and %s counts %ss", baseline.Name, baseline.Unit(), job.Name, job.Unit())
	}
	switch {
	case job.Basis != compare.BySteps && !job.HasFinished():
		return job.Name + " has not done all its work"
	case job.Basis != compare.BySteps:
		return job.Name + " has a single sample"
	case job.Source == "":
		return job.Name + " has no steps"
	}
	return fmt.Sprintf("%s logged too few %ss", job.Name, job.Unit())
}

// ComparisonWarnings returns what may make the jobs unlike, each as a clause.
func ComparisonWarnings(c compare.Comparison) []string {
	warnings, baseline := []string{}, c.Jobs[0]
	warn := func(format string, args ...any) { warnings = append(warnings, fmt.Sprintf(format, args...)) }
	for _, j := range c.Jobs {
		if j.Earlier > 0 {
			warn("%s holds %d jobs, of which the last is compared", j.Name, j.Earlier+1)
		}
		if j.Starts > 1 {
			warn("%s was started %d times, and all count, with any work that was done again", j.Name, j.Starts)
		}
		if !j.HasLikeGPUs(baseline) {
			warn("the GPUs differ: %s had %s, and %s had %s", baseline.Name, gpuModels(baseline), j.Name, gpuModels(j))
		}
		if c.Basis == compare.BySteps && !j.Percent.IsZero() && j.Source != baseline.Source {
			warn("the steps of %s come from %s and those of %s from %s, which may count differently", baseline.Name, baseline.Source, j.Name, j.Source)
		}
		switch {
		case !c.IsContradicted(j):
		case c.Basis == compare.BySteps:
			warn("%s took %d steps and %s took %d; if they did the same work, as with another batch size, give --same-work", baseline.Name, baseline.Steps, j.Name, j.Steps)
		default:
			warn("the whole runs say otherwise: %s took %s and %s took %s", baseline.Name, anyTime(float64(baseline.Seconds)), j.Name, anyTime(float64(j.Seconds)))
		}
	}
	return warnings
}

func gpuModels(j compare.Job) string {
	var parts []string
	for _, m := range j.GPUs {
		if m.Name == "" {
			parts = append(parts, plain.Count(m.Count, "GPU"))
		} else {
			parts = append(parts, fmt.Sprintf("%d × %s", m.Count, m.Name))
		}
	}
	return cmp.Or(strings.Join(parts, " and "), "none")
}
