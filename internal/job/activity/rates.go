package activity

// A leakyBucket tells a rate that lasts from a short burst.
type leakyBucket struct{ level float64 }

// A threshold is the rate at which a leakyBucket drains, and how much it holds.
type threshold struct{ perSecond, depth float64 }

var (
	// Loggers and watchdogs take a few thousandths of a core, in blips of some milliseconds.
	computing = threshold{0.02, 0.15}
	// A log takes some kilobytes a second, and a monitor reads as much from /proc.
	copying = threshold{64 << 10, 256 << 10}
	// A logger's heartbeat to its server takes a few kilobytes, some times a minute.
	networking = threshold{8 << 10, 64 << 10}
)

// overflows takes what was used in so many seconds.
func (b *leakyBucket) overflows(t threshold, amount, seconds float64) bool {
	level := b.level + amount - t.perSecond*seconds
	b.level = min(max(level, 0), t.depth)
	return level > t.depth
}

// A rate is steady within this factor of what it was. A job that has paused for less
// than 1/steadyWithin of a thread's life cannot give it such a mean in its pauses alone.
const steadyWithin = 3

// A baseline is the usual rate of a thread or a connection. A heartbeat keeps it, whether or not the GPUs work.
// The zero value is that of something new.
type baseline struct {
	usual          float64 // bytes a second, up to the standstill
	bytes, seconds float64 // since
}

// newBaseline takes the bytes of a lifetime, and the seconds for which the job has paused.
func newBaseline(bytes, age, paused float64) baseline {
	if age <= steadyWithin*paused {
		return baseline{}
	}
	return baseline{usual: bytes / age}
}

// deviates takes the bytes of so many seconds, and reports whether they differ from the usual rate.
func (b *baseline) deviates(bytes, seconds float64) bool {
	b.bytes, b.seconds = b.bytes+bytes, b.seconds+seconds
	expected := b.usual * b.seconds
	return bytes > 0 && (b.bytes > expected*steadyWithin || b.bytes < expected/steadyWithin)
}
