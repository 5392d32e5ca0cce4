package budget

import (
	"github.com/gpuboard/gpuboard/internal/analysis/timeline"
)

// A reading is judged with the hindsight of so many samples at least, and twice that at most.
const hindsight = 512

// A Recording says how a machine was recorded.
type Recording struct {
	HasJob   bool    // it follows one job, and not just a machine
	Interval float64 // seconds between samples, or 0 if that is not known
	Averaged bool    // each reading is a mean since the sample before

	stepsFrom float64 // when the trainer was well into its steps, or 0
}

// A Tracker keeps the budget of one machine's GPUs.
type Tracker struct {
	machine
	cells  int
	kept   series
	frozen history    // up to the first of the kept samples
	latest classifier // gives a first verdict on each sample as it comes, which the budget never uses
	at     float64
}

// NewTracker returns a Tracker that has no GPUs yet. Its timelines have so many cells at most.
func NewTracker(cells int) *Tracker {
	t := &Tracker{cells: cells}
	t.frozen.machine, t.latest.machine = &t.machine, &t.machine
	return t
}

// AddGPU adds a GPU, whose time so far is unknown. GPUs are numbered in this order, from 0.
func (t *Tracker) AddGPU(g *GPU) (number int) {
	t.gpus, t.baselines = append(t.gpus, g), append(t.baselines, baseline{})
	t.kept.readings = append(t.kept.readings, make([]packedReading, len(t.kept.times)))
	for _, c := range []*classifier{&t.frozen.classifier, &t.latest} {
		c.states, c.verdicts = append(c.states, newGPUState()), append(c.verdicts, verdict{})
	}
	t.frozen.accounts = append(t.frozen.accounts, Account{Timeline: timeline.New[Cell](t.cells)})
	t.frozen.segments = append(t.frozen.segments, nil)
	return len(t.gpus) - 1
}

// KnowJob says that Covered now marks the job's own GPUs. The first time, what
// other people's GPUs have done no longer counts as the job's training.
func (t *Tracker) KnowJob() {
	if t.jobKnown {
		return
	}
	t.jobKnown = true
	for _, c := range []*classifier{&t.frozen.classifier, &t.latest} {
		hasWorked := false
		for i, g := range t.gpus {
			hasWorked = hasWorked || g.Covered && c.states[i].hasWorked
		}
		if !hasWorked {
			c.training = training{}
		}
	}
}

// TakesSteps says that the trainer is well into its steps, so that no pause from here on is start-up.
func (t *Tracker) TakesSteps() {
	if t.stepsFrom == 0 && t.HasBegun() {
		t.stepsFrom = t.at
	}
}

// Add takes a reading for each GPU, at so many seconds into the run.
func (t *Tracker) Add(at float64, readings []Reading) {
	if len(t.kept.times) == 2*hindsight {
		t.freeze(hindsight)
	}
	t.at, t.kept.times = at, append(t.kept.times, at)
	for i, r := range readings {
		t.kept.readings[i] = append(t.kept.readings[i], pack(r))
	}
	t.latest.advance(&t.kept, len(t.kept.times)-1)
	for i := range t.latest.states {
		g := &t.latest.states[i]
		if !g.isRead() {
			continue
		}
		if g.memory.isReleased && g.memory.changedAt == at && !t.HasJob { // the next job has a baseline of its own
			t.freeze(len(t.kept.times) - 1)
			t.baselines[i] = baseline{}
		}
		t.baselines[i].add(g, t.gpus[i].LimitW)
	}
	t.latest.judge(at)
}

// freeze turns the oldest n readings into segments, and enters those whose part is certain.
func (t *Tracker) freeze(n int) {
	t.frozen.judgeAll(&t.kept, n, moreSamples)
	t.kept.dropFirst(n)
}

// Close frees the kept readings, at the end of a recording.
func (t *Tracker) Close() {
	t.freeze(len(t.kept.times))
	t.kept.times = nil
	clear(t.kept.readings)
}

// Accounts returns the account of each GPU, as if the run ended at a time, and how many
// jobs have trained. Only a recording that follows no job has more than one.
func (t *Tracker) Accounts(end float64) (accounts []Account, jobs int) {
	h := t.judged(end, runEnded)
	jobs = h.training.ended
	if h.training.stage != notBegun {
		jobs++
	}
	return h.accounts, jobs
}

// SoFar returns the budget of the covered GPUs of a job that goes on. Idleness at its
// end is a pause or start-up, since work is expected to follow.
func (t *Tracker) SoFar() (sum Budget) {
	for i, a := range t.judged(t.at, workExpected).accounts {
		if t.gpus[i].Covered {
			sum = sum.Plus(a.Budget)
		}
	}
	return sum
}

func (t *Tracker) judged(end float64, next sequel) *history {
	h := t.frozen.clone()
	h.judgeAll(&t.kept, len(t.kept.times), next)
	for i := range h.accounts {
		h.accounts[i].enterHole(timeline.Span{From: h.states[i].readAt, To: end})
		h.accounts[i].Timeline.Reach(end)
		h.accounts[i].splitChancePauses(t.Recording)
	}
	return h
}

// A Moment is what a GPU seems to do at the latest sample, without hindsight.
type Moment struct {
	Reading
	State     State
	Work      float64 // percent: its load, less what of that was waiting
	Seconds   float64 // that the sample covers
	HasWorked bool
	IsCool    bool // it draws far less than it has done, or little and moves no data
	// IsReleased says that its memory has been given back, and MemoryChangedAt when
	// that happened or was last undone.
	IsReleased      bool
	MemoryChangedAt float64
}

// Lost returns the seconds of the sample that were no work.
func (m *Moment) Lost() float64 {
	if m.State == Idles {
		return m.Seconds
	}
	return m.Seconds * (1 - m.Work/100)
}

// Spun returns the seconds of the sample in which the GPU had load, and only waited.
func (m *Moment) Spun() float64 {
	if m.State == Idles {
		return 0
	}
	return m.Seconds * max(m.Load-m.Work, 0) / 100
}

// Now returns the Moment of the GPU with the given number.
func (t *Tracker) Now(number int) Moment {
	g, v := &t.latest.states[number], t.latest.verdicts[number]
	b := &t.baselines[number]
	isCool := b.isCool(g.PowerW, 0) || b.hasTraffic() && t.latest.isQuiet(number)
	return Moment{g.Reading, v.state, v.work, g.seconds, g.hasWorked, isCool, g.memory.isReleased, g.memory.changedAt}
}

// HasBegun reports whether the job has been active, and has not ended.
func (t *Tracker) HasBegun() bool { return t.latest.training.stage != notBegun }

// HasTrained reports whether the job is past its start-up, and has not ended.
func (t *Tracker) HasTrained() bool { return t.latest.training.stage == settled }
