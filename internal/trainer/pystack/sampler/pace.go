package sampler

import (
	"math/rand/v2"
	"time"

	"github.com/gpuboard/gpuboard/internal/analysis"
	"github.com/gpuboard/gpuboard/internal/frame"
)

// The limits of a pace.
type limits struct {
	rounds, stacks float64       // a second
	cpu            float64       // as a share of one core
	listEvery      time.Duration // the job's processes
}

var (
	slow = limits{rounds: 0.5, stacks: 2.5, cpu: 0.0008, listEvery: 20 * time.Second}
	fast = limits{rounds: 8, stacks: frame.MaxSightingsPerSecond, cpu: 0.009, listEvery: 2 * time.Second}
)

const (
	// firstRound spares a command that ends at once.
	firstRound = 100 * time.Millisecond
	// fastFor is how long the fast pace outlasts a loss. A sample tells of a loss
	// only once it is under way, so short ones that recur would be missed.
	fastFor = 30 * time.Second
	// stillEvery is how often each rank is read at least, while the GPUs are still.
	stillEvery = 4 * time.Second
	// jitter is how far a delay strays from its mean, so that rounds do not fall in
	// step with a loop.
	jitter = 0.4

	// largeJobCPU keeps all of gpuboard within 1% of a core, where many ranks make the host's metrics cost more too.
	largeJobCPU = 0.0075
	// maxCredit is the CPU time that can be saved up, for when many processes start.
	maxCredit = 100 * time.Millisecond
	// requestCost is what a request takes beside the reading: encoding it and its
	// reply, and waking two processes. The stacks part of "make bench" checks the sum.
	requestCost = 800 * time.Microsecond
	// maxListCost bounds what a listing counts for. One that takes longer has waited.
	maxListCost = 10 * time.Millisecond
	// listPeriodPerProcess slows the listing of a job with very many processes.
	listPeriodPerProcess = 20 * time.Millisecond
)

// A pace decides when the next round is due. It goes by what was asked for and
// not by what was seen, or the places that cost more would be seen less often.
type pace struct {
	limits
	isFast, isStill    bool
	lostAt, adjustedAt time.Time
	spent              time.Duration // CPU time beyond what the limits have allowed
}

// adjust takes the job's status at a round. A rank is active unless it waits for a person.
func (p *pace) adjust(now time.Time, status analysis.Status, ranks int, anyIsActive bool) {
	p.spent = max(0, p.spent-time.Duration(p.cpu*float64(now.Sub(p.adjustedAt))))
	p.isStill = status.IsStill()
	if status.Losing || p.isStill || p.adjustedAt.IsZero() {
		p.lostAt = now
	}
	p.adjustedAt = now
	p.isFast = (anyIsActive || ranks == 0) && now.Sub(p.lostAt) < fastFor
	p.limits = slow
	if p.isFast {
		p.limits = fast
	}
	if ranks > maxBatch {
		p.cpu = min(p.cpu, largeJobCPU)
	}
}

func (p *pace) spend(cpu time.Duration) { p.spent += cpu }

func (p *pace) listPeriod(processes int) time.Duration {
	return max(p.listEvery, listPeriodPerProcess*time.Duration(processes))
}

// delay returns the time until the next round, after one that asked for a batch of
// the job's ranks, and for so many stacks in all.
func (p *pace) delay(ranks, batch, stacks int) time.Duration {
	seconds := max(1/p.rounds, float64(stacks)/p.stacks)
	switch {
	case ranks == 0:
		seconds = p.listEvery.Seconds() / 2
	case p.isStill && batch > 0:
		seconds = min(seconds, stillEvery.Seconds()*float64(batch)/float64(ranks))
	}
	seconds = max(seconds, (p.spent-maxCredit).Seconds()/p.cpu)
	return time.Duration(seconds * (1 + jitter*(2*rand.Float64()-1)) * float64(time.Second))
}
