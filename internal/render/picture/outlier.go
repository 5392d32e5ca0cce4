package picture

import (
	"fmt"
	"math"
	"slices"

	"github.com/gpuboard/gpuboard/internal/analysis/budget"
	"github.com/gpuboard/gpuboard/internal/analysis/timeline"
	"github.com/gpuboard/gpuboard/internal/plain"
	"github.com/gpuboard/gpuboard/internal/stats"
)

// A GPU stands out if a part of its budget differs from the median by oddSeconds, and
// by oddShare of all its time. For a standstill it is oddShare of the median standstill,
// so that one short stall in a week sets a node apart.
const oddSeconds, oddShare = 10, 0.1

// A sensor's value stands out only beyond oddDeviations median deviations, which is four standard
// deviations: among thousands of healthy GPUs, some are always the warmest.
const oddDeviations = 6

// A deviation is a way in which a GPU can differ from its peers. The worst comes first.
type deviation int

const (
	faulty deviation = iota
	hot
	slowClock
	oddBudget
	oddPower
	numDeviations
)

// A reason says how a GPU differs from its peers. It is zero if it does not.
type reason struct {
	size float64 // for ranking, among those of one deviation
	text string
	part budget.Part // of which it has most to spare, for oddBudget
}

// reasons has one for each deviation.
type reasons [numDeviations]reason

func (r *reasons) add(t deviation, found reason) {
	if found.size > r[t].size {
		r[t] = found
	}
}

// worst returns numDeviations for a GPU like its peers.
func (r *reasons) worst() (t deviation) {
	for t < numDeviations && r[t].size == 0 {
		t++
	}
	return t
}

// A profile is what a device is compared by, in one start.
type profile struct {
	device               *Device
	model                string
	budget               budget.Budget
	faults               int
	celsius, clock, watt float64
}

// sensors are compared among GPUs of one model. Each has the least difference that healthy
// ones do not show: a place in the chassis is worth some degrees, and chips vary by some percent.
var sensors = []struct {
	deviation deviation
	format    string
	value     func(*profile) float64
	beyond    func(own, median float64) bool
}{
	{hot, "%.0f °C against %.0f", func(p *profile) float64 { return p.celsius }, func(own, median float64) bool { return own >= median+10 }},
	{slowClock, "%.0f MHz against %.0f", func(p *profile) float64 { return p.clock }, func(own, median float64) bool { return own <= 0.9*median }},
	{oddPower, "%.0f W against %.0f", func(p *profile) float64 { return p.watt }, func(own, median float64) bool { return math.Abs(own-median) >= 0.15*median }},
}

// outliers compares each device with those that ran beside it.
func outliers(devices []*Device) map[*Device]*reasons {
	found := map[*Device]*reasons{}
	note := func(p *profile, t deviation, r reason) {
		if r.size > 0 {
			if found[p.device] == nil {
				found[p.device] = &reasons{}
			}
			found[p.device].add(t, r)
		}
	}
	for _, peers := range profilesByStart(devices) {
		usual, byModel := medianBudget(peers), map[string][]*profile{}
		for _, p := range peers {
			note(p, faulty, reason{size: float64(p.faults), text: plain.Count(p.faults, "fault")})
			note(p, oddBudget, compareBudgets(p.budget, usual))
			byModel[p.model] = append(byModel[p.model], p)
		}
		for _, alike := range byModel {
			for _, s := range sensors {
				usual := median(alike, s.value)
				spread := median(alike, func(p *profile) float64 { return math.Abs(s.value(p) - usual) })
				for _, p := range alike {
					if own := s.value(p); s.beyond(own, usual) && math.Abs(own-usual) > oddDeviations*spread {
						note(p, s.deviation, reason{size: math.Abs(own - usual), text: fmt.Sprintf(s.format, own, usual)})
					}
				}
			}
		}
	}
	return found
}

func profilesByStart(devices []*Device) map[int][]*profile {
	byStart := map[int][]*profile{}
	for _, d := range devices {
		var p *profile
		longest := 0.0
		for i, u := range d.Uses {
			if i == 0 || u.start != d.Uses[i-1].start {
				p, longest = &profile{device: d, model: u.Name, celsius: math.NaN()}, -1
				byStart[u.start] = append(byStart[u.start], p)
			}
			p.budget, p.faults, p.celsius = p.budget.Plus(u.Budget), p.faults+u.Faults, stats.Max(p.celsius, float64(u.TemperatureMaxC))
			if seconds := float64(u.run.Seconds); seconds > longest {
				p.clock, p.watt, longest = u.ClockMHz, u.row.PowerW.Mean(timeline.Span{To: seconds}), seconds
			}
		}
	}
	return byStart
}

// median leaves out unknown values, and is NaN if all are.
func median(peers []*profile, value func(*profile) float64) float64 {
	var values []float64
	for _, p := range peers {
		if v := value(p); !math.IsNaN(v) {
			values = append(values, v)
		}
	}
	if len(values) == 0 {
		return math.NaN()
	}
	slices.Sort(values)
	return values[len(values)/2]
}

func medianBudget(peers []*profile) (b budget.Budget) {
	for part := range b {
		b[part] = median(peers, func(p *profile) float64 { return p.budget[part] })
	}
	return b
}

func compareBudgets(own, usual budget.Budget) (r reason) {
	for part := range budget.NumParts {
		scale := usual.Total()
		if slices.Contains(standstills, part) {
			scale = usual[part]
		}
		if difference := math.Abs(own[part] - usual[part]); difference >= max(oddSeconds, oddShare*scale) {
			r.size = max(r.size, difference)
		}
		if own[part]-usual[part] > own[r.part]-usual[r.part] {
			r.part = part
		}
	}
	if r.size == 0 {
		return reason{}
	}
	what, seconds, against := r.part.String(), own[r.part], usual[r.part]
	if missing := usual.Total() - own.Total(); missing > 2*(seconds-against) {
		what, seconds, against = "recorded", own.Total(), usual.Total()
	}
	r.text = fmt.Sprintf("%s %s against %s", what, plain.Duration(seconds), plain.Duration(against))
	return r
}
