package render

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/gpuboard/gpuboard/internal/analysis"
	"github.com/gpuboard/gpuboard/internal/analysis/budget"
	"github.com/gpuboard/gpuboard/internal/analysis/compare"
	"github.com/gpuboard/gpuboard/internal/frame"
	"github.com/gpuboard/gpuboard/internal/plain"
)

// So many jobs get a column each. More get a row each.
const maxJobColumns = 5

// A ComparisonDocument is what "compare --json" prints: a comparison with its words.
type ComparisonDocument struct {
	compare.Comparison
	Warnings []string `json:"warnings"`
	Message  string   `json:"message"`
}

// ComparisonJSON returns a comparison in the form to be encoded.
func ComparisonJSON(c compare.Comparison) ComparisonDocument {
	warnings := []string{}
	for _, j := range c.Jobs {
		if !j.HasFinished() {
			warnings = append(warnings, Ending(j))
		}
	}
	return ComparisonDocument{c, append(warnings, ComparisonWarnings(c)...), strings.Join(Conclusions(c), " ")}
}

// ComparisonText lays out a comparison for a terminal or a log.
func ComparisonText(c compare.Comparison, style Style) string {
	return layOutText(comparisonBlocks(c), style)
}

// ComparisonMarkdown lays out a comparison for a pull request.
func ComparisonMarkdown(c compare.Comparison) string { return layOutMarkdown(comparisonBlocks(c)) }

func comparisonBlocks(c compare.Comparison) (blocks []block) {
	for _, sentence := range endings(c) {
		blocks = append(blocks, block{text: sentence})
	}
	blocks = append(blocks, block{table: ComparisonTable(c), detached: true})
	for i, warning := range ComparisonWarnings(c) {
		blocks = append(blocks, block{text: "Warning: " + warning + ".", detached: i == 0})
	}
	for i, sentence := range verdicts(c) {
		blocks = append(blocks, block{text: sentence, detached: i == 0})
	}
	return blocks
}

// A comparisonTable has a column for each job.
type comparisonTable struct {
	compare.Comparison
	rows [][]string
}

// add leaves out a row in which nothing is known.
func (t *comparisonTable) add(label string, cell func(i int, j compare.Job) string) {
	row := []string{label}
	for i, j := range t.Jobs {
		row = append(row, cell(i, j))
	}
	if slices.ContainsFunc(row[1:], func(cell string) bool { return cell != "-" && cell != "" }) {
		t.rows = append(t.rows, row)
	}
}

func (t *comparisonTable) number(label string, format func(float64) string, value func(compare.Job) analysis.Number) {
	t.add(label, func(_ int, j compare.Job) string {
		if value(j).IsZero() {
			return "-"
		}
		return format(float64(value(j)))
	})
}

// list adds a row that has a value, or nil, for each job.
func (t *comparisonTable) list(label string, format func(float64) string, values []*analysis.Number) {
	t.add(label, func(i int, _ compare.Job) string {
		if values[i] == nil {
			return "-"
		}
		return format(float64(*values[i]))
	})
}

// ComparisonTable returns the cells of a comparison, with a header. What explains the change comes first.
func ComparisonTable(c compare.Comparison) [][]string {
	t := &comparisonTable{Comparison: c}
	t.add("job", func(_ int, j compare.Job) string { return jobLabel(j) })
	t.addChange()
	t.addSteps()
	t.addWholeRun()
	for _, tag := range c.Tags {
		t.add(tag.Name, func(i int, _ compare.Job) string {
			if tag.Points[i] == nil {
				return "-"
			}
			return fmt.Sprintf("%.4g at step %d", tag.Points[i].Value, tag.Points[i].Step)
		})
	}
	if len(c.Jobs) > maxJobColumns {
		return transposed(t.rows)
	}
	return t.rows
}

func (t *comparisonTable) addChange() {
	if !t.HasTimes() {
		for _, s := range t.Changes {
			t.list(shareLabel(s), wholePercent, s.Percents)
		}
		return
	}
	t.add("verdict", func(i int, j compare.Job) string {
		switch {
		case i == 0:
			return ""
		case j.Verdict == compare.Faster:
			return factor(j.Speed()) + "x as fast"
		case j.Verdict == compare.Slower:
			return factor(1/j.Speed()) + "x as long"
		}
		return string(j.Verdict)
	})
	t.add("time "+perWork(t.Comparison), func(_ int, j compare.Job) string {
		if j.Percent.IsZero() {
			return "-"
		}
		return anyTime(j.Time)
	})
	for _, s := range t.Changes {
		t.list("  "+shareLabel(s), anyTime, s.Seconds)
	}
	t.number("noise", func(p float64) string { return fmt.Sprintf("%.1f%%", p) }, func(j compare.Job) analysis.Number { return j.NoisePercent })
}

func shareLabel(s compare.Share) string {
	switch {
	case s.Part != "":
		return "GPUs: " + s.Part
	case s.WaitsForGPU:
		return "waiting " + place(frame.PhaseOther, s.Line)
	}
	return place(s.Phase, s.Line)
}

// comparesMeanSteps reports whether the row of compared times has each job's mean step already.
func (t *comparisonTable) comparesMeanSteps() bool {
	if t.Basis != compare.BySteps || hasItems(t.Comparison) {
		return false
	}
	isUncompared := func(j compare.Job) bool { return j.Steps > 0 && j.Percent.IsZero() }
	return t.HasTimes() && !slices.ContainsFunc(t.Jobs, isUncompared)
}

func (t *comparisonTable) addSteps() {
	each := perStep(t.Comparison)
	if !t.comparesMeanSteps() {
		t.number("mean time "+each, anyTime, func(j compare.Job) analysis.Number { return j.MeanSecondsPerStep })
	}
	t.number("typical time "+each, anyTime, func(j compare.Job) analysis.Number { return j.SecondsPerStep })
	t.number("energy "+each, joules, func(j compare.Job) analysis.Number { return j.JoulesPerStep })
	if hasItems(t.Comparison) {
		t.add("items "+each, func(_ int, j compare.Job) string { return strconv.FormatFloat(j.StepSize, 'f', -1, 64) })
		t.number("energy an item", joules, func(j compare.Job) analysis.Number { return j.JoulesPerStep / analysis.Number(j.StepSize) })
	}
	t.add("measured", func(_ int, j compare.Job) string {
		switch j.Source {
		case "":
			return "-"
		case frame.FromEpochs, frame.FromItems:
			return plain.Count(int(j.Steps), j.Unit())
		}
		return fmt.Sprintf("%s (%s)", plain.Count(int(j.Steps), j.Unit()), j.Source)
	})
}

func (t *comparisonTable) addWholeRun() {
	t.number("start-up", plain.Duration, func(j compare.Job) analysis.Number { return j.StartupSeconds })
	if t.Basis != compare.ByTraining || !t.HasTimes() {
		t.number("training", plain.Duration, func(j compare.Job) analysis.Number { return j.TrainingSeconds })
	}
	t.number("whole run", plain.Duration, func(j compare.Job) analysis.Number { return j.Seconds })
	if t.HasTimes() || !slices.ContainsFunc(t.Changes, func(s compare.Share) bool { return s.Part == budget.Working.String() }) {
		t.number("GPUs working", wholePercent, func(j compare.Job) analysis.Number { return j.WorkingPercent })
	}
	for _, loss := range t.Moved {
		t.list("lost "+place(loss.Phase, loss.Line), wholePercent, loss.Percents)
	}
	for _, row := range efficiencyRows(t.Jobs, func(j compare.Job) *analysis.Efficiency { return j.Efficiency }) {
		if slices.ContainsFunc(row[2:], func(cell string) bool { return cell != row[1] }) { // it has changed
			t.rows = append(t.rows, row)
		}
	}
	t.number("energy", energy, func(j compare.Job) analysis.Number { return j.EnergyWh })
	t.number("peak memory", func(gib float64) string { return fmt.Sprintf("%.1f GiB", gib) }, func(j compare.Job) analysis.Number { return j.MemoryPeakGiB })
}

func jobLabel(j compare.Job) string {
	if j.Simulated {
		return j.Name + " (simulated)"
	}
	return j.Name
}

func transposed(rows [][]string) [][]string {
	columns := make([][]string, len(rows[0]))
	for _, row := range rows {
		for i, cell := range row {
			columns[i] = append(columns[i], cell)
		}
	}
	return columns
}
