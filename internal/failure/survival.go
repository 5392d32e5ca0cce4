package failure

import (
	"cmp"
	"slices"
	"strings"

	"github.com/gpuboard/gpuboard/internal/frame"
)

const (
	// A job has gone on after so many more steps. Fewer can come from its other ranks,
	// or from a bar that is closed.
	moreSteps = 3
	// moreLines of any kind show that a job went on after an exception that it had caught.
	moreLines = 8
	// A job that is known to have failed prints fewer lines than this between an exception
	// that it has caught and the exit that is due to it.
	maxLinesBeforeExit = 50
	// Python holds back up to this much of its standard output, which then follows the traceback.
	bufferedBytes = 16 << 10
)

// plausible returns the candidates that can be why the job ended, in order.
func (s *scanner) plausible(hasFailed bool) []*candidate {
	var kept []*candidate
	var next *candidate // the exit report that follows
	for _, c := range slices.Backward(s.candidates) {
		s.resolveRank(c)
		if !c.wasSurvived(s.reader.progress, next, hasFailed) {
			kept = append(kept, c)
		}
		if c.evidence == exitReport {
			next = c
		}
	}
	slices.Reverse(kept)
	kept = lastAttempt(kept)
	markCascade(kept)
	kept = withoutCaught(kept)
	markRepeats(kept)
	return kept
}

// resolveRank falls back on the numbers that a node or srun gives a process.
func (s *scanner) resolveRank(c *candidate) {
	switch {
	case c.rank.known:
	case c.local.known:
		c.rank = optionalInt{s.firstRank.value + c.local.value, true}
	case len(s.launched) == 0 && (c.evidence != exitReport || c.task.value > 0): // otherwise a task is a launcher, or the only one
		c.rank = c.task
	}
}

// wasSurvived reports whether the job went on after the candidate, or was started again.
func (c *candidate) wasSurvived(end progress, next *candidate, hasFailed bool) bool {
	after := end.since(c.before)
	isGone := c.evidence == exitReport
	if c.ledTo(next) { // until the launcher ends them, the other ranks go on
		after, isGone = end.since(next.before), true
	}
	switch {
	case after.bars >= moreSteps:
		return true
	case c.evidence == caught:
		return c.wasHandled(end, next, hasFailed)
	case after.steps < moreSteps:
		return false
	case isGone: // and so is its buffer
		return true
	}
	if c.evidence == uncaught {
		wasUnbuffered := c.before.steps > 0 // steps came out while the job ran
		if wasUnbuffered || !hasFailed && after.completions > 0 {
			return true
		}
	}
	return after.stepBytes > bufferedBytes
}

// ledTo reports whether an exit report, which may be nil, is of the death that the candidate caused.
func (c *candidate) ledTo(report *candidate) bool {
	if report == nil || c.evidence == caught {
		return false
	}
	return c.evidence != uncaught || report.before.since(c.before).steps < moreSteps
}

// wasHandled reports whether the job got over an exception that it had caught.
func (c *candidate) wasHandled(end progress, next *candidate, hasFailed bool) bool {
	after := end.since(c.before)
	switch {
	case after.steps >= moreSteps:
		return true
	case next != nil:
		return next.before.since(c.before).lines >= maxLinesBeforeExit
	case hasFailed:
		return after.lines >= maxLinesBeforeExit
	}
	return after.steps > 0 || after.completions > 0 || after.lines >= moreLines
}

// lastAttempt drops what earlier runs have left in a file that is appended to, and that
// failed before their first step. A process dies once, so a script that fails in
// a second way after other output has been run again. Another script may have been run next,
// and have failed for want of the first one's results.
func lastAttempt(candidates []*candidate) []*candidate {
	type process struct {
		source
		script string
	}
	start, latest := 0, map[process]*candidate{}
	var stop *candidate
	for i, c := range candidates {
		if c.Cause == frame.CauseScheduler {
			stop = c
		}
		if !c.wasUncaught() || c.Secondary {
			continue
		}
		earlier := latest[process{c.source, c.script}]
		isRerun := earlier != nil && !earlier.isLike(c) && c.comesWellAfter(earlier)
		mayBeRequeued := stop != nil && stop.Reason != frame.ReasonCancelled
		isRequeued := mayBeRequeued && c.comesWellAfter(stop) && c.Precedence() == frame.OwnError
		if isRerun || isRequeued {
			start, stop = i, nil
			clear(latest)
		}
		latest[process{c.source, c.script}] = c
	}
	return candidates[start:]
}

func (c *candidate) comesWellAfter(earlier *candidate) bool {
	return c.before.since(earlier.before).lines >= moreLines
}

// markCascade marks the errors that are secondary only after a peer's failure.
func markCascade(candidates []*candidate) {
	peerFailed := false
	for i, c := range candidates {
		passesOn := i > 0 && c.Exception == "CalledProcessError" // a script of the user's has started the job
		if passesOn || peerFailed && (isBrokenConnection(c.Exception, c.Message) || c.requestsImpossibleSize()) {
			c.Secondary = true
		}
		peerFailed = peerFailed || c.Secondary
	}
}

// requestsImpossibleSize knows the size that is read from a collective which was aborted.
func (c *candidate) requestsImpossibleSize() bool {
	m := cmp.Or(c.GPUMemory, &frame.GPUMemory{})
	exceedsGPU := m.CapacityGiB > 0 && m.RequestedGiB > m.CapacityGiB
	return c.Cause == frame.CauseCUDAOutOfMemory && (exceedsGPU || strings.Contains(c.Message, "more than 1EB"))
}

// withoutCaught drops the exceptions that were caught, if there is one that was not.
func withoutCaught(candidates []*candidate) []*candidate {
	isFatal := func(c *candidate) bool { return c.wasUncaught() && !c.Secondary }
	if !slices.ContainsFunc(candidates, isFatal) {
		return candidates
	}
	return slices.DeleteFunc(candidates, func(c *candidate) bool { return c.evidence == caught })
}

// markRepeats marks the exit statuses that only repeat what was said before. That of a
// rank which has printed no error is news, whatever its peers have made of its absence.
func markRepeats(candidates []*candidate) {
	printedError := map[optionalInt]bool{}
	for _, c := range candidates {
		if c.Cause != "" {
			printedError[c.rank] = true
			continue
		}
		isSilent := c.rank.known && !printedError[c.rank] && !printedError[optionalInt{}]
		c.isRepeat = len(printedError) > 0 && !isSilent
	}
}
