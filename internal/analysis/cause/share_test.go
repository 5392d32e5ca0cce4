package cause

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/gpuboard/gpuboard/internal/analysis/timeline"
	"github.com/gpuboard/gpuboard/internal/frame"
	"github.com/gpuboard/gpuboard/internal/testutil/logtest"
)

const (
	seeds     = 8
	tolerance = 5 // points of the run
)

// The verdicts on a trial.
const right, inexact, ambiguous, misleading = "right", "inexact", "ambiguous", "misleading"

// verdict is right if the first line is the costliest, its share is about true, and no
// innocent line is blamed. It is misleading if the first line is innocent.
func (t trial) verdict() string {
	const innocent = 2
	causes := slices.DeleteFunc(t.Causes(t.lost), func(c Cause) bool { return c.File == "" })
	percent := func(c Cause) float64 { return 100 * c.Seconds / trialSeconds }
	most := 0.0
	for _, idle := range t.byLine {
		most = max(most, idle)
	}
	blamesInnocent := slices.ContainsFunc(causes, func(c Cause) bool { return t.byLine[c.Line.Line] < innocent && percent(c) > tolerance })
	switch {
	case most <= tolerance && !blamesInnocent:
		return right
	case len(causes) == 0:
		return inexact
	case causes[0].Ambiguous:
		return ambiguous
	}
	switch truth := t.byLine[causes[0].Line.Line]; {
	case truth < innocent:
		return misleading
	case truth >= most-tolerance && math.Abs(percent(causes[0])-truth) <= tolerance && !blamesInnocent:
		return right
	}
	return inexact
}

func TestTheLineThatLostTheTimeIsNamed(t *testing.T) {
	forward, backward, optimizer := launch(3, 24), back(6, 48), update(1, 8)
	for name, c := range map[string]struct {
		loop []statement
		want string
		kind Kind
	}{
		"a loader after item":              {[]statement{loader(40), forward, backward, optimizer, item}, right, HostWork},
		"work before the wait is hidden":   {[]statement{forward, backward, optimizer, host(50), item, host(30)}, right, HostWork},
		"a loader hidden before a copy":    {[]statement{loader(40), copies(0), host(25), forward, backward, optimizer}, right, HostWork},
		"a wait in the middle":             {[]statement{forward, item, host(35), backward, optimizer, host(20)}, right, HostWork},
		"a wait before the optimizer":      {[]statement{loader(20), forward, backward, item.each(4), optimizer.each(4), host(120).each(4)}, right, HostWork},
		"logging now and then":             {[]statement{forward, backward, optimizer, item.each(10), host(250).each(10)}, right, HostWork},
		"a long copy":                      {[]statement{loader(5), forward, backward, optimizer, copies(50)}, right, SlowCopy},
		"small kernels":                    {[]statement{launch(15, 4), back(30, 8), update(5, 1), item}, right, SlowLaunches},
		"a slow loader and no wait":        {[]statement{loader(150), forward, backward, optimizer}, right, HostWork},
		"a stall beside a hidden loader":   {[]statement{loader(15), forward, backward, optimizer, host(900).each(20)}, right, HostWork},
		"a stall beside a rare wait":       {[]statement{loader(25), forward, backward, optimizer, host(1500).each(60), item.each(5)}, right, HostWork},
		"a stall before the wait":          {[]statement{loader(10), forward, backward, optimizer, host(20), host(900).each(28), item}, right, HostWork},
		"long work hidden in validation":   {epoch([]statement{forward, backward, optimizer}, 5, launch(80, 800), host(400), item, host(600)), right, HostWork},
		"two lines and no wait":            {[]statement{host(50), host(80), forward, backward, optimizer}, ambiguous, UnknownKind},
		"a full queue, which loses none":   {[]statement{loader(35), forward, backward, optimizer}, right, UnknownKind},
		"a wait with nothing that lingers": {[]statement{forward, backward, optimizer, host(40), item}, right, UnknownKind},
	} {
		verdicts := map[string]int{}
		for seed := range uint64(seeds) {
			trial := try(c.loop, 1+3*int(seed%2), seed)
			verdicts[trial.verdict()]++
			if causes := trial.Causes(trial.lost); c.kind != UnknownKind && trial.verdict() == right && causes[0].Kind != c.kind {
				t.Errorf("%s: got the kind %d, want %d", name, causes[0].Kind, c.kind)
			}
		}
		if verdicts[c.want] < seeds*7/8 || verdicts[misleading] > 0 {
			t.Errorf("%s: got %v, want %s", name, verdicts, c.want)
		}
	}
}

// randomLoop puts host code and waits at random places among a step's launches.
func randomLoop(random *rand.Rand) []statement {
	gpu := 30 + 120*random.Float64()
	cost := gpu * (0.05 + 0.25*random.Float64())
	loop := []statement{launch(0.3*cost, 0.3*gpu), back(0.6*cost, 0.6*gpu), update(0.1*cost, 0.1*gpu)}
	insert := func(s ...statement) { loop = slices.Insert(loop, random.IntN(len(loop)+1), s...) }
	for range 1 + random.IntN(3) {
		insert(host(gpu * 0.7 * random.Float64()))
	}
	for range random.IntN(3) {
		insert([]statement{item, copies(0)}[random.IntN(2)])
	}
	if random.IntN(4) == 0 {
		insert(item.each(10), host(5*gpu*random.Float64()).each(10))
	}
	return loop
}

func TestLoopsDrawnAtRandomSeldomMislead(t *testing.T) {
	const loops = 300
	verdicts := map[string]int{}
	for seed := range uint64(loops) {
		loop := randomLoop(rand.New(rand.NewPCG(seed, 1)))
		trial := try(loop, 1+3*int(seed%2), seed)
		if verdicts[trial.verdict()]++; trial.verdict() == misleading {
			t.Log(trial.verdict(), show(loop, trial))
		}
	}
	t.Log(verdicts)
	if verdicts[right] < loops*2/3 || verdicts[misleading] > loops/100 {
		t.Errorf("got %v", verdicts)
	}
}

func show(loop []statement, t trial) (text string) {
	causes := t.Causes(t.lost)
	for i, s := range loop {
		named := 0.0
		for _, c := range causes {
			if c.Line.Line == i+1 {
				named += 100 * c.Seconds / trialSeconds
			}
		}
		text += fmt.Sprintf("| %v %.0f/%d: %.0f, named %.0f ", s.op, s.host, s.every, t.byLine[i+1], named)
	}
	return text
}

func TestAnAmbiguousCauseListsItsCandidates(t *testing.T) {
	trial := try([]statement{host(50), host(100), launch(10, 80)}, 1, 1)
	c := trial.Causes(trial.lost)[0]
	logtest.Equal(t, "candidates", []any{c.Ambiguous, len(c.Candidates), c.Line}, []any{true, 2, Line{File: "train.py", Line: 2}})
	for i, want := range []float64{100.0 / 1.6, 50.0 / 1.6} {
		if got := c.Candidates[i].Percent; math.Abs(got-want) > tolerance {
			t.Errorf("candidate %d has %.0f%% of the time, want %.0f%%", i, got, want)
		}
	}
}

func TestACauseNamesTheWaitBeforeIt(t *testing.T) {
	trial := try([]statement{loader(40), launch(10, 60), item}, 1, 1)
	c := trial.Causes(trial.lost)[0]
	logtest.Equal(t, "cause", []any{c.Phase, c.After}, []any{frame.PhaseData, &Line{File: "train.py", Line: 3}})
}

// lostByLine takes half a minute in which each second has the same sightings, and the first has some more.
func lostByLine(lostShare float64, each []frame.Sighting, first ...frame.Sighting) (lost map[int]string) {
	tally := NewTally(16)
	for second := range 30 {
		span := timeline.Span{From: float64(second), To: float64(second + 1)}
		tally.Add(Sample{Span: span, Begun: true, GPUs: []GPU{{Lost: lostShare}}, Sightings: slices.Concat(first, each)})
		first = nil
	}
	tally.Flush()
	lost = map[int]string{}
	for _, c := range tally.Causes(30 * lostShare) {
		lost[c.Line.Line] = fmt.Sprintf("%.0f%%", 100*c.Seconds/30)
		if c.Ambiguous {
			lost[c.Line.Line] += ", ambiguous"
		}
	}
	return lost
}

func seenAt(op frame.Op, count int, calls ...frame.PathCall) frame.Sighting {
	s := frame.Sighting{Op: op, Count: count}
	for _, c := range calls {
		if s.Path = s.Path.With(c); !c.Library {
			s.Place.Call = c.Call
		}
	}
	return s
}

func callAt(file string, line int) frame.PathCall {
	return frame.PathCall{Call: frame.Call{File: file, Line: line}}
}

func TestChanceExplainsOnlyASmallExcessOfLostTime(t *testing.T) {
	at := func(line int) frame.PathCall { return callAt("train.py", line) }
	loop := []frame.Sighting{seenAt(frame.Host, 1, at(1)), seenAt(frame.Host, 1, at(2)), seenAt(frame.Launch, 4, at(3)), seenAt(frame.Sync, 2, at(4))}
	for lostShare, want := range map[float64]map[int]string{
		0.10: {1: "10%"},
		0.26: {1: "13%", 2: "13%"},
		0.60: {1: "12%", 2: "12%", 3: "35%"},
	} {
		logtest.Equal(t, fmt.Sprint("with a loss of ", lostShare), lostByLine(lostShare, loop), want)
	}
}

func TestALaunchSeenBeforeThePackageWasKnownFillsNoQueue(t *testing.T) {
	launcher, at := callAt("main.py", 9), func(line int) frame.PathCall { return callAt("trainer/loop.py", line) }
	entry := at(4) // an outer function, which sorts after the loop
	entry.Library = true
	loop := []frame.Sighting{seenAt(frame.Host, 3, launcher, at(1)), seenAt(frame.Launch, 2, launcher, at(2)), seenAt(frame.Sync, 3, launcher, at(3))}
	logtest.Equal(t, "lost", lostByLine(0.37, loop, seenAt(frame.Launch, 1, launcher, entry)), map[int]string{1: "37%"})
}

func TestEachLoaderHasItsOwnWorkersAlsoInDoubt(t *testing.T) {
	waiting := func(line, workers, count int) []frame.Sighting {
		place := frame.Place{Phase: frame.PhaseData, Call: frame.Call{File: "train.py", Line: line}, Wait: frame.ForWorkers}
		return []frame.Sighting{
			{Place: place, Op: frame.Host, Workers: workers, Count: count},
			{Place: frame.Place{Call: frame.Call{File: "data.py", Line: line}}, Worker: true, Count: 1},
		}
	}
	tally := NewTally(16)
	for second := range 80 {
		s := Sample{Span: timeline.Span{From: float64(second), To: float64(second + 1)}, Begun: true, GPUs: []GPU{{Lost: 0.5}}}
		if s.Sightings = append(waiting(10, 2, 6), seenIn(frame.Host, 2, "plot")); second >= 60 {
			s.Sightings = waiting(20, 16, 8)
		}
		tally.Add(s)
	}
	tally.Flush()
	var got []string
	for _, c := range tally.Causes(40) {
		got = append(got, fmt.Sprint(c.Line.Line, c.Ambiguous, c.Workers.Line, c.WorkerCount))
	}
	logtest.Equal(t, "causes", got, []string{"10 true 10 2", "20 false 20 16"})
}

// Each second, all ranks lose a tenth at line 4. In every other one, the first also logs at
// line 3, and the others spin meanwhile. Line 1 runs beside the GPU's work.
func TestPeersThatSpinPayIntoTheLineThatHeldThemUp(t *testing.T) {
	tally := NewTally(16)
	for second := range 60 {
		s, logs := Sample{Span: timeline.Span{From: float64(second), To: float64(second + 1)}, Begun: true}, 4*(second%2)
		for rank := range 3 {
			see := func(line int, op frame.Op, count int) {
				if count > 0 {
					place := frame.Place{Call: frame.Call{File: "train.py", Line: line}}
					s.Sightings = append(s.Sightings, frame.Sighting{Rank: rank, GPU: rank, Place: place, Op: op, Count: count})
				}
			}
			g, own := GPU{Index: rank, Lost: float64(1+logs) / 10}, logs
			if rank > 0 {
				g.Spun, own = float64(logs)/10, 0
			}
			see(0, frame.Launch, 1)
			see(1, frame.Host, 2)
			see(2, frame.Sync, 6-own)
			see(3, frame.Host, own)
			see(4, frame.Host, 1)
			s.GPUs = append(s.GPUs, g)
		}
		tally.Add(s)
	}
	tally.Flush()
	lost := map[int]float64{}
	for _, c := range tally.Causes(54) {
		lost[c.Line.Line] = c.Seconds
	}
	if math.Abs(lost[3]-36) > 6 || math.Abs(lost[4]-18) > 6 || lost[1] > 1 {
		t.Errorf("got %v, want 36 s at line 3 and 18 s at line 4", lost)
	}
}
