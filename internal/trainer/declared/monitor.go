package declared

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gpuboard/gpuboard/internal/host"
	"github.com/gpuboard/gpuboard/internal/job/ledger"
)

const ledgerName = "monitors"

// A Monitor is a GpuMonitor in a Python program on this host.
type Monitor struct {
	Program int          `json:"program"` // its PID
	Rank    int          `json:"rank"`    // 0 where no launcher gives one
	LogDir  string       `json:"logdir"`  // "" under "gpuboard run", which records for it
	Child   host.Process `json:"child"`   // the process that serves it
	FD      int          `json:"fd"`      // of its Buffer, in the Child
	File    string       `json:"file"`    // the last part of that file's name
}

// Announce lets other recorders find a monitor that this process serves, until withdraw
// is called. The Buffer must stay open so long.
func Announce(m Monitor, b Buffer) (withdraw func(), err error) {
	m.Child, _ = host.Find(os.Getpid())
	m.FD, m.File = int(b.Fd()), filepath.Base(b.Name())
	without := func(all []Monitor) []Monitor {
		return slices.DeleteFunc(all, func(other Monitor) bool { return other.File == m.File || !other.Child.Alive() })
	}
	err = ledger.Update(ledgerName, func(all []Monitor) []Monitor { return append(without(all), m) })
	return func() { _ = ledger.Update(ledgerName, without) }, err // an entry that is left goes with the next update
}

// open opens the Buffer of another process's monitor, which only Linux allows.
func (m Monitor) open() (Buffer, error) {
	path := fmt.Sprintf("/proc/%d/fd/%d", m.Child.PID, m.FD)
	if target, _ := os.Readlink(path); !strings.HasPrefix(m.File, filePrefix) || !strings.HasPrefix(filepath.Base(target), m.File) {
		return Buffer{}, os.ErrNotExist // the PID or the descriptor is another's by now
	}
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	return Buffer{file}, err
}
