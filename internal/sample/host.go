package sample

import (
	"slices"
	"time"

	"github.com/gpuboard/gpuboard/internal/gpu"
	"github.com/gpuboard/gpuboard/internal/host"
	"github.com/gpuboard/gpuboard/metric"
)

const (
	// hostTimeout is how long a sample waits for the host's metrics. Those that come
	// later go with the next detail sample.
	hostTimeout = 400 * time.Millisecond
	// hostHungAfter is how long they may take before the user is told.
	hostHungAfter = 5 * time.Second
)

// A Host reads the machine, as [host.Sampler] does. Any call may hang, as a read
// of /proc does for a process that is stuck on a dead file server.
type Host interface {
	Read(now time.Time, roots []host.Root) metric.Values
	Job
}

// A hostReading is all that one sample needs of the Host.
type hostReading struct {
	values      metric.Values
	inJob       []int // among the PIDs that the driver gave
	inContainer bool
	err         error // of a panic
}

// A hostReader calls the Host on another goroutine, one call at a time. As a
// Job it answers from the latest reading, without I/O.
type hostReader struct {
	host    Host
	results chan hostReading // nil while no call is under way
	since   time.Time
	latest  hostReading
}

// read returns the host's metrics, or none if they do not come in time or before
// giveUp is closed.
func (h *hostReader) read(s *metric.Snapshot, roots []host.Root, giveUp <-chan struct{}) metric.Values {
	var late metric.Values
	if h.results != nil {
		select {
		case h.latest = <-h.results:
			late = h.latest.values
		default:
			return late
		}
	}
	var pids []int
	for _, d := range gpu.All(s.Devices) {
		for _, p := range d.Processes {
			pids = append(pids, p.PID)
		}
	}
	h.results, h.since = make(chan hostReading, 1), s.Time
	go func(now time.Time, results chan<- hostReading) { results <- h.measure(now, roots, pids) }(s.Time, h.results)

	limit := time.NewTimer(hostTimeout)
	defer limit.Stop()
	select {
	case h.latest = <-h.results:
		h.results = nil
		return h.latest.values
	case <-limit.C:
	case <-giveUp:
	}
	return late
}

// measure makes the calls to the Host, and touches nothing else of h.
func (h *hostReader) measure(now time.Time, roots []host.Root, pids []int) (r hostReading) {
	r.err = catchPanic("reading the host", func() error {
		r.values = h.host.Read(now, roots)
		r.inJob = slices.DeleteFunc(pids, func(pid int) bool { return !h.host.InJob(pid) })
		r.inContainer = h.host.InContainer()
		return nil
	})
	return r
}

func (h *hostReader) isHung(now time.Time) bool {
	return h.results != nil && len(h.results) == 0 && now.Sub(h.since) > hostHungAfter
}

func (h *hostReader) InJob(pid int) bool { return slices.Contains(h.latest.inJob, pid) }
func (h *hostReader) InContainer() bool  { return h.latest.inContainer }
