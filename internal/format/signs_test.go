package format_test

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/gpuboard/gpuboard/internal/format"
	"github.com/gpuboard/gpuboard/internal/frame"
	"github.com/gpuboard/gpuboard/internal/testutil/logtest"
	"github.com/gpuboard/gpuboard/metric"
	"github.com/gpuboard/gpuboard/tfevents"
)

func at(line int) frame.Place {
	return frame.Place{
		Phase: frame.PhaseCheckpoint, In: "all_reduce", Wait: frame.ForPeers,
		Call: frame.Call{File: "project/training/loop.py", Line: line, Function: "train_one_epoch"},
	}
}

// An encoding makes the events of one recording.
type encoding struct {
	format.Encoder
	tick int64
}

func (e *encoding) sample(s frame.Signs) tfevents.Event {
	f := &frame.Frame{Time: time.Unix(1.8e9+e.tick, 0), Tick: e.tick, Signs: s, Host: frame.Points{{Name: metric.CPUPercent, Value: 1}}}
	if e.tick == 0 {
		f.Start = &frame.Start{Interval: time.Second}
	}
	e.tick++
	event := e.Encode(f)
	event.Scalars, event.Texts = slices.Clone(event.Scalars), slices.Clone(event.Texts)
	return event
}

func (e *encoding) seenAt(lines ...int) tfevents.Event {
	var s frame.Signs
	for _, line := range lines {
		s.Sightings = append(s.Sightings, frame.Sighting{Place: at(line), Count: 1})
	}
	return e.sample(s)
}

func linesIn(events ...tfevents.Event) (lines []int) {
	d := format.NewDecoder(func(f *frame.Frame) {
		for _, s := range f.Signs.Sightings {
			lines = append(lines, s.Place.Line)
		}
	})
	for _, e := range events {
		d.Add(e)
	}
	d.Close()
	return lines
}

func TestEachFileNamesItsOwnPlaces(t *testing.T) {
	var e encoding
	first := e.seenAt(1, 2)
	e.Repeat()
	opening, naming, referring := e.seenAt(), e.seenAt(3, 1), e.seenAt(1, 3)
	e.Restart()
	anew := e.seenAt(2, 3)

	logtest.Equal(t, "all", linesIn(first, opening, naming, referring, anew), []int{1, 2, 3, 1, 1, 3, 2, 3})
	logtest.Equal(t, "without the first segment", linesIn(opening, naming, referring), []int{3, 1, 1, 3})
	logtest.Equal(t, "without the second", linesIn(first, anew), []int{1, 2, 2, 3})
	logtest.Equal(t, "after a deleted logdir", linesIn(anew), []int{2, 3})
	logtest.Equal(t, "without the event that named them", linesIn(first, opening, referring), []int{1, 2})
}

func TestPlacesOutnumberTheirTable(t *testing.T) {
	var e encoding
	var events []tfevents.Event
	var want []int
	for line := 2; line < 20_000; line += 2 {
		events, want = append(events, e.seenAt(1, line, line+1)), append(want, 1, line, line+1)
	}
	logtest.Equal(t, "lines", slices.Equal(linesIn(events...), want), true)
}

func TestPathsThatShareTheirCallersSurvive(t *testing.T) {
	var e encoding
	var got, want []frame.Sighting
	d := format.NewDecoder(func(f *frame.Frame) { got = append(got, f.Signs.Sightings...) })
	for i := range 40 {
		s := frame.Sighting{Place: at(i % 3), Op: frame.Op(i % 5), Workers: i % 2, Count: 1}
		for depth := range i % 7 {
			s.Path = s.Path.With(frame.PathCall{Call: at(depth * (i % 2)).Call, Offset: depth % 3, Library: depth == 4})
		}
		if i == 25 {
			e.Repeat()
		}
		d.Add(e.sample(frame.Signs{Sightings: []frame.Sighting{s}}))
		want = append(want, s)
	}
	d.Close()
	logtest.Equal(t, "sightings", got, want)
}

func TestADayOfSignsAtTheHighestRateTakesUnder20MB(t *testing.T) {
	const seconds, ranks, places = 7200, 64, 300
	size := func(perSecond int) int {
		var disk bytes.Buffer
		var e encoding
		w, random, turn := tfevents.NewWriter(&disk), rand.New(rand.NewPCG(1, 2)), 0
		for second := range seconds {
			if second%900 == 0 { // a bucket's segments
				e.Repeat()
			}
			var s frame.Signs
			for range perSecond {
				turn++
				s.Sightings = append(s.Sightings, frame.Sighting{
					Rank: 4096 + turn%ranks, GPU: turn % 8, Worker: turn%3 == 0, Place: at(random.IntN(places)), Count: 1, Moved: true,
				})
			}
			logtest.Must(t, w.Write(e.sample(s)))
		}
		return disk.Len()
	}
	if perDay := (size(frame.MaxSightingsPerSecond) - size(0)) * 86400 / seconds; perDay > 20e6 || perDay < 1e6 {
		t.Errorf("%d bytes a day", perDay)
	}
}

func FuzzSigns(f *testing.F) {
	f.Add([]byte{3, 2, 1, 0, 7})
	f.Add([]byte{0, 1, 3, 0, 4, 0xff, 0xff})
	f.Fuzz(func(t *testing.T, data []byte) {
		var e encoding
		d := format.NewDecoder(func(f *frame.Frame) {
			for _, s := range f.Signs.Sightings {
				if s.Place != at(1) || s.Count <= 0 || s.Rank < 0 || s.GPU < frame.AnyGPU {
					t.Errorf("decoded %+v", s)
				}
			}
		})
		d.Add(e.seenAt(1))
		text := fmt.Sprintf(`{"signs":%q}`, base64.StdEncoding.EncodeToString(data))
		d.Add(tfevents.Event{WallTime: time.Unix(1.9e9, 0), Texts: []tfevents.Text{{Value: text, Plugin: format.Plugin}}})
	})
}

func TestStacksAreGroupedWithTheOddOneFirst(t *testing.T) {
	waiting := []frame.Call{{File: "c10d.py", Line: 9, Function: "barrier"}, {}, {File: "train.py", Line: 3, Function: "<module>"}}
	odd := []frame.Call{{File: "a|b\n[x](y).py", Line: 88, Function: "__call__"}}
	var e format.Encoder
	event := e.Encode(&frame.Frame{Time: time.Unix(1.8e9, 0).UTC(), Stacks: []frame.Stack{
		{Rank: 4, Calls: waiting}, {Rank: 0, Calls: waiting}, {Rank: 1, Calls: waiting}, {Rank: 2, Calls: waiting}, {Rank: 3, Calls: odd},
	}})
	logtest.Equal(t, "texts", event.Texts, []tfevents.Text{{Tag: "gpuboard/stacks", Value: `Python stacks at 2027-01-15 08:00:00, with the innermost call first.

### Rank 3

| Function | File and line |
|---|---|
| &#95;&#95;call&#95;&#95; | a&#124;b &#91;x&#93;(y).py:88 |

### Ranks 0-2, 4

| Function | File and line |
|---|---|
| barrier | c10d.py:9 |
| ... |  |
| &#60;module&#62; | train.py:3 |
`}})
}
