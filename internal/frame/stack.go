package frame

import (
	"fmt"
	"strconv"
)

// The phases that a Python stack can show. A Go program may name others.
const (
	PhaseData       = "data"
	PhaseCheckpoint = "checkpoint"
	PhaseValidation = "validation"
	PhaseCompile    = "compile"
	PhaseCollective = "collective"
	PhaseImport     = "import"
	PhaseOther      = "other"
)

// A Call is one frame of a Python stack. Its file is relative to the job's
// working directory, or to the directory that holds its package.
type Call struct {
	File     string `json:",omitempty"`
	Line     int    `json:",omitempty"`
	Function string `json:",omitempty"`
}

// String gives "train.py:88 in save_state".
func (c Call) String() string { return fmt.Sprintf("%s:%d in %s", c.File, c.Line, c.Function) }

// A Wait is what a thread is known to wait for.
type Wait uint8

// Recordings store these numbers, so new ones go at the end.
const (
	NoWait       Wait = iota
	ForGPU            // .item(), a synchronize, or backward, where DDP also waits for its peers
	ForPeers          // a collective
	ForWorkers        // the next batch of a DataLoader's worker processes
	ForChild          // the end of another process
	AtPrompt          // a person, at the prompt of a debugger or an interpreter
	BetweenCells      // a notebook's next cell
	ForThread         // the end of another thread, or its result
	ForRemote         // tasks that a cluster runs for it, as Ray does
)

func (w Wait) String() string {
	if names := [...]string{"nothing", "gpu", "peers", "workers", "child", "prompt", "cell", "thread", "remote"}; int(w) < len(names) {
		return names[w]
	}
	return strconv.Itoa(int(w))
}

// An Op is what a thread does to the GPU's queue of work.
type Op uint8

// Recordings store these numbers, so new ones go at the end.
const (
	UnknownOp Op = iota // as for the phases that a Go program names
	Host                // nothing: it runs beside the GPU's work, or in place of it
	Launch              // it adds to the queue, in a model or in backward
	Sync                // it stood in a call that waits until the queue is empty, such as item
	Copy                // it stood in a call that waits and then moves data, such as cpu
	Select              // it stood at a subscript or the like, which waits on a GPU's tensor and works on any other
	BriefSync           // it passed through a call that waits, so the queue was empty
	StillHost           // as Host, and at the same line as when it was last seen
	Update              // as Launch, in an optimizer, which gives the GPU only a moment's work
)

// Launches reports whether the thread added to the queue.
func (o Op) Launches() bool { return o == Launch || o == Update }

// Waits reports whether the thread stood where it would wait for the queue.
func (o Op) Waits() bool { return o == Sync || o == Copy || o == Select }

func (o Op) String() string {
	if names := [...]string{"unknown", "host", "launch", "sync", "copy", "select", "brief sync", "still host", "update"}; int(o) < len(names) {
		return names[o]
	}
	return strconv.Itoa(int(o))
}

// A Place is where a thread stands: as much of its stack as explains it.
type Place struct {
	Phase string
	Call         // the user's innermost, or zero if the stack has none
	In    string `json:",omitempty"` // the library's function that Call is in, such as all_reduce
	Wait  Wait   `json:",omitempty"`
}
