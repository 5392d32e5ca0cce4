package analysis

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/gpuboard/gpuboard/internal/analysis/budget"
	"github.com/gpuboard/gpuboard/internal/analysis/cause"
	"github.com/gpuboard/gpuboard/internal/analysis/timeline"
	"github.com/gpuboard/gpuboard/internal/frame"
	"github.com/gpuboard/gpuboard/internal/gpu"
)

// A Summary describes one run.
type Summary struct {
	Name      string    `json:"name"`
	Start     time.Time `json:"start"`
	Seconds   Number    `json:"seconds"`
	Simulated bool      `json:"simulated,omitempty"`
	Undated   bool      `json:"undated,omitempty"`   // its log had no dates, so Start is only when it was imported
	TooShort  bool      `json:"too_short,omitempty"` // to judge its load
	// TooLittleWork says that its first and last work lie too close together to judge.
	TooLittleWork bool `json:"too_little_work,omitempty"`
	// TooSparse says that its samples lie too far apart to tell pauses from gaps.
	TooSparse bool `json:"too_sparse,omitempty"`
	// GPUsInferred says that which GPUs were the job's was told from their readings.
	GPUsInferred bool `json:"gpus_inferred,omitempty"`
	// LoadOnly says that some of its load was taken at its word, for want of power readings.
	LoadOnly bool    `json:"load_only,omitempty"`
	Covers   string  `json:"covers"` // "job" or "all": the GPUs that the budget and the findings are about
	Job      string  `json:"job,omitempty"`
	Outcome  Outcome `json:"outcome"`
	Totals
	Efficiency *Efficiency `json:"efficiency,omitempty"`
	Steps      *Steps      `json:"steps,omitempty"`
	Trainer    string      `json:"trainer,omitempty"` // the run or file that gave the steps
	GPUs       []GPU       `json:"gpus"`

	Profile cause.Profile    `json:"profile,omitzero"`
	Stacks  []frame.LastSeen `json:"-"` // the latest of each rank

	Dir        string   `json:"-"` // on disk, if it was read from there
	Machine    string   `json:"-"` // the same for the runs of one node
	Training   Span     `json:"-"` // from the first work to the last, without start-up
	HasLoss    bool     `json:"-"` // its steps came with the trainer's loss
	LoadSticks bool     `json:"-"` // some of its GPUs can show full load while idle
	Notes      []string `json:"-"` // on what the recording lacks
	Timeline   Timeline `json:"-"`
}

// A GPU is the summary of a GPU or a MIG instance.
type GPU struct {
	Index             int    `json:"index"`
	MIG               *int   `json:"mig,omitempty"`
	Name              string `json:"name,omitempty"`
	UUID              string `json:"uuid,omitempty"`
	UsedByJob         bool   `json:"used_by_job,omitempty"`
	Shared            bool   `json:"shared,omitempty"` // with other processes, or split by MIG
	Samples           int    `json:"samples"`
	LoadMean          Number `json:"load_mean,omitzero"`
	IdleSeconds       Number `json:"idle_seconds,omitzero"`
	MemoryPeakGiB     Number `json:"memory_peak_gib,omitzero"`
	MemoryPeakPercent Number `json:"memory_peak_percent,omitzero"`
	MemoryHeadroomGiB Number `json:"memory_headroom_gib,omitzero"`
	EnergyWh          Number `json:"energy_wh,omitzero"`
	TemperatureMaxC   Number `json:"temperature_max_c,omitzero"`

	ID       gpu.ID        `json:"-"`
	InBudget bool          `json:"-"`
	Budget   budget.Budget `json:"-"`
	Waits    int           `json:"-"` // how often it spun, where the samples tell
	Faults   int           `json:"-"`
	ClockMHz float64       `json:"-"` // the mean while it worked, or NaN
}

// A Timeline is a run from left to right, in cells of one width. Every picture of a
// run is drawn from it. A line's cells after its last data may be missing.
type Timeline struct {
	Width     float64        // of a cell, in seconds
	Rows      []Row          // the GPUs of the budget
	Instances []Row          // the MIG instances of those GPUs, of which only the memory is known
	Causes    []*cause.Cause // for each cell the one that lost most, or nil
	// These have widths of their own.
	CPU, Loss timeline.Series
}

// A Row is one GPU of a Timeline.
type Row struct {
	ID                   gpu.ID
	Parts                timeline.Line[budget.Cell]
	Load, PowerW, Memory timeline.Series
	// GiBPerUnit turns Memory into GiB. It is NaN where that is a percentage of an unknown total.
	GiBPerUnit float64
}

// Clone returns a Timeline that stays as it is when its run goes on.
func (t Timeline) Clone() Timeline {
	t.Rows, t.CPU.Line, t.Loss.Line = slices.Clone(t.Rows), t.CPU.Clone(), t.Loss.Clone()
	for i := range t.Rows {
		for _, s := range []*timeline.Series{&t.Rows[i].Load, &t.Rows[i].PowerW, &t.Rows[i].Memory} {
			s.Line = s.Clone()
		}
	}
	t.Instances = slices.Clone(t.Instances)
	for i := range t.Instances {
		t.Instances[i].Memory.Line = t.Instances[i].Memory.Clone()
	}
	return t
}

func (n *runReport) summarize(hasFindings bool) Summary {
	s := Summary{
		Name: n.Name, Dir: n.Dir, Start: n.time(0), Seconds: Number(n.seconds), Simulated: n.start.Simulated, Covers: "all", Job: n.start.Job,
		Outcome: n.outcome, Steps: n.steps, GPUs: []GPU{}, Training: n.training, Timeline: n.timeline(),
		TooShort:  len(n.all) > 0 && !slices.ContainsFunc(n.all, (*gpuReport).isLongEnough),
		LoadOnly:  slices.ContainsFunc(n.metered, func(g *gpuReport) bool { return g.Budget[budget.Working] > 0 && g.Effort.HasOnlyLoad() }),
		TooSparse: sum(n.budgeted, func(g *gpuReport) float64 { return g.Doubtful }) > smallShare*n.budget.Known(),
		HasLoss:   n.loss.hasLoss,
		Notes:     n.notes, GPUsInferred: n.start.GPUsInferred, Undated: n.start.Undated, Machine: n.machine(),
		LoadSticks: slices.ContainsFunc(n.budgeted, func(g *gpuReport) bool { return g.LoadSticks }),
	}
	// GPUs that were unused all along have been judged.
	s.TooLittleWork = n.budget.Known() > 0 && n.training.Seconds() < JudgeSeconds && (n.training != Span{} || !hasFindings)
	if n.jobKnown {
		s.Covers = "job"
	}
	s.Efficiency = efficiencyOf(n)
	if s.Steps != nil {
		s.Trainer = n.trainer.Name
	}
	for _, g := range n.all {
		s.GPUs = append(s.GPUs, g.summary())
	}
	s.Budget, s.EnergyWh, s.LostEnergyWh = n.budget, Number(math.NaN()), Number(math.NaN())
	if len(n.budgeted) > 0 {
		s.EnergyWh = Number(sum(n.metered, (*gpuReport).energyWh))
		s.LostEnergyWh = Number(sum(n.metered, (*gpuReport).lostEnergyWh))
	}
	s.setCauses(n.causes.Causes(n.budget.Lost()))
	s.Profile, s.Stacks = n.causes.Profile(), n.lastSeen.Ranks()
	return s
}

func efficiencyOf(runs ...*runReport) *Efficiency {
	var sum efficiencySum
	for _, n := range runs {
		for _, g := range filter(n.budgeted, func(g *gpuReport) bool { return g.Budget[budget.Working] > 0 }) {
			sum.add(&g.Effort, &g.Efficiency, cmp.Or(g.meteredBy, g.device).PowerLimitW)
		}
	}
	return sum.result()
}

// energyWh is NaN unless the GPU's energy is known for nearly all of its time.
func (g *gpuReport) energyWh() float64 {
	isPartial := float64(g.energyPoints) < (1-smallShare)*float64(g.memoryPoints)-1
	if isPartial || g.energy == 0 && g.Known() > 0 {
		return math.NaN()
	}
	return g.energy
}

func (g *gpuReport) lostEnergyWh() float64 {
	if g.Joules.Known() == 0 {
		return 0 * g.energyWh() // NaN where that is
	}
	return g.energyWh() * g.Joules.Lost() / g.Joules.Known()
}

func (g *gpuReport) summary() GPU {
	s := GPU{
		Index: g.ID.GPU, Name: g.Name, UUID: g.UUID, UsedByJob: g.usedByJob, Shared: g.isShared(), Samples: g.samples,
		LoadMean: Number(g.loadMean.Value()), IdleSeconds: Number(g.idleSeconds),
		MemoryPeakGiB: Number(g.gib.peak), MemoryPeakPercent: Number(g.percent.peak), MemoryHeadroomGiB: Number(g.headroomGiB()),
		EnergyWh: Number(g.energyWh()), TemperatureMaxC: Number(g.temperature),
		ID: g.ID, InBudget: g.inBudget.Covered, Budget: g.Budget, Waits: g.Waits,
	}
	s.Faults, s.ClockMHz = len(g.allFaults()), g.clock.Mean(g.seen)
	if !g.AreRestsTimed() {
		s.Waits = 0
	}
	if s.LoadMean.IsZero() {
		s.IdleSeconds = s.LoadMean
	}
	if g.ID.MIG != gpu.Whole {
		s.MIG = new(g.ID.MIG)
	}
	return s
}

func (g *device) headroomGiB() float64 {
	if g.MemoryTotalGiB == 0 {
		return math.NaN()
	}
	return max(g.MemoryTotalGiB-g.MemoryReservedGiB-g.gib.peak, 0)
}

func (n *runReport) timeline() Timeline {
	t := Timeline{Width: timeline.CellWidth(n.seconds, n.cells), CPU: n.cpu.Series, Loss: n.lossCurve}
	// A cause shows in a cell from a small share of its GPUs' time.
	causes, width := n.causes.Timeline(n.seconds, smallShare*float64(max(len(n.budgeted), 1))), timeline.CellWidth(n.seconds, runCells)
	for at := t.Width / 2; at < float64(len(causes))*width; at += t.Width {
		t.Causes = append(t.Causes, causes[int(at/width)])
	}
	for _, g := range n.budgeted {
		for _, s := range []*series{&g.load, &g.power, &g.memory().series} {
			s.Reach(n.seconds)
		}
		t.Rows = append(t.Rows, Row{
			ID: g.ID, Parts: g.Timeline, Load: g.load.Series, PowerW: g.power.Series, Memory: g.memory().Series, GiBPerUnit: g.gibPerUnit(math.NaN()),
		})
	}
	for _, g := range n.covered {
		if !g.inBudget.Covered {
			t.Instances = append(t.Instances, Row{ID: g.ID, Memory: g.memory().Series, GiBPerUnit: g.gibPerUnit(math.NaN())})
		}
	}
	return t
}
