package activity

// counters only grow over a thread's life.
type counters struct {
	cpu           float64 // seconds
	sleeps        float64 // the times that it gave up its core by itself
	read, written float64 // bytes, through files, pipes and terminals
	dirtied       float64 // bytes of files, which counts those that are written through a mapping
	faults        float64 // of pages
}

func (c counters) minus(earlier counters) counters {
	return counters{
		max(c.cpu-earlier.cpu, 0), max(c.sleeps-earlier.sleeps, 0),
		max(c.read-earlier.read, 0), max(c.written-earlier.written, 0), max(c.dirtied-earlier.dirtied, 0),
		max(c.faults-earlier.faults, 0),
	}
}

// A state is what a thread is doing at one moment.
type state uint8

const (
	asleep state = iota
	runnable
	stopped
	onDisk   // also a file server, or a file system in user space
	onPipe   // that is full, or on a Unix socket, whose bytes nothing counts
	onPerson // it reads the terminal, or the job's own standard input
)

// exited is the ID of a thread that stands for those of a process that have ended,
// and for the children that it has reaped.
const exited = 0

type threadUsage struct {
	counters
	state         state
	waitsForChild bool    // to end
	age           float64 // seconds
	// stamp changes whenever the thread runs. It is empty if this reading must not be used again.
	stamp string //nolint:unused,nolintlint // only on Linux
}

// A usage is what the system tells of a process at one moment.
type usage struct {
	name       string
	parent     int
	age        float64
	threads    map[int]threadUsage // the main one has the PID
	sockets    []uint32            // the inodes of those for TCP
	opensGPU   bool
	wantsLock  bool  // it has a lock's file open, and does not hold the lock
	unreadable bool  // some of its bytes cannot be counted
	clock      int64 //nolint:unused,nolintlint // only on Linux
}

// A connection is a TCP socket, whose bytes no counter of its process has.
type connection struct {
	bytes, segments float64 // of data, both ways
	isSending       bool    // data waits for the other end to take it
	mayBePeer       bool    // it leads to another machine, and not to a web server
}

// A system reads processes. Tests have their own.
type system interface {
	// usage reports false for a process that has ended. It may use an earlier reading again.
	usage(pid int, earlier usage) (usage, bool)
	connections(inodes []uint32) (byInode map[uint32]connection, ok bool)
	// connectionsOpened counts those that anything in this network namespace has opened.
	connectionsOpened() (count float64, ok bool)
	environment(pid int) func(name string) string
}
