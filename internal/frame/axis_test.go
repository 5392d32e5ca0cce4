package frame

import (
	"fmt"
	"math"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func at(second float64) time.Time { return time.UnixMilli(1e12 + int64(second*1000)) }

func TestALateFlushOnlyPostponesPoints(t *testing.T) {
	a := NewAxis()
	for second, load := range []float64{0, 0, 90, 100, 0, 0, 90, 80, 70} {
		a.add(nodeSample{time: at(float64(second)), loadMean: load, loadMin: load, memoryGiB: float64(second), powerW: 100})
	}
	// Step 21 has no sample of its own, and step 20 is logged twice.
	for _, mark := range [][2]float64{{1.5, 10}, {3.5, 20}, {3.6, 20}, {3.7, 21}, {6.5, 30}, {7.5, 5}, {8.5, 6}} {
		a.Mark(at(mark[0]), int64(mark[1]))
	}
	got := ""
	for _, p := range a.take(false) {
		if p.samples == 0 {
			got += fmt.Sprintf("%d opens; ", p.step)
			continue
		}
		got += fmt.Sprintf("%d: mean %g, min %g, %g GiB, %g s; ", p.step, p.load.Value(), p.loadMin, p.memory, p.secondsPerStep)
	}
	if want := "10 opens; 20: mean 95, min 90, 3 GiB, 0.2 s; 30: mean 30, min 0, 6 GiB, 0.3 s; 5 opens; 6: mean 70, min 70, 8 GiB, 1 s; "; got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestMemoryIsBoundedAndNoSampleIsLost(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		n := rapid.IntRange(1, 20*capacity).Draw(t, "samples")
		dip := rapid.IntRange(1, n).Draw(t, "dip")
		a := NewAxis()
		a.Mark(at(0), 0)
		for i := 1; i <= n; i++ {
			load := float64(100 * min(1, (i-dip)*(i-dip)))
			a.add(nodeSample{time: at(float64(i)), loadMean: load, loadMin: load})
			if len(a.waiting) > capacity {
				t.Fatalf("%d samples wait", len(a.waiting))
			}
		}
		a.Mark(at(float64(n)), 1)
		if p := a.take(false)[1]; p.loadMin != 0 || p.load.Value() != float64(100*(n-1))/float64(n) {
			t.Fatalf("the point is %+v", p)
		}
	})
}

func TestTheStepAtWhichTheLossTurnsNaNHasAPoint(t *testing.T) {
	a := NewAxis()
	for step, loss := range []float64{2, 2, math.NaN(), math.NaN(), 2, math.NaN()} { // all between two samples
		a.SetLoss(loss)
		a.Mark(at(float64(step)/10), int64(step))
	}
	if points := a.take(false); len(points) != 2 || points[1].step != 2 || !points[1].loss.isBad() {
		t.Errorf("the points are %+v", points)
	}
}
