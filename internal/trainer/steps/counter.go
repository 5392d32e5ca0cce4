package steps

// maxJumpStrides is how many of its usual strides a count may jump without a second line to confirm it.
const maxJumpStrides = 20

// A counter turns the numbers in a trainer's lines into steps that only rise.
// It counts on where they start again with each epoch. Other numbers that go
// back, as those of a slower rank do, are passed over.
type counter struct {
	started        bool
	lowest, latest int64
	previous       int64 // the latest before the last rise
	stride         int64 // the largest rise so far
	pendingJump    int64 // a number far ahead that awaits confirmation, or 0
	total          int64 // where the trainer says that the numbers end, or 0
	earlierSteps   int64 // the steps of the epochs before this one
	epochEnd       int64 // the last number of the epoch before
	// repeating is set from a rewrite of the file until the numbers rise again.
	repeating bool

	rises, risesInEpoch, restarts int
	outliers                      int // numbers that fit neither this count nor a rank that is a line behind
}

// take takes the next number, which is out of a total unless that is 0. It reports
// whether the count so far is discarded: a lone number that a lower one follows was a
// setting, such as "max_steps 1000".
func (c *counter) take(n, total int64) (discarded bool) {
	jump := c.pendingJump
	c.pendingJump = 0
	switch {
	case !c.started, n < c.latest && c.stride == 0 && !c.repeating:
		discarded = c.started
		*c = counter{started: true, lowest: n, latest: n}
	case c.restarts > 0 && n >= c.epochEnd && n > c.latest+2*c.stride: // the epoch before goes on
		c.outliers++
	case jump > 0 && n > jump:
		c.rise(jump, n)
	case c.stride > 0 && (n-c.latest)/maxJumpStrides > c.stride:
		c.pendingJump = n
	case n > c.latest:
		c.rise(c.latest, n)
	case n < c.latest && !c.repeating && c.isStart(n):
		c.restart(n)
	case n < c.previous:
		c.outliers++
	}
	c.total = total
	return discarded
}

// isStart reports whether a lower number is the first of an epoch: as low as any
// before, or one rise from 0, as where lines are printed by a timer.
func (c *counter) isStart(n int64) bool {
	isOneRise := c.risesInEpoch >= 2 && n <= min(c.stride, 2*(c.latest-c.previous))
	return n <= c.latest/2 && (n <= c.lowest || isOneRise)
}

func (c *counter) rise(from, to int64) {
	c.stride, c.previous, c.latest, c.repeating = max(c.stride, to-from), from, to, false
	c.rises++
	c.risesInEpoch++
}

// restart ends an epoch. Its last steps are seldom printed, so its length is the
// total where that is near, and otherwise known only to within a stride.
func (c *counter) restart(n int64) {
	switch {
	case c.total >= c.latest && c.total-c.latest <= 2*c.stride:
		c.earlierSteps += max(c.total, c.latest+1-min(n, 1))
	case n == 0:
		c.earlierSteps += c.latest + (c.stride+1)/2
	default:
		c.earlierSteps += c.latest
	}
	c.epochEnd, c.previous, c.latest, c.lowest, c.risesInEpoch = c.latest, n, n, min(c.lowest, n), 0
	c.restarts++
}

func (c *counter) step() int64 { return c.earlierSteps + c.latest }
