package analysis

import (
	"cmp"
	"slices"
	"time"

	"github.com/gpuboard/gpuboard/internal/frame"
	"github.com/gpuboard/gpuboard/internal/gpu"
	"github.com/gpuboard/gpuboard/metric"
)

// othersGiB is more memory than the driver holds beside a job's processes.
const othersGiB = 1

// A sharing counts the detail samples at which other processes held a GPU's memory beside the job's.
type sharing struct{ samples, shared int }

func (s *sharing) take(points frame.Points) {
	own := points.Get(metric.JobMemoryGiB)
	if own > 0 {
		s.samples++
		if points.Get(metric.MemoryUsedGiB)-own >= othersGiB {
			s.shared++
		}
	}
}

// isShared reports whether a GPU's energy is not the job's alone. The two kinds of memory are
// read at different moments, so a single difference may be the job's own allocation.
func (g *gpuReport) isShared() bool {
	isInstance := func(other *gpuReport) bool { return other.ID.GPU == g.ID.GPU && other.ID.MIG != gpu.Whole }
	hasOthers := g.sharing.shared > 1 && float64(g.sharing.shared) >= largeShare*float64(g.sharing.samples)
	return g.inBudget.Covered && (hasOthers || slices.ContainsFunc(g.run.all, isInstance))
}

// countCardsOnce takes the runs of the totals, and takes out the energy and the cost that several of
// them have counted, for the time in which they shared a card.
func (t *Totals) countCardsOnce(runs []Summary) {
	runs = slices.SortedFunc(slices.Values(runs), func(a, b Summary) int { return a.Start.Compare(b.Start) })
	countedUntil := map[string]time.Time{} // by UUID
	var seconds, wh float64
	for _, s := range runs {
		end := s.Start.Add(time.Duration(float64(s.Seconds) * float64(time.Second)))
		for _, g := range s.GPUs {
			if !g.Shared || g.UUID == "" {
				continue
			}
			until := cmp.Or(countedUntil[g.UUID], s.Start)
			if twice := min(until.Sub(s.Start).Seconds(), float64(s.Seconds)); twice > 0 {
				seconds, wh = seconds+twice, wh+twice/float64(s.Seconds)*float64(g.EnergyWh)
			}
			countedUntil[g.UUID] = slices.MaxFunc([]time.Time{until, end}, time.Time.Compare)
		}
	}
	if seconds == 0 {
		return
	}
	left := 1 - Number(wh)/t.EnergyWh
	t.EnergyWh, t.LostEnergyWh, t.CO2Kg = left*t.EnergyWh, left*t.LostEnergyWh, left*t.CO2Kg
	t.Cost *= Number(1 - seconds/t.Budget.Total())
}
