package failure

import (
	"cmp"
	"slices"
	"strings"

	"github.com/gpuboard/gpuboard/internal/frame"
)

// A position says where in an output something began.
type position struct {
	source
	index  int      // of its line
	before progress // of the job, up to there
}

// A candidate is something in an output that may be why the job died.
type candidate struct {
	Result
	position
	evidence evidence
	script   string // the file at the top of its traceback
	copies   int    // processes that printed it at once
	pid      string // of the process that an exit report is about
	isRepeat bool   // an exit status that an earlier candidate explains
}

// evidence says how sure it is that a process ended with a candidate.
type evidence int

const (
	caught        evidence = iota // an exception that was caught and printed; an exit may have followed
	uncaught                      // one that reached the top of a script, where a loop could still catch it
	fatal                         // one that only a process that dies prints so
	runtimeNotice                 // a line of a scheduler or a runtime
	exitReport                    // a launcher or a shell says how a process has ended
)

func (c *candidate) isTraceback() bool { return c.evidence <= fatal }

// wasUncaught reports whether the candidate is an exception that reached the top of its script.
func (c *candidate) wasUncaught() bool { return c.evidence == uncaught || c.evidence == fatal }

// launcherError finds the status in the exceptions with which launchers end.
var launcherError = lazyRegexp(`^(?:ChildFailedError:|SignalException: .* signal: (\d+)|` +
	`(?:ProcessExited)?Exception: process (\d+) terminated with (?:signal (\w+)|exit code (\d+))|` +
	`CalledProcessError: .*(?:died with <Signals\.(\w+)|exit status (\d+)))`)

func (t *traceback) tellsOfFailure() bool {
	first, last := t.links[0], t.last()
	if len(first.calls) == 0 && !first.isEnded {
		return false
	}
	// Without a header, it may be a stack that was printed on purpose, or along with a warning.
	return t.hasHeader || last.isEnded && !strings.HasSuffix(last.name, "Warning")
}

// candidate sums up a traceback. It returns nil for one that tells of no failure.
func (t *traceback) candidate() *candidate {
	if !t.tellsOfFailure() {
		return nil
	}
	last, top := t.last(), t.outermost()
	c := &candidate{position: t.position, script: top.File, copies: max(t.copies, 1)}
	c.Exception, c.Message = t.finalName(), cmp.Or(last.message, t.links[0].message)
	c.SetCall(t.userCall())
	c.classify(t.links)
	switch {
	case t.rank.known || isRunpy(top) || slices.ContainsFunc(last.calls, isLauncher):
		c.evidence = fatal
	case top.File != "" && isOutermost(top) || t.preface == fatalPreface:
		c.evidence = uncaught
	case c.File == "" && c.Cause == frame.CauseException: // a library's thread or finalizer complains
		return nil
	}
	if m := launcherError().FindStringSubmatch(c.Exception + ": " + last.message); m != nil {
		c.turnIntoExitReport(m)
	}
	return c
}

// classify takes the cause from the first link that has one: the later ones follow from it.
func (c *candidate) classify(links []*link) {
	c.Cause = frame.CauseException
	beganWithPeer := isBrokenConnection(links[0].name, links[0].message) || links[0].name == "TimeoutError"
	for i, l := range links {
		if i+1 < len(links) && links[i+1].isInner && links[i+1].isEnded {
			continue // the next is the same exception, with its own message
		}
		cause, secondary := l.classify()
		// A rank that has failed by itself may well meet a dead peer as it cleans up.
		followsOwn := secondary && i > 0 && !l.isInner && !beganWithPeer
		if cause == frame.CauseException && !secondary || followsOwn {
			continue
		}
		c.Cause, c.Secondary, c.Message = cause, secondary, l.message
		if cause == frame.CauseCUDAOutOfMemory {
			c.GPUMemory = parseGPUMemory(l.wholeMessage())
		}
		return
	}
}

// turnIntoExitReport turns the exception of a launcher into a report on the process that it started.
func (c *candidate) turnIntoExitReport(m []string) {
	signal, status := m[1]+m[3]+m[5], m[4]+m[6]
	if c.Exception == "CalledProcessError" && c.File != "" && signal == "" { // the user's own call of a program
		return
	}
	if signal != "" {
		status = "-" + signal
	}
	c.Result, c.evidence = Result{Failure: failureOfStatus(status)}, exitReport
	c.source = source{local: parseOptionalInt(m[2])}
}
