package render

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/gpuboard/gpuboard/internal/analysis"
	"github.com/gpuboard/gpuboard/internal/analysis/life"
	"github.com/gpuboard/gpuboard/internal/frame"
	"github.com/gpuboard/gpuboard/internal/plain"
)

// So many places, ranks at one place, and nodes are named.
const maxPlaces, maxRanks, maxNodes = 4, 8, 3

// hangWords leads with the rank that differs. Then come the ranks that wait for it,
// what the GPUs do, and what to do.
func hangWords(f analysis.Finding, h life.Hang) (fact, advice string) {
	verdict := "is hung"
	switch {
	case h.Ended:
		verdict = "was ended as hung"
	case h.IsProbable:
		verdict = "is probably hung"
	}
	moment := fmt.Sprintf("nothing has moved for %s, since %s%s", plain.Duration(f.During.Seconds()), when(f), atStep(h.Standstill))
	sentences := []string{fmt.Sprintf("The job %s: %s", verdict, moment)}
	if len(h.Ranks) > 0 {
		sentences = []string{fmt.Sprintf("The job %s: %s", verdict, places(h.Standstill, h.Nodes > 1)), capital(moment)}
	}
	sentences = append(sentences, gpusOf(h.Standstill)...)
	if n := len(h.IdleNodes); n > 0 && n <= maxNodes && n < h.Nodes {
		sentences = append(sentences, fmt.Sprintf("Of %d nodes, only %s a GPU that does not spin", h.Nodes, verb(list(h.IdleNodes), n, "has", "have")))
	}
	return strings.Join(sentences, ". "), hangAdvice(h)
}

func hangAdvice(h life.Hang) string {
	groups := h.Groups()
	switch {
	case len(groups) == 0 && len(h.Spinning) > 0 && len(h.Idle) > 0:
		return fmt.Sprintf("Look at the rank on %s, which the others wait for", gpuPhrase(h.Idle))
	case len(groups) == 0:
		return `Look for a dead rank or data loader, with "py-spy dump" or NCCL_DEBUG=INFO`
	}
	switch odd := groups[0][0]; {
	case len(h.Gone) > 0 && odd.Waits():
		return "Look in the job's output for why a rank has ended"
	case odd.Worker.File != "":
		return "Find what the worker's line waits for"
	case odd.Place.Wait == frame.ForWorkers:
		return "Look for a worker that has died or deadlocked; num_workers=0 shows whether the workers are at fault"
	case !odd.Waits():
		return "Find what that line waits for; TensorBoard's text tab has the whole stacks"
	case len(groups) > 1:
		return "Check that every rank makes the same collective calls, in the same order"
	case h.NeverComputed:
		return "The first collective has not finished: run with NCCL_DEBUG=INFO, and try NCCL_P2P_DISABLE=1"
	}
	return "Every rank that is seen waits: look for one that has died, and at the network, with NCCL_DEBUG=INFO"
}

// stallMessage says what a job does whose GPUs have long been still, or why it is not called hung.
func stallMessage(f analysis.Finding, s life.Stall) string {
	opening := fmt.Sprintf("The job is stalled: no GPU has worked for %s, since %s%s", plain.Duration(f.During.Seconds()), when(f), atStep(s.Standstill))
	if !s.Trained {
		opening = fmt.Sprintf("The job is still starting: no GPU has worked for %s", plain.Duration(f.During.Seconds()))
	}
	sentences := []string{opening}
	switch {
	case s.Action != nil:
		sentences = append(sentences, "It is not hung: "+action(*s.Action))
	case s.Moves:
		sentences = append(sentences, "It is not hung, since it still makes progress")
	default:
		sentences = append(sentences, cmp.Or(doubts[s.Doubt], "Nothing in it is seen to move"))
	}
	s.Ranks = slices.DeleteFunc(slices.Clone(s.Ranks), func(r life.Rank) bool {
		return s.Action != nil && s.Action.Rank == r.Rank && s.Action.Call == r.Place.Call // which has been said
	})
	if len(s.Ranks) > 0 {
		sentences = append(sentences, capital(places(s.Standstill, false)))
	}
	return strings.Join(append(sentences, gpusOf(s.Standstill)...), ". ") + "."
}

var doubts = map[life.Doubt]string{
	life.NeverTrained: "Nothing in it makes progress, but a job that has not trained may be waiting its turn, so it is not called hung",
	life.Unreadable:   "It may be hung, but not all of its processes can be read",
	life.OtherNodes:   "Nothing moves on this node. It may be hung, or wait for ranks elsewhere, which cannot be seen from here",
	life.PeersMove:    "Nothing moves on this node, but its ranks elsewhere make progress",
	life.SlowDisk:     "It waits for a disk or a file server, which may be slow or dead",
	life.KeepsWaking:  "It keeps waking, to do slow work or to poll for something that may never come",
}

// action gives "rank 0 computes on 3.9 cores at eval.py:12 in score".
func action(a frame.Action) string {
	who := cmp.Or(plain.Line(a.Process), "it")
	switch {
	case a.Rank == frame.NoRank:
	case a.Process == "":
		who = fmt.Sprint("rank ", a.Rank)
	default:
		who += fmt.Sprintf(", a child of rank %d,", a.Rank)
	}
	var what string
	switch {
	case a.Kind == frame.WaitsForPerson:
		what = "waits for a person"
	case a.Kind == frame.Stopped:
		what = "is stopped"
	case a.Cores >= 1.05:
		what = fmt.Sprintf("computes on %.1f cores", a.Cores)
	case a.Kind == frame.Computes, a.Kind == frame.Busy:
		what = fmt.Sprintf("computes on %.0f%% of a core", max(100*a.Cores, 1))
	case a.BytesPerSecond > 0:
		what = fmt.Sprintf("reads or writes %s a second", humanize.Bytes(uint64(a.BytesPerSecond)))
	default:
		what = "reads or writes"
	}
	if a.Call.File != "" {
		what += fmt.Sprintf(" at %v", a.Call)
	}
	return who + " " + what
}

func atStep(s life.Standstill) string {
	if s.Step == nil {
		return ""
	}
	return ", at step " + humanize.Comma(*s.Step)
}

// gpusOf gives a sentence on what the GPUs do, or none.
func gpusOf(s life.Standstill) []string {
	if len(s.Idle)+len(s.Spinning) == 0 {
		return nil
	}
	return []string{capital(holdup(analysis.Holdup{Idle: s.Idle, Waiting: s.Spinning}))}
}

// places says where the ranks stand, the odd ones first.
func places(s life.Standstill, withNode bool) string {
	var all []string
	if n := len(s.Gone); n == 1 {
		all = append(all, fmt.Sprintf("rank %d is gone", s.Gone[0]))
	} else if n > 1 {
		all = append(all, fmt.Sprintf("rank %d and %d more are gone", s.Gone[0], n-1))
	}
	groups := s.Groups()
	for _, group := range groups[:min(len(groups), maxPlaces)] {
		all = append(all, standing(group, withNode))
	}
	if more := len(groups) - maxPlaces; more > 0 {
		all = append(all, "others are at "+plain.Count(more, "more place"))
	}
	return strings.Join(all, "; ")
}

// standing gives "rank 1 is at data.py:40 in read_shard" or "ranks 0, 2 and 3 wait in all_reduce".
func standing(group []life.Rank, withNode bool) string {
	p, n := group[0].Place, len(group)
	who := fmt.Sprintf("%d ranks", n)
	if n <= maxRanks {
		var names []string
		for _, r := range slices.SortedStableFunc(slices.Values(group), func(a, b life.Rank) int { return a.Rank - b.Rank }) {
			name := strconv.Itoa(r.Rank)
			if withNode {
				name += " on " + r.Run
			}
			names = append(names, name)
		}
		who = "ranks " + list(names)
		if n == 1 {
			who = "rank " + names[0]
		}
	}
	switch {
	case p.File == "":
		return verb(who, n, "is", "are") + " in " + cmp.Or(p.In, p.Phase)
	case p.Wait == frame.ForPeers, p.Wait == frame.ForGPU && p.In != "":
		return fmt.Sprintf("%s in %s (%v)", verb(who, n, "waits", "wait"), p.In, p.Call)
	case group[0].Worker.File != "":
		return fmt.Sprintf("%s for a DataLoader worker, which is at %v", verb(who, n, "waits", "wait"), group[0].Worker)
	case group[0].Waits():
		return fmt.Sprintf("%s at %v", verb(who, n, "waits", "wait"), p.Call)
	case p.Wait == frame.ForWorkers:
		return fmt.Sprintf("%s for the DataLoader's workers (%v)", verb(who, n, "waits", "wait"), p.Call)
	}
	return fmt.Sprintf("%s at %v", verb(who, n, "is", "are"), p.Call)
}

// Recovered words the news that a job which was hung has moved again.
func Recovered(seconds float64) string {
	return fmt.Sprintf("The job has moved again, after standing still for %s.", plain.Duration(seconds))
}
