package format

import (
	"encoding/binary"

	"github.com/gpuboard/gpuboard/internal/frame"
)

type activity struct {
	Looked  bool        `json:"looked,omitempty"`
	Actions []action    `json:"actions,omitempty"`
	Partial bool        `json:"partial,omitempty"`
	Peers   frame.Peers `json:"peers,omitempty"`
	Shared  []int       `json:"shared,omitempty"`
	Trained []int       `json:"trained,omitempty"`
	Ending  bool        `json:"ending,omitempty"`
}

type action struct {
	Kind           frame.ActionKind `json:"kind"`
	Rank           int              `json:"rank,omitempty"`
	GPU            int              `json:"gpu,omitempty"`
	Wait           frame.Wait       `json:"wait,omitempty"`
	Process        string           `json:"process,omitempty"`
	File           string           `json:"file,omitempty"`
	Line           int              `json:"line,omitempty"`
	Function       string           `json:"function,omitempty"`
	Cores          float64          `json:"cores,omitempty"`
	BytesPerSecond float64          `json:"bytes_per_second,omitempty"`
}

func storeActivity(a frame.Activity) *activity {
	stored := activity{Looked: a.Looked, Partial: a.Partial, Peers: a.Peers, Shared: a.Shared, Trained: a.Trained, Ending: a.Ending}
	for _, x := range a.Actions {
		stored.Actions = append(stored.Actions, action{x.Kind, x.Rank, x.GPU, x.Wait, x.Process, x.Call.File, x.Call.Line, x.Call.Function, x.Cores, x.BytesPerSecond})
	}
	return &stored
}

func (stored *activity) decode() frame.Activity {
	a := frame.Activity{Looked: stored.Looked, Partial: stored.Partial, Peers: stored.Peers, Shared: stored.Shared, Trained: stored.Trained, Ending: stored.Ending}
	for _, x := range stored.Actions {
		a.Actions = append(a.Actions, frame.Action{
			Kind: x.Kind, Rank: x.Rank, GPU: x.GPU, Wait: x.Wait, Process: x.Process,
			Call: frame.Call{File: x.File, Line: x.Line, Function: x.Function}, Cores: x.Cores, BytesPerSecond: x.BytesPerSecond,
		})
	}
	return a
}

// withActivityInSigns adds the flags that open a "signs" fact, which are all that
// recordings without "activity" facts say of the job's processes.
func withActivityInSigns(a frame.Activity, signs []byte) frame.Activity {
	flags, _ := binary.Uvarint(signs)
	for bit, kind := range []frame.ActionKind{frame.Transfers, frame.Stopped} {
		if flags&(1<<bit) != 0 {
			a.Actions = append(a.Actions, frame.Action{Kind: kind, Rank: frame.NoRank, GPU: frame.AnyGPU})
		}
	}
	return a
}
