package failure

import (
	"iter"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"github.com/gpuboard/gpuboard/internal/ansi"
)

// maxLine bounds the work on one line. What matters in a longer one stands at its
// start, or is glued to its end.
const maxLine = 8 << 10

// A source is the process that printed a line, as far as its prefixes tell.
type source struct {
	rank  optionalInt // PyTorch's "[rank3]:", which only a process that is dying prints on a traceback
	local optionalInt // torchrun's "[default3]:", which counts within a node
	task  optionalInt // srun's "3:" or mpirun's "[1,3]<stderr>:"
	actor string      // Ray's "(Learner pid=7301)"
}

// An optionalInt may be unknown.
type optionalInt struct {
	value int
	known bool
}

func parseOptionalInt(text string) optionalInt {
	value, err := strconv.ParseUint(text, 10, 24)
	if err != nil {
		return optionalInt{}
	}
	return optionalInt{int(value), true}
}

// A line is one line of output, without its prefixes and colours.
type line struct {
	source
	text string
}

var (

	// These prefixes are looked for anywhere, since a bar leaves its line open.
	rankPrefix  = lazyRegexp(`^\[(rank|default)(\d{1,7})\]:`)
	taskPrefix  = lazyRegexp(`^(?: {0,4}(\d{1,6}):(?: |$)|\[\d+,(\d{1,6})\]<std(?:out|err)>:)`)
	actorPrefix = lazyRegexp(`^\([\w.:<> -]*pid=\d+[^)]*\) ?`)
)

// lines splits at carriage returns too, and at the NULs that a crash leaves in a file.
func lines(output string) iter.Seq[line] {
	return func(yield func(line) bool) {
		for text := range strings.FieldsFuncSeq(output, func(r rune) bool { return r == '\n' || r == '\r' || r == 0 }) {
			if len(text) > maxLine {
				text = text[:maxLine/2] + " " + text[len(text)-maxLine/2:]
			}
			text = strings.ReplaceAll(text, "\u00a0", " ") // as in a log that was copied from a web page
			if l := parseLine(ansi.Strip(text)); strings.TrimSpace(l.text) != "" && !yield(l) {
				return
			}
		}
	}
}

func parseLine(text string) (l line) {
	if m := taskPrefix().FindStringSubmatch(text); m != nil {
		l.task, text = parseOptionalInt(m[1]+m[2]), text[len(m[0]):]
	}
	if actor := actorPrefix().FindString(text); actor != "" {
		l.actor, text = strings.TrimSpace(actor), text[len(actor):]
	}
	for _, opening := range [...]string{"[default", "[rank"} {
		at := strings.Index(text, opening)
		if at < 0 {
			continue
		}
		switch m := rankPrefix().FindStringSubmatch(text[at:]); {
		case m == nil:
		case m[1] == "rank":
			l.rank, text = parseOptionalInt(m[2]), strings.TrimPrefix(text[at+len(m[0]):], " ")
		default:
			l.local, text = parseOptionalInt(m[2]), text[at+len(m[0]):]
		}
	}
	l.text = strings.TrimRight(text, " \t")
	return l
}

// cutMargin removes what a logger, a container's runtime or an indentation puts before
// each line of a traceback. Digits may differ from the margin's, as times do.
func cutMargin(text, margin string) (rest string, found bool) {
	for margin != "" && text != "" {
		switch {
		case isDigit(rune(margin[0])) && isDigit(rune(text[0])):
			margin, text = strings.TrimLeftFunc(margin, isDigit), strings.TrimLeftFunc(text, isDigit)
		case margin[0] == text[0]:
			margin, text = margin[1:], text[1:]
		default:
			return "", false
		}
	}
	return text, strings.TrimSpace(margin) == ""
}

func isDigit(r rune) bool { return '0' <= r && r <= '9' }

func containsAny(text string, parts ...string) bool {
	for _, part := range parts {
		if strings.Contains(text, part) {
			return true
		}
	}
	return false
}

// A pattern is compiled when it is first needed, so that a job which does not fail pays nothing.
type pattern func() *regexp.Regexp

func lazyRegexp(expression string) pattern {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })
}
