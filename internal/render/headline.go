package render

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/gpuboard/gpuboard/internal/analysis"
	"github.com/gpuboard/gpuboard/internal/frame"
	"github.com/gpuboard/gpuboard/internal/gpu"
	"github.com/gpuboard/gpuboard/internal/plain"
)

// Headline gives a job in a line: its size, what it used, how it ended, and its steps.
func Headline(j analysis.Job) string {
	runs := j.Summaries()
	during := fmt.Sprintf("%s from %s", plain.Duration(float64(j.Seconds)), j.Start.Format(time.DateTime))
	var text string
	switch {
	case len(runs) == 1:
		text = fmt.Sprintf("Run %s: %s%s", runLabel(runs[0]), during, onGPUs(runs[0]))
	case len(j.Starts) > 1:
		text = fmt.Sprintf("Job %s, started %s: %s on %s", j.Name, howOften(len(j.Starts)), during, plain.Count(j.GPUs, "GPU"))
	default:
		text = fmt.Sprintf("%s with %s: %s", plain.Count(len(runs), "run"), plain.Count(j.GPUs, "GPU"), during)
	}
	if j.GPUs > 0 {
		text += ", " + Hours(j.Budget.Total())
	}
	if !j.EnergyWh.IsZero() {
		text += ", " + energy(float64(j.EnergyWh))
	}
	sentences := []string{text, ending(j.Outcome), pace(j.Steps), expense(j.Totals)}
	return strings.Join(slices.DeleteFunc(sentences, func(s string) bool { return s == "" }), ". ") + "."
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
		return " on the job's " + subject(ids)
	}
	return " on " + plain.Count(len(ids), "GPU")
}

// ending says how the job ended. A recording that was just closed, or an imported log, says nothing of that.
func ending(o analysis.Outcome) string {
	switch {
	case o.State == analysis.Running:
		return "Still running"
	case o.State == analysis.CutOff:
		return "Cut off: the recording has no end"
	case o.EndedAsHung:
		return "Killed as hung, by --kill-hung"
	case o.State == analysis.Finished && o.ExitCode != nil:
		return "Finished with status 0"
	case o.State == analysis.Finished:
		return ""
	}
	return capital(failure(o))
}

func failure(o analysis.Outcome) string {
	switch {
	case o.State == analysis.Killed && o.OutOfMemory:
		return "killed for host memory"
	case o.Signal != "":
		return "killed by " + o.Signal
	case o.OutOfMemory:
		return fmt.Sprintf("failed with status %d, after one of its processes was killed for host memory", *o.ExitCode)
	}
	return fmt.Sprintf("failed with status %d", *o.ExitCode)
}

// pace returns "" for no steps.
func pace(s *analysis.Steps) string {
	if s == nil {
		return ""
	}
	counted, each := "Steps", "a step"
	if s.Source == frame.FromEpochs {
		counted, each = "Epochs", "an epoch"
	}
	text := fmt.Sprintf("%s %s to %s%s", counted, humanize.Comma(s.First), humanize.Comma(s.Last), stepSource(s.Trainer))
	if s.SecondsPerStep.IsZero() {
		return text
	}
	text += fmt.Sprintf(": typically %s %s", Seconds(float64(s.SecondsPerStep)), each)
	if mean := Seconds(float64(s.MeanSecondsPerStep)); mean != Seconds(float64(s.SecondsPerStep)) {
		text += fmt.Sprintf(", %s on average", mean)
	}
	if joules := float64(s.JoulesPerStep); !math.IsNaN(joules) && !math.IsInf(joules, 0) {
		text += ", and " + Joules(joules)
	}
	return text
}

func stepSource(t frame.Trainer) string {
	switch source := t.Source; {
	case t.Name == "" && (source == frame.FromTqdm || source == frame.FromRich || source == frame.FromEpochs):
		return ", from the progress bar"
	case t.Name == "":
		return ""
	case source == frame.FromTqdm:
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
		texts = append(texts, fmt.Sprintf("%s kg of CO2%s", digits(float64(t.CO2Kg)), lostShare(float64(t.LostEnergyWh), float64(t.EnergyWh))))
	}
	return strings.Join(texts, "; ")
}

func lostShare(lost, all float64) string { return ifKnown(", of which %.0f%% was lost", 100*lost/all) }

// digits gives about three that matter: "0.243", "24.3" or "2430".
func digits(value float64) string {
	return fmt.Sprintf("%.*f", int(min(max(2-math.Floor(math.Log10(value)), 0), 9)), value)
}

// Seconds gives the time of a step.
func Seconds(seconds float64) string {
	if seconds < 0.1 {
		return digits(seconds*1000) + " ms"
	}
	return digits(seconds) + " s"
}

// Joules gives the energy of a step.
func Joules(joules float64) string {
	value, prefix := humanize.ComputeSI(joules)
	return digits(value) + " " + prefix + "J"
}

func energy(wh float64) string {
	switch {
	case wh >= 1000:
		return humanize.FormatFloat("#,###.#", wh/1000) + " kWh"
	case wh > 0 && wh < 0.1:
		return digits(wh*1000) + " mWh"
	}
	return plain.Number("%.1f Wh", wh)
}
