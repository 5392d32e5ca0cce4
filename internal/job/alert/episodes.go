package alert

import (
	"maps"
	"sync"
	"time"
)

const (
	// Period is the time between two checks for alerts. Each takes a report, which costs
	// more than a sample.
	Period = 10 * time.Second
	// An episode is over once it has not been seen for episodeGap, so that a problem
	// which comes and goes alerts once.
	episodeGap = 30 * time.Minute
)

// Episodes tells new problems from those that go on. Its zero value is ready, and it is
// safe for concurrent use.
type Episodes struct {
	mu       sync.Mutex
	lastSeen map[string]time.Time
}

// IsNews takes the names of episodes that go on now, and reports whether any of
// them has only just begun.
func (e *Episodes) IsNews(names ...string) (isNews bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.lastSeen == nil {
		e.lastSeen = map[string]time.Time{}
	}
	maps.DeleteFunc(e.lastSeen, func(_ string, at time.Time) bool { return time.Since(at) > episodeGap })
	for _, name := range names {
		isNews = isNews || e.lastSeen[name].IsZero()
		e.lastSeen[name] = time.Now()
	}
	return isNews
}
