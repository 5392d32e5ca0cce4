package cause

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/gpuboard/gpuboard/internal/analysis/timeline"
	"github.com/gpuboard/gpuboard/internal/frame"
	"github.com/gpuboard/gpuboard/internal/testutil/logtest"
)

// seenIn takes the functions of a call path. The line of each is the length of the next one's name.
func seenIn(op frame.Op, count int, functions ...string) frame.Sighting {
	s := frame.Sighting{Op: op, Count: count}
	for i, name := range functions {
		s.Place.Call = frame.Call{File: "a.py", Function: name, Line: 1}
		if i+1 < len(functions) {
			s.Place.Line = len(functions[i+1])
		}
		s.Path = s.Path.With(frame.PathCall{Call: s.Place.Call})
	}
	return s
}

// profileOf takes each second's share of lost time, and its sightings.
func profileOf(seconds int, each func(second int) (float64, []frame.Sighting)) Profile {
	tally := NewTally(16)
	for i := range seconds {
		lost, seen := each(i)
		tally.Add(Sample{Span: timeline.Span{From: float64(i), To: float64(i + 1)}, Begun: true, GPUs: []GPU{{Lost: lost, Idle: lost == 1}}, Sightings: seen})
	}
	tally.Flush()
	return tally.Profile()
}

func outline(p Profile) (parts []string) {
	for _, part := range p.Outline() {
		parts = append(parts, fmt.Sprintf("%.0f%% %s, %.0f s lost", part.Percent, part.Callee, part.Lost))
	}
	return parts
}

func TestAHelperIsToldApartByItsCallers(t *testing.T) {
	p := profileOf(60, func(int) (float64, []frame.Sighting) {
		return 0, []frame.Sighting{seenIn(frame.Launch, 1, "top", "main", "train", "run"), seenIn(frame.Sync, 2, "top", "main", "validate", "run")}
	})
	logtest.Equal(t, "the outline", outline(p), []string{"67% validate, 0 s lost", "33% train, 0 s lost"})
	row, err := json.Marshal(p)
	logtest.Must(t, err)
	var rows []Row
	logtest.Must(t, json.Unmarshal(row, &rows))
	logtest.Equal(t, "the first row", rows[0], Row{
		Phase: "other", Line: Line{"a.py", 1, "run"}, Percent: 66.67, WaitsForGPU: true,
		Callers: []Line{{"a.py", 4, "top"}, {"a.py", 8, "main"}, {"a.py", 3, "validate"}},
	})
	logtest.Equal(t, "the second", []any{rows[1].Callers[2].Function, rows[1].WaitsForGPU}, []any{"train", false})
}

func TestSharesDoNotFollowThePaceOfSampling(t *testing.T) {
	p := profileOf(401, func(second int) (float64, []frame.Sighting) {
		switch {
		case second >= 100 && second < 200:
			return 1, []frame.Sighting{seenIn(frame.Host, 8, "main", "save")}
		case second%2 == 0:
			return 0, []frame.Sighting{seenIn(frame.Launch, 1, "main", "train")}
		}
		return 0, nil
	})
	logtest.Equal(t, "the outline", outline(p), []string{"75% train, 0 s lost", "25% save, 100 s lost"})
}

func TestWhatFollowsTheLastWorkIsNoTraining(t *testing.T) {
	p := profileOf(100, func(second int) (float64, []frame.Sighting) {
		if second >= 50 {
			return 1, []frame.Sighting{seenIn(frame.Host, 8, "main", "upload")}
		}
		return 0, []frame.Sighting{seenIn(frame.Launch, 1, "main", "train")}
	})
	logtest.Equal(t, "rows", []any{len(p.Rows()), p.Rows()[0].Function}, []any{1, "train"})
}

func TestAProfileIsBoundedAndKeepsItsTime(t *testing.T) {
	const seconds = 5 * maxSpots
	p := profileOf(seconds, func(second int) (float64, []frame.Sighting) {
		return 0, []frame.Sighting{seenIn(frame.Host, 1, "main", fmt.Sprint("f", second))}
	})
	if total := totalOf(p.Stacks()).Seconds; len(p.spots) > 3*maxSpots+1 || total != seconds {
		t.Errorf("%d spots hold %v s", len(p.spots), total)
	}
}
