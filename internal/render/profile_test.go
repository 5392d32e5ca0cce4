package render

import (
	"testing"
	"time"

	"github.com/gpuboard/gpuboard/internal/analysis"
	"github.com/gpuboard/gpuboard/internal/frame"
	"github.com/gpuboard/gpuboard/internal/testutil/logtest"
	"github.com/gpuboard/gpuboard/internal/testutil/profiletest"
)

func TestAPlainFunctionIsAPartOfTheStep(t *testing.T) {
	j := analysis.Job{Profile: profiletest.Minute(0,
		profiletest.Seen(3, frame.Sync, "main", "validate", "run"), profiletest.Seen(1, frame.Launch, "main", "validate", "_call"),
		profiletest.Seen(2, frame.Launch, "main", "_backward"),
	)}
	logtest.Equal(t, "the table", ProfileTable(j, false), [][]string{
		{" 67%", "other", "validate, called at train.py:8 in main, mostly waiting for the GPU"},
		{" 33%", "other", "train.py:9 in main"},
	})
	logtest.Equal(t, "without stacks", ProfileTable(analysis.Job{}, true), nil)
}

func TestAStackShowsTheWorkerThatItWaitsFor(t *testing.T) {
	at := time.Date(2026, 1, 2, 3, 4, 5, 0, time.Local)
	busy := frame.Sighting{Place: frame.Place{Call: frame.Call{File: "train.py", Line: 9, Function: "main"}}}
	waiting, worker := busy, frame.Sighting{Worker: true}
	waiting.Place.Wait, worker.Place.Call = frame.ForWorkers, frame.Call{File: "data.py", Line: 3, Function: "__getitem__"}
	idleWorker := frame.Sighting{Worker: true}
	var latest frame.Latest
	after := func(sightings ...frame.Sighting) string {
		latest.Add(&frame.Frame{Time: at, Signs: frame.Signs{Sightings: sightings}})
		return Stacks(analysis.Report{Runs: []analysis.Summary{{Name: "gpu", Stacks: latest.Ranks()}}})
	}
	logtest.Equal(t, "while it waits", after(waiting, worker, idleWorker, waiting), `Rank 0 of gpu, at 2026-01-02 03:04:05, waiting for the DataLoader's workers
  train.py:9 in main
  A worker of rank 0 was at data.py:3 in __getitem__
`)
	logtest.Equal(t, "afterwards", after(busy), "Rank 0 of gpu, at 2026-01-02 03:04:05\n  train.py:9 in main\n")
}

func TestRanksThatStandAlikeShareAStack(t *testing.T) {
	at := time.Date(2026, 1, 2, 3, 4, 5, 0, time.Local)
	run := analysis.Summary{Name: "gpu/node"}
	for rank := range 3 {
		s := profiletest.Seen(1, frame.Host, "main", "_barrier")
		if s.Place.Wait = frame.ForPeers; rank == 1 {
			s = profiletest.Seen(1, frame.Host, "main", "read\x1b")
			s.Place.Phase = frame.PhaseData
		}
		s.Rank = rank
		run.Stacks = append(run.Stacks, frame.LastSeen{Sighting: s, At: at.Add(-time.Duration(rank) * time.Second)})
	}
	logtest.Equal(t, "the stacks", Stacks(analysis.Report{Runs: []analysis.Summary{run}}), `Rank 1 of gpu/node, at 2026-01-02 03:04:04, in the phase data
  train.py:5 in main
  train.py:1 in read�

Ranks 0, 2 of gpu/node, at 2026-01-02 03:04:03, waiting for other ranks
  train.py:8 in main
  lib.py:1 in _barrier
`)
}
