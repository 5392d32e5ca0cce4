package compare

import (
	"math"

	"github.com/gpuboard/gpuboard/internal/analysis"
)

const (
	// The noise is so many times the drifts of both runs. Those of one job then differ by
	// more in about one pair of a hundred, if their steps are independent.
	noisePerDrift = 2.4
	// leastPercent is the smallest change that is claimed. Two runs of one job differ
	// by about that much, for reasons that nothing within a run shows.
	leastPercent = 2
	// Jobs are not called the same where the noise is above this.
	samePercent = 5
	// A limit is not passed by the measured change alone where the noise is above this.
	gatePercent = 10
)

// A Verdict says how a job's speed compares with the baseline's.
type Verdict string

// The verdicts.
const (
	Faster  Verdict = "faster"
	Slower  Verdict = "slower"
	Same    Verdict = "same" // within a small noise
	Unknown Verdict = "unknown"
)

// A Change compares the time for the same work with the baseline's. Its numbers
// are NaN where the two cannot be compared.
type Change struct {
	Percent analysis.Number `json:"change_percent,omitzero"` // below 0 is faster
	// NoisePercent is by how much the slower of two equal jobs could seem so by chance.
	NoisePercent analysis.Number `json:"noise_percent,omitzero"`
	Verdict      Verdict         `json:"verdict"`
}

var noChange = Change{unknown, unknown, Unknown}

// newChange judges the ratio of a job's time to the baseline's, given the noise as a share.
func newChange(ratio, noise float64) Change {
	noise = max(noise, leastPercent/100.0)
	c := Change{Percent: analysis.Number(100 * (ratio - 1)), NoisePercent: analysis.Number(100 * noise), Verdict: Same}
	switch {
	case ratio > 1+noise:
		c.Verdict = Slower
	case ratio < 1/(1+noise):
		c.Verdict = Faster
	case c.NoisePercent > samePercent:
		c.Verdict = Unknown
	}
	return c
}

// changeOfPace compares two paces. A step of the job does size times the work of a step of the baseline.
func changeOfPace(baseline, job pace, size float64) Change {
	before, after := baseline.seconds, job.seconds/size
	whole := noisePerDrift * math.Hypot(baseline.drift, job.drift)
	steady := noisePerDrift * math.Hypot(baseline.steadyDrift, job.steadyDrift)
	// However the pauses fell, their luck explains no more than what they add to the change.
	byPauses := math.Abs(job.pause/size-baseline.pause) / min(before, after)
	return newChange(after/before, min(whole, steady+byPauses))
}

// Speed returns how many times as fast as the baseline the job is.
func (c Change) Speed() float64 { return 100 / float64(100+c.Percent) }

// HiddenPercent returns the largest change that the measured one and its noise leave possible.
func (c Change) HiddenPercent() float64 {
	return math.Abs(float64(c.Percent)) + float64(c.NoisePercent)
}

// Within reports whether the job is slower by the limit at most, and whether that
// can be judged. What cannot be judged is not within the limit.
func (c Change) Within(limitPercent float64) (within, judged bool) {
	limit := analysis.Number(limitPercent)
	atWorst := (100+c.Percent)*(1+c.NoisePercent/100) - 100
	switch {
	case c.Percent.IsZero():
		return false, false
	case atWorst <= limit:
		return true, true
	case c.Verdict == Slower && c.Percent > limit:
		return false, true
	case c.NoisePercent > gatePercent, c.Percent > max(limit, leastPercent):
		return false, false
	}
	return true, true
}
