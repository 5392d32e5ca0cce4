package pystack

import (
	"regexp"
	"slices"
	"sync"
)

// maxTexts bounds the names, and the constants, that are read of one function.
const maxTexts = 256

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
