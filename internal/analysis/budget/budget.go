// Package budget gives every second of every GPU to exactly one [Part].
//
// What a sample meant often shows only later, so a [Tracker] keeps the readings, and
// judges them with hindsight:
//
//	readings ──classify──> segments ──divide──> parts ──> Account
//
// Classifying says whether a GPU worked, spun or was idle, by a baseline that includes
// the samples that followed. Dividing says which part that time belongs to. Both are
// pure, and a report runs them anew. Old readings are frozen into segments, and old
// segments entered in the accounts, so memory stays flat. docs/budget.md gives the rules.
package budget

import (
	"fmt"
	"math"
	"strconv"
)

// A Part is what a GPU did with its time.
type Part int

// The parts.
const (
	Working Part = iota // computed: load times time, outside the other parts
	Gaps                // was in training, between kernels
	Waiting             // showed load and did no work, as when it spins for a peer
	Paused              // stood idle between stretches of work
	Startup             // had not begun to train
	Tail                // had done its last work
	Unused              // never trained, or lay between two jobs
	Unknown             // gave no reading
	NumParts
)

// String returns the part's key in JSON.
func (p Part) String() string {
	return [NumParts]string{"working", "gaps", "waiting", "paused", "startup", "tail", "unused", "unknown"}[p]
}

// A Budget has an amount for each part: GPU-seconds, unless a field says otherwise.
type Budget [NumParts]float64

// Plus returns the sum of two budgets.
func (b Budget) Plus(other Budget) Budget {
	for p, amount := range other {
		b[p] += amount
	}
	return b
}

// Total returns the sum of the parts.
func (b Budget) Total() (total float64) {
	for _, amount := range b {
		total += amount
	}
	return total
}

// Known returns the sum of the parts but Unknown.
func (b Budget) Known() float64 { return b.Total() - b[Unknown] }

// Lost returns all that is known not to be work.
func (b Budget) Lost() float64 { return max(b.Known()-b[Working], 0) }

// Percent returns a part's share of the total. It is NaN for an empty budget.
func (b Budget) Percent(p Part) float64 { return 100 * b[p] / b.Total() }

// MarshalJSON gives milliseconds, in such a way that the parts add up.
func (b Budget) MarshalJSON() ([]byte, error) {
	var parts []byte
	total := 0.0
	for p, seconds := range b {
		ms := math.Round(seconds * 1000)
		total += ms
		parts = fmt.Appendf(parts, `,"%v":%s`, Part(p), strconv.FormatFloat(ms/1000, 'f', -1, 64))
	}
	return fmt.Appendf(nil, `{"gpu_seconds":%s%s}`, strconv.FormatFloat(total/1000, 'f', -1, 64), parts), nil
}

// A Cell is the budget of one GPU for one cell of its timeline.
type Cell [NumParts]float32

// Plus returns the sum of two cells.
func (c Cell) Plus(other Cell) Cell {
	for p, seconds := range other {
		c[p] += seconds
	}
	return c
}
