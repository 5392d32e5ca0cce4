package gpu

import (
	"sync"
	"time"
)

// A Progress tells a slow reading from a hung one. The built-in sources report
// each step that they begin, and a watchdog times the steps instead of the whole.
// It is safe for concurrent use.
type Progress struct {
	mu      sync.Mutex
	from    time.Time     // when the present step began, plus its allowance
	longest time.Duration // of the steps that are over
}

// Advance reports that a reading begins its next step. The allowance is the time
// that this step is known to need beyond the usual. A nil Progress ignores it.
func (p *Progress) Advance(allowance time.Duration) {
	if p == nil {
		return
	}
	now := time.Now()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.from, p.longest = now.Add(allowance), max(p.longest, now.Sub(p.from))
}

// Begin starts a reading.
func (p *Progress) Begin(now time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.from, p.longest = now, 0
}

// Stall returns the longest that any step of this reading has taken beyond its
// allowance. With a source that reports nothing, that is the reading's age.
func (p *Progress) Stall(now time.Time) time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	return max(p.longest, now.Sub(p.from))
}
