package wandb

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/gpuboard/gpuboard/internal/gpulog"
)

// A gauge is one of the things that W&B reads of a GPU.
type gauge int

const (
	load gauge = iota
	memoryBusy
	memoryPercent
	memoryBytes
	temperature
	powerWatts
	powerPercent
	powerLimit
	smClock
	memoryClock
	fanSpeed
	eccErrors
	smActive
	smOccupancy
	tensorActive
	fp32Active
	dramActive
	numGauges
)

// gauges holds the keys that follow "gpu.N.".
var gauges = map[string]gauge{
	"gpu": load, "memory": memoryBusy, "memoryReadWriteActivity": memoryBusy,
	"memoryAllocated": memoryPercent, "memoryAllocatedBytes": memoryBytes, "temp": temperature,
	"powerWatts": powerWatts, "powerPercent": powerPercent, "enforcedPowerLimitWatts": powerLimit,
	"smClock": smClock, "memoryClock": memoryClock, "fanSpeed": fanSpeed, "uncorrectedMemoryErrors": eccErrors,
	"smActive": smActive, "smOccupancy": smOccupancy, "pipeTensorActive": tensorActive,
	"pipeFp32Active": fp32Active, "dramActive": dramActive,
}

// maxMachines bounds the nodes that share one run.
const maxMachines = 4096

// sameSample is how far apart the records of one sample may be stamped.
const sameSample = 3 * time.Second

// A machine holds the readings of one node.
type machine struct {
	label   string // is compared, and never stored
	samples []sample
	host    []hostSample
	gpus    map[int]*gpuFacts
}

// gpuFacts are what the stats say of a GPU besides its readings.
type gpuFacts struct {
	name       string
	hasProcess bool // the process that logs, or a child of it, has used the GPU
	isApple    bool
}

// A sample holds the GPUs' readings at one time.
type sample struct {
	time     time.Time
	readings []reading
}

// A reading is one GPU's. A value is NaN where there is none.
type reading struct {
	index  int
	values [numGauges]float32
}

func (r *reading) get(g gauge) float64 { return float64(r.values[g]) }

// find returns a GPU's reading, or nil.
func (s *sample) find(index int) *reading {
	for i := range s.readings {
		if s.readings[i].index == index {
			return &s.readings[i]
		}
	}
	return nil
}

func (s *sample) set(index int, g gauge, value float64) {
	r := s.find(index)
	if r == nil {
		s.readings = append(s.readings, reading{index: index})
		r = &s.readings[len(s.readings)-1]
		for i := range r.values {
			r.values[i] = float32(math.NaN())
		}
	}
	r.values[g] = float32(value)
}

// addStats reads a StatsRecord, which is of one machine.
func (r *run) addStats(record message) error {
	const timestamp, item = 2, 3
	s := sample{time: record.get(timestamp).time()}
	if s.time.IsZero() {
		return nil
	}
	r.start = cmp.Or(r.start, s.time)
	var m *machine
	host := newHostRecord()
	for id, f := range record.fields() {
		if id != item {
			continue
		}
		key, value := f.item()
		key, label, _ := bytes.Cut(key, []byte("/l:"))
		if m == nil {
			if m = r.machine(string(label)); len(r.machines) > maxMachines {
				return fmt.Errorf("it has readings of over %d machines, which is the limit", maxMachines)
			}
		}
		if rest, ok := bytes.CutPrefix(bytes.TrimPrefix(key, []byte("_")), []byte("gpu.")); ok {
			m.addItem(&s, rest, value)
		} else {
			host.add(key, value)
		}
	}
	if h, ok := host.sample(s.time); ok {
		m.host = append(m.host, h)
		r.mixesStats = r.mixesStats || len(s.readings) > 0
	}
	if len(s.readings) > 0 {
		m.addSample(s)
	}
	return nil
}

func (r *run) machine(label string) *machine {
	i := slices.IndexFunc(r.machines, func(m *machine) bool { return m.label == label })
	if i >= 0 {
		return r.machines[i]
	}
	r.machines = append(r.machines, &machine{label: label, gpus: map[int]*gpuFacts{}})
	return r.machines[len(r.machines)-1]
}

// addItem takes a key such as "0.temp" or "process.0.temp".
func (m *machine) addItem(s *sample, key, value []byte) {
	key, ofProcess := bytes.CutPrefix(key, []byte("process."))
	digits, name, _ := bytes.Cut(key, []byte("."))
	index, err := strconv.Atoi(string(digits))
	if err != nil || index < 0 || index >= gpulog.MaxGPUs {
		return
	}
	facts := m.gpus[index]
	if facts == nil {
		facts = &gpuFacts{}
		m.gpus[index] = facts
	}
	switch g, isGauge := gauges[string(name)]; {
	case ofProcess: // its values are the whole GPU's again
		facts.hasProcess = true
	case isGauge:
		if n, ok := number(value); ok && math.Abs(n) <= math.MaxFloat32 {
			s.set(index, g, n)
		}
	case string(name) == "name" && facts.name == "":
		_ = json.Unmarshal(value, &facts.name) // it stays unknown
	case string(name) == "freq":
		facts.isApple = true
	}
}

// addSample adds a record with loads as a sample. One without, such as DCGM's, joins the sample before it.
func (m *machine) addSample(s sample) {
	if slices.ContainsFunc(s.readings, func(r reading) bool { return !math.IsNaN(r.get(load)) }) {
		slices.SortFunc(s.readings, func(a, b reading) int { return a.index - b.index })
		s.readings = slices.Clone(s.readings) // without the room that append has left
		m.samples = append(m.samples, s)
		return
	}
	if len(m.samples) == 0 {
		return
	}
	last := &m.samples[len(m.samples)-1]
	for _, r := range s.readings {
		for g := range numGauges {
			if !math.IsNaN(r.get(g)) && last.find(r.index) != nil && s.time.Sub(last.time).Abs() <= sameSample {
				last.set(r.index, g, r.get(g))
			}
		}
	}
}

// sort puts the samples in order of time, and forgets the GPUs that have no reading.
func (m *machine) sort() {
	slices.SortStableFunc(m.samples, func(a, b sample) int { return a.time.Compare(b.time) })
	slices.SortStableFunc(m.host, func(a, b hostSample) int { return a.time.Compare(b.time) })
	maps.DeleteFunc(m.gpus, func(index int, _ *gpuFacts) bool {
		return !slices.ContainsFunc(m.samples, func(s sample) bool { return s.find(index) != nil })
	})
}

func (m *machine) indices() []int { return slices.Sorted(maps.Keys(m.gpus)) }

// series returns the known values that a function gives for a GPU's readings in some samples.
func series(samples []sample, index int, value func(*reading) float64) (values []float64) {
	for i := range samples {
		if r := samples[i].find(index); r != nil && !math.IsNaN(value(r)) {
			values = append(values, value(r))
		}
	}
	return values
}

// valueOf is for [series].
func valueOf(g gauge) func(*reading) float64 { return func(r *reading) float64 { return r.get(g) } }

// sampleAt returns the position of the first sample that is not before a time.
func (m *machine) sampleAt(t time.Time) int {
	i, _ := slices.BinarySearchFunc(m.samples, t, func(s sample, t time.Time) int { return s.time.Compare(t) })
	return i
}
