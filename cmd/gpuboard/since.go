package main

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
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
	if age, ok := parseAge(text); ok {
		return now.Add(-age), nil
	}
	return time.Time{}, errors.New("give a date such as 2025-03-01, or an age such as 12h, 7d or 4w")
}

// parseAge reads what [time.ParseDuration] does, and days and weeks.
func parseAge(text string) (time.Duration, bool) {
	const day, longest = 24 * time.Hour, 200 * 365 * 24 * time.Hour
	for suffix, unit := range map[string]time.Duration{"d": day, "w": 7 * day} {
		if number, ok := strings.CutSuffix(text, suffix); ok {
			n, err := strconv.ParseFloat(number, 64)
			return time.Duration(min(n*float64(unit), float64(longest))), err == nil && n > 0
		}
	}
	age, err := time.ParseDuration(text)
	return age, err == nil && age > 0
}
