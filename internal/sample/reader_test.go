package sample

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gpuboard/gpuboard/internal/gpu"
	"github.com/gpuboard/gpuboard/internal/testutil/logtest"
	"github.com/gpuboard/gpuboard/metric"
)

func TestAFirstReadingThatMakesProgressIsNotHung(t *testing.T) {
	for stuck, want := range map[time.Duration]bool{0: false, firstTimeout: true} {
		synctest.Test(t, func(t *testing.T) {
			r := newReader()
			go r.run(t.Context(), Source{Read: func(_ context.Context, request gpu.Request) (metric.Snapshot, error) {
				for i := range 8 {
					request.Progress.Advance(0)
					time.Sleep(3 * time.Second)
					if i == 2 {
						time.Sleep(stuck)
					}
				}
				return metric.Snapshot{}, nil
			}})
			calledHung := false
			for r.ask(time.Now(), true); len(r.results) == 0; time.Sleep(time.Second) {
				r.ask(time.Now(), false)
				calledHung = calledHung || r.overdue(time.Now())
			}
			// A reading that has hung stays late, though it made progress afterwards.
			late := errors.Is(r.finish(<-r.results).err, errHung)
			logtest.Equal(t, "hung, late, and a fault", []bool{calledHung, late, r.stop() != nil}, []bool{want, want, want})
		})
	}
}
