// Package amd reads AMD GPUs through the files of the amdgpu driver in sysfs. It
// needs no ROCm, opens no device and starts no process.
//
// A GPU here is what ROCm calls one: a card, a die of an MI250, or a partition
// of an MI300.
package amd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/gpuboard/gpuboard/internal/gpu"
	"github.com/gpuboard/gpuboard/metric"
)

// Name is the [metric.Snapshot.Source] of this package's readings.
const Name = "amd"

const lanesPerComputeUnit = 64

// A Session reads the GPUs of a machine. It is not safe for concurrent use.
type Session struct {
	machine   Machine
	batch     batch
	cards     []*card
	gpus      []*device
	processes *processList
	driver    string
	allLost   bool // at the last reading
}

// A device is a GPU between readings.
type device struct {
	placement
	sensors *card
	info    metric.Device
}

// NewSession returns a Session, which looks for GPUs at its first use.
func NewSession(m Machine) *Session { return &Session{machine: m} }

// Find looks for the GPUs that this process may use, unless it has found them
// already. It reads no sensor. It reports whether any is more than the graphics
// of a desktop's or laptop's processor.
func (s *Session) Find() (discrete bool, err error) {
	if s.gpus == nil {
		err = s.discover()
	}
	return slices.ContainsFunc(s.cards, func(c *card) bool { return !c.integrated }), err
}

func (s *Session) discover() error {
	placements, err := s.machine.discover()
	if err != nil {
		return s.machine.explain(err)
	}
	s.Close()
	for _, p := range placements {
		d := &device{placement: p}
		if len(s.cards) == 0 || s.cards[len(s.cards)-1].busID != p.card.busID {
			s.cards = append(s.cards, newCard(s.machine, p, &s.batch))
		}
		d.sensors = s.cards[len(s.cards)-1]
		d.describe()
		s.gpus = append(s.gpus, d)
	}
	s.processes = newProcessList(s.machine, s.gpus)
	s.driver = readText(s.machine.Sys, "module/amdgpu/version") // Only a driver from outside the kernel has one.
	return nil
}

// rediscover looks for the GPUs again, since a driver that was reloaded has other paths.
func (s *Session) rediscover() {
	if !s.batch.anyStuck() && len(s.machine.drmCards()) > 0 {
		_ = s.discover() // If this fails, the GPUs stay lost.
	}
}

// Close closes the session's files, and forgets its GPUs.
func (s *Session) Close() {
	for _, c := range s.cards {
		c.close()
	}
	s.cards, s.gpus = nil, nil
}

func (d *device) describe() {
	d.info = metric.Device{
		Index: d.index, Ordinal: d.ordinal, Name: d.sensors.name, Board: d.board, InstanceID: d.onBoard, LoadSticks: d.loadSticks(),
		ComputeCapability: d.architecture(), Multiprocessors: d.computeUnits, Cores: d.computeUnits * lanesPerComputeUnit,
	}
	id := d.uniqueID
	if d.renderMinor == 0 { // There is no node to give it.
		id = d.sensors.uniqueID
	}
	if id != 0 {
		d.info.UUID = fmt.Sprintf("GPU-%016x", id)
	}
}

// Read reads every GPU that this process may use. For a quick request it reads
// load, memory, power and throttling, and otherwise all. A lost GPU is listed with
// its error, and Read fails if no GPU can be read.
func (s *Session) Read(_ context.Context, r gpu.Request) (metric.Snapshot, error) {
	detail := !r.Quick
	if _, err := s.Find(); err != nil {
		return metric.Snapshot{}, err
	}
	if s.allLost && detail {
		s.rediscover()
	}

	for _, c := range s.cards {
		c.askStatus(&s.batch)
	}
	if detail || slices.ContainsFunc(s.cards, func(c *card) bool { return c.pool == kfdBank }) {
		s.batch.add(&s.processes.kfd)
	}
	s.batch.run()
	for _, c := range s.cards {
		c.askSensors(&s.batch, detail)
	}
	if detail {
		s.processes.askFdinfo(&s.batch)
	}
	s.batch.run()
	now := time.Now()
	for _, c := range s.cards {
		c.collect(now)
	}

	snapshot := metric.Snapshot{Source: Name, DriverVersion: s.driver, Devices: make([]metric.Device, len(s.gpus))}
	for i := range s.gpus {
		s.fill(&snapshot.Devices[i], i, detail)
	}
	if detail {
		snapshot.Notes = s.notes()
	}
	s.allLost = !gpu.AnyAlive(snapshot.Devices)
	if s.allLost {
		return snapshot, gpu.Unusable(snapshot.Devices)
	}
	return snapshot, nil
}

// boardMetrics are those of a whole card. Only its first partition has them, so
// that they count once even where each partition has a recording of its own.
var boardMetrics = []metric.Name{metric.PowerW, metric.PowerLimitW, metric.EnergyWh, metric.ECCErrors}

// fill gives gpus[i] its share of its card's reading.
func (s *Session) fill(out *metric.Device, i int, detail bool) {
	d := s.gpus[i]
	r := &d.sensors.reading
	*out = d.info
	out.Values, out.Err = r.values, r.err
	if r.suspended {
		out.Err = gpu.ErrSuspended
	}
	if gpu.Lost(out) {
		if errors.Is(out.Err, fs.ErrNotExist) {
			out.Err = fmt.Errorf("%w (%w)", gpu.ErrLost, out.Err)
		}
		return
	}
	if d.partition > 0 {
		for _, name := range boardMetrics {
			out.Values.Set(name, math.NaN())
		}
	}
	if load := d.ownLoad(); !math.IsNaN(load) {
		out.Values.Set(metric.Load, load)
	}
	if detail {
		out.Processes = s.processes.on(i)
	}
	if d.sensors.pool == kfdBank {
		setMemory(&out.Values, s.processes.heldOn(i), d.memory)
	}
}

// ownLoad returns a partition's load, or NaN.
func (d *device) ownLoad() float64 {
	if d.partition == whole {
		return math.NaN()
	}
	return d.sensors.reading.table.partitionLoad(d.partition, d.dies)
}

// notes says where the values mean less than they seem to.
func (s *Session) notes() (notes []string) {
	note := func(text string, applies func(*device) bool) {
		var indices []int
		for _, d := range s.gpus {
			if applies(d) {
				indices = append(indices, d.index)
			}
		}
		if indices != nil {
			notes = append(notes, gpu.Phrase(indices)+": "+text)
		}
	}
	note("load can stay at 100% on this model while a HIP process is idle; power shows whether it works",
		func(d *device) bool { return d.info.LoadSticks })
	note("power and energy are those of a whole board, and are given once, on its first GPU",
		func(d *device) bool { return d.onBoard != "" })
	note("load is that of the whole card, since this driver gives none for a partition",
		func(d *device) bool {
			return d.partition != whole && math.IsNaN(d.ownLoad()) && d.sensors.reading.values.Has(metric.Load)
		})
	note("used memory is the sum over ROCm's processes, since the driver gives no other figure",
		func(d *device) bool { return d.sensors.pool == kfdBank })
	note("power includes the processor's, on the same chip",
		func(d *device) bool { return d.sensors.integrated })
	byOrdinal := func(a, b *device) int { return cmp.Compare(a.ordinal, b.ordinal) }
	if !slices.IsSortedFunc(s.gpus, byOrdinal) {
		var indices []string
		for _, d := range slices.SortedFunc(slices.Values(s.gpus), byOrdinal) {
			indices = append(indices, fmt.Sprint(d.index))
		}
		notes = append(notes, "GPUs are numbered as in rocm-smi; ROCm counts them in the order "+strings.Join(indices, ", "))
	}
	return notes
}
