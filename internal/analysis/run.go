package analysis

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/gpuboard/gpuboard/internal/analysis/budget"
	"github.com/gpuboard/gpuboard/internal/analysis/cause"
	"github.com/gpuboard/gpuboard/internal/analysis/life"
	"github.com/gpuboard/gpuboard/internal/analysis/timeline"
	"github.com/gpuboard/gpuboard/internal/frame"
	"github.com/gpuboard/gpuboard/internal/gpu"
	"github.com/gpuboard/gpuboard/metric"
)

// A Span is a stretch of a run, in seconds since its start.
type Span = timeline.Span

// The timelines of the runs that are analysed together have cellsInAll cells, so that
// hundreds of nodes take little memory, and each has ruleCells to mostCells. Rules see every
// GPU's timeline in ruleCells, and the run's own in runCells, so a run is judged alike in any company.
const cellsInAll, ruleCells, runCells, mostCells = 32 * 1024, 64, 256, 1024

// A Run gathers what a report needs from one recording's frames, in memory that
// does not grow with their number.
type Run struct {
	Name string
	Dir  string // on disk, if it was read from there

	start     frame.Start
	trainer   frame.Trainer
	end       *frame.Outcome // nil until the recording is closed
	began, at time.Time      // of the first sample and the latest
	seconds   float64        // since the first; it does not follow a clock that steps back
	cells     int

	devices  []*device // in the order in which they came, which gives their numbers in the budget
	byID     map[gpu.ID]*device
	jobKnown bool
	buffers  buffers

	budget      *budget.Tracker
	causes      *cause.Tally
	lastSeen    frame.Latest
	life        life.Watch
	steps       steps
	loss        lossWatch
	checkpoints checkpointWatch
	cpu, ioWait series
	lossCurve   timeline.Series
	driverFault *fault
	notes       []string
	status      Status
}

// buffers hold the GPUs of the sample in hand, in the form that each part of the analysis takes.
type buffers struct {
	budget []budget.Reading
	life   []life.GPU
	cause  []cause.GPU
}

// NewRun returns an empty Run, which will be reported on among so many runs.
func NewRun(name string, among int) *Run {
	cells := mostCells
	for cells > ruleCells && cells*among > cellsInAll {
		cells /= 2
	}
	return &Run{
		Name: name, cells: cells, byID: map[gpu.ID]*device{}, budget: budget.NewTracker(cells), causes: cause.NewTally(runCells),
		lossCurve: timeline.NewSeries(cells),
		cpu:       newSeries(runCells), ioWait: newSeries(runCells), status: Status{WorkingPercent: math.NaN()},
	}
}

// Add takes the next frame, and keeps no reference to its GPUs, points or sightings.
func (r *Run) Add(f *frame.Frame) {
	r.learn(f.Facts)
	if f.IsSample() {
		r.sample(f)
		r.lastSeen.Add(f)
	}
	for _, e := range f.Events {
		r.note(e)
	}
	for _, s := range f.Steps {
		r.step(s, r.secondsAt(s.Time))
		r.plotLoss(s)
	}
	if f.End != nil {
		r.end = new(*f.End)
		r.Settle()
	}
}

// Settle judges what waits for hindsight, and frees its memory. It is for a run that gets no more frames.
func (r *Run) Settle() {
	r.causes.Flush()
	r.budget.Close()
	r.buffers = buffers{}
}

func (r *Run) learn(f frame.Facts) {
	if f.Start != nil {
		r.start, r.end = *f.Start, nil
		r.budget.HasJob, r.budget.Interval, r.budget.Averaged = r.hasJob(), r.start.Interval.Seconds(), r.start.Averaged
		r.life.HasJob, r.life.Interval, r.life.HangAfter = r.hasJob(), r.start.Interval, r.start.HangAfter
	}
	if f.Trainer != nil && *f.Trainer != r.trainer {
		if f.Trainer.Unit() != r.trainer.Unit() { // epochs and steps have no mean in common
			r.steps = steps{}
		}
		r.trainer, r.life.MayHoldBack = *f.Trainer, f.Trainer.MayHoldBack()
		r.steps.interrupt()
	}
	for _, d := range f.Devices {
		g := r.device(d.ID)
		g.Device, g.inBudget.Model, g.inBudget.Board, g.inBudget.LimitW = d, d.Name, d.Board, d.PowerLimitW
		first := f.Devices[slices.IndexFunc(f.Devices, func(o frame.Device) bool { return o.Board == d.Board })]
		if d.Board != "" && first.ID != d.ID {
			g.meteredBy = r.device(first.ID)
		}
	}
	for _, id := range f.JobGPUs {
		r.device(id).usedByJob, r.jobKnown = true, true
	}
	if f.Devices != nil || f.JobGPUs != nil {
		for _, g := range r.devices {
			g.inBudget.Covered = r.isInBudget(g)
		}
	}
	if f.JobGPUs != nil {
		r.budget.KnowJob()
	}
}

func (r *Run) sample(f *frame.Frame) {
	if r.began.IsZero() {
		r.began, r.at = f.Time, f.Time
	}
	r.seconds += max(f.Time.Sub(r.at).Seconds(), 0)
	r.at = f.Time
	now := instant{r.seconds, r.start.Interval.Seconds()}
	r.cpu.take(now, f.Host.Get(metric.CPUPercent))
	r.ioWait.take(now, f.Host.Get(metric.IOWaitPercent))
	for _, g := range r.devices {
		g.reading, g.moment = budget.NoReading, budget.Moment{}
	}
	if len(f.GPUs) > 0 {
		r.readGPUs(now, f)
	}
	if r.budget.HasTrained() {
		r.checkpoints.add(r.seconds, f.Signs.Sightings)
	}
	r.watch(f)
}

func (r *Run) readGPUs(now instant, f *frame.Frame) {
	for _, sample := range f.GPUs {
		r.device(sample.ID).take(now, sample)
	}
	if !slices.ContainsFunc(f.GPUs, func(g frame.GPU) bool { return !math.IsNaN(g.PowerW) }) {
		r.estimatePower(f.Node.Get(metric.PowerW))
	}
	r.buffers.budget = r.buffers.budget[:0]
	for _, g := range r.devices {
		r.buffers.budget = append(r.buffers.budget, g.completeReading(now))
	}
	r.budget.Add(r.seconds, r.buffers.budget)
	for number, g := range r.devices {
		g.judged(now, r.budget.Now(number))
	}
}

func (r *Run) plotLoss(s frame.Step) {
	if at := min(r.secondsAt(s.Time), r.seconds); s.HasLoss && at >= 0 && !math.IsInf(s.Loss, 0) {
		r.lossCurve.Set(Span{From: at, To: at}, s.Loss)
	}
}

// secondsAt places a time on the run's axis.
func (r *Run) secondsAt(t time.Time) float64 {
	if !r.HasData() {
		return 0
	}
	return r.seconds + t.Sub(r.at).Seconds()
}

func (r *Run) time(seconds float64) time.Time {
	return r.began.Add(time.Duration(seconds * float64(time.Second))).Round(time.Millisecond)
}

// device returns the one with an ID, which it adds if need be.
func (r *Run) device(id gpu.ID) *device {
	g := r.byID[id]
	if g == nil {
		g = newDevice(id, r.cells)
		g.number = r.budget.AddGPU(&g.inBudget)
		r.byID[id], r.devices = g, append(r.devices, g)
		g.inBudget.Covered = r.isInBudget(g)
	}
	return g
}

// isCovered reports whether a GPU is the job's, or those are not known.
func (r *Run) isCovered(g *device) bool { return g.usedByJob || !r.jobKnown }

// isInBudget is like isCovered, but counts a GPU once, and not again for each MIG instance.
func (r *Run) isInBudget(g *device) bool {
	whole := cmp.Or(r.byID[gpu.ID{GPU: g.ID.GPU, MIG: gpu.Whole}], g)
	return r.isCovered(g) && (whole == g || !r.isCovered(whole))
}

// HasData reports whether any frame was a sample.
func (r *Run) HasData() bool { return !r.began.IsZero() }

// hasJob reports whether the recording was of one job, and not just of a machine.
func (r *Run) hasJob() bool { return r.start.Job != "" }
