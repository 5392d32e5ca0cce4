package failure

import (
	"cmp"
	"slices"
	"strings"

	"github.com/gpuboard/gpuboard/internal/frame"
)

// A mark says where in an output something began.
type mark struct {
	source
	index  int      // of its line
	before progress // of the job, up to there
}

// A candidate is something in an output that may be why the job died.
type candidate struct {
	Result
	mark
	proof  proof
	script string // the file at the top of its traceback
	copies int    // processes that printed it at once
	pid    string // of the process that a verdict is on
	isEcho bool   // an exit status that an earlier candidate explains
}

// A proof says how sure it is that a process ended with a candidate.
type proof int

const (
	logged   proof = iota // an exception that was caught and printed; an exit may have followed
	uncaught              // one that reached the top of a script, where a loop could still catch it
	certain               // one that only a process that dies prints so
	noticed               // a line of a scheduler or a runtime
	verdict               // a launcher or a shell says how a process has ended
)

func (c *candidate) isTraceback() bool { return c.proof <= certain }

// launchersError finds the status in the exceptions with which launchers end.
var launchersError = lazy(`^(?:ChildFailedError:|SignalException: .* signal: (\d+)|` +
	`(?:ProcessExited)?Exception: process (\d+) terminated with (?:signal (\w+)|exit code (\d+))|` +
	`CalledProcessError: .*(?:died with <Signals\.(\w+)|exit status (\d+)))`)

// candidate sums up a traceback. It returns nil for one that tells of no failure.
func (t *traceback) candidate() *candidate {
	last, top := t.last(), t.outermost()
	if !t.hasHeader && !last.isEnded || len(t.links[0].calls) == 0 && !t.links[0].isEnded {
		return nil
	}
	if !t.hasHeader && strings.HasSuffix(last.name, "Warning") { // with the stack that led to it
		return nil
	}
	c := &candidate{mark: t.mark, script: top.File, copies: max(t.copies, 1)}
	c.Exception, c.Message = t.finalName(), cmp.Or(last.message, t.links[0].message)
	c.SetCall(t.usersCall())
	c.classify(t.links)
	switch {
	case t.rank.known || isRunpy(top) || slices.ContainsFunc(last.calls, isLauncher):
		c.proof = certain
	case top.File != "" && isOutermost(top) || t.preface == fatal:
		c.proof = uncaught
	case c.File == "" && c.Cause == frame.CauseException: // a library's thread or finalizer complains
		return nil
	}
	if m := launchersError().FindStringSubmatch(c.Exception + ": " + last.message); m != nil {
		c.passOn(m)
	}
	return c
}

// classify takes the kind from the first link that has one: the later ones follow from it.
func (c *candidate) classify(links []*link) {
	c.Cause = frame.CauseException
	for i, l := range links {
		if i+1 < len(links) && links[i+1].isInner && links[i+1].isEnded {
			continue // the next is the same exception, with its own message
		}
		cause, secondary := l.classify()
		// A rank that has failed by itself may well meet a dead peer as it cleans up.
		followsOwn := secondary && i > 0 && !l.isInner && !isBrokenConnection(links[0].name, links[0].message) && links[0].name != "TimeoutError"
		if cause == frame.CauseException && !secondary || followsOwn {
			continue
		}
		if c.Cause, c.Secondary, c.Message = cause, secondary, l.message; cause == frame.CauseCUDAOutOfMemory {
			c.GPUMemory = parseGPUMemory(l.wholeMessage())
		}
		return
	}
}

// passOn turns the exception of a launcher into its verdict on the process that it started.
func (c *candidate) passOn(m []string) {
	signal, status := m[1]+m[3]+m[5], m[4]+m[6]
	if c.Exception == "CalledProcessError" && c.File != "" && signal == "" { // the user's own call of a program
		return
	}
	if signal != "" {
		status = "-" + signal
	}
	c.Result, c.source, c.proof = Result{Failure: ending(status)}, source{local: parseNumber(m[2])}, verdict
}
