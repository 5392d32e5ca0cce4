//go:build linux && cgo && !nonvml

package nvml

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/gpuboard/gpuboard/internal/gpu"
	"github.com/gpuboard/gpuboard/internal/source/nvidia"
	"github.com/gpuboard/gpuboard/metric"
)

// A Session reads the GPUs. The zero value opens on the first Read. It is not
// safe for concurrent use.
type Session struct {
	lib          *library
	open         bool
	probes       []probe
	processes    processLister
	gpus         []*device
	events       nvml.EventSet
	driver, cuda string
	notes        []string
}

// Open reports whether NVML is initialised, so that a Read is cheap.
func (s *Session) Open() bool { return s.open }

// Read reads every GPU that this process may open. Only a detail reading makes
// the calls that take a driver over 0.1 ms. A lost GPU is listed with its
// error, and Read fails if no GPU can be read. It reports its [gpu.Progress]
// GPU by GPU, and cannot be cancelled.
func (s *Session) Read(_ context.Context, r gpu.Request) (metric.Snapshot, error) {
	detail := !r.Quick
	if !s.open {
		r.Progress.Advance(nvidia.AttachTime(os.DirFS("/")))
		if err := s.start(); err != nil {
			return metric.Snapshot{}, err
		}
	}
	if detail || len(s.gpus) == 0 {
		if err := s.enumerate(r.Progress); err != nil {
			return metric.Snapshot{}, s.fail(err)
		}
		s.collectXids()
	}
	snapshot := metric.Snapshot{
		Source: "nvml", DriverVersion: s.driver, CUDAVersion: s.cuda, Notes: s.notes,
		Devices: make([]metric.Device, len(s.gpus)),
	}
	for i, card := range s.gpus {
		r.Progress.Advance(0)
		s.read(card, &snapshot.Devices[i], detail)
	}
	if !gpu.AnyAlive(snapshot.Devices) {
		return snapshot, s.fail(snapshot.Devices[0].Err)
	}
	return snapshot, nil
}

// fail ends the session only if the driver says that it is over.
func (s *Session) fail(err error) error {
	if e, ok := errors.AsType[*nvidia.Error](err); ok {
		if ret := nvml.Return(e.Code); ret == nvml.ERROR_UNINITIALIZED || ret == nvml.ERROR_DRIVER_NOT_LOADED {
			s.Close()
		}
	}
	return err
}

func (s *Session) start() (err error) {
	if s.lib == nil {
		if s.lib, err = load(); err != nil {
			return err
		}
	}
	// go-nvml's package-level Init and Shutdown count their callers, so Close
	// does not end a session that the importing program has opened.
	if ret := nvml.Init(); ret != nvml.SUCCESS {
		return describe(ret)
	}
	s.open, s.probes, s.processes = true, availableProbes(s.lib), newProcessLister(s.lib)
	s.driver, _ = ask(s.lib, "nvmlSystemGetDriverVersion", nvml.SystemGetDriverVersion)
	if v, ok := ask(s.lib, "nvmlSystemGetCudaDriverVersion", nvml.SystemGetCudaDriverVersion); ok {
		s.cuda = fmt.Sprintf("%d.%d", v/1000, v%1000/10)
	}
	if s.lib.has("nvmlDeviceRegisterEvents", "nvmlEventSetFree") && s.lib.hasVersion("nvmlEventSetWait") {
		s.events, _ = ask(s.lib, "nvmlEventSetCreate", nvml.EventSetCreate)
	}
	return nil
}

// enumerate finds new GPUs, and takes fresh handles for those that failed.
func (s *Session) enumerate(progress *gpu.Progress) error {
	count, ret := nvml.DeviceGetCount()
	if ret != nvml.SUCCESS && len(s.gpus) == 0 {
		return describe(ret)
	} else if ret != nvml.SUCCESS {
		return nil // the handles in hand may still work
	}
	known := map[int]*device{}
	for _, card := range s.gpus {
		known[card.info.Index] = card
		count = max(count, card.info.Index+1)
	}
	s.gpus = s.gpus[:0]
	var denied error
	for i := range count {
		card, seen := known[i]
		if !seen {
			card = &device{info: metric.Device{Index: i}}
		}
		if !seen || card.failed || card.info.UUID == "" {
			progress.Advance(0)
			if ret := s.connect(card); !seen && (ret == nvml.ERROR_NO_PERMISSION || ret == nvml.ERROR_OPERATING_SYSTEM) {
				denied = describe(ret) // the GPU is another job's, and CUDA does not count it either
				continue
			}
		}
		s.gpus = append(s.gpus, card)
	}
	switch {
	case len(s.gpus) > 0:
		return nil
	case denied != nil:
		return denied
	}
	return &nvidia.Error{Code: nvidia.NoDevices, Text: "NVML: no devices were found"}
}

// Close ends the session. It must not be called while a Read is stuck, since
// NVML would free what that call is using.
func (s *Session) Close() {
	if !s.open {
		return
	}
	for _, gpu := range s.gpus {
		gpu.release()
	}
	if s.events != nil {
		_ = s.events.Free()
	}
	_ = nvml.Shutdown()
	*s = Session{lib: s.lib}
}
