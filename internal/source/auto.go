package source

import (
	"context"
	"fmt"
	"slices"

	"github.com/gpuboard/gpuboard/internal/gpu"
	"github.com/gpuboard/gpuboard/internal/source/amd"
	"github.com/gpuboard/gpuboard/metric"
)

// An auto finds out which vendor's GPUs a machine trains on. It keeps to the
// first that lists any, since a GPU's number must mean one card throughout.
type auto struct {
	nvidia *fallback
	amd    *amd.Session

	chosen vendor // nil until one has listed a GPU
	note   string // tells of the other vendor's cards, if there are any
	err    error  // why none was chosen
}

func (a *auto) Read(ctx context.Context, r gpu.Request) (snapshot metric.Snapshot, err error) {
	if a.chosen == nil {
		snapshot, err = a.choose(ctx, r)
	} else {
		snapshot, err = a.chosen.Read(ctx, r)
	}
	if a.note != "" {
		snapshot.Notes = append(slices.Clip(snapshot.Notes), a.note) // earlier snapshots share the list
	}
	return snapshot, err
}

// choose prefers NVIDIA, and returns the first reading of the vendor that it takes.
func (a *auto) choose(ctx context.Context, r gpu.Request) (metric.Snapshot, error) {
	pausing := a.nvidia.pausing()
	snapshot, err := a.nvidia.Read(ctx, r)
	listed, absent := err == nil || len(snapshot.Devices) > 0, a.nvidia.outage.absent
	if pausing && !listed {
		return snapshot, a.err
	}
	discrete, amdErr := a.amd.Find()
	switch {
	case listed:
		a.chosen = a.nvidia
		if discrete {
			a.note = "this machine's AMD GPUs are left out; choose the source amd (--source amd) for those"
		}
		a.amd.Close()
		return snapshot, err
	case amdErr == nil && (discrete || absent):
		a.chosen = a.amd
		if !absent {
			a.note = fmt.Sprintf("this machine's NVIDIA GPUs are left out, since they gave %v", err)
		}
		a.nvidia.Close()
		return a.amd.Read(ctx, r)
	case !absent: // A processor's graphics do not stand in for a card whose driver fails.
		a.err = err
	case a.amd.HasCard():
		a.err = amdErr
	default:
		a.err = fmt.Errorf("%w; there is no AMD card either", err)
	}
	return snapshot, a.err
}

func (a *auto) Close() {
	a.nvidia.Close()
	a.amd.Close()
}
