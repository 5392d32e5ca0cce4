package failure

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/gpuboard/gpuboard/internal/frame"
	"github.com/gpuboard/gpuboard/metric"
)

const (
	// An Xid belongs to a failure if it came this shortly before the end. A dying
	// process can take a minute to dump its core and give back its GPU.
	xidWithin = 2 * time.Minute
	// fullPercent of the host's memory or of /dev/shm explains a SIGKILL or a SIGBUS. They are sampled seldom.
	fullPercent = 90
	// A GPU at this load trains. Copying weights to it takes less.
	trainingLoad = 30
)

// harmlessXids tell of a process that was cleaned up, and of a row that was remapped without harm.
var harmlessXids = []int{45, 63}

// A Witness watches the frames of a recording for what could explain the job's death, in
// bounded memory. It does no I/O. Its zero value is ready, and is safe for concurrent use.
type Witness struct {
	mu          sync.Mutex
	now         time.Time
	trainsSince time.Time              // zero until it does
	gpus        []*gpuState            // in the order of their indices
	lastSeen    map[int]frame.Sighting // of each rank, in the user's code
	host        hostMemory

	hostPercent, shmPercent recentPeak
}

// A gpuState is what a Witness keeps of one GPU.
type gpuState struct {
	index     int
	usedByJob bool
	memory    gpuMemory
	xid       int
	xidTime   time.Time
}

// Add takes the next frame, and reports whether the job's memory calls for [Witness.AddCensus].
func (w *Witness) Add(f *frame.Frame) (wantsCensus bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.now = f.Time
	if len(f.Steps) > 0 {
		w.trainsSince = cmp.Or(w.trainsSince, f.Steps[0].Time)
	}
	if w.lastSeen == nil {
		w.lastSeen = map[int]frame.Sighting{}
	}
	for _, s := range f.Signs.Sightings {
		if !s.Worker && s.Place.File != "" {
			w.lastSeen[s.Rank] = s
		}
	}
	if f.Reading != nil {
		for i := range f.Reading.Devices {
			w.addDevice(&f.Reading.Devices[i])
		}
	}
	w.hostPercent.add(f.Host.Get(metric.MemoryPercent))
	w.shmPercent.add(f.Host.Get(metric.ShmPercent))
	return w.host.isDue(f.Host.Get(metric.MemoryGiB), w.trainsSince)
}

// AddCensus takes the memory that the job's processes hold now.
func (w *Witness) AddCensus(byPID map[int]Holding) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.host.add(census{w.now, byPID}, w.trainsSince)
}

func (w *Witness) addDevice(d *metric.Device) {
	at, found := slices.BinarySearchFunc(w.gpus, d.Index, func(g *gpuState, index int) int { return g.index - index })
	if !found {
		w.gpus = slices.Insert(w.gpus, at, &gpuState{index: d.Index})
	}
	g := w.gpus[at]
	for _, code := range d.Xids {
		if !slices.Contains(harmlessXids, code) && !w.hasRecentXid(g) { // the later ones follow from the first
			g.xid, g.xidTime = code, w.now
		}
	}
	g.usedByJob = g.usedByJob || d.UsedByJob
	if d.Values.Get(metric.Load) >= trainingLoad {
		w.trainsSince = cmp.Or(w.trainsSince, w.now)
	}
	g.memory.add(w.now, d, !w.trainsSince.IsZero())
}

func (w *Witness) hasRecentXid(g *gpuState) bool {
	return g.xid != 0 && w.now.Sub(g.xidTime) <= xidWithin
}

// jobGPUs returns all where the job's are not known.
func (w *Witness) jobGPUs() []*gpuState {
	if used := slices.DeleteFunc(slices.Clone(w.gpus), func(g *gpuState) bool { return !g.usedByJob }); len(used) > 0 {
		return used
	}
	return w.gpus
}

// Explain joins how the job ended, what its output shows, which may be nil, and what
// was sampled. It returns nil if the job succeeded, or if nothing is known but its status.
func (w *Witness) Explain(end frame.Outcome, printed *Result) *frame.Failure {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !HasFailed(end) {
		return nil
	}
	f := join(end, printed)
	if end.EndedAsHung { // gpuboard's own signals explain nothing
		if f.Precedence() != frame.OwnError {
			return nil
		}
		return f
	}
	gpus := w.jobGPUs()
	if i := slices.IndexFunc(gpus, w.hasRecentXid); i >= 0 {
		f.Xid = gpus[i].xid
		if f.Cause == "" || f.Signal == "SIGABRT" {
			f.Cause = frame.CauseCUDAError
		}
	}
	switch {
	case f.Cause == "" && f.Rank == nil:
		return nil
	case f.Cause == frame.CauseCUDAOutOfMemory:
		w.addGPUMemory(f, printed.Message)
	case f.Cause == frame.CauseHostOutOfMemory, f.Signal == "SIGKILL" && w.hostPercent.peak() >= fullPercent:
		f.HostMemory = w.host.growth(w.trainsSince)
	case f.Signal == "SIGBUS" && w.shmPercent.peak() >= fullPercent:
		f.Cause = frame.CauseSharedMemory
	}
	if s, ok := w.lastSighting(f.Rank); ok && f.File == "" && f.Signal != "" {
		f.SetCall(s.Place.Call)
		f.LastSeen = true
	}
	return f
}

// HasFailed reports whether there is a failure to explain.
func HasFailed(end frame.Outcome) bool {
	return end.ExitCode != 0 || end.Signal != "" || end.EndedAsHung
}

// join returns what the output shows, unless the status or the kernel's count of kills tells more.
func join(end frame.Outcome, printed *Result) *frame.Failure {
	status := strconv.Itoa(end.ExitCode)
	if end.Signal != "" {
		status = end.Signal
	}
	f, message := failureOfStatus(status), ""
	if end.Signal != "" && f.Signal == "" {
		f = frame.Failure{Cause: frame.CauseCrash, Signal: end.Signal}
	}
	switch {
	case printed == nil:
	case f.Cause == "": // a status says less than any line
		f, message = printed.Failure, printed.Message
	case printed.wasCaught: // that is no reason for a signal
	case printed.Precedence() >= f.Precedence() || printed.Precedence() == frame.Crashed:
		f, message = printed.Failure, printed.Message
	}
	if end.OutOfMemory && wasKilled(&f, message) {
		f.Cause, f.Secondary = frame.CauseHostOutOfMemory, false
	}
	return &f
}

// lastSighting is of the given rank, or of the only one.
func (w *Witness) lastSighting(rank *int) (frame.Sighting, bool) {
	if rank != nil {
		s, ok := w.lastSeen[*rank]
		return s, ok
	}
	if len(w.lastSeen) == 1 {
		for _, s := range w.lastSeen {
			return s, true
		}
	}
	return frame.Sighting{}, false
}

// A recentPeak is the higher of the last two readings, since the last may come after the job's end.
type recentPeak [2]float64

func (p *recentPeak) add(value float64) {
	if !math.IsNaN(value) {
		p[0], p[1] = p[1], value
	}
}

func (p recentPeak) peak() float64 { return max(p[0], p[1]) }
