// Package demo writes a simulated training run, for a look without a GPU. Its
// numbers take the same way to the file as measured ones, and are marked.
package demo

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"path/filepath"
	"time"

	"github.com/gpuboard/gpuboard/internal/analysis"
	"github.com/gpuboard/gpuboard/internal/frame"
	"github.com/gpuboard/gpuboard/internal/gpu"
	"github.com/gpuboard/gpuboard/internal/logdir"
	"github.com/gpuboard/gpuboard/internal/recording"
	"github.com/gpuboard/gpuboard/metric"
	"github.com/gpuboard/gpuboard/tfevents"
)

// LossTag is the simulated trainer's series.
const LossTag = "train/loss"

const name = "simulated"

// The story, in seconds: a start-up, a checkpoint that rank 0 saves while its peers
// spin, one stall on slow storage, and a leak on one GPU.
const (
	length                           = 960
	startUp                          = 40
	checkpointEvery, checkpointTakes = 120, 30
	stallFrom, stallTo               = 530, 600
	gpus, leakingGPU                 = 8, 2
	stepsPerSecond                   = 5
	logEvery                         = 50 // steps
)

// Where the simulated ranks stand.
var (
	importing = frame.Place{Phase: frame.PhaseImport, Call: frame.Call{File: "train.py", Line: 3, Function: "<module>"}}
	stepping  = frame.Place{Phase: frame.PhaseOther, Call: frame.Call{File: "train.py", Line: 66, Function: "main"}, In: "backward", Wait: frame.ForGPU}
	loading   = frame.Place{Phase: frame.PhaseData, Call: frame.Call{File: "train.py", Line: 61, Function: "main"}, In: "_try_get_data", Wait: frame.ForWorkers}
	reading   = frame.Place{Phase: frame.PhaseData, Call: frame.Call{File: "data.py", Line: 40, Function: "read_shard"}}
	saving    = frame.Place{Phase: frame.PhaseCheckpoint, Call: frame.Call{File: "train.py", Line: 88, Function: "save_state"}, In: "save"}
	waiting   = frame.Place{Phase: frame.PhaseCollective, Call: frame.Call{File: "train.py", Line: 74, Function: "main"}, In: "barrier", Wait: frame.ForPeers}
)

// Write simulates a run that ends at the given time, and reports on it.
func Write(root string, end time.Time) (analysis.Report, error) {
	dir, err := logdir.Fresh(filepath.Join(root, "simulated-trainer"))
	if err != nil {
		return analysis.Report{}, err
	}
	trainer, err := tfevents.Create(dir)
	if err != nil {
		return analysis.Report{}, err
	}
	file, axis := logdir.NewWriter(logdir.Options{LogDir: root, Name: name}), frame.NewAxis()
	if err := file.Open(); err != nil {
		return analysis.Report{}, errors.Join(err, trainer.Close())
	}
	rec := recording.New(logdir.RunName(file.Dir()), frame.Start{Interval: time.Second, Simulated: true, Job: "simulated", Name: name}, axis)
	rec.SetTrainer(frame.Trainer{Source: frame.FromEvents, Name: filepath.Base(dir)})
	noise := rand.New(rand.NewPCG(1, 2))
	step := int64(0)
	for second := 0; second <= length && err == nil; second++ {
		now := end.Add(time.Duration(second-length) * time.Second)
		rec.Observe(signs(second))
		err = file.Write(rec.Sample(new(simulate(now, second, step, noise))))
		if placeOf(0, second) != stepping {
			continue
		}
		step += stepsPerSecond
		if step%logEvery == 0 {
			loss := 1.9 + 5*math.Exp(-float64(step)/700) + 0.05*noise.NormFloat64()
			err = errors.Join(err, trainer.Write(tfevents.Event{WallTime: now, Step: step, Scalars: []tfevents.Scalar{{Tag: LossTag, Value: loss, Description: "Simulated."}}}))
			axis.Mark(now, step)
		}
	}
	err = errors.Join(err, file.Write(rec.End(frame.Outcome{Exited: true})), file.Write(rec.Closing()), file.Close(), trainer.Close())
	return rec.Report(), err
}

// placeOf tells the story.
func placeOf(rank, second int) frame.Place {
	switch {
	case second < startUp:
		return importing
	case second >= stallFrom && second < stallTo:
		return loading
	case (second-startUp)%checkpointEvery < checkpointEvery-checkpointTakes:
		return stepping
	case rank == 0:
		return saving
	}
	return waiting
}

func signs(second int) (s frame.Signs) {
	for rank := range gpus {
		place := placeOf(rank, second)
		s.Sightings = append(s.Sightings, frame.Sighting{Rank: rank, GPU: rank, Place: place, Count: 1, Moved: place == stepping})
		if place == loading {
			s.Sightings = append(s.Sightings, frame.Sighting{Rank: rank, GPU: rank, Worker: true, Place: reading, Count: 1, Moved: true})
		}
	}
	return s
}

func simulate(now time.Time, second int, step int64, noise *rand.Rand) metric.Snapshot {
	s := metric.Snapshot{Time: now, Detail: second%10 == 0, Source: "simulated"}
	busy := 0.0
	if placeOf(0, second) == stepping {
		busy = 1
	}
	for i := range gpus {
		d := metric.Device{Index: i, Name: "Simulated GPU", UUID: fmt.Sprintf("GPU-simulated-%d", i), UsedByJob: true}
		work := math.Round(busy * min(100, 94+2*noise.NormFloat64()))
		load, watts := work, 130+4.5*work
		if placeOf(i, second) == waiting {
			load, watts = 100, 155
		}
		used := 42 * min(float64(second)/startUp, 1)
		if i == leakingGPU {
			used += float64(step) / 150
		}
		for name, value := range map[metric.Name]float64{
			metric.Load: load, metric.MemoryUsedGiB: used, metric.MemoryTotalGiB: 80, metric.MemoryFreeGiB: 79.5 - used,
			metric.PowerW: watts, metric.TemperatureC: 41 + float64(i) + 26*busy, metric.ClockSMMHz: 1980 - 120*busy,
			metric.SMActivePercent: 0.85 * work, metric.TensorActivePercent: 0.5 * work, metric.JobMemoryGiB: used,
		} {
			d.Values.Set(name, value)
		}
		gpu.Complete(&d)
		s.Devices = append(s.Devices, d)
	}
	if s.Detail {
		wait := 0.5
		if placeOf(0, second) == loading {
			wait = 38
		}
		s.Host.Set(metric.CPUPercent, 6+44*busy+2*noise.Float64())
		s.Host.Set(metric.IOWaitPercent, wait+noise.Float64())
		s.Host.Set(metric.MemoryPercent, 31+noise.Float64())
	}
	return s
}
