package sample

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/gpuboard/gpuboard/internal/gpu"
	"github.com/gpuboard/gpuboard/metric"
)

// A device is what a watch remembers of a GPU or a MIG instance.
type device struct {
	expectations
	ecc       float64
	xids      int // how many Xid errors the job has had
	usedByJob bool
	dropped   []gpu.Impossible // from the last reading
}

// expectations are the metrics that a device has shown through the present source.
type expectations struct {
	described     bool // the user has been told what it does not support
	quick, detail []metric.Name
	gaps          [][]metric.Name // each holds the metrics that stopped at one sample
}

func (w *watch) device(id gpu.ID) *device {
	if w.gpus[id] == nil {
		w.gpus[id] = &device{ecc: math.NaN()}
	}
	return w.gpus[id]
}

// check completes a device's reading, and raises the troubles that it shows.
func (w *watch) check(id gpu.ID, d *metric.Device, s *metric.Snapshot) {
	g := w.device(id)
	lost := gpu.Lost(d)
	if lost && id.MIG == gpu.Whole {
		w.troubles.raise(key{metric.EventGPULost, id.GPU, ""}, fmt.Sprintf("no readings, since %v", d.Err), "readings are back")
	}
	if !lost {
		w.complete(id, g, d, s.Time)
	}
	if errors.Is(d.Err, gpu.ErrSuspended) {
		w.troubles.note(id.GPU, "no sensor is read while it is suspended, since that would wake it")
		return
	}
	if !lost {
		g.findGaps(d, s.Detail)
	}
	for _, gap := range g.gaps {
		if lost || g.missing(gap, d, s.Detail) {
			w.raiseGap(id, gap, d.Err)
		}
	}
	if count := d.Values.Get(metric.ECCErrors); !math.IsNaN(count) {
		if count > g.ecc {
			w.troubles.raise(key{metric.EventECC, id.GPU, ""}, "an uncorrected memory (ECC) error; results may be wrong", "")
		}
		g.ecc = count
	}
	if lost || id.MIG != gpu.Whole {
		return
	}
	if s.Detail && !g.described && gpu.IsBuiltIn(s.Source) {
		g.described = true
		w.describeUnsupported(g, d)
	}
}

// complete leaves out a reading's impossible values. Where the source gives the
// codes of Xid errors, their number replaces its counter, which knows nothing
// of the job's MIG instances.
func (w *watch) complete(id gpu.ID, g *device, d *metric.Device, at time.Time) {
	byCodes := g.xids > 0 && d.Values.Has(metric.XidErrors)
	if byCodes {
		d.Values.Set(metric.XidErrors, math.NaN())
	}
	g.dropped = w.checker.Check(id, d, at)
	w.noteImpossible(id.GPU, g.dropped)
	if byCodes {
		d.Values.Set(metric.XidErrors, float64(g.xids))
	}
}

// noteImpossible says, once for each metric, that values of it are left out.
func (w *watch) noteImpossible(index int, dropped []gpu.Impossible) {
	for _, note := range w.checker.Notes(dropped) {
		w.troubles.note(index, note)
	}
}

// answered reports whether the source gave a value, even if an impossible one.
func (g *device) answered(d *metric.Device, name metric.Name) bool {
	return d.Values.Has(name) || gpu.Includes(g.dropped, name)
}

func (w *watch) raiseGap(id gpu.ID, gap []metric.Name, err error) {
	names := join(gap)
	if id.MIG != gpu.Whole {
		names += fmt.Sprintf(" of MIG instance %d", id.MIG)
	}
	start := "cannot read " + names
	if err != nil {
		start += fmt.Sprintf(" (%v)", err)
	}
	w.troubles.raise(key{metric.EventMetricGap, id.GPU, names}, start, "can read "+names+" again")
}

// findGaps learns which metrics to expect, and notes those that have just stopped.
func (g *device) findGaps(d *metric.Device, detail bool) {
	expected := &g.quick
	if detail {
		expected = &g.detail
		g.gaps = slices.DeleteFunc(g.gaps, func(gap []metric.Name) bool { return !g.missing(gap, d, true) })
	}
	present := 0
	var stopped []metric.Name
	for _, name := range *expected {
		if d.Values.Has(name) {
			present++
		} else if !g.answered(d, name) && !g.inGap(name) {
			stopped = append(stopped, name)
		}
	}
	if stopped != nil {
		g.gaps = append(g.gaps, stopped)
	}
	if present == d.Values.Len() {
		return
	}
	for name := range d.Values.All() {
		// Without a total, used memory is a sum over processes, and comes and goes with them.
		comesAndGoes := name == metric.MemoryUsedGiB && !d.Values.Has(metric.MemoryTotalGiB)
		if !comesAndGoes && !slices.Contains(*expected, name) {
			*expected = append(*expected, name)
		}
	}
}

func (g *device) inGap(name metric.Name) bool {
	return slices.ContainsFunc(g.gaps, func(gap []metric.Name) bool { return slices.Contains(gap, name) })
}

// missing reports whether this sample shows that the gap goes on.
func (g *device) missing(gap []metric.Name, d *metric.Device, detail bool) bool {
	return slices.ContainsFunc(gap, func(name metric.Name) bool {
		return !g.answered(d, name) && (detail || slices.Contains(g.quick, name))
	})
}

// describeUnsupported says once what a GPU cannot tell, and why.
func (w *watch) describeUnsupported(g *device, d *metric.Device) {
	answered := func(name metric.Name) bool { return g.answered(d, name) }
	unsupported := slices.DeleteFunc([]metric.Name{
		metric.Load, metric.MemoryUtilization, metric.PowerW, metric.TemperatureC,
		metric.ClockSMMHz, metric.ClockMemoryMHz, metric.FanPercent, metric.ECCErrors,
	}, answered)
	explain := func(name metric.Name, applies bool, text string) {
		if i := slices.Index(unsupported, name); i >= 0 && applies {
			unsupported = slices.Delete(unsupported, i, i+1)
			w.troubles.note(d.Index, text)
		}
	}
	if len(d.Instances) == 0 && !slices.ContainsFunc([]metric.Name{metric.Load, metric.MemoryUsedGiB, metric.PowerW, metric.TemperatureC}, answered) {
		w.troubles.note(d.Index, "found, but the driver offers no metrics, as on Jetson, where tegrastats has them")
		return
	}
	explain(metric.Load, len(d.Instances) > 0, "no load, which the driver does not measure under MIG")
	explain(metric.MemoryUtilization, len(d.Instances) > 0, "no memory for the whole GPU, which takes privileges under MIG")
	explain(metric.MemoryUtilization, d.Err == nil, "no memory total, as where it is shared with the host (GB10); memory_used_gib is the sum over its processes")
	switch {
	case len(unsupported) == 0:
	case d.Err != nil:
		w.troubles.note(d.Index, fmt.Sprintf("no %s (%v)", join(unsupported), d.Err))
	case slices.Contains(unsupported, metric.Load): // the report needs it
		w.troubles.note(d.Index, fmt.Sprintf("no %s, which this GPU or driver does not offer", join(unsupported)))
	default:
		w.troubles.quietNote(d.Index, fmt.Sprintf("no %s, which this GPU or driver does not offer", join(unsupported)))
	}
}

func join(names []metric.Name) string {
	var texts []string
	for _, name := range names {
		texts = append(texts, string(name))
	}
	return strings.Join(texts, ", ")
}
