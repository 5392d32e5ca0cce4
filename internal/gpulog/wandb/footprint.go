package wandb

import (
	"fmt"
	"hash/crc32"
	"math"
	"slices"
	"time"

	"github.com/gpuboard/gpuboard/internal/stats"
)

const (
	// together is how far apart the ranks of one job may begin, or end.
	together = 2 * time.Minute
	// footprintSamples is how many of a run's first samples tell its machine from others.
	footprintSamples = 24
	// Two files of one machine read a GPU at other moments. They still agree within this
	// much memory, in percent, and mean temperature, in °C.
	sameMemory, sameTemperature = 3, 1.5
)

// A footprint says when and where a run was. Files whose footprints overlap are of
// the same GPU time, which must count once.
type footprint struct {
	Machine string    `json:"machine,omitempty"` // a checksum of the host's name
	Slurm   string    `json:"slurm,omitempty"`   // a checksum of the job's id, where Slurm gave it GPUs
	From    time.Time `json:"from"`
	To      time.Time `json:"to"`
	GPUs    []int     `json:"gpus"`
	Probes  []probe   `json:"probes"`
}

// A probe is a sample of each recorded GPU's memory and temperature, in whole numbers.
type probe struct {
	Time        int64 `json:"time"` // in Unix seconds
	Memory      []int `json:"memory"`
	Temperature []int `json:"temperature"`
}

func (p probe) hasGPUs(n int) bool { return len(p.Memory) == n && len(p.Temperature) == n }

// checksum returns four hex digits for a name, or "" for none. That is enough to tell
// a lab's machines apart, and too little to give the name away.
func checksum(name string) string {
	if name == "" {
		return ""
	}
	return fmt.Sprintf("%04x", uint16(crc32.ChecksumIEEE([]byte(name))))
}

// newFootprint leaves the GPUs to its caller.
func newFootprint(r *run) footprint {
	samples := r.machines[0].samples
	f := footprint{Machine: checksum(r.host), From: r.start.UTC(), To: samples[len(samples)-1].time.UTC()}
	if r.env.allocation(r.machines[0].indices()) != nil {
		f.Slurm = checksum(r.env.slurm["job_id"])
	}
	whole := func(value float64) int { return int(math.Round(min(stats.Max(value, 0), math.MaxInt16))) }
	for _, s := range samples[:min(len(samples), footprintSamples)] {
		p := probe{Time: s.time.Unix()}
		for _, gpu := range s.readings {
			p.Memory, p.Temperature = append(p.Memory, whole(gpu.get(memoryPercent))), append(p.Temperature, whole(gpu.get(temperature)))
		}
		f.Probes = append(f.Probes, p)
	}
	return f
}

// overlaps reports whether two runs are of the same GPU time.
func (f *footprint) overlaps(other *footprint) bool {
	return f.isBeside(other) && slices.ContainsFunc(f.GPUs, func(index int) bool { return slices.Contains(other.GPUs, index) })
}

// isBeside reports whether two runs began together on one machine, and neither only after the other had ended.
func (f *footprint) isBeside(other *footprint) bool {
	switch {
	case f.From.Sub(other.From).Abs() > together:
		return false
	case !f.From.Before(other.To) || !other.From.Before(f.To):
		return false
	case knownToDiffer(f.Machine, other.Machine):
		return false
	case knownToDiffer(f.Slurm, other.Slurm): // each has GPUs of its own, even if both call theirs GPU 0
		return false
	}
	return f.readsAlike(other)
}

func knownToDiffer(a, b string) bool { return a != "" && b != "" && a != b }

// readsAlike compares the readings, since containers on several machines may share a
// host name. The nodes of one job hold the same memory, so without names only their
// temperatures tell them apart.
func (f *footprint) readsAlike(other *footprint) bool {
	var (
		memory  []float64
		warmer  []stats.Mean // for each GPU
		unnamed = f.Machine == "" || other.Machine == ""
	)
	for _, p := range f.Probes {
		q, ok := other.probeAt(p.Time)
		if !ok || !p.hasGPUs(len(q.Memory)) || !q.hasGPUs(len(p.Memory)) {
			continue
		}
		warmer = append(warmer, make([]stats.Mean, max(len(p.Memory)-len(warmer), 0))...)
		for i := range p.Memory {
			memory = append(memory, math.Abs(float64(p.Memory[i]-q.Memory[i])))
			warmer[i].Add(float64(p.Temperature[i] - q.Temperature[i]))
		}
	}
	differs := func(m stats.Mean) bool { return math.Abs(m.Value()) > sameTemperature }
	return len(memory) > 0 && stats.Median(memory) <= sameMemory && (!unnamed || !slices.ContainsFunc(warmer, differs))
}

// probeAt returns the probe that is nearest to a time, if any is within W&B's interval.
func (f *footprint) probeAt(at int64) (nearest probe, ok bool) {
	distance := int64(45) // half of the longest interval, in seconds
	for _, p := range f.Probes {
		if d := max(p.Time-at, at-p.Time); d <= distance {
			nearest, distance, ok = p, d, true
		}
	}
	return nearest, ok
}
