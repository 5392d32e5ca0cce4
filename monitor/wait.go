package monitor

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"time"

	"github.com/gpuboard/gpuboard/internal/job/wait"
	"github.com/gpuboard/gpuboard/internal/source"
	"github.com/gpuboard/gpuboard/metric"
)

// A Need says what [Wait] waits for. Set FreeGiB or FreePercent; any other
// field that is zero means the default.
type Need struct {
	FreeGiB     float64
	FreePercent float64 // of each GPU's total memory
	Count       int     // of GPUs; 1 by default

	// Hold is how long, at most, this user's other waiters on the host, in this
	// program too, count the memory as taken while it has yet to be allocated.
	// The default is 5 minutes; a negative Hold claims nothing.
	Hold time.Duration

	GPUs   string // to choose among, as in [Config]
	Source Source // as in [Config]
}

// A Claim is the GPUs that [Wait] has chosen.
type Claim struct {
	Devices []metric.Device // the freest first; under MIG, instances
	// VisibleDevices lists them as CUDA_VISIBLE_DEVICES takes them, or for AMD as
	// ROCR_VISIBLE_DEVICES does.
	VisibleDevices string
	// Env holds the entries that keep a command to these GPUs, on either vendor's.
	// Append them to [os.Environ].
	Env []string

	id uint64
}

// Release ends the claim. Call it when the work that was waited for is over,
// unless the program ends with that.
func (c *Claim) Release() {
	_ = wait.Release(c.id) // at worst it lapses by itself
}

// Wait blocks until enough GPUs have that much memory free, and claims it.
//
// It fails at once if the GPUs could never meet the need, or if their memory
// cannot be read. If it cannot keep its claim, it warns [slog.Default] and goes
// on without.
func Wait(ctx context.Context, need Need) (*Claim, error) {
	if need.Count < 0 {
		return nil, fmt.Errorf("monitor: Count is %d, and must not be negative", need.Count)
	}
	selection, err := source.Select(need.GPUs)
	if err != nil {
		return nil, err
	}
	session, err := openSource(need.Source)
	if err != nil {
		return nil, err
	}
	defer func() { go session.Close() }() // the driver can hang in that too
	request := wait.Request{
		ID: rand.Uint64(), Free: wait.Size{GiB: need.FreeGiB, Percent: need.FreePercent}, Count: cmp.Or(need.Count, 1),
		Hold: cmp.Or(need.Hold, wait.DefaultHold), Selection: selection, Read: session.Read,
		Warn: func(err error) { slog.WarnContext(ctx, err.Error()) },
	}
	grant, err := wait.For(ctx, request)
	if err != nil {
		return nil, err
	}
	return &Claim{Devices: grant.GPUs, VisibleDevices: grant.Visible, Env: grant.Env, id: request.ID}, nil
}
