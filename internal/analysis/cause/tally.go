package cause

import (
	"iter"
	"slices"
	"time"

	"github.com/gpuboard/gpuboard/internal/analysis/timeline"
	"github.com/gpuboard/gpuboard/internal/frame"
)

const (
	// Lost time is shared once there are poolSightings, or after poolSeconds. To see the
	// order of a loop, with its short steps, takes loopSightings.
	poolSightings, loopSightings, poolSeconds = 100, 240, 30
	// A standstill is a pause from pauseSeconds on, and is shared that often.
	pauseSeconds = 9
	// Samples without sightings are shared only between two that have some, and lie
	// at most this far apart. A job that is exiting has no stack, and no line is at fault.
	maxUnseenSeconds = 6
	// A sighting has no claim if its GPU lost less than this share of the sample,
	// which is what the gaps between the kernels of a full queue come to.
	leastLoss = 0.015
	// Beyond maxCauses, a new line counts only for its phase.
	maxCauses = 512
)

// A Sample is what the budget has found at one sample, and where the ranks were seen.
type Sample struct {
	timeline.Span
	GPUs      []GPU // the job's
	Begun     bool  // any of them has been active
	Sightings []frame.Sighting
}

// A GPU is one GPU at one sample.
type GPU struct {
	Index       int
	Lost        float64 // seconds
	Spun        float64 // of Lost, in which it waited for a peer under load
	Idle, Spins bool
}

// ranks yields the sightings that are not of workers.
func (s *Sample) ranks() iter.Seq[*frame.Sighting] {
	return func(yield func(*frame.Sighting) bool) {
		for i := range s.Sightings {
			if sighting := &s.Sightings[i]; !sighting.Worker && !yield(sighting) {
				return
			}
		}
	}
}

// spinsThrough reports whether the GPU did next to nothing else in a sample of so many seconds.
func (g GPU) spinsThrough(seconds float64) bool {
	const nearlyAll = 0.9
	return g.Spins || g.Spun > nearlyAll*seconds
}

// idleShare returns the share of a sample of so many seconds in which the GPU had nothing to run.
func (g GPU) idleShare(seconds float64) float64 {
	if g.Spins {
		return 0
	}
	return min(max(g.Lost-g.Spun, 0)/seconds, 1)
}

// A Tally adds up the causes of one run.
type Tally struct {
	training, standstill, startup pool
	stillSince                    float64
	hasSpun                       bool    // in this standstill
	seenAt, lostUnseen            float64 // the end of the latest sample with sightings, and the GPU time lost since

	records          records
	ambiguousSeconds float64 // the GPU-seconds that were seen in pools with ambiguous claims
	line             timeline.Line[cell]

	buffers loopBuffers

	profile Profile
	// sinceWork is the profile since the GPUs last worked. It is training only if they work again.
	sinceWork Profile
}

// NewTally returns a Tally whose timeline has so many cells at most.
func NewTally(cells int) *Tally {
	return &Tally{records: records{index: map[key]int{}}, line: timeline.New[cell](cells)}
}

// Add takes the next sample.
func (t *Tally) Add(s Sample) {
	if !s.Begun { // which GPUs the job will use shows later, so time is counted for one
		s.GPUs = []GPU{{Index: frame.AnyGPU, Lost: s.Seconds(), Idle: true}}
		t.gather(&t.startup, &s)
		t.stillSince = s.To
		return
	}
	if t.startup.lost > 0 {
		t.startup.lost *= float64(len(s.GPUs))
		t.close(&t.startup)
	}
	if slices.ContainsFunc(s.GPUs, func(g GPU) bool { return !g.Idle && !g.spinsThrough(s.Seconds()) }) {
		t.close(&t.standstill)
		t.profile.merge(t.sinceWork)
		t.stillSince, t.hasSpun, t.sinceWork = s.To, false, Profile{}
		t.gather(&t.training, &s)
		if t.training.isFull() {
			t.close(&t.training)
		}
		return
	}
	t.hasSpun = t.hasSpun || slices.ContainsFunc(s.GPUs, func(g GPU) bool { return g.spinsThrough(s.Seconds()) })
	t.gather(&t.standstill, &s)
	if t.standstill.Seconds() >= pauseSeconds {
		t.close(&t.standstill)
	}
}

func (t *Tally) gather(p *pool, s *Sample) {
	var lost float64
	for _, g := range s.GPUs {
		lost += g.Lost
	}
	p.Span = p.Union(s.Span)
	seen := 0
	for sighting := range s.ranks() {
		seen += sighting.Count
	}
	if seen == 0 || s.Seconds() == 0 || len(s.GPUs) == 0 {
		t.lostUnseen += lost
		return
	}
	standsFor, lostBefore := s.Seconds(), 0.0
	if s.From-t.seenAt <= maxUnseenSeconds {
		standsFor, lostBefore = max(s.To-t.seenAt, standsFor), t.lostUnseen
	}
	t.seenAt, t.lostUnseen = s.To, 0
	t.seeWorkers(s)
	if p.see(s, seen) {
		p.lost, p.lostInSight = p.lost+lostBefore+lost, p.lostInSight+lost
	}
	if len(p.claims) > maxCauses { // only a start-up gathers for so long
		p.claims = slices.DeleteFunc(p.claims, func(c claim) bool { return c.samples < p.sightings/maxCauses+minSamples })
	}
	profile := t.profileOf(p)
	if profile == nil {
		return
	}
	// Stacks are read more often while time is lost, so a sighting counts by the time that it stands for.
	for sighting := range s.ranks() {
		profile.add(new(spotOf(sighting)), Time{Seconds: standsFor * float64(len(s.GPUs)*sighting.Count) / float64(seen), Samples: sighting.Count})
	}
}

// profileOf returns the profile that a pool's samples belong to, or nil.
func (t *Tally) profileOf(p *pool) *Profile {
	switch p {
	case &t.training:
		return &t.profile
	case &t.standstill:
		return &t.sinceWork
	}
	return nil
}

// seeWorkers counts the sightings of workers for the line at which their rank waited.
func (t *Tally) seeWorkers(sample *Sample) {
	for rank := range sample.ranks() {
		if rank.Place.Wait != frame.ForWorkers {
			continue
		}
		i := t.records.find(keyOf(rank.Place))
		r := &t.records.all[i]
		if rank.Workers > 0 {
			r.workerCount.add(rank.Workers, float64(rank.Count))
		}
		for _, s := range sample.Sightings {
			if s.Worker && s.Rank == rank.Rank && s.Place.File != "" { // a worker with nothing to do is in no code of the user's
				r.workers.add(Line(s.Place.Call), float64(s.Count))
			}
		}
	}
}

// close shares a pool's lost time, and empties it.
func (t *Tally) close(p *pool) {
	if p.lostInSight > 0 && p == &t.training {
		p.shareTraining(&t.buffers)
	} else if p.lostInSight > 0 {
		p.shareStandstill()
	}
	isPause := p == &t.standstill && (t.hasSpun || p.To-t.stillSince >= pauseSeconds)
	hasAmbiguous := slices.ContainsFunc(p.claims, func(c claim) bool { return c.ambiguous })
	for k := range p.claims {
		c := &p.claims[k]
		if hasAmbiguous {
			t.ambiguousSeconds += c.seconds
		}
		if c.given <= 0 && !c.ambiguous {
			continue
		}
		i := t.records.find(c.key())
		t.records.all[i].add(c, isPause)
		t.line.Add(c.during, func(seconds float64) cell {
			return cell{{seconds: float32(c.given * seconds / c.during.Seconds()), cause: uint16(i), inPause: isPause}}
		})
		if profile := t.profileOf(p); profile != nil && !c.ambiguous {
			profile.add(&c.spot, Time{Lost: c.given})
		}
	}
	*p = pool{claims: p.claims[:0]}
}

// ByPhase returns the time that each phase has lost, which only ever grows.
func (t *Tally) ByPhase() (losses []frame.Loss) {
	for _, r := range t.records.all {
		if r.seconds == 0 {
			continue
		}
		i := slices.IndexFunc(losses, func(l frame.Loss) bool { return l.Phase == r.phase })
		if i < 0 {
			i, losses = len(losses), append(losses, frame.Loss{Phase: r.phase})
		}
		losses[i].Seconds += r.seconds
	}
	return losses
}

// Flush shares the time that is still pooled, at the end of a run.
func (t *Tally) Flush() {
	t.close(&t.training)
	t.close(&t.standstill)
	t.training.claims, t.standstill.claims, t.buffers = nil, nil, loopBuffers{} // a report may hold hundreds of runs
}

// Flushed returns a copy that has been flushed, for a report on a run that may go on.
func (t *Tally) Flushed() *Tally {
	c := *t
	c.records, c.line, c.profile, c.sinceWork = t.records.clone(), t.line.Clone(), t.profile.clone(), t.sinceWork.clone()
	c.training.claims, c.standstill.claims, c.startup.claims = slices.Clone(t.training.claims), slices.Clone(t.standstill.claims), slices.Clone(t.startup.claims)
	c.buffers = loopBuffers{}
	c.Flush()
	return &c
}

// Causes returns the causes, the costliest first, which lost no more than the given
// time. Lines that were seen too seldom count for their phase alone.
func (t *Tally) Causes(lost float64) []Cause {
	var causes []Cause
	hasAmbiguous := false
	for _, c := range t.records.causes(t.ambiguousSeconds) {
		if !c.Ambiguous || !hasAmbiguous {
			causes, hasAmbiguous = append(causes, *c), hasAmbiguous || c.Ambiguous
		}
	}
	if total := Total(causes); total > lost {
		for i := range causes {
			causes[i].Seconds, causes[i].inPauses = causes[i].Seconds*lost/total, causes[i].inPauses*lost/total
		}
	}
	return slices.DeleteFunc(Sum(causes), func(c Cause) bool { return c.Samples < minSamples || c.Seconds < time.Millisecond.Seconds() })
}

// Profile returns the profile of a Tally that has been flushed, and gets no more samples.
func (t *Tally) Profile() Profile { return t.profile }
