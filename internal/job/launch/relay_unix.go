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
	// sameAct is the time within which two signals are one, if either has reached the
	// command. timeout(1) sends to its child and then to the group, which the kernel
	// would have merged for the command alone.
	sameAct = 20 * time.Millisecond
	// minSpacing keeps the kernel from merging two that were sent further apart than this.
	minSpacing = 50 * time.Millisecond
)

// An arrival is a signal that a process has got.
type arrival struct {
	signal     syscall.Signal
	at         time.Time
	fromKernel bool
}

// A relay passes on the signals that have come to gpuboard and not to the command.
type relay struct {
	arrivals chan arrival
	// The first witness is in gpuboard's process group. The second is outside it, and
	// stands in for a command that has left the group, which it may do at any time.
	inside, outside *witness
	sentInterrupt   atomic.Bool // the latest that was passed on was no Ctrl-C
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
}

// passOnTo passes signals on, in their order, to a command that has just started.
func (r *relay) passOnTo(command *Child) {
	started := time.Now()
	go func() {
		type fate struct {
			arrived, sent time.Time // the latter is zero if it reached the command by itself
		}
		latest := map[syscall.Signal]fate{}
		for a := range r.arrivals {
			before, now := latest[a.signal], fate{arrived: a.at}
			gap := a.at.Sub(before.arrived)
			hasReached := r.hasReached(command, a) || gap < sameAct && before.sent.IsZero()
			if !hasReached || a.at.Before(started) {
				time.Sleep(time.Until(before.sent.Add(min(gap, minSpacing))))
				r.send(command, a)
				now.sent = time.Now()
			}
			latest[a.signal] = now
			if a.signal == syscall.SIGTSTP {
				takeDefaultAction(a.signal) // a shell waits for gpuboard to stop, not for the command
			}
		}
	}()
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
