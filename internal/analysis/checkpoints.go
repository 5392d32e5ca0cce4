package analysis

import (
	"math"

	"github.com/gpuboard/gpuboard/internal/frame"
	"github.com/gpuboard/gpuboard/internal/stats"
)

// A checkpointWatch times the checkpoints that a job saves, by its stacks.
type checkpointWatch struct {
	seconds stats.Mean
	isOpen  bool
	rank    int     // that was seen to begin the open one
	since   float64 // seconds into the run
}

// add takes the sightings of a sample after training began: before that, a checkpoint is loaded.
func (w *checkpointWatch) add(at float64, sightings []frame.Sighting) {
	for i := range sightings {
		s := &sightings[i]
		switch saves := s.Place.Phase == frame.PhaseCheckpoint; {
		case s.Worker:
		case !w.isOpen && saves:
			w.isOpen, w.rank, w.since = true, s.Rank, at
			return
		case w.isOpen && !saves && s.Rank == w.rank:
			w.seconds.Add(at - w.since)
			w.isOpen = false
			return
		}
	}
}

// A CheckpointAdvice estimates the time between checkpoints that loses least. Its zero value is none.
type CheckpointAdvice struct {
	IntervalSeconds float64
	CostSeconds     float64 // of one checkpoint
	Failures        int
	BetweenSeconds  float64 // the job's time for each of those
}

// adviseCheckpoints applies Young and Daly's rule, which holds while a checkpoint is short
// beside the time between failures. Both times are in seconds, and the cost may be NaN.
func adviseCheckpoints(cost, ran float64, failures int) CheckpointAdvice {
	if failures == 0 || math.IsNaN(cost) {
		return CheckpointAdvice{}
	}
	between := ran / float64(failures)
	if cost <= 0 || cost >= between/2 {
		return CheckpointAdvice{}
	}
	return CheckpointAdvice{math.Sqrt(2 * cost * between), cost, failures, between}
}
