package sample

import (
	"math"

	"github.com/gpuboard/gpuboard/internal/gpu"
	"github.com/gpuboard/gpuboard/metric"
)

// attribute marks the GPUs that the job has used, and sets its memory on them.
func (w *watch) attribute(s *metric.Snapshot) {
	inUse := false
	for id, d := range gpu.All(s.Devices) {
		g := w.gpus[id]
		inUse = inUse || len(d.Processes) > 0 || d.Values.Get(metric.Load) >= gpu.IdleBelow
		memory := 0.0
		for _, p := range d.Processes {
			if w.job.InJob(p.PID) {
				memory += p.MemoryGiB
				g.usedByJob, w.jobSeen = true, true
			}
		}
		if math.IsNaN(memory) && !gpu.Includes(g.dropped, metric.JobMemoryGiB) {
			w.troubles.quietNote(noGPU, "no job_memory_gib: the driver gives no memory for each process, as under WSL2 and Windows")
		}
		d.UsedByJob = g.usedByJob
		if g.usedByJob && d.Processes != nil {
			d.Values.Set(metric.JobMemoryGiB, memory)
		}
	}
	for i := range s.Devices {
		for _, instance := range s.Devices[i].Instances {
			s.Devices[i].UsedByJob = s.Devices[i].UsedByJob || instance.UsedByJob
		}
	}
	isUnmatched := s.Detail && inUse && !w.jobSeen
	if isUnmatched && w.job.InContainer() {
		w.troubles.quietNote(noGPU, "no job_memory_gib while the driver's PIDs match none of the job's: in a container they are the host's, unless it shares the host's PID namespace")
	}
}
