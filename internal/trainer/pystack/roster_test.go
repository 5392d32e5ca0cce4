package pystack

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gpuboard/gpuboard/internal/frame"
)

// A fake is a process and its stack.
type fake struct {
	pid, parent, rank int
	is                string
}

// survey lets a roster identify what is due, and returns its ranks as "number:PID[workers]".
func survey(r *Roster, now time.Time, onGPU []int, job ...fake) string {
	var pids []int
	for _, f := range job {
		pids = append(pids, f.pid)
	}
	request := Request{Identify: r.Due(now, pids)}
	var reply Reply
	for _, f := range job {
		if !slices.Contains(request.Identify, f.pid) {
			continue
		}
		reply.Processes = append(reply.Processes, Process{PID: f.pid, Parent: f.parent, Started: uint64(f.pid), Python: f.is != "shell", Rank: f.rank})
		s := Stack{PID: f.pid, Role: map[string]Role{"worker": Worker, "launcher": Launcher, "helper": Helper}[f.is]}
		s.Place.Wait = map[string]frame.Wait{"waits": frame.ForChild, "trains": frame.ForGPU, "driver": frame.ForRemote}[f.is]
		if f.is == "launches" {
			s.Op = frame.Launch
		}
		reply.Stacks = append(reply.Stacks, s)
	}
	r.Update(now, request, reply)
	var ranks []string
	for _, rank := range r.Ranks(onGPU) {
		ranks = append(ranks, strings.TrimSuffix(fmt.Sprintf("%d:%d%v", rank.Number, rank.PID, rank.Workers), "[]"))
	}
	return strings.Join(ranks, ", ")
}

func TestRanksAreFound(t *testing.T) {
	const none = NoRank
	for name, c := range map[string]struct {
		job   []fake
		onGPU []int
		want  string
	}{
		"under shells":            {job: []fake{{1, 0, none, "shell"}, {2, 1, none, "shell"}, {3, 2, none, ""}}, want: "0:3"},
		"with children":           {job: []fake{{1, 0, none, ""}, {2, 1, none, "helper"}, {3, 2, none, "worker"}, {4, 1, none, "worker"}, {5, 1, none, ""}}, want: "0:1[3 4]"},
		"torchrun":                {job: []fake{{1, 0, 1, "launcher"}, {2, 1, 9, ""}, {3, 1, 8, ""}, {4, 2, 9, "worker"}, {5, 3, 8, ""}}, want: "8:3, 9:2[4]"},
		"torch.multiprocessing":   {job: []fake{{1, 0, none, "launcher"}, {2, 1, none, "helper"}, {3, 1, none, ""}, {4, 1, none, ""}}, want: "0:3, 1:4"},
		"Lightning":               {job: []fake{{1, 0, none, "trains"}, {2, 1, 1, ""}, {3, 1, 0, ""}}, want: "0:1, 1:2"},
		"Ray":                     {job: []fake{{1, 0, none, "driver"}, {2, 1, none, "shell"}, {3, 2, none, ""}, {4, 2, none, "trains"}, {5, 2, none, "driver"}}, onGPU: []int{5}, want: "0:5"},
		"Ray in a container":      {job: []fake{{1, 0, none, "driver"}, {2, 1, none, "shell"}, {3, 2, none, ""}, {4, 2, none, "trains"}}, want: "0:4"},
		"a sweep":                 {job: []fake{{1, 0, none, "waits"}, {2, 1, none, "shell"}, {3, 2, none, ""}}, want: "0:3"},
		"a launcher that polls":   {job: []fake{{1, 0, none, ""}, {2, 1, 0, ""}, {3, 1, 1, ""}}, want: "0:2, 1:3"},
		"a preempted launcher":    {job: []fake{{1, 0, none, "trains"}, {2, 1, 0, ""}, {3, 1, 1, ""}}, onGPU: []int{2, 3}, want: "0:2, 1:3"},
		"the same in a container": {job: []fake{{1, 0, none, "trains"}, {2, 1, 0, "launches"}, {3, 1, 1, ""}}, want: "0:2, 1:3"},
		"a trainer that waits":    {job: []fake{{1, 0, none, "waits"}, {2, 1, none, ""}}, onGPU: []int{1}, want: "0:1"},
		"a script beside it":      {job: []fake{{1, 0, 0, "shell"}, {2, 1, 0, ""}, {3, 1, 0, ""}}, onGPU: []int{3}, want: "0:3"},
		"two under one task":      {job: []fake{{1, 0, 0, "shell"}, {2, 1, 0, ""}, {3, 1, 0, ""}}, onGPU: []int{2, 3}, want: "0:2, 1:3"},
	} {
		if got := survey(new(Roster), time.Now(), c.onGPU, c.job...); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestRanksComeAndGo(t *testing.T) {
	var r Roster
	now := time.Now()
	for i, step := range []struct {
		job  []fake
		want string
	}{
		{[]fake{{1, 0, NoRank, "shell"}}, ""},
		{[]fake{{1, 0, NoRank, ""}}, "0:1"}, // the shell has become Python
		{[]fake{{1, 0, NoRank, "launcher"}, {2, 1, NoRank, ""}, {3, 1, NoRank, ""}}, "0:2, 1:3"},
		{[]fake{{1, 0, NoRank, "launcher"}, {3, 1, NoRank, ""}}, "1:3"},
		{[]fake{{1, 0, NoRank, "launcher"}, {3, 1, NoRank, ""}, {4, 1, NoRank, ""}}, "0:4, 1:3"},
	} {
		now = now.Add(5 * time.Second)
		if got := survey(&r, now, nil, step.job...); got != step.want {
			t.Errorf("step %d: got %q, want %q", i, got, step.want)
		}
	}
}

func TestOldProcessesAreIdentifiedInTurn(t *testing.T) {
	var r Roster
	var pids []int
	for pid := range 100 {
		pids = append(pids, pid+1)
	}
	now, late := time.Now(), 0
	for second := range 2000 {
		now = now.Add(time.Second)
		request := Request{Identify: r.Due(now, pids)}
		r.Update(now, request, Reply{})
		if second >= 1000 {
			late += len(request.Identify)
		}
	}
	if late < 900 || late > 1100 {
		t.Errorf("%d in the last 1000 s, want about one a second", late)
	}
}
