package sweep

import (
	"math"
	"slices"

	"github.com/gpuboard/gpuboard/metric"
)

// What the values must be like to show that GPUs take turns.
const (
	// A row plainly continues an earlier one if it is this many times nearer to it than to another.
	nearerRatio = 4
	// GPUs that differ do so at two rows of each sweep at least. A few such rows may be missed.
	minVotesPerSweep = 1.5
	// minVotes is for memory, which is steady, and for a vote of every row. Other
	// values move, and repeat by chance more often.
	minVotes, minVotesOfMoving = 4, 12
	// minMajority is the votes for a cycle that one against it takes.
	minMajority = 8
	// One GPU's values change this many times more over several rows than over one.
	minDrift = 1.3
)

// A signature holds the values that tell GPUs apart, or NaN. Those of memory come first.
type signature [len(signatureMetrics)]float64

const (
	usedMemory = iota
	freeMemory
	totalMemory
	power
	temperature
	load
)

var signatureMetrics = [...]metric.Name{
	usedMemory: metric.MemoryUsedGiB, freeMemory: metric.MemoryFreeGiB, totalMemory: metric.MemoryTotalGiB,
	power: metric.PowerW, temperature: metric.TemperatureC, load: metric.Load,
}

func signatureOf(v *metric.Values) (s signature) {
	for i := range s {
		s[i] = math.NaN()
	}
	for name, value := range v.All() {
		if i := slices.Index(signatureMetrics[:], name); i >= 0 {
			s[i] = value
		}
	}
	return s
}

// memoryDistance is in GiB. It is 0 where either signature has no memory.
func (s *signature) memoryDistance(other *signature) (sum float64) {
	for i := range totalMemory + 1 {
		if d := math.Abs(s[i] - other[i]); d > 0 {
			sum += d
		}
	}
	return sum
}

// A cycle is the number of rows after which values repeat, or 1.
type cycle struct {
	length   int
	inMemory bool
}

// findCycle tries longer and longer cycles, each against the best so far.
func (e *evidence) findCycle() cycle {
	best := cycle{length: 1}
	for n := 2; n <= maxCycle; n++ {
		for value := range len(signature{}) {
			inMemory := value <= totalMemory
			if (inMemory || !best.inMemory) && e.continuesBetter(value, n, best.length, inMemory) {
				best = cycle{n, inMemory}
				break
			}
		}
	}
	return best
}

// continuesBetter reports whether a value plainly continues from n rows before,
// and not from the rival number. Each row votes, so one jump weighs little.
func (e *evidence) continuesBetter(value, n, rival int, steady bool) bool {
	votes, against := 0, 0
	for i := n; i < len(e.rows); i++ {
		v := e.rows[i].values[value]
		own, other := math.Abs(v-e.rows[i-n].values[value]), math.Abs(v-e.rows[i-rival].values[value])
		if nearerRatio*own < other {
			votes++
		} else if own > other {
			against++
		}
	}
	needed := minVotesOfMoving
	if steady || votes == len(e.rows)-n {
		needed = minVotes
	}
	sweeps := float64(len(e.rows)-n) / float64(n)
	return sweeps >= 2 && votes >= needed && float64(votes) >= minVotesPerSweep*sweeps && votes >= minMajority*against
}

// continuesLikeOneGPU reports whether power or load changes within bursts of n rows, and yet
// follows the row before more closely than the burst before.
func (e *evidence) continuesLikeOneGPU(n int) bool {
	for _, value := range []int{power, load} {
		var within, overOne, overN float64
		for i := n; i < len(e.rows); i++ {
			v := e.rows[i].values[value]
			one, many := math.Abs(v-e.rows[i-1].values[value]), math.Abs(v-e.rows[i-n].values[value])
			if math.IsNaN(one + many) {
				continue
			}
			overOne, overN = overOne+one, overN+many
			if e.rows[i].gap <= maxWithin {
				within += one
			}
		}
		// GPUs that move together change only between bursts.
		if nearerRatio*within > overOne && overN > minDrift*overOne {
			return true
		}
	}
	return false
}
