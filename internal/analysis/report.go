// Package analysis says where GPU time went: a budget, the lines that lost it, and
// findings. It knows no file, tag or vendor, and its findings carry numbers, which
// package render words.
//
// A [Run] gathers frames, from files or as they are recorded. [Options.Report] then has
// package budget divide each run's time, groups the runs into jobs, and applies the table
// in rules.go to each. docs/report.md gives the rules' thresholds.
package analysis

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/gpuboard/gpuboard/internal/analysis/budget"
	"github.com/gpuboard/gpuboard/internal/analysis/cause"
)

// A Report describes some runs.
type Report struct {
	Totals
	Jobs     []Job     `json:"jobs"` // the one that lost most first
	Runs     []Summary `json:"runs"`
	Findings []Finding `json:"findings"`
	// Warnings are those of whoever read the runs, such as of a damaged file.
	Warnings []string `json:"-"`
}

// Totals are what adds up over runs.
type Totals struct {
	Budget   budget.Budget `json:"budget"`
	EnergyWh Number        `json:"energy_wh,omitzero"` // of the budget's GPUs
	Cost     Number        `json:"cost,omitzero"`
	CO2Kg    Number        `json:"co2_kg,omitzero"`
	// LostEnergyWh estimates what was drawn outside of work.
	LostEnergyWh Number        `json:"lost_energy_wh,omitzero"`
	Causes       []cause.Cause `json:"causes"` // the costliest first
	// Unattributed is the lost time that has no cause, where any has.
	Unattributed Number `json:"unattributed_gpu_seconds,omitzero"`
}

// A Number is left out of JSON when it is NaN.
type Number float64

// IsZero is for the "omitzero" option.
func (n Number) IsZero() bool { return math.IsNaN(float64(n)) }

// MarshalJSON gives no more digits than the event files hold.
func (n Number) MarshalJSON() ([]byte, error) {
	if f := float64(float32(n)); !math.IsInf(f, 0) {
		return strconv.AppendFloat(nil, f, 'f', -1, 32), nil
	}
	return strconv.AppendFloat(nil, max(min(float64(n), math.MaxFloat64), -math.MaxFloat64), 'g', -1, 64), nil
}

// Options say how to report.
type Options struct {
	// Now tells a run that goes on from one that was cut off. If it is zero, a run
	// without an end goes on.
	Now time.Time
	// Price is that of a GPU-hour, and CO2 the grams for a kWh. Each may be nil.
	Price, CO2 *float64
	// Name is that of the logdir, for a job that lies right in it.
	Name string
	// Since leaves out the jobs that had ended by then.
	Since time.Time
}

// New reports on runs that are being recorded, or have ended.
func New(runs ...*Run) Report { return Options{}.Report(runs...) }

// Report reports on the runs. The series in its timelines are the runs' own, and
// change with the next frame: see [Timeline.Clone].
func (o Options) Report(runs ...*Run) Report {
	r := Report{Jobs: []Job{}, Runs: []Summary{}, Findings: []Finding{}}
	var divided []*runReport
	for _, run := range runs {
		divided = append(divided, newRunReport(run, o.Now))
	}
	divided = withoutHyraxCopies(divided)
	jobs, summaries := groupJobs(divided), map[*runReport]Summary{}
	names := nameJobs(jobs, o.Name)
	var totals []Totals
	for i, j := range jobs {
		if j.lastStart().ended.Before(o.Since) {
			continue
		}
		findings := j.judge()
		for _, n := range j.runs() {
			summary := n.summarize(len(findings) > 0)
			o.price(&summary.Totals)
			summaries[n] = summary
		}
		summary := j.summarize(names[i], findings, summaries)
		o.price(&summary.Totals)
		summary.countCardsOnce(summary.Summaries())
		r.Jobs, r.Findings = append(r.Jobs, summary), append(r.Findings, findings...)
		if summary.GPUs > 0 {
			totals = append(totals, summary.Totals)
		}
	}
	for _, n := range divided {
		if s, ok := summaries[n]; ok {
			r.Runs = append(r.Runs, s)
		}
	}
	slices.SortStableFunc(r.Jobs, func(a, b Job) int { return cmp.Compare(b.LostSeconds, a.LostSeconds) })
	slices.SortStableFunc(r.Findings, byCost)
	r.Totals = add(totals, cause.Sum)
	o.price(&r.Totals)
	r.countCardsOnce(r.Runs)
	return r
}

// Sum adds up the runs of a job's nodes. A run without GPUs adds nothing.
func Sum(runs []Summary) Totals {
	var totals []Totals
	var causes [][]cause.Cause
	for _, s := range runs {
		if len(s.GPUs) > 0 {
			totals, causes = append(totals, s.Totals), append(causes, s.Causes)
		}
	}
	return add(totals, func([]cause.Cause) []cause.Cause { return cause.Join(causes) })
}

// add sums totals, whose causes the function joins. A sum with an unknown part is unknown.
func add(totals []Totals, join func([]cause.Cause) []cause.Cause) (t Totals) {
	if len(totals) == 0 {
		nan := Number(math.NaN())
		t = Totals{EnergyWh: nan, LostEnergyWh: nan, Cost: nan, CO2Kg: nan}
	}
	var causes []cause.Cause
	for _, s := range totals {
		t.Budget, t.EnergyWh, t.LostEnergyWh = t.Budget.Plus(s.Budget), t.EnergyWh+s.EnergyWh, t.LostEnergyWh+s.LostEnergyWh
		t.Cost, t.CO2Kg, causes = t.Cost+s.Cost, t.CO2Kg+s.CO2Kg, append(causes, s.Causes...)
	}
	t.setCauses(join(causes))
	return t
}

func (t *Totals) setCauses(causes []cause.Cause) {
	t.Causes, t.Unattributed = causes, Number(math.NaN())
	if len(causes) > 0 {
		t.Unattributed = Number(max(t.Budget.Lost()-cause.Total(causes), 0))
	}
}

func (o Options) price(t *Totals) {
	t.Cost, t.CO2Kg = Number(math.NaN()), Number(math.NaN())
	if o.Price != nil {
		t.Cost = Number(*o.Price * t.Budget.Total() / 3600)
	}
	if o.CO2 != nil {
		t.CO2Kg = Number(*o.CO2/1000) * t.EnergyWh / 1000
	}
}
