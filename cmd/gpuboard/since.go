package main

import (
	"errors"
	"fmt"
	"time"
)

// A since is a flag for a time in the past: a date, or an age.
type since struct {
	time.Time
	text string
}

func (s *since) Set(text string) (err error) {
	s.text = text
	s.Time, err = parseSince(text, time.Now())
	return err
}

func (s *since) String() string { return s.text }

func (*since) Type() string { return "string" }

// noJob is the error for a report that the flag has left empty.
func (s *since) noJob() error { return fmt.Errorf("no job has run since %s", s.Format(time.DateTime)) }

func parseSince(text string, now time.Time) (time.Time, error) {
	for _, layout := range []string{time.DateOnly, "2006-01-02 15:04", time.DateTime, "2006-01-02T15:04", "2006-01-02T15:04:05", time.RFC3339} {
		if t, err := time.ParseInLocation(layout, text, now.Location()); err == nil {
			return t, nil
		}
	}
	if age, ok := parseDuration(text); ok && age > 0 {
		return now.Add(-age), nil
	}
	return time.Time{}, errors.New("give a date such as 2025-03-01, or an age such as 12h, 7d or 4w")
}
