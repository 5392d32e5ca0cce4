package formats

import (
	"cmp"
	"slices"

	"github.com/gpuboard/gpuboard/internal/gpulog/row"
	"github.com/gpuboard/gpuboard/metric"
)

// liveSamples is how many samples of one format are enough to choose it for a live log.
const liveSamples = 2

// A chooser keeps the rows of one format: that with the most samples at the start
// of the log. A job often prints one table and then logs CSV, or the reverse,
// and the two need not number the GPUs alike or share a clock.
type chooser struct {
	summary *row.Summary
	emit    func(*row.Row) error

	held   []row.Row
	chosen *row.Format // nil until the choice is made
	dated  bool        // the format prints its own dates, so a row without one has lost it
}

func (c *chooser) add(r *row.Row) error {
	switch {
	case c.chosen == nil:
		c.held = append(c.held, *r)
		if len(c.held) < row.MaxHeld {
			return nil
		}
		return c.finish()
	case r.Format != c.chosen:
		c.summary.NoteOnce("the log is read as %s, so %s are left out, as on line %d", c.chosen.Name, r.Format.Name, r.Line)
		c.summary.Skip(row.NotARow, r.Line)
	case c.dated && !r.Timed:
		c.summary.Skip(row.BadTime, r.Line)
	default:
		return c.emit(r)
	}
	return nil
}

// leader returns the format with the most samples among the rows held, and their number.
func (c *chooser) leader() (leader *row.Format, samples int) {
	firstIndex, count := map[*row.Format]int{}, map[*row.Format]int{}
	for i := range c.held {
		r := &c.held[i]
		if _, ok := firstIndex[r.Format]; !ok {
			firstIndex[r.Format] = r.Index
		}
		if r.Index == firstIndex[r.Format] && isReading(r) {
			count[r.Format]++
		}
	}
	for f := range firstIndex {
		if leader == nil || cmp.Or(count[f]-count[leader], leader.Rank-f.Rank) > 0 {
			leader = f
		}
	}
	return leader, count[leader]
}

// isReading tells a sample from a list of what is installed.
func isReading(r *row.Row) bool {
	for name := range r.Values.All() {
		if name != metric.MemoryTotalGiB && name != metric.PowerLimitW {
			return true
		}
	}
	return false
}

func (c *chooser) idle() error {
	if _, samples := c.leader(); samples < liveSamples {
		return nil
	}
	return c.finish()
}

// finish chooses, if that is still to do, and passes on the rows held.
func (c *chooser) finish() error {
	held := c.held
	if len(held) == 0 {
		return nil
	}
	c.chosen, _ = c.leader()
	c.held = nil
	c.dated = !c.chosen.HasColumns && slices.ContainsFunc(held, func(r row.Row) bool { return r.Format == c.chosen && r.Timed })
	for i := range held {
		if err := c.add(&held[i]); err != nil {
			return err
		}
	}
	return nil
}
