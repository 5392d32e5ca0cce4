package picture

import (
	"slices"

	"github.com/gpuboard/gpuboard/internal/analysis/budget"
)

// A standstill is always drawn from so many seconds, however wide its column is.
const minStandstill = 2

// standstills are the parts that interrupt training.
var standstills = []budget.Part{budget.Waiting, budget.Paused, budget.Unknown}

// A Column has the seconds that a GPU spent in each part. They add up to less than the
// column's width where not all of a row's GPUs were being recorded.
type Column budget.Budget

// IsEmpty reports whether nothing was recorded in the column.
func (c Column) IsEmpty() bool { return budget.Budget(c).Total() <= 0 }

// Stack shares out n slots, such as the pixels of a row's height, among the parts. A
// short standstill gets one slot, which is more than its due, so that it can be seen.
// An empty column gets none.
func (c Column) Stack(n int) (slots [budget.NumParts]int) {
	if c.IsEmpty() {
		return slots
	}
	owed, slot := c, budget.Budget(c).Total()/float64(n)
	give := func(part budget.Part) { slots[part], owed[part], n = slots[part]+1, owed[part]-slot, n-1 }
	for _, part := range standstills {
		if c[part] >= minStandstill && n > 1 {
			give(part)
		}
	}
	for n > 0 {
		give(budget.Part(slices.Index(owed[:], slices.Max(owed[:]))))
	}
	return slots
}
