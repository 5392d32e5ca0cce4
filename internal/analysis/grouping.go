package analysis

import (
	"cmp"
	"path"
	"slices"
	"time"
)

// What happens within so many seconds happens together.
const together = 15

// A job is all that one training left in a logdir.
type job struct {
	starts []*start // one after another
}

// A start is one time that a job was started.
type start struct {
	runs         []*runReport // by their beginning
	nodes        []*node      // side by side
	byName       map[string]*node
	began, ended time.Time
}

// A node is one machine of a start. It has several runs if its recorder was started again.
type node struct{ runs []*runReport }

func (n *node) last() *runReport { return n.runs[len(n.runs)-1] }

func (j *job) lastStart() *start { return j.starts[len(j.starts)-1] }

func (j *job) runs() (all []*runReport) {
	for _, s := range j.starts {
		all = append(all, s.runs...)
	}
	return all
}

// groupJobs finds the jobs among runs. Those of different logdirs never mix.
func groupJobs(runs []*runReport) (jobs []*job) {
	runs = slices.SortedStableFunc(slices.Values(runs), func(a, b *runReport) int {
		return cmp.Or(cmp.Compare(path.Dir(a.Name), path.Dir(b.Name)), a.began.Compare(b.began))
	})
	for len(runs) > 0 {
		n := 1
		for n < len(runs) && path.Dir(runs[n].Name) == path.Dir(runs[0].Name) {
			n++
		}
		jobs, runs = append(jobs, joinStarts(findStarts(runs[:n]))...), runs[n:]
	}
	return jobs
}

// findStarts takes the runs of one logdir, by their beginning. Runs at one time are the nodes of
// one start, unless they follow different jobs, as in a sweep: under one name, or each with its own steps.
func findStarts(runs []*runReport) (starts []*start) {
	for _, r := range runs {
		i := slices.IndexFunc(starts, func(s *start) bool { return s.byName[r.machine()].isContinuedBy(r) })
		if i < 0 {
			i = slices.IndexFunc(starts, func(s *start) bool {
				return s.ended.After(r.began) && s.byName[r.machine()] == nil && !s.hasOtherStepsThan(r)
			})
		}
		if i < 0 {
			i, starts = len(starts), append(starts, &start{byName: map[string]*node{}, began: r.began})
		}
		starts[i].add(r)
	}
	return starts
}

// machine returns the name that the runs of one node share. Imported logs of several
// machines may all have one name, so theirs tells nothing.
func (n *runReport) machine() string {
	if n.start.Name == "" || n.start.Interval == 0 && !n.hasJob() {
		return n.Name
	}
	return n.start.Name
}

// isContinuedBy reports whether a run is by a recorder that took over from the node's last. A nil node has none.
func (n *node) isContinuedBy(next *runReport) bool {
	if n == nil {
		return false
	}
	last := n.last()
	gap := next.began.Sub(last.ended()).Seconds()
	switch {
	case gap < -1-last.start.Interval.Seconds(): // the two recorded side by side
		return false
	case !next.start.Launched.IsZero():
		return next.start.Launched.Before(last.ended())
	}
	return last.end == nil && gap <= together+last.start.Interval.Seconds()
}

func (s *start) add(r *runReport) {
	n := s.byName[r.machine()]
	if n == nil {
		n = &node{}
		s.byName[r.machine()], s.nodes = n, append(s.nodes, n)
	}
	n.runs, s.runs, r.partOf = append(n.runs, r), append(s.runs, r), s
	if r.ended().After(s.ended) {
		s.ended = r.ended()
	}
}

// joinStarts takes the starts of one logdir, by their beginning.
func joinStarts(starts []*start) (jobs []*job) {
	for _, s := range starts {
		var resumed *job
		for _, j := range jobs {
			if s.resumes(j) && (resumed == nil || j.lastStart().ended.After(resumed.lastStart().ended)) {
				resumed = j
			}
		}
		if resumed == nil {
			resumed = &job{}
			jobs = append(jobs, resumed)
		}
		resumed.starts = append(resumed.starts, s)
	}
	return jobs
}

// resumes reports whether a start goes on with a job. It does not if that succeeded, and this
// one begins about where the job did: then it is the next of a sweep.
func (s *start) resumes(j *job) bool {
	earlier := j.lastStart()
	if s.began.Before(earlier.ended) || !s.runs[0].hasJob() || !earlier.runs[0].hasJob() {
		return false
	}
	before, after := earlier.steps(), s.steps()
	if !earlier.outcome().isSuccess() || before == nil || after == nil {
		return true
	}
	first := j.starts[slices.IndexFunc(j.starts, func(s *start) bool { return s.steps() != nil })].steps().First
	return float64(after.First-first) > largeShare*float64(before.Last-first)
}

// outcome is that of the node which has most to tell: the root of a failure outranks its peers' timeouts.
func (s *start) outcome() Outcome {
	states := []string{Finished, CutOff, Running, Failed, Killed}
	return slices.MaxFunc(s.nodes, func(a, b *node) int {
		x, y := a.last().outcome, b.last().outcome
		return cmp.Or(cmp.Compare(x.Failure.Precedence(), y.Failure.Precedence()), slices.Index(states, x.State)-slices.Index(states, y.State))
	}).last().outcome
}

// steps returns those of the node that followed the trainer for longest, with the energy of all nodes, or nil.
func (s *start) steps() (steps *Steps) {
	for _, n := range s.nodes {
		var own *Steps
		for _, r := range n.runs {
			own = own.followedBy(r.steps)
		}
		if own != nil && (steps == nil || own.seconds > steps.seconds) {
			steps = own
		}
	}
	if steps == nil || len(s.nodes) == 1 {
		return steps
	}
	all, watts := *steps, 0.0
	for _, n := range s.nodes {
		watts += slices.MaxFunc(n.runs, func(a, b *runReport) int { return cmp.Compare(a.seconds, b.seconds) }).trainingWatts()
	}
	all.JoulesPerStep = Number(watts) * all.MeanSecondsPerStep
	return &all
}
