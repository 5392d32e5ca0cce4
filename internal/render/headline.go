package render

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/gpuboard/gpuboard/internal/analysis"
	"github.com/gpuboard/gpuboard/internal/analysis/budget"
	"github.com/gpuboard/gpuboard/internal/frame"
	"github.com/gpuboard/gpuboard/internal/gpu"
	"github.com/gpuboard/gpuboard/internal/plain"
)

// headline is the answer in a line: how a job ended, and how much of its GPU time was work.
func headline(j analysis.Job) string { return sentences(Outcome(j), Score(j)) }

// Outcome says how a job ended and why. A recording that was just closed, or an imported log, says nothing of that.
func Outcome(j analysis.Job) string {
	o, length := j.Outcome, plain.Duration(float64(j.Seconds))
	if j.Seconds < 1 {
		length = "under a second"
	}
	switch {
	case o.State == analysis.Running:
		return fmt.Sprintf("Still running, %s in.", length)
	case o.State == analysis.CutOff:
		return fmt.Sprintf("Cut off after %s: the recording has no end.", length)
	case o.EndedAsHung:
		return fmt.Sprintf("Killed as hung after %s, by --kill-hung.", length)
	case o.State == analysis.Finished && o.ExitCode != nil:
		return fmt.Sprintf("Finished with status 0 after %s.", length)
	case o.State == analysis.Finished:
		return fmt.Sprintf("Recorded for %s.", length)
	}
	return fmt.Sprintf("%s after %s%s.", capital(exitPhrase(o)), length, whyItFailed(o))
}

// whyItFailed follows on [exitPhrase], with a colon. It is "" where nothing more is known.
func whyItFailed(o analysis.Outcome) string {
	switch {
	case o.Failure != nil && strings.EqualFold(failureSummary(o.Failure), exitPhrase(o)): // it adds nothing
	case o.Failure != nil:
		return ": " + failureSummary(o.Failure)
	case o.OutOfMemory && o.State == analysis.Failed:
		return ": meanwhile a process in its cgroup was killed for host memory"
	}
	return ""
}

// Score gives a job's share of work, and its cost if that was asked for. It may be "".
func Score(j analysis.Job) string {
	// Less GPU time than minSeconds is no basis for a share, and more unknown than minUnknown percent would read as lost.
	const minSeconds, minUnknown = 10, 2
	if j.Budget.Known() < minSeconds {
		return expense(j.Totals)
	}
	text := fmt.Sprintf("%.0f%% of %s was work", j.Budget.Percent(budget.Working), gpuHours(j.Budget.Total()))
	if unknown := j.Budget.Percent(budget.Unknown); unknown >= minUnknown {
		text += fmt.Sprintf(", and %.0f%% has no reading", unknown)
	}
	return sentences(text+".", expense(j.Totals))
}

// Scope says which job it is, on which GPUs, and from when.
func Scope(j analysis.Job) string {
	var text string
	switch runs := j.Summaries(); {
	case len(runs) == 1:
		text = "Run " + runLabel(runs[0]) + onGPUs(runs[0])
	case len(j.Starts) > 1:
		text = fmt.Sprintf("Job %s, started %s on %s", j.Name, howOften(len(j.Starts)), plain.Count(j.GPUs, "GPU"))
	default:
		text = fmt.Sprintf("Job %s: %s with %s", j.Name, plain.Count(len(runs), "run"), plain.Count(j.GPUs, "GPU"))
	}
	if j.Undated {
		return text + ", from a log without dates."
	}
	return text + ", from " + j.Start.Format(time.DateTime) + "."
}

// Details returns the paragraphs that close a job's report.
func Details(j analysis.Job) []string {
	var used string
	if !j.EnergyWh.IsZero() {
		used = "GPU energy: " + energy(float64(j.EnergyWh)) + "."
	}
	return slices.DeleteFunc([]string{restartsLine(j.Restarts), sentences(pace(j.Steps), used), Efficiency(j.Efficiency)}, func(s string) bool { return s == "" })
}

func runLabel(s analysis.Summary) string {
	if s.Simulated {
		return s.Name + " (simulated)"
	}
	return s.Name
}

func onGPUs(s analysis.Summary) string {
	var ids []gpu.ID
	for _, row := range s.Timeline.Rows {
		ids = append(ids, row.ID)
	}
	switch {
	case len(ids) == 0:
		return ""
	case s.Covers == "job":
		return " on the job's " + gpuPhrase(ids)
	}
	return " on " + plain.Count(len(ids), "GPU")
}

func exitPhrase(o analysis.Outcome) string {
	switch {
	case o.State == analysis.Killed && o.OutOfMemory:
		return "killed for host memory"
	case o.Signal != "":
		return "killed by " + o.Signal
	case o.ExitCode == nil:
		return "failed"
	}
	return fmt.Sprintf("failed with status %d", *o.ExitCode)
}

// pace returns "" for no steps.
func pace(s *analysis.Steps) string {
	if s == nil {
		return ""
	}
	counted, each := capital(s.Trainer.Unit())+"s", s.Trainer.PerUnit()
	text := fmt.Sprintf("%s %s to %s%s", counted, humanize.Comma(s.First), humanize.Comma(s.Last), stepSource(s.Trainer))
	if s.SecondsPerStep.IsZero() {
		if s.First == s.Last {
			return fmt.Sprintf("Only %s %s was seen%s.", s.Trainer.Unit(), humanize.Comma(s.Last), stepSource(s.Trainer))
		}
		return text + "."
	}
	text += fmt.Sprintf(": typically %s %s", stepTime(float64(s.SecondsPerStep)), each)
	if mean := stepTime(float64(s.MeanSecondsPerStep)); mean != stepTime(float64(s.SecondsPerStep)) {
		text += fmt.Sprintf(", %s on average", mean)
	}
	if perStep := float64(s.JoulesPerStep); !math.IsNaN(perStep) && !math.IsInf(perStep, 0) {
		text += ", and " + joules(perStep)
	}
	return text + "."
}

func stepSource(t frame.Trainer) string {
	switch source := t.Source; {
	case source == frame.FromProgram:
		return ", as the program gave them"
	case t.Name == "" && (t.IsBar() || source == frame.FromEpochs):
		return ", from the progress bar"
	case t.Name == "":
		return ""
	case t.IsBar():
		return ", from the progress bar in " + t.Name
	case source == frame.FromText:
		return ", as printed in " + t.Name
	}
	return ", from " + t.Name
}

func expense(t analysis.Totals) string {
	var texts []string
	if !t.Cost.IsZero() {
		texts = append(texts, fmt.Sprintf("Cost %s%s", humanize.FormatFloat("#,###.##", float64(t.Cost)), lostShare(t.Budget.Lost(), t.Budget.Total())))
	}
	if !t.CO2Kg.IsZero() {
		texts = append(texts, fmt.Sprintf("%s kg of CO2%s", threeDigits(float64(t.CO2Kg)), lostShare(float64(t.LostEnergyWh), float64(t.EnergyWh))))
	}
	return sentence(strings.Join(texts, "; "))
}

func lostShare(lost, all float64) string { return ifKnown(", of which %.0f%% was lost", 100*lost/all) }
