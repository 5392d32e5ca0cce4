package sampler

import (
	"context"

	"github.com/gpuboard/gpuboard/internal/trainer/pystack"
)

// A Rank is one of the job's, with the GPU that it drives or [frame.AnyGPU].
type Rank struct {
	pystack.Rank
	GPU int
}

// Ranks returns the Python ranks that have been found. There are none where no stack is read.
func (s *Sampler) Ranks(ctx context.Context) (ranks []Rank) {
	if s.Read == nil || !s.acquire(ctx) {
		return nil
	}
	defer func() { <-s.lock }()
	for _, r := range s.ranks {
		ranks = append(ranks, Rank{r.Rank, r.gpu})
	}
	return ranks
}

// Ask serves a request between two rounds, and returns the stacks by PID.
func (s *Sampler) Ask(ctx context.Context, request pystack.Request) map[int]pystack.Stack {
	if s.Read == nil || !s.acquire(ctx) {
		return nil
	}
	defer func() { <-s.lock }()
	return s.ask(ctx, request)
}
