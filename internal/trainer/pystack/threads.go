package pystack

import (
	"encoding/binary"
	"os"
	"strconv"
	"strings"
)

const (
	// maxThreadsRead bounds the work for a process with a large pool of threads.
	maxThreadsRead = 256
	// maxPthread is how far into the C library's struct a thread's ID is looked for.
	maxPthread = 1024
)

// threadStates lists the threads that Python knows, the main one first.
func (p *process) threadStates(m *memory) (states []uint64) {
	if p.retry(m, func() { states = p.python.threads(m) }) != nil {
		return nil
	}
	return states[:min(len(states), maxThreadsRead)]
}

// allThreads reads each thread that runs Python.
func (r *Reader) allThreads(p *process, m *memory, whole bool) []Thread {
	states := p.threadStates(m)
	if len(states) == 0 {
		return nil
	}
	var threads []Thread
	for i, id := range p.threadIDs(m, states) {
		if calls, err := r.callsOf(p, m, states[i]); err != nil {
			threads = append(threads, Thread{ID: id})
		} else if len(calls) > 0 {
			s := p.summarize(m, threadStack{states[i], calls}, whole)
			threads = append(threads, Thread{
				ID: id, Place: s.Place, Hash: s.Hash, Calls: s.Calls,
				Locks: whole && p.usesFileLock(m, calls[0]), Notifies: whole && p.mayNotify(m, calls),
			})
		}
	}
	return threads
}

// threadIDs returns the names in /proc/PID/task of threads, of which the first is the main one.
func (p *process) threadIDs(m *memory, states []uint64) []int {
	ownPID, nested := innermostID(procText(p.PID, "status"))
	if !nested {
		ownPID = p.PID
	}
	idOf := func(state uint64) int { return int(m.word(state + p.python.ThreadID)) }
	if p.python.minor == 10 {
		// Python knows only the C library's struct. The main thread's shows where the ID is in that.
		m.reset(p.space)
		at, found := indexOfInt32(m.bytes(m.word(states[0]+p.python.ThreadID), maxPthread), ownPID)
		idOf = func(state uint64) int {
			if !found {
				return 0
			}
			return m.int32(m.word(state+p.python.ThreadID) + at)
		}
	}
	var outer map[int]int
	if nested {
		outer = outerIDs(p.PID)
	}
	ids := []int{p.PID}
	for _, state := range states[1:] {
		m.reset(p.space)
		id := idOf(state)
		if nested {
			id = outer[id]
		}
		ids = append(ids, id)
	}
	return ids
}

func indexOfInt32(data []byte, n int) (uint64, bool) {
	for i := 0; i+4 <= len(data); i += 4 {
		if int(binary.LittleEndian.Uint32(data[i:])) == n {
			return uint64(i), true
		}
	}
	return 0, false
}

// innermostID returns the ID that a thread knows itself by, from its status file,
// if it is in a PID namespace within this one, such as a container's.
func innermostID(status string) (id int, nested bool) {
	_, rest, _ := strings.Cut(status, "\nNSpid:")
	line, _, _ := strings.Cut(rest, "\n")
	ids := strings.Fields(line)
	if len(ids) < 2 {
		return 0, false
	}
	id, err := strconv.Atoi(ids[len(ids)-1])
	return id, err == nil
}

// outerIDs maps the IDs that a process's threads know themselves by to those in /proc.
func outerIDs(pid int) map[int]int {
	tasks, _ := os.ReadDir(procPath(pid, "task")) // without them, no ID is known
	ids := map[int]int{}
	for _, task := range tasks {
		if inner, nested := innermostID(procText(pid, "task/"+task.Name()+"/status")); nested {
			ids[inner], _ = strconv.Atoi(task.Name())
		}
	}
	return ids
}
