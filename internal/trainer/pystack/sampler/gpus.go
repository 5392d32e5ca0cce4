package sampler

import (
	"slices"
	"strconv"
	"strings"

	"github.com/gpuboard/gpuboard/internal/frame"
	"github.com/gpuboard/gpuboard/internal/gpu"
	"github.com/gpuboard/gpuboard/internal/trainer/pystack"
	"github.com/gpuboard/gpuboard/metric"
)

// Many ranks open a context on GPU 0 by accident, and do no work there. Such a
// one holds less than contextGiB, and less than half of what the rank's own GPU does.
const contextGiB = 1.0

// devices are the recorded GPUs, at a reading that has the driver's processes if any had.
type devices []metric.Device

func (list devices) hasProcesses() bool {
	for _, d := range gpu.All(list) {
		if d.Processes != nil {
			return true
		}
	}
	return false
}

// A use is a process on a GPU.
type use struct {
	metric.Process
	gpu int
}

// uses leaves out the GPUs that the job is not known to use: in a container, a PID
// of the host's may by chance be one of the job's.
func (list devices) uses() (uses []use) {
	for id, d := range gpu.All(list) {
		if !d.UsedByJob {
			continue
		}
		for _, p := range d.Processes {
			uses = append(uses, use{p, id.GPU})
		}
	}
	return uses
}

func (list devices) pids() (pids []int) {
	for _, u := range list.uses() {
		pids = append(pids, u.PID)
	}
	return pids
}

// drivenBy returns the GPU of one of the ranks, or frame.AnyGPU.
func (list devices) drivenBy(r pystack.Rank, all []pystack.Rank) int {
	uses := slices.DeleteFunc(list.uses(), func(u use) bool { return u.PID != r.PID })
	if len(uses) == 0 {
		return list.byEnvironment(r, all)
	}
	most := 0.0
	for _, u := range uses {
		most = max(most, u.MemoryGiB)
	}
	uses = slices.DeleteFunc(uses, func(u use) bool { return u.MemoryGiB < min(contextGiB, most/2) })
	if slices.ContainsFunc(uses, func(u use) bool { return u.gpu != uses[0].gpu }) {
		return frame.AnyGPU
	}
	return uses[0].gpu
}

// byEnvironment goes by the custom that each of several ranks takes the visible
// device with the number of its local rank.
func (list devices) byEnvironment(r pystack.Rank, all []pystack.Rank) int {
	local := r.LocalRank
	if local == pystack.NoRank && slices.ContainsFunc(all, func(peer pystack.Rank) bool { return peer.Parent == r.PID && peer.LocalRank == 1 }) {
		local = 0 // Lightning's first rank starts the others
	}
	visible := strings.Split(r.Devices, ",")
	switch {
	case r.Devices != "" && len(visible) == 1:
		return list.find(r.Devices)
	case local == pystack.NoRank || len(all) == 1:
		return frame.AnyGPU
	case r.Devices == "":
		return list.find(strconv.Itoa(local))
	case local < len(visible):
		return list.find(visible[local])
	}
	return frame.AnyGPU
}

// find takes a GPU's number in CUDA or ROCm, or the start of its UUID.
func (list devices) find(name string) int {
	name = strings.ToLower(strings.TrimSpace(name))
	for id, d := range gpu.All(list) {
		var matches bool
		switch {
		case strings.Contains(name, "-"):
			matches = strings.HasPrefix(strings.ToLower(d.UUID), name)
		case d.Board != "":
			matches = name == strconv.Itoa(d.Ordinal)
		default: // CUDA puts the fastest model first, unlike the driver
			matches = name == strconv.Itoa(id.GPU) && !gpu.MixesModels(list)
		}
		if matches {
			return id.GPU
		}
	}
	return frame.AnyGPU
}
