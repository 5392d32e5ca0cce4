package source

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/gpuboard/gpuboard/internal/gpu"
	"github.com/gpuboard/gpuboard/internal/source/nvidia"
	"github.com/gpuboard/gpuboard/metric"
)

// Starting NVML or nvidia-smi without a driver is costly, since each tries to
// load it. So the pause between attempts grows with the length of an outage.
const (
	pauseShare = 0.25 // of the outage so far
	maxPause   = 30 * time.Second
)

// A state says how the last reading ended.
type state int

const (
	onNVML  state = iota // and before the first reading
	onSMI                // NVML failed or was not wanted, and nvidia-smi answered
	failing              // no source answered
)

// A fallback reads NVIDIA's GPUs through NVML, and through nvidia-smi for as long
// as that fails. It chooses at each reading.
type fallback struct {
	nvml library    // nil if the user chose another source
	smi  gpu.Reader // likewise
	root fs.FS      // the machine's files, which tell why there is no GPU

	state      state
	outage     outage // in the state failing
	nvmlErr    error  // of the last attempt
	nvmlWorked bool   // at any time
}

// A library is a Reader that stays open between readings.
type library interface {
	gpu.Reader
	Open() bool
	Close()
}

// An outage is a time in which no source answers.
type outage struct {
	since, retryAt time.Time
	err            error // with the cause and the remedy
	absent         bool  // nothing suggests that the machine has an NVIDIA card
}

func (s *fallback) Read(ctx context.Context, r gpu.Request) (metric.Snapshot, error) {
	pausing := s.pausing()

	var snapshot metric.Snapshot
	if s.triesNVML(r, pausing) {
		if snapshot, s.nvmlErr = s.nvml.Read(ctx, r); s.nvmlErr == nil {
			s.enter(onNVML)
			return snapshot, nil
		}
	}
	if pausing {
		return snapshot, s.outage.err
	}
	var smiErr error
	if s.smi != nil {
		var fromSMI metric.Snapshot
		if fromSMI, smiErr = s.smi.Read(ctx, r); smiErr == nil {
			s.enter(onSMI)
			return s.fellBack(fromSMI, snapshot), nil
		}
		if len(snapshot.Devices) == 0 {
			snapshot = fromSMI
		}
	}
	s.enter(failing)
	s.outage.err, s.outage.absent = s.explain(snapshot.Devices, s.nvmlErr, smiErr), nvidia.Absent(s.root, s.nvmlErr, smiErr)
	return snapshot, s.outage.err
}

// pausing reports whether it is too early for another costly attempt.
func (s *fallback) pausing() bool { return s.state == failing && time.Now().Before(s.outage.retryAt) }

// triesNVML reports whether this reading starts with NVML.
func (s *fallback) triesNVML(r gpu.Request, pausing bool) bool {
	switch {
	case s.nvml == nil:
		return false
	case s.state == onSMI:
		return !r.Quick // a detail reading looks whether NVML is back
	case pausing:
		return s.nvml.Open() // then an attempt is cheap
	}
	return true
}

// enter moves to the next state.
func (s *fallback) enter(next state) {
	switch next {
	case onNVML:
		s.nvmlWorked = true
	case failing:
		now := time.Now()
		if s.state != failing {
			s.outage.since = now
		}
		s.outage.retryAt = now.Add(min(time.Duration(pauseShare*float64(now.Sub(s.outage.since))), maxPause))
	}
	s.state = next
}

// fellBack says why nvidia-smi is in use, and keeps the Xid errors that NVML saw last.
func (s *fallback) fellBack(snapshot, fromNVML metric.Snapshot) metric.Snapshot {
	if s.nvmlWorked {
		snapshot.Warnings = append(snapshot.Warnings, "NVML has stopped working, so nvidia-smi is in use")
	}
	if s.nvmlErr != nil {
		snapshot.Notes = append([]string{fmt.Sprintf("falling back on nvidia-smi (%v)", s.nvmlErr)}, snapshot.Notes...)
	}
	for _, old := range fromNVML.Devices {
		for i := range snapshot.Devices {
			if d := &snapshot.Devices[i]; d.UUID == old.UUID {
				d.Xids = old.Xids
			}
		}
	}
	return snapshot
}

// explain says why no GPU can be read.
func (s *fallback) explain(gpus []metric.Device, errs ...error) error {
	if len(gpus) > 0 && errors.Is(gpus[0].Err, gpu.ErrLost) {
		return gpu.Unusable(gpus) // the machine's set-up is not at fault
	}
	return nvidia.Explain(s.root, errs...)
}

func (s *fallback) Close() {
	if s.nvml != nil {
		s.nvml.Close()
	}
}
