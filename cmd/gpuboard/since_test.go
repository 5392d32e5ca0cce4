package main

import (
	"testing"
	"time"
)

func TestParseSince(t *testing.T) {
	now := time.Date(2025, 3, 20, 12, 0, 0, 0, time.FixedZone("", 3600))
	for text, want := range map[string]string{
		"2025-03-01": "2025-03-01 00:00:00", "2025-03-01 09:30": "2025-03-01 09:30:00", "2025-03-01T09:30:00Z": "2025-03-01 10:30:00",
		"7d": "2025-03-13 12:00:00", "1.5d": "2025-03-19 00:00:00", "2w": "2025-03-06 12:00:00", "1h30m": "2025-03-20 10:30:00",
		"7": "", "-1d": "", "NaNd": "", "d": "", "03/01/2025": "", "": "",
	} {
		got, err := parseSince(text, now)
		if (err != nil) != (want == "") || err == nil && got.In(now.Location()).Format(time.DateTime) != want {
			t.Errorf("%q gives %v and %v, want %q", text, got, err, want)
		}
	}
}
