package frame

import (
	"slices"
	"testing"
)

func TestHowLongASampleCounts(t *testing.T) {
	for name, tt := range map[string]struct {
		interval     float64
		gaps, covers []float64
	}{
		"a late sample":            {1, []float64{1, 10, 1}, []float64{1, 10, 1}},
		"a hole":                   {1, []float64{1, 11, 1}, []float64{1, 1, 1}},
		"a clock that steps back":  {1, []float64{1, -3600, 1}, []float64{1, 0, 1}},
		"a slower pace that lasts": {1, []float64{1, 1, 60, 60, 60}, []float64{1, 1, 1, 60, 60}},
		"an hourly log":            {0, []float64{3600, 3600}, []float64{3600, 3600}},
		"a first gap beyond that":  {0, []float64{3601, 5}, []float64{0, 5}},
	} {
		var p Pace
		var covers []float64
		for _, gap := range tt.gaps {
			covers = append(covers, p.Covers(gap, tt.interval))
		}
		if !slices.Equal(covers, tt.covers) {
			t.Errorf("%s: the samples cover %v, want %v", name, covers, tt.covers)
		}
	}
}
