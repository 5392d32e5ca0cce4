// Package life tells whether a job is alive, starting, stalled or hung.
//
// A job is hung only when nothing that could end its wait makes progress. Where
// there is doubt it is stalled, since a hung job may be killed.
package life

import (
	"cmp"
	"slices"
	"time"

	"github.com/gpuboard/gpuboard/internal/analysis/timeline"
	"github.com/gpuboard/gpuboard/internal/frame"
	"github.com/gpuboard/gpuboard/internal/gpu"
)

// Times are in seconds.
const (
	// Unless the user gives a time, a job is hung after hangAfter, and a stall is worth
	// an alert after stallAfter. Either is at least pauseFactor times its longest pause.
	hangAfter, stallAfter, pauseFactor = 180, 600, 3
	// resumeAfter is the work that ends a hang. Spinning takes seconds to be told from work.
	resumeAfter = 5
	// teardown is how long a hung job may compute and write as it is torn down.
	teardown = 60
)

// A GPUState is what a GPU does at one sample.
type GPUState uint8

// A GPU that Spins runs a kernel which waits for a peer.
const (
	Unknown GPUState = iota
	Works
	Spins
	Idles
)

// A GPU is one of the job's at one sample.
type GPU struct {
	ID               gpu.ID
	State            GPUState
	Load, MemoryBusy float64 // in percent, or NaN
	PowerShare       float64 // of its limit; NaN or infinite if unknown
	HasWorked        bool
	Freed            bool // it has given its memory back
	LowPower         bool // it draws far less than when it works

	isSuspect bool // it was said to work, but its readings could be those of a spin
}

// A Sample is the job at one moment. It has no GPUs if none was read.
type Sample struct {
	At, Covers float64 // in seconds: since the run's start, and that it stands for
	GPUs       []GPU
	Trained    bool
	Sightings  []frame.Sighting
	Activity   frame.Activity
}

// A State is how a job stands.
type State uint8

// A job is Stalled from the first sample at which no GPU works, and until it is found Hung.
const (
	Starting State = iota
	Alive
	Stalled
	Hung
)

func (s State) String() string { return [...]string{"starting", "alive", "stalled", "hung"}[s] }

// A Status is how a job stands at its latest sample.
type Status struct {
	State   State
	Trained bool
	// StillFor is the seconds since a GPU last worked, or since the first sample.
	StillFor float64
	// Quiet says that nothing on this node has made progress for as long as a hang takes.
	Quiet bool
	// MayEnd says that the job is hung on evidence which is enough to end it.
	MayEnd bool
	// IsLong says that the job has been starting or stalled for long enough to tell someone.
	IsLong bool
	// Moves says that it has made progress on this node, in the time that a hang takes.
	Moves bool
}

// A Watch follows one recording. Its settings may change between samples, and its zero value is ready.
type Watch struct {
	HangAfter   time.Duration // as the user gave it, or zero
	Interval    time.Duration // zero in an imported log
	HasJob      bool          // the recording follows a job, and not just a machine
	MayHoldBack bool          // the trainer may have taken steps that it has not flushed

	now          Sample // the latest that had GPUs
	status       Status
	workedUntil  float64
	workingFor   float64 // in a row
	longestPause float64
	step         *int64
	steppedAt    float64
	trainedOn    []int // before this recording
	isEnding     bool
	hasComputed  bool // a GPU has worked in a way that no spin does

	ranks    ranks
	progress progress
	hang     *Hang // the latest
}

// Step takes a step of the trainer's, which may lie before the latest sample.
func (w *Watch) Step(step int64, at float64) {
	w.step, w.steppedAt = &step, max(w.steppedAt, at)
	if h := w.hang; h != nil && at <= h.foundAt { // it was flushed late
		h.Step = w.step
	}
}

// Add takes the next sample, and keeps no reference to its GPUs or sightings.
func (w *Watch) Add(s Sample) {
	w.isEnding = w.isEnding || s.Activity.Ending
	if s.Activity.Looked {
		w.trainedOn = s.Activity.Trained
	}
	isRead := slices.ContainsFunc(s.GPUs, func(g GPU) bool { return g.State != Unknown })
	if isRead {
		if w.wasAway(s) {
			w.progress.timerResetAt = s.At
		}
		w.now = Sample{At: s.At, Covers: s.Covers, GPUs: append(w.now.GPUs[:0], s.GPUs...), Trained: s.Trained || len(w.trainedOn) > 0}
		w.suspectSpins()
	}
	w.observe(s)
	if !isRead {
		w.status.MayEnd, w.status.Quiet = false, false // the GPUs may be at work again
		return
	}
	w.followWork()
	w.followHang()
	w.status = w.judge()
}

// Status is cheap.
func (w *Watch) Status() Status { return w.status }

// wasAway reports whether the machine slept, gpuboard was stopped, or the driver gave no
// readings, in the gap before a sample. A hole that the sample covers counts too, if
// it alone would use up much of a short time that the user gave.
func (w *Watch) wasAway(s Sample) bool {
	gap := s.At - w.now.At
	return gap > s.Covers+1 || w.HangAfter > 0 && gap > max(w.HangAfter/2, 3*w.Interval).Seconds()
}

func (w *Watch) followWork() {
	if slices.ContainsFunc(w.now.GPUs, w.worksForJob) {
		if w.status.Trained {
			w.longestPause = max(w.longestPause, w.now.At-w.now.Covers-max(w.workedUntil, w.progress.timerResetAt))
		}
		w.workedUntil, w.workingFor = w.now.At, w.workingFor+w.now.Covers
		w.hasComputed = w.hasComputed || w.anyGPU(func(g GPU) bool { return g.State == Works && !g.maySpin() })
		w.progress.restart()
		w.ranks.forgetPlaces()
		return
	}
	w.workingFor = 0
	w.watchLoad()
}

// limit is the time without progress after which the job is hung.
func (w *Watch) limit() float64 {
	return cmp.Or(w.HangAfter.Seconds(), max(hangAfter, pauseFactor*w.longestPause))
}

// followHang begins a hang, lets it grow, or ends it.
func (w *Watch) followHang() {
	h := w.hang
	if h != nil && !h.Resumed && !w.isEnding {
		workedSince := w.workingFor == 0 && w.workedUntil > h.foundAt+resumeAfter
		h.Resumed = w.workingFor >= resumeAfter || workedSince || w.steppedAt > h.foundAt
	}
	if h == nil || h.IsOver {
		if w.isHung() {
			w.hang = w.describeHang()
		}
		return
	}
	if w.isEnding {
		h.To = w.now.At
		return
	}
	// A job that is torn down computes and writes too, so only progress that lasts ends a hang.
	if w.isQuiet() {
		h.progressSince = 0
	} else if h.progressSince == 0 && w.progress.at > h.foundAt {
		h.progressSince = w.progress.at
	}
	h.To = w.now.At - w.workingFor
	h.IsOver = h.Resumed || h.progressSince > 0 && w.progress.at-h.progressSince >= teardown
	if h.IsOver && !h.Resumed {
		h.To = h.progressSince
	}
}

func (w *Watch) judge() Status {
	s := Status{Trained: w.now.Trained, StillFor: w.now.At - w.workedUntil, Quiet: w.isQuiet()}
	switch {
	case w.hang != nil && !w.hang.IsOver:
		s.State, s.MayEnd = Hung, w.isHung() && w.isSafeToKill()
		return s
	case s.StillFor == 0 && w.workingFor > 0, s.Trained && w.steppedAt >= w.now.At-w.now.Covers:
		s.State = Alive
		return s
	case s.Trained:
		s.State = Stalled
	}
	long := cmp.Or(w.HangAfter.Seconds(), max(stallAfter, pauseFactor*w.longestPause))
	s.Moves = w.moves()
	s.IsLong = w.now.At-max(w.workedUntil, w.steppedAt, w.progress.timerResetAt) >= long && w.stallNeedsAlert()
	return s
}

// stillSpan runs from the last work to the latest sample.
func (w *Watch) stillSpan() timeline.Span { return timeline.Span{From: w.workedUntil, To: w.now.At} }
