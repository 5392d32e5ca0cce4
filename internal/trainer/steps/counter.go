package steps

// leapStrides is how many of its usual strides a count may leap without a second line to confirm it.
const leapStrides = 20

// A counter turns the numbers in a trainer's lines into steps that only rise.
// It counts on where they start again with each epoch. Other numbers that go
// back, as those of a slower rank do, are passed over.
type counter struct {
	started        bool
	lowest, latest int64
	previous       int64 // the latest before the last rise
	stride         int64 // the largest rise so far
	leap           int64 // a number far ahead that awaits confirmation, or 0
	total          int64 // where the trainer says that the numbers end, or 0
	earlier        int64 // the steps of the epochs before this one
	ended          int64 // the last number of the epoch before
	// repeating is set from a rewrite of the file until the numbers rise again.
	repeating bool

	rises, risesInEpoch, restarts int
	strays                        int // numbers that fit neither this count nor a rank that is a line behind
}

// take takes the next number, which is out of a total unless that is 0. It reports
// whether the count so far was void: a lone number that a lower one follows was a
// setting, such as "max_steps 1000".
func (c *counter) take(n, total int64) (void bool) {
	leap := c.leap
	c.leap = 0
	switch {
	case !c.started, n < c.latest && c.stride == 0 && !c.repeating:
		void = c.started
		*c = counter{started: true, lowest: n, latest: n}
	case c.restarts > 0 && n >= c.ended && n > c.latest+2*c.stride: // the epoch before goes on
		c.strays++
	case leap > 0 && n > leap:
		c.rise(leap, n)
	case c.stride > 0 && (n-c.latest)/leapStrides > c.stride:
		c.leap = n
	case n > c.latest:
		c.rise(c.latest, n)
	case n < c.latest && !c.repeating && c.isStart(n):
		c.restart(n)
	case n < c.previous:
		c.strays++
	}
	c.total = total
	return void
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
		c.earlier += max(c.total, c.latest+1-min(n, 1))
	case n == 0:
		c.earlier += c.latest + (c.stride+1)/2
	default:
		c.earlier += c.latest
	}
	c.ended, c.previous, c.latest, c.lowest, c.risesInEpoch = c.latest, n, n, min(c.lowest, n), 0
	c.restarts++
}

func (c *counter) step() int64 { return c.earlier + c.latest }
