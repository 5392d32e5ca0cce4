package render

import (
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gpuboard/gpuboard/internal/analysis"
	"github.com/gpuboard/gpuboard/internal/analysis/budget"
	"github.com/gpuboard/gpuboard/internal/plain"
)

// maxJobRows is how many jobs are listed, unless all are asked for.
const maxJobRows = 15

// A Table can be sorted by any column.
type Table struct {
	Header []string
	Rows   [][]Cell
}

// A Cell sorts by its Order, or by its Text where that is NaN.
type Cell struct {
	Text  string
	Order float64
}

func textCell(text string) Cell { return Cell{text, math.NaN()} }

// numberCell puts what is unknown below every number.
func numberCell(value float64, format func(float64) string) Cell {
	if math.IsNaN(value) {
		return Cell{"-", -1}
	}
	return Cell{format(value), value}
}

func budgetCell(j *analysis.Job, value float64, format func(float64) string) Cell {
	if !HasBudget(*j) {
		value = math.NaN()
	}
	return numberCell(value, format)
}

// jobColumns are left out where no job has a value.
var jobColumns = []struct {
	title string
	cell  func(*analysis.Job) Cell
}{
	{"job", func(j *analysis.Job) Cell { return textCell(jobName(j)) }},
	{"date", dateCell},
	{"GPUs", gpusCell},
	{"length", func(j *analysis.Job) Cell { return numberCell(float64(j.Seconds), plain.Duration) }},
	{"working", func(j *analysis.Job) Cell { return budgetCell(j, j.Budget.Percent(budget.Working), wholePercent) }},
	{"lost GPU-h", func(j *analysis.Job) Cell { return budgetCell(j, float64(j.LostSeconds), bareHours) }},
	{"cost", func(j *analysis.Job) Cell { return numberCell(float64(j.Cost), money) }},
	{"kg CO2", func(j *analysis.Job) Cell { return numberCell(float64(j.CO2Kg), threeDigits) }},
	{"outcome", func(j *analysis.Job) Cell { return textCell(outcomeWord(j.Outcome)) }},
	{"main cause", func(j *analysis.Job) Cell { return textCell(mainCause(j)) }},
}

// JobTable has a row for each of a report's jobs, in their order.
func JobTable(r analysis.Report) Table {
	t := Table{Rows: make([][]Cell, len(r.Jobs))}
	for _, column := range jobColumns {
		cells := make([]Cell, len(r.Jobs))
		for i := range r.Jobs {
			cells[i] = column.cell(&r.Jobs[i])
		}
		if !slices.ContainsFunc(cells, func(c Cell) bool { return c.Text != "-" }) {
			continue
		}
		t.Header = append(t.Header, column.title)
		for i, c := range cells {
			t.Rows[i] = append(t.Rows[i], c)
		}
	}
	return t
}

func jobName(j *analysis.Job) string {
	if hasRun(j, func(s analysis.Summary) bool { return s.Simulated }) {
		return j.Name + " (simulated)"
	}
	return j.Name
}

func hasRun(j *analysis.Job, test func(analysis.Summary) bool) bool {
	return slices.ContainsFunc(j.Starts, func(s analysis.Start) bool { return slices.ContainsFunc(s.Runs, test) })
}

func dateCell(j *analysis.Job) Cell {
	if j.Undated {
		return Cell{"-", -1}
	}
	return Cell{j.Start.Format(time.DateOnly), float64(j.Start.Unix())}
}

func isInferred(s analysis.Summary) bool { return s.GPUsInferred }

func gpusCell(j *analysis.Job) Cell {
	c := Cell{strconv.Itoa(j.GPUs), float64(j.GPUs)}
	if hasRun(j, isInferred) {
		c.Text += "?"
	}
	return c
}

func outcomeWord(o analysis.Outcome) string {
	switch {
	case o.EndedAsHung:
		return "hung"
	case o.Signal == "SIGINT":
		return "Ctrl-C"
	case o.State == analysis.Finished && o.ExitCode == nil: // only the recording did
		return "-"
	}
	return strings.ReplaceAll(o.State, "_", " ")
}

// JobsHeadline gives the totals of a report's jobs.
func JobsHeadline(r analysis.Report) string {
	text := plain.Count(len(r.Jobs), "job") + period(r.Jobs)
	if r.Budget.Known() == 0 {
		return text + ". No GPU's load was read." + jobsEnergy(r)
	}
	var parts []string
	for _, part := range Parts(r.Budget) {
		parts = append(parts, fmt.Sprintf("%v %.0f%%", part, r.Budget.Percent(part)))
	}
	text += fmt.Sprintf(": %s, with %s lost (%s).", gpuHours(r.Budget.Total()), gpuHours(r.Budget.Lost()), strings.Join(parts, ", "))
	if !r.Cost.IsZero() {
		text += fmt.Sprintf(" Cost %s, of which %s was lost.", money(float64(r.Cost)), money(float64(r.Cost)*r.Budget.Lost()/r.Budget.Total()))
	}
	return text + jobsEnergy(r)
}

// period returns "" unless every job has a date.
func period(jobs []analysis.Job) string {
	var dates []string
	for _, j := range jobs {
		if j.Undated {
			return ""
		}
		dates = append(dates, j.Start.Format(time.DateOnly))
	}
	slices.Sort(dates)
	switch {
	case dates == nil:
		return ""
	case dates[0] == dates[len(dates)-1]:
		return " on " + dates[0]
	}
	return fmt.Sprintf(" from %s to %s", dates[0], dates[len(dates)-1])
}

// jobsEnergy gives that of the jobs which have any, where the total is unknown for want of some.
func jobsEnergy(r analysis.Report) string {
	wh, kg, scope := r.EnergyWh, r.CO2Kg, ""
	if wh.IsZero() {
		known := slices.DeleteFunc(slices.Clone(r.Jobs), func(j analysis.Job) bool { return j.EnergyWh.IsZero() })
		if len(known) == 0 {
			return ""
		}
		wh, kg, scope = 0, 0, fmt.Sprintf(", in the %s with power readings", plain.Count(len(known), "job"))
		for _, j := range known {
			wh, kg = wh+j.EnergyWh, kg+j.CO2Kg
		}
	}
	text := " Energy " + energy(float64(wh))
	if !kg.IsZero() {
		text += fmt.Sprintf(" and %s kg of CO2", threeDigits(float64(kg)))
	}
	return text + scope + "."
}

// JobsCaveats returns what a reader must know of the table as a whole. Each job's own report has the rest.
func JobsCaveats(r analysis.Report) (texts []string) {
	for _, c := range []struct {
		applies func(analysis.Summary) bool
		format  string
	}{
		{isInferred, `For %s, marked "?", the log does not say which GPUs were the job's, so that is inferred from their readings.`},
		{func(s analysis.Summary) bool { return s.LoadOnly }, "For %s there are no power readings, so a GPU that spins while it waits counts as working."},
		{hasSharedGPU, "For %s a GPU was shared or split by MIG: energy, cost and carbon are the whole card's, which the totals count once."},
	} {
		n := 0
		for i := range r.Jobs {
			if hasRun(&r.Jobs[i], c.applies) {
				n++
			}
		}
		if n > 0 {
			texts = append(texts, fmt.Sprintf(c.format, plain.Count(n, "job")))
		}
	}
	if wasted := wastedWork(r); wasted > 0 && 100*wasted >= minPercent*r.Budget.Lost() {
		texts = append(texts, fmt.Sprintf("The causes include %s of slow or wasted work, which the table of jobs counts as working.", gpuHours(wasted)))
	}
	return texts
}

// jobsBlocks open a report on several jobs.
func jobsBlocks(r analysis.Report, style Style) []block {
	table := JobTable(r)
	rows := [][]string{table.Header}
	for _, cells := range table.Rows {
		if !style.All && len(rows) > maxJobRows {
			break
		}
		row := make([]string, len(cells))
		for i, c := range cells {
			row[i] = c.Text
		}
		rows = append(rows, row)
	}
	rows, hidden := narrowed(rows, style.width(), "date", "length", "working")
	blocks := []block{{text: JobsHeadline(r)}, {table: rows, heading: "The jobs, by GPU time lost", detached: true}}
	if hidden != nil {
		blocks = append(blocks, block{text: "A wider terminal also shows: " + strings.Join(hidden, ", ") + "."})
	}
	if rest := r.Jobs[len(rows)-1:]; len(rest) > 0 {
		lost := 0.0
		for _, j := range rest {
			lost += float64(j.LostSeconds)
		}
		blocks = append(blocks, block{text: fmt.Sprintf("%s lost %s; --all lists them.", plain.Count(len(rest), "more job"), gpuHours(lost))})
	}
	if !style.markdown {
		blocks = append(blocks, block{text: howToOpen(r.Jobs, style.LogDir)})
	}
	if losses := LossTable(r); losses != nil {
		blocks = append(blocks, block{table: losses, heading: "What cost most", detached: true})
	}
	for i, text := range JobsCaveats(r) {
		blocks = append(blocks, block{text: text, detached: i == 0})
	}
	return blocks
}

// howToOpen takes for its example the first job that has a directory of its own.
func howToOpen(jobs []analysis.Job, logDir string) string {
	i := slices.IndexFunc(jobs, func(j analysis.Job) bool { return strings.HasPrefix(j.Runs[0]+"/", j.Name+"/") })
	if i < 0 || logDir == "" {
		return "To open one job, give gpuboard report its directory."
	}
	return "To open one job: gpuboard report " + plain.Shell(filepath.Join(logDir, jobs[i].Name))
}
