package failure

import (
	"cmp"
	"slices"
	"strings"

	"github.com/gpuboard/gpuboard/internal/frame"
)

// maxStreams bounds the processes that are followed at once.
const maxStreams = 1 << 14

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

// A scanner finds the candidates in one output.
type scanner struct {
	line       line // that is being read
	index      int
	reader     progressReader
	streams    map[source]*stream
	candidates []*candidate

	launched    map[string]bool // the PIDs of the ranks, as their launcher names them
	summaryRank number          // of the entry in torchrun's table that is being read
	firstRank   number          // on the node, by that table
}

// A stream is what one source is in the middle of.
type stream struct {
	traceback     *traceback
	preface       preface
	prefaceIndex  int
	crash, thrown *candidate // that the next lines may tell more of
	inCrashed     bool       // the calls that follow are those of the thread that crashed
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

func (s *scanner) mark() mark { return mark{s.line.source, s.index, s.reader.progress} }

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
	if !s.open(st, text) && !s.readNotice(text) && !isChatter(text) {
		s.reader.read(text)
	}
}

// readCrash follows the stacks that faulthandler prints, each with its innermost call first.
func (st *stream) readCrash(text string) bool {
	if st.crash == nil {
		return false
	}
	if strings.Contains(text, "(most recent call first)") {
		st.inCrashed = containsAny(text, "Current thread", "Stack (")
		return true
	}
	calls, _ := parseCalls(text)
	if len(calls) == 0 && (strings.Contains(text, header) || strings.HasPrefix(text, "Extension modules")) {
		st.crash, st.inCrashed = nil, false
	}
	for _, call := range calls {
		if st.inCrashed && st.crash.File == "" && isUsers(call.File) {
			st.crash.SetCall(call)
		}
	}
	return len(calls) > 0
}

// isChatter knows the lines that surround a failure, and do not show that a job went on.
func isChatter(text string) bool {
	return strings.HasPrefix(text, "frame #") || containsAny(text, "ProcessGroupNCCL", " NCCL ", "Assertion `", "Exception raised from", "srun:", "slurmstepd")
}

// prefaceWithin is how many lines may stand between a preface and its traceback.
const prefaceWithin = 8

// open begins a traceback, if the line does. That of a SyntaxError has no header, and
// neither has one whose start was cut off. An exception can also stand alone.
func (s *scanner) open(st *stream, text string) bool {
	t := traceback{mark: s.mark(), copies: strings.Count(text, header)}
	first := link{}
	if t.hasHeader = t.copies > 0; !t.hasHeader {
		var ok bool
		if first.calls, t.margin = parseCalls(text); len(first.calls) == 0 {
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
	return e, ok && (e.isSure && cause != frame.CauseException || strings.HasSuffix(e.name, "RemoteTraceback"))
}

func (s *scanner) closeAll() {
	for _, st := range s.streams {
		s.close(st)
	}
	clear(s.streams)
}

func (s *scanner) close(st *stream) {
	if t := st.traceback; t != nil && t.preface != harmless {
		if c := t.candidate(); c != nil {
			s.candidates = append(s.candidates, c)
		}
	}
	st.traceback = nil
}

// notice adds a candidate for the line that is being read.
func (s *scanner) notice(f frame.Failure) *candidate {
	c := &candidate{Result: Result{Failure: f}, mark: s.mark(), proof: noticed}
	s.candidates = append(s.candidates, c)
	return c
}

// verdict adds a candidate for a process that has ended with the status.
func (s *scanner) verdict(status string) *candidate {
	c := s.notice(ending(status))
	c.proof, c.source = verdict, source{} // the line is not that process's own
	return c
}

// recent returns the last candidates, enough for those of one node.
func (s *scanner) recent() []*candidate { return s.candidates[max(len(s.candidates)-256, 0):] }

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
