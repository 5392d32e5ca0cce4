package failure

import (
	"path"
	"strconv"
	"strings"

	"github.com/gpuboard/gpuboard/internal/frame"
)

// This file knows how Python and its friends print a call and an exception.

var (
	// faulthandler has no comma before "in", and a SyntaxError has no function.
	plainCall = lazyRegexp(`File "([^"]+)", line (\d{1,9})(?:,? in (<[\w ]+>|[\pL\pN_.]+))?`)
	// IPython's "File ~/fit.py:13, in main(cfg)" and "Cell In[3], line 13, in main(cfg)".
	notebookCall = lazyRegexp(`^(?:File (\S+):|(Cell In ?\[\d+\]), line )(\d{1,9})(?:, in (?:\S+\.)?([\pL\pN_<>]+)\(.*)?$`)
	// Older versions print "fit.py in main(cfg)", and then mark the line with an arrow.
	oldNotebookCall = lazyRegexp(`^(\S+\.py|<ipython-input-[\w-]+>) in (<[\w :]+>|[\pL\pN_]+)(?:\(.*)?$`)
	arrow           = lazyRegexp(`^-+> *(\d{1,9})\b`)
	// Rich folds "fit.py:13 in main" at any place, and the rows are joined without spaces.
	richCall   = lazyRegexp(`^(\S.*?):(\d{1,9}) ?in ?(<\w+>|[\pL\pN_]+)$`)
	richSource = lazyRegexp(`^(?:❱|\d+ |\d+$|[│╭╰]|\.\.\. \d+ frames)`)
)

func newCall(file, line, function string) frame.Call {
	n, _ := strconv.Atoi(line) // the patterns admit only digits
	return frame.Call{File: file, Line: n, Function: function}
}

// parseCalls returns the calls in a line, of which processes that print at once leave
// several, and the margin before them.
func parseCalls(text string) (calls []frame.Call, margin string) {
	if at := strings.Index(text, `File "`); at >= 0 {
		for _, m := range plainCall().FindAllStringSubmatch(text[at:], -1) {
			calls = append(calls, newCall(m[1], m[2], m[3]))
		}
		margin, _ = strings.CutSuffix(text[:at], "  ")
		return calls, strings.TrimSuffix(margin, "> ") // loguru's mark
	}
	if m := notebookCall().FindStringSubmatch(text); m != nil {
		call := newCall(m[1]+m[2], m[3], m[4])
		if call.Function == "" {
			call.Function = topLevel
		}
		return []frame.Call{call}, ""
	}
	return nil, ""
}

const topLevel = "<module>"

var library = lazyRegexp(`(?i)(?:site|dist)-packages/|/lib(?:64)?/python\d[\d.]*t?/|/(?:python\d*|\w*conda\d?|envs/[^/]+)/lib/[^/]+(?:/[^/]+)?$|` +
	`/torchinductor_|/__autograph_generated|\.(?:pyx|pxi|pxd|c|cc|cpp)$|/bin/[^/.]+$|\.exe/__main__\.py$`)

// isUserFile reports whether a file holds the user's code: it is not installed, and no program wrote it.
func isUserFile(file string) bool {
	if strings.HasPrefix(file, "<") {
		return containsAny(file, "<stdin>", "<ipython-input-", "<python-input-")
	}
	return !library().MatchString(strings.ReplaceAll(file, `\`, "/"))
}

// isOutermost reports whether a call is one with which a process begins. The traceback
// of an exception that was caught begins where it was caught.
func isOutermost(c frame.Call) bool {
	return c.Function == topLevel || c.Function == "" || strings.HasPrefix(c.Function, "<cell line") || isRunpy(c)
}

// isRunpy knows the start of "python -m", above which nothing can catch.
func isRunpy(c frame.Call) bool { return c.Function == "_run_module_as_main" }

// isLauncher reports whether a call is in a launcher that is installed.
func isLauncher(c frame.Call) bool {
	dir := path.Dir(strings.ReplaceAll(c.File, `\`, "/")) + "/"
	return containsAny(dir, "/torch/distributed/launcher/", "/accelerate/commands/", "/deepspeed/launcher/")
}

// An exception is the line that ends a traceback.
type exception struct {
	name    string // without its module
	message string
	isSure  bool // its name is that of an exception, and not just any word
}

var (
	exceptionLine = lazyRegexp(`^((?:(?:[A-Za-z_]\w*|<locals>)\.)*)([A-Za-z_]\w*)(\([\w.()]+\))?(?:\^|:(?: +|$)|::? |$)`)
	// An exception can be glued to a bar, or to another process's line.
	gluedException = lazyRegexp(`(?:[a-z_]+\.)*[A-Z][A-Za-z]*(?:Error|Exception): |KeyboardInterrupt$`)
	exceptionName  = lazyRegexp(`^_?(?:[A-Z][A-Za-z0-9]*)?(?:Error|Exception|Interrupt|Exit|Iteration|ExceptionGroup|Warning)$`)
	className      = lazyRegexp(`^(?:_?(?:[A-Z]+[a-z]+)+[A-Z]*|error|timeout|gaierror)$`)
)

// parseException reads "torch.OutOfMemoryError: CUDA out of memory" at the start of a line.
func parseException(text string) (e exception, ok bool) {
	m := exceptionLine().FindStringSubmatch(text)
	if m == nil {
		return e, false
	}
	e = exception{name: collapseRepeats(m[2]), message: strings.TrimLeft(text[len(m[0]):], ": ")}
	hasModule := m[1] != ""
	e.isSure = exceptionName().MatchString(e.name) && e.name != "Error" || hasModule && className().MatchString(e.name)
	if wrapped := strings.Trim(m[3], "()"); wrapped != "" { // as in RayTaskError(ValueError)
		e.name += "(" + wrapped + ")"
	}
	return e, true
}

// collapseRepeats turns "ImportErrorImportError", which processes that fail at once print, into "ImportError".
func collapseRepeats(name string) string {
	if name == "" {
		return ""
	}
	period := strings.Index((name + name)[1:], name) + 1
	return name[:period]
}
