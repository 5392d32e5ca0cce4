package wandb

import (
	"bytes"
	"testing"

	"github.com/gpuboard/gpuboard/internal/testutil/logtest"
	"github.com/gpuboard/gpuboard/internal/testutil/wandbtest"
)

type gpus = []wandbtest.GPU

var (
	training = wandbtest.Training
	busy     = wandbtest.Steady(95, 70, 70)
	held     = wandbtest.Steady(0, 70, 40)
	empty    = wandbtest.Steady(0, 1, 30)
)

// changing is one GPU before a sample, and another from it on.
func changing(before wandbtest.GPU, at int, after wandbtest.GPU) wandbtest.GPU {
	return func(sample int) (float64, float64, float64) {
		if sample < at {
			return before(sample)
		}
		return after(sample)
	}
}

func TestWhichGPUsWereTheJobs(t *testing.T) {
	steady := wandbtest.Steady
	starting := func(memory, temperature float64) wandbtest.GPU {
		return changing(steady(90, 50, 50), 1, steady(90, memory, temperature))
	}
	for _, tt := range []struct {
		what     string
		gpus     gpus
		process  []int
		slurm    map[string]string
		want     []int
		inferred bool
	}{
		{"the only one, even if idle", gpus{empty}, nil, nil, []int{0}, false},
		{"one, if none was ever used", gpus{empty, held, empty}, nil, nil, []int{0}, true},
		{"that of the process", gpus{empty, training, held}, []int{1}, nil, []int{1}, false},
		{"that of the process, even if it never works", gpus{held, empty}, []int{0}, nil, []int{0}, false},
		{"further ranks", gpus{training, training, empty}, []int{0}, nil, []int{0, 1}, true},
		{"ranks that were at work at the first sample", gpus{busy, busy, held}, nil, nil, []int{0, 1}, true},
		{"a neighbour that was at work before", gpus{busy, training}, nil, nil, []int{1}, true},
		{"the same, beside the process", gpus{busy, training}, []int{1}, nil, []int{1}, false},
		{"a neighbour that starts later", gpus{busy, changing(empty, 20, busy)}, nil, nil, []int{0}, true},
		{"a neighbour that ends earlier", gpus{changing(busy, 20, empty), busy}, nil, nil, []int{1}, true},
		{"a rank that is slow to get going", gpus{training, changing(steady(0, 20, 35), 20, busy)}, nil, nil, []int{0, 1}, true},
		{"a start just clear enough", gpus{starting(58, 54), busy}, nil, nil, []int{0}, true},
		{"too little memory for a start", gpus{starting(57, 54), busy}, nil, nil, []int{0, 1}, true},
		{"too little warmth for a start", gpus{starting(58, 53), busy}, nil, nil, []int{0, 1}, true},
		{"a rank that takes a little more memory", gpus{training, starting(53, 50)}, nil, nil, []int{0, 1}, true},
		{"a neighbour that takes less", gpus{training, starting(52, 50)}, nil, nil, []int{0}, true},
		{"neighbours beside a process that had its memory by the first sample", gpus{starting(51, 58), busy, changing(held, 30, busy)}, []int{0}, nil, []int{0}, false},
		{"a rank beside a process that hardly warms", gpus{starting(51, 57), busy}, []int{0}, nil, []int{0, 1}, true},
		{"a rank that takes its memory late", gpus{training, changing(steady(0, 20, 35), 12, busy)}, []int{0}, nil, []int{0, 1}, true},
		{"a rank with half the memory", gpus{busy, steady(95, 35, 70)}, []int{0}, nil, []int{0, 1}, true},
		{"a neighbour with less than half", gpus{busy, steady(95, 34, 70)}, []int{0}, nil, []int{0}, false},
		{"a job that loads its model and never works", gpus{changing(empty, 1, held), held}, nil, nil, []int{0}, true},
		{"Slurm shows only the job's", gpus{training, empty}, nil, map[string]string{"job_gpus": "6,7"}, []int{0, 1}, false},
		{"Slurm shows all", gpus{busy, busy, busy}, nil, map[string]string{"step_gpus": "1", "job_gpus": "1,2"}, []int{1}, false},
		{"another run in the same allocation", gpus{training, busy}, nil, map[string]string{"gpus_on_node": "2"}, []int{0}, true},
	} {
		r, err := readRun(bytes.NewReader(wandbtest.Run{Start: day, Samples: 40, GPUs: tt.gpus, Process: tt.process, Row: wandbtest.Steps}.Bytes()))
		logtest.Must(t, err)
		r.env.slurm = tt.slurm
		got := r.findOwnership(r.machines[0], r.machines[0].withProcess(), nil)
		logtest.Equal(t, tt.what, []any{got.gpus, got.inferred}, []any{tt.want, tt.inferred})
	}
}
