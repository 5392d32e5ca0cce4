package format

import (
	"encoding/json"
	"slices"
	"strconv"
	"time"

	"github.com/gpuboard/gpuboard/internal/frame"
	"github.com/gpuboard/gpuboard/internal/gpu"
	"github.com/gpuboard/gpuboard/internal/stats"
	"github.com/gpuboard/gpuboard/metric"
	"github.com/gpuboard/gpuboard/tfevents"
)

// An Encoder turns the frames of one recording into events, each of which is
// valid until the next call. The zero value is ready to use.
type Encoder struct {
	Segment time.Duration // the longest, where the recording is written in segments

	facts     frame.Facts // all that hold
	repeat    bool        // them in the next event
	rebase    bool        // the totals in the next event
	firstTick int64

	charts  cycleMap[key, chart]
	places  placeNumbers // that the file has named
	notices notices
	event   tfevents.Event

	// Buffers, for the facts that come with every sample.
	watts       []float64
	bytes, json []byte
}

type chart struct {
	tag, help string
	// For a running total, origin is what earlier files have counted, and last is
	// its latest value.
	origin, last float64
}

// Continue prepares for a caller's Writer, which may hold earlier recordings: the
// time axis carries on above theirs. It returns the last step of their by_step charts.
func (e *Encoder) Continue(w *tfevents.Writer) (lastStep int64, ok bool) {
	for _, tag := range []string{FactPrefix + "end", Tag(metric.ScopeNode, metric.LoadMean)} {
		if tick, ok := w.LastStep(tag); ok {
			e.firstTick = max(e.firstTick, tick+1)
		}
	}
	return w.LastStep(Tag(metric.ScopeStep, metric.SecondsPerStep))
}

// Repeat makes the next event carry every fact that holds, as the first of a file must.
func (e *Encoder) Repeat() { e.repeat = true }

// Restart prepares for a file that will be read without those before it. Its
// running totals start from zero, and it repeats no event.
func (e *Encoder) Restart() { e.repeat, e.rebase, e.notices = true, true, nil }

// Encode returns the event for all of a frame but its steps and its end. It may be empty.
func (e *Encoder) Encode(f *frame.Frame) tfevents.Event {
	changed := f.Facts
	e.facts.Update(changed)
	if e.repeat {
		changed = e.facts
	}
	if e.repeat || changed.Start != nil {
		e.places = placeNumbers{}
	}
	if e.rebase {
		e.restartTotals(f)
	}
	e.repeat, e.rebase = false, false

	e.begin(f.Time, e.firstTick+f.Tick)
	for _, g := range f.GPUs {
		e.points(key{scope: metric.ScopeDevice, id: g.ID}, g.Points)
	}
	e.points(key{scope: metric.ScopeNode}, f.Node)
	e.points(key{scope: metric.ScopeHost}, f.Host)
	for _, loss := range f.Losses {
		e.points(key{scope: scopeLost}, frame.Points{{Name: metric.Name(loss.Phase + "_seconds"), Value: loss.Seconds}})
	}
	e.standing(changed)
	e.readings(f.GPUs)
	e.signs(f.Signs)
	if !f.Activity.IsZero() {
		e.fact("activity", Fact{Activity: storeActivity(f.Activity)})
	}
	for _, happened := range f.Events {
		e.fact("event", Fact{Event: new(event(happened))})
	}
	if len(f.Events) > 0 {
		e.markdown(EventsTag, e.notices.add(f))
	}
	if len(f.Stacks) > 0 {
		e.markdown(StacksTag, describeStacks(f))
	}
	if f.Report != "" {
		e.markdown(ReportTag, f.Report)
	}
	if f.Picture != nil {
		e.event.Images = []tfevents.Image{{Tag: TimelineTag, PNG: f.Picture}}
	}
	return e.event
}

// EncodeEnd returns the event for a frame's end.
func (e *Encoder) EncodeEnd(f *frame.Frame) tfevents.Event {
	e.begin(f.Time, e.firstTick+f.Tick)
	if *f.End != (frame.Outcome{}) {
		e.fact("outcome", Fact{Outcome: new(outcome(*f.End))})
	}
	e.fact("end", Fact{End: true})
	return e.event
}

// EncodeMark returns an event that keeps one of a frame's steps, without charting it.
func (e *Encoder) EncodeMark(f *frame.Frame, s frame.Step) tfevents.Event {
	e.begin(s.Time, e.firstTick+f.Tick)
	e.fact("step", Fact{Step: &s.Step})
	e.loss(s)
	return e.event
}

// EncodeStep returns the event for a point on the step axis. One that opens a
// file of its own says whose that is.
func (e *Encoder) EncodeStep(s frame.Step, opens bool) tfevents.Event {
	e.begin(s.Time, s.Step)
	e.points(key{scope: metric.ScopeStep}, s.Points)
	e.loss(s)
	if opens {
		e.standing(frame.Facts{Start: e.facts.Start})
	}
	return e.event
}

func (e *Encoder) loss(s frame.Step) {
	if s.HasLoss {
		e.fact("loss", Fact{Loss: strconv.FormatFloat(s.Loss, 'g', -1, 64)})
	}
}

func (e *Encoder) begin(t time.Time, step int64) {
	e.event = tfevents.Event{WallTime: t, Step: step, Scalars: e.event.Scalars[:0], Texts: e.event.Texts[:0]}
}

func (e *Encoder) points(k key, points frame.Points) {
	for _, p := range points {
		k.name = p.Name
		c := e.chart(k)
		c.last = stats.Max(c.last, p.Value)
		e.event.Scalars = append(e.event.Scalars, tfevents.Scalar{Tag: c.tag, Value: p.Value - c.origin, Description: c.help})
	}
}

func (e *Encoder) chart(k key) *chart {
	if c := e.charts.get(k); c != nil {
		return c
	}
	named := k
	if _, ok := k.row(); !ok && k.scope == metric.ScopeHost {
		named.scope = metric.ScopeJob
	}
	row, _ := named.row()
	if k.scope == scopeLost {
		row.Help = lostHelp
	}
	return e.charts.add(k, chart{tag: named.tag(), help: row.Help})
}

// restartTotals makes the totals count from the given frame. An error count
// starts from the frame before, so that no new error goes unseen.
func (e *Encoder) restartTotals(f *frame.Frame) {
	for k, c := range e.charts.all() {
		if !frame.IsTotal(k.name) {
			continue
		}
		c.origin = c.last
		i := slices.IndexFunc(f.GPUs, func(g frame.GPU) bool { return g.ID == k.id })
		if row, _ := k.row(); k.scope == metric.ScopeDevice && row.Unit != "count" && i >= 0 {
			c.origin = stats.Max(c.last, f.GPUs[i].Points.Get(k.name))
		}
	}
}

// standing encodes the facts that hold until others replace them.
func (e *Encoder) standing(f frame.Facts) {
	if s := f.Start; s != nil {
		e.fact("start", Fact{Start: &start{
			Format: Version, IntervalSeconds: s.Interval.Seconds(), HangAfterSeconds: s.HangAfter.Seconds(), SegmentSeconds: e.Segment.Seconds(),
			Job: s.Job, Simulated: s.Simulated, Name: s.Name, Averaged: s.Averaged, Launched: s.Launched.UTC(), GPUsInferred: s.GPUsInferred, Undated: s.Undated,
		}})
	}
	if f.Devices != nil {
		var devices []device
		for _, d := range f.Devices {
			devices = append(devices, device{d.ID.String(), d.UUID, d.Name, d.MemoryTotalGiB, d.MemoryReservedGiB, d.PowerLimitW, d.LoadSticks, d.Board})
		}
		e.fact("devices", Fact{Devices: devices})
		e.markdown(DevicesTag, describe(e.facts))
	}
	if f.JobGPUs != nil {
		var ids []string
		for _, id := range f.JobGPUs {
			ids = append(ids, id.String())
		}
		e.fact("job_gpus", Fact{JobGPUs: ids})
	}
	if f.Trainer != nil {
		e.fact("trainer", Fact{Trainer: new(trainer(*f.Trainer))})
	}
}

// readings stores each GPU's power and memory busy, of which the charts have only a
// mean for each detail sample. In an imported log every sample is one.
func (e *Encoder) readings(gpus []frame.GPU) {
	if e.facts.Start == nil || e.facts.Start.Interval == 0 {
		return
	}
	e.watts, e.bytes = e.watts[:0], e.bytes[:0]
	for range e.facts.Devices {
		e.watts, e.bytes = append(e.watts, 0), append(e.bytes, unknownPercent)
	}
	var watts []float64
	var busy []byte
	for _, g := range gpus {
		i, found := slices.BinarySearchFunc(e.facts.Devices, g.ID, func(d frame.Device, id gpu.ID) int { return d.ID.Compare(id) })
		if found && g.PowerW > 0 {
			e.watts[i], watts = g.PowerW, e.watts
		}
		if found && g.MemoryBusy >= 0 {
			e.bytes[i], busy = byte(g.MemoryBusy), e.bytes
		}
	}
	if watts != nil || busy != nil {
		e.json = appendReadings(e.json[:0], watts, busy)
		e.text(FactPrefix+"power_w", e.json)
	}
}

func (e *Encoder) fact(key string, f Fact) {
	data, _ := json.Marshal(f) // only NaN can fail, and no field is given one
	e.text(FactPrefix+key, data)
}

func (e *Encoder) text(tag string, data []byte) {
	e.event.Texts = append(e.event.Texts, tfevents.Text{Tag: tag, Value: string(data), Plugin: Plugin})
}

func (e *Encoder) markdown(tag, text string) {
	e.event.Texts = append(e.event.Texts, tfevents.Text{Tag: tag, Value: text})
}
