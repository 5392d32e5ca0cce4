package render

import (
	"cmp"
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

// Jobs groups a report's runs by their job.
func Jobs(r analysis.Report) (jobs [][]analysis.Summary) {
	index := map[int]int{}
	for _, s := range r.Runs {
		if _, ok := index[s.JobNumber]; !ok {
			index[s.JobNumber], jobs = len(jobs), append(jobs, nil)
		}
		jobs[index[s.JobNumber]] = append(jobs[index[s.JobNumber]], s)
	}
	return jobs
}

// Headline gives a job in a line: its size, what it used, how it ended, and its steps.
func Headline(runs []analysis.Summary) string {
	totals := analysis.Sum(runs)
	start, end, gpus := runs[0].Start, runs[0].Start, 0
	for _, s := range runs {
		start = slices.MinFunc([]time.Time{start, s.Start}, time.Time.Compare)
		end = slices.MaxFunc([]time.Time{end, s.Start.Add(time.Duration(float64(s.Seconds) * float64(time.Second)))}, time.Time.Compare)
		gpus += len(s.Timeline.Rows)
	}
	during := fmt.Sprintf("%s from %s", plain.Duration(end.Sub(start).Seconds()), start.Format(time.DateTime))
	text := fmt.Sprintf("%s with %s: %s", plain.Count(len(runs), "run"), plain.Count(gpus, "GPU"), during)
	if len(runs) == 1 {
		text = fmt.Sprintf("Run %s: %s%s", runLabel(runs[0]), during, onGPUs(runs[0]))
	}
	if gpus > 0 {
		text += ", " + Hours(totals.Budget.Total())
	}
	if !totals.EnergyWh.IsZero() {
		text += ", " + energy(float64(totals.EnergyWh))
	}
	sentences := []string{text, ending(runs), pace(runs), expense(totals)}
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

// ending says how the job ended, by its node that has most to tell. A recording that was
// just closed, or an imported log, says nothing of that.
func ending(runs []analysis.Summary) string {
	states := []string{analysis.Finished, analysis.CutOff, analysis.Running, analysis.Failed, analysis.Killed}
	o := slices.MaxFunc(runs, func(a, b analysis.Summary) int {
		return cmp.Compare(slices.Index(states, a.Outcome.State), slices.Index(states, b.Outcome.State))
	}).Outcome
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

// pace gives the steps of the first node that has any, with the energy of all nodes.
func pace(runs []analysis.Summary) string {
	i := slices.IndexFunc(runs, func(s analysis.Summary) bool { return s.Steps != nil })
	if i < 0 {
		return ""
	}
	s := runs[i].Steps
	counted, each := "Steps", "a step"
	if s.Source == frame.FromEpochs {
		counted, each = "Epochs", "an epoch"
	}
	text := fmt.Sprintf("%s %s to %s%s", counted, humanize.Comma(s.First), humanize.Comma(s.Last), stepSource(runs[i]))
	if s.SecondsPerStep.IsZero() {
		return text
	}
	text += fmt.Sprintf(": typically %s %s", Seconds(float64(s.SecondsPerStep)), each)
	if mean := Seconds(float64(s.MeanSecondsPerStep)); mean != Seconds(float64(s.SecondsPerStep)) {
		text += fmt.Sprintf(", %s on average", mean)
	}
	joules := float64(s.JoulesPerStep * analysis.Sum(runs).EnergyWh / runs[i].EnergyWh)
	if len(runs) == 1 {
		joules = float64(s.JoulesPerStep)
	}
	if !math.IsNaN(joules) && !math.IsInf(joules, 0) {
		text += ", and " + Joules(joules)
	}
	return text
}

func stepSource(s analysis.Summary) string {
	switch source := s.Steps.Source; {
	case s.Trainer == "" && (source == frame.FromTqdm || source == frame.FromRich || source == frame.FromEpochs):
		return ", from the progress bar"
	case s.Trainer == "":
		return ""
	case source == frame.FromTqdm:
		return ", from the progress bar in " + s.Trainer
	case source == frame.FromText:
		return ", as printed in " + s.Trainer
	}
	return ", from " + s.Trainer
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
	if wh >= 1000 {
		return humanize.FormatFloat("#,###.#", wh/1000) + " kWh"
	}
	return plain.Number("%.1f Wh", wh)
}
