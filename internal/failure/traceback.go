package failure

import (
	"cmp"
	"slices"
	"strings"

	"github.com/gpuboard/gpuboard/internal/frame"
)

const (
	// maxStrayLines is how many lines of other processes can stand within a traceback.
	maxStrayLines = 40
	// maxMessageLines are kept of a message. NCCL and TensorFlow give their reasons late.
	maxMessageLines = 40
	// maxLinks and maxCalls bound what is kept of a chain and of a stack.
	maxLinks, maxCalls = 32, 512
	// maxCode is kept of a line of code, and rich folds a call over maxFolds rows at most.
	maxCode, maxFolds = 512, 8
)

// A traceback is a chain of exceptions. The last ended the process, or was caught.
type traceback struct {
	position
	preface preface
	links   []*link
	copies  int // processes that printed it at once, into each other's lines

	margin      string
	strays      int      // lines of other output since its last own
	code        string   // the last line of code
	unfolded    []string // the rows that rich has printed of a call so far
	hasHeader   bool
	inBox       bool
	expectsLink bool // a line has announced another link
	nextIsInner bool // and that link is the same exception, as another process saw it
}

// A link is one exception of a chain.
type link struct {
	calls []frame.Call // the outermost first
	exception
	more    []string // the lines that follow, which may be the rest of the message
	isEnded bool
	isInner bool // it was raised in another process, and the link before passes it on
}

// A preface is what the line before a traceback says of it.
type preface int

const (
	noPreface       preface = iota
	harmlessPreface         // the process goes on, or was ending anyway
	fatalPreface            // the process ends, although the traceback does not begin at its top
)

func parsePreface(text string) preface {
	switch {
	case containsAny(text, "Exception ignored", "Exception in thread", "--- Logging error ---", "Exception in callback",
		"exception was never retrieved", "Error in atexit", "Error in sys.excepthook"):
		return harmlessPreface
	case containsAny(text, "Error executing job with overrides", "Original exception was:", "traceback : Traceback"):
		return fatalPreface
	}
	return noPreface
}

const tracebackHeader = "Traceback (most recent call last)"

func (t *traceback) last() *link { return t.links[len(t.links)-1] }

// take adds a line of its source, and reports whether the line is part of the traceback.
func (t *traceback) take(text string) bool {
	if rest, found := cutMargin(text, t.margin); found && t.margin != "" {
		if strings.TrimSpace(rest) == "" {
			return true
		}
		if !strings.Contains(rest, `File "`) {
			text = rest
		}
	}
	if t.last().isEnded {
		return t.takeAfterException(text)
	}
	return t.takeCall(text) || t.takeException(text) || t.takeStray(text)
}

func (t *traceback) takeCall(text string) bool {
	l := t.last()
	if n := strings.Count(text, tracebackHeader); n > 0 {
		if !t.hasHeader {
			return false
		}
		t.copies += n
		return true
	}
	if t.inBox {
		t.takeRow(text)
		return true
	}
	calls, margin := parseCalls(text)
	if m := oldNotebookCall().FindStringSubmatch(text); m != nil {
		calls = append(calls, frame.Call{File: m[1], Function: m[2]})
	} else if m := arrow().FindStringSubmatch(text); m != nil && len(l.calls) > 0 {
		call := &l.calls[len(l.calls)-1]
		*call = newCall(call.File, m[1], call.Function)
		return true
	}
	for _, call := range calls {
		t.addCall(call)
		t.margin, t.strays, t.code = margin, 0, ""
	}
	return len(calls) > 0
}

func (t *traceback) addCall(call frame.Call) {
	l := t.last()
	switch {
	case t.copies > 1 && slices.Contains(l.calls, call): // a slower copy must not undo the depth of a faster
	case len(l.calls) == maxCalls:
		l.calls = append(slices.Delete(l.calls, maxCalls/4, maxCalls/2), call)
	default:
		l.calls = append(l.calls, call)
	}
}

// takeRow reads a row of the box that rich draws.
func (t *traceback) takeRow(text string) {
	row, isRow := strings.CutPrefix(strings.TrimSpace(text), "│")
	if !isRow {
		t.strays++
		t.inBox = !strings.Contains(text, "╰") && t.strays < maxStrayLines
		return
	}
	row = strings.TrimSpace(strings.TrimSuffix(row, "│"))
	if row == "" || len(t.unfolded) == 0 && richSource().MatchString(row) {
		t.unfolded, t.code = nil, cmp.Or(row, t.code)
		return
	}
	t.unfolded = append(t.unfolded, row)
	if m := richCall().FindStringSubmatch(strings.Join(t.unfolded, "")); m != nil {
		t.addCall(newCall(m[1], m[2], m[3]))
		t.unfolded = nil
	} else if len(t.unfolded) == maxFolds {
		t.unfolded = nil
	}
}

func (t *traceback) takeException(text string) bool {
	l := t.last()
	isIndented := strings.HasPrefix(text, " ")
	followsHeader := len(l.calls) == 0 && t.copies < 2 && t.strays == 0
	if followsHeader && isIndented {
		return false
	}
	e, ok := parseException(text)
	// A word that is no sure name could be any output, which must not be kept as a type.
	ok = ok && (e.isSure || strings.Contains(t.code, "raise "+e.name))
	if !ok && (t.copies > 1 || t.hasHeader && !isIndented) {
		if at := gluedException().FindStringIndex(text); at != nil {
			e, ok = parseException(text[at[0]:])
		}
	}
	if ok {
		l.exception, l.isEnded, t.strays = e, true, 0
	}
	return ok
}

func (t *traceback) takeStray(text string) bool {
	if strings.Contains(text, tracebackHeader) {
		return false
	}
	if strings.HasPrefix(text, " ") || t.code == "" && len(t.last().calls) > 0 {
		t.code = t.code[max(len(t.code)-maxCode, 0):] + text
		return strings.HasPrefix(text, " ")
	}
	t.strays++
	return false
}

var spawnedRank = lazyRegexp(`Process (\d+) terminated`)

// takeAfterException reads what follows an exception: its message, and further links.
func (t *traceback) takeAfterException(text string) bool {
	l := t.last()
	isHeader := strings.Contains(text, tracebackHeader)
	switch {
	case containsAny(text, "During handling of the above exception", "The above exception was the direct cause"):
		t.expectsLink, t.nextIsInner = true, false
	case strings.Contains(text, " terminated with the following error:"): // from torch.multiprocessing.spawn
		t.expectsLink, t.nextIsInner = true, true
		if m := spawnedRank().FindStringSubmatch(text); m != nil {
			t.local = parseOptionalInt(m[1])
		}
	case isHeader && (t.expectsLink || strings.Contains(text, "Original "+tracebackHeader) || strings.Contains(l.message, tracebackHeader)):
		t.addLink(t.nextIsInner || !t.expectsLink)
		t.inBox = strings.Contains(text, "─")
	case strings.Contains(text, `File "`) && len(l.more) < 2 && l.holdsCalls():
		t.addLink(true)
		return t.takeCall(text)
	default:
		t.strays++
		if len(l.more) < maxMessageLines && !isHeader {
			l.more = append(l.more, text)
		}
		return false
	}
	return true
}

// holdsCalls reports whether a message goes on with a traceback that has no header of its own.
func (l *link) holdsCalls() bool {
	return strings.HasPrefix(l.name, "RayTaskError") || strings.Contains(l.message, "ray::") || strings.Contains(l.message, tracebackHeader)
}

func (t *traceback) addLink(isInner bool) {
	if len(t.links) == maxLinks {
		t.links = slices.Delete(t.links, 1, 2)
	}
	t.links = append(t.links, &link{isInner: isInner})
	t.expectsLink, t.nextIsInner, t.hasHeader, t.strays, t.code = false, false, true, 0, ""
}

// isOver reports whether no later line can be part of the traceback.
func (t *traceback) isOver() bool {
	if !t.hasHeader && !t.last().isEnded {
		return t.strays > 2 // it is more likely a stack that was printed on purpose
	}
	return t.strays > maxStrayLines
}

// finalName returns the type of the exception that ended the chain.
func (t *traceback) finalName() string {
	for _, l := range slices.Backward(t.links) {
		if name := strings.TrimRight(l.name[strings.LastIndexAny(l.name, "(.")+1:], ")"); name != "" || !l.isInner {
			return name
		}
	}
	return ""
}

// userCall returns the user's innermost call, from the last link that has one. A pool of
// processes prints the worker's traceback as the cause of the one that passes it on.
func (t *traceback) userCall() frame.Call {
	links := t.links
	if n := len(links); n > 1 && strings.HasSuffix(links[0].name, "RemoteTraceback") {
		links = append(slices.Clone(links[n-1:]), links[:n-1]...)
	}
	for _, l := range slices.Backward(links) {
		for _, call := range slices.Backward(l.calls) {
			if isUserFile(call.File) {
				return call
			}
		}
	}
	return frame.Call{}
}

// outermost returns the call at which the last exception arrived.
func (t *traceback) outermost() frame.Call {
	for _, l := range slices.Backward(t.links) {
		if !l.isInner && len(l.calls) > 0 {
			return l.calls[0]
		}
	}
	return frame.Call{}
}
