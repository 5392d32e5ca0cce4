package picture

import (
	"fmt"
	"slices"
)

const minute, hour, day = 60, 3600, 86400

// roundSteps are the distances at which ticks may stand, up to a day.
var roundSteps = []int{1, 2, 5, 10, 15, 30, minute, 2 * minute, 5 * minute, 10 * minute, 15 * minute, 30 * minute, hour, 2 * hour, 3 * hour, 6 * hour, 12 * hour}

// A Tick is a round time since the start, such as "0s", "30s", "5m" or "1h30m".
type Tick struct {
	Column int
	Label  string
}

// Ticks returns ticks that stand at least so many columns apart.
func (a Axis) Ticks(apart int) (ticks []Tick) {
	least := float64(apart) * a.Width()
	step := day
	if i := slices.IndexFunc(roundSteps, func(s int) bool { return float64(s) >= least }); i >= 0 {
		step = roundSteps[i]
	}
	for float64(step) < least {
		step *= 2
	}
	for t := 0; float64(t) <= a.Seconds; t += step {
		ticks = append(ticks, Tick{a.Column(float64(t)), tickLabel(t)})
	}
	return ticks
}

func tickLabel(seconds int) (label string) {
	if seconds == 0 {
		return "0s"
	}
	for i, unit := range []int{day, hour, minute, 1} {
		if seconds >= unit {
			label, seconds = label+fmt.Sprintf("%d%c", seconds/unit, "dhms"[i]), seconds%unit
		}
	}
	return label
}
