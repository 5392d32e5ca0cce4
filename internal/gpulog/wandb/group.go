package wandb

import (
	"cmp"
	"os"
	"slices"
	"time"
)

// A member is a file that has been read whole.
type member struct {
	file
	run       *run
	footprint footprint
	owned     []ownership // for each of the run's machines
}

// maxBatch is how many files are read together, unless more than that began together.
const maxBatch = 32

// batches divides the files so that those of one job's ranks are in one batch. A batch
// holds files of one host, each of which began together with the one before.
func batches(files []file) (all [][]file) {
	slices.SortStableFunc(files, func(a, b file) int { return cmp.Or(cmp.Compare(a.host, b.host), a.start.Compare(b.start)) })
	for len(files) > 0 {
		n := 1
		for n < len(files) && files[n].host == files[0].host && files[n].start.Sub(files[n-1].start) <= together {
			n++
		}
		// A sweep of short runs makes a long chain. Its longest gap is the least likely to part two ranks.
		if n > maxBatch && files[n-1].start.Sub(files[0].start) > together {
			n = afterLongestGap(files[:n])
		}
		all, files = append(all, files[:n]), files[n:]
	}
	return all
}

// afterLongestGap returns the position of the file that follows it, among those that a batch has room for.
func afterLongestGap(chain []file) int {
	gap := func(i int) time.Duration { return chain[i].start.Sub(chain[i-1].start) }
	best := 1
	for i := 2; i < len(chain) && (i <= maxBatch || chain[i-1].start.Sub(chain[0].start) <= together); i++ {
		if gap(i) >= gap(best) {
			best = i
		}
	}
	return best
}

// group finds the GPUs of each member of a batch, and groups the members that are of
// the same GPU time. The first of each group has the best coverage.
func group(members []*member) (groups [][]*member) {
	slices.SortStableFunc(members, func(a, b *member) int { return b.coverage().compare(a.coverage()) })
	for _, m := range members {
		m.findGPUs(members)
	}
	for _, m := range members {
		m.leaveGPUsTo(groups)
		if i := slices.IndexFunc(groups, func(g []*member) bool { return g[0].footprint.overlaps(&m.footprint) }); i >= 0 {
			groups[i] = append(groups[i], m)
		} else {
			groups = append(groups, []*member{m})
		}
	}
	return groups
}

// A coverage says how much of its job a file has recorded. Often only rank 0 logs steps.
type coverage struct {
	HasSteps bool `json:"has_steps"`
	Samples  int  `json:"samples"`
	Steps    int  `json:"steps"`
}

func (m *member) coverage() coverage {
	steps := len(m.run.history.steps())
	return coverage{steps > 0, len(m.run.machines[0].samples), steps}
}

func (c coverage) compare(other coverage) int {
	switch {
	case c.HasSteps && !other.HasSteps:
		return 1
	case !c.HasSteps && other.HasSteps:
		return -1
	}
	return cmp.Or(c.Samples-other.Samples, c.Steps-other.Steps)
}

// findGPUs uses what the other files of the batch say of their processes' GPUs.
func (m *member) findGPUs(batch []*member) {
	for i, machine := range m.run.machines {
		own, foreign := machine.withProcess(), []int(nil)
		for _, other := range batch {
			switch {
			case i > 0 || other == m || !m.footprint.isBeside(&other.footprint):
			case m.mayBeRankOf(other):
				own = append(own, other.run.machines[0].withProcess()...)
			case len(own) > 0: // without a GPU of its own, it may share the other's
				foreign = append(foreign, other.run.machines[0].withProcess()...)
			}
		}
		m.owned = append(m.owned, m.run.findOwnership(machine, own, foreign))
	}
	m.footprint.GPUs = m.owned[0].gpus
}

// leaveGPUsTo gives up the inferred GPUs that are other jobs', if any remain. Of jobs that were
// launched together, only the longer can tell its GPUs: it has seen the others' stand empty.
func (m *member) leaveGPUsTo(groups [][]*member) {
	rest := slices.DeleteFunc(slices.Clone(m.footprint.GPUs), func(index int) bool {
		return slices.ContainsFunc(groups, func(g []*member) bool {
			return slices.Contains(g[0].footprint.GPUs, index) && !m.mayBeRankOf(g[0]) && m.footprint.isBeside(&g[0].footprint)
		})
	})
	if m.owned[0].inferred && len(rest) > 0 {
		m.owned[0].gpus, m.footprint.GPUs = rest, rest
	}
}

// mayBeRankOf judges two runs that began together on one machine.
func (m *member) mayBeRankOf(other *member) bool {
	switch {
	case m.run.inSweep || other.run.inSweep, m.run.env.differsInCommand(&other.run.env):
		return false
	case m.trainsAfter(other) || other.trainsAfter(m):
		return false
	case m.run.exitCode != nil && other.run.exitCode != nil:
		return m.footprint.To.Sub(other.footprint.To).Abs() <= together
	}
	return true
}

// trainsAfter reports whether m went on taking steps after the other run had exited.
// Ranks take each step together, so none of them can.
func (m *member) trainsAfter(other *member) bool {
	samples := other.run.machines[0].samples
	if other.run.exitCode == nil || len(samples) < 2 {
		return false
	}
	last := samples[len(samples)-1].time
	exited := last.Add(last.Sub(samples[len(samples)-2].time)) // before its next sample was due
	steps := m.run.history.steps()
	return len(steps) >= 2 && steps[len(steps)-2].time.After(exited) // the last row may be a final evaluation by rank 0
}

func (f file) read() (*member, error) {
	in, err := os.Open(f.path)
	if err != nil {
		return nil, err
	}
	defer in.Close()
	r, err := readRun(in)
	if err != nil {
		return nil, err
	}
	if len(r.machines) == 0 {
		return nil, errNoGPUs
	}
	r.id = f.id
	r.env.addMetadata(resolve(f.path))
	return &member{file: f, run: r, footprint: newFootprint(r)}, nil
}
