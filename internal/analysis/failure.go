package analysis

import "github.com/gpuboard/gpuboard/internal/frame"

// A Shortage is why a GPU ran out of memory.
type Shortage int

// The shortages, in the order in which they are tried.
const (
	UnknownShortage  Shortage = iota
	HugeRequest               // for more than the GPU has
	OtherJob                  // the samples show a process that is not the job's
	OtherProcess              // the message shows one, which may be another rank
	SteadyGrowth              // the samples show a leak
	OutsideAllocator          // another process, or a library in this one
	Fragmentation
	TooLarge // the tensors alone fill the GPU
)

const (
	// Memory explains a shortage if it is this share of the GPU. A smaller gain
	// would only put off the failure to the next large tensor.
	materialShare = 0.1
	// A process holds up to this much outside its allocator: CUDA's context, kernels and NCCL's buffers.
	overheadGiB = 2
)

// ExplainShortage says why a GPU ran out of memory, and how many GiB that took.
func ExplainShortage(m frame.GPUMemory) (Shortage, float64) {
	used := m.CapacityGiB - m.FreeGiB
	material := materialShare * m.CapacityGiB
	outside := used - m.AllocatedGiB - m.UnallocatedGiB
	switch {
	case m.CapacityGiB > 0 && m.RequestedGiB > m.CapacityGiB:
		return HugeRequest, m.RequestedGiB
	case m.OutsideJobGiB > max(material, overheadGiB):
		return OtherJob, m.OutsideJobGiB
	case m.ProcessGiB > 0 && used-m.ProcessGiB > max(material, overheadGiB):
		return OtherProcess, used - m.ProcessGiB
	case m.Growth != nil:
		return SteadyGrowth, m.Growth.ToGiB - m.Growth.FromGiB
	case m.CapacityGiB == 0, m.AllocatedGiB == 0:
		return UnknownShortage, 0
	case outside > max(material, overheadGiB):
		return OutsideAllocator, outside
	case m.UnallocatedGiB >= material && m.UnallocatedGiB+m.FreeGiB >= m.RequestedGiB:
		return Fragmentation, m.UnallocatedGiB
	}
	return TooLarge, m.AllocatedGiB
}
