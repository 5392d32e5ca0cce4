package cause

import (
	"math/rand/v2"
	"slices"
	"sort"

	"github.com/gpuboard/gpuboard/internal/analysis/timeline"
	"github.com/gpuboard/gpuboard/internal/frame"
)

// This file is a model of CUDA's queue, on a clock of its own. Kernels are queued and run
// later. The GPU is busy while its queue is not empty, and the host blocks in a wait, or
// when the queue is full.

// A statement is one line of a training loop. Its times are milliseconds.
type statement struct {
	op         frame.Op
	host, gpu  float64 // for a wait, host is what it takes after the queue has run empty
	every      int     // steps; 0 for each
	from, to   int     // if set, it runs only in these steps of each epoch
	phase      string
	isBackward bool
}

func host(ms float64) statement        { return statement{op: frame.Host, host: ms} }
func loader(ms float64) statement      { return statement{op: frame.Host, host: ms, phase: frame.PhaseData} }
func launch(ms, gpu float64) statement { return statement{op: frame.Launch, host: ms, gpu: gpu} }
func back(ms, gpu float64) statement {
	return statement{op: frame.Launch, host: ms, gpu: gpu, isBackward: true}
}
func update(ms, gpu float64) statement { return statement{op: frame.Update, host: ms, gpu: gpu} }
func copies(ms float64) statement      { return statement{op: frame.Copy, host: ms} }

var item = statement{op: frame.Sync}

func (s statement) each(steps int) statement {
	s.every = steps
	return s
}

const epochSteps = 50

// epoch joins two loops, of which the second takes the last few steps of each epoch.
func epoch(train []statement, steps int, validate ...statement) []statement {
	loop := slices.Concat(train, validate)
	for i := range loop {
		loop[i].from, loop[i].to = 0, epochSteps-steps
		if i >= len(train) {
			loop[i].from, loop[i].to = epochSteps-steps, epochSteps
		}
	}
	return loop
}

// A stretch is a time that the host spent at one line.
type stretch struct {
	from, to float64
	idleFrom float64 // the GPU's queue was empty from then on
	line     int
}

// run plays a loop, whose first statement is line 1. The queue holds so much work.
func run(loop []statement, depth, length float64, random *rand.Rand) (all []stretch) {
	const kernels = 4 // in a launch
	var now, busyUntil float64
	spend := func(line int, until float64) {
		all, now = append(all, stretch{now, until, min(max(busyUntil, now), until), line}), until
	}
	for step := 1; now < length; step++ {
		for i, s := range loop {
			ms := s.host * (0.9 + 0.2*random.Float64())
			switch {
			case s.every > 0 && step%s.every != 0:
			case s.to > 0 && (step%epochSteps < s.from || step%epochSteps >= s.to):
			case s.op.Launches():
				for range kernels {
					spend(i+1, max(now+ms/kernels, busyUntil-depth))
					busyUntil = max(busyUntil, now) + s.gpu/kernels
				}
			case s.op.Waits():
				spend(i+1, max(now, busyUntil)+ms)
			default:
				spend(i+1, now+ms)
			}
		}
	}
	return all
}

// A trial is a minute of a loop: what a Tally made of it, and the truth.
type trial struct {
	*Tally
	lost   float64
	byLine map[int]float64 // the percentage of the time for which the GPU was idle
}

const trialSeconds = 60

// try samples a loop as gpuboard does: eight stacks a second, and the load once. They
// come in turn from so many ranks, which keep in step.
func try(loop []statement, ranks int, seed uint64) trial {
	const depth = 300
	random := rand.New(rand.NewPCG(seed, 0))
	all := run(loop, depth, 1000*trialSeconds, random)
	at := func(ms float64) int { return sort.Search(len(all), func(i int) bool { return all[i].to > ms }) }
	t, next, before := trial{Tally: NewTally(64), byLine: map[int]float64{}}, 0.0, 0
	for second := range trialSeconds {
		from, to := 1000*float64(second), 1000*float64(second+1)
		lost := 0.0
		for _, s := range all[at(from):min(at(to)+1, len(all))] {
			idle := max(min(s.to, to)-max(s.idleFrom, from), 0) / 1000
			lost, t.byLine[s.line] = lost+idle, t.byLine[s.line]+100*idle/trialSeconds
		}
		var signs frame.Signs
		for ; next < to; next += 125 * (0.6 + 0.8*random.Float64()) {
			line := all[at(next)].line
			s := frame.Sighting{Place: frame.Place{Phase: loop[line-1].phase, Call: frame.Call{File: "train.py", Line: line}}, Op: loop[line-1].op, Count: 1}
			s.Rank = random.IntN(ranks)
			if s.Op == frame.Host && line == before {
				s.Op = frame.StillHost
			} else if s.Op == frame.Sync || s.Op == frame.Copy || loop[line-1].isBackward {
				s.Place.Wait = frame.ForGPU
			}
			signs.Merge(frame.Signs{Sightings: []frame.Sighting{s}})
			before = line
		}
		t.lost += lost
		t.Add(Sample{Span: timeline.Span{From: from / 1000, To: to / 1000}, Begun: true, GPUs: []GPU{{Lost: lost, Idle: lost > 0.99}}, Sightings: signs.Sightings})
	}
	t.Flush()
	return t
}
