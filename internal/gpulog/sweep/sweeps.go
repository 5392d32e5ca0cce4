package sweep

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/gpuboard/gpuboard/internal/gpu"
	"github.com/gpuboard/gpuboard/internal/source/nvidia/smicsv"
	"github.com/gpuboard/gpuboard/metric"

	"github.com/gpuboard/gpuboard/internal/gpulog/row"
)

// MaxGPUs is the most that one log may hold.
const MaxGPUs = 256

// maxIDs bounds the memory for UUIDs and bus ids.
const maxIDs = 4 * MaxGPUs

// maxSweepGap is the longest time between two rows of one sweep, where rows name their GPUs.
const maxSweepGap = 500 * time.Millisecond

// sweeps gathers rows into snapshots, one for each pass over the GPUs.
type sweeps struct {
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
func (s *sweeps) named(r *row.Row) error {
	if err := s.checkHost(r); err != nil {
		return err
	}
	index, err := s.index(r)
	if err != nil {
		return err
	}
	inSweep := s.inSweep(index)
	near := r.At.Sub(s.previous).Abs() <= maxSweepGap
	if inSweep != nil && near && r.StampAt.IsZero() && s.merge(inSweep, r) {
		return nil
	}
	if inSweep != nil || !near {
		if err := s.flush(); err != nil {
			return err
		}
	}
	g := s.add(r, index)
	if doubt := g.doubt(r); doubt != "" {
		s.summary.Say("by line %d, index %d has %s; if several machines wrote the file, %s", r.Line, index, doubt, splitByMachine)
	}
	if conflict := cmp.Or(g.identify(r), g.follow(r)); conflict != "" {
		return fmt.Errorf("line %d: index %d has %s, so two machines wrote the file; %s", r.Line, index, conflict, splitByMachine)
	}
	return nil
}

// placed takes a sweep of rows in the order of their GPUs. Where the user has not
// given their number, each GPU must keep its name.
func (s *sweeps) placed(sweep []row.Row, countGiven bool) error {
	if err := s.flush(); err != nil {
		return err
	}
	for i := range sweep {
		r := &sweep[i]
		if err := s.checkHost(r); err != nil {
			return err
		}
		if conflict := s.add(r, i).identify(r); conflict != "" && !countGiven {
			return unclear(fmt.Sprintf("what seemed one GPU has %s by line %d", conflict, r.Line))
		}
	}
	return s.flush()
}

// checkHost refuses the rows of several machines, whose GPUs would mix.
func (s *sweeps) checkHost(r *row.Row) error {
	s.host = cmp.Or(s.host, r.Host)
	if r.Host == s.host || r.Host == "" {
		return nil
	}
	remedy := splitByMachine
	if r.Format.HasColumns {
		remedy += `; if that column holds no machine's name, name it "-" in --columns`
	}
	return fmt.Errorf("line %d is from %.40q, and those above from %.40q; %s", r.Line, r.Host, s.host, remedy)
}

func (s *sweeps) index(r *row.Row) (int, error) {
	id := cmp.Or(r.UUID, r.BusID)
	index, known := s.indexOf[id]
	switch {
	case r.Index != smicsv.NoIndex:
		index = r.Index
	case !known:
		if index = slices.Index(s.gpus[:], nil); index < 0 {
			index = MaxGPUs
		}
		s.summary.Say("rows have no index, so the GPUs are numbered as they first appear")
	}
	if index >= MaxGPUs {
		return 0, fmt.Errorf("line %d: a log may hold %d GPUs, with indices below that; is that column really the GPU's index?", r.Line, MaxGPUs)
	}
	if !known && id != "" && len(s.indexOf) < maxIDs {
		s.indexOf[id] = index
	}
	return index, nil
}

// inSweep returns a GPU's reading in the open sweep, or nil.
func (s *sweeps) inSweep(index int) *metric.Device {
	for i := range s.open.Devices {
		if d := &s.open.Devices[i]; d.Index == index {
			return d
		}
	}
	return nil
}

// merge adds the row to its GPU's in the open sweep, if it has only other metrics.
// A loop that calls rocm-smi once for load and once for memory gives such rows.
func (s *sweeps) merge(d *metric.Device, r *row.Row) bool {
	for name := range r.Values.All() {
		if d.Values.Has(name) {
			return false
		}
	}
	if r.Values.Len() == 0 || d.Values.Len() == 0 || !r.AfterHeader && !s.inParts {
		return false
	}
	for name, value := range r.Values.All() {
		d.Values.Set(name, value)
	}
	s.inParts = true
	s.summary.Rows++
	return true
}

func (s *sweeps) add(r *row.Row, index int) *loggedGPU {
	if len(s.open.Devices) == 0 {
		s.open.Time, s.line = cmp.Or(r.At, r.StampAt), r.Line
		s.open.DriverVersion, s.open.CUDAVersion = r.DriverVersion, r.CUDAVersion
		if s.open.Source == "" {
			s.open.Source = "a saved " + r.Program + " log"
		}
	}
	s.previous = r.At
	s.summary.Rows++
	s.open.Devices = append(s.open.Devices, r.Device)
	s.open.Devices[len(s.open.Devices)-1].Index = index
	if s.gpus[index] == nil {
		s.gpus[index] = &loggedGPU{}
		s.summary.GPUs++
	}
	g, lost := s.gpus[index], r.Err != nil && errors.Is(r.Err, gpu.ErrLost)
	if lost && !g.lost {
		s.open.Events = append(s.open.Events, metric.Event{Kind: metric.EventGPULost, GPUs: []int{index}, Message: fmt.Sprintf("GPU %d: %v", index, r.Err)})
	}
	g.lost = lost
	return g
}

// idle writes the open sweep of a live log, if it has every GPU.
func (s *sweeps) idle() error {
	if s.summary.Samples == 0 || len(s.open.Devices) < s.summary.GPUs || s.inParts {
		return nil
	}
	return s.flush()
}

func (s *sweeps) flush() error {
	if len(s.open.Devices) == 0 {
		return nil
	}
	defer func() { s.open.Devices, s.open.Events = s.open.Devices[:0], nil }()
	if s.open.Time.IsZero() {
		interval := cmp.Or(s.interval, time.Second)
		s.summary.Undated = true
		s.open.Time = s.summary.To.Add(interval)
		if s.summary.Samples == 0 {
			s.open.Time = s.now
		}
		s.summary.Say("rows have no times: they are taken as %v apart (--interval), from %s", interval, s.open.Time.Format(time.DateTime))
	}
	if s.open.Time.Before(s.summary.To) {
		s.summary.Say("time goes back at line %d; if several machines wrote the file, %s", s.line, splitByMachine)
	}
	slices.SortFunc(s.open.Devices, func(a, b metric.Device) int { return a.Index - b.Index }) // dcgmi may print them in falling order
	s.check()
	s.summary.Samples++
	if s.summary.Samples == 1 {
		s.summary.From = s.open.Time
	}
	s.summary.To, s.open.Detail = s.open.Time, true // every row gives every point
	return s.emit(&s.open)
}

// check leaves the impossible values out of the open sweep. The first of each
// metric is told to the user, and kept as a note, as in a live recording.
func (s *sweeps) check() {
	for i := range s.open.Devices {
		d := &s.open.Devices[i]
		dropped := s.checker.Check(gpu.ID{GPU: d.Index, MIG: gpu.Whole}, d, s.open.Time)
		for _, note := range s.checker.Notes(dropped) {
			s.summary.Note(fmt.Sprintf("GPU %d, in the sweep from line %d: %s", d.Index, s.line, note))
			s.open.Events = append(s.open.Events, metric.Event{Kind: metric.EventNote, GPUs: []int{d.Index}, Message: note})
		}
	}
}
