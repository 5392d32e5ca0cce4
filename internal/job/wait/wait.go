// Package wait waits until GPUs have enough free memory, and keeps jobs that
// start together from all taking the same.
package wait

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/gpuboard/gpuboard/internal/gpu"
	"github.com/gpuboard/gpuboard/internal/job/ledger"
	"github.com/gpuboard/gpuboard/internal/plain"
	"github.com/gpuboard/gpuboard/internal/source"
	"github.com/gpuboard/gpuboard/metric"
)

// DefaultHold is how long a claim lasts at most, unless the user says otherwise.
const DefaultHold = 5 * time.Minute

const (
	// Between readings lie minPause and up to as much again, by chance, so that
	// waiters do not keep step.
	minPause = 500 * time.Millisecond
	// lockTimeout bounds the wait for the ledger, since the reading in hand grows old meanwhile.
	lockTimeout = time.Second
)

// A Request says what to wait for.
type Request struct {
	ID        uint64 // for [Release]
	Free      Size
	Count     int
	Hold      time.Duration // of the claim for this process; 0 makes none
	Selection source.Selection
	Read      source.ReadFunc
	Warn      func(error)
	Progress  func(status string) // may be nil
}

// A Grant is the GPUs, or MIG instances, that a job may have.
type Grant struct {
	GPUs []metric.Device // the freest first
	source.Restriction
}

// For grants the freest GPUs once enough of them qualify. It fails at once if
// that can never be.
func For(ctx context.Context, r Request) (Grant, error) {
	if err := r.Free.check(); err != nil {
		return Grant{}, err
	}
	for first := true; ; first = false {
		limit := time.Duration(0) // a wait of hours should outlast a hiccup of the driver
		if first {
			limit = source.Patience
		}
		readAt := time.Now()
		candidates, all, err := r.read(ctx, limit)
		if err == nil {
			err = r.feasible(candidates)
		}
		if err != nil && first && ctx.Err() == nil {
			return Grant{}, err
		}
		var chosen []metric.Device
		if err == nil {
			chosen, err = r.take(ctx, candidates, readAt)
		}
		if chosen != nil {
			return Grant{chosen, source.Restrict(all, chosen)}, nil
		}
		if ctx.Err() != nil {
			return Grant{}, context.Cause(ctx)
		}
		r.report(candidates, err)
		select {
		case <-ctx.Done():
			return Grant{}, context.Cause(ctx)
		case <-time.After(minPause + rand.N(minPause)):
		}
	}
}

// report tells the user why the wait goes on.
func (r *Request) report(candidates []candidate, err error) {
	if r.Progress == nil {
		return
	}
	status := describe(candidates)
	if err != nil {
		status = err.Error()
	}
	r.Progress(fmt.Sprintf("waiting for %v free on %s; %s", r.Free, plain.Count(r.Count, "GPU"), status))
}

// read takes two readings, and keeps the processes of the first and the lower
// free memory. The driver gives free memory before it lists processes. If a job
// allocated in between, one reading would show its claim as met and the memory
// as still free, and that memory would be handed out again.
func (r *Request) read(ctx context.Context, limit time.Duration) (candidates []candidate, all []metric.Device, err error) {
	var readings [2][]candidate
	for i := range readings {
		snapshot, err := source.Ask(ctx, limit, r.Read)
		if err != nil && !gpu.AnyAlive(snapshot.Devices) {
			return nil, nil, err
		}
		all = snapshot.Devices
		selected, err := r.Selection.Apply(all)
		if err != nil {
			return nil, nil, err
		}
		readings[i] = candidatesAmong(selected, all)
	}
	for i, c := range readings[0] {
		later := math.NaN()
		if j := slices.IndexFunc(readings[1], func(l candidate) bool { return l.id == c.id }); j >= 0 {
			later = readings[1][j].free
		}
		readings[0][i].free = min(c.free, later)
	}
	return readings[0], all, nil
}

// take chooses and claims in one step, under the ledger's lock. It returns nil
// if too few fit, and an error if it could not get the lock in time. Claims are
// only advice, so a ledger that cannot be kept at all holds up no job.
func (r *Request) take(ctx context.Context, candidates []candidate, readAt time.Time) ([]metric.Device, error) {
	ctx, cancel := context.WithTimeout(ctx, lockTimeout)
	defer cancel()
	var chosen []candidate
	err := ledger.UpdateContext(ctx, ledgerName, func(claims []claim) []claim {
		claims = live(claims, time.Now())
		for i := range candidates {
			candidates[i].claimed = outstanding(claims, candidates[i], readAt)
		}
		if ctx.Err() == nil {
			chosen = r.choose(candidates)
		}
		return append(claims, r.claimsOn(chosen)...)
	})
	if errors.Is(err, ledger.ErrLocked) {
		return nil, err
	}
	if err != nil && ctx.Err() == nil {
		if chosen = r.choose(candidates); chosen != nil {
			r.Warn(fmt.Errorf("cannot keep claims, so jobs that start together may take the same memory: %w", err))
		}
	}
	var gpus []metric.Device
	for _, c := range chosen {
		gpus = append(gpus, *c.Device)
	}
	return gpus, nil
}

// choose returns the freest candidates, or nil if too few fit.
func (r *Request) choose(candidates []candidate) []candidate {
	if fit := r.fitting(candidates); len(fit) >= r.Count {
		return fit[:r.Count]
	}
	return nil
}
