package sample

import (
	"slices"

	"github.com/gpuboard/gpuboard/internal/gpu"
	"github.com/gpuboard/gpuboard/internal/source"
	"github.com/gpuboard/gpuboard/metric"
)

// raiseXids tells of the job's Xid errors, and counts them for each GPU.
func (w *watch) raiseXids(gpus []metric.Device) {
	for i := range gpus {
		card := &gpus[i]
		for _, code := range slices.Concat(card.Xids, w.instanceXids(card)) {
			kind, text := source.DescribeXid(code)
			w.troubles.raise(key{kind, card.Index, text}, text, "")
			w.device(gpu.ID{GPU: card.Index, MIG: gpu.Whole}).xids++
		}
	}
}

// instanceXids returns the errors of a GPU's MIG instances. Once the job has been
// seen, it removes those of the instances that the job has not used.
func (w *watch) instanceXids(card *metric.Device) (codes []int) {
	for i := range card.Instances {
		instance := &card.Instances[i]
		if w.jobSeen && !w.device(gpu.ID{GPU: card.Index, MIG: instance.Index}).usedByJob {
			instance.Xids = nil
		}
		// An error of a whole GPU instance shows in each of its compute instances.
		repeated := slices.ContainsFunc(card.Instances[:i], func(sibling metric.Device) bool {
			return slices.Equal(sibling.Xids, instance.Xids) && gpu.ParentInstance(&sibling) == gpu.ParentInstance(instance)
		})
		if !repeated {
			codes = append(codes, instance.Xids...)
		}
	}
	return codes
}
