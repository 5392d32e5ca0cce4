package procstat

import (
	"fmt"
	"strings"
	"testing"

	"github.com/gpuboard/gpuboard/internal/testutil/logtest"
)

const line = "41 (a) R (b) t 7 41 7 34816 41 4194308 100 1 20 2 150 50 30 10 20 0 3 0 9000 8192000 512 18446744073709551615 " +
	"1 2 140737488346000 0 0 0 0 0 0 0 0 0 17 1 0 0 0 0 0 3 4 5 6 7 8 9 768\n"

func TestEveryFieldFollowsAnOddName(t *testing.T) {
	got, _ := Parse(line)
	logtest.Equal(t, "the stat", got, Stat{
		Name: "a) R (b", State: 't', Parent: 7, Threads: 3, InForeground: true, IsExiting: true, Faults: 120,
		CPU: 200, ChildrenCPU: 40, Started: 9000, ResidentPages: 512, StackStart: 140737488346000, WaitStatus: 768,
	})
	logtest.Equal(t, "stopped, and the seconds of CPU", []any{got.IsStopped(), got.CPU.Duration().Seconds()}, []any{true, 2.0})
	logtest.Equal(t, "the seconds with its children's", got.TotalCPU().Seconds(), 2.4)
}

func TestAZombieWithOtherThreadsHasNotEnded(t *testing.T) {
	for s, want := range map[Stat]bool{{State: 'Z', Threads: 1}: true, {State: 'Z', Threads: 2}: false, {State: 'S', Threads: 1}: false} {
		logtest.Equal(t, fmt.Sprintf("%c with %d threads", s.State, s.Threads), s.HasEnded(), want)
	}
}

func TestAStatMustReachTheStartTime(t *testing.T) {
	before, _, _ := strings.Cut(line, " 9000")
	for text, want := range map[string]bool{"": false, ") 1 (": false, before: false, before + " 9000": true} {
		_, ok := Parse(text)
		logtest.Equal(t, text, ok, want)
	}
}
