package simulate

import (
	"fmt"
	"iter"
	"math"
	"math/rand/v2"
	"time"

	"github.com/gpuboard/gpuboard/internal/analysis/budget"
	"github.com/gpuboard/gpuboard/internal/frame"
	"github.com/gpuboard/gpuboard/internal/gpu"
	"github.com/gpuboard/gpuboard/internal/stats"
	"github.com/gpuboard/gpuboard/metric"
)

// tick is the simulation's step, in seconds.
const tick = 0.1

// A stage is a stretch of the job in which each GPU does one thing.
type stage struct {
	from, until float64
	part        budget.Part // Working, Paused, Startup or Tail
	isFinal     bool        // a pause that no work follows
}

func (j Job) stages(r *rand.Rand) []stage {
	about := func(seconds float64) float64 { return seconds * (0.85 + 0.3*r.Float64()) }
	stages, end := []stage{{until: j.Startup, part: budget.Startup}}, j.Startup+j.Training
	for t := j.Startup + max(about(j.Every), 30); j.Every > 0 && t+1.5*j.Takes < end; t += about(j.Every) {
		stages = append(stages, stage{until: t, part: budget.Working})
		t += about(j.Takes)
		stages = append(stages, stage{until: t, part: budget.Paused})
	}
	return append(stages, stage{until: end, part: budget.Working},
		stage{until: end + j.HangsFor, part: budget.Paused, isFinal: true}, stage{until: end + j.HangsFor + j.Tail, part: budget.Tail})
}

// A state is what one GPU truly does in one tick.
type state struct {
	part             budget.Part
	load, watts, gib float64
	noise            float64 // of its power from second to second, as a share
	busy             float64 // of its memory, in percent
}

func (j Job) state(s stage, index int, t float64) state {
	m, gib := j.Model, 0.6*j.Model.GiB
	switch {
	case s.part == budget.Startup && t < j.Startup/2:
		return state{part: s.part, watts: m.Empty}
	case s.part == budget.Startup:
		return state{part: s.part, watts: m.Idle, gib: gib * t / j.Startup}
	case s.part == budget.Tail:
		return state{part: s.part, watts: m.Idle, gib: gib}
	case s.part == budget.Working && j.Capped:
		return state{s.part, j.Load, j.Draw * m.Training, gib, 0.002, m.Traffic * j.Load}
	case s.part == budget.Working:
		return state{s.part, j.Load, m.Idle + (j.Draw*m.Training-m.Idle)*j.Load/100, gib, 0.03, m.Traffic * j.Load}
	case j.Pause == LightPhase && !s.isFinal:
		return state{budget.Working, j.Load, 0.3 * m.Limit, gib, 0.08, 19}
	case j.Pause == AllSpin, j.Pause == PeersSpin && index > 0:
		const coolsIn = 120 // seconds
		return state{budget.Waiting, 100, m.Spinning * (1 - m.SpinDrift*(1-math.Exp((s.from-t)/coolsIn))), gib, m.SpinNoise, 0}
	case s.isFinal:
		return state{budget.Tail, 0, m.Idle, gib, 0.002, 0}
	case j.Pause == PeersSpin:
		return state{budget.Paused, 5, 1.1 * m.Idle, gib, 0.01, 0}
	}
	return state{budget.Paused, 0, m.Idle, gib, 0.002, 0}
}

// sensors are those of one GPU.
type sensors struct {
	window []state // the latest ticks, over which load and memory busy are means
	watts  float64
	gain   float64 // no two GPUs draw quite the same
	wobble float64
	gib    float64
}

func (s *sensors) advance(n int, now state, lag float64, r *rand.Rand) {
	if n%10 == 0 {
		s.wobble = r.NormFloat64()
	}
	if now.part == budget.Working {
		now.load = min(max(now.load+min(4, 100-now.load)*r.NormFloat64(), 0), 100)
		now.busy *= max(1+0.15*r.NormFloat64(), 0)
	}
	s.window[n%len(s.window)], s.gib = now, now.gib
	s.watts += (s.gain*now.watts*(1+now.noise*s.wobble) - s.watts) * (1 - math.Exp(-tick/lag))
}

func (s *sensors) read(j Job, index int) metric.Device {
	d := metric.Device{Index: index, Name: j.Model.Name, UUID: fmt.Sprintf("GPU-%d-%d", j.Seed, index), UsedByJob: j.Live && s.gib > 0}
	var load, busy stats.Mean
	for _, each := range s.window {
		load.Add(each.load)
		busy.Add(each.busy)
	}
	d.Values.Set(metric.Load, math.Round(load.Value()))
	if !j.NoMemoryBusy {
		d.Values.Set(metric.MemoryBusyPercent, min(math.Round(busy.Value()), 100))
	}
	if !j.NoPower {
		d.Values.Set(metric.PowerW, s.watts)
		d.Values.Set(metric.PowerLimitW, j.Model.Limit)
	}
	if !j.NoMemory {
		d.Values.Set(metric.MemoryUsedGiB, s.gib)
		d.Values.Set(metric.MemoryTotalGiB, j.Model.GiB)
	}
	gpu.Complete(&d)
	return d
}

// Run yields the job's samples, marks its steps on the axis, and adds its true budget to truth.
func (j Job) Run(axis *frame.Axis, truth *budget.Budget) iter.Seq[*metric.Snapshot] {
	return func(yield func(*metric.Snapshot) bool) {
		r := rand.New(rand.NewPCG(j.Seed, 1))
		gpus, window := make([]sensors, j.GPUs), 2+r.IntN(9)
		for i := range gpus {
			gpus[i] = sensors{window: make([]state, window), watts: j.Model.Empty, gain: 0.96 + 0.08*r.Float64()}
		}
		var worked float64
		n, perSample := 0, int(math.Round(j.Interval/tick))
		for _, s := range j.stages(r) {
			for s.from = float64(n) * tick; float64(n)*tick < s.until; n++ {
				now := Start.Add(time.Duration(n) * time.Duration(tick*float64(time.Second)))
				for i := range gpus {
					st := j.state(s, i, float64(n)*tick)
					gpus[i].advance(n, st, j.Model.Lag, r)
					st.addTo(truth)
				}
				if s.part == budget.Working && j.StepSeconds > 0 {
					worked += tick
					axis.Mark(now, int64(worked/j.StepSeconds))
				}
				if n%perSample != 0 {
					continue
				}
				snapshot := &metric.Snapshot{Time: now, Detail: !j.Live || n/perSample%10 == 0}
				for i := range gpus {
					snapshot.Devices = append(snapshot.Devices, gpus[i].read(j, i))
				}
				if !yield(snapshot) {
					return
				}
			}
		}
	}
}

func (s state) addTo(truth *budget.Budget) {
	if s.part != budget.Working {
		truth[s.part] += tick
		return
	}
	truth[budget.Working] += tick * s.load / 100
	truth[budget.Gaps] += tick * (1 - s.load/100)
}

// FrameStart describes the job's recording.
func (j Job) FrameStart() frame.Start {
	if !j.Live {
		return frame.Start{Name: "imported"}
	}
	return frame.Start{Interval: time.Duration(j.Interval * float64(time.Second)), Job: "simulated", Name: fmt.Sprint("node", j.Seed), Simulated: true}
}
