package failure

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/gpuboard/gpuboard/internal/frame"
)

// notices are the single lines in which launchers, schedulers, shells and runtimes
// tell of a failure. A line must hold a key before the pattern is tried, which is for speed.
var notices = []struct {
	keys    []string
	pattern pattern
	read    func(s *scanner, m []string)
}{
	// Schedulers.
	{[]string{"CANCELLED"}, lazyRegexp(`\*\*\* (?:JOB|STEP) .* CANCELLED (.*)`), func(s *scanner, m []string) { s.scheduler(m[1]) }},
	{[]string{"TERM_", "job killed"}, lazyRegexp(`^TERM_(?:RUNLIMIT|OWNER|ADMIN|PREEMPT)\b|PBS: job killed: walltime`), func(s *scanner, m []string) { s.scheduler(m[0]) }},
	{
		[]string{"oom_kill", "oom-kill", "Out Of Memory", "memory limit", "TERM_MEMLIMIT", "job killed", "OOMKilled", "Out of memory: Kill"},
		lazyRegexp(`Detected \d+ oom.kill event|srun: error: .*: Out Of Memory|Exceeded (?:job|step) memory limit|^TERM_MEMLIMIT|PBS: job killed: v?mem|Reason: +OOMKilled|Out of memory: Kill(?:ed)? process`),
		func(s *scanner, _ []string) { s.notice(frame.Failure{Cause: frame.CauseHostOutOfMemory}) },
	},
	{[]string{"Exited with exit code"}, lazyRegexp(`^Exited with exit code (\d+)\.$`), func(s *scanner, m []string) { s.reportExit(m[1]) }},
	{[]string{"srun: error"}, lazyRegexp(`srun: error: .*tasks? (\d+)[\d,-]*: (?:Exited with exit code (\d+)|(` + signalWords + `))`), func(s *scanner, m []string) {
		s.reportExit(cmp.Or(m[2], m[3])).task = parseOptionalInt(m[1])
	}},

	// Launchers.
	{[]string{"failed (exitcode"}, lazyRegexp(`failed \(exitcode: (-?\d+)\) local_rank: \d+ \(pid: (\d+)\)`), func(s *scanner, m []string) {
		s.launched[m[2]] = true
		s.reportExit(m[1]).pid = m[2]
	}},
	{[]string{"(local_rank: "}, lazyRegexp(`rank +: (\d{1,7}) \(local_rank: (\d{1,7})\)`), func(s *scanner, m []string) {
		s.summaryRank = parseOptionalInt(m[1])
		s.firstRank = optionalInt{max(s.summaryRank.value-parseOptionalInt(m[2]).value, 0), true}
	}},
	{[]string{"exitcode  :"}, lazyRegexp(`exitcode +: (-?\d+) \(pid: (\d+)\)`), func(s *scanner, m []string) { s.readSummaryEntry(m[1], m[2]) }},
	{[]string{"closing signal", "Killing subprocess"}, lazyRegexp(`(?:Sending process|Killing subprocess) (\d+)`), func(s *scanner, m []string) { s.launched[m[1]] = true }},
	{[]string{"death signal"}, lazyRegexp(`Received (?:Signals\.)?(\w+) death signal`), func(s *scanner, m []string) { s.notice(failureOfStatus("-" + m[1])) }},
	{[]string{"exits with return code"}, lazyRegexp(`exits with return code = (-?\d+)`), func(s *scanner, m []string) { s.reportExit(m[1]) }},
	{[]string{"Child process with PID"}, lazyRegexp(`\[rank: (\d+)\] Child process with PID \d+ terminated with code (-?\d+)`), func(s *scanner, m []string) {
		s.reportExit(m[2]).rank = parseOptionalInt(m[1])
	}},
	{[]string{"exited on signal"}, lazyRegexp(`process rank (\d+) with PID .* exited on signal (\d+)`), func(s *scanner, m []string) {
		s.reportExit("-" + m[2]).rank = parseOptionalInt(m[1])
	}},

	// Shells.
	{strings.Split(signalWords, "|"), lazyRegexp(`(?:^|\] ?|: line \d+: +\d+ )(` + signalWords + `)(?: +\(core dumped\)|: \d+)?(?:$|  )`), func(s *scanner, m []string) { s.reportExit(m[1]) }},

	// Runtimes.
	{[]string{"Fatal Python error"}, lazyRegexp(`Fatal Python error: (.*)`), func(s *scanner, m []string) {
		s.stream().crash = s.notice(frame.Failure{Cause: frame.CauseCrash, Signal: signalName(m[1])})
	}},
	{[]string{"terminate called after"}, lazyRegexp(`terminate called after throwing an instance of '(?:\w+::)*(\w+)`), func(s *scanner, m []string) {
		s.stream().thrown = s.notice(frame.Failure{Cause: frame.CauseCrash, Exception: m[1], Signal: "SIGABRT"})
	}},
	{[]string{"what():"}, lazyRegexp(`what\(\): +(.*)`), func(s *scanner, m []string) { s.explainThrow(m[1]) }},
	{[]string{"Watchdog caught", "terminated with exception: ", "watchdog got stuck"}, lazyRegexp(`.*`), func(s *scanner, m []string) { s.watchdog(m[0]) }},
	{[]string{"goroutine "}, lazyRegexp(`^goroutine \d+ \[running\]:$`), func(s *scanner, _ []string) { s.notice(frame.Failure{Cause: frame.CauseCrash}) }},
	{[]string{"Unexpected bus error"}, lazyRegexp(`insufficient shared memory`), func(s *scanner, _ []string) { s.notice(frame.Failure{Cause: frame.CauseSharedMemory}) }},
	{[]string{"Detected KeyboardInterrupt"}, lazyRegexp(`attempting graceful shutdown`), func(s *scanner, _ []string) {
		s.notice(frame.Failure{Cause: frame.CauseInterrupted, Exception: "KeyboardInterrupt"})
	}},
	// Hydra prints no traceback if it cannot build an object from the config, but the exception's repr on the next line.
	{[]string{"Error in call to target", "Error locating target"}, lazyRegexp(`^Error (?:in call to|locating) target '.*`), func(s *scanner, m []string) {
		c := s.notice(frame.Failure{Cause: frame.CauseException, Exception: "InstantiationException"})
		c.Message, s.stream().thrown = m[0], c
	}},
	{[]string{"Error(", "Exception("}, lazyRegexp(`^([A-Z]\w*(?:Error|Exception))\(['"]?(.*?)['"]?\)$`), func(s *scanner, m []string) {
		if c := s.stream().thrown; c != nil && c.Exception == "InstantiationException" {
			c.Exception = m[1]
			s.explainThrow(m[2])
		}
	}},
	{
		[]string{": error: ", "can't open file", ": No module named"},
		lazyRegexp(`\S: error: (?:unrecognized arguments|the following arguments are required|argument \S+: |ambiguous option)|` +
			`python[\d.]*: (?:can't open file|No module named)`),
		func(s *scanner, _ []string) {
			s.notice(frame.Failure{Cause: frame.CauseException, Reason: frame.ReasonArguments}).evidence = caught
		},
	},
}

// readNotice reports whether the line was one.
func (s *scanner) readNotice(text string) bool {
	for _, n := range notices {
		if !containsAny(text, n.keys...) {
			continue
		}
		if m := n.pattern().FindStringSubmatch(text); m != nil {
			n.read(s, m)
			return true
		}
	}
	return false
}

func (s *scanner) scheduler(why string) {
	f := frame.Failure{Cause: frame.CauseScheduler, Reason: frame.ReasonCancelled}
	switch {
	case containsAny(why, "TIME LIMIT", "RUNLIMIT", "walltime"):
		f.Reason = frame.ReasonTimeLimit
	case strings.Contains(why, "PREEMPT"):
		f.Reason = frame.ReasonPreempted
	case strings.Contains(why, "NODE FAILURE"):
		f.Reason = frame.ReasonNodeFailure
	case strings.Contains(why, "TASK FAILURE"): // srun ends the other tasks
		f.Secondary = true
	}
	s.notice(f)
}

// readSummaryEntry reads an entry of the table with which torchrun ends. Only that has global ranks.
func (s *scanner) readSummaryEntry(status, pid string) {
	if !s.launched[pid] { // it had died by itself: torchrun has neither told of it nor ended it
		s.reportExit(status).pid = pid
	}
	s.launched[pid] = true
	for _, c := range s.recent() {
		if c.pid == pid {
			c.rank = s.summaryRank
		}
	}
}

// explainThrow reads the message of the exception that has just ended a process with no traceback.
func (s *scanner) explainThrow(message string) {
	c := s.stream().thrown
	if c == nil { // the line before had no prefix, or another's
		return
	}
	c.Message = message
	if cause, secondary := classify(c.Exception, message); cause != frame.CauseException {
		c.Cause, c.Secondary, c.Signal = cause, secondary, ""
	}
	c.rank = cmp.Or(c.rank, reportingRank(message))
}

// watchdog reads a line of the thread that watches NCCL's collectives, and sees CUDA's errors too.
func (s *scanner) watchdog(text string) {
	cause, secondary := classify("", text)
	if cause == frame.CauseException {
		cause = frame.CauseNCCL
	}
	c := s.notice(frame.Failure{Cause: cause, Secondary: secondary})
	c.rank = cmp.Or(c.rank, reportingRank(text))
}

var rankInMessage = lazyRegexp(`Rank (\d{1,7})\]`)

func reportingRank(message string) optionalInt {
	if m := rankInMessage().FindStringSubmatch(message); m != nil {
		return parseOptionalInt(m[1])
	}
	return optionalInt{}
}

// signalWords are what shells and Python call the signals that end a job.
const signalWords = "Killed|Segmentation fault|Aborted|Bus error|Illegal instruction|Floating point exception|Terminated"

// signals have Linux's numbers, whichever system reads the output.
var signals = []struct{ name, number, words string }{
	{"SIGHUP", "1", "Hangup"}, {"SIGINT", "2", "Interrupt"}, {"SIGQUIT", "3", "Quit"}, {"SIGILL", "4", "Illegal instruction"},
	{"SIGTRAP", "5", "Trace/breakpoint trap"}, {"SIGABRT", "6", "Aborted"}, {"SIGBUS", "7", "Bus error"},
	{"SIGFPE", "8", "Floating point exception"}, {"SIGKILL", "9", "Killed"}, {"SIGUSR1", "10", "User defined signal 1"},
	{"SIGSEGV", "11", "Segmentation fault"}, {"SIGUSR2", "12", "User defined signal 2"}, {"SIGPIPE", "13", "Broken pipe"},
	{"SIGTERM", "15", "Terminated"}, {"SIGXCPU", "24", "CPU time limit exceeded"}, {"SIGXFSZ", "25", "File size limit exceeded"},
}

// signalName takes a signal's name, number or words. It returns "" for anything else.
func signalName(text string) string {
	for _, s := range signals {
		if text == s.name || text == s.number || text == s.words {
			return s.name
		}
	}
	return ""
}

// failureOfStatus describes the end of a process by its status: "3", "-9" or "Killed".
func failureOfStatus(status string) frame.Failure {
	const shellSignal = 128 // a shell adds it to the number of a signal
	code, _ := strconv.Atoi(status)
	signal := signalName(strings.TrimPrefix(status, "-"))
	if code > 0 {
		signal = signalName(strconv.Itoa(code - shellSignal))
	}
	switch signal {
	case "":
		return frame.Failure{ExitCode: code}
	case "SIGINT", "SIGHUP", "SIGQUIT", "SIGTERM", "SIGUSR1", "SIGUSR2":
		return frame.Failure{Cause: frame.CauseInterrupted, Signal: signal}
	}
	return frame.Failure{Cause: frame.CauseCrash, Signal: signal}
}
