package failure

import (
	"slices"
	"strings"

	"github.com/gpuboard/gpuboard/internal/frame"
)

// These bound the processes that are followed at once, and the candidates that are kept.
const maxStreams, maxCandidates = 1 << 14, 1 << 15

// A scanner finds the candidates in one output.
type scanner struct {
	line       line // that is being read
	index      int
	reader     progressReader
	streams    map[source]*stream
	candidates []*candidate

	launched    map[string]bool // the PIDs of the ranks, as their launcher names them
	summaryRank optionalInt     // of the entry in torchrun's table that is being read
	firstRank   optionalInt     // on the node, by that table
}

// A stream is what one source is in the middle of.
type stream struct {
	traceback       *traceback
	preface         preface
	prefaceIndex    int
	crash, thrown   *candidate // that the next lines may tell more of
	inCrashedThread bool       // the calls that follow are those of the thread that crashed
}

func scan(output string) *scanner {
	s := &scanner{streams: map[source]*stream{}, launched: map[string]bool{}}
	for s.line = range lines(output) {
		s.index++
		s.read(s.line.text)
	}
	s.closeAll()
	slices.SortStableFunc(s.candidates, func(a, b *candidate) int { return a.index - b.index })
	return s
}

func (s *scanner) stream() *stream {
	if s.streams[s.line.source] == nil {
		if len(s.streams) == maxStreams {
			s.closeAll()
		}
		s.streams[s.line.source] = &stream{}
	}
	return s.streams[s.line.source]
}

func (s *scanner) position() position { return position{s.line.source, s.index, s.reader.progress} }

func (s *scanner) read(text string) {
	st := s.stream()
	if st.readCrash(text) {
		return
	}
	if p := parsePreface(text); p != noPreface {
		st.preface, st.prefaceIndex = p, s.index
		if st.traceback != nil && st.traceback.last().isEnded {
			s.close(st)
		}
	}
	if t := st.traceback; t != nil {
		if t.take(text) {
			return
		}
		if t.isOver() {
			s.close(st)
		}
	}
	if !s.open(st, text) && !s.readNotice(text) && !isFailureNoise(text) {
		s.reader.read(text)
	}
}

// readCrash follows the stacks that faulthandler prints, each with its innermost call first.
func (st *stream) readCrash(text string) bool {
	if st.crash == nil {
		return false
	}
	if strings.Contains(text, "(most recent call first)") {
		st.inCrashedThread = containsAny(text, "Current thread", "Stack (")
		return true
	}
	calls, _ := parseCalls(text)
	if len(calls) == 0 && (strings.Contains(text, tracebackHeader) || strings.HasPrefix(text, "Extension modules")) {
		st.crash, st.inCrashedThread = nil, false
	}
	for _, call := range calls {
		if st.inCrashedThread && st.crash.File == "" && isUserFile(call.File) {
			st.crash.SetCall(call)
		}
	}
	return len(calls) > 0
}

// isFailureNoise knows the lines that surround a failure, and do not show that a job went on.
func isFailureNoise(text string) bool {
	return strings.HasPrefix(text, "frame #") || containsAny(text, "ProcessGroupNCCL", " NCCL ", "Assertion `", "Exception raised from", "srun:", "slurmstepd")
}

// prefaceWithin is how many lines may stand between a preface and its traceback.
const prefaceWithin = 8

// open begins a traceback, if the line does. That of a SyntaxError has no header, and
// neither has one whose start was cut off. An exception can also stand alone.
func (s *scanner) open(st *stream, text string) bool {
	t := traceback{position: s.position(), copies: strings.Count(text, tracebackHeader)}
	first := link{}
	t.hasHeader = t.copies > 0
	if !t.hasHeader {
		first.calls, t.margin = parseCalls(text)
		if len(first.calls) == 0 {
			var ok bool
			if first.exception, ok = parseLoneException(text); !ok {
				return false
			}
			first.isEnded = true
		}
		if st.traceback != nil && st.traceback.last().isEnded && st.traceback.strays < prefaceWithin {
			return true // the message quotes it, or a slower process prints the same
		}
	}
	s.close(st)
	t.links, t.inBox = []*link{new(first)}, t.hasHeader && strings.Contains(text, "─")
	if s.index-st.prefaceIndex <= prefaceWithin {
		t.preface = st.preface
	}
	if strings.Contains(text, "traceback : ") {
		t.rank = s.summaryRank
	}
	st.traceback, st.preface = new(t), noPreface
	return true
}

// parseLoneException takes an exception without a traceback only if it names a known trouble.
func parseLoneException(text string) (exception, bool) {
	if !containsAny(text, "Error: ", "RemoteTraceback", "KeyboardInterrupt") {
		return exception{}, false
	}
	e, ok := parseException(text)
	cause, _ := classify(e.name, e.message)
	isKnown := e.isSure && cause != frame.CauseException
	return e, ok && (isKnown || strings.HasSuffix(e.name, "RemoteTraceback"))
}

func (s *scanner) closeAll() {
	for _, st := range s.streams {
		s.close(st)
	}
	clear(s.streams)
}

func (s *scanner) close(st *stream) {
	if t := st.traceback; t != nil && t.preface != harmlessPreface {
		if c := t.candidate(); c != nil {
			s.add(c)
		}
	}
	st.traceback = nil
}

// notice adds a candidate for the line that is being read.
func (s *scanner) notice(f frame.Failure) *candidate {
	c := &candidate{Result: Result{Failure: f}, position: s.position(), evidence: runtimeNotice}
	s.add(c)
	return c
}

// add makes room by forgetting the oldest, which are least likely to be of the last run.
func (s *scanner) add(c *candidate) {
	if len(s.candidates) == maxCandidates {
		s.candidates = slices.Delete(s.candidates, 0, maxCandidates/2)
	}
	s.candidates = append(s.candidates, c)
}

// reportExit adds a candidate for a process that has ended with the status.
func (s *scanner) reportExit(status string) *candidate {
	c := s.notice(failureOfStatus(status))
	c.evidence, c.source = exitReport, source{} // the line is not that process's own
	return c
}

// recent returns the last candidates, enough for those of one node.
func (s *scanner) recent() []*candidate { return s.candidates[max(len(s.candidates)-256, 0):] }
