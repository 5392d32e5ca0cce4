package frame

import (
	"math"
	"slices"
	"sync"
	"time"

	"github.com/gpuboard/gpuboard/internal/stats"
)

// A nodeSample sums up the job's GPUs at one time. What is unknown is NaN.
type nodeSample struct {
	time              time.Time
	loadMean, loadMin float64
	working           float64
	memoryGiB         float64 // on the fullest GPU
	powerW            float64
	wasRead           bool // false while a slow source has yet to answer
}

// A stepPoint merges the samples between two of the trainer's steps. It has no
// samples if its step only opens a bin.
type stepPoint struct {
	bin
	time           time.Time
	step           int64
	secondsPerStep float64
	loss           loss
}

// A loss is the trainer's. NaN is one of its values, so it cannot stand for an unknown one.
type loss struct {
	value float64
	known bool
}

func (l loss) isBad() bool { return math.IsNaN(l.value) || math.IsInf(l.value, 0) }

// capacity bounds both the waiting samples and the finished points.
const capacity = 2048

// idleLoad is the mean load below which not even a starved job trains.
const idleLoad = 1

// An Axis moves samples from the time axis onto a trainer's steps. It is safe
// for concurrent use.
//
// Stamping each sample with the latest step would hide stalls, and shift
// everything by the trainer's flush delay. So samples wait, and when the trainer
// gives a step with its time, those up to that time become one point.
type Axis struct {
	mu       sync.Mutex
	waiting  []bin
	points   []stepPoint
	latest   mark // the last step given; its time is zero before the first
	from     mark // where the open bin starts
	loss     loss // the latest that no point has yet
	lastLoss loss // the latest that a point has
	sampled  chan bool
}

type mark struct {
	time time.Time
	step int64
}

type bin struct {
	end                  time.Time
	samples              int
	load, working, power stats.Mean
	loadMin, memory      float64
	lacksPower           bool // a sample lacked it, so the energy of the bin is unknown
}

func (b *bin) merge(later bin) {
	b.end, b.samples = later.end, b.samples+later.samples
	b.load.Merge(later.load)
	b.working.Merge(later.working)
	b.power.Merge(later.power)
	b.lacksPower = b.lacksPower || later.lacksPower
	b.loadMin, b.memory = stats.Min(b.loadMin, later.loadMin), stats.Max(b.memory, later.memory)
}

// NewAxis returns an empty Axis.
func NewAxis() *Axis {
	return &Axis{points: make([]stepPoint, 0, capacity), sampled: make(chan bool, 1)}
}

// Sampled tells of each sample whether its GPUs were known to be idle. Whoever
// looks for steps can wait on it, and so share the sampling loop's wake-up.
func (a *Axis) Sampled() <-chan bool { return a.sampled }

// add takes a sample, to wait for its step.
func (a *Axis) add(s nodeSample) {
	b := bin{end: s.time, samples: 1, loadMin: s.loadMin, memory: s.memoryGiB}
	b.load.Add(s.loadMean)
	b.working.Add(s.working)
	b.power.Add(s.powerW)
	b.lacksPower = math.IsNaN(s.powerW) && s.wasRead
	a.mu.Lock()
	defer a.mu.Unlock()
	if len(a.waiting) == capacity {
		a.coarsen()
	}
	a.waiting = append(a.waiting, b)
	select {
	case a.sampled <- s.loadMean < idleLoad:
	default:
	}
}

// coarsen makes room by merging old samples into bins of about equal size. The
// newest stay apart, since the next steps most likely fall among them.
func (a *Axis) coarsen() {
	old, recent := a.waiting[:capacity*3/4], a.waiting[capacity*3/4:]
	samples := 0
	for _, b := range old {
		samples += b.samples
	}
	limit := samples * 4 / len(old)
	merged := old[:1]
	for _, b := range old[1:] {
		if last := &merged[len(merged)-1]; last.samples+b.samples <= limit {
			last.merge(b)
		} else {
			merged = append(merged, b)
		}
	}
	merged = append(merged, recent...)
	a.waiting = merged
}

// SetLoss gives the trainer's loss, which goes with the next step that becomes a point.
func (a *Axis) SetLoss(value float64) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.loss = loss{value, true}
}

// Restart says that the next step is of another count, and so only opens a bin.
func (a *Axis) Restart() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.latest, a.from = mark{}, mark{}
}

// Mark says that the trainer reached a step at a time. It does not allocate.
// A step with no sample of its own merges into the next. The first step, and
// one that goes back, only open a bin: start-up belongs to no step.
func (a *Axis) Mark(t time.Time, step int64) {
	a.mu.Lock()
	defer a.mu.Unlock()
	started := !a.latest.time.IsZero()
	if started && step == a.latest.step {
		return
	}
	restart := !started || step < a.latest.step
	a.latest = mark{t, step}
	diverges := a.loss.isBad() && !a.lastLoss.isBad() // the very step at which it does is worth a point
	if !restart && !diverges && (len(a.waiting) == 0 || a.waiting[0].end.After(t)) {
		return
	}
	b := bin{loadMin: math.NaN(), memory: math.NaN()}
	for len(a.waiting) > 0 && !a.waiting[0].end.After(t) {
		b.merge(a.waiting[0])
		a.waiting = a.waiting[1:]
	}
	p := stepPoint{time: t, step: step, secondsPerStep: math.NaN(), loss: a.loss}
	if a.loss.known {
		a.lastLoss, a.loss = a.loss, loss{}
	}
	if !restart {
		p.bin = b
		if t.After(a.from.time) {
			p.secondsPerStep = t.Sub(a.from.time).Seconds() / float64(uint64(step-a.from.step))
		}
	}
	if len(a.points) < capacity {
		a.points = append(a.points, p)
	}
	a.from = a.latest
}

// take returns the finished points, and forgets them. At the end of a recording
// it adds the last step, if that has no point of its own.
func (a *Axis) take(end bool) []stepPoint {
	a.mu.Lock()
	defer a.mu.Unlock()
	points := slices.Clone(a.points)
	a.points = a.points[:0]
	if end && a.latest != a.from {
		points = append(points, stepPoint{time: a.latest.time, step: a.latest.step, loss: a.loss})
	}
	return points
}
