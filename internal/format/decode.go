package format

import (
	"cmp"
	"encoding/json"
	"math"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/gpuboard/gpuboard/internal/frame"
	"github.com/gpuboard/gpuboard/internal/gpu"
	"github.com/gpuboard/gpuboard/internal/plain"
	"github.com/gpuboard/gpuboard/internal/stats"
	"github.com/gpuboard/gpuboard/metric"
	"github.com/gpuboard/gpuboard/tfevents"
)

// harmlessXid matches the Xid errors that the first release stored as faults,
// though they are the application's.
var harmlessXid = regexp.MustCompile(`\bXid (13|31|43|45|63|68|109)\b`)

// A Decoder turns the events of one TensorBoard run into frames. It passes over
// a trainer's own events, and reads hyrax's. Recordings that follow each other
// in one file come out as one, whose totals add up.
type Decoder struct {
	// Version is the newest version of the format that the events have named.
	Version int

	emit    func(*frame.Frame)
	tags    cycleMap[string, tagged] // only ours
	start   *start                   // nil in hyrax's files
	ended   bool
	devices []frame.Device
	places  placeTable
	frame   frame.Frame // the one in hand, whose slices are used again
	frames  int

	frequent frequentFacts
}

type tagged struct {
	key
	isKnown bool // to the catalogue
	frame   int  // the number of the last frame that had it
	// For a running total, origin is what earlier recordings have counted, and
	// last is its latest value.
	origin, last float64
}

// NewDecoder returns a Decoder that passes each frame to emit. The frame's GPUs,
// points and sightings are valid only until emit returns.
func NewDecoder(emit func(*frame.Frame)) *Decoder {
	return &Decoder{emit: emit, places: placeTable{}, frames: 1}
}

// Add takes the next event.
func (d *Decoder) Add(e tfevents.Event) {
	if e.WallTime.IsZero() {
		return
	}
	d.frequent.reset()
	for _, t := range e.Texts { // first, since they say how to take the scalars
		if t.Plugin == Plugin {
			d.text(t.Value, &e)
		}
	}
	if signs := d.frequent.signs; len(signs) > 0 {
		d.frame.Signs.Sightings = d.places.appendSightings(d.frame.Signs.Sightings[:0], signs)
		d.frame.Activity = withActivityInSigns(d.frame.Activity, signs)
	}
	for i := range e.Scalars {
		d.scalar(&e.Scalars[i], &e)
	}
	if d.start != nil {
		d.readings(d.frequent.watts, d.frequent.busy)
		d.flush()
	}
}

// Close ends the events. Neither hyrax nor the first release's import marks the
// end of a file, so theirs are taken as closed. Only that import names no machine.
func (d *Decoder) Close() {
	d.flush()
	if !d.ended && (d.start == nil || d.start.IntervalSeconds == 0 && d.start.Name == "") {
		d.emit(&frame.Frame{End: &frame.Outcome{}})
	}
}

// open returns the frame to which an event adds.
func (d *Decoder) open(e *tfevents.Event) *frame.Frame {
	if d.frame.Time.IsZero() {
		d.frame.Time, d.frame.Tick = e.WallTime, e.Step
	}
	return &d.frame
}

func (d *Decoder) flush() {
	if f := &d.frame; !f.Time.IsZero() {
		d.emit(f)
		*f = frame.Frame{GPUs: f.GPUs[:0], Node: f.Node[:0], Host: f.Host[:0], Signs: frame.Signs{Sightings: f.Signs.Sightings[:0]}}
		d.frames++
	}
}

func (d *Decoder) scalar(s *tfevents.Scalar, e *tfevents.Event) {
	t := d.lookup(s.Tag)
	if t == nil || !t.isKnown || math.IsInf(s.Value, 0) {
		return
	}
	isHyrax := d.start == nil
	if isHyrax && t.scope != metric.ScopeDevice { // so it is a trainer's own
		return
	}
	if isHyrax && (t.frame == d.frames || e.Step != d.frame.Tick) {
		d.flush() // hyrax writes an event for each scalar of a sample
	}
	f, p := d.open(e), frame.Point{Name: t.name, Value: t.origin + float64(float32(s.Value))}
	t.frame, t.last = d.frames, stats.Max(t.last, p.Value)
	switch t.scope {
	case metric.ScopeDevice:
		g := d.gpu(t.id)
		g.Points = append(g.Points, p)
	case metric.ScopeHost, metric.ScopeJob:
		f.Host = append(f.Host, p)
	case metric.ScopeStep:
		if len(f.Steps) == 0 {
			f.Steps = []frame.Step{{Time: e.WallTime, Step: e.Step}}
		}
		f.Steps[0].Points = append(f.Steps[0].Points, p)
	default:
		f.Node = append(f.Node, p)
	}
}

// lookup returns nil for a tag that is not ours.
func (d *Decoder) lookup(tag string) *tagged {
	t := d.tags.get(tag)
	if t == nil && IsOurs(tag) {
		k, isKnown := parseTag(tag)
		t = d.tags.add(tag, tagged{key: k, isKnown: isKnown})
	}
	return t
}

// gpu returns a GPU of the frame in hand, which it adds if need be.
func (d *Decoder) gpu(id gpu.ID) *frame.GPU {
	gpus := d.frame.GPUs
	for i := range slices.Backward(gpus) {
		if gpus[i].ID == id {
			return &gpus[i]
		}
	}
	n := len(gpus)
	gpus = slices.Grow(gpus, 1)[:n+1]
	gpus[n] = frame.GPU{ID: id, Points: gpus[n].Points[:0], PowerW: math.NaN(), MemoryBusy: math.NaN()}
	d.frame.GPUs = gpus
	return &gpus[n]
}

func (d *Decoder) readings(watts []float64, busy []byte) {
	for i, w := range watts[:min(len(watts), len(d.devices))] {
		if w > 0 {
			d.gpu(d.devices[i].ID).PowerW = w
		}
	}
	for i, percent := range busy[:min(len(busy), len(d.devices))] {
		if percent != unknownPercent {
			d.gpu(d.devices[i].ID).MemoryBusy = float64(percent)
		}
	}
	if d.start.IntervalSeconds == 0 { // an imported log has a point for every sample
		for i, g := range d.frame.GPUs {
			d.frame.GPUs[i].PowerW, d.frame.GPUs[i].MemoryBusy = g.Points.Get(metric.PowerW), g.Points.Get(metric.MemoryBusyPercent)
		}
	}
}

// text takes a fact as it is stored, and passes over one that is damaged.
func (d *Decoder) text(text string, e *tfevents.Event) {
	if d.frequent.parse(text) {
		d.open(e)
		return
	}
	var f Fact
	if json.Unmarshal([]byte(text), &f) == nil {
		d.fact(&f, e)
		d.frequent.watts, d.frequent.busy = append(d.frequent.watts, f.PowerW...), append(d.frequent.busy, f.MemoryBusy...)
	}
}

func (d *Decoder) fact(fact *Fact, e *tfevents.Event) {
	if fact.Start != nil {
		d.begin(fact.Start, e)
	}
	f := d.open(e)
	for _, stored := range fact.Devices {
		if id, ok := gpu.ParseID(stored.ID); ok {
			f.Devices = append(f.Devices, frame.Device{
				ID: id, UUID: stored.UUID, Name: stored.Name, LoadSticks: stored.LoadSticks, Board: stored.Board,
				MemoryTotalGiB: stored.MemoryTotalGiB, MemoryReservedGiB: stored.MemoryReservedGiB, PowerLimitW: stored.PowerLimitW,
			})
			d.devices = f.Devices
		}
	}
	for _, name := range fact.JobGPUs {
		if id, ok := gpu.ParseID(name); ok {
			f.JobGPUs = append(f.JobGPUs, id)
		}
	}
	switch {
	case fact.Trainer != nil:
		f.Trainer = new(frame.Trainer(*fact.Trainer))
		f.Trainer.Name = plain.Path(f.Trainer.Name) // earlier releases stored paths in full
	case fact.Places != nil:
		d.places.add(fact.Places)
	case fact.Signs != nil:
		d.frequent.signs = fact.Signs
	case fact.Activity != nil:
		f.Activity = fact.Activity.decode()
	case fact.Step != nil:
		f.Steps = append(f.Steps, frame.Step{Time: e.WallTime, Step: *fact.Step})
	case fact.Loss != "":
		if len(f.Steps) == 0 { // its points follow
			f.Steps = []frame.Step{{Time: e.WallTime, Step: e.Step}}
		}
		loss, err := strconv.ParseFloat(fact.Loss, 64)
		f.Steps[0].Loss, f.Steps[0].HasLoss = loss, err == nil
	case fact.Event != nil:
		event := metric.Event(*fact.Event)
		event.Message = plain.WithoutPaths(event.Message)
		if event.Kind == metric.EventXid && harmlessXid.MatchString(event.Message) {
			event.Kind = metric.EventNote
		}
		f.Events = append(f.Events, event)
	case fact.Outcome != nil:
		f.End = new(frame.Outcome(*fact.Outcome))
	case fact.End:
		f.End, d.ended = cmp.Or(f.End, &frame.Outcome{}), true
	}
}

// begin takes a start. Every file opens with one, so only one that follows an
// end begins another recording, whose totals count from zero again.
func (d *Decoder) begin(s *start, e *tfevents.Event) {
	d.flush()
	d.Version = max(d.Version, s.Format)
	d.places = placeTable{}
	if d.start != nil && !d.ended {
		return
	}
	for _, t := range d.tags.all() {
		if t.isKnown && frame.IsTotal(t.name) {
			t.origin = t.last
		}
	}
	d.start, d.ended = s, false
	d.open(e).Start = &frame.Start{
		Interval: duration(s.IntervalSeconds), HangAfter: duration(s.HangAfterSeconds), Segment: duration(s.SegmentSeconds),
		Job: s.Job, Simulated: s.Simulated, Name: s.Name, Averaged: s.Averaged, Launched: s.Launched, GPUsInferred: s.GPUsInferred, Undated: s.Undated,
	}
}

func duration(seconds float64) time.Duration {
	return time.Duration(math.Round(seconds * float64(time.Second)))
}
