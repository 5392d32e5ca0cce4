package failure

import (
	"slices"
	"time"

	"github.com/gpuboard/gpuboard/internal/frame"
)

const (
	// A census is taken whenever the job's memory has grown by this factor, so a steady job has almost none.
	censusFactor = 1.05
	maxCensuses  = 32
	// Growth explains a shortage if it is this share of all that the job held in the end.
	hostGrowthShare = 0.2
	// One holder has the blame if it has this share of the growth.
	holderShare = 2.0 / 3
)

// A Holder is whom a process belongs to.
type Holder struct {
	Kind string // one of frame's HeldBy values
	Rank int    // if it is a rank
}

// A Holding is the resident memory of one of the job's processes.
type Holding struct {
	Holder
	GiB float64
}

// A census is what each process held at one time.
type census struct {
	time  time.Time
	byPID map[int]Holding
}

func (c census) total() (gib float64) {
	for _, each := range c.byPID {
		gib += each.GiB
	}
	return gib
}

// A hostMemory compares two censuses: from when training began, and from the job's peak.
// Steps can come late, so it keeps those between until it knows when that was.
type hostMemory struct {
	censuses   []census
	countedGiB float64 // the job's memory at the last
}

// isDue takes the time at which training began, or zero.
func (h *hostMemory) isDue(jobGiB float64, trainsSince time.Time) bool {
	isDue := jobGiB > censusFactor*h.countedGiB || jobGiB > 0 && h.lacksBaseline(trainsSince)
	if isDue {
		h.countedGiB = jobGiB
	}
	return isDue
}

func (h *hostMemory) lacksBaseline(trainsSince time.Time) bool {
	return len(h.censuses) > 0 && h.last().time.Before(trainsSince)
}

func (h *hostMemory) last() census { return h.censuses[len(h.censuses)-1] }

func (h *hostMemory) add(c census, trainsSince time.Time) {
	var last census
	if len(h.censuses) > 0 {
		last = h.last()
	}
	for pid, each := range c.byPID {
		if known, ok := last.byPID[pid]; ok && each.Kind == frame.HeldByJob { // a dying process has no stack to show its role
			c.byPID[pid] = Holding{known.Holder, each.GiB}
		}
	}
	switch {
	case len(c.byPID) == 0: // the job has ended meanwhile
	case c.total() < last.total() && !h.lacksBaseline(trainsSince): // a process has ended meanwhile, so this is not the peak
	case !trainsSince.IsZero() && !last.time.Before(trainsSince):
		h.censuses = []census{h.baseline(trainsSince), c}
	case len(h.censuses) == maxCensuses:
		h.censuses = append(slices.Delete(h.censuses, 1, 2), c)
	default:
		h.censuses = append(h.censuses, c)
	}
}

// baseline returns the first census of training, or else the first of all.
func (h *hostMemory) baseline(trainsSince time.Time) census {
	return h.censuses[max(slices.IndexFunc(h.censuses, func(c census) bool { return !c.time.Before(trainsSince) }), 0)]
}

// byHolder adds up a census. Whose a process is may have become known only by the last.
func (h *hostMemory) byHolder(c census) map[Holder]float64 {
	held := map[Holder]float64{}
	for pid, each := range c.byPID {
		if later, ok := h.last().byPID[pid]; ok && later.Kind != frame.HeldByJob {
			each.Holder = later.Holder
		}
		held[each.Holder] += each.GiB
	}
	return held
}

// growth names the holder that grew most. Where ranks grow alike, that is the job as a whole.
func (h *hostMemory) growth(trainsSince time.Time) *frame.HostMemory {
	if len(h.censuses) == 0 {
		return nil
	}
	first, last := h.baseline(trainsSince), h.last()
	before, after := h.byHolder(first), h.byHolder(last)
	from, to := first.total(), last.total()
	if to == 0 || to-from < hostGrowthShare*to {
		return nil
	}
	rise := func(who Holder) float64 { return after[who] - before[who] }
	var most Holder
	ranks := 0
	for who := range after {
		if who.Kind == frame.HeldByRank {
			ranks++
		}
		if rise(who) > rise(most) {
			most = who
		}
	}
	m := frame.HostMemory{Holder: frame.HeldByJob}
	// Workers that ended before they were known as such seem to hand their memory to the next ones.
	handedOver := max(-rise(Holder{Kind: frame.HeldByJob}), 0)
	if most.Kind != frame.HeldByJob && rise(most)-handedOver >= holderShare*(to-from) {
		m.Holder, from, to = most.Kind, before[most], after[most]
	}
	if m.Holder == frame.HeldByRank && ranks > 1 {
		m.Rank = new(most.Rank)
	}
	m.Growth = frame.Growth{FromGiB: roundGiB(from), ToGiB: roundGiB(to), Seconds: last.time.Sub(first.time).Round(time.Second).Seconds()}
	return &m
}
