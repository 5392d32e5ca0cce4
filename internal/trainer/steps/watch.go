package steps

import (
	"context"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/gpuboard/gpuboard/internal/trainer/pybars"
	"github.com/gpuboard/gpuboard/internal/trainer/pystack"
)

const (
	// Between two looks at a moving bar lies longestGap at most, and less where a
	// pass would otherwise go unseen.
	longestGap, shortestGap = 3 * time.Second, 250 * time.Millisecond
	// A pass of known length is seen so many times, and one of unknown length so many.
	looksPerPass, looksPerOpenPass = 3, 10
	// Once the bars have stood still for so long, other processes are looked at too.
	stillFor = 30 * time.Second
	// searchedPerLook is how many processes one look searches for bars.
	searchedPerLook = 2
	maxReadings     = 256 // that wait for the Follower
)

// A Watch looks at the progress bars in a job's memory. Asking for a reading costs
// more than the reading, so it adds to the requests for stacks that pass through
// it, and makes its own only when those are too few. It is safe for concurrent use.
type Watch struct {
	read        pystack.ReadFunc
	interval    time.Duration
	readings    chan pybars.Reading
	requesting  chan struct{} // has a value while a request is under way
	rescheduled chan struct{} // has a value if overdue has changed

	mu        sync.Mutex
	stopped   bool
	pids      []int // of the processes that may train, in the order of their turns
	countSums map[int]int64
	activePID int // the process whose bars move, or 0
	movedAt   time.Time
	gap       time.Duration
	due       time.Time // from when a passing request is used
	overdue   time.Time // when one is made; zero for never
}

// NewWatch returns a Watch that reads through the function. It joins passing requests about once an interval.
func NewWatch(read pystack.ReadFunc, interval time.Duration) *Watch {
	return &Watch{
		read: read, interval: min(interval, time.Second), gap: longestGap, countSums: map[int]int64{},
		readings:   make(chan pybars.Reading, maxReadings),
		requesting: make(chan struct{}, 1), rescheduled: make(chan struct{}, 1),
	}
}

// Read serves a request for stacks, as the function does.
func (w *Watch) Read(ctx context.Context, request pystack.Request) (pystack.Reply, error) {
	select {
	case w.requesting <- struct{}{}:
		defer func() { <-w.requesting }()
	case <-ctx.Done():
		return pystack.Reply{}, context.Cause(ctx)
	}
	var added []int
	request.Bars = w.choose(time.Now())
	for _, pid := range request.Bars {
		if !slices.Contains(request.Read, pid) && !slices.Contains(request.Identify, pid) {
			added = append(added, pid)
		}
	}
	request.Read = slices.Concat(request.Read, added)
	reply, err := w.read(ctx, request)
	if err == nil {
		w.take(request, reply)
	}
	reply.Stacks = slices.DeleteFunc(reply.Stacks, func(s pystack.Stack) bool { return slices.Contains(added, s.PID) })
	return reply, err
}

// Run makes the requests that are missing, until done is closed.
func (w *Watch) Run(done <-chan struct{}) {
	for {
		w.mu.Lock()
		var overdue <-chan time.Time
		if !w.overdue.IsZero() && !w.stopped {
			overdue = time.After(time.Until(w.overdue))
		}
		w.mu.Unlock()
		select {
		case <-done:
			return
		case <-w.rescheduled:
		case <-overdue:
			ctx, cancel := context.WithTimeout(context.Background(), pystack.ReplyTimeout)
			_, _ = w.Read(ctx, pystack.Request{}) // a later look makes up for it
			cancel()
		}
	}
}

// stop ends the looks, once a better source has the steps.
func (w *Watch) stop() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.stopped = true
}

// seesPython reports whether the job has a process that could show a bar. A nil Watch sees none.
func (w *Watch) seesPython() bool {
	if w == nil {
		return false
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	return len(w.pids) > 0
}

// choose returns the processes to look at now, and sets the time of the next look.
func (w *Watch) choose(now time.Time) (pids []int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.stopped || now.Before(w.due) {
		return nil
	}
	w.schedule(now)
	if w.activePID != 0 {
		pids = []int{w.activePID}
		if now.Sub(w.movedAt) < stillFor {
			return pids
		}
	}
	n := min(len(w.pids), searchedPerLook)
	for _, pid := range w.pids[:n] {
		if pid != w.activePID {
			pids = append(pids, pid)
		}
	}
	w.pids = slices.Concat(w.pids[n:], w.pids[:n])
	return pids
}

// schedule draws the gap at random, so that the looks do not fall in step with the loop.
func (w *Watch) schedule(now time.Time) {
	share := 0.3 + 0.6*rand.Float64()
	w.due = now.Add(time.Duration(share * float64(min(w.interval, w.gap))))
	w.overdue = time.Time{}
	if w.activePID != 0 && now.Sub(w.movedAt) < stillFor {
		w.overdue = now.Add(w.gap)
	}
	select {
	case w.rescheduled <- struct{}{}:
	default:
	}
}

func (w *Watch) take(request pystack.Request, reply pystack.Reply) {
	w.mu.Lock()
	defer w.mu.Unlock()
	// A process that was not read has ended, or else comes back with its next stack.
	forget := slices.Clone(request.Bars)
	for _, s := range reply.Stacks {
		forget = slices.DeleteFunc(forget, func(pid int) bool { return pid == s.PID })
		if s.Role != pystack.NoRole { // a forked worker holds a frozen copy of the bars
			forget = append(forget, s.PID)
			continue
		}
		if !slices.Contains(w.pids, s.PID) {
			w.pids = append(w.pids, s.PID)
		}
		if s.Bars != nil {
			w.takeReading(*s.Bars)
		}
	}
	for _, pid := range forget {
		w.pids = slices.DeleteFunc(w.pids, func(other int) bool { return other == pid })
		delete(w.countSums, pid)
		if pid == w.activePID && len(w.pids) > 0 {
			w.movedAt = time.Time{}
		}
	}
}

func (w *Watch) takeReading(r pybars.Reading) {
	select {
	case w.readings <- r:
	default: // the Follower is stuck on a disk
	}
	sum := int64(0)
	for _, b := range r.Bars {
		sum += b.N
	}
	hasMoved := sum > 0 && sum != w.countSums[r.PID]
	w.countSums[r.PID] = sum
	if hasMoved && (r.PID == w.activePID || r.Time.Sub(w.movedAt) >= stillFor) {
		w.activePID, w.movedAt = r.PID, r.Time
	}
	if r.PID == w.activePID {
		w.gap = min(gapFor(r.Bars), w.gap*3/2) // between two passes there is no bar to go by
		w.schedule(r.Time)
	}
}

// gapFor returns the longest gap that misses little of the bars.
func gapFor(bars []pybars.Bar) time.Duration {
	gap := longestGap
	for _, b := range bars {
		switch {
		case b.N == 0, isChore(b):
		case b.Total == 0:
			gap = min(gap, b.Age/looksPerOpenPass)
		case b.N < b.Total && labelOf(b.Description).epoch == noEpoch: // a number would tell of the passes that were missed
			gap = time.Duration(min(float64(gap), float64(b.Age)*float64(b.Total)/float64(b.N)/looksPerPass))
		}
	}
	return max(gap, shortestGap)
}
