package frame

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unique"
)

// MaxPathCalls is how many calls a recorded path has at most.
const MaxPathCalls = 64

// A PathCall is one call on a [Path].
type PathCall struct {
	Call
	// Offset is the place in the function's bytecode, which orders the calls on one
	// line. It is 0 for whatever else the line does.
	Offset  int
	Library bool // the code is not the user's
}

// A Path is the part of a stack that tells how a thread came to its [Place]: all of
// the user's calls, and those of libraries that explain them. Equal paths compare
// equal, and share their memory. The zero Path has no calls.
type Path struct{ last unique.Handle[link] }

type link struct {
	call   PathCall
	caller Path
	length int
}

// NewPath takes the outermost call first.
func NewPath(calls ...PathCall) (p Path) {
	for _, c := range calls {
		p = p.With(c)
	}
	return p
}

// With returns the path that goes one call deeper.
func (p Path) With(c PathCall) Path { return Path{unique.Make(link{c, p, p.Len() + 1})} }

// Len returns the number of calls.
func (p Path) Len() int {
	if p.IsEmpty() {
		return 0
	}
	return p.last.Value().length
}

// IsEmpty reports whether the path has no calls.
func (p Path) IsEmpty() bool { return p == Path{} }

// Equal is the same as ==.
func (p Path) Equal(other Path) bool { return p == other }

// Split returns the innermost call of a path that is not empty, and the path to its caller.
func (p Path) Split() (caller Path, last PathCall) {
	l := p.last.Value()
	return l.caller, l.call
}

// Calls returns the calls, the outermost first.
func (p Path) Calls() []PathCall { return p.appendCalls(nil) }

func (p Path) appendCalls(calls []PathCall) []PathCall {
	first := len(calls)
	for !p.IsEmpty() {
		var last PathCall
		p, last = p.Split()
		calls = append(calls, last)
	}
	slices.Reverse(calls[first:])
	return calls
}

// MarshalText gives a line for each call. Paths travel between processes many times a
// second, and this takes a fraction of the time that JSON objects would.
func (p Path) MarshalText() (text []byte, err error) {
	for _, c := range p.Calls() {
		text = fmt.Appendf(text, "%s\t%d\t%s\t%d\t%t\n", c.File, c.Line, c.Function, c.Offset, c.Library)
	}
	return text, nil
}

// UnmarshalText is the reverse of MarshalText, for names without control characters.
func (p *Path) UnmarshalText(text []byte) error {
	*p = Path{}
	for line := range strings.Lines(string(text)) {
		fields := strings.Split(line, "\t")
		if len(fields) != 5 {
			return fmt.Errorf("%q is no call of a path", line)
		}
		number, lineErr := strconv.Atoi(fields[1])
		offset, offsetErr := strconv.Atoi(fields[3])
		if err := cmp.Or(lineErr, offsetErr); err != nil {
			return err
		}
		*p = p.With(PathCall{Call{fields[0], number, fields[2]}, offset, fields[4] == "true\n"})
	}
	return nil
}

// Compare orders two calls that have the same caller as the program runs them, as
// far as their source shows that.
func (c PathCall) Compare(other PathCall) int {
	switch {
	case c.File != other.File:
		return strings.Compare(c.File, other.File)
	case c.Function != other.Function:
		return strings.Compare(c.Function, other.Function)
	case c.Line != other.Line:
		return cmp.Compare(c.Line, other.Line)
	}
	return cmp.Compare(uint(c.Offset)-1, uint(other.Offset)-1) // so that offsets of 0 come last
}
