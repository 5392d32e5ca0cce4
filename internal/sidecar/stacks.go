package sidecar

import (
	"context"
	"errors"
	"sync"

	"github.com/gpuboard/gpuboard/internal/frame"
	"github.com/gpuboard/gpuboard/internal/host"
	"github.com/gpuboard/gpuboard/internal/recording"
	"github.com/gpuboard/gpuboard/internal/sample"
	"github.com/gpuboard/gpuboard/internal/trainer/pystack/sampler"
)

// A StackMode is the value of --stacks.
type StackMode string

// With StacksOff, no memory of the job's is read. The zero value means StacksAuto.
const (
	StacksAuto StackMode = "auto"
	StacksOff  StackMode = "off"
)

// Set parses the flag.
func (m *StackMode) Set(text string) error {
	if mode := StackMode(text); mode != StacksAuto && mode != StacksOff {
		return errors.New("give auto, to read the Python stacks of the job, or off")
	}
	*m = StackMode(text)
	return nil
}

func (m *StackMode) String() string { return string(*m) }

// Type names the flag's value in the help.
func (*StackMode) Type() string { return "string" }

// A processWatch gives a recording the signs of the job's processes.
type processWatch struct {
	*sampler.Sampler
	list *processes
}

// watchProcesses watches until ctx ends.
func (s *Sidecar) watchProcesses(ctx context.Context, job Job, roots func() []host.Root, rec *recording.Recording) processWatch {
	list := &processes{roots: roots}
	c := sampler.Config{Job: list, Status: rec.Status, Observe: rec.Observe, Logger: s.Logger}
	if s.Stacks != StacksOff {
		c.Read = job.ReadStacks
	}
	w := processWatch{sampler.New(c), list}
	if job.PID != 0 {
		go w.Run(ctx)
	}
	return w
}

// receiver takes the recording's frames, which tell of the GPUs.
func (w processWatch) receiver() sample.Receiver {
	return sample.Receiver{Name: "watching the job's processes", Write: func(_ context.Context, f *frame.Frame) error {
		w.Add(f)
		return nil
	}}
}

// processes are those under the job's roots.
type processes struct {
	roots func() []host.Root
	mu    sync.Mutex
	tree  host.Tree
}

func (p *processes) all() []host.Process {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.tree.Processes(p.roots())
}

func (p *processes) Processes() (pids []int) {
	for _, running := range p.all() {
		pids = append(pids, running.PID)
	}
	return pids
}
