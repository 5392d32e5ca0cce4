//go:build linux && cgo && !nonvml

package nvml

/*
#include <stdint.h>

static int list_processes(void *function, uintptr_t device, unsigned *count, void *entries) {
	return ((int (*)(void *, unsigned *, void *))function)((void *)device, count, entries);
}
*/
import "C"

import (
	"encoding/binary"
	"slices"
	"unsafe"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/gpuboard/gpuboard/internal/gpu"
	"github.com/gpuboard/gpuboard/metric"
)

// The sizes of an entry in the driver's lists of processes. Each starts with a
// 32-bit PID, and has the bytes of memory at memoryOffset.
const (
	entryV1       = 16
	entryV2       = 24 // also that of version 3
	entryEarly535 = 32 // version 3 in the first R535 drivers
	memoryOffset  = 8
)

// How many entries the driver is given room for.
const (
	firstCapacity = 32
	maxCapacity   = 1 << 16
)

// A processCall is one of the driver's functions that list processes. They are
// called directly, because go-nvml reserves too little for an entry of an early
// R535 driver, which then writes past the buffer.
type processCall struct {
	function  unsafe.Pointer // nil if the driver has none
	entrySize int
}

// findProcessCall returns the newest version of a function.
func findProcessCall(lib *library, symbol string) processCall {
	size := entryV2
	switch {
	case lib.has(symbol + "_v3"):
		symbol += "_v3"
		// Both symbols came with R535, the second when the entry shrank again.
		if lib.has("nvmlDeviceGetConfComputeMemSizeInfo") && !lib.has("nvmlDeviceGetRunningProcessDetailList") {
			size = entryEarly535
		}
	case lib.has(symbol + "_v2"):
		symbol += "_v2"
	default:
		size = entryV1
	}
	return processCall{findFunction(symbol), size}
}

// A processLister lists the users of a GPU.
type processLister struct {
	compute, mps, graphics processCall
	buffer                 []byte
}

func newProcessLister(lib *library) processLister {
	return processLister{
		compute:  findProcessCall(lib, "nvmlDeviceGetComputeRunningProcesses"),
		mps:      findProcessCall(lib, "nvmlDeviceGetMPSComputeRunningProcesses"),
		graphics: findProcessCall(lib, "nvmlDeviceGetGraphicsRunningProcesses"),
	}
}

// list returns CUDA and OpenCL users, then those that go through an MPS server,
// then those that only draw. It returns nil if the first cannot be read.
func (l *processLister) list(h nvml.Device) []metric.Process {
	list, ok := l.add([]metric.Process{}, l.compute, h)
	if !ok {
		return nil
	}
	if len(list) > 0 { // an MPS server would be among them
		list, _ = l.add(list, l.mps, h)
	}
	list, _ = l.add(list, l.graphics, h)
	return list
}

// add appends the processes that one call gives and the list lacks.
func (l *processLister) add(list []metric.Process, call processCall, h nvml.Device) ([]metric.Process, bool) {
	entries, ok := l.call(call, h)
	for entry := range slices.Chunk(entries, call.entrySize) {
		pid := int(binary.NativeEndian.Uint32(entry))
		if gpu.ValidPID(pid) && !slices.ContainsFunc(list, func(p metric.Process) bool { return p.PID == pid }) {
			list = append(list, metric.Process{PID: pid, MemoryGiB: gib(binary.NativeEndian.Uint64(entry[memoryOffset:]))})
		}
	}
	return list, ok
}

// call returns the driver's entries, which are valid until the next call.
func (l *processLister) call(call processCall, h nvml.Device) (entries []byte, ok bool) {
	if call.function == nil {
		return nil, false
	}
	for room := firstCapacity; room <= maxCapacity; {
		// There is room for the largest entry, so that no driver can overrun it.
		l.buffer = slices.Grow(l.buffer[:0], room*entryEarly535)[:room*entryEarly535]
		count := C.uint(room)
		ret := nvml.Return(C.list_processes(call.function, C.uintptr_t(rawHandle(h)), &count, unsafe.Pointer(&l.buffer[0])))
		switch {
		case ret == nvml.SUCCESS && int(count) <= room:
			return l.buffer[:int(count)*call.entrySize], true
		case ret != nvml.ERROR_INSUFFICIENT_SIZE || int(count) < room:
			return nil, false
		}
		room = 2 * int(count)
	}
	return nil, false
}
