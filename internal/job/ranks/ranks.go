// Package ranks elects one recorder among the ranks of a launch that share a
// logdir, a host and their GPUs, so that each GPU is recorded once.
package ranks

import (
	"cmp"
	"context"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"github.com/gpuboard/gpuboard/internal/host"
	"github.com/gpuboard/gpuboard/internal/job/ledger"
)

const (
	settleLimit = 2 * time.Second // for the other ranks to show up
	pollPeriod  = time.Second
	// Ranks of a launch that fail within this time of the first share one failure.
	failTogether = time.Minute
)

// An entry is a rank in the ledger. It lasts as long as its gpuboard.
type entry struct {
	Group   string       `json:"group"`
	Rank    int          `json:"rank"`
	GPUs    string       `json:"gpus"`
	Sidecar host.Process `json:"sidecar"`
	Serial  int64        `json:"serial,omitempty"` // among the monitors of one Sidecar
	Job     host.Root    `json:"job"`
	Records bool         `json:"records"`
	Hung    bool         `json:"hung,omitempty"` // its recorder is ending the job
}

func (e entry) is(other entry) bool { return e.Sidecar == other.Sidecar && e.Serial == other.Serial }

// A Member is a rank in its group.
type Member struct {
	self     entry
	expected int
	others   []entry
	hasLeft  atomic.Bool
}

// Join enters a rank, with the root of its command. Ranks meet only if they give the
// same place, and share a recorder only if they give the same gpus. It returns
// nil if the rank's number is taken: then the launcher's variables were merely
// inherited, as in an interactive shell under srun, and the jobs are unrelated.
func Join(rank Rank, place, gpus string, job host.Root) (*Member, error) {
	sidecar, _ := host.Find(os.Getpid())
	m := &Member{expected: rank.Local, self: entry{Group: rank.Launch + " " + place, Rank: rank.Number, GPUs: gpus, Sidecar: sidecar, Job: job}}
	taken := false
	err := m.update(func() bool {
		taken = slices.ContainsFunc(m.others, func(e entry) bool { return e.Rank == rank.Number })
		return !taken
	})
	if err != nil || taken {
		return nil, err
	}
	return m, nil
}

var monitors atomic.Int64 // that this process has entered

// JoinAsMonitor enters a monitor that a program has made itself. No launcher tells of
// every way to start ranks, so all monitors that give one place count as a launch, and
// one whose number is taken gets the next that is free.
func JoinAsMonitor(number int, place, gpus string, job host.Root) (*Member, error) {
	sidecar, _ := host.Find(os.Getpid())
	m := &Member{self: entry{Group: "monitors " + place, Rank: number, GPUs: gpus, Sidecar: sidecar, Serial: monitors.Add(1), Job: job}}
	return m, m.update(func() bool {
		for slices.ContainsFunc(m.others, func(e entry) bool { return e.Rank == m.self.Rank }) {
			m.self.Rank++
		}
		return true
	})
}

// Leave makes way for another recorder, while this process lives on. It may be called
// while another method is under way.
func (m *Member) Leave() error {
	m.hasLeft.Store(true)
	return ledger.Update("ranks", func(all []entry) []entry {
		return slices.DeleteFunc(all, func(e entry) bool { return e.Sidecar == m.self.Sidecar && e.Serial == m.self.Serial })
	})
}

// update reads the group, and writes this rank's entry if stay says so.
func (m *Member) update(stay func() bool) error {
	return ledger.Update("ranks", func(all []entry) []entry {
		m.self.Hung = slices.ContainsFunc(all, func(e entry) bool { return e.is(m.self) && e.Hung })
		all = slices.DeleteFunc(all, func(e entry) bool { return e.is(m.self) || !e.Sidecar.Alive() })
		m.others = slices.DeleteFunc(slices.Clone(all), func(e entry) bool { return e.Group != m.self.Group })
		if !m.hasLeft.Load() && stay() {
			all = append(all, m.self)
		}
		slices.SortFunc(all, func(a, b entry) int { return cmp.Or(a.Sidecar.PID-b.Sidecar.PID, cmp.Compare(a.Serial, b.Serial)) }) // so that no change is no write
		return all
	})
}

// Await blocks until this rank is to record, and reports false if ctx ends first,
// or the rank is marked as hung.
func (m *Member) Await(ctx context.Context) (bool, error) {
	for start := time.Now(); len(m.others)+1 < m.expected; {
		if time.Since(start) >= settleLimit || !sleep(ctx, 20*time.Millisecond) {
			break
		}
		if err := m.Refresh(); err != nil {
			return false, err
		}
	}
	// Ranks end at about the same time. One that takes over waits a further poll, or
	// it would often start a run for its last moment alone.
	for wasVacant := true; ; {
		err := m.update(func() bool {
			isVacant := !slices.ContainsFunc(m.others, func(e entry) bool { return e.Records && e.GPUs == m.self.GPUs })
			m.self.Records, wasVacant = !m.self.Hung && isVacant && wasVacant, isVacant
			return true
		})
		if err != nil || m.self.Records || m.self.Hung || !sleep(ctx, pollPeriod) {
			return m.self.Records, err
		}
	}
}

func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

// Refresh learns of ranks that have come or gone.
func (m *Member) Refresh() error { return m.update(func() bool { return true }) }

// Roots returns those of all ranks that share this one's GPUs, its own first.
func (m *Member) Roots() []host.Root {
	roots := []host.Root{m.self.Job}
	for _, e := range m.others {
		if e.GPUs == m.self.GPUs {
			roots = append(roots, e.Job)
		}
	}
	return roots
}

// Bound reports whether the launch has ranks on this host with other GPUs, and
// gives the lowest number among those that share this one's.
func (m *Member) Bound() (lowest int, bound bool) {
	lowest = m.self.Rank
	for _, e := range m.others {
		if e.GPUs == m.self.GPUs {
			lowest = min(lowest, e.Rank)
		} else {
			bound = true
		}
	}
	return lowest, bound
}

// MarkHung tells the ranks that this one records that their job is being ended as hung.
// It may be called while another method is under way.
func (m *Member) MarkHung() error {
	return ledger.Update("ranks", func(all []entry) []entry {
		for i, e := range all {
			all[i].Hung = e.Hung || e.Group == m.self.Group && e.GPUs == m.self.GPUs
		}
		return all
	})
}

// IsHung reports whether Await has found the mark of [Member.MarkHung].
func (m *Member) IsHung() bool { return m.self.Hung }

// IsFirstToFail notes that this rank has failed, and reports whether it is the first of
// its launch on this host to do so, or that cannot be known at once. It may be called
// while another method is under way.
func (m *Member) IsFirstToFail() bool {
	type failure struct {
		Group string    `json:"group"`
		At    time.Time `json:"at"`
	}
	const lockTimeout = 200 * time.Millisecond // the exit is near
	ctx, cancel := context.WithTimeout(context.Background(), lockTimeout)
	defer cancel()
	isFirst := true
	_ = ledger.UpdateContext(ctx, "failures", func(all []failure) []failure {
		all = slices.DeleteFunc(all, func(f failure) bool { return time.Since(f.At).Abs() > failTogether })
		if isFirst = !slices.ContainsFunc(all, func(f failure) bool { return f.Group == m.self.Group }); isFirst {
			all = append(all, failure{m.self.Group, time.Now()})
		}
		return all
	})
	return isFirst
}
