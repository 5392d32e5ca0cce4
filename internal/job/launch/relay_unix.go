//go:build unix

package launch

import (
	"slices"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	// relayDelay is how long a signal waits for a witness to get it too, from a sender
	// that goes from one process to the next and comes to gpuboard first.
	relayDelay = 200 * time.Millisecond
	// mergeWithin is the time within which two signals are one, if either has reached the
	// command. timeout(1) sends to its child and then to the group, which the kernel
	// would have merged for the command alone.
	mergeWithin = 20 * time.Millisecond
	// minSpacing keeps the kernel from merging two that were sent further apart than this.
	minSpacing = 50 * time.Millisecond
)

// An arrival is a signal that a process has got.
type arrival struct {
	signal     syscall.Signal
	at         time.Time
	fromKernel bool
}

// A delivery is what became of an arrival.
type delivery struct {
	arrived time.Time
	sent    time.Time // zero if it reached the command by itself
}

// A relay passes on the signals that have come to gpuboard and not to the command.
type relay struct {
	arrivals chan arrival
	// The first witness is in gpuboard's process group. The second is outside it, and
	// stands in for a command that has left the group, which it may do at any time.
	inside, outside *witness
	sentInterrupt   atomic.Bool // the latest that was passed on was no Ctrl-C

	started time.Time // the command
	latest  map[syscall.Signal]delivery
	waker   atomic.Pointer[Child] // while gpuboard is stopped with the command
}

// newRelay catches the signals from before the command exists.
func newRelay(command []string) *relay {
	r := &relay{arrivals: make(chan arrival, 256)}
	for _, sig := range passed {
		catch(sig)
	}
	go func() {
		for sig, fromKernel := nextSignal(); sig != 0; sig, fromKernel = nextSignal() {
			if !fromKernel || !slices.Contains(aboutSelf, sig) {
				r.arrivals <- arrival{sig, time.Now(), fromKernel}
			}
		}
	}()
	r.inside, r.outside = startWitness(command, true), startWitness(command, false)
	r.inside.catchUp() // until its traps are set, a signal would end it
	r.outside.catchUp()
	return r
}

func (r *relay) dismiss() {
	r.inside.dismiss()
	r.outside.dismiss()
	r.dismissWaker()
}

// passOnTo passes signals on, in their order, to a command that has just started.
func (r *relay) passOnTo(command *Child) {
	r.started, r.latest = time.Now(), map[syscall.Signal]delivery{}
	go func() {
		var stopDue <-chan time.Time
		for {
			select {
			case a, ok := <-r.arrivals:
				if !ok {
					return
				}
				r.passOn(command, a)
			case <-command.stopped:
				stopDue = time.After(relayDelay) // for a signal that has stopped the whole group to arrive here too
			case <-stopDue:
				r.stopWith(command)
			}
		}
	}()
}

func (r *relay) passOn(command *Child, a arrival) {
	before, now := r.latest[a.signal], delivery{arrived: a.at}
	gap := a.at.Sub(before.arrived)
	hasReached := r.hasReached(command, a) || gap < mergeWithin && before.sent.IsZero()
	if a.signal == syscall.SIGCONT && r.dismissWaker() {
		hasReached = hasReached || !isStopped(command) // it was the waker's
	}
	if !hasReached || a.at.Before(r.started) {
		time.Sleep(time.Until(before.sent.Add(min(gap, minSpacing))))
		r.send(command, a)
		now.sent = time.Now()
	}
	r.latest[a.signal] = now
	if a.signal == syscall.SIGTSTP {
		takeDefaultAction(a.signal) // a shell waits for gpuboard to stop, not for the command
	}
}

// hasReached reports whether the command has got a signal by itself.
func (r *relay) hasReached(command *Child, a arrival) bool {
	group, _ := syscall.Getpgid(command.PID())
	isInGroup, w := group == syscall.Getpgrp(), r.outside
	if isInGroup {
		w = r.inside
	}
	switch {
	case !w.isAlive():
		return isInGroup && a.fromKernel && slices.Contains(fromTerminal, a.signal)
	case w.saw(a, a.at.Add(relayDelay)):
		return true
	case a.signal == syscall.SIGCONT: // the witness may be stopped
		return false
	}
	w.catchUp()
	return w.saw(a, time.Now())
}

func (r *relay) send(command *Child, a arrival) {
	switch a.signal {
	case syscall.SIGINT:
		r.sentInterrupt.Store(!a.fromKernel)
	case syscall.SIGTSTP:
		if wasContinued() { // that SIGCONT may have reached the command already
			return
		}
	case syscall.SIGCONT:
		defer r.continueWitnesses()
	}
	command.Signal(a.signal)
}

// continueWitnesses is for those that a SIGSTOP to the group has stopped with the command.
func (r *relay) continueWitnesses() {
	for _, w := range []*witness{r.inside, r.outside} {
		if w.isAlive() {
			w.Signal(syscall.SIGCONT)
			w.catchUp()
			w.saw(arrival{signal: syscall.SIGCONT, at: time.Now()}, time.Now()) // so that it is not taken for another's
		}
	}
}
