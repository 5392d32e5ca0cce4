package launch

import (
	"os"
	"syscall"
)

// A Child is a process that [Spawn] has started.
type Child struct {
	process *os.Process
	stopped chan struct{} // has a value if it has been stopped since that was last taken
	done    chan struct{}
	status  syscall.WaitStatus // set before done is closed
}

// PID returns the child's process id.
func (c *Child) PID() int { return c.process.Pid }

// Done is closed when the child has ended.
func (c *Child) Done() <-chan struct{} { return c.done }

// Signal sends a signal, unless the child has ended and its PID may be another's.
func (c *Child) Signal(sig os.Signal) {
	select {
	case <-c.done:
	default:
		_ = c.process.Signal(sig) // it may have ended just now
	}
}

// Wait returns the child's exit status, or 128 plus the signal that killed it.
func (c *Child) Wait() int {
	if sig := c.KilledBy(); sig != 0 {
		return 128 + int(sig)
	}
	return c.status.ExitStatus()
}

// KilledBy waits for the child, and returns the signal that killed it, or 0.
func (c *Child) KilledBy() syscall.Signal {
	<-c.done
	if !c.status.Signaled() {
		return 0
	}
	return c.status.Signal()
}
