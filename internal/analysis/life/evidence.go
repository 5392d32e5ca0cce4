package life

import (
	"cmp"
	"slices"

	"github.com/gpuboard/gpuboard/internal/analysis/timeline"
	"github.com/gpuboard/gpuboard/internal/frame"
	"github.com/gpuboard/gpuboard/internal/gpu"
)

// A Standstill is how a job stands while no GPU works for it.
type Standstill struct {
	timeline.Span         // from the last work
	Step           *int64 // the last, if any is known
	Spinning, Idle []gpu.ID
	Ranks          []Rank // none without stacks
	Gone           []int  // ranks that were seen until the GPUs stopped, or after
	Trained        bool
	NeverComputed  bool // its GPUs have done nothing but spin
}

// A Rank is where one of a job's ranks stands.
type Rank struct {
	Run   string
	Rank  int
	Place frame.Place
	Spins bool // its GPU does, so it waits for its peers wherever it stands
	// Worker is where a DataLoader worker stands that it waits for, if that is known.
	Worker frame.Call
}

// A Hang is the evidence that a job is hung, or was. Its span grows until it is over.
type Hang struct {
	Standstill
	IsOver  bool // the job has made progress that lasted
	Resumed bool // GPUs have worked since, or steps have come
	Ended   bool // by gpuboard
	// IsProbable says that only the GPUs tell of it, and not the job's processes.
	IsProbable bool

	Nodes     int      // on which it was found
	IdleNodes []string // those of them that have an idle GPU

	foundAt       float64
	progressSince float64 // when progress began since then, or 0
}

// A Stall is the evidence on a job that is starting or stalled.
type Stall struct {
	Standstill
	Moves  bool          // it makes progress on this node
	Action *frame.Action // which says how, if that is known
	Doubt  Doubt
}

// Hang returns the latest hang, which may be over.
func (w *Watch) Hang() (h Hang, ok bool) {
	if w.hang == nil {
		return Hang{}, false
	}
	return *w.hang, true
}

// FinalHang returns the hang in which a run stands or has ended: one that the job came
// out of was a pause. The outcome is nil while the recording goes on.
func (w *Watch) FinalHang(run string, end *frame.Outcome) (h Hang, ok bool) {
	h, ok = w.Hang()
	h.Ended = end != nil && end.EndedAsHung
	hasSucceeded := end != nil && end.Exited && end.ExitCode == 0
	switch {
	case !ok:
		return Hang{}, false
	case h.Ended: // whatever the job did as it was ended
	case h.Resumed, h.IsOver && w.HasJob, hasSucceeded:
		return Hang{}, false
	}
	h.Ranks = slices.Clone(h.Ranks)
	for i := range h.Ranks {
		h.Ranks[i].Run = run
	}
	if len(h.Idle) > 0 {
		h.IdleNodes = []string{run}
	}
	return h, true
}

// Stall describes the job as it stands, for when it is starting or stalled.
func (w *Watch) Stall() Stall {
	s := Stall{Standstill: w.standstill(), Moves: w.moves(), Doubt: w.doubt()}
	if s.Moves {
		s.Action = w.progress.latest
	}
	return s
}

func (w *Watch) describeHang() *Hang {
	return &Hang{Standstill: w.standstill(), IsProbable: !w.isWatched() && !w.ranks.haveStacks(), Nodes: 1, foundAt: w.now.At}
}

func (w *Watch) standstill() Standstill {
	s := Standstill{Span: w.stillSpan(), Step: w.step, Trained: w.now.Trained}
	s.NeverComputed = !w.hasComputed && w.step == nil && len(w.trainedOn) == 0
	for _, g := range w.now.GPUs {
		if g.State == Spins {
			s.Spinning = append(s.Spinning, g.ID)
		} else if g.State != Unknown && (w.hasWorked(g) || !s.Trained) {
			s.Idle = append(s.Idle, g.ID)
		}
	}
	s.Ranks, s.Gone = w.listRanks()
	return s
}

// Join returns the hang with what another node saw of it.
func (h Hang) Join(other Hang) Hang {
	h.Ranks, h.IdleNodes = slices.Concat(h.Ranks, other.Ranks), slices.Concat(h.IdleNodes, other.IdleNodes)
	h.Nodes, h.Step, h.Ended = h.Nodes+other.Nodes, cmp.Or(h.Step, other.Step), h.Ended || other.Ended
	h.Gone = slices.Concat(h.Gone, other.Gone)
	h.IsProbable = h.IsProbable && other.IsProbable
	return h
}

// Waits reports whether the rank waits for its peers or its GPU.
func (r Rank) Waits() bool {
	return r.Spins || r.Place.Wait == frame.ForPeers || r.Place.Wait == frame.ForGPU
}

// Groups returns the ranks that stand at each place, the odd ones first: those that do
// not wait for their peers, and of those the fewest.
func (s Standstill) Groups() (groups [][]Rank) {
	index := map[Rank]int{}
	for _, r := range s.Ranks {
		key := Rank{Place: r.Place, Spins: r.Spins, Worker: r.Worker}
		if _, ok := index[key]; !ok {
			index[key], groups = len(groups), append(groups, nil)
		}
		groups[index[key]] = append(groups[index[key]], r)
	}
	waiting := func(group []Rank) int {
		switch {
		case group[0].Spins:
			return 2
		case group[0].Waits():
			return 1
		}
		return 0
	}
	slices.SortStableFunc(groups, func(a, b []Rank) int { return cmp.Or(waiting(a)-waiting(b), len(a)-len(b)) })
	return groups
}
