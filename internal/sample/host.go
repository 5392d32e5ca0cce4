package sample

import (
	"slices"
	"time"

	"github.com/gpuboard/gpuboard/internal/gpu"
	"github.com/gpuboard/gpuboard/internal/host"
	"github.com/gpuboard/gpuboard/metric"
)

const (
	// hostLimit is how long a sample waits for the host's metrics. Those that come
	// later go with the next detail sample.
	hostLimit = 400 * time.Millisecond
	// hostPatience is how long they may take before the user is told.
	hostPatience = 5 * time.Second
)

// A Host reads the machine, as [host.Sampler] does. Any call may hang, as a read
// of /proc does for a process that is stuck on a dead file server.
type Host interface {
	Read(now time.Time, roots []host.Root) metric.Values
	Job
}

// A hostReading is all that one sample needs of the Host.
type hostReading struct {
	values    metric.Values
	inJob     []int // among the PIDs that the driver gave
	contained bool
	err       error // of a panic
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
	go func(now time.Time, results chan<- hostReading) {
		var r hostReading
		r.err = contain("reading the host", func() error {
			values := h.host.Read(now, roots)
			r = hostReading{values: values, inJob: slices.DeleteFunc(pids, func(pid int) bool { return !h.host.InJob(pid) }), contained: h.host.Contained()}
			return nil
		})
		results <- r
	}(s.Time, h.results)

	limit := time.NewTimer(hostLimit)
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

func (h *hostReader) isHung(now time.Time) bool {
	return h.results != nil && len(h.results) == 0 && now.Sub(h.since) > hostPatience
}

func (h *hostReader) InJob(pid int) bool { return slices.Contains(h.latest.inJob, pid) }
func (h *hostReader) Contained() bool    { return h.latest.contained }
