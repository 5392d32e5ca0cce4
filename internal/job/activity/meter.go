package activity

// A meter tells a rate that lasts from a blip: it is a bucket that leaks.
type meter struct{ level float64 }

// A gauge is the rate from which a meter fills, and how much it holds.
type gauge struct{ perSecond, depth float64 }

var (
	// Loggers and watchdogs take a few thousandths of a core, in blips of some milliseconds.
	computing = gauge{0.02, 0.15}
	// A log takes some kilobytes a second, and a monitor reads as much from /proc.
	copying = gauge{64 << 10, 256 << 10}
	// A logger's heartbeat to its server takes a few kilobytes, some times a minute.
	networking = gauge{8 << 10, 64 << 10}
)

// overflows takes what was used in so many seconds.
func (m *meter) overflows(g gauge, amount, seconds float64) bool {
	level := m.level + amount - g.perSecond*seconds
	m.level = min(max(level, 0), g.depth)
	return level > g.depth
}

// A rate is steady within this factor of what it was. A job that has paused for less
// than 1/steadyWithin of a thread's life cannot give it such a mean in its pauses alone.
const steadyWithin = 3

// A habit tells a heartbeat from work: it goes on at one pace, whether or not the GPUs work.
// The zero value is that of something new.
type habit struct {
	usual          float64 // bytes a second, up to the standstill
	bytes, seconds float64 // since
}

// newHabit takes the bytes of a lifetime, and the seconds for which the job has paused.
func newHabit(bytes, age, paused float64) habit {
	if age <= steadyWithin*paused {
		return habit{}
	}
	return habit{usual: bytes / age}
}

// breaks takes the bytes of so many seconds, and reports whether they are news.
func (h *habit) breaks(bytes, seconds float64) bool {
	h.bytes, h.seconds = h.bytes+bytes, h.seconds+seconds
	expected := h.usual * h.seconds
	return bytes > 0 && (h.bytes > expected*steadyWithin || h.bytes < expected/steadyWithin)
}
