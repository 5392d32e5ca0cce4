package sweep

import (
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/gpuboard/gpuboard/internal/gpu"
	"github.com/gpuboard/gpuboard/internal/gpulog/row"
	"github.com/gpuboard/gpuboard/metric"
)

// What shows that the rows of one index are of two machines.
const (
	// minReversals is how many rows must alternate between two sets of values.
	minReversals = 16
	// minReversalShare is the share of the rows at which memory must reverse for a warning.
	minReversalShare = 0.1
	// unevenGaps is the ratio of two gaps in a row from which they are not one logger's.
	unevenGaps = 1.25
	// sameSize is the share by which ECC or a driver may change the size of one GPU's memory.
	sameSize = 0.15
	// maxSizes is how often a new size may come. It allows for two faulty readings.
	maxSizes = 5
	// A clock that is set back covers little time again. Two machines cover half of it twice.
	minRewinds, minRewound = 3, 0.25
)

// minReversal is the least change that counts as a reversal, in each value's unit. Load jumps on any GPU.
var minReversal = signature{usedMemory: 0.05, freeMemory: 0.05, totalMemory: 0.05, power: 10, temperature: 3, load: math.Inf(1)}

var gpuModel = row.LazyRegexp(`(?i)tesla|geforce|quadro|titan|grid|[gr]tx|amd|radeon|instinct|^(?:[abhklmptv]|g[bh]|mi)\d{1,4}[a-z]?\b`)

const splitByMachine = "split the log by machine, and import each part with a --name of its own"

// A history holds what the rows of one index have shown, to notice when they are
// of more than one GPU.
type history struct {
	name, uuid, busID string
	size              float64 // of memory, in GiB
	sizes             int     // how often a new size has come

	values    [2]signature          // the last, and the one before
	reversals [len(signature{})]int // how many consecutive rows have reversed each value
	gap       time.Duration         // between the last two rows
	uneven    int                   // how many consecutive gaps were unlike the one before

	rows, memoryReversals int // in the whole log

	last, since       time.Time // since is when time last went back, or began
	rewinds           int
	advanced, rewound time.Duration
}

// checkIdentity returns how the row's name or ids contradict those before, or "".
func (h *history) checkIdentity(r *row.Row) string {
	switch {
	case r.Unterminated: // its last cell may be cut
		return ""
	case !sameModel(h.name, r.Name):
		return fmt.Sprintf("two names, %.40q and %.40q", h.name, r.Name)
	case !sameID(h.uuid, r.UUID):
		return fmt.Sprintf("two UUIDs, %.44q and %.44q", h.uuid, r.UUID)
	case !sameID(h.busID, r.BusID):
		return fmt.Sprintf("two bus ids, %.40q and %.40q", h.busID, r.BusID)
	}
	h.name, h.uuid, h.busID = longer(h.name, r.Name), longer(h.uuid, r.UUID), longer(h.busID, r.BusID)
	return ""
}

// sameID lets either lack its start, or all of itself. A torn line leaves an id's
// end, and newer drivers put zeros before a bus id and the maker before a name.
func sameID(a, b string) bool {
	n := min(len(a), len(b))
	return a == b || strings.EqualFold(a[len(a)-n:], b[len(b)-n:])
}

// sameModel also allows for the table, which cuts names, and for a column of
// names that are not GPUs', as "model" may be.
func sameModel(a, b string) bool {
	if sameID(a, b) {
		return true
	}
	a, aCut := strings.CutSuffix(strings.TrimPrefix(a, "NVIDIA "), "...")
	b, bCut := strings.CutSuffix(strings.TrimPrefix(b, "NVIDIA "), "...")
	if aCut && strings.HasPrefix(b, a) || bCut && strings.HasPrefix(a, b) {
		return true
	}
	return !gpuModel().MatchString(a) && !gpuModel().MatchString(b)
}

func longer(a, b string) string {
	if len(b) > len(a) {
		return b
	}
	return a
}

// checkValues returns how the row's values and time contradict those before, or "".
func (h *history) checkValues(r *row.Row) string {
	s := signatureOf(&r.Values)
	if size := s[totalMemory]; size > 0 && math.Abs(size-h.size) > sameSize*h.size && hasPossibleSize(r.Device) {
		h.sizes++
		if h.sizes > maxSizes {
			return fmt.Sprintf("%.0f and %.0f GiB of memory in turns", h.size, size)
		}
		h.size = size
	}
	if h.rewindsOften(r) {
		return "times that go back again and again"
	}
	if h.alternates(s, r.At.IsZero()) {
		return "rows that alternate between two sets of values"
	}
	return ""
}

// hasPossibleSize tells another GPU's size of memory from a driver's fault.
func hasPossibleSize(d metric.Device) bool {
	gpu.Complete(&d)
	return d.Values.Has(metric.MemoryTotalGiB)
}

// rewindsOften notices writers that take turns with buffers of rows, or whose clocks differ.
func (h *history) rewindsOften(r *row.Row) bool {
	gap := r.At.Sub(h.last)
	switch {
	case r.At.IsZero():
		return false
	case h.last.IsZero():
		h.since, gap = r.At, 0
	case gap >= 0:
		h.advanced += gap
	default:
		if r.At.After(h.since) && !r.Restarts {
			h.rewinds, h.rewound = h.rewinds+1, h.rewound-gap
		}
		h.since = r.At
	}
	if float64(max(gap, h.gap)) < unevenGaps*float64(min(gap, h.gap)) {
		h.uneven = 0
	} else {
		h.uneven++
	}
	h.last, h.gap = r.At, gap
	return h.rewinds >= minRewinds && float64(h.rewound) > minRewound*float64(h.advanced)
}

// alternates notices writers that take turns row by row. A job's own rhythm can
// make values alternate too, so the times must be uneven as well. Where there
// are none, only memory counts.
func (h *history) alternates(s signature, untimed bool) (alternates bool) {
	for i, v := range s {
		step := math.Abs(v - h.values[0][i])
		if step > minReversal[i] && nearerRatio*math.Abs(v-h.values[1][i]) < step {
			h.reversals[i]++
			if i == usedMemory {
				h.memoryReversals++
			}
		} else {
			h.reversals[i] = 0
		}
		counts := h.uneven >= minReversals || untimed && i <= totalMemory
		if counts && h.reversals[i] >= minReversals {
			alternates = true
		}
	}
	h.values, h.rows = [2]signature{s, h.values[0]}, h.rows+1
	return alternates
}

// weakSign returns a sign of two machines that one GPU can give too, or "". It must
// be called before checkValues.
func (h *history) weakSign(r *row.Row) string {
	switch {
	case r.Format.IsTable && r.Timed && r.At.Equal(h.last):
		return "two tables of one time"
	case h.memoryReversals >= minReversals && float64(h.memoryReversals) >= minReversalShare*float64(h.rows):
		return "memory that keeps alternating between two levels"
	}
	return ""
}
