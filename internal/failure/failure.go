// Package failure says why a job died, from the end of its output and from what
// was sampled while it ran.
//
// An output is scanned for candidates: tracebacks, and the lines in which launchers,
// schedulers, shells and runtimes tell of a failure. Those that the job survived are
// dropped. Of the rest, the root is the first that does not follow from another.
//
// The way through the files is lines, scanner (with traceback and notices), candidate,
// survival, and then failure. A [Witness] adds what was sampled.
package failure

import (
	"cmp"
	"slices"
	"strings"

	"github.com/gpuboard/gpuboard/internal/frame"
)

// A Result is a failure, and what may be shown of it but never stored.
type Result struct {
	frame.Failure
	Message string // the first line of the exception's message, as it was printed
	Output  string // the name of the output that shows it

	wasCaught bool
}

// A Finder finds the root of a failure in the outputs of one job. The zero value is ready to use.
type Finder struct {
	// HasFailed says that the job is known to have failed. An exception that it
	// caught and printed last is then the likely cause.
	HasFailed bool

	root       *candidate
	candidates []*candidate // the plausible ones of all outputs
	ranks      int          // how many the launchers have named
}

// Add reads an output, and keeps only what it says of failures.
func (f *Finder) Add(name, output string) {
	s := scan(output)
	plausible := s.plausible(f.HasFailed)
	for _, c := range plausible {
		c.Output = name
		c.cloneStrings()
	}
	f.candidates, f.ranks = append(f.candidates, plausible...), f.ranks+len(s.launched)
	if c := rootOf(plausible); c != nil && (f.root == nil || c.outranks(f.root)) {
		f.root = c
	}
}

// maxMessage is how much of a message is kept. Some quote a whole command line or a tensor.
const maxMessage = 600

// cloneStrings lets go of the output, of which the candidate's strings are slices.
func (c *candidate) cloneStrings() {
	if len(c.Message) > maxMessage {
		c.Message = strings.ToValidUTF8(c.Message[:maxMessage], "") + "..."
	}
	for _, text := range []*string{&c.Message, &c.Exception, &c.File, &c.Function, &c.script, &c.pid, &c.actor} {
		*text = strings.Clone(*text)
	}
}

// outranks compares candidates of different outputs, whose order in time is unknown.
func (c *candidate) outranks(other *candidate) bool {
	if c.Precedence() != other.Precedence() {
		return c.Precedence() > other.Precedence()
	}
	return c.File != "" && other.File == ""
}

// rootOf returns the first candidate that nothing else explains, or else the one that tells most.
func rootOf(candidates []*candidate) (root *candidate) {
	for _, c := range candidates {
		if c.Precedence() >= frame.Crashed {
			return c
		}
		if root == nil || !c.isRepeat && c.Precedence() > root.Precedence() {
			root = c
		}
	}
	return root
}

func (f *Finder) first(wanted func(*candidate) bool) *candidate {
	if i := slices.IndexFunc(f.candidates, wanted); i >= 0 {
		return f.candidates[i]
	}
	return nil
}

// Root returns the root, with what other lines tell of it, or nil if no output shows a failure.
func (f *Finder) Root() *Result {
	if f.root == nil {
		return nil
	}
	root := *f.root
	if root.Signal == "SIGTERM" || root.Cause == frame.CauseInterrupted && root.Signal != "" {
		if c := f.first(func(c *candidate) bool { return c.Cause == frame.CauseScheduler && !c.Secondary }); c != nil {
			root = *c // Slurm's line can come after the launcher's answer to its signal
		}
	}
	root = f.withDetails(root)
	if wasKilled(&root.Failure, root.Message) && f.first(isOOMKill) != nil {
		root.Cause = frame.CauseHostOutOfMemory
	}
	f.countRanks(&root)
	if !root.rank.known {
		root.rank = f.blamedRank(&root)
	}
	if root.rank.known {
		root.Rank = new(root.rank.value)
	}
	root.wasCaught = root.evidence == caught
	return &root.Result
}

// withDetails returns a candidate that tells more of the same trouble. A runtime's or a
// launcher's line often comes before the traceback that has the type and the place.
func (f *Finder) withDetails(root candidate) candidate {
	if root.File != "" || root.Cause == frame.CauseScheduler {
		return root
	}
	isSame := func(c *candidate) bool {
		isWorker := root.Cause == frame.CauseSharedMemory && c.Cause == frame.CauseDataWorker
		isOtherRank := root.rank.known && c.rank.known && root.rank != c.rank
		isOtherSignal := root.Cause == frame.CauseCrash && c.Signal != root.Signal
		isOtherError := root.Cause == frame.CauseException && c.Exception != root.Exception
		return (c.Cause == root.Cause || isWorker) && !isOtherRank && !isOtherSignal && !isOtherError
	}
	best := f.first(func(c *candidate) bool { return isSame(c) && c.File != "" })
	if best == nil && root.Exception == "" {
		best = f.first(func(c *candidate) bool { return isSame(c) && c.Exception != "" })
	}
	if best == nil {
		return root
	}
	detailed := *best
	detailed.Cause, detailed.rank = root.Cause, cmp.Or(best.rank, root.rank)
	return detailed
}

func isOOMKill(c *candidate) bool {
	return c.Cause == frame.CauseHostOutOfMemory && c.evidence == runtimeNotice
}

// wasKilled reports whether a failure is what a kill for host memory leaves behind.
func wasKilled(f *frame.Failure, message string) bool {
	if f.Cause == frame.CauseDataWorker {
		return containsAny(message, "signal: Killed", "exited unexpectedly")
	}
	return f.Signal == "SIGKILL" || f.Precedence() <= frame.Exited
}

// countRanks finds the ranks that failed as the root did. Before their process group
// exists they print no prefix, and only a launcher shows that they are ranks.
func (f *Finder) countRanks(root *candidate) {
	if !root.isTraceback() {
		return
	}
	ranks, unnamed := map[optionalInt]bool{}, 0
	for _, c := range f.candidates {
		switch {
		case !c.isTraceback() || !c.isLike(root):
		case c.rank.known:
			ranks[c.rank], root.rank = true, cmp.Or(root.rank, c.rank)
		default:
			unnamed += c.copies
		}
	}
	if n := max(len(ranks), min(unnamed, f.ranks)); n > 1 {
		root.FailedRanks, root.AllRanks = n, n == f.ranks
	}
}

func (c *candidate) isLike(other *candidate) bool {
	return c.Exception == other.Exception && c.Call() == other.Call() && c.Cause == other.Cause
}

// blamedRank returns the rank that a launcher names for a root without a prefix. A launcher
// names the first process that it finds dead, which may be a victim.
func (f *Finder) blamedRank(root *candidate) optionalInt {
	if root.Precedence() == frame.Cancelled {
		return optionalInt{}
	}
	v := f.first(func(c *candidate) bool {
		fitsRoot := c.Output == root.Output && (root.Signal == "" || root.Signal == c.Signal)
		return c.evidence == exitReport && c.rank.known && fitsRoot
	})
	if v == nil {
		return optionalInt{}
	}
	mayBeVictim := f.first(func(c *candidate) bool { return c.Secondary && (!c.rank.known || c.rank == v.rank) }) != nil
	if mayBeVictim && root.Signal == "" && !root.Secondary {
		return optionalInt{}
	}
	return v.rank
}
