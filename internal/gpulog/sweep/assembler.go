package sweep

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/gpuboard/gpuboard/internal/gpu"
	"github.com/gpuboard/gpuboard/internal/gpulog/row"
	"github.com/gpuboard/gpuboard/internal/source/nvidia/smicsv"
	"github.com/gpuboard/gpuboard/metric"
)

// MaxGPUs is the most that one log may hold.
const MaxGPUs = 256

// maxIDs bounds the memory for UUIDs and bus ids.
const maxIDs = 4 * MaxGPUs

// maxSweepGap is the longest time between two rows of one sweep, where rows name their GPUs.
const maxSweepGap = 500 * time.Millisecond

// An assembler gathers rows into snapshots, one for each pass over the GPUs.
type assembler struct {
	summary  *row.Summary
	interval time.Duration // for rows without times; 0 for the default
	now      time.Time
	emit     func(*metric.Snapshot) error

	checker gpu.Checker
	host    string
	indexOf map[string]int // by UUID or bus id
	gpus    [MaxGPUs]*loggedGPU

	open     metric.Snapshot
	line     int // of the open sweep's first row
	previous time.Time
	inParts  bool // a GPU's values have come in several rows
}

type loggedGPU struct {
	history
	lost bool
}

// named takes a row that says which GPU it is of.
func (a *assembler) named(r *row.Row) error {
	if err := a.checkHost(r); err != nil {
		return err
	}
	index, err := a.index(r)
	if err != nil {
		return err
	}
	inSweep := a.inSweep(index)
	near := r.At.Sub(a.previous).Abs() <= maxSweepGap
	if inSweep != nil && near && r.StampAt.IsZero() && a.merge(inSweep, r) {
		return nil
	}
	if inSweep != nil || !near {
		if err := a.flush(); err != nil {
			return err
		}
	}
	g := a.add(r, index)
	if sign := g.weakSign(r); sign != "" {
		a.summary.NoteOnce("by line %d, index %d has %s; if several machines wrote the file, %s", r.Line, index, sign, splitByMachine)
	}
	if conflict := cmp.Or(g.checkIdentity(r), g.checkValues(r)); conflict != "" {
		return fmt.Errorf("line %d: index %d has %s, so two machines wrote the file; %s", r.Line, index, conflict, splitByMachine)
	}
	return nil
}

// placed takes a sweep of rows in the order of their GPUs. Where the user has not
// given their number, each GPU must keep its name.
func (a *assembler) placed(sweep []row.Row, countGiven bool) error {
	if err := a.flush(); err != nil {
		return err
	}
	for i := range sweep {
		r := &sweep[i]
		if err := a.checkHost(r); err != nil {
			return err
		}
		if conflict := a.add(r, i).checkIdentity(r); conflict != "" && !countGiven {
			return unclear(fmt.Sprintf("what seemed one GPU has %s by line %d", conflict, r.Line))
		}
	}
	return a.flush()
}

// checkHost refuses the rows of several machines, whose GPUs would mix.
func (a *assembler) checkHost(r *row.Row) error {
	a.host = cmp.Or(a.host, r.Host)
	if r.Host == a.host || r.Host == "" {
		return nil
	}
	remedy := splitByMachine
	if r.Format.HasColumns {
		remedy += `; if that column holds no machine's name, name it "-" in --columns`
	}
	return fmt.Errorf("line %d is from %.40q, and those above from %.40q; %s", r.Line, r.Host, a.host, remedy)
}

func (a *assembler) index(r *row.Row) (int, error) {
	id := cmp.Or(r.UUID, r.BusID)
	index, known := a.indexOf[id]
	switch {
	case r.Index != smicsv.NoIndex:
		index = r.Index
	case !known:
		if index = slices.Index(a.gpus[:], nil); index < 0 {
			index = MaxGPUs
		}
		a.summary.NoteOnce("rows have no index, so the GPUs are numbered as they first appear")
	}
	if index >= MaxGPUs {
		return 0, fmt.Errorf("line %d: a log may hold %d GPUs, with indices below that; is that column really the GPU's index?", r.Line, MaxGPUs)
	}
	if !known && id != "" && len(a.indexOf) < maxIDs {
		a.indexOf[id] = index
	}
	return index, nil
}

// inSweep returns a GPU's reading in the open sweep, or nil.
func (a *assembler) inSweep(index int) *metric.Device {
	for i := range a.open.Devices {
		if d := &a.open.Devices[i]; d.Index == index {
			return d
		}
	}
	return nil
}

// merge adds the row to its GPU's in the open sweep, if it has only other metrics.
// A loop that calls rocm-smi once for load and once for memory gives such rows.
func (a *assembler) merge(d *metric.Device, r *row.Row) bool {
	for name := range r.Values.All() {
		if d.Values.Has(name) {
			return false
		}
	}
	if r.Values.Len() == 0 || d.Values.Len() == 0 {
		return false
	}
	if !r.AfterHeader && !a.inParts { // each call prints its own header
		return false
	}
	for name, value := range r.Values.All() {
		d.Values.Set(name, value)
	}
	a.inParts = true
	a.summary.Rows++
	return true
}

func (a *assembler) add(r *row.Row, index int) *loggedGPU {
	if len(a.open.Devices) == 0 {
		a.open.Time, a.line = cmp.Or(r.At, r.StampAt), r.Line
		a.open.DriverVersion, a.open.CUDAVersion = r.DriverVersion, r.CUDAVersion
		if a.open.Source == "" {
			a.open.Source = "a saved " + r.Program + " log"
		}
	}
	a.previous = r.At
	a.summary.Rows++
	a.open.Devices = append(a.open.Devices, r.Device)
	a.open.Devices[len(a.open.Devices)-1].Index = index
	if a.gpus[index] == nil {
		a.gpus[index] = &loggedGPU{}
		a.summary.GPUs++
	}
	g, lost := a.gpus[index], r.Err != nil && errors.Is(r.Err, gpu.ErrLost)
	if lost && !g.lost {
		a.open.Events = append(a.open.Events, metric.Event{Kind: metric.EventGPULost, GPUs: []int{index}, Message: fmt.Sprintf("GPU %d: %v", index, r.Err)})
	}
	g.lost = lost
	return g
}

// idle writes the open sweep of a live log, if it has every GPU.
func (a *assembler) idle() error {
	if a.summary.Samples == 0 || len(a.open.Devices) < a.summary.GPUs || a.inParts {
		return nil
	}
	return a.flush()
}

func (a *assembler) flush() error {
	if len(a.open.Devices) == 0 {
		return nil
	}
	defer func() { a.open.Devices, a.open.Events = a.open.Devices[:0], nil }()
	if a.open.Time.IsZero() {
		interval := cmp.Or(a.interval, time.Second)
		a.summary.Undated = true
		a.open.Time = a.summary.To.Add(interval)
		if a.summary.Samples == 0 {
			a.open.Time = a.now
		}
		a.summary.NoteOnce("rows have no times: they are taken as %v apart (--interval), from %s", interval, a.open.Time.Format(time.DateTime))
	}
	if a.open.Time.Before(a.summary.To) {
		a.summary.NoteOnce("time goes back at line %d; if several machines wrote the file, %s", a.line, splitByMachine)
	}
	slices.SortFunc(a.open.Devices, func(x, y metric.Device) int { return x.Index - y.Index }) // dcgmi may print them in falling order
	a.check()
	a.summary.Samples++
	if a.summary.Samples == 1 {
		a.summary.From = a.open.Time
	}
	a.summary.To, a.open.Detail = a.open.Time, true // every row gives every point
	return a.emit(&a.open)
}

// check leaves the impossible values out of the open sweep. The first of each
// metric is told to the user, and kept as a note, as in a live recording.
func (a *assembler) check() {
	for i := range a.open.Devices {
		d := &a.open.Devices[i]
		dropped := a.checker.Check(gpu.ID{GPU: d.Index, MIG: gpu.Whole}, d, a.open.Time)
		for _, note := range a.checker.Notes(dropped) {
			a.summary.Note(fmt.Sprintf("GPU %d, in the sweep from line %d: %s", d.Index, a.line, note))
			a.open.Events = append(a.open.Events, metric.Event{Kind: metric.EventNote, GPUs: []int{d.Index}, Message: note})
		}
	}
}
