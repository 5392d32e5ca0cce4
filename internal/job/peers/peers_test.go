package peers

import (
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gpuboard/gpuboard/internal/frame"
	"github.com/gpuboard/gpuboard/internal/testutil/logtest"
)

type node struct {
	Board
	run  string
	note Note
}

// nodes returns those of one launch, each with eight ranks that stand still.
func nodes(t *testing.T, names ...string) (all []*node) {
	logdir := t.TempDir()
	for _, name := range names {
		n := &node{run: filepath.Join(logdir, name), note: Note{Launch: "a", World: 8 * len(names), Ranks: 8, Quiet: true}}
		logtest.Must(t, os.Mkdir(n.run, 0o777))
		all = append(all, n)
	}
	return all
}

// sees lets the others post, and returns what the node then makes of its peers.
func (n *node) sees(others ...*node) frame.Peers {
	time.Sleep(5 * time.Second)
	for _, other := range append(others, n) {
		other.Post(other.run, other.note)
	}
	return n.Read(n.run, n.note)
}

func TestPeersStandOnlyIfEveryOneSaysSo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		all := nodes(t, "a", "b", "c")
		a, b, c := all[0], all[1], all[2]
		logtest.Equal(t, "notes that may be old", a.sees(b, c), frame.PeersUnseen)
		logtest.Equal(t, "all stand", a.sees(b, c), frame.PeersStand)
		c.note.Quiet = false
		logtest.Equal(t, "one moves", a.sees(b, c), frame.PeersMove)
		c.note.Quiet, c.note.Launch = true, "another"
		logtest.Equal(t, "one is of another launch", a.sees(b, c), frame.PeersUnseen)
		c.note.Launch = "a"
		a.sees(b, c)
		logtest.Equal(t, "it is back", a.sees(b, c), frame.PeersStand)
		time.Sleep(freshFor)
		logtest.Equal(t, "its recorder has died", a.sees(b), frame.PeersUnseen)
		logtest.Must(t, os.WriteFile(filepath.Join(c.run, FileName), []byte("{"), 0o666))
		logtest.Equal(t, "its note is damaged", a.sees(b), frame.PeersUnseen)
	})
}

func TestANoteGoesUnlessTheJobWasEnded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		all := nodes(t, "a", "b")
		a, b := all[0], all[1]
		a.sees(b)
		time.Sleep(time.Second)
		b.End()
		b.Withdraw()
		time.Sleep(freshFor)
		a.sees()
		time.Sleep(freshFor)
		logtest.Equal(t, "after its peer was ended", a.sees(), frame.PeersStand)

		a.Withdraw()
		left, err := os.ReadDir(a.run)
		logtest.Must(t, err)
		logtest.Equal(t, "files left", len(left), 0)
	})
}
