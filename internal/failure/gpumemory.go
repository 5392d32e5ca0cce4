package failure

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/gpuboard/gpuboard/internal/frame"
	"github.com/gpuboard/gpuboard/metric"
)

const (
	// maxPeaks bounds the history of a GPU's memory. When it is full, neighbours are merged.
	maxPeaks = 64
	// A history is judged in parts, of which the first is the allocator's warm-up.
	growthParts = 6
	// A leak adds this share of the GPU's memory after warm-up.
	growthShare = 0.05
	// A job has given its memory back when under this share of its peak is left.
	releasedShare = 0.9
)

// A gpuMemory is what the samples show of one GPU's memory, in GiB.
type gpuMemory struct {
	total       float64
	first, last float64 // in use, by anyone
	others      float64 // in use outside the job, when the driver last told the job's part
	knowsOthers bool

	peaks          []memoryPeak // since training began
	samplesPerPeak int
	samples        int
}

// A memoryPeak is the most memory that was in use over some samples.
type memoryPeak struct {
	time time.Time
	gib  float64
}

func (g *gpuMemory) add(now time.Time, d *metric.Device, trains bool) {
	used := d.Values.Get(metric.MemoryUsedGiB)
	if math.IsNaN(used) {
		return
	}
	if g.samplesPerPeak == 0 {
		g.first, g.samplesPerPeak = used, 1
	}
	g.last = used
	if total := d.Values.Get(metric.MemoryTotalGiB); total > 0 {
		g.total = total
	}
	if job := d.Values.Get(metric.JobMemoryGiB); job > 0 {
		g.others, g.knowsOthers = max(used-job, 0), true
	}
	if trains {
		g.addPeak(memoryPeak{now, used})
	}
}

func (g *gpuMemory) addPeak(next memoryPeak) {
	joinsLast := g.samples%g.samplesPerPeak != 0
	g.samples++
	if joinsLast {
		g.peaks[len(g.peaks)-1] = higher(g.peaks[len(g.peaks)-1], next)
		return
	}
	if len(g.peaks) == maxPeaks {
		for i := range maxPeaks / 2 {
			g.peaks[i] = higher(g.peaks[2*i], g.peaks[2*i+1])
		}
		g.peaks, g.samplesPerPeak = g.peaks[:maxPeaks/2], 2*g.samplesPerPeak
	}
	g.peaks = append(g.peaks, next)
}

func higher(a, b memoryPeak) memoryPeak {
	if b.gib > a.gib {
		return b
	}
	return a
}

// outsideJob returns what other jobs held. Where the driver's PIDs are not the job's,
// as in a container, that is what was in use both before the job and after it.
func (g *gpuMemory) outsideJob() float64 {
	if g.knowsOthers {
		return g.others
	}
	if g.last >= releasedShare*g.peak() { // no sample shows the GPU without the job
		return 0
	}
	return min(g.first, g.last)
}

func (g *gpuMemory) peak() float64 {
	peak := max(g.first, g.last)
	for _, l := range g.peaks {
		peak = max(peak, l.gib)
	}
	return peak
}

// growth returns the rise up to the job's end, if it was steady. One part may be flat:
// an allocator takes memory in blocks, and empties its cache before it gives up.
func (g *gpuMemory) growth() *frame.Growth {
	history, peak := g.peaks, g.peak()
	for len(history) > 0 && history[len(history)-1].gib < releasedShare*peak {
		history = history[:len(history)-1]
	}
	if len(history) < growthParts {
		return nil
	}
	var parts [growthParts]memoryPeak
	for i, l := range history {
		part := i * growthParts / len(history)
		parts[part] = higher(parts[part], l)
	}
	from, to := parts[0], parts[growthParts-1]
	evenRise, flat := (to.gib-from.gib)/(growthParts-1), 0
	for i := 1; i < growthParts; i++ {
		if parts[i].gib-parts[i-1].gib < evenRise/4 {
			flat++
		}
	}
	if flat > 1 || g.total == 0 || to.gib-from.gib < growthShare*g.total {
		return nil
	}
	return &frame.Growth{FromGiB: roundGiB(from.gib), ToGiB: roundGiB(to.gib), Seconds: to.time.Sub(from.time).Round(time.Second).Seconds()}
}

// addGPUMemory adds what the samples show of the GPU that ran out.
func (w *Witness) addGPUMemory(f *frame.Failure, message string) {
	g := w.exhaustedGPU(f.Rank, message)
	if g == nil {
		return
	}
	m := *cmp.Or(f.GPUMemory, &frame.GPUMemory{})
	m.OutsideJobGiB, m.Growth = roundGiB(g.memory.outsideJob()), g.memory.growth()
	if m != (frame.GPUMemory{}) {
		f.GPUMemory = &m
	}
}

var gpuInMessage = lazyRegexp(`GPU (\d{1,3})\b`)

// exhaustedGPU returns the rank's GPU, or the one that the message names, or the job's fullest.
// A message's GPU 0 proves nothing, since each rank may be shown only its own.
func (w *Witness) exhaustedGPU(rank *int, message string) *gpuState {
	gpus := w.jobGPUs()
	s, isHere := w.lastSighting(rank)
	isElsewhere := rank != nil && !isHere && len(w.lastSeen) > 0 // on another node, which prints to the same file
	if len(gpus) == 0 || isElsewhere {
		return nil
	}
	if i := slices.IndexFunc(gpus, func(g *gpuState) bool { return g.index == s.GPU }); isHere && i >= 0 {
		return gpus[i]
	}
	if m := gpuInMessage().FindStringSubmatch(message); m != nil {
		if i := parseOptionalInt(m[1]).value; i > 0 && i < len(w.gpus) && slices.Contains(gpus, w.gpus[i]) {
			return w.gpus[i]
		}
	}
	return slices.MaxFunc(gpus, func(a, b *gpuState) int {
		return cmp.Compare(a.memory.peak()*b.memory.total, b.memory.peak()*a.memory.total)
	})
}
