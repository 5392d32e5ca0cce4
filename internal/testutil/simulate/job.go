// Package simulate makes up training jobs whose time budget is known, and reads
// them as a GPU's sensors would: load is a mean over up to a second, and power
// trails it. The physics are drawn at random, from the ranges that public logs show.
package simulate

import (
	"fmt"
	"math/rand/v2"
	"time"
)

// A Model is a GPU's physics. Its powers are in watts.
type Model struct {
	Name                            string
	GiB, Limit                      float64
	Empty, Idle, Spinning, Training float64 // Empty is without a context

	SpinNoise float64 // of a spin's power from second to second, as a share
	SpinDrift float64 // the share by which that power falls, as the GPU cools down
	Lag       float64 // seconds in which power goes two thirds of the way
	Traffic   float64 // points of memory busy for each of load, at work
}

// Models have what is known of each. [Random] draws the rest.
var Models = []Model{{Name: "H100", GiB: 80, Limit: 700}, {Name: "A100", GiB: 40, Limit: 400}, {Name: "V100", GiB: 16, Limit: 300}, {Name: "RTX 4090", GiB: 24, Limit: 450}}

func (m Model) draw(between func(low, high float64) float64) Model {
	m.Training, m.Spinning = m.Limit*between(0.78, 0.92), m.Limit*between(0.21, 0.46)
	m.Idle = m.Spinning / between(0.9, 1.44)
	m.Empty = m.Idle * between(0.4, 0.8)
	m.SpinNoise, m.SpinDrift, m.Lag, m.Traffic = between(0.0003, 0.018), between(0, 0.07), between(0.2, 1.2), between(0.25, 0.8)
	return m
}

// A Pause says what the GPUs do when training pauses.
type Pause int

// The kinds of pause.
const (
	AllIdle    Pause = iota
	PeersSpin        // while GPU 0 saves
	AllSpin          // for a rank on another node
	LightPhase       // no pause: lighter work, as in reinforcement learning
)

// A Job describes a job, and how it is recorded. Times are in seconds.
type Job struct {
	Seed  uint64
	Model Model
	GPUs  int

	Startup, Training, Tail float64
	Load                    float64 // while it trains, in percent
	Draw                    float64 // its power then, as a share of the model's
	Capped                  bool    // at that power, which is then flat

	Pause        Pause
	Every, Takes float64 // a pause of about Takes follows about Every of work; 0 for none
	HangsFor     float64 // after its training, in the manner of Pause

	Interval          float64
	Live              bool // recorded by "run", and not imported
	NoPower, NoMemory bool
	NoMemoryBusy      bool
	StepSeconds       float64 // 0 for no steps
}

func (j Job) String() string {
	type fields Job
	return fmt.Sprintf("%+v", fields(j))
}

// Random returns a job of about 20 minutes, or longer if its samples lie far apart.
// A healthy one has a high load, and at most brief pauses or a lighter phase.
func Random(seed uint64, healthy bool) Job {
	r := rand.New(rand.NewPCG(seed, 0))
	between := func(low, high float64) float64 { return low + (high-low)*r.Float64() }
	j := Job{
		Seed: seed, Model: Models[r.IntN(len(Models))].draw(between), GPUs: []int{1, 2, 4, 8}[r.IntN(4)],
		Startup: between(5, 120), Tail: between(0, 30), Load: between(80, 100), Draw: between(0.85, 1.05),
		Interval: []float64{0.1, 0.5, 1, 1, 2, 5, 10, 30}[r.IntN(8)], Live: r.IntN(2) == 0, NoPower: r.IntN(6) == 0, NoMemory: r.IntN(6) == 0,
	}
	j.NoMemoryBusy = j.NoPower || r.IntN(4) == 0
	j.Training = max(between(600, 1500), between(400, 600)*j.Interval)
	if j.Live && r.IntN(2) == 0 {
		j.StepSeconds = between(0.2, 3)
	}
	if !healthy {
		j.Pause, j.Every, j.Takes = Pause(r.IntN(3)), between(20, 200), between(12, 110)
		if r.IntN(4) == 0 {
			j.Load = between(20, 60)
		}
		if j.GPUs == 1 && j.Pause == PeersSpin || j.NoPower { // without power, nothing can tell spinning from work
			j.Pause = AllIdle
		}
		return j
	}
	switch r.IntN(4) {
	case 0:
		j.Pause, j.Every, j.Takes = Pause(r.IntN(2)), between(300, 600), between(3, 15)
	case 1: // a small model
		j.Load, j.Draw = between(95, 100), 1.15*j.Model.Spinning/j.Model.Training
	case 2:
		j.Pause, j.Every, j.Takes, j.Load = LightPhase, between(20, 100), between(20, 200), between(95, 100)
	case 3:
		j.Capped, j.Load, j.Draw = true, between(97, 100), between(0.4, 0.8)
	}
	return j
}

// Start is when every job begins.
var Start = time.Unix(1.8e9, 0)
