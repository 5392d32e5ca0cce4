// Package info describes a machine's GPUs, as text and as JSON.
package info

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/gpuboard/gpuboard/internal/gpu"
	"github.com/gpuboard/gpuboard/internal/host"
	"github.com/gpuboard/gpuboard/internal/plain"
	"github.com/gpuboard/gpuboard/internal/source"
	"github.com/gpuboard/gpuboard/metric"
)

// An Info is what "info --json" prints. What is unknown is left out.
type Info struct {
	Source        string   `json:"source"`
	DriverVersion string   `json:"driver_version,omitempty"`
	CUDAVersion   string   `json:"cuda_version,omitempty"`
	Notes         []string `json:"notes,omitempty"`
	GPUs          []GPU    `json:"gpus"`
}

// A GPU is a GPU or a MIG instance.
type GPU struct {
	Index             int                     `json:"index"`
	UUID              string                  `json:"uuid,omitempty"`
	Name              string                  `json:"name,omitempty"`
	ComputeCapability string                  `json:"compute_capability,omitempty"`
	Cores             int                     `json:"cores,omitempty"`
	Multiprocessors   int                     `json:"multiprocessors,omitempty"`
	ComputeMode       string                  `json:"compute_mode,omitempty"`
	Visible           bool                    `json:"visible"` // possibly, to a program in this environment
	Error             string                  `json:"error,omitempty"`
	Values            map[metric.Name]float64 `json:"values"`
	Processes         []Process               `json:"processes"`
	Instances         []GPU                   `json:"mig_instances,omitempty"`

	id gpu.ID
}

// A Process is a user of a GPU.
type Process struct {
	PID       int      `json:"pid"`
	User      string   `json:"user,omitempty"`
	Name      string   `json:"name,omitempty"`
	MemoryGiB *float64 `json:"memory_gib,omitempty"`
}

// New describes a reading. The error says that none of its GPUs is of any use.
func New(s metric.Snapshot) (Info, error) {
	selection := source.Visible()
	shown, err := selection.Usable(s.Devices)
	visible := map[gpu.ID]bool{}
	for id := range gpu.All(shown) {
		visible[id] = true
	}
	in := Info{Source: s.Source, DriverVersion: s.DriverVersion, CUDAVersion: s.CUDAVersion, Notes: slices.Concat(s.Warnings, s.Notes)}
	if selection.Ambiguous(s.Devices) {
		in.Notes = append(in.Notes, "any GPU may be visible, since CUDA numbers mixed models in an order of its own")
	}
	for id, d := range gpu.All(s.Devices) {
		if g := describe(id, d, visible[id]); id.MIG == gpu.Whole {
			in.GPUs = append(in.GPUs, g)
		} else {
			parent := &in.GPUs[len(in.GPUs)-1]
			parent.Instances = append(parent.Instances, g)
		}
	}
	return in, err
}

func describe(id gpu.ID, d *metric.Device, visible bool) GPU {
	g := GPU{
		id: id, Index: d.Index, UUID: d.UUID, Name: d.Name, ComputeCapability: d.ComputeCapability, Cores: d.Cores,
		Multiprocessors: d.Multiprocessors, ComputeMode: d.ComputeMode, Visible: visible,
		Values: map[metric.Name]float64{}, Processes: []Process{},
	}
	if d.Err != nil {
		g.Error = d.Err.Error()
	}
	for name, value := range d.Values.All() {
		if name != metric.EnergyWh && name != metric.XidErrors { // they count from the start of a recording
			g.Values[name] = value
		}
	}
	for _, p := range d.Processes {
		process := Process{PID: p.PID}
		process.User, process.Name = host.Describe(p.PID)
		if !math.IsNaN(p.MemoryGiB) {
			process.MemoryGiB = &p.MemoryGiB
		}
		g.Processes = append(g.Processes, process)
	}
	return g
}

// Text lays the Info out in three tables: what each GPU is, does, and runs.
func (in Info) Text() string {
	head, what, activity := in.tables()
	return head + "\n\n" + what + "\n" + activity
}

// Activity is like Text, but has the time of the reading in place of what never changes.
func (in Info) Activity(at time.Time) string {
	head, _, activity := in.tables()
	return at.Format(time.TimeOnly) + "   " + head + "\n\n" + activity
}

func (in Info) tables() (head, identity, activity string) {
	head = "Source: " + gpu.SourceName(in.Source)
	if in.DriverVersion != "" {
		head += "   Driver: " + in.DriverVersion
	}
	if in.CUDAVersion != "" {
		head += "   CUDA: " + in.CUDAVersion
	}
	what := [][]string{{"GPU", "name", "capability", "cores", "SMs", "mode", "UUID"}}
	state := [][]string{{"GPU", "visible", "load", "used", "free", "total", "temp", "power", "SM/memory clock"}}
	processes := [][]string{{"GPU", "PID", "user", "name", "memory"}}
	notes := in.Notes
	for _, card := range in.GPUs {
		for _, g := range append([]GPU{card}, card.Instances...) {
			label := g.id.Label()
			what = append(what, []string{label, orDash(g.Name), orDash(g.ComputeCapability), count(g.Cores), count(g.Multiprocessors), orDash(g.ComputeMode), orDash(g.UUID)})
			state = append(state, g.state())
			for _, p := range g.Processes {
				memory := "-"
				if p.MemoryGiB != nil {
					memory = fmt.Sprintf("%.1f GiB", *p.MemoryGiB)
				}
				processes = append(processes, []string{label, strconv.Itoa(p.PID), orDash(p.User), orDash(p.Name), memory})
			}
			if g.Error != "" {
				notes = append(notes, "GPU "+label+": "+g.Error)
			}
		}
	}
	users := "No processes are listed.\n"
	if len(processes) > 1 {
		users = plain.Table(processes)
	}
	activity = plain.Table(state) + "\n" + users
	for _, note := range notes {
		activity += "Note: " + plain.Line(note) + "\n"
	}
	return plain.Line(head), plain.Table(what), activity
}

func (g GPU) state() []string {
	value := func(format string, name metric.Name) string {
		if v, ok := g.Values[name]; ok {
			return fmt.Sprintf(format, v)
		}
		return "-"
	}
	pair := func(a, b metric.Name, unit string) string {
		if text := value("%.0f", a) + "/" + value("%.0f", b); text != "-/-" {
			return text + " " + unit
		}
		return "-"
	}
	visible := "no"
	if g.Visible {
		visible = "yes"
	}
	return []string{
		g.id.Label(), visible, value("%.0f%%", metric.Load),
		value("%.1f GiB", metric.MemoryUsedGiB), value("%.1f GiB", metric.MemoryFreeGiB), value("%.1f GiB", metric.MemoryTotalGiB),
		value("%.0f °C", metric.TemperatureC), pair(metric.PowerW, metric.PowerLimitW, "W"), pair(metric.ClockSMMHz, metric.ClockMemoryMHz, "MHz"),
	}
}

func orDash(s string) string { return cmp.Or(s, "-") }

func count(n int) string {
	if n == 0 {
		return "-"
	}
	return strconv.Itoa(n)
}
