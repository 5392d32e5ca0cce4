package sample

import (
	"math"
	"slices"
	"time"

	"github.com/gpuboard/gpuboard/internal/gpu"
	"github.com/gpuboard/gpuboard/internal/stats"
	"github.com/gpuboard/gpuboard/metric"
)

const (
	// jobGiB is more memory than a desktop takes at a time on the card that drives its display.
	jobGiB = 1.0
	// observeFor is how long a recording without a job compares the GPUs' loads.
	observeFor = 30 * time.Second
)

// A guess tells the job's GPUs from their readings, where CUDA's indices are ambiguous and
// no process of the job has been seen. It names no more GPUs than the indices do. A GPU
// that it has named stays the job's, so it waits for evidence for as long as it can.
type guess struct {
	began   time.Time
	gpus    map[int]*usage // by index
	indices []int          // of the GPUs that it has named
}

// A usage is what a GPU has shown since the recording began.
type usage struct {
	firstGiB float64
	wasBusy  bool // at the first reading
	load     stats.Mean
}

// guessJobGPUs marks the GPUs that seem to be the job's, in a snapshot that observe has completed.
func (w *watch) guessJobGPUs(s *metric.Snapshot, hasJob, last bool) {
	g := &w.guess
	if !w.jobSeen && w.selection.Ambiguous(s.Devices) {
		g.observe(s)
		if s.Detail { // only those have the processes
			w.nameGPUs(s, hasJob, last)
		}
	}
	for i := range s.Devices {
		if d := &s.Devices[i]; slices.Contains(g.indices, d.Index) {
			d.UsedByJob = true
		}
	}
}

func (g *guess) observe(s *metric.Snapshot) {
	if g.gpus == nil {
		g.began, g.gpus = s.Time, map[int]*usage{}
	}
	for i := range s.Devices {
		d := &s.Devices[i]
		load := d.Values.Get(metric.Load)
		u := g.gpus[d.Index]
		if u == nil {
			u = &usage{firstGiB: math.NaN(), wasBusy: load >= gpu.IdleBelow}
			g.gpus[d.Index] = u
		}
		if math.IsNaN(u.firstGiB) {
			u.firstGiB = d.Values.Get(metric.MemoryUsedGiB)
		}
		u.load.Add(load)
	}
}

// nameGPUs goes by the memory that GPUs have taken, then by their load, and in the end by the indices.
func (w *watch) nameGPUs(s *metric.Snapshot, hasJob, last bool) {
	g := &w.guess
	byIndex, _ := w.selection.Apply(s.Devices) // an ambiguous selection has some
	pidsTell := hasJob && !w.job.InContainer()
	var working []int
	for i := range s.Devices {
		d, u := &s.Devices[i], g.gpus[s.Devices[i].Index]
		isAnothers := pidsTell && len(d.Processes) > 0
		if isAnothers || slices.Contains(g.indices, d.Index) {
			continue
		}
		tookMemory := d.Values.Get(metric.MemoryUsedGiB)-u.firstGiB >= jobGiB
		if tookMemory && len(g.indices) < len(byIndex) {
			g.indices = append(g.indices, d.Index)
		}
		predatesJob := hasJob && u.wasBusy
		if u.load.Value() >= gpu.IdleBelow && !predatesJob {
			working = append(working, d.Index)
		}
	}
	hasSeenEnough := !hasJob && len(working) > 0 && s.Time.Sub(g.began) >= observeFor
	switch {
	case len(g.indices) > 0, !last && !hasSeenEnough:
	case len(working) > 0 && len(working) <= len(byIndex):
		g.indices = working
	default:
		for _, d := range byIndex {
			g.indices = append(g.indices, d.Index)
		}
		w.troubles.note(noGPU, "nothing shows which GPUs are the job's, so CUDA's indices are taken as nvidia-smi's, for "+
			gpu.Phrase(g.indices)+"; to be sure, set CUDA_DEVICE_ORDER=PCI_BUS_ID or use UUIDs")
	}
}
