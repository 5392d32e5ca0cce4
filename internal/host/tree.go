package host

import "cmp"

// A Root says which processes are a job's: one process and its descendants, and
// under "gpuboard run" also the orphans that the supervisor has adopted.
type Root struct {
	PID int `json:"pid"`

	// Supervisor is the parent of PID, or 0 if gpuboard is not. Its children are the
	// job's too, but for the Helper and those that it had before PID was Started.
	// The Helper is gpuboard's recorder, which is not the job's even where the job started it.
	Supervisor int    `json:"supervisor,omitempty"`
	Helper     int    `json:"helper,omitempty"`
	Started    uint64 `json:"started,omitempty"`
}

// Roots returns the roots for processes that gpuboard did not start.
func Roots(pids []int) []Root {
	roots := make([]Root, len(pids))
	for i, pid := range pids {
		roots[i].PID = pid
	}
	return roots
}

// SupervisedRoot returns the root for a command that the supervisor has just started.
func SupervisedRoot(supervisor, command int) Root {
	p, _ := Find(command)
	if parentOf(command) != supervisor { // it has ended, or /proc is that of another namespace
		return Root{PID: command}
	}
	return Root{PID: command, Supervisor: supervisor, Started: p.Started}
}

// isTop reports whether a process is the top of one of the job's trees. Start
// times are coarse, so the PID decides between equal ones.
func (r Root) isTop(p Process, parent int) bool {
	if r.Supervisor == 0 {
		return p.PID == r.PID
	}
	isLater := cmp.Or(cmp.Compare(p.Started, r.Started), cmp.Compare(p.PID, r.PID)) >= 0
	return parent == r.Supervisor && p.PID != r.Helper && isLater
}

// Covers reports whether a process is the job's.
func (r Root) Covers(pid int) bool {
	for depth := 0; pid > 0 && pid != r.Helper && depth < maxDepth; depth++ {
		p, _ := Find(pid)
		parent := parentOf(pid)
		if r.isTop(Process{pid, p.Started}, parent) {
			return true
		}
		pid = parent
	}
	return false
}

// maxDepth bounds a climb through parents, which reused PIDs could make endless.
const maxDepth = 256
