package pystack

import (
	"regexp"
	"slices"
	"sync"
)

// This file guesses what a function does from the names and the constants in its code. None of those leaves the package.

const (
	maxTexts     = 256 // names, and constants, that are read of one function
	maxNotifying = 16  // the innermost calls that are searched for a way to notify
)

// notifyingNames are the methods that end another thread's wait for an Event, a queue, a Condition, a lock or a Future.
var notifyingNames = []string{"set", "put", "put_nowait", "notify", "notify_all", "release", "set_result"}

// lockFile matches the name of a lock's file. It is compiled on first use, since few jobs ever stand still.
var lockFile = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?i)^(\S*[./_-])?lock(file)?$`) })

func isLockingName(name string) bool { return name == "flock" || name == "lockf" || name == "O_EXCL" }

// usesFileLock reports whether the code of a call has the name of a way to take a file lock, or of a lock's file.
func (p *process) usesFileLock(m *memory, c *call) bool {
	m.reset(p.space)
	coNames, _ := p.python.tupleOffsets()
	coConsts := coNames - 8
	return slices.ContainsFunc(p.python.texts(m, c.at, coNames), isLockingName) ||
		slices.ContainsFunc(p.python.texts(m, c.at, coConsts), lockFile().MatchString)
}

// mayNotify reports whether a thread runs tasks, or one of its functions names a way to end another
// thread's wait. The modules that implement those waits name them all, and so say nothing.
func (p *process) mayNotify(m *memory, calls []*call) bool {
	if slices.ContainsFunc(calls, (*call).runsTasks) {
		return true
	}
	coNames, _ := p.python.tupleOffsets()
	isNotifying := func(name string) bool { return slices.Contains(notifyingNames, name) }
	return slices.ContainsFunc(calls[:min(len(calls), maxNotifying)], func(c *call) bool {
		if c.file.module == "threading.py" || c.file.module == "queue.py" {
			return false
		}
		m.reset(p.space)
		return slices.ContainsFunc(p.python.texts(m, c.at, coNames), isNotifying)
	})
}

// texts returns the strings in a tuple of a code object's.
func (in *interpreter) texts(m *memory, p position, field uint64) (list []string) {
	_, items := in.tupleOffsets()
	tuple, textType := m.word(p.code+field), m.word(p.name+in.Type)
	for i := range min(m.word(tuple+in.BytesLength), maxTexts) {
		if item := m.word(tuple + items + 8*i); m.word(item+in.Type) == textType {
			list = append(list, in.text(m, item))
		}
	}
	return list
}
