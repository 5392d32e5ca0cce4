package smi

import (
	"context"
	"sync"

	"github.com/gpuboard/gpuboard/internal/gpu"
	"github.com/gpuboard/gpuboard/internal/source/nvidia/nvsmi"
	"github.com/gpuboard/gpuboard/internal/source/wrapped"
	"github.com/gpuboard/gpuboard/metric"
)

// A Source reads GPUs through nvidia-smi, for a monitor. The zero value is ready
// to use, and safe for concurrent use.
//
// It runs one child at a time, and kills one that takes over 5 s. It allows the
// first 3 s more for each GPU, and later ones more if the machine is slow.
type Source struct {
	Path string // of nvidia-smi; by default it is looked up on PATH

	mu      sync.Mutex
	session nvsmi.Session
}

// Read reads the GPUs. A dead one is listed with its error, and Read fails if
// none can be read. A value that no GPU can have is left out, and named in the
// device's Err.
//
// That takes one launch of nvidia-smi, and processes and MIG instances take
// further ones. Under a monitor, those are made only for detail samples.
func (s *Source) Read(ctx context.Context) (metric.Snapshot, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.session.Path = s.Path
	snapshot, err := s.session.Read(ctx, wrapped.FromContext(ctx).Request)
	gpu.CompleteAll(snapshot.Devices)
	return snapshot, err
}
