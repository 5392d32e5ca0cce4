package prometheus

import (
	"cmp"
	"context"
	"maps"
	"strconv"
	"sync"
	"time"

	"github.com/gpuboard/gpuboard/internal/analysis"
	"github.com/gpuboard/gpuboard/internal/analysis/budget"
	"github.com/gpuboard/gpuboard/internal/analysis/life"
	"github.com/gpuboard/gpuboard/internal/frame"
	"github.com/gpuboard/gpuboard/internal/gpu"
	"github.com/gpuboard/gpuboard/metric"
)

const (
	// A sample is stale after this many of its intervals, and minFresh at least.
	freshIntervals = 3
	minFresh       = 10 * time.Second
	// Scrapes that come within this time of each other share one page, so that no
	// client can keep the analysis from the sampling loop.
	pageLife = 250 * time.Millisecond
	maxLabel = 200 // characters
)

// Options describe a recording.
type Options struct {
	LogDir, Name string // which, with PID, tell it from others on the machine
	PID          int
	Interval     time.Duration
	DetailEvery  int
	Progress     func() analysis.Progress
}

// An Exporter keeps the latest of a recording's frames. It is safe for concurrent use.
type Exporter struct {
	Options

	mu              sync.Mutex
	latest          *frame.Frame // the last sample
	gpus, gpuDetail *frame.Frame // the last that read the GPUs, and the last such detail sample
	host            *frame.Frame
	quick           map[metric.Name]bool // what samples other than detail samples have read
	step            *frame.Step
	point           *frame.Step // the last step that had points
	counted         budget.Budget
	page            []byte
	pageAt          time.Time
}

// New returns an Exporter that has nothing to show yet.
func New(o Options) *Exporter { return &Exporter{Options: o, quick: map[metric.Name]bool{}} }

// Write takes the next frame.
func (e *Exporter) Write(_ context.Context, f *frame.Frame) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	for i := range f.Steps {
		e.step = &f.Steps[i]
		if len(e.step.Points) > 0 {
			e.point = e.step
		}
	}
	s := f.Reading
	if s == nil {
		return nil
	}
	e.latest = f
	if s.Host.Len() > 0 {
		e.host = f
	}
	if len(s.Devices) > 0 {
		e.gpus = f
		if s.Detail {
			e.gpuDetail = f
		} else {
			for name := range s.Devices[0].Values.All() {
				e.quick[name] = true
			}
		}
	}
	return nil
}

// Page returns the metrics in the text format. The caller must not change it.
func (e *Exporter) Page() []byte {
	e.mu.Lock()
	defer e.mu.Unlock()
	if now := time.Now(); now.Sub(e.pageAt) >= pageLife || e.page == nil {
		e.page, e.pageAt = e.render(now), now
	}
	return e.page
}

// fresh returns the frame, or nil if several of the given periods have passed since.
func fresh(f *frame.Frame, period time.Duration, now time.Time) *frame.Frame {
	if f == nil || now.Sub(f.Reading.Time) > max(freshIntervals*period, minFresh) {
		return nil
	}
	return f
}

func (e *Exporter) render(now time.Time) []byte {
	if e.latest == nil {
		return nil
	}
	p := page{labels: label("logdir", e.LogDir) + "," + label("name", e.Name) + "," + label("pid", strconv.Itoa(e.PID))}
	p.add(sampleTime, "", float64(e.latest.Time.UnixMilli())/1000)
	if fresh(e.latest, e.Interval, now) == nil {
		return p.text
	}
	detailPeriod := e.Interval * time.Duration(e.DetailEvery)
	gpus, host := fresh(e.gpus, e.Interval, now), fresh(e.host, detailPeriod, now)
	devices := e.devices(gpus, fresh(e.gpuDetail, detailPeriod, now))
	for _, d := range devices {
		p.add(gpuInfo, d.labels+d.identity, 1)
	}
	e.addGPUUp(&p, gpus != nil)
	for _, row := range metric.All() {
		family, scale := familyOf(row)
		switch {
		case row.Scope == metric.ScopeDevice:
			for _, d := range devices {
				p.add(family, d.labels, scale*d.values.Get(row.Name))
			}
		case row.Scope == metric.ScopeNode && gpus != nil:
			p.add(family, "", scale*gpus.Node.Get(row.Name))
		case row.Scope == metric.ScopeStep && e.point != nil:
			p.add(family, "", scale*e.point.Points.Get(row.Name))
		case (row.Scope == metric.ScopeHost || row.Scope == metric.ScopeJob) && host != nil:
			p.add(family, "", scale*host.Host.Get(row.Name))
		}
	}
	if e.step != nil {
		p.add(step, "", float64(e.step.Step))
	}
	e.addProgress(&p, e.Progress())
	return p.text
}

// addGPUUp has a line for each GPU that was ever read, since no alert fires on a series that vanishes.
func (e *Exporter) addGPUUp(p *page, isFresh bool) {
	if e.gpus == nil {
		return
	}
	for _, d := range e.gpus.Reading.Devices {
		isRead := d.Err == nil || d.Values.Len() > 0
		p.add(gpuUp, ","+label("gpu", strconv.Itoa(d.Index)), oneIf(isFresh && isRead))
	}
}

func oneIf(b bool) float64 {
	if b {
		return 1
	}
	return 0
}

func (e *Exporter) addProgress(p *page, progress analysis.Progress) {
	p.add(hung, "", oneIf(progress.Life.State == life.Hung))
	p.add(stalled, "", oneIf(progress.Life.IsLong))
	e.counted = catchUp(e.counted, progress.Budget)
	for part := range budget.NumParts {
		p.add(gpuSeconds, ","+label("part", part.String()), e.counted[part])
	}
	for _, loss := range progress.Losses {
		p.add(lost, ","+label("phase", loss.Phase), loss.Seconds)
	}
}

// catchUp moves counters toward a budget, so that they add up to it and none falls. The
// analysis can move past time to another part, as when spinning turns out to be waiting.
// The new time then goes to the parts that are behind.
func catchUp(counted, actual budget.Budget) budget.Budget {
	var behind budget.Budget
	for part := range behind {
		behind[part] = max(actual[part]-counted[part], 0)
	}
	if added := actual.Total() - counted.Total(); added > 0 && behind.Total() > 0 {
		for part := range counted {
			counted[part] += behind[part] * added / behind.Total()
		}
	}
	return counted
}

type device struct {
	labels, identity string
	values           metric.Values
}

// devices gives each GPU's latest reading. What only a detail sample reads comes
// from the last of those, and so do the totals, which count as the charts do.
func (e *Exporter) devices(latest, detail *frame.Frame) (all []device) {
	if latest == nil {
		return nil
	}
	detailed := map[gpu.ID]*metric.Device{}
	if detail != nil {
		detailed = maps.Collect(gpu.All(detail.Snapshot().Devices))
	}
	for id, reading := range gpu.All(latest.Reading.Devices) {
		d := device{labels: "," + label("gpu", strconv.Itoa(id.GPU)), identity: "," + label("uuid", reading.UUID) + "," + label("model", reading.Name)}
		if id.MIG != gpu.Whole {
			d.labels += "," + label("mig", strconv.Itoa(id.MIG))
		}
		if reading.Values.Len() > 0 {
			d.values = e.merge(reading.Values, cmp.Or(detailed[id], &metric.Device{}))
		}
		all = append(all, d)
	}
	return all
}

func (e *Exporter) merge(v metric.Values, detail *metric.Device) metric.Values {
	for name, value := range detail.Values.All() {
		if !v.Has(name) && !e.quick[name] {
			v.Set(name, value)
		}
	}
	for name := range v.All() {
		if frame.IsTotal(name) {
			v.Set(name, 0) // the driver's own count has another origin, and a chart leaves out a count of 0
		}
	}
	for name, value := range detail.Totals.All() {
		v.Set(name, value)
	}
	return v
}
