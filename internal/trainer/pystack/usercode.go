package pystack

import (
	"maps"
	"slices"

	"github.com/gpuboard/gpuboard/internal/frame"
)

const (
	// A package holds the training loop if it is on this share of the stacks that use the GPU.
	loopShare = 0.9
	// minUses is how many such stacks it takes to tell.
	minUses = 3
	// After so many, the counts are halved, so that start-up fades.
	maxUses = 64
)

// A packageTracker finds the installed packages that are the trainer itself, so that their lines
// are named and not just the launcher's. A library that the loop calls is on few of the
// stacks that use the GPU. One that calls the loop, as click does, never uses it itself.
type packageTracker struct{ launches, syncs uses }

// uses count the stacks on which the GPU was used in one way.
type uses struct {
	stacks   float64
	packages map[string]packageUses
}

type packageUses struct {
	stacks   float64
	isDirect bool // it has been the caller of the framework
}

func (p *packageTracker) observe(calls []*call, op frame.Op) {
	switch op {
	case frame.Launch, frame.Update:
		for i, c := range slices.Backward(calls) {
			if c.marker != nil && c.marker.Op.Launches() { // a library of models is inside this call
				p.launches.add(calls[i:])
				return
			}
		}
	case frame.Sync:
		p.syncs.add(calls)
	}
}

func (u *uses) add(calls []*call) {
	if u.packages == nil {
		u.packages = map[string]packageUses{}
	}
	var seen []string
	isDirect := true // nothing of the user's or of another package has come between
	for _, c := range calls {
		top := topOf(c.file.module)
		switch {
		case c.file.origin == fromUser:
			isDirect = false
		case c.file.isOtherPackage() && !slices.Contains(seen, top):
			old := u.packages[top]
			u.packages[top] = packageUses{old.stacks + 1, old.isDirect || isDirect}
			seen, isDirect = append(seen, top), false
		}
	}
	u.stacks++
	if u.stacks >= maxUses {
		u.stacks /= 2
		for top, old := range u.packages {
			u.packages[top] = packageUses{old.stacks / 2, old.isDirect}
		}
		maps.DeleteFunc(u.packages, func(_ string, p packageUses) bool { return p.stacks < 1 })
	}
}

// userPackages returns those that count as the user's. Launches are the better sign, since a library
// of metrics can hold all the waits. Waits serve until launches show, which in JAX they never do.
func (p *packageTracker) userPackages() (tops []string) {
	u := p.launches
	if u.stacks < minUses {
		u = p.syncs
	}
	for top, each := range u.packages {
		if each.isDirect && each.stacks >= max(loopShare*u.stacks, minUses) {
			tops = append(tops, top)
		}
	}
	return tops
}

// ownCalls returns a test for the calls of a stack that are the user's. Where none is in
// the user's files or the trainer's packages, it takes those of the outermost package
// that is no framework, or else the code of "python -c".
func ownCalls(calls []*call, packages []string) func(*call) bool {
	isOwn := func(c *call) bool {
		return c.file.origin == fromUser || c.file.origin == fromPackage && slices.Contains(packages, topOf(c.file.module))
	}
	if slices.ContainsFunc(calls, isOwn) {
		return isOwn
	}
	for _, outer := range slices.Backward(calls) {
		if outer.file.isOtherPackage() {
			return func(c *call) bool { return topOf(c.file.module) == topOf(outer.file.module) }
		}
	}
	return func(c *call) bool { return c.File == "<string>" && calls[len(calls)-1].File == "<string>" }
}
