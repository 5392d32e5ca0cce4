package failure

import (
	"time"

	"github.com/gpuboard/gpuboard/internal/frame"
)

const (
	// A census is taken whenever the job's memory has grown by this factor, so a steady job has almost none.
	censusFactor = 1.05
	// A holder's growth explains a shortage if it is this share of all that the job held in the end.
	hostGrowthShare = 0.2
)

// A Holding is the resident memory of one of the job's processes.
type Holding struct {
	Holder string // one of frame's HeldBy values
	Rank   int    // if it is a rank
	GiB    float64
}

type holder struct {
	kind string
	rank int
}

// A census is what each holder had at one time.
type census struct {
	time   time.Time
	held   map[holder]float64
	trains bool
}

// A hostMemory keeps two censuses: from when training began, and from the job's peak.
type hostMemory struct {
	first, last census
	countedGiB  float64 // the job's memory at the last
}

func (h *hostMemory) isDue(jobGiB float64, trains bool) bool {
	isDue := jobGiB > censusFactor*h.countedGiB || jobGiB > 0 && trains && !h.first.trains
	if isDue {
		h.countedGiB = jobGiB
	}
	return isDue
}

func (h *hostMemory) add(now time.Time, holdings []Holding, trains bool) {
	if len(holdings) == 0 { // the job has ended meanwhile
		return
	}
	h.last = census{now, map[holder]float64{}, trains}
	for _, each := range holdings {
		h.last.held[holder{each.Holder, each.Rank}] += each.GiB
	}
	if h.first.held == nil || trains && !h.first.trains {
		h.first = h.last
	}
}

// growth names the holder that grew most. Where ranks grow alike, that is the job as a whole.
func (h *hostMemory) growth() *frame.HostMemory {
	var most holder
	var from, to float64
	ranks := 0
	rise := func(who holder) float64 { return h.last.held[who] - h.first.held[who] }
	for _, gib := range h.first.held {
		from += gib
	}
	for who, gib := range h.last.held {
		to += gib
		if who.kind == frame.HeldByRank {
			ranks++
		}
		if rise(who) > rise(most) {
			most = who
		}
	}
	if to == 0 || to-from < hostGrowthShare*to {
		return nil
	}
	m := frame.HostMemory{Holder: frame.HeldByJob}
	// A process that was not yet known as a rank or a worker at first would seem to grow from nothing.
	if _, wasKnown := h.first.held[most]; (wasKnown || most.kind == frame.HeldByWorkers) && rise(most) >= (to-from)*2/3 {
		m.Holder, from, to = most.kind, h.first.held[most], h.last.held[most]
	}
	if m.Holder == frame.HeldByRank && ranks > 1 {
		m.Rank = new(most.rank)
	}
	m.Growth = frame.Growth{FromGiB: roundGiB(from), ToGiB: roundGiB(to), Seconds: h.last.time.Sub(h.first.time).Round(time.Second).Seconds()}
	return &m
}
