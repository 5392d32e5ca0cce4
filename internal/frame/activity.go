package frame

import (
	"cmp"
	"slices"
)

// Activity is what the job's threads and children did while no GPU was seen to
// work for it. Most samples have none.
type Activity struct {
	// Looked says that the job's processes were read, so that what is not among the
	// Actions has not happened since the look before.
	Looked  bool
	Actions []Action
	// Partial says that some of the job could not be read, such as another user's
	// process, or a trainer that a container's daemon has started.
	Partial bool
	Peers   Peers
	Shared  []int // the GPUs on which a process outside the job runs too
	Trained []int // the GPUs that the job holds, and trained on before this recorder began
	Ending  bool  // gpuboard has begun to end the job, so what it does now is no progress
}

// IsZero reports whether there is nothing to store.
func (a Activity) IsZero() bool { return !a.Looked && !a.Ending && len(a.Actions) == 0 }

// Merge adds later activity.
func (a *Activity) Merge(later Activity) {
	actions, ending := slices.Concat(a.Actions, later.Actions), a.Ending || later.Ending
	if later.Looked {
		*a = later
	}
	a.Actions, a.Ending = actions, ending
}

// Peers is what is known of the job's ranks that other recorders follow, as on other nodes.
type Peers string

// A job that has no such ranks has NoPeers.
const (
	NoPeers     Peers = ""
	PeersUnseen Peers = "unseen" // some of them, at least
	PeersMove   Peers = "move"
	PeersStand  Peers = "stand" // all of them, for as long as a hang takes
)

// An ActionKind says what a thread does.
type ActionKind string

// Recordings store these words.
const (
	Computes ActionKind = "computes"
	// Busy takes CPU time in a way that a wait for the GPU does too.
	Busy      ActionKind = "busy"
	Transfers ActionKind = "transfers" // more bytes than any log takes
	// Trickles moves a few bytes, in the thread that leads a rank.
	Trickles ActionKind = "trickles"
	// TricklesAside does so in another thread or a child, and is no heartbeat.
	TricklesAside  ActionKind = "trickles_aside"
	WaitsForDisk   ActionKind = "waits_for_disk"
	WaitsForPerson ActionKind = "waits_for_person"
	Stopped        ActionKind = "stopped" // by Ctrl-Z or a debugger
	// Wakes does something between sleeps, which may be work or a poll.
	Wakes ActionKind = "wakes"
)

// NoRank is the rank of a process that belongs to none.
const NoRank = -1

// An Action is what one process of the job does.
type Action struct {
	Kind    ActionKind
	Rank    int    // that it is, or descends from
	GPU     int    // the index of the one that its rank drives, or AnyGPU
	Wait    Wait   // of that rank
	Process string // its name, unless it is the rank itself
	Call    Call   // where the thread that does most stands, if that is known

	Cores, BytesPerSecond float64
}

// Compare puts first the action that says most about what the job is doing.
func (a Action) Compare(b Action) int {
	weight := func(a Action) int {
		return slices.Index([]ActionKind{Wakes, WaitsForDisk, TricklesAside, Trickles, Busy, Computes, Transfers, WaitsForPerson, Stopped}, a.Kind)
	}
	return cmp.Or(weight(b)-weight(a), cmp.Compare(b.Cores, a.Cores), cmp.Compare(b.BytesPerSecond, a.BytesPerSecond))
}
