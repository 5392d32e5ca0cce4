package activity

import (
	"slices"

	"github.com/gpuboard/gpuboard/internal/host"
	"github.com/gpuboard/gpuboard/internal/job/ledger"
)

// A training says that a job has trained. A recorder that begins during the job's hang
// could not tell that from a slow start.
type training struct {
	Root host.Process `json:"root"`
	GPUs []int        `json:"gpus"`
}

// RememberTraining notes, for as long as the job lives, that it has trained on the GPUs.
func RememberTraining(roots []host.Root, gpus []int) {
	_ = ledger.Update("trained", func(all []training) []training { // without it, such a hang is only a stall
		all = slices.DeleteFunc(all, func(t training) bool { return !t.Root.Alive() || t.isOf(roots) })
		for _, r := range roots {
			if p, ok := host.Find(r.PID); ok {
				all = append(all, training{p, gpus})
			}
		}
		return all
	})
}

// RecallTraining returns the GPUs on which an earlier recorder saw the job train.
func RecallTraining(roots []host.Root) (gpus []int) {
	_ = ledger.Update("trained", func(all []training) []training {
		if i := slices.IndexFunc(all, func(t training) bool { return t.isOf(roots) && t.Root.Alive() }); i >= 0 {
			gpus = all[i].GPUs
		}
		return all
	})
	return gpus
}

func (t training) isOf(roots []host.Root) bool {
	return slices.ContainsFunc(roots, func(r host.Root) bool { return r.PID == t.Root.PID })
}
