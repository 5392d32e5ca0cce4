// Package alert runs the user's command for what should wake someone: once for each
// episode, under a time limit, and apart from the job.
package alert

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"strings"
	"sync"
	"time"
)

const (
	// Limit is how long the command may take for one alert.
	Limit = 30 * time.Second
	// LastLimit is how long it may take from the call of [Sender.Close].
	LastLimit = 10 * time.Second
	// sayLimit is how long a full stderr may hold up what waits for an alert.
	sayLimit = 200 * time.Millisecond
)

// An Alert is what the command is told.
type Alert struct {
	Kind, Message string
	JSON          []byte // one line, without its end
}

// A Sender runs one command for each alert. It is safe for concurrent use.
type Sender struct {
	Episodes
	command string
	logger  *slog.Logger
	ctx     context.Context // ends the commands under way
	cancel  context.CancelCauseFunc

	mu       sync.Mutex
	underWay map[chan struct{}]bool
	failed   sync.Once
}

// NewSender returns a Sender that runs the command through "sh -c". What the command
// prints goes to the logger, as does its first failure.
func NewSender(command string, logger *slog.Logger) *Sender {
	s := &Sender{command: command, logger: logger, underWay: map[chan struct{}]bool{}}
	s.ctx, s.cancel = context.WithCancelCause(context.Background())
	return s
}

// Send starts the command, and does not block. The channel is closed once the
// command has ended.
func (s *Sender) Send(a Alert) <-chan struct{} {
	done := make(chan struct{})
	s.mu.Lock()
	defer s.mu.Unlock()
	s.underWay[done] = true
	go func() {
		ctx, cancel := context.WithTimeoutCause(s.ctx, Limit, fmt.Errorf("it was killed after %v", Limit))
		defer cancel()
		output, err := run(ctx, s.command, a)
		s.say(a, output, err)
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.underWay, done)
		close(done)
	}()
	return done
}

func (s *Sender) say(a Alert, output string, err error) {
	said := make(chan struct{})
	go func() {
		defer close(said)
		if output = strings.TrimSpace(output); err == nil {
			for line := range strings.Lines(output) {
				s.logger.Info("--on-alert: " + strings.TrimSpace(line))
			}
			return
		}
		if output != "" {
			err = fmt.Errorf("%w: %s", err, output)
		}
		s.failed.Do(func() {
			s.logger.Warn(fmt.Sprintf("the --on-alert command failed for %s (%v); it still runs for further alerts", a.Kind, err))
		})
	}()
	select {
	case <-said:
	case <-time.After(sayLimit):
	}
}

// IsBusy reports whether a command is under way.
func (s *Sender) IsBusy() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.underWay) > 0
}

// Close waits for the commands under way, and kills those that outlast [LastLimit].
func (s *Sender) Close() {
	late := fmt.Errorf("it was killed %v after the recording's end", LastLimit)
	defer s.cancel(late)
	defer time.AfterFunc(LastLimit, func() { s.cancel(late) }).Stop()
	s.mu.Lock()
	underWay := maps.Clone(s.underWay)
	s.mu.Unlock()
	for done := range underWay {
		<-done
	}
}
