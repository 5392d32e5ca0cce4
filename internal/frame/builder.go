package frame

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/gpuboard/gpuboard/internal/gpu"
	"github.com/gpuboard/gpuboard/internal/stats"
	"github.com/gpuboard/gpuboard/metric"
)

// A Builder makes the frames of one recording from its snapshots.
type Builder struct {
	start Start
	axis  *Axis
	pace  Pace

	began, last time.Time // of the first sample and the latest
	readAt      time.Time // when the GPUs last were
	tick        int64

	devices            []*device // in order
	listed             int       // how many of them a frame has described
	driver             Driver
	jobSeen            bool
	afterHole          bool // the GPUs' latest reading follows one
	node, host, byStep group
	working            group
	block              pointBlock
	inHand             nodeSample // between Sample and Finish
}

// A device is what a Builder remembers of a GPU or a MIG instance.
type device struct {
	Device
	group
	usedByJob   bool
	peakGiB     float64
	idleSeconds float64
	now         *metric.Device // nil where the sample in hand lacks it
}

// NewBuilder returns a Builder whose frames carry the steps that the axis is told of.
func NewBuilder(start Start, axis *Axis) *Builder {
	return &Builder{
		start: start, axis: axis, tick: -1,
		node: newGroup(metric.ScopeNode), host: newGroup(metric.ScopeHost, metric.ScopeJob), byStep: newGroup(metric.ScopeStep),
		working: newGroup(metric.ScopeNode),
	}
}

// Sample returns the frame for a snapshot, which Finish completes. A device that is listed without a
// value has a gap there; one that is not listed was just not read.
func (b *Builder) Sample(s *metric.Snapshot) *Frame {
	f := &Frame{Time: asStored(s.Time), Reading: s, Events: s.Events, Steps: b.steps(false)}
	if b.began.IsZero() {
		b.began, f.Start = s.Time, &b.start
	}
	b.last, b.tick = f.Time, max(b.tick+1, int64(s.Time.Sub(b.began)/time.Second))
	f.Tick = b.tick

	for _, d := range b.devices {
		d.now = nil
	}
	if len(s.Devices) > 0 {
		b.addGPUs(f, s)
	} else if s.Detail { // a slow source's last sample may be like this
		for _, d := range b.devices {
			f.addGPU(GPU{d.ID, d.flush(&b.block, ifSampled), math.NaN(), math.NaN()})
		}
	}
	b.addNode(f, s)
	b.host.add(&s.Host, 0)
	if s.Detail && s.Host.Len() > 0 {
		f.Host = b.host.flush(&b.block, always)
	}
	return f
}

// End returns the frame that closes the recording.
func (b *Builder) End(outcome Outcome) *Frame {
	return &Frame{Time: b.last, Tick: max(b.tick, 0), Steps: b.steps(true), End: &outcome}
}

// asStored rounds a time to the float64 of seconds that an event file holds.
func asStored(t time.Time) time.Time {
	seconds, fraction := math.Modf(float64(t.Unix()) + float64(t.Nanosecond())/1e9)
	return time.Unix(int64(seconds), int64(math.Round(fraction*1e9)))
}

func (f *Frame) addGPU(g GPU) {
	if len(g.Points) > 0 || !math.IsNaN(g.PowerW) || !math.IsNaN(g.MemoryBusy) {
		f.GPUs = append(f.GPUs, g)
	}
}

func (b *Builder) addGPUs(f *Frame, s *metric.Snapshot) {
	due := onEverySample
	if s.Detail {
		due = always
	}
	gap := s.Time.Sub(cmp.Or(b.readAt, s.Time)).Seconds()
	seconds, described, used := b.pace.Covers(gap, b.start.Interval.Seconds()), false, false
	b.readAt, b.afterHole = s.Time, seconds < gap
	if s.Source != "" && s.Source != b.driver.Source {
		b.driver = Driver{s.Source, s.DriverVersion, s.CUDAVersion}
		f.Driver, described = new(b.driver), true
	}
	f.GPUs = make([]GPU, 0, len(s.Devices))
	for id, reading := range gpu.All(s.Devices) {
		d := b.device(id)
		if b.afterHole {
			d.skipHole()
		}
		d.observe(reading, seconds)
		f.addGPU(GPU{id, d.flush(&b.block, due), b.roundPower(reading.Values.Get(metric.PowerW)), b.roundPercent(reading.Values.Get(metric.MemoryBusyPercent))})
		if identity := d.identify(reading); identity != d.Device {
			d.Device, described = identity, true
		}
		if reading.UsedByJob && !d.usedByJob {
			d.usedByJob, b.jobSeen, used = true, true, true
		}
	}
	for _, d := range b.devices {
		if described || len(b.devices) > b.listed {
			f.Devices = append(f.Devices, d.Device)
		}
		if used && d.usedByJob {
			f.JobGPUs = append(f.JobGPUs, d.ID)
		}
	}
	b.listed = len(b.devices)
}

// roundPower keeps a tenth of a watt at most, and three digits where that is
// fewer, since a live recording stores this number for every sample. An imported
// log has a point for every sample, which serves as it is.
func (b *Builder) roundPower(watts float64) float64 {
	switch {
	case b.start.Interval == 0:
		return float64(float32(watts))
	case watts < 100:
		return math.Round(watts*10) / 10
	}
	return math.Round(watts)
}

// roundPercent keeps a whole number in a live recording, as the driver gives it.
func (b *Builder) roundPercent(percent float64) float64 {
	if b.start.Interval == 0 {
		return float64(float32(percent))
	}
	return math.Round(percent)
}

func (b *Builder) device(id gpu.ID) *device {
	i, found := slices.BinarySearchFunc(b.devices, id, func(d *device, id gpu.ID) int { return d.ID.Compare(id) })
	if !found {
		d := &device{Device: Device{ID: id}, group: newGroup(metric.ScopeDevice), peakGiB: math.NaN(), idleSeconds: math.NaN()}
		b.devices = slices.Insert(b.devices, i, d)
	}
	return b.devices[i]
}

func (d *device) observe(reading *metric.Device, seconds float64) {
	d.now = reading
	d.add(&reading.Values, seconds)
	d.peakGiB = stats.Max(d.peakGiB, reading.Values.Get(metric.MemoryUsedGiB))
	if load := reading.Values.Get(metric.Load); load < gpu.IdleBelow {
		d.idleSeconds = stats.Max(d.idleSeconds, 0) + seconds
	} else if !math.IsNaN(load) {
		d.idleSeconds = stats.Max(d.idleSeconds, 0)
	}
}

// identify returns the device's description with what a reading adds to it.
// The reserve is taken once, and a name or UUID is never forgotten.
func (d *device) identify(reading *metric.Device) Device {
	next, v := d.Device, &reading.Values
	next.UUID, next.Name = cmp.Or(reading.UUID, d.UUID), cmp.Or(d.Name, reading.Name)
	next.LoadSticks = d.LoadSticks || reading.LoadSticks
	if reading.Board != "" && reading.InstanceID != "" {
		next.Board = reading.Board
	}
	next.PowerLimitW = stats.Max(d.PowerLimitW, v.Get(metric.PowerLimitW))
	if total := v.Get(metric.MemoryTotalGiB); total > 0 && (d.MemoryTotalGiB == 0 || next.UUID != d.UUID) {
		next.MemoryTotalGiB = total
		if reserved := total - v.Get(metric.MemoryUsedGiB) - v.Get(metric.MemoryFreeGiB); reserved > 0 {
			next.MemoryReservedGiB = math.Round(reserved*1024) / 1024
		}
	}
	return next
}

// addNode sums up the job's GPUs, or all where those are not known, for the
// node's charts and for the step axis.
func (b *Builder) addNode(f *Frame, s *metric.Snapshot) {
	nan := math.NaN()
	sum := nodeSample{time: s.Time, loadMin: nan, memoryGiB: nan, wasRead: len(s.Devices) > 0}
	var load, idle stats.Mean
	utilization, peak := nan, nan
	for _, d := range b.devices {
		if !b.counts(d) {
			continue
		}
		if d.now == nil {
			if d.ID.MIG == gpu.Whole {
				sum.powerW = nan
			}
			continue
		}
		v := &d.now.Values
		load.Add(v.Get(metric.Load))
		idle.Add(d.idleSeconds)
		sum.loadMin = stats.Min(sum.loadMin, v.Get(metric.Load))
		if d.ID.MIG == gpu.Whole && !b.meteredByAnother(d) {
			sum.powerW += v.Get(metric.PowerW) // NaN if any is: a sum with an unknown part is unknown
		}
		isSplit := len(d.now.Instances) > 0 && d.now.Instances[0].Values.Len() > 0
		if !isSplit { // or its instances hold its memory
			sum.memoryGiB = stats.Max(sum.memoryGiB, v.Get(metric.MemoryUsedGiB))
			utilization, peak = stats.Max(utilization, v.Get(metric.MemoryUtilization)), stats.Max(peak, d.peakGiB)
		}
	}
	sum.loadMean = load.Value()
	if sum.wasRead {
		b.node.set(metric.LoadMean, sum.loadMean)
		b.node.set(metric.LoadMin, sum.loadMin)
		b.node.set(metric.MemoryUtilizationMax, utilization)
		b.node.set(metric.PowerW, sum.powerW)
		b.node.set(metric.MemoryPeakGiB, peak)
		b.node.set(metric.IdleSeconds, idle.Value())
		f.Node = b.node.flush(&b.block, always)
	} else {
		sum.powerW = nan
	}
	if b.afterHole { // so no step's energy reaches across it
		sum.powerW = nan
	}
	b.inHand = sum
}

// counts reports whether a device is one of those that addNode sums up.
func (b *Builder) counts(d *device) bool { return d.usedByJob || !b.jobSeen }

// meteredByAnother reports whether d's power is part of that of another GPU that counts.
func (b *Builder) meteredByAnother(d *device) bool {
	if d.now.Board == "" || d.now.Values.Has(metric.PowerW) {
		return false
	}
	return slices.ContainsFunc(b.devices, func(other *device) bool {
		return b.counts(other) && other.now != nil && other.now.Board == d.now.Board && other.now.Values.Has(metric.PowerW)
	})
}

// Finish completes the latest sample with what only the analysis can tell: the
// mean load of the job's GPUs without their waiting, or NaN. Call it before the
// frame is shared.
func (b *Builder) Finish(f *Frame, workingPercent float64) {
	b.inHand.working = math.NaN()
	if b.inHand.wasRead {
		b.inHand.working = workingPercent
		b.working.set(metric.WorkingPercent, workingPercent)
		f.Node = append(f.Node, b.working.flush(&b.block, always)...)
	}
	b.axis.add(b.inHand)
}

func (b *Builder) steps(end bool) (steps []Step) {
	for _, p := range b.axis.take(end) {
		step := Step{Time: asStored(p.time), Step: p.step, Loss: p.loss.value, HasLoss: p.loss.known}
		if p.samples > 0 {
			b.byStep.set(metric.LoadMean, p.load.Value())
			b.byStep.set(metric.LoadMin, p.loadMin)
			b.byStep.set(metric.MemoryPeakGiB, p.memory)
			b.byStep.set(metric.SecondsPerStep, p.secondsPerStep)
			if !p.lacksPower {
				b.byStep.set(metric.JoulesPerStep, p.power.Value()*p.secondsPerStep)
			}
			b.byStep.set(metric.WorkingPercent, p.working.Value())
			step.Points = b.byStep.flush(&b.block, always)
		}
		steps = append(steps, step)
	}
	return steps
}
